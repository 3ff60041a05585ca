//! Sharing as people set it, and what `off` keeps on the machine.

use relic_proto::sync::OFF_LIST_PATH;
use serde_json::{Value, json};

use crate::support::{Gateway, Machine, TestHub, Transcript, Treatment, assert_contains, column, sorted, uuid};

/// A checkout in the machine's home folder.
fn checkout(machine: &Machine, folder: &str, remote: Option<&str>) -> String {
    let config =
        remote.map_or("[core]\n".to_owned(), |name| format!("[remote \"origin\"]\n\turl = git@git.example:{name}\n"));
    machine.write_file(format!("{folder}/.git/config"), config);
    machine.home().join(folder).display().to_string()
}

fn work(machine: &Machine, number: u32, cwd: &str, text: &str) {
    machine.write(Transcript::claude(&uuid(number)).cwd(cwd).user(&format!("otter {text}")).reply("done", [5, 1, 0]));
}

/// The words after `otter` in all that `reader` finds.
fn seen_by(reader: &Machine) -> Vec<String> {
    let snippets = column(&reader.json(&["search", "otter", "--limit", "50"])["hits"], "snippet");
    sorted(snippets.iter().map(|snippet| snippet.replace("otter ", "")).collect())
}

fn levels(owner: &Machine) -> Vec<String> {
    let describe =
        |entry: &Value| format!("{} {}", entry["project"].as_str().unwrap(), entry["sharing"].as_str().unwrap());
    sorted(owner.json(&["project", "list"])["projects"].as_array().unwrap().iter().map(describe).collect())
}

#[test]
fn levels_follow_names_globs_defaults_and_merges() {
    let hub = TestHub::start();
    let (laptop, desktop) = (hub.machine_of("olga", "laptop"), hub.machine_of("olga", "desktop"));
    let tom = hub.machine_of("tom", "toms");
    work(&laptop, 1, &checkout(&laptop, "shop", Some("acme/shop")), "shop1");
    work(&desktop, 2, &checkout(&desktop, "code/store", Some("acme/shop")), "shop2");
    let api = checkout(&laptop, "api", None);
    work(&laptop, 3, &api, "api1");
    work(&desktop, 4, &checkout(&desktop, "api", None), "api2");
    laptop.push();
    desktop.push();
    assert!(seen_by(&tom).is_empty());

    laptop.ok(&["share", "shop", "team"]);
    assert_eq!(seen_by(&tom), ["shop1", "shop2"]);
    assert_contains(&laptop.fails(1, &["share", "shpo", "team"]), "no project `shpo`");
    assert_contains(&laptop.fails(2, &["share", "shop", "public"]), "team, stats, private, off");

    // Two folders called `api` may be unrelated.
    assert_contains(&laptop.fails(1, &["share", "api", "team"]), "on desktop");
    assert!(laptop.command(&["share", "api", "team"]).current_dir(&api).output().unwrap().status.success());
    assert_eq!(seen_by(&tom), ["api1", "shop1", "shop2"]);
    laptop.ok(&["share", "api", "stats", "--machine", "desktop"]);
    assert_eq!(tom.json(&["status"])["sessions"], 3);
    let token = hub.token_for("tom", "read");
    let groups = hub.get_as(Some(&token), "/usage?by=project").ok()["groups"].take();
    assert_eq!(sorted(column(&groups, "key")), ["(not shared)", "api", "git.example/acme/shop"]);
    for probe in
        ["machine=desktop&project=api", "branch=main&machine=desktop&project=api", &format!("session={}", uuid(4))]
    {
        assert_eq!(hub.get_as(Some(&token), &format!("/usage?{probe}")).ok()["total"]["input"], 0, "{probe}");
    }

    laptop.ok(&["project", "merge", "api", "acme/shop", "--all"]);
    assert_eq!(levels(&laptop), ["git.example/acme/shop stats"]);
    assert!(seen_by(&tom).is_empty());
    assert_eq!(laptop.json(&["search", "otter", "--project", "shop"])["hits"].as_array().unwrap().len(), 4);

    work(&laptop, 5, &checkout(&laptop, "old", Some("me/old")), "old");
    laptop.push();
    laptop.ok(&["share", "--default", "team"]);
    laptop.ok(&["share", "client/*", "private"]);
    work(&laptop, 6, &checkout(&laptop, "new", Some("me/new")), "new");
    work(&laptop, 7, &checkout(&laptop, "bank", Some("client/bank")), "bank");
    work(&laptop, 8, &checkout(&laptop, "early", Some("me/early")), "early");
    laptop.ok(&["share", "early", "private"]);
    laptop.push();
    assert_eq!(seen_by(&tom), ["new"]);

    laptop.write_file(format!(".claude/projects/bank/{}.jsonl", uuid(9)), "{damaged\n");
    laptop.push();
    let problems = |viewer: &Machine| {
        let machines = viewer.json(&["status"])["machines"].take();
        machines.as_array().unwrap().iter().find(|machine| machine["name"] == "laptop").unwrap()["problems"].clone()
    };
    assert_eq!([problems(&laptop), problems(&tom)], [1, 0]);

    let audit = hub.get("/audit?limit=200").to_string();
    assert_contains(&audit, "project.merge");
    assert!(!audit.contains("client") && !audit.contains("early"), "{audit}");
}

#[test]
fn what_is_off_never_leaves_the_machine() {
    let hub = TestHub::start();
    let (olga, tom) = (hub.token_for("olga", "read,push"), hub.machine_of("tom", "toms"));
    let (mut laptop, desk) = (hub.machine_with(&olga, "laptop"), hub.machine_with(&olga, "desk"));
    let gateway = Gateway::before(hub.address());
    laptop.set("RELIC_URL", &gateway.url);
    let wire = || gateway.take_requests().into_iter().map(|request| request.body).collect::<String>();

    let (vault, shop) = (checkout(&laptop, "vault", Some("acme/vault")), checkout(&laptop, "shop", Some("acme/shop")));
    let (worktree, tax) = (checkout(&laptop, "tree", Some("acme/vault")), checkout(&laptop, "home/tax", None));
    desk.ok(&["share", "--default", "team"]);
    work(&laptop, 1, &tax, "tax1");
    laptop.push();
    assert_eq!(seen_by(&tom), ["tax1"]);
    wire();

    desk.ok(&["share", "acme/vault", "off"]);
    laptop.write_config("[sharing]\noff = [\"~/home/*\"]\n");
    work(&laptop, 2, &vault, "hidden1");
    work(&laptop, 3, &worktree, "hidden2");
    work(&laptop, 4, &tax, "hidden3");
    work(&laptop, 5, &shop, "shop");
    let mut helper = Transcript::subagent(&uuid(2), "a1");
    let beside_parent = helper.cwd(&vault).path();
    laptop.write_file(beside_parent, helper.cwd(&shop).user("otter hidden4").jsonl());
    laptop.write(Transcript::codex(&uuid(6)).cwd(&vault).user("otter hidden5"));
    let prompt = |number, cwd: &str, text| {
        format!(
            "{}\n",
            json!({"display": text, "timestamp": 1_768_471_200_000_u64, "project": cwd, "sessionId": uuid(number)})
        )
    };
    laptop.write_file(".claude/history.jsonl", prompt(7, &vault, "otter hidden6") + &prompt(8, &shop, "otter prompt"));
    assert_contains(&laptop.push().stdout, "as off: 5 transcripts");
    assert_eq!(seen_by(&tom), ["prompt", "shop"], "what was stored under the path turns private");

    // Once a worktree is gone, only the agent remembers its project.
    std::fs::remove_dir_all(&worktree).unwrap();
    work(&laptop, 9, &worktree, "hidden7");
    // Nobody ever saw these folders, so only their names tell.
    desk.ok(&["share", "client/*", "off"]);
    work(&laptop, 10, "/gone/vault/src", "hidden8");
    work(&laptop, 11, "/gone/client/bank", "hidden9");
    laptop.push();
    let sent = wire();
    assert_contains(&sent, "otter shop");
    for secret in ["hidden", "vault", &uuid(2), &uuid(4), &uuid(7)] {
        assert!(!sent.contains(secret), "{secret} in {sent}");
    }
    laptop.ok(&["push"]);
    assert_eq!(laptop.json(&["push"])["files_opened"], 0, "what is held back is not opened again");
    assert!(laptop.command(&["share", "shop", "team"]).current_dir(&tax).output().unwrap().status.success());
    assert!(!wire().contains(&tax), "a command does not name the folder that it runs in");

    desk.ok(&["share", "*", "team"]);
    laptop.ok(&["push", "--wait", "--release", &uuid(11)]);
    assert_eq!(seen_by(&desk), ["hidden9", "prompt", "shop", "tax1"], "a glob lifts no named off");
    assert_eq!(hub.get("/audit")["entries"][0]["detail"]["names"], json!(["git.example/acme/shop"]));

    desk.ok(&["share", "acme/vault", "private"]);
    laptop.write_config("");
    laptop.ok(&["push", "--wait", "--release", &uuid(10)]);
    let hidden = (1..=9).map(|number| format!("hidden{number}"));
    assert_eq!(seen_by(&desk), hidden.chain(["prompt", "shop", "tax1"].map(String::from)).collect::<Vec<_>>());
    assert_eq!(seen_by(&tom), ["hidden3", "hidden8", "hidden9", "prompt", "shop", "tax1"]);
}

#[test]
fn an_agent_sends_nothing_without_its_off_list_and_heeds_a_change_in_mid_pass() {
    let hub = TestHub::start();
    let (mut laptop, desk) = (hub.machine("laptop"), hub.machine("desk"));
    let gateway = Gateway::before(hub.address());
    laptop.set("RELIC_URL", &gateway.url);
    let (vault, shop) = (checkout(&laptop, "vault", Some("acme/vault")), checkout(&laptop, "shop", Some("acme/shop")));
    let old = laptop.write(Transcript::claude(&uuid(1)).cwd(&vault).user("otter hidden"));
    std::fs::File::open(old).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    // More than a batch, so that the older file is in a later one.
    let mut long = Transcript::claude(&uuid(2));
    for number in 0..6 {
        long.cwd(&shop).user(&format!("{number}{}.", " ".repeat(900_000)));
    }
    laptop.write(&long);

    desk.ok(&["share", "other", "off"]);
    gateway.treat(|request| if request.path == OFF_LIST_PATH { Treatment::Answer(500) } else { Treatment::Forward });
    assert_contains(&laptop.fails(1, &["push"]), "cannot learn which projects are off");
    assert!(!gateway.take_requests().iter().any(|request| request.is_batch()));

    let mut change = Some(desk);
    gateway.treat_batches(move |_| {
        if let Some(desk) = change.take() {
            desk.ok(&["share", "vault", "off"]);
        }
        Treatment::Forward
    });
    assert_contains(&laptop.ok(&["push"]).stdout, "as off: 1 transcript");
    assert!(!gateway.take_requests().iter().any(|request| request.body.contains("hidden")));
    assert_eq!(hub.get("/status")["rows"]["text"], 6);
}
