//! Gemini CLI.

mod chat;
pub(crate) mod tools;

use std::path::{Path, PathBuf};

use relic_extract::output::Carried;
use relic_extract::{Parser, text};
use relic_proto::Harness;
use sha2::{Digest, Sha256};

use crate::{Adapter, Host, JsonServer, Layout, Memory, Profile, Registration, Resume, Source, files, rows};

/// It replaces the home folder, not the root.
const VARIABLE: &str = "GEMINI_CLI_HOME";
const CHATS_FOLDER: &str = "chats";

pub struct Gemini;

impl Adapter for Gemini {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("gemini"),
            title: "Gemini CLI",
            version: 1,
            variables: &[VARIABLE],
            // The second is used under the macOS sandbox.
            folders: &[".gemini", ".cache/.gemini"],
            stores: &[
                ("tmp/*/chats/session-*.jsonl", Layout::Session),
                ("tmp/*/chats/session-*.json", Layout::Document),
                ("tmp/*/chats/*/*.jsonl", Layout::Subagent),
                ("tmp/*/chats/*/*.json", Layout::Document),
            ],
            title_index: None,
            resume: Some(Resume { line: "gemini --resume ", line_before_dash: "gemini --resume=" }),
            retention_days: Some(30),
            memory: Memory { user: &["GEMINI.md"], notes: &[], project: &["GEMINI.md"] },
        };
        &PROFILE
    }

    fn roots(&self, host: &Host) -> Vec<PathBuf> {
        self.profile().folders_in(host.variables.get(VARIABLE).unwrap_or(&host.home))
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        carried.name_session(Some(text::name(&source.stem())));
        carried.parent = parent_id(&source.path);
        carried.enter(working_folder(&source.path).as_deref());
        Box::new(chat::Chat::default())
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        if rows::any_record(head, |record| chat::is_header(record) && !record.has("messages")) {
            return Some(if parent_id(path).is_some() { Layout::Subagent } else { Layout::Session });
        }
        let start = String::from_utf8_lossy(head);
        let is_document = start.trim_start_matches('\u{feff}').trim_start().starts_with('{')
            && !path.to_string_lossy().contains(".jsonl")
            && ["\"sessionId\"", "\"projectHash\"", "\"messages\""].iter().all(|key| start.contains(key));
        is_document.then_some(Layout::Document)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let shape = JsonServer { variable_mark: Some("$"), ..JsonServer::USUAL };
        vec![Registration::JsonServer(self.roots(host)[0].join("settings.json"), shape)]
    }

    /// Resuming a document copies it to a log of the same stem, and leaves it there.
    fn source_name(&self, source: &Source) -> String {
        source.stem().into_owned() + if source.layout.is_document() { ".json" } else { "" }
    }
}

/// A subagent lies in a folder that is named after the session that started it.
fn parent_id(path: &Path) -> Option<String> {
    let folder = path.parent().filter(|folder| folder.parent().is_some_and(|above| above.ends_with(CHATS_FOLDER)))?;
    Some(text::name(&folder.file_name()?.to_string_lossy()))
}

/// No record names it. A project's folder has a marker, or else is listed in the root by its name or its path's hash.
fn working_folder(transcript: &Path) -> Option<String> {
    let project = transcript.ancestors().take(3).find(|folder| folder.ends_with(CHATS_FOLDER))?.parent()?;
    if let Some(marked) = files::text(&project.join(".project_root")).ok().filter(|path| !path.trim().is_empty()) {
        return Some(marked.trim().to_owned());
    }
    let name = project.file_name()?.to_str()?;
    files::field(&project.parent()?.with_file_name("projects.json"), |registry| {
        let mut projects = registry.get("projects").fields().iter();
        let is_hash_of = |path: &str| hex::encode(Sha256::digest(path)) == name;
        projects
            .find(|(path, short)| short.as_str() == Some(name) || is_hash_of(path))
            .map(|(path, _)| path.to_string())
    })
}
