//! The records that each of OpenCode's stores is turned into: `{"type", "id", "body"}`, where `id` is a message's.
//!
//! | `type` | `body` |
//! |---|---|
//! | `session` | The session, as its JSON file spells it. |
//! | `message`, `part` | A message of 1.x or of the tree, and then each of its parts. |
//! | `failure` | That message again after its parts, if it may hold an error. |
//! | Any other | A whole message of 2.x. |
//!
//! A body is not parsed here, so a damaged one makes a damaged record, which the extractor reports.

use std::io;
use std::iter::once;

use serde_json::json;

use crate::Records;

pub const SESSION: &str = "session";
pub const MESSAGE: &str = "message";
pub const PART: &str = "part";
pub const FAILURE: &str = "failure";

pub fn record(kind: &str, id: &str, body: &str) -> String {
    format!(r#"{{"type":{},"id":{},"body":{body}}}"#, json!(kind), json!(id))
}

/// A message with its parts, which are fetched one at a time.
pub fn message(id: String, body: &str, parts: impl Iterator<Item = io::Result<String>> + 'static) -> Records {
    let head = Ok(record(MESSAGE, &id, body));
    let failure = body.contains(r#""error""#).then(|| Ok(record(FAILURE, &id, body)));
    Box::new(once(head).chain(parts.map(move |part| Ok(record(PART, &id, &part?)))).chain(failure))
}

/// The records, or else their error in their place.
pub fn or_error(records: io::Result<Records>) -> Records {
    records.unwrap_or_else(|error| Box::new(once(Err(error))))
}
