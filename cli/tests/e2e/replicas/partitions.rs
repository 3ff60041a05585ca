//! The tables that grow with the rows can be cut up by session.

use serde_json::json;

use super::{database, sessions_found};
use crate::support::{MockEndpoint, TestHub, Transcript, assert_contains, column, uuid};

/// With the column that holds the session. Keep docs/reference/replicas.md in step.
const BY_SESSION: [(&str, &str); 6] = [
    ("sessions", "id"),
    ("rows", "session_id"),
    ("holdings", "session_id"),
    ("text_rows", "session_id"),
    ("forgotten_sessions", "id"),
    ("forgotten_rows", "session_id"),
];
const PARTS: usize = 4;

/// Postgres refuses this unless every unique key of the table holds `key`.
fn partition_sql(table: &str, key: &str) -> String {
    let part = |part| {
        format!("CREATE TABLE {table}_{part} PARTITION OF {table} FOR VALUES WITH (MODULUS {PARTS}, REMAINDER {part});")
    };
    format!(
        "ALTER TABLE {table} RENAME TO whole;
         CREATE TABLE {table} (LIKE whole INCLUDING ALL) PARTITION BY HASH ({key});
         DROP TABLE whole; {}",
        (0..PARTS).map(part).collect::<String>()
    )
}

#[test]
fn hubs_work_on_tables_that_are_partitioned_by_session() {
    let endpoint = MockEndpoint::start();
    let Some(mut hubs) = TestHub::pair(|| endpoint.host("first")) else { return };
    for hub in &mut hubs {
        hub.stop();
    }
    for (table, key) in BY_SESSION {
        database(&hubs).execute(&partition_sql(table, key));
    }
    hubs.iter_mut().for_each(TestHub::restart);

    let laptop = hubs[0].machine("laptop");
    let sessions: Vec<String> = (1..=8).map(uuid).collect();
    for session in &sessions {
        laptop.write(Transcript::claude(session).user(&format!("a heron in the car {session}")).assistant("walrus"));
    }
    laptop.push();
    laptop.write(Transcript::claude(&sessions[0]).user("rewritten as a pelican"));
    laptop.write(Transcript::claude(&sessions[1]).user("rewritten as a pelican").assistant("zebra"));
    laptop.push();
    laptop.ok(&["forget", "--session", &sessions[0], "--yes"]);
    laptop.ok(&["forget", "--row", &column(&hubs[1].hits("zebra"), "id")[0], "--yes"]);

    for hub in &hubs {
        hub.wait_for_embedding("ready");
        assert_eq!(sessions_found(&hub.hits("heron")), sessions[2..]);
        assert_eq!(sessions_found(&hub.hits("pelican")), sessions[1..2]);
        assert_eq!(hub.get("/search?q=zebra&mode=keyword")["hits"], json!([]));
        assert_contains(hub.get("/search?q=automobile&mode=semantic")["hits"][0]["snippet"].as_str().unwrap(), "car");
        assert_eq!(hub.get("/status")["sessions"], 7);
        assert_eq!(hub.get("/usage")["total"]["replies"], 7);
    }
    assert_contains(&hubs[0].try_get("/export").error(409), "pg_dump");
}
