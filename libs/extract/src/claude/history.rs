//! `history.jsonl`: every prompt, kept after its transcript has expired.

use jiff::tz::Offset;
use relic_proto::ids::Key;
use relic_proto::sync::{NewRow, SessionPart};
use relic_proto::{Kind, Role, label};

use crate::json::Json;
use crate::output::{self, Output};
use crate::text;

pub fn is_prompt(value: &Json) -> bool {
    value.has("display")
}

pub fn read_prompt(record: &Json, output: &mut Output) {
    output.begin_record("prompt", output::parse_time(record.get("timestamp")));
    let Some(display) = record.text("display").filter(|display| !display.trim().is_empty()) else { return };
    let cwd = record.text("project").map(text::path);
    let id = record.text("sessionId").map(text::name).unwrap_or_else(|| {
        let day = Offset::UTC.to_datetime(output.time()).date();
        format!("history-{day}-{}", Key::of(&[cwd.as_deref().unwrap_or_default().as_bytes()]))
    });
    let key = output.content_key(Key::of(&[b"history", id.as_bytes(), display.as_bytes()]));
    if output.part.id != id || output.part.cwd != cwd {
        let run = std::mem::replace(&mut output.part, SessionPart { id, cwd, history: true, ..Default::default() });
        output.finished.extend(Some(run).filter(|run| !run.rows.is_empty()));
    }
    let text = expand_pastes(display, record.get("pastedContents"));
    let label = Some(label::HISTORY.to_owned());
    output.push(NewRow { key, origin: key, label, ..output::row(Kind::Text, Role::User, text) });
}

/// Puts each paste in place of its `[Pasted text #N +M lines]`, once.
fn expand_pastes(display: &str, pastes: &Json) -> String {
    const MARK: &str = "[Pasted text #";
    let mut pieces = display.split(MARK);
    let mut text = pieces.next().unwrap_or_default().to_owned();
    let mut expanded = Vec::new();
    for piece in pieces {
        let number = piece.split([' ', ']']).next().unwrap_or_default();
        match (pastes.get(number).text("content"), piece.split_once(']')) {
            (Some(paste), Some((_, rest))) if !expanded.contains(&number) => {
                expanded.push(number);
                text.extend([paste, rest]);
            }
            _ => text.extend([MARK, piece]),
        }
    }
    text
}
