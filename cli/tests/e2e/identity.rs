//! Tokens, invitations, joining and the limit on failed attempts.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, USER, assert_contains, column, eventually, uuid};

fn verbose_hub() -> TestHub {
    let mut host = Machine::new("hub");
    host.set("RELIC_LOG", "debug");
    TestHub::start_on(host, &["hub"])
}

fn labelled(machine: &Machine, label: &str) -> Value {
    let tokens = machine.json(&["token", "list"])["tokens"].take();
    tokens.as_array().unwrap().iter().find(|token| token["label"] == label).unwrap().clone()
}

fn id(token: &Value) -> &str {
    token["id"].as_str().unwrap()
}

fn code_from(machine: &Machine, hub: &TestHub, flags: &[&str]) -> String {
    machine.json(&[&["invite", "--url", &hub.url], flags].concat())["code"].as_str().unwrap().to_owned()
}

#[test]
fn tokens_are_made_by_admins_and_revoked_at_once() {
    let mut hub = verbose_hub();
    let admin = hub.machine("desk");
    let create = |flags: &[&str]| admin.ok(&[&["token", "create"], flags].concat()).stdout.trim_end().to_owned();
    let token = create(&["--user", "grace", "--label", "laptop"]);
    let read_only = create(&["--user", "grace", "--scope", "read", "--label", "dashboard"]);
    assert_eq!(token.strip_prefix("relic_").unwrap().len(), 48);
    for name in ["", "Eve", "a b", "a*", "a,b", "grаce", &"a".repeat(65)] {
        assert_contains(&admin.fails(1, &["token", "create", "--user", name]), "a user's name is");
    }
    assert_contains(&admin.fails(1, &["token", "create", "--user", "Grace"]), "has a user `grace`");
    assert_contains(&admin.fails(2, &["token", "create", "--user", "grace", "--scope", "write"]), "read, push, admin");
    hub.post_as(Some(&hub.token), "/tokens", &json!({"user": "a\0"})).error(400);
    hub.post_as(Some(&hub.token), "/tokens", &json!({"user": "grace", "scopes": []})).error(400);

    assert!(labelled(&admin, "laptop")["last_used"].is_null());
    let (grace, dashboard) = (hub.machine_with(&token, "laptop"), hub.machine_with(&read_only, "wall"));
    assert_eq!(column(&grace.json(&["token", "list"])["tokens"], "label"), ["laptop", "dashboard"]);
    let used = labelled(&admin, "laptop");
    assert!(used["last_used"].is_string());
    assert_eq!(labelled(&grace, "laptop")["last_used"], used["last_used"], "a request is not a write");
    assert_contains(&grace.ok(&["token", "list"]).stdout, "in use here");

    let admins = labelled(&admin, "admin.token");
    assert_contains(&grace.fails(1, &["token", "create", "--user", "grace"]), "`admin` scope");
    assert_contains(&grace.fails(1, &["audit"]), "`admin` scope");
    assert_contains(&grace.fails(1, &["token", "revoke", id(&admins)]), "no token has that id");
    assert_contains(&dashboard.fails(1, &["token", "revoke", id(&used)]), "`push` scope");
    assert!(!grace.fails(2, &["token", "revoke", &token]).contains(&token));
    grace.ok(&["token", "revoke", id(&labelled(&grace, "dashboard"))]);
    assert_contains(&dashboard.fails(1, &["status"]), "revoked");

    let refused = eventually("the limit", || Some(hub.get_as(Some("wrong"), "/status")).filter(|it| it.status != 401));
    assert!(refused.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() <= 61);
    assert_contains(&refused.error(429), "too many");
    grace.ok(&["status"]);
    assert_contains(&dashboard.fails(1, &["status"]), "revoked");

    admin.ok(&["token", "revoke", id(&admins)]);
    assert_contains(&hub.host.fails(1, &["status"]), "revoked");
    let logs = hub.logs();
    hub.restart();
    admin.fails(1, &["status"]);
    let entries = hub.host.json(&["audit"])["entries"].take();
    let actions = ["token.create", "token.revoke", "token.revoke", "token.create", "token.create"];
    assert_eq!(column(&entries, "action"), actions);
    assert_eq!([&entries[0]["user"], &entries[0]["detail"]["user"]], [&Value::Null, &json!(USER)]);
    let audit = hub.host.ok(&["audit"]).stdout;
    assert_contains(&audit, &format!("made a token for grace with the scopes read, push: {} (laptop).", id(&used)));
    for secret in [&token, &read_only, &hub.token, &hub.host.admin_token()] {
        assert!(![&logs, &hub.logs(), &audit].iter().any(|text| text.contains(secret)));
    }

    if let Some(database) = &hub.database {
        let mut rescue = Machine::new("rescue");
        rescue.set("RELIC_DATABASE_URL", &database.url).set("USER", "root");
        rescue.spawn(&["hub", "--listen", "0"]).wait_for("The hub is at ");
        hub.get_as(Some(&rescue.admin_token()), "/audit").ok();
    }
}

#[test]
fn a_code_enrols_one_machine_once() {
    let hub = verbose_hub();
    let admin = &hub.host;
    assert_contains(&admin.fails(1, &["invite"]), "--listen 0.0.0.0:");
    // The hub only writes this URL into the line.
    let plain = ["invite", "--url", "http://hub.invalid:7373/a&b"];
    assert_contains(&admin.fails(1, &plain), "--allow-http");
    let line = shlex::split(&admin.ok(&[&plain[..], &["--allow-http"]].concat()).stdout).unwrap();
    assert_eq!([&line[1], &line[2], &line[4]], ["join", plain[2], "--allow-http"]);
    assert_contains(&admin.fails(1, &["invite", "--url", &hub.url, "--expires", "31d"]), "30 days");

    let code = code_from(admin, &hub, &["--user", "grace"]);
    let laptop = Machine::new("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("why is it slow?"));
    assert_contains(&laptop.fails(2, &["join", &hub.url, &code]), "--yes");
    assert_contains(&laptop.fails(2, &["join", &hub.url, &code[..20], "--yes"]), "copy the whole line");
    let as_tls = hub.url.replace("http:", "https:");
    laptop.write_file("ca.pem", crate::support::Authority::generate().ca);
    assert_contains(&laptop.fails(1, &["join", &as_tls, &code, "--yes", "--ca", "ca.pem"]), "does not speak TLS");
    // Not loopback by its spelling, yet a connection to it would stay on this machine.
    let exposed = hub.url.replace("127.0.0.1", "0.0.0.0");
    assert_contains(&laptop.fails(1, &["join", &exposed, &code, "--yes"]), "--allow-http");
    assert_contains(&laptop.fails(1, &["status", "--url", &exposed, "--token", &hub.token]), "--allow-http");

    laptop.write(Transcript::subagent(&uuid(2), "a1").cwd("/work/orphaned").user("look around"));
    let prompt = json!({"display": "hi", "timestamp": 1_768_471_200_000_u64, "project": "/work/expired"});
    laptop.write_file(".claude/history.jsonl", format!("{prompt}\n"));
    let listed = laptop.ok(&["join", &hub.url, &code, "--yes"]).stdout;
    assert_contains(&listed, "/work/orphaned");
    assert_contains(&listed, "/work/expired");
    let link = laptop.relic_home().join("link.json");
    assert_eq!(fs::metadata(&link).unwrap().permissions().mode() & 0o777, 0o600);
    let status = laptop.json(&["status"]);
    assert_eq!([&status["viewer"], &status["sessions"]], [&json!("grace"), &json!(0)]);
    let token = labelled(admin, "laptop");
    assert_eq!(token["scopes"], json!(["read", "push"]));
    let other = Machine::new("other");
    assert_contains(&other.fails(1, &["join", &hub.url, &code, "--yes"]), "used");
    assert!(!other.relic_home().join("link.json").exists());
    hub.get_as(Some(&code_from(admin, &hub, &[])), "/status").error(401);

    assert_contains(
        &laptop.fails(1, &["invite", "--url", &hub.url, "--user", USER, "--token", &saved(&laptop)]),
        "`admin`",
    );
    for scope in ["read", "push"] {
        hub.post_as(Some(&hub.token_for("grace", scope)), "/invites", &json!({"url": hub.url})).error(403);
    }

    let contested = code_from(&laptop, &hub, &[]);
    let join = |code: &str| hub.post_as(Some(code), "/join", &json!({"machine": "racer"}));
    let statuses = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(|| join(&contested).status)).map(|racer| racer.join().unwrap())
    });
    assert_eq!(crate::support::sorted(statuses.to_vec()), [200, 401, 401, 401]);

    let withdrawn = code_from(&laptop, &hub, &[]);
    admin.ok(&["token", "revoke", id(&token)]);
    join(&withdrawn).error(401);
    let revoked = saved(&laptop);
    laptop.ok(&["join", &hub.url, &code_from(admin, &hub, &["--user", "grace"]), "--yes"]);
    laptop.ok(&["status"]);
    assert_contains(&fs::read_to_string(laptop.relic_home().join("link.previous.json")).unwrap(), &revoked);

    // A bad body spends no code, so it shows whether one is still good.
    let brief = code_from(admin, &hub, &["--expires", "1s"]);
    eventually("the code to expire", || (hub.post_as(Some(&brief), "/join", &json!({})).status == 401).then_some(()));
    let refused = eventually("the limit", || Some(join("wrong")).filter(|answer| answer.status != 401));
    assert!(refused.headers.contains_key("retry-after"));
    refused.error(429);

    let audit = admin.ok(&["audit"]).stdout;
    assert_contains(&audit, "grace joined with the machine laptop");
    for secret in [&code, &contested, &withdrawn, &revoked] {
        assert!(!hub.logs().contains(secret) && !audit.contains(secret));
    }
}

fn saved(machine: &Machine) -> String {
    let link: Value = serde_json::from_slice(&fs::read(machine.relic_home().join("link.json")).unwrap()).unwrap();
    link["token"].as_str().unwrap().to_owned()
}

#[test]
fn a_join_that_breaks_off_links_nothing_and_can_go_on() {
    let hub = TestHub::start();
    let laptop = Machine::new("laptop");
    let join = ["join", &hub.url, &code_from(&hub.host, &hub, &[]), "--yes"];
    // The last step sets an earlier link aside, and a folder is in its way.
    let earlier = json!({"url": "http://127.0.0.1:1", "token": "earlier"}).to_string();
    laptop.write_file(laptop.relic_home().join("link.json"), earlier);
    let obstacle = laptop.relic_home().join("link.previous.json");
    fs::create_dir(&obstacle).unwrap();
    laptop.fails(1, &join);
    assert_eq!(saved(&laptop), "earlier");

    fs::remove_dir(obstacle).unwrap();
    laptop.ok(&join);
    assert_eq!(laptop.json(&["status"])["viewer"], USER);
    assert!(!laptop.relic_home().join("joining.json").exists());
}
