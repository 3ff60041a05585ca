//! A harness that exists only here, with sessions in rewritten documents and in a live database.

use std::io;
use std::path::Path;
use std::sync::Mutex;

use relic_extract::json::Json;
use relic_extract::output::{self, Carried, Output};
use relic_extract::{Parser, ReadSpill};
use relic_harness::{Adapter, Database, Host, Layout, Memory, Profile, Records, Registration, Source, StoredSession};
use relic_proto::ids::Key;
use relic_proto::sync::NewRow;
use relic_proto::{Harness, Kind, Role};
use serde::{Deserialize, Serialize};

pub const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE sessions (id TEXT PRIMARY KEY, cwd TEXT, parent TEXT, title TEXT);
    CREATE TABLE messages (id TEXT, session TEXT, text TEXT, edits INTEGER DEFAULT 0)";

pub const PROFILE: Profile = Profile {
    name: Harness::named("quill"),
    title: "Quill",
    version: 1,
    variables: &[],
    folders: &[".quill"],
    stores: &[("chats/*.json", Layout::Document), ("quill.db", Layout::Database)],
    title_index: None,
    resume: None,
    retention_days: None,
    memory: Memory { user: &["QUILL.md"], notes: &[], project: &["QUILL.md", ".quill/rules/"] },
};

pub struct Quill {
    pub profile: &'static Profile,
    /// `list` for each listing of the database, and the id of each session that was read.
    pub reads: Mutex<Vec<String>>,
}

impl Adapter for Quill {
    fn profile(&self) -> &'static Profile {
        self.profile
    }

    fn parser(&self, _: &Source, _: &mut Carried) -> Box<dyn Parser> {
        Box::new(Messages)
    }

    fn sniff(&self, path: &Path, _: &[u8]) -> Option<Layout> {
        path.ends_with("quill.db").then_some(Layout::Database)
    }

    fn registrations(&self, _: &Host) -> Vec<Registration> {
        Vec::new()
    }

    fn sessions(&self, database: &Path) -> io::Result<Vec<StoredSession>> {
        self.reads.lock().unwrap().push("list".into());
        let sql = "SELECT id, cwd, parent, title,
                   (SELECT count(*) || '/' || total(edits) FROM messages WHERE session = sessions.id) FROM sessions";
        Database::open(database)?.query(sql, [], |row| {
            let (id, cwd, parent, title, revision) = row.try_into()?;
            Ok(StoredSession { id, cwd, parent, title, revision, ..StoredSession::default() })
        })
    }

    fn records(&self, database: &Path, session: &str) -> io::Result<Records> {
        self.reads.lock().unwrap().push(session.into());
        let keys = "SELECT rowid FROM messages WHERE session = ?1 ORDER BY rowid";
        let record = "SELECT json_object('id', id, 'text', text) FROM messages WHERE session = ?1 AND rowid = ?2";
        Database::open(database)?.records(session, keys, record, |row| row.get(0))
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Messages;

impl Parser for Messages {
    fn read(&mut self, message: &Json, output: &mut Output, _: &mut ReadSpill) {
        output.begin_record("message", Some(jiff::Timestamp::constant(1_780_000_000, 0)));
        let (Some(id), Some(text)) = (message.text("id"), message.text("text")) else { return };
        let key = Key::of(&[id.as_bytes()]);
        output.push(NewRow { key, origin: key, ..output::row(Kind::Text, Role::User, text) });
    }

    fn is_record(&self) -> fn(&Json) -> bool {
        |value| value.has("id")
    }

    fn read_document(&mut self, chat: &Json, output: &mut Output, spill: &mut ReadSpill) {
        output.carried.name_session(chat.text("id").map(str::to_owned));
        output.carried.enter(chat.text("cwd"));
        chat.get("messages").items().iter().for_each(|message| self.read(message, output, spill));
    }
}
