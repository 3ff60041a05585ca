//! `relic usage`: days, prices and CSV.

use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, uuid};

#[test]
fn usage_is_priced_by_local_day_and_fit_for_a_spreadsheet() {
    let host = Machine::new("hub");
    host.write_config("[prices]\n\"house-model\" = { input = 1, output = 2 }\n");
    let hub = TestHub::start_on(host, &["hub"]);
    let mut laptop = hub.machine("laptop");
    for (number, (model, time, cwd)) in (1..).zip([
        ("claude-sonnet-4-5-20250929", "2026-01-15T16:00:00Z", "/work/shop"),
        ("house-model", "2026-01-15T17:30:00Z", "/work/=HYPERLINK(1)"),
        ("mystery", "2026-01-16T03:00:00Z", "/work/ร้านค้า"),
    ]) {
        let mut session = Transcript::claude(&uuid(number));
        laptop.write(session.model(model).at(time).cwd(cwd).user("go").reply("done", [1_000_000, 100_000, 3_000_000]));
    }
    laptop.push();

    laptop.set("TZ", "Asia/Bangkok");
    let answer = laptop.json(&["usage"]);
    assert_eq!(column(&answer["groups"], "key"), ["2026-01-15", "2026-01-16"]);
    assert_eq!(answer["groups"][0]["cost_usd"], 3.0 + 1.5 + 0.9);
    assert_eq!(answer["groups"][1]["cost_usd"], 1.0 + 0.2 + 3.0);
    assert_eq!(answer["total"]["unpriced_models"], json!(["mystery"]));
    assert_eq!(answer["total"]["cache_hit_rate"], 0.75);
    assert_eq!(hub.get(&format!("/sessions/{}", uuid(1)))["session"]["cost_usd"], 5.4);

    let without_date = |text: String| text.replace(relic_proto::prices::PRICES_AS_OF, "DATE");
    insta::assert_snapshot!("by_day", without_date(laptop.ok(&["usage"]).stdout));
    insta::assert_snapshot!("by_project", without_date(laptop.ok(&["usage", "--by", "project"]).stdout));
    insta::assert_snapshot!("csv", laptop.ok(&["usage", "--by", "project", "--csv"]).stdout);

    laptop.write_config("[prices]\nx = { input = -1, output = 2 }\n");
    assert_contains(&laptop.fails(1, &["usage"]), "US dollars");
}

#[test]
fn totals_are_exact_at_a_periods_edges_and_follow_changes_that_touch_no_row() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let outputs = |query: &str| -> Vec<(String, u64)> {
        let groups = hub.get(&format!("/usage?by=session&{query}"))["groups"].take();
        let output = |group: &Value| group["output"].as_u64().unwrap();
        column(&groups, "key").into_iter().zip(groups.as_array().unwrap().iter().map(output)).collect()
    };
    let mut original = Transcript::claude(&uuid(1));
    original.user("go");
    for (minute, output) in [(1, 1), (5, 10), (9, 100)] {
        original.at(&format!("2026-01-15T10:0{minute}:00Z")).reply("done", [0, output, 0]);
    }
    let mut fork = original.clone();
    fork.lines.iter_mut().for_each(|line| *line = line.replace(&uuid(1), &uuid(2)));
    fork.id = uuid(2);
    laptop.write(fork.at("2026-01-15T11:00:00Z").reply("more", [0, 1000, 0]));
    laptop.push();
    assert_eq!(outputs(""), [(uuid(2), 1111)]);
    assert_eq!(outputs("since=2026-01-15T10:05:00Z"), [(uuid(2), 1110)]);
    assert_eq!(outputs("since=2026-01-15T10:02:00Z&until=2026-01-15T10:09:00Z"), [(uuid(2), 10)]);

    // The original takes its replies back from the fork, whose rows stay as they are.
    laptop.write(&original);
    laptop.push();
    assert_eq!(outputs(""), [(uuid(2), 1000), (uuid(1), 111)]);

    // A reply's last line has its full count, and may hold nothing else.
    let mut closing: Value = serde_json::from_str(original.lines.last().unwrap()).unwrap();
    (closing["message"]["content"], closing["message"]["usage"]["output_tokens"]) = (json!([]), json!(200));
    laptop.write(original.line(closing));
    laptop.push();
    assert_eq!(outputs(""), [(uuid(2), 1000), (uuid(1), 211)]);

    laptop.ok(&["forget", "--session", &uuid(1), "--yes"]);
    assert_eq!(outputs(""), [(uuid(2), 1111)]);
}
