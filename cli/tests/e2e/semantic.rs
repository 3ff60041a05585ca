//! Search by meaning: what it finds, for whom, and in what order. To the mock, a car is an automobile.

mod model;
mod pipeline;

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{MockEndpoint, TestHub, Transcript, assert_contains, column, encode, sorted, uuid};

fn ask(hub: &TestHub, query: &str, parameters: &str) -> Value {
    hub.get(&format!("/search?q={}&{parameters}", encode(query)))
}

fn snippets(hub: &TestHub, query: &str, parameters: &str) -> Vec<String> {
    column(&ask(hub, query, parameters)["hits"], "snippet")
}

const REPAIR: &str = "we must repair the car today";
const DOCTOR: &str = "the doctor drove a car to town";
const CROWD: u32 = 120;

fn crowded_hub(endpoint: &MockEndpoint) -> TestHub {
    let hub = TestHub::start_on(endpoint.host("first"), &["hub"]);
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user(REPAIR).shell("make", "linker failed: undefined symbol zlib", 1));
    let mut clinic = Transcript::codex(&uuid(2));
    clinic.cwd("/projects/clinic").branch("ward").model("gpt-ward").at("2026-03-01T10:00:00Z").assistant(DOCTOR);
    let desktop = hub.machine("desktop");
    desktop.write(&clinic);
    desktop.push();
    // All nearer to "automobile" than those two are.
    for session in 0..CROWD / 2 {
        let mut crowd = Transcript::claude(&uuid(100 + session));
        laptop.write(
            crowd.user(&format!("car car car car traffic a{session}")).user(&format!("car car car traffic b{session}")),
        );
    }
    let filler = |from: u32| (from..from + 400).map(|number| format!("w{number} ")).collect::<String>();
    laptop.write(Transcript::claude(&uuid(3)).assistant(&[filler(0), "ship ".repeat(250), filler(400)].concat()));
    laptop.write(Transcript::claude(&uuid(4)).user("the linker is a program that joins objects"));
    laptop.push();
    hub.wait_for_embedding("ready");
    hub
}

#[test]
fn semantic_search_finds_what_keywords_miss_under_every_filter() {
    let endpoint = MockEndpoint::start();
    let hub = crowded_hub(&endpoint);
    the_answer_says_which_mode_ran(&hub);
    narrow_filters_still_find_their_rows(&hub);
    pages_neither_overlap_nor_skip(&hub, &endpoint);
    exact_things_stay_first(&hub);
    only_shared_rows_are_found(&hub);
}

fn the_answer_says_which_mode_ran(hub: &TestHub) {
    assert_eq!(snippets(hub, "we must mend automobile today", "mode=semantic")[0], REPAIR);
    let modes =
        |query| ["", "mode=keyword", "mode=semantic", "mode=hybrid"].map(|mode| ask(hub, query, mode)["mode"].take());
    assert_eq!(modes("physician"), ["hybrid", "keyword", "semantic", "hybrid"]);
    assert_eq!(modes("repair car"), ["keyword", "keyword", "semantic", "hybrid"]);
    assert_eq!(snippets(hub, "physician", ""), [DOCTOR], "unasked, meaning adds only what is near");
    assert_eq!(snippets(hub, "physician", "mode=hybrid").len(), 10);
    assert_eq!(ask(hub, "no_such_function", "")["mode"], "keyword");
    assert_eq!(ask(hub, "physician", "sort=newest")["mode"], "keyword");
    assert_contains(ask(hub, "kind:text", "mode=semantic")["notice"].as_str().unwrap(), "no words");

    let chunk = &snippets(hub, "vessel", "mode=semantic")[0];
    assert!(chunk.starts_with('…') && chunk.ends_with('…') && chunk.matches("ship").count() > 40, "{chunk}");

    let laptop = hub.machine("laptop");
    let shown = laptop.ok(&["search", "physician"]);
    assert_contains(&shown.stdout, DOCTOR);
    assert_contains(&shown.stderr, "(hybrid)");
    assert_contains(&laptop.ok(&["search", "--mode", "semantic", "physician"]).stderr, "(semantic)");
    assert_contains(&laptop.ok(&["status"]).stdout, "Meaning   up to date (first@");
    let arguments = json!({"name": "relic_search", "arguments": {"query": "physician", "mode": "semantic"}});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": arguments});
    let request = hub.request(reqwest::Method::POST, "/mcp", Some(&hub.token)).json(&call);
    let reply = crate::support::Answer::of(request.header("accept", "application/json, text/event-stream")).text;
    assert!(reply.contains(DOCTOR) && reply.contains("mode semantic"), "{reply}");
}

fn narrow_filters_still_find_their_rows(hub: &TestHub) {
    for mode in ["mode=semantic", "mode=hybrid"] {
        assert!(!snippets(hub, "automobile", &format!("{mode}&limit=100")).contains(&DOCTOR.to_owned()));
        let session = format!("session={}", uuid(2));
        for filter in [
            "project=clinic",
            "machine=desktop",
            "harness=codex",
            "branch=ward",
            "model=gpt-ward",
            "since=2026-02-01",
            &session,
        ] {
            assert_eq!(snippets(hub, "automobile", &format!("{mode}&{filter}")), [DOCTOR], "{filter}");
            assert_eq!(snippets(hub, &format!("automobile {}", filter.replace('=', ":")), mode), [DOCTOR], "{filter}");
        }
        assert_eq!(snippets(hub, "automobile", &format!("{mode}&role=assistant"))[0], DOCTOR);
        for filter in ["kind=meta", "tool=Bash", "until=2020-01-01", "user=nobody"] {
            assert_eq!(snippets(hub, "automobile", &format!("{mode}&{filter}")), [""; 0], "{filter}");
        }
        assert_eq!(sorted(snippets(hub, "automobile not:traffic", &format!("{mode}&limit=2"))), [DOCTOR, REPAIR]);
        assert_eq!(snippets(hub, "automobile \"to town\"", mode), [DOCTOR]);
        assert_eq!(snippets(hub, "automobile \"town to\"", mode), [""; 0]);
        // The session's nearest row is left out, and its other row stands for it.
        let grouped = snippets(hub, "automobile not:a7", &format!("{mode}&group=session&session={}", uuid(107)));
        assert_eq!(grouped, ["car car car traffic b7"]);
        let newest = snippets(hub, "automobile not:traffic", &format!("{mode}&sort=newest"));
        assert_eq!(newest[0], DOCTOR);
    }
}

fn pages_neither_overlap_nor_skip(hub: &TestHub, endpoint: &MockEndpoint) {
    for (number, parameters) in
        ["", "mode=semantic", "mode=hybrid", "mode=hybrid&group=session"].into_iter().enumerate()
    {
        let query = format!("automobile automobile traffic unheard{number}");
        endpoint.take_texts();
        let whole = ask(hub, &query, &format!("{parameters}&limit=200"))["hits"].take();
        let paged = hub.all_pages(&format!("/search?q={}&{parameters}&limit=17", encode(&query)), "hits");
        assert_eq!(paged, whole, "{parameters}");
        assert_eq!(endpoint.take_texts(), [query], "the query is embedded once");

        let (field, at_least) = if parameters.contains("group") { ("session", CROWD / 2) } else { ("id", CROWD) };
        let listed = column(&whole, field);
        assert!(listed.len() >= at_least as usize && listed.iter().collect::<HashSet<_>>().len() == listed.len());
        let scores: Vec<f64> = whole.as_array().unwrap().iter().map(|hit| hit["score"].as_f64().unwrap()).collect();
        assert!(scores.is_sorted_by(|higher, lower| higher >= lower), "{scores:?}");
    }
}

fn exact_things_stay_first(hub: &TestHub) {
    // Tool output has no vector, and the prose about linkers has one that is near.
    for query in ["undefined symbol zlib", "zlib linker", "the linker failed with undefined symbol zlib"] {
        assert_eq!(ask(hub, query, "mode=hybrid")["hits"][0]["kind"], "tool_result", "{query}");
    }
    assert_eq!(snippets(hub, "drove a car", "mode=hybrid")[0], DOCTOR);
}

fn only_shared_rows_are_found(hub: &TestHub) {
    let token = hub.token_for("bob", "read");
    let seen_by_bob = || {
        let search = |mode| hub.get_as(Some(&token), &format!("/search?q=automobile&mode={mode}")).ok();
        ["", "semantic", "hybrid"].map(|mode| column(&search(mode)["hits"], "snippet").join("|"))
    };
    let owner = hub.machine("laptop");
    assert_eq!(seen_by_bob(), [""; 3]);
    owner.ok(&["share", "clinic", "team"]);
    assert_eq!(seen_by_bob(), [DOCTOR; 3]);
    owner.ok(&["share", "clinic", "stats"]);
    assert_eq!(seen_by_bob(), [""; 3]);
}
