//! Peri. Its database also holds credentials, so no statement names any table but `threads` and `messages`.

use std::io;
use std::iter::once;
use std::path::Path;

use jiff::Timestamp;
use relic_extract::json::Json;
use relic_extract::output::{Carried, Output, parse_time};
use relic_extract::tools::{Call, edits, readable, shell};
use relic_extract::{Parser, ReadSpill, text};
use relic_proto::activity::Action;
use relic_proto::{Harness, label};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::database::{self, text_at};
use crate::rows::{self, Outcome, Rows, first_text};
use crate::{
    Adapter, Database, Host, JsonServer, Layout, Memory, Profile, Records, Registration, Resume, Source, StoredSession,
    files,
};

const COMPACTED: &str = "[Context has been compacted. Continue working based on the summary above.]";
/// These open the files and skills that are put back after a compaction.
const RESTORED: [&str; 2] = ["[最近读取的文件: ", "[激活的 Skill 指令: "];
const REMINDER_END: &str = "</system-reminder>";

pub struct Peri;

impl Adapter for Peri {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("peri"),
            title: "Peri",
            version: 1,
            variables: &[],
            folders: &[".peri"],
            stores: &[("threads/threads.db", Layout::Database)],
            title_index: None,
            resume: Some(Resume { line: "peri -r ", line_before_dash: "peri -r=" }),
            retention_days: None,
            // It loads only `AGENTS.md` and Claude Code's files.
            memory: Memory { user: &[], notes: &[], project: &[] },
        };
        &PROFILE
    }

    fn parser(&self, _: &Source, _: &mut Carried) -> Box<dyn Parser> {
        Box::new(Messages)
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        (database::is_sqlite(head) && path.ends_with("threads.db")).then_some(Layout::Database)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let file = self.roots(host)[0].join("settings.json");
        // Peri takes its servers from either place, so relic joins those that the user has.
        let is_at_top = files::field(&file, |settings| {
            Some(settings.has("mcpServers") && !settings.get("config").has("mcpServers"))
        });
        let shape = JsonServer {
            table: if is_at_top == Some(true) { &["mcpServers"] } else { &["config", "mcpServers"] },
            ..JsonServer::USUAL
        };
        vec![Registration::JsonServer(file, shape)]
    }

    fn sessions(&self, path: &Path) -> io::Result<Vec<StoredSession>> {
        let database = Database::open(path)?;
        match database.tables()? {
            tables if tables.is_empty() => return Ok(Vec::new()),
            tables if !tables.iter().any(|table| table == "threads") => {
                return Err(database::unknown_schema("`threads`"));
            }
            _ => {}
        }
        // A rewind may be followed by as many new messages, and their rowids are then the old ones.
        let sql = "SELECT t.id, CASE WHEN t.hidden THEN t.parent_thread_id END, t.title, t.cwd, t.updated_at,
                          count(*) || ' ' || max(m.message_id), sum(octet_length(m.content))
                   FROM threads t JOIN messages m ON m.thread_id = t.id GROUP BY t.id";
        database.query(sql, [], |row| {
            let [id, parent, title, cwd, updated, revision] = [0, 1, 2, 3, 4, 5].map(|column| text_at(row, column));
            Ok(StoredSession {
                id: id.unwrap_or_default(),
                parent,
                title,
                cwd,
                modified: updated.and_then(|time| parse_time(&Json::String(time.into()))).unwrap_or_default(),
                size: row.get::<_, i64>(6).unwrap_or(0).unsigned_abs(),
                revision: revision.unwrap_or_default(),
            })
        })
    }

    fn records(&self, path: &Path, session: &str) -> io::Result<Records> {
        let database = Database::open(path)?;
        let sql = "SELECT created_at, CASE WHEN NOT hidden THEN parent_thread_id END FROM threads WHERE id = ?1";
        let thread = |row: &rusqlite::Row| Ok(json!({"created": text_at(row, 0), "forkOf": text_at(row, 1)}));
        let header = json!({"id": session, "thread": database.query(sql, [session], thread)?.pop()});
        let keys = "SELECT message_id FROM messages WHERE thread_id = ?1 ORDER BY rowid";
        let record = "SELECT message_id, content FROM messages WHERE thread_id = ?1 AND message_id = ?2";
        // The content is not parsed here, so that damage to it is reported like any damaged record.
        let messages = database.records(session, keys, record, |row| {
            Ok(format!(r#"{{"id":{},"body":{}}}"#, json!(text_at(row, 0)), text_at(row, 1).unwrap_or_default()))
        })?;
        Ok(Box::new(once(Ok(header.to_string())).chain(messages)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Messages;

impl Parser for Messages {
    fn read(&mut self, record: &Json, output: &mut Output, _: &mut ReadSpill) {
        if record.has("thread") {
            let thread = record.get("thread");
            output.begin_record("thread", parse_time(thread.get("created")));
            output.carried.forked_from = output.carried.forked_from.take().or(thread.text("forkOf").map(text::name));
            return;
        }
        let (id, body) = (record.text("id"), record.get("body"));
        let message = if body.kind() == "message" { body.get("message") } else { body };
        let kind = message.text("role").unwrap_or(body.kind());
        output.begin_record(kind, id.and_then(time_of));
        let (rows, content) = (&mut Rows::new(output, id), message.get("content"));
        match kind {
            "user" | "assistant" => conversation(message, kind == "user", rows),
            "tool" => result(message.text("tool_call_id"), message, rows),
            "system" => machine_text(&readable::content(content), rows),
            "system_reminder" => {
                rows.injected(first_text(body.get("reminder"), &["body", "summary"]).unwrap_or_default())
            }
            _ => rows.output.note_unknown(kind, body),
        }
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |value| value.has("id") && (value.has("body") || value.has("thread"))
    }
}

/// A message has no time but the one that its version 7 UUID begins with.
fn time_of(id: &str) -> Option<Timestamp> {
    let digits = (text::is_uuid(id) && id.as_bytes()[14] == b'7').then(|| [&id[..8], &id[9..13]].concat())?;
    parse_time(&Json::Number(u64::from_str_radix(&digits, 16).ok()?.into()))
}

fn conversation(message: &Json, is_users: bool, rows: &mut Rows) {
    let blocks = message.get("content").blocks();
    for block in blocks {
        match (block.kind(), block.as_str().or(block.text("text"))) {
            ("tool_use", _) => call(block, block.get("input"), rows),
            ("tool_result", _) => result(block.text("tool_use_id"), block, rows),
            ("reasoning" | "thinking", _) => rows.thought(first_text(block, &["text", "thinking"]).unwrap_or_default()),
            (_, Some(words)) if is_users => user_text(words, rows),
            (_, Some(words)) => rows.answer(words),
            (_, None) => rows.injected(&readable::media_note(block).unwrap_or_default()),
        }
    }
    // A call may be both a block and in this list.
    let is_block = |id| blocks.iter().any(|block| block.kind() == "tool_use" && block.text("id") == id);
    for listed in message.get("tool_calls").items().iter().filter(|listed| !is_block(listed.text("id"))) {
        call(listed, listed.get("arguments"), rows);
    }
}

fn user_text(words: &str, rows: &mut Rows) {
    if words.contains(COMPACTED) || RESTORED.iter().any(|start| words.starts_with(start)) {
        return machine_text(words, rows);
    }
    let mut rest = words;
    // A tag in the middle of a line was typed.
    let opening = |text: &str| text.starts_with("<system-reminder").then_some(0).or(text.find("\n<system-reminder"));
    while let Some(start) = opening(rest)
        && let Some((reminder, after)) = rest[start..].split_once(REMINDER_END)
    {
        rows.prompt(rest[..start].trim());
        rows.injected(reminder.split_once('>').map_or(reminder, |(_, inside)| inside));
        rest = after.trim_start();
    }
    rows.prompt(rest);
}

fn machine_text(words: &str, rows: &mut Rows) {
    if RESTORED.iter().any(|start| words.starts_with(start)) {
        rows.injected(words.lines().next().unwrap_or_default());
    } else if words.contains(COMPACTED) {
        let summary = words.replace(COMPACTED, "");
        rows.note(label::COMPACTION, "Conversation compacted");
        rows.note(label::SUMMARY, text::element(&summary, "system-reminder").unwrap_or(summary.trim()));
    } else {
        rows.injected(words);
    }
}

fn action(tool: &str) -> Action {
    match tool {
        "Bash" | "Shell" => Action::Shell,
        "Edit" | "Write" => Action::Edit,
        "Read" => Action::Read,
        "WebFetch" => Action::Fetch,
        "Agent" => Action::Subagent,
        "TodoWrite" => Action::Plan,
        _ => Action::Other,
    }
}

fn call(request: &Json, input: &Json, rows: &mut Rows) {
    let (tool, input) = match (request.text("name").unwrap_or("unknown"), input.text("tool_name")) {
        ("ExecuteExtraTool", Some(deferred)) => (deferred, input.get("params")),
        (tool, _) => (tool, input),
    };
    let tool = tool.strip_prefix("mcp__workspace__").unwrap_or(tool);
    let call = describe(tool, input, rows.cwd()).unwrap_or_else(|| Call::generic(input, rows.cwd()));
    rows.call(tool, request.text("id"), action(tool), input, call);
}

fn describe(tool: &str, input: &Json, cwd: Option<&str>) -> Option<Call> {
    let edit = |old, new: &str| {
        Some(edits::replacements(input.text("file_path")?, once((old, input.get(new).as_str()?)), cwd))
    };
    match tool {
        "Bash" | "Shell" => Some(shell::call(input.text("command")?, input.text("description"), cwd)),
        "Edit" => edit(input.get("old_string").as_str()?, "new_string"),
        "Write" => edit("", "content"),
        "TodoWrite" => Some(Call { text: readable::checklist(input.get("todos"), "content")?, ..Call::default() }),
        _ => None,
    }
}

fn result(id: Option<&str>, message: &Json, rows: &mut Rows) {
    let (printed, execution) = (readable::content(message.get("content")), message.get("execution"));
    // Asking for a result's row only tells its tool: a call can be answered more than once.
    let action = action(rows.output.carried.calls.result_row(id).tool.as_deref().unwrap_or_default());
    let (mut printed, mut outcome) =
        (printed.as_str(), Outcome { failed: message.flag("is_error"), ..Outcome::default() });
    if action == Action::Subagent
        && let Some((rest, id)) = printed.strip_prefix("child_thread_id: ").zip(id)
    {
        let (child, report) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        rows.spawned(child, id);
        printed = report;
    }
    if action == Action::Shell {
        // Before there was `execution`, this last line alone told of a failure.
        let last_line = printed.trim_end().strip_suffix(']').and_then(|rest| rest.rsplit_once("[Exit code: "));
        if let Some((output, code)) = last_line.and_then(|(output, code)| Some((output, rows::exit_code(code)?))) {
            (printed, outcome.exit_code) = (output, Some(code));
        }
        let is_running = matches!(execution.text("status"), Some("running" | "running_after_timeout"));
        if is_running || printed.starts_with("Background shell task started") {
            outcome = Outcome { process: id.map(rows::process_key), ..Outcome::default() };
        }
    }
    outcome.exit_code = execution.get("exit_code").as_integer().map(|code| code as i32).or(outcome.exit_code);
    if matches!(execution.text("status"), Some("failed" | "timed_out")) {
        outcome.failed = Some(true);
    }
    let is_rejected = outcome.failed == Some(true) && printed.starts_with("用户拒绝");
    outcome.refused = is_rejected || execution.text("status") == Some("cancelled");
    rows.result(id, |_| action, printed, outcome);
}
