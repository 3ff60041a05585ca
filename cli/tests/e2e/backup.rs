//! Export and import.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, eventually, sorted, uuid};

/// Every later release must import this, so it is never edited.
const FIRST_SCHEMA: &str = include_str!("backup/schema-1.ndjson");

fn pack(lines: &str) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    std::io::copy(&mut lines.as_bytes(), &mut encoder).unwrap();
    encoder.finish().unwrap()
}

/// Each table's rows, sorted.
fn tables(export: &[u8]) -> BTreeMap<String, Vec<String>> {
    let (mut tables, mut name) = (BTreeMap::<String, Vec<String>>::new(), String::new());
    for line in String::from_utf8(zstd::decode_all(export).unwrap()).unwrap().lines() {
        if line.starts_with(r#"{"row":"#) {
            tables.get_mut(&name).unwrap().push(line.to_owned());
        } else if let Some(table) = serde_json::from_str::<Value>(line).unwrap()["table"]["name"].as_str() {
            name = table.to_owned();
            tables.insert(name.clone(), Vec::new());
        }
    }
    tables.into_iter().map(|(name, rows)| (name, sorted(rows))).collect()
}

fn export_from(machine: &Machine) -> Vec<u8> {
    machine.ok(&["export", "hub.zst"]);
    fs::read(machine.home().join("hub.zst")).unwrap()
}

/// All that the holder of `token` can read.
fn view(hub: &TestHub, token: &str) -> Value {
    hub.wait_for_index();
    let get = |path: &str| hub.get_as(Some(token), path).ok();
    let sessions = get("/sessions")["sessions"].take();
    let rows: Vec<Value> = column(&sessions, "id").iter().map(|id| get(&format!("/sessions/{id}"))).collect();
    let hits = sorted(column(&get("/search?q=heron")["hits"], "id"));
    json!({"sessions": sessions, "rows": rows, "usage": get("/usage?by=session"), "hits": hits})
}

#[test]
fn a_hub_moves_from_the_embedded_database_with_all_that_it_holds() {
    let mut old = TestHub::embedded(Machine::new("hub"));
    let mut laptop = old.machine("laptop");
    let mut shared = Transcript::claude(&uuid(1));
    shared.cwd("/work/shop").user("a heron: \"นก\" 鹭 \\N\t'🪶'\r\n\u{1}").reply("it flew", [10, 20, 30]);
    shared.tool("Read", json!({"file_path": "/work/shop/{a,\"b\"}.rs"}), &"a long line\n".repeat(9000), false);
    laptop.write(&shared);
    laptop.write(Transcript::codex(&uuid(2)).cwd("/work/diary").user("a private heron").reply("kept", [1, 2, 0]));
    laptop.write(Transcript::claude(&uuid(3)).cwd("/work/shop").user("a forgotten heron"));
    laptop.push();
    let teammate = laptop.ok(&["token", "create", "--user", "bob"]).stdout.trim().to_owned();
    laptop.ok(&["share", "shop", "team"]);
    laptop.ok(&["forget", "--session", &uuid(3), "--yes"]);
    let views = [view(&old, &old.token), view(&old, &teammate)];
    assert_eq!(sorted(column(&views[0]["sessions"], "id")), [uuid(1), uuid(2)]);
    assert_eq!(column(&views[1]["sessions"], "id"), [uuid(1)]);

    old.get_as(Some(&teammate), "/export").error(403);
    assert_eq!(old.get("/status")["last_backup"], Value::Null);
    let export = export_from(&laptop);
    let file = laptop.home().join("hub.zst");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(old.get("/status")["last_backup"].is_string());
    assert_eq!(old.get("/audit")["entries"][0]["action"], "export");

    // A hub that is down is not mistaken for this machine's own, and the last export stays.
    old.stop();
    assert_contains(&laptop.fails(1, &["export", "hub.zst"]), "cannot reach the hub");
    assert_eq!(fs::read(&file).unwrap(), export);

    let mut new = TestHub::start();
    let import = ["import", file.to_str().unwrap()];
    assert_contains(&new.host.fails(1, &import), "Stop it");
    if let Some(database) = &new.database {
        let mut elsewhere = Machine::new("elsewhere");
        assert_contains(&elsewhere.set("RELIC_DATABASE_URL", &database.url).fails(1, &import), "Stop every hub");
        database.execute("CREATE TABLE not_ours AS SELECT 1 AS number");
    }
    new.stop();
    assert_contains(&new.host.ok(&import).stderr, "2 users, 2 sessions");
    assert_contains(&new.host.fails(1, &import), "already holds data");

    // Both hubs are stopped, so these read the databases themselves.
    let (mut before, mut after) = (tables(&export_from(&old.host)), tables(&export_from(&new.host)));
    for records_exports in ["audit", "hub"] {
        assert!(before.remove(records_exports).and(after.remove(records_exports)).is_some());
    }
    assert_eq!(before, after);

    new.restart();
    new.token = old.token.clone();
    assert_eq!([view(&new, &old.token), view(&new, &teammate)], views);

    // The agent carries on where it was, and a new one brings back nothing that was forgotten.
    laptop.connect(&new).write(shared.user("one more"));
    assert_contains(&laptop.push().stdout, "1 row from 1 transcript");
    let desktop = new.machine("desktop");
    desktop.write(Transcript::claude(&uuid(3)).cwd("/work/shop").user("a forgotten heron"));
    desktop.write(Transcript::claude(&uuid(4)).cwd("/work/new").user("new work"));
    desktop.push();
    desktop.ok(&["token", "create", "--user", "cy"]);
    assert_eq!(sorted(column(&new.get("/sessions")["sessions"], "id")), [uuid(1), uuid(2), uuid(4)]);
}

#[test]
fn a_bad_file_changes_nothing_and_an_old_one_is_upgraded() {
    let mut hub = TestHub::start();
    hub.stop();
    let whole = pack(FIRST_SCHEMA);
    let mut flipped = whole.clone();
    *flipped.last_mut().unwrap() ^= 1;
    let changed = |from: &str, to: &str| pack(&FIRST_SCHEMA.replace(from, to));
    for (bytes, cause) in [
        (Vec::new(), "is empty"),
        (b"PGDMP".to_vec(), "not a file that `relic export` wrote"),
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (whole[..whole.len() - 1].to_vec(), "cut short"),
        (pack(&FIRST_SCHEMA[..FIRST_SCHEMA.find(r#"{"end""#).unwrap()]), "cut short"),
        (flipped, "damaged"),
        (pack(&FIRST_SCHEMA.repeat(2)), "after its last line"),
        (changed(r#""rows":1,"#, r#""rows":2,"#), "rows of `rows`"),
        (changed(r#""machine_id":1,"folder""#, r#""machine_id":2,"folder""#), "do not fit together"),
        (changed(r#""seq":0"#, r#""seq":"first""#), "rows of `rows`"),
        (changed(r#""schema":1,"#, r#""schema":9999,"#), "Upgrade relic"),
        (changed(r#""format":1,"#, r#""format":2,"#), "Upgrade relic"),
    ] {
        hub.host.write_file("bad.zst", bytes);
        assert_contains(&hub.host.fails(1, &["import", "bad.zst"]), cause);
    }
    let left = tables(&export_from(&hub.host));
    assert_eq!((left["tokens"].len(), left["rows"].len()), (1, 0));

    hub.host.write_file("old.zst", pack(&format!("{FIRST_SCHEMA}\n")));
    hub.host.ok(&["import", "old.zst"]);
    hub.restart();
    hub.token = hub.host.admin_token();
    hub.wait_for_index();
    assert_eq!(column(&hub.get("/sessions/old")["rows"], "text"), ["the \"heron\" flew\nนกบิน"]);
    assert_eq!(column(&hub.hits("heron"), "machine"), ["old-laptop"]);
    assert_eq!(hub.get("/usage")["total"]["output"], 22);
    assert_eq!(hub.get("/status")["last_backup"], "2026-02-01T00:00:00Z");

    // The embedded database's turn is in the hub's own tests.
    hub.stop();
    if let Some(database) = &hub.database {
        database.execute("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)");
        assert_contains(&hub.host.fails(1, &["hub", "--listen", "127.0.0.1:0"]), "written by a newer relic");
    }
}

/// More than sockets buffer, in a table that is exported before the sessions and their rows.
fn bulky_export() -> String {
    const ROWS: usize = 1500;
    let start = "{\"table\":{\"name\":\"holdings\",\"sequences\":{}}}\n";
    let mut bulk = start.to_owned();
    for offset in 0..ROWS {
        let keys: String = (0..500).map(|_| format!("{:032x}", fastrand::u128(..))).collect();
        let row = format!(r#""source_id":8,"generation":1,"end_offset":{offset},"session_id":8,"keys":"\\x{keys}""#);
        bulk += &format!("{{\"row\":{{{row}}}}}\n");
    }
    FIRST_SCHEMA.replace(start, &bulk).replace(r#""holdings":1"#, &format!(r#""holdings":{}"#, ROWS + 1))
}

#[test]
fn an_export_is_one_moment_while_searches_and_pushes_go_on() {
    let mut hub = TestHub::start();
    hub.stop();
    let bulky = bulky_export();
    hub.host.write_file("bulky.ndjson", &bulky);
    hub.host.ok(&["import", "bulky.ndjson"]);
    hub.restart();
    hub.token = hub.host.admin_token();
    hub.wait_for_index();
    let begin_export = || hub.request(Method::GET, "/export", Some(&hub.token)).send().unwrap();

    // A reader that goes away is no backup, and holds nothing up.
    drop(begin_export());
    let mut response = eventually("the next export", || Some(begin_export()).filter(|it| it.status() == 200));
    assert_ne!(begin_export().status(), 200);
    assert_eq!(hub.hits("heron").as_array().unwrap().len(), 1);
    assert_eq!(hub.get("/status")["last_backup"], "2026-02-01T00:00:00Z");

    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("pushed during the export"));
    let mut push = laptop.spawn(&["push", "--wait"]);
    if hub.database.is_some() {
        push.wait();
    } else {
        let hello = json!({"machine": {"id": "a", "name": "a"}, "agent_version": "0.1.0"});
        assert_contains(&hub.post_as(Some(&hub.token), "/sync/v1/hello", &hello).error(429), "exported");
    }
    let mut export = Vec::new();
    response.read_to_end(&mut export).unwrap();
    assert_eq!(push.wait().code, Some(0));
    assert_eq!(hub.get("/status")["sessions"], 2);

    let exported = tables(&export);
    assert_eq!([&exported["sessions"], &exported["rows"], &exported["machines"]].map(Vec::len), [1, 1, 1]);
    assert!(exported["holdings"] == tables(&pack(&bulky))["holdings"]);

    // A revocation waits for no export. On the embedded database it ends the export, unless it changes nothing.
    let issued = hub.post("/tokens", &json!({"user": "tom"}));
    let revoke = || {
        let path = format!("/tokens/{}", issued["id"].as_str().unwrap());
        assert_eq!(hub.request(Method::DELETE, &path, Some(&hub.token)).send().unwrap().status(), 200);
    };
    for ends_export in [hub.database.is_none(), false] {
        let mut response = eventually("the next export", || Some(begin_export()).filter(|it| it.status() == 200));
        revoke();
        assert_contains(&hub.get_as(issued["token"].as_str(), "/status").error(401), "revoked");
        assert_eq!(response.read_to_end(&mut Vec::new()).is_err(), ends_export);
    }
    hub.token_for("tom", "read");
}

#[test]
fn an_export_ends_when_its_token_is_revoked() {
    let mut hub = TestHub::start();
    hub.stop();
    hub.host.write_file("bulky.ndjson", bulky_export());
    hub.host.ok(&["import", "bulky.ndjson"]);
    hub.restart();
    hub.token = hub.host.admin_token();
    let issued = hub.post("/tokens", &json!({"user": "tom", "scopes": ["admin"]}));
    let mut response = hub.request(Method::GET, "/export", issued["token"].as_str()).send().unwrap();
    assert_eq!(response.status(), 200);
    hub.host.ok(&["token", "revoke", issued["id"].as_str().unwrap()]);
    assert!(response.read_to_end(&mut Vec::new()).is_err());
    assert_eq!(hub.get("/status")["last_backup"], "2026-02-01T00:00:00Z");
}
