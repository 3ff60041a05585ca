//! OpenClaw. Its entries are pi's: in one SQLite file for each agent, and in files before that and after a reset.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_extract::json::Json;
use relic_extract::output::{self, Carried};
use relic_extract::tools::readable;
use relic_extract::{Parser, text};
use relic_proto::{Harness, Kind, Role, label, limits};
use rusqlite::Row;
use rusqlite::types::ValueRef;

use crate::pi::{self, Dialect, Entries};
use crate::rows::{self, Rows};
use crate::{Adapter, Database, Host, JsonServer, Layout, Memory, Profile, Records, Registration, Resume};
use crate::{Source, StoredSession};

const ROOT_VARIABLE: &str = "OPENCLAW_STATE_DIR";
/// It replaces the home folder.
const HOME_VARIABLE: &str = "OPENCLAW_HOME";
const DATABASE_FILE: &str = "openclaw-agent.sqlite";
/// The `user_version` that this reader was written for.
const KNOWN_SCHEMA: i64 = 23;
const USUAL_ENTRY_BYTES: u64 = 1024;

/// The same file holds API keys, in tables that no statement here names.
const SESSIONS: &str = "
    SELECT w.session_id,
           (SELECT p.session_id FROM session_windows p WHERE p.session_key = w.spawned_by
            ORDER BY p.created_at > w.created_at, abs(p.created_at - w.created_at) LIMIT 1),
           coalesce(n.label, w.display_name, n.display_name),
           (SELECT CASE WHEN json_valid(event_json) THEN event_json ->> 'cwd' END FROM transcript_events e
            WHERE e.session_id = w.session_id ORDER BY seq LIMIT 1),
           coalesce(w.transcript_updated_at, w.updated_at),
           (SELECT max(seq) FROM transcript_events e WHERE e.session_id = w.session_id) AS last,
           coalesce(r.generation, '')
    FROM session_windows w
    LEFT JOIN session_nodes n ON n.session_key = w.session_key AND n.current_session_id = w.session_id
    LEFT JOIN transcript_rewrite_watermarks r ON r.session_id = w.session_id
    WHERE last IS NOT NULL";

/// How the messages begin that OpenClaw itself writes in the user's role.
const NOTICES: [&str; 7] = [
    "A new session was started via /new or /reset",
    "[OpenClaw heartbeat poll]",
    "Read HEARTBEAT.md",
    "Follow the heartbeat monitor",
    "Pre-compaction memory flush",
    "<<<BEGIN_OPENCLAW_INTERNAL_CONTEXT>>>",
    "[cron:",
];
/// How the heading of a block about a chat message ends.
const CONTEXT_MARKS: [&str; 3] = ["(untrusted metadata):", "(untrusted, for context):", "⟦openclaw:ctx⟧"];

pub struct OpenClaw;

impl Adapter for OpenClaw {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("openclaw"),
            title: "OpenClaw",
            version: 1,
            variables: &[ROOT_VARIABLE, HOME_VARIABLE],
            folders: &[".openclaw", ".clawdbot"],
            stores: &[
                ("agents/*/agent/openclaw-agent.sqlite", Layout::Database),
                // Traces and checkpoints.
                ("agents/*/sessions/!*.*.jsonl*", Layout::Session),
                ("agents/*/sessions/*.jsonl", Layout::Session),
                ("agents/*/sessions/*.jsonl.reset.*", Layout::Session),
            ],
            title_index: None,
            // No other command takes a session's id, and this one needs a message.
            resume: Some(Resume {
                line: "openclaw agent --message Continue --session-id ",
                line_before_dash: "openclaw agent --message Continue --session-id=",
            }),
            retention_days: None,
            memory: Memory {
                user: &[
                    "workspace/AGENTS.md",
                    "workspace/SOUL.md",
                    "workspace/USER.md",
                    "workspace/IDENTITY.md",
                    "workspace/MEMORY.md",
                ],
                notes: &["workspace/memory/"],
                project: &[],
            },
        };
        &PROFILE
    }

    fn roots(&self, host: &Host) -> Vec<PathBuf> {
        if let Some(root) = host.variables.get(ROOT_VARIABLE) {
            return vec![root.clone()];
        }
        let home = host.variables.get(HOME_VARIABLE).unwrap_or(&host.home);
        let entries = home.read_dir().into_iter().flatten().flatten();
        let profiles = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(".openclaw-"));
        let mut profiles: Vec<_> = profiles.map(|entry| entry.path()).filter(|at| at.join("agents").is_dir()).collect();
        profiles.sort();
        [self.profile().folders_in(home), profiles].concat()
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        if source.session.is_some() {
            return Box::new(Entries::<Chat>::named());
        }
        carried.name_session(Some(text::name(&self.source_name(source))));
        Box::new(Entries::<Chat>::default())
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        if head.starts_with(b"SQLite format 3\0") {
            return path.ends_with(DATABASE_FILE).then_some(Layout::Database);
        }
        let is_in_place = path.ancestors().nth(3).is_some_and(|folder| folder.ends_with("agents"))
            && path.parent().is_some_and(|folder| folder.ends_with("sessions"));
        let is_own = |entry: &Json| pi::is_header(entry) && (is_in_place || entry.count("version") >= 4);
        rows::any_record(head, is_own).then_some(Layout::Session)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let shape = JsonServer { table: &["mcp", "servers"], ..JsonServer::USUAL };
        vec![Registration::JsonServer(self.roots(host)[0].join("openclaw.json"), shape)]
    }

    /// A database is named after its agent. A file keeps its name through a reset.
    fn source_name(&self, source: &Source) -> String {
        let agent = source.path.ancestors().nth(2).filter(|_| source.layout == Layout::Database);
        Chat::session_of(&agent.unwrap_or(&source.path).to_string_lossy()).to_owned()
    }

    fn sessions(&self, database: &Path) -> io::Result<Vec<StoredSession>> {
        let database = Database::open(database)?;
        let schema = "SELECT user_version, EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'transcript_events')
                      FROM pragma_user_version";
        let found = database.query(schema, [], |row| <(i64, bool)>::try_from(row))?;
        let (version, has_transcripts) = found.first().copied().unwrap_or_default();
        // Earlier versions keep the sessions in files, and other things here.
        if !has_transcripts && (1..KNOWN_SCHEMA).contains(&version) {
            return Ok(Vec::new());
        }
        database.query(SESSIONS, [], session).map_err(|error| {
            let cause = error.to_string();
            let cause = cause.split(" in \n").next().unwrap_or_default();
            io::Error::new(
                error.kind(),
                format!("{cause} (its schema is version {version}; relic knows {KNOWN_SCHEMA})"),
            )
        })
    }

    fn records(&self, database: &Path, session: &str) -> io::Result<Records> {
        let keys = "SELECT seq FROM transcript_events WHERE session_id = ?1 ORDER BY seq";
        let record = "SELECT * FROM transcript_events WHERE session_id = ?1 AND seq = ?2";
        Database::open(database)?.records(session, keys, record, entry)
    }
}

fn session(row: &Row) -> rusqlite::Result<StoredSession> {
    let (id, parent, title, cwd, modified, last, generation): (_, _, _, _, _, i64, String) = row.try_into()?;
    Ok(StoredSession {
        id,
        parent,
        title,
        cwd,
        modified: Timestamp::from_millisecond(modified).unwrap_or_default(),
        size: last.unsigned_abs().saturating_add(1).saturating_mul(USUAL_ENTRY_BYTES),
        revision: format!("{generation}/{last}"),
    })
}

/// An entry that can't be unpacked becomes a line that is no JSON, which is counted and stops nothing.
fn entry(row: &Row) -> rusqlite::Result<String> {
    if let ValueRef::Text(plain) = row.get_ref("event_json")? {
        return Ok(String::from_utf8_lossy(plain).into_owned());
    }
    let (packed, mut plain) = (row.get_ref("event_zstd")?.as_bytes().unwrap_or_default(), Vec::new());
    let read = zstd::Decoder::with_buffer(packed)
        .and_then(|decoder| decoder.take(limits::LINE_BYTES as u64).read_to_end(&mut plain));
    Ok(if read.is_ok_and(|length| length > 0) {
        String::from_utf8_lossy(&plain).into_owned()
    } else {
        "damaged".into()
    })
}

#[derive(Clone, Default)]
struct Chat;

impl Dialect for Chat {
    const NAME: &'static str = "openclaw";

    fn session_of(path: &str) -> &str {
        pi::stem(path)
    }

    fn user(text: &str, message: &Json, rows: &mut Rows) {
        let (text, source) = (without_context(text), message.get("provenance").text("kind"));
        if source == Some("inter_session") || text.starts_with("[Subagent ") {
            rows.push(output::row(Kind::Text, Role::System, text));
        } else if source == Some("internal_system") || NOTICES.iter().any(|notice| text.starts_with(notice)) {
            rows.injected(text);
        } else {
            rows.prompt(text);
        }
    }

    fn own_entry(entry: &Json, rows: &mut Rows) -> bool {
        let message = entry.get("message");
        // Such as the copy of a notice that went to a chat.
        if message.text("provider") == Some("openclaw") {
            rows.injected(&readable::content(message.get("content")));
            return true;
        }
        if let (Some("openclaw:prompt-error"), Json::Skipped(data)) = (entry.text("customType"), entry.get("data")) {
            let data = Json::parse(data).unwrap_or(Json::Null);
            rows.note(label::API_ERROR, data.text("error").unwrap_or("API error"));
        }
        false
    }
}

/// A chat message without the time and the blocks about its sender that come before it.
fn without_context(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        if let Some((time, rest)) = text.strip_prefix('[').and_then(|rest| rest.split_once(']'))
            && time.get(4..14).is_some_and(|date| date.parse::<jiff::civil::Date>().is_ok())
        {
            text = rest;
            continue;
        }
        let Some((heading, rest)) = text.split_once('\n') else { return text };
        if !CONTEXT_MARKS.iter().any(|mark| heading.trim_end().ends_with(mark)) {
            return text;
        }
        text = rest.split_once(if rest.starts_with("```") { "\n```" } else { "\n\n" }).map_or("", |(_, after)| after);
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;

    fn database(sql: &str) -> (tempfile::TempDir, PathBuf) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(DATABASE_FILE);
        Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        (folder, path)
    }

    #[test]
    fn an_unknown_schema_is_a_problem_that_names_its_version() {
        let (_folder, path) = database("PRAGMA user_version = 40; CREATE TABLE chats (id)");
        let error = OpenClaw.sessions(&path).unwrap_err().to_string();
        assert_eq!(error, "no such table: session_windows (its schema is version 40; relic knows 23)");
    }

    #[test]
    fn a_database_from_before_it_held_sessions_has_none() {
        let (_folder, path) = database("PRAGMA user_version = 2; CREATE TABLE auth_profile_store (store_json)");
        assert!(OpenClaw.sessions(&path).unwrap().is_empty());
    }

    #[test]
    fn a_file_that_is_no_database_says_so() {
        let (_folder, path) = database("");
        std::fs::write(&path, "x".repeat(4096)).unwrap();
        assert!(OpenClaw.sessions(&path).unwrap_err().to_string().contains("not a database"));
    }

    #[test]
    fn a_damaged_entry_does_not_cost_the_next() {
        let (_folder, path) = database(
            "CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
             INSERT INTO transcript_events VALUES ('a', 0, NULL, x'28b52ffd00'), ('a', 1, '{}', NULL)",
        );
        let records: Vec<_> = OpenClaw.records(&path, "a").unwrap().map(Result::unwrap).collect();
        assert_eq!(records, ["damaged", "{}"]);
    }
}
