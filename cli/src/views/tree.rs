//! A session's turns down the page, with abandoned branches and subagents to the side.

use relic_proto::api::{Outline, Subagent, Turn};
use relic_proto::{Kind, Role, label};
use unicode_width::UnicodeWidthStr;

use super::session;
use crate::output::{self, FAINT, ID, NAME, PLAIN, STRONG, Text, counted, short_session};

const UUID_DIGITS: usize = 8;

/// `session` is the id of the session that `outline` belongs to.
pub fn write(text: &mut Text, session: &str, outline: &Outline, subagents: &[Subagent]) {
    let mut nested = Vec::new();
    let mut by_turn = vec![Vec::new(); outline.turns.len().max(1)];
    for subagent in subagents {
        let starter = started_by(subagent);
        if starter != Some(session) && subagents.iter().any(|other| Some(other.session.id.as_str()) == starter) {
            nested.push(subagent);
        } else {
            by_turn[turn_of(subagent, session, outline)].push(subagent);
        }
    }

    let mut open_branch = None;
    for (number, started) in by_turn.into_iter().enumerate() {
        if let Some(turn) = outline.turns.get(number) {
            if let Some(branch) = turn.branch.filter(|_| turn.branch != open_branch) {
                let branch = &outline.branches[branch];
                let heading = format!("abandoned by a {}: {}", branch.cause, counted(branch.rows, "row"));
                text.push(FAINT, "├─╮ ").push(STRONG, heading).end_line();
            }
            open_branch = turn.branch;
            write_turn(text, turn);
        }
        for subagent in started {
            write_subagent(text, if open_branch.is_some() { "│ │ " } else { "│ " }, subagent, &mut nested);
        }
    }
    // Only damaged transcripts leave any: subagents that started each other.
    while let Some(subagent) = nested.pop() {
        write_subagent(text, "│ ", subagent, &mut nested);
    }
}

fn started_by(subagent: &Subagent) -> Option<&str> {
    subagent.call.as_ref().map(|call| call.session.as_str()).or(subagent.session.parent.as_deref())
}

/// The turn that holds its call, or else the one that was under way when it started.
fn turn_of(subagent: &Subagent, session: &str, outline: &Outline) -> usize {
    let call = subagent.call.as_ref().filter(|call| call.session == session);
    let is_before = |turn: &Turn| match call {
        Some(call) => turn.row.seq <= call.seq && turn.branch == outline.branch_at(call.seq),
        None => turn.row.timestamp <= subagent.session.started,
    };
    outline.turns.iter().rposition(is_before).unwrap_or(0)
}

fn write_turn(text: &mut Text, turn: &Turn) {
    let row = &turn.row;
    let id = match (row.id, &row.uuid) {
        (Some(id), _) => format!("{}  ", id.short()),
        (None, Some(uuid)) => format!("{}  ", output::clean_line(uuid).chars().take(UUID_DIGITS).collect::<String>()),
        (None, None) => String::new(),
    };
    let (rail, style) = if turn.branch.is_some() { ("│ ○ ", FAINT) } else { ("● ", PLAIN) };
    let details = format!("{}  {:>9}  ", output::local_time(row.timestamp), counted(turn.rows, "row"));
    let words = match (row.kind, row.role) {
        (Kind::Text, Role::User) => row.text.clone(),
        (Kind::Text, role) => format!("[{role}] {}", row.text),
        _ if row.label.as_deref() == Some(label::COMMAND) => row.text.clone(),
        _ => "[compaction]".to_owned(),
    };
    let room = super::room_after(rail.width() + id.width() + details.width());
    text.push(FAINT, rail).push(ID, id).push(FAINT, details).push(style, output::fit(&words, room)).end_line();
}

/// Also writes, and takes out of `nested`, those that it started.
fn write_subagent(text: &mut Text, rail: &str, subagent: &Subagent, nested: &mut Vec<&Subagent>) {
    let session = &subagent.session;
    let title = output::fit(session::title(session), super::room_after(rail.width() + "↳ subagent: ".width()));
    text.push(FAINT, format!("{rail}↳ ")).push(NAME, "subagent: ").push(PLAIN, title).end_line();
    text.push(FAINT, format!("{rail}  ")).push(ID, short_session(&session.id));
    text.push(FAINT, format!("  {}", counted(session::row_count(session), "row")));
    if let Some(call) = &subagent.call {
        text.push(FAINT, format!(", from {} ", call.what(str::to_owned))).push(ID, call.id.short());
    }
    text.end_line();
    let children: Vec<_> = nested.extract_if(.., |other| started_by(other) == Some(&session.id)).collect();
    for child in children {
        write_subagent(text, &format!("{rail}  "), child, nested);
    }
}
