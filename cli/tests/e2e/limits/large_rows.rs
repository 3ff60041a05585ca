//! Reads of rows of a megabyte each.

use std::thread;

use serde_json::json;

use super::{MIB, assert_within_budget};
use crate::support::{TestHub, Transcript, assert_contains, column, encode, uuid};

const ROWS: usize = 200;

#[test]
fn four_readers_of_200_large_rows_stay_within_the_hubs_memory() {
    let hub = TestHub::start();
    let (mut session, mut random) = (Transcript::claude(&uuid(1)), fastrand::Rng::with_seed(1));
    for turn in 0..ROWS {
        // Few words, so that a debug build indexes them quickly.
        let text = format!(
            "heron {turn} {}",
            String::from_iter((0..MIB - 100).map(|_| random.choice(b"-+*/%&").map_or('-', |sign| *sign as char)))
        );
        if turn % 2 == 0 {
            session.user(&text)
        } else {
            session.assistant(&text)
        };
    }
    hub.host.write_config("[redact]\nenabled = false");
    hub.host.write(&session);
    hub.host.push();
    assert_within_budget(&hub, "the push");

    let (id, middle) = (uuid(1), hub.hits("100")[0]["id"].as_str().unwrap().to_owned());
    for path in [
        "/search?q=heron&limit=200".to_owned(),
        format!("/ui/sessions/{id}"),
        format!("/sessions/{id}"),
        format!("/sessions/{id}/handoff"),
        format!("/rows/{middle}?context=200"),
        "/tail?limit=200".to_owned(),
    ] {
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| hub.try_get(&path).ok()))));
        assert_within_budget(&hub, &path);
    }
    assert_contains(hub.get(&format!("/rows/{middle}?context=200"))["notice"].as_str().unwrap(), "fewer neighbours");
}

#[test]
fn pages_that_end_early_lose_no_row() {
    let hub = TestHub::start();
    let start = hub.get("/tail?limit=0")["next_cursor"].take();
    let mut session = Transcript::claude(&uuid(1));
    (0..12).for_each(|turn| _ = session.assistant(&format!("{turn:02}{}", "-".repeat(MIB - 100))));
    hub.host.write(&session);
    hub.host.push();
    let turns = |texts: Vec<String>| Vec::from_iter(texts.iter().map(|text| text[..2].parse::<u32>().unwrap()));
    let path = format!("/sessions/{}?limit=200", uuid(1));
    assert_eq!(hub.get(&path)["rows"].as_array().unwrap().len(), 9);
    assert_eq!(turns(column(&hub.all_pages(&path, "rows"), "text")), Vec::from_iter(0..12));

    let after =
        |cursor: &serde_json::Value| hub.get(&format!("/tail?limit=200&cursor={}", encode(cursor.as_str().unwrap())));
    let first = after(&start);
    assert_eq!(
        turns([column(&first["rows"], "text"), column(&after(&first["next_cursor"])["rows"], "text")].concat()),
        Vec::from_iter(0..12)
    );
    assert_eq!(turns(column(&hub.get("/tail?limit=200")["rows"], "text")), Vec::from_iter(3..12));
}

#[test]
fn redact_refuses_too_many_patterns_and_too_large_ones() {
    let hub = TestHub::start();
    let refusal = |pattern: &str, count| {
        hub.post_as(Some(&hub.token), "/redact", &json!({"patterns": vec![pattern; count]})).error(400)
    };
    assert_contains(&refusal("heron", 1001), "at most 1000");
    assert_contains(&refusal(r"\w{100}", 1000), "size limit");
}
