//! Queries at and past their limits.

use relic_proto::limits::{PAGE_ITEMS, QUERY_BYTES, QUERY_PARAMETERS};
use reqwest::Method;
use serde_json::json;

use super::assert_within_budget;
use crate::support::{Answer, TestHub, Transcript, assert_contains, column, encode, uuid};

/// Pieces up to the limit, and spaces for the rest.
fn longest(piece: impl Fn(usize) -> String) -> String {
    let mut query = String::new();
    for piece in (0..).map(piece) {
        if query.len() + piece.len() > QUERY_BYTES {
            break;
        }
        query += &piece;
    }
    let rest = QUERY_BYTES - query.len();
    query + &" ".repeat(rest)
}

#[test]
fn the_costliest_queries_are_answered_and_longer_ones_named() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let han = |number: usize| char::from_u32(0x4e00 + number as u32).unwrap().to_string();
    let mut transcript = Transcript::claude(&uuid(1));
    // Rows that hold every term, so that no query ends early.
    let (words, phrase, run) =
        (longest(|number| format!("w{number} ")), "a ".repeat(QUERY_BYTES / 2 - 1), longest(han));
    transcript.user(&words).user(&format!("w0 {phrase}")).user(&run).user(&longest(|_| "ฐานข้อมูล".into()));
    (0..PAGE_ITEMS).for_each(|number| _ = transcript.assistant(&format!("a w{number} {} ฐานข้อมูล", han(number))));
    laptop.write(&transcript);
    laptop.push();

    // Each with the row that it finds first.
    let rows = column(&hub.get(&format!("/sessions/{}?limit=4", uuid(1)))["rows"], "id");
    let costly = [
        (words, Some(0)),
        (format!("\"{phrase}\""), Some(1)),
        (run, Some(2)),
        (longest(|_| "ฐานข้อมูล".into()), Some(3)),
        (longest(|number| if number == 0 { "a ".into() } else { format!("not:w{number} ") }), Some(1)),
        (longest(|number| format!("{:07x} ", 0xabc_0000 + number)), None),
        (longest(|number| format!("session:{number}x ")), None),
        (longest(|_| "\"(".into()), None),
    ];
    for (query, best) in &costly {
        assert_eq!(query.len(), QUERY_BYTES);
        let (opening, query) = (&query[..query.floor_char_boundary(30)], encode(query));
        let answer = hub.get(&format!("/search?q={query}&limit={PAGE_ITEMS}"));
        assert_eq!(column(&answer["hits"], "id").first(), best.map(|row| &rows[row]), "{opening}");
        for route in ["/facets?q=", "/fix?error="] {
            assert!(hub.try_get(&format!("{route}{query}")).status < 500, "{route}{opening}");
            assert_contains(&hub.try_get(&format!("{route}{query}a")).error(400), "the limit is 16 KiB");
        }
    }
    // However often a row repeats its words, the start of a phrase must be there in order.
    assert_eq!(hub.hits(&format!("\"{}w0 a\"", "a ".repeat(30))), json!([]));
    for glob in ["*a", "?", "{", "{a,b}", "[a-z]", "**/"] {
        hub.get(&format!("/search?q=a&project={}", encode(&longest(|_| glob.into()))));
    }
    let filtered = |count: usize| hub.try_get(&format!("/search?q=a{}", "&session=0".repeat(count - 1)));
    filtered(QUERY_PARAMETERS).ok();
    assert_contains(&filtered(QUERY_PARAMETERS + 1).error(400), "at most 200 parameters");

    // Encoded, this one is too long even for a URL.
    let thai = "ก".repeat(2 * QUERY_BYTES);
    assert_contains(&laptop.fails(1, &["search", &thai]), "the limit is 16 KiB");
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                      "params": {"name": "relic_search", "arguments": {"query": thai}}});
    let request = hub.request(Method::POST, "/mcp", Some(&hub.token)).json(&call);
    let answer = Answer::of(request.header("accept", "application/json, text/event-stream"));
    assert_contains(&answer.text, "the limit is 16 KiB");

    let row = hub.hits("a")[0]["id"].as_str().unwrap().to_owned();
    let (session, context) = (format!("/sessions/{}?limit", uuid(1)), format!("/rows/{row}?context"));
    for list in ["/sessions?limit", &session, &context, "/tail?limit", "/memory?limit", "/audit?limit"] {
        hub.get(&format!("{list}=200"));
        assert_contains(&hub.try_get(&format!("{list}=201")).error(400), "to 200");
    }
    assert_within_budget(&hub, "the costliest queries");
}
