//! The dashboard's session page, as a browser without scripts gets it.

use serde_json::json;

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, encode, uuid};

const HOSTILE: &str = r#""'><script>alert(1)</script><img src=x onerror=alert(2)>"#;

#[track_caller]
fn page(hub: &TestHub, token: &str, path: &str) -> String {
    let answer = hub.get_as(Some(token), path.split('#').next().unwrap());
    assert_eq!(answer.status, 200, "{path}: {}", answer.text);
    answer.text.split_once("<main").unwrap().1.to_owned()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// Where the link with this `rel` leads.
fn link(html: &str, rel: &str) -> Option<String> {
    Some(between(html, &format!("rel=\"{rel}\" href=\""), "\"")?.replace("&amp;", "&"))
}

fn row_ids(html: &str) -> Vec<&str> {
    html.split(" id=\"row-").skip(1).map(|rest| rest.split('"').next().unwrap()).collect()
}

fn write_spawned(machine: &Machine, subagent: &Transcript, title: &str, call: &str) {
    let meta = json!({"description": title, "toolUseId": call});
    machine.write_file(machine.write(subagent).with_extension("meta.json"), meta.to_string());
}

fn last_call_id(transcript: &Transcript) -> String {
    between(transcript.lines.last().unwrap(), "\"tool_use_id\":\"", "\"").unwrap().to_owned()
}

#[test]
fn hostile_text_stays_text_in_every_field() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let markdown = format!(
        "{HOSTILE}\n\n<iframe src=//e.test>\n\n[a](javascript:alert(3)) ![b](https://e.test/p.png) <data:text/html,x>\n\n\
         ```{HOSTILE}\n{HOSTILE}\n```\n\n|{HOSTILE}|\n|:-:|\n|**bold**|"
    );
    let mut main = Transcript::claude(&uuid(1));
    main.cwd(&format!("/work/{HOSTILE}")).branch(HOSTILE).model(HOSTILE).title(HOSTILE);
    main.user(&markdown).thinking(&markdown).assistant(&markdown).shell(HOSTILE, HOSTILE, 1);
    main.tool("Edit", json!({"file_path": HOSTILE, "old_string": HOSTILE, "new_string": "new"}), HOSTILE, false);
    main.tool(HOSTILE, json!({HOSTILE: HOSTILE, "description": HOSTILE}), HOSTILE, true);
    laptop.write(&main);
    write_spawned(&laptop, Transcript::subagent(&uuid(1), "a1").user(&markdown), HOSTILE, &last_call_id(&main));
    let mut odd = Transcript::codex(&uuid(2));
    odd.id = format!("odd?#{HOSTILE}");
    laptop.write_file(Transcript::codex(&uuid(2)).path(), odd.user(&markdown).jsonl());
    laptop.push();

    let ids = column(&hub.get("/sessions")["sessions"], "id");
    assert_eq!(ids.len(), 3);
    for path in ids
        .iter()
        .flat_map(|id| ["", "/recap"].map(|end| format!("/ui/sessions/{}{end}", encode(id).replace('+', "%20"))))
    {
        let html = page(&hub, &hub.token, &path);
        assert_contains(&html, "&lt;script&gt;alert(1)");
        for forbidden in ["<script", "<img", "<iframe", "href=\"javascript", "href=\"data", " style=", "\"'>"] {
            assert!(!html.contains(forbidden), "{forbidden} in {path}: {html}");
        }
    }
    let html = page(&hub, &hub.token, &format!("/ui/sessions/{}", uuid(1)));
    assert_contains(&html, r#"<a href="https://e.test/p.png" rel="noreferrer noopener">[image: "#);
    for part in ["<strong>bold</strong>", "<ins>+new</ins>", "step failed", "class=\"subagent\"", "claude --resume"] {
        assert_contains(&html, part);
    }
}

#[test]
fn a_link_opens_at_its_row_among_20_000() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let mut long = Transcript::claude(&uuid(1));
    // Puts a call and its result on either side of the first page's edge.
    long.user("begin").thinking("hm").assistant("on it");
    for turn in 0..5000 {
        let output = if turn == 3000 { format!("heron {} tail", "wing ".repeat(5000)) } else { format!("out-{turn}.") };
        long.user(&format!("ask-{turn}.")).assistant("sure").shell(&format!("run-{turn}."), &output, 0);
    }
    laptop.write(&long);
    laptop.push();
    let open = |path: &str| page(&hub, &hub.token, path);
    let start = format!("/ui/sessions/{}", uuid(1));

    let row = column(&hub.hits("heron"), "id").remove(0);
    let html = open(&format!("{start}?row={row}"));
    assert_contains(&html, &format!("target\" id=\"row-{row}\""));
    assert_contains(between(&html, "<details open>", "</details>").unwrap(), "wing  tail");
    assert!(html.contains("ask-2995.") && html.contains("ask-3020.") && row_ids(&html).len() < 160);

    // The pages on both sides join it with no gap and no row twice.
    let pages = [open(&link(&html, "prev").unwrap()), html.clone(), open(&link(&html, "next").unwrap())].concat();
    let ids = row_ids(&pages);
    let listed = hub.get(&format!("/sessions/{}?from={}", uuid(1), ids[0]));
    assert_eq!(ids[..200], column(&listed["rows"], "id"));
    let listed = hub.get(&format!("/sessions/{}?from={}", uuid(1), ids[199]));
    assert_eq!(ids[199..399], column(&listed["rows"], "id"));

    let first = open(&start);
    let second = open(&link(&first, "next").unwrap());
    assert_eq!((row_ids(&first).len(), link(&first, "prev")), (151, None));
    assert!(first.contains("out-36.") && !second.contains("out-36.") && second.contains("ask-37."));
    let last = open(&format!("{start}?before=end"));
    assert!(last.contains("out-4999.") && link(&last, "next").is_none());

    let beside = open(&format!("{start}?row={}", row_ids(&html)[5]));
    assert!(beside.contains("Show all of this text") && !beside.contains("wing  tail"));
    assert_contains(&open(&format!("{start}?row=00000000")), "That row is not in this session");
    assert_eq!(hub.try_get(&format!("{start}?after=00000000")).status, 404);
    assert_contains(&open(&format!("{start}/recap")), "ask-4999.");
}

#[test]
fn relatives_show_only_where_they_are_shared_and_branches_follow_pushes() {
    let hub = TestHub::start();
    let laptop = hub.machine_of("olga", "laptop");
    let (olga, tom) = (hub.token_for("olga", "read"), hub.token_for("tom", "read"));
    let mut main = Transcript::claude(&uuid(1));
    main.user("open plan").tool("Task", json!({"description": "look"}), "done", false);
    laptop.write(&main);
    let call = last_call_id(&main);
    write_spawned(&laptop, Transcript::subagent(&uuid(1), "a1").cwd("/projects/vault").user("walrus"), "Walrus", &call);
    write_spawned(&laptop, Transcript::subagent(&uuid(1), "a2").user("stray"), "Stray", "unknown");
    laptop.write(Transcript::claude(&uuid(2)).cwd("/projects/vault").user("Walrus parent"));
    laptop.write(Transcript::subagent(&uuid(2), "a3").user("open child"));
    laptop.push();
    laptop.ok(&["share", "shop", "team"]);

    let (parent, child) = (format!("/ui/sessions/{}", uuid(1)), format!("/ui/sessions/{}.a3", uuid(2)));
    let own = page(&hub, &olga, &parent);
    assert_contains(own.split_once("class=\"conversation\"").unwrap().1, "Walrus");
    assert_contains(&own, &format!("/ui/settings/forget?session={}", uuid(1)));
    assert_contains(&page(&hub, &olga, &child), "Walrus parent");
    let hidden = page(&hub, &olga, &format!("{parent}.a1"));
    assert_contains(between(&hidden, "Subagent of", "</a>").unwrap(), &format!("#row-{}", row_ids(&own)[1]));

    assert_contains(&page(&hub, &tom, &parent), "Stray");
    let probe = format!("{parent}?row={}", row_ids(&hidden)[0]);
    for path in [&parent, &probe, &format!("{parent}/recap")] {
        let html = page(&hub, &tom, path).to_lowercase();
        assert!(["walrus", "vault", ".a1", "forget this"].iter().all(|secret| !html.contains(secret)), "{html}");
    }
    for path in [format!("{parent}.a1"), format!("{parent}.a1/recap"), format!("{child}/recap"), child] {
        assert_eq!(hub.get_as(Some(&tom), &path).status, 404);
    }

    assert!(!own.contains("Abandoned branch"));
    let mut rewound = main.clone();
    rewound.lines = main.user("wrong turn").assistant("oops").lines.clone();
    laptop.write(rewound.user("right turn").assistant("good"));
    laptop.push();
    let html = page(&hub, &olga, &parent);
    let branch = between(&html, "Abandoned branch", "</details>").unwrap();
    assert!(branch.contains("wrong turn") && !branch.contains("right turn"), "{branch}");
}
