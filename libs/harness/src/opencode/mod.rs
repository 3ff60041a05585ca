//! OpenCode, which has kept its sessions in a tree of JSON files, in the tables of 1.x, and in those of 2.x.
//!
//! One machine may have all three. Each is turned into the same [`records`], and a session is read from the newest.

mod messages;
mod records;
mod tables;
mod tools;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

use relic_extract::output::Carried;
use relic_extract::{Parser, SubagentMeta, text};
use relic_proto::Harness;

use self::tables::Tables;
use crate::{
    Adapter, Host, JsonServer, Layout, Memory, Profile, Records, Registration, Resume, Source, StoredSession, Titles,
    database, files,
};

const DATABASE: &str = "opencode.db";
const DATABASE_VARIABLE: &str = "OPENCODE_DB";
const DATA_VARIABLE: &str = "XDG_DATA_HOME";
const CONFIG_VARIABLE: &str = "XDG_CONFIG_HOME";

pub struct OpenCode;

impl Adapter for OpenCode {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("opencode"),
            title: "OpenCode",
            version: 1,
            variables: &[DATABASE_VARIABLE, DATA_VARIABLE, CONFIG_VARIABLE],
            // The second holds only the user's instructions.
            folders: &[".local/share/opencode", ".config/opencode"],
            stores: &[
                (DATABASE, Layout::Database),
                ("opencode-*.db", Layout::Database),
                ("storage/session/*/ses_*.json", Layout::Session),
            ],
            title_index: None,
            resume: Some(Resume { line: "opencode -s ", line_before_dash: "opencode --session=" }),
            retention_days: None,
            memory: Memory { user: &["AGENTS.md"], notes: &[], project: &["CONTEXT.md"] },
        };
        &PROFILE
    }

    fn roots(&self, host: &Host) -> Vec<PathBuf> {
        let data = own_folder(host, DATA_VARIABLE, ".local/share");
        let config = Some(config_folder(host)).filter(|folder| folder.is_dir());
        // OpenCode looks for a relative name in its folder, while the host has resolved it against the working one.
        let named = host.variables.get(DATABASE_VARIABLE).and_then(|path| {
            [path.clone(), data.join(path.file_name()?)].into_iter().find(|database| database.is_file())
        });
        [data].into_iter().chain(config).chain(named).collect()
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        if self.assembles(source) {
            carried.name_session(Some(text::name(&source.stem())));
            carried.parent = tree::parent(&source.path);
        }
        Box::new(messages::Messages::default())
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        let name = path.file_name()?.to_str()?;
        if database::is_sqlite(head) {
            return name.starts_with("opencode").then_some(Layout::Database);
        }
        (tree::is_session(path) && path.ancestors().nth(2)?.ends_with("session")).then_some(Layout::Session)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let file = config_folder(host).join("opencode.json");
        // 2.x reads the servers of 1.x too, but 1.x refuses the table that 2.x writes.
        let has_new_table = files::field(&file, |settings| {
            let (mcp, servers) = (settings.get("mcp"), settings.get("mcp").get("servers"));
            Some(servers.is_object() && servers.text("type").is_none() && !mcp.has("relic"))
        });
        let shape = JsonServer {
            table: if has_new_table == Some(true) { &["mcp", "servers"] } else { &["mcp"] },
            fields: r#"{"type": "local"}"#,
            arguments_key: None,
            variables_key: "environment",
            variable_mark: Some("{"),
            is_strict: false,
        };
        vec![Registration::JsonServer(file, shape)]
    }

    fn sidecar(&self, source: &Source, _: &Titles) -> SubagentMeta {
        let title = self.assembles(source).then(|| tree::title(&source.path)).flatten();
        SubagentMeta { title, ..SubagentMeta::default() }
    }

    fn watch_sidecar(&self, source: &mut Source, _: &Titles) {
        if self.assembles(source) {
            tree::watch(source);
        }
    }

    fn assembles(&self, source: &Source) -> bool {
        source.layout != Layout::Database
    }

    fn sessions(&self, database: &Path) -> io::Result<Vec<StoredSession>> {
        Tables::open(database)?.sessions()
    }

    fn records(&self, store: &Path, session: &str) -> io::Result<Records> {
        if tree::is_session(store) { tree::records(store, session) } else { Tables::open(store)?.records(session) }
    }
}

/// OpenCode follows the XDG rules on macOS too.
fn own_folder(host: &Host, variable: &str, usual: &str) -> PathBuf {
    host.variables.get(variable).cloned().unwrap_or_else(|| host.home.join(usual)).join("opencode")
}

fn config_folder(host: &Host) -> PathBuf {
    own_folder(host, CONFIG_VARIABLE, ".config")
}

/// A session has a placeholder until the model has named it.
fn is_real_title(title: &str) -> bool {
    !title.starts_with("New session - ") && !title.starts_with("Child session - ")
}
