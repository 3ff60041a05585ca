//! The fixtures of OpenCode, Peri and Cursor, pushed from their usual folders.

use std::fs;
use std::path::Path;

use relic_harness::rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Machine, TestHub, assert_contains, encode};

/// A file `X.sql` among the fixtures makes the database `X`.
fn copy(from: &Path, to: &Path, machine: &Machine) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(&from, &to, machine);
        } else if from.extension().is_some_and(|extension| extension == "sql") {
            let database = Connection::open(machine.write_file(to.with_extension(""), "")).unwrap();
            database.execute_batch(&fs::read_to_string(from).unwrap()).unwrap();
        } else {
            machine.write_file(to, fs::read(from).unwrap());
        }
    }
}

fn pushed(harness: &str, folder: &str) -> (TestHub, Machine) {
    let hub = TestHub::start();
    let machine = hub.machine("laptop");
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("libs/harness/tests/fixtures");
    copy(&fixtures.join(harness), Path::new(folder), &machine);
    machine.push();
    (hub, machine)
}

fn fix(hub: &TestHub, error: &str) -> Value {
    hub.get(&format!("/fix?error={}", encode(error)))["fixes"][0].take()
}

#[test]
fn fix_and_resume_work_on_opencode() {
    let (hub, machine) = pushed("opencode", ".local/share/opencode");
    assert_eq!(fix(&hub, "ZeroDivisionError: division by zero")["steps"][0]["files"], json!(["cart.py"]));
    assert_contains(&machine.ok(&["resume", "ses_main"]).stdout, "opencode -s ses_main");
}

#[test]
fn an_undo_in_opencode_hides_its_rows() {
    let (hub, machine) = pushed("opencode", ".local/share/opencode");
    let session = || hub.try_get("/ui/sessions/ses_new").text;
    assert_contains(&session(), "ruff check");
    let database = Connection::open(machine.home().join(".local/share/opencode/opencode.db")).unwrap();
    database.execute_batch("DELETE FROM session_message WHERE id = 'msg_n1'").unwrap();
    machine.push();
    assert!(!session().contains("ruff check"));
}

#[test]
fn fix_works_on_peri() {
    let (hub, _machine) = pushed("peri", ".peri");
    assert_eq!(fix(&hub, "error[E0308]: mismatched types")["steps"][0]["files"], json!(["src/lib.rs"]));
}

#[test]
fn blame_finds_cursors_edits_although_they_have_no_results() {
    let (hub, _machine) = pushed("cursor", ".cursor");
    let turn = hub.get("/blame?path=src/cart.py")["sessions"][0]["turns"][0].take();
    assert_eq!([&turn["prompt"]["text"], &turn["edit"]["text"]], ["Fix the cart total", "- a / n\n+ a / max(n, 1)"]);
}

#[test]
fn setup_puts_the_server_beside_the_users_own_and_takes_it_out() {
    let (opencode, peri) = (".config/opencode/opencode.json", ".peri/settings.json");
    for (harness, file, before, entry) in [
        ("opencode", opencode, json!({}), "/mcp/relic/command/1"),
        ("opencode", opencode, json!({"mcp": {"servers": {"docs": {}}}}), "/mcp/servers/relic/command/1"),
        ("peri", peri, json!({"config": {"providers": []}}), "/config/mcpServers/relic/args/0"),
        ("peri", peri, json!({"mcpServers": {"docs": {}}}), "/mcpServers/relic/args/0"),
        ("cursor", ".cursor/mcp.json", json!({}), "/mcpServers/relic/args/0"),
    ] {
        let machine = Machine::new("laptop");
        let file = machine.write_file(file, before.to_string());
        let settings = || fs::read_to_string(&file).unwrap().parse::<Value>().unwrap();
        machine.ok(&["setup", harness]);
        assert_eq!(settings().pointer(entry), Some(&json!("mcp")), "{}", settings());
        machine.ok(&["setup", harness, "--undo"]);
        assert_eq!(settings(), before);
    }
}
