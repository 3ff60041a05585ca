//! What a hub holds, as its API shows it to one user.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::laptop::WORD_PREFIX;
use crate::support::{TestHub, column, encode, sorted};

/// A query ranks only so many words.
const WORDS_PER_QUERY: usize = 24;

/// Answers by their paths.
pub type View = BTreeMap<String, Value>;

fn get(hub: &TestHub, token: &str, path: &str) -> Result<Value, String> {
    let answer = hub.get_as(Some(token), path);
    if answer.status == 200 { Ok(answer.json) } else { Err(format!("{path}: {}", answer.text)) }
}

/// Postgres and the index each hold this many rows.
pub fn check_counts(hub: &TestHub, token: &str, rows: usize) -> Result<(), String> {
    let status = get(hub, token, "/status")?;
    let stored: u64 = status["rows"].as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum();
    let found = json!({"stored": stored, "indexed": get(hub, token, "/facets")?["rows"], "lag": status["index_lag"]});
    if found == json!({"stored": rows, "indexed": rows, "lag": 0}) {
        return Ok(());
    }
    Err(format!("{} wrote {rows} rows, and the hub has {found}", status["viewer"]))
}

/// Each word finds the row that holds it, once, and no other.
pub fn check_search(hub: &TestHub, token: &str, words: &[String]) -> Result<(), String> {
    for words in words.chunks(WORDS_PER_QUERY) {
        let answer = get(hub, token, &format!("/search?mode=keyword&limit=200&q={}", words.join("+")))?;
        let mut found = Vec::new();
        for hit in answer["hits"].as_array().unwrap() {
            let word = hit["snippet"].as_str().unwrap().split(' ').find(|word| word.starts_with(WORD_PREFIX));
            found.extend((0..hit["copies"].as_u64().unwrap()).map(|_| word.unwrap_or("no word").to_owned()));
        }
        let (found, words) = (sorted(found), sorted(words.to_vec()));
        if found != words {
            return Err(format!("a search for {words:?} found {found:?}"));
        }
    }
    Ok(())
}

/// Every session with its rows in order, usage, and the counts of Postgres and of the index.
pub fn view(hub: &TestHub, token: &str) -> View {
    let mut view = View::new();
    let sessions = add_pages(&mut view, hub, token, "/sessions?limit=200");
    for session in sessions.iter().flat_map(|page| column(&page["sessions"], "id")) {
        add_pages(&mut view, hub, token, &format!("/sessions/{session}?limit=200"));
    }
    let usage = ["day", "model", "project", "machine", "session"].map(|by| format!("/usage?by={by}"));
    for path in usage.iter().map(String::as_str).chain(["/usage/tools", "/facets"]) {
        view.insert(path.to_owned(), get(hub, token, path).unwrap());
    }
    // An agent that lost its id is listed as one more machine.
    let status = get(hub, token, "/status").unwrap();
    let problems: u64 = status["machines"].as_array().unwrap().iter().map(|it| it["problems"].as_u64().unwrap()).sum();
    view.insert("/status".to_owned(), json!([status["sessions"], status["rows"], status["index_lag"], problems]));
    view
}

fn add_pages(view: &mut View, hub: &TestHub, token: &str, path: &str) -> Vec<Value> {
    let (mut pages, mut next) = (Vec::new(), Some(path.to_owned()));
    while let Some(page_path) = next {
        let mut page = get(hub, token, &page_path).unwrap();
        next = page["next_cursor"].take().as_str().map(|cursor| format!("{path}&cursor={}", encode(cursor)));
        view.insert(format!("{path}, page {}", pages.len()), page.clone());
        pages.push(page);
    }
    pages
}

pub fn first_difference(found: &View, expected: &View) -> Option<String> {
    let path = found.keys().chain(expected.keys()).find(|path| found.get(*path) != expected.get(*path))?;
    Some(format!("{path}:\nfound    {}\nexpected {}", json!(found.get(path)), json!(expected.get(path))))
}
