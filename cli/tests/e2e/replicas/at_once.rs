//! What one hub is told holds on the other when the answer comes: nothing here waits in between.

use std::fs;

use relic_proto::ids::RowId;
use reqwest::Method;
use reqwest::header::{COOKIE, SET_COOKIE};
use serde_json::json;

use crate::support::{Answer, MockEndpoint, TestHub, Transcript, sorted, uuid};

const TEXTS: [&str; 2] = ["the zebra parked its car outside", "a walrus went to see the doctor"];

/// A teammate, with a token and a signed-in browser.
struct Reader<'a> {
    hub: &'a TestHub,
    token: String,
    cookie: String,
    tail_cursor: String,
}

impl<'a> Reader<'a> {
    /// The link is made on one hub and opened on another.
    fn sign_in(maker: &TestHub, hub: &'a TestHub, token: &str) -> Self {
        let link = maker.post_as(Some(token), "/sign-in-links", &json!({})).ok();
        let code = link["path"].as_str().unwrap().split_once('?').unwrap().1.to_owned();
        let open = |hub: &TestHub| Answer::of(hub.request(Method::POST, "/ui/sign-in", None).body(code.clone()));
        let cookie = open(hub).headers[SET_COOKIE].to_str().unwrap().split(';').next().unwrap().to_owned();
        assert_eq!(open(maker).status, 401, "a link works once, on whichever hub");
        let tail_cursor = maker.get("/tail?limit=0")["next_cursor"].as_str().unwrap().to_owned();
        Self { hub, token: token.to_owned(), cookie, tail_cursor }
    }

    /// Each way to the first text, and what shows in the answer when it is found.
    fn looks(&self) -> Vec<(Answer, &'static str)> {
        let get = |path: &str| self.hub.get_as(Some(&self.token), path);
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call",
                          "params": {"name": "relic_search", "arguments": {"query": "zebra"}}});
        let mcp = self.hub.request(Method::POST, "/mcp", Some(&self.token)).json(&call);
        let page = self.hub.request(Method::GET, "/ui/search?q=zebra", None).header(COOKIE, &self.cookie);
        vec![
            (get("/facets?q=zebra"), "laptop"),
            (get("/search?q=zebra&mode=keyword"), "parked"),
            (get("/search?q=automobile&mode=semantic"), "parked"),
            (get("/sessions"), "parked"),
            (get(&format!("/sessions/{}", uuid(1))), "parked"),
            (get("/tail?limit=200"), "parked"),
            (get(&format!("/tail?limit=200&cursor={}", self.tail_cursor)), "parked"),
            (Answer::of(mcp.header("accept", "application/json, text/event-stream")), "parked"),
            (Answer::of(page), "parked"),
        ]
    }

    #[track_caller]
    fn assert_finds(&self, is_found: bool) {
        for (answer, sign) in self.looks() {
            assert!([200, 404].contains(&answer.status), "{answer:?}");
            assert_eq!(answer.text.contains(sign), is_found, "{}", answer.text);
        }
    }
}

fn has_vector_of(hub: &TestHub, row: RowId) -> bool {
    let files = fs::read_dir(hub.data_dir().join("vectors")).unwrap().flatten();
    let mut contents = files.filter_map(|file| fs::read(file.path()).ok());
    contents.any(|bytes| bytes.windows(8).any(|window| window == row.record.0.to_le_bytes()))
}

#[test]
fn sharing_forgetting_and_revoking_hold_on_the_other_hub() {
    let endpoint = MockEndpoint::start();
    let Some([first, second]) = &TestHub::pair(|| endpoint.host("first")) else { return };
    let issued = first.post("/tokens", &json!({"user": "bob"}));
    let bob = Reader::sign_in(first, second, issued["token"].as_str().unwrap());
    let laptop = first.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user(TEXTS[0]));
    // Enough company that tantivy does not drop the segment by itself.
    let mut other = Transcript::claude(&uuid(2));
    other.user(TEXTS[1]);
    (0..20).for_each(|_| _ = other.user("harmless"));
    laptop.write(&other);
    laptop.push();
    for hub in [first, second] {
        hub.wait_for_embedding("ready");
    }
    let embedded = endpoint.take_texts().into_iter().filter(|text| TEXTS.contains(&text.as_str()));
    assert_eq!(sorted(embedded.collect()), sorted(TEXTS.into()), "each text is embedded by one hub");

    bob.assert_finds(false);
    for (level, is_found) in [("team", true), ("stats", false), ("team", true), ("private", false), ("team", true)] {
        first.post("/sharing", &json!({"project": "shop", "sharing": level}));
        bob.assert_finds(is_found);
    }

    let row: RowId = second.hits("zebra")[0]["id"].as_str().unwrap().parse().unwrap();
    let in_files = || [has_vector_of(second, row), second.index_terms().contains("zebra")];
    assert_eq!(in_files(), [true; 2]);
    let plan = first.post("/forget", &json!({"session": uuid(1)}))["plan"].take();
    assert_eq!(first.post("/forget", &json!({"session": uuid(1), "confirm": plan}))["purged"], true);
    assert_eq!(in_files(), [false; 2]);
    bob.assert_finds(false);
    // Nor does it come back through the other hub.
    let desktop = second.machine("desktop");
    desktop.write(Transcript::claude(&uuid(1)).user(TEXTS[0]));
    assert_eq!(desktop.json(&["push", "--wait"])["rows_added"], 0);

    let revoke = format!("/tokens/{}", issued["id"].as_str().unwrap());
    Answer::of(first.request(Method::DELETE, &revoke, Some(&first.token))).ok();
    for (answer, _) in bob.looks() {
        assert_eq!(answer.status, 401, "{}", answer.text);
    }
    second.post_as(Some(&bob.token), "/sync/v1/batch", &json!({})).error(401);
}
