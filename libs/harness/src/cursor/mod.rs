//! The transcripts that Cursor's editor and CLI write. They hold no ids, results, models or tokens.

mod plain;
mod transcript;
mod workspace;

use std::io;
use std::path::Path;

use relic_extract::output::Carried;
use relic_extract::{Parser, SubagentMeta, text};
use relic_proto::Harness;

use crate::{Adapter, Host, JsonServer, Layout, Memory, Profile, Records, Registration, Resume, Source, Titles, rows};

const TRANSCRIPTS: &str = "agent-transcripts";

pub struct Cursor;

impl Adapter for Cursor {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("cursor"),
            title: "Cursor",
            version: 1,
            variables: &[],
            folders: &[".cursor"],
            stores: &[
                ("projects/*/agent-transcripts/*/*.jsonl", Layout::Session),
                ("projects/*/agent-transcripts/*/subagents/*.jsonl", Layout::Subagent),
                ("projects/*/agent-transcripts/*.jsonl", Layout::Session),
                ("projects/*/agent-transcripts/*.txt", Layout::Session),
            ],
            title_index: None,
            resume: Some(Resume { line: "agent --resume ", line_before_dash: "agent --resume=" }),
            retention_days: None,
            memory: Memory { user: &[], notes: &[], project: &[".cursor/rules/"] },
        };
        &PROFILE
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        let (id, main) = (source.stem(), main_session(source));
        carried.name_session(Some(text::name(&id)));
        carried.parent = main.as_deref().map(text::name);
        let project = project_folder(&source.path);
        let cwd = project.and_then(|project| workspace::find(project, main.as_deref().unwrap_or(&id)));
        carried.enter(cwd.as_deref());
        let project = project.and_then(Path::file_name).unwrap_or_default().to_string_lossy();
        Box::new(transcript::Transcript::of_project(&project))
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        if is_plain(path) {
            return project_folder(path).map(|_| Layout::Session);
        }
        let is_subagent = path.parent()?.ends_with("subagents");
        rows::any_record(head, transcript::is_message).then_some(if is_subagent {
            Layout::Subagent
        } else {
            Layout::Session
        })
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let shape = JsonServer { fields: r#"{"type": "stdio"}"#, ..JsonServer::USUAL };
        vec![Registration::JsonServer(self.roots(host)[0].join("mcp.json"), shape)]
    }

    fn sidecar(&self, source: &Source, _: &Titles) -> SubagentMeta {
        let title =
            project_folder(&source.path).and_then(|project| workspace::chat_field(project, &source.stem(), "title"));
        SubagentMeta { title, ..SubagentMeta::default() }
    }

    fn assembles(&self, source: &Source) -> bool {
        is_plain(&source.path)
    }

    fn records(&self, path: &Path, id: &str) -> io::Result<Records> {
        // A chat that went on in a newer Cursor was written again as JSON.
        let newer = [path.with_extension("jsonl"), path.with_file_name(id).join(format!("{id}.jsonl"))];
        if newer.iter().any(|path| path.exists()) { Ok(Box::new(std::iter::empty())) } else { plain::records(path) }
    }
}

fn is_plain(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "txt")
}

/// The folder in `projects` that holds a transcript.
fn project_folder(transcript: &Path) -> Option<&Path> {
    transcript.ancestors().take(4).find(|folder| folder.ends_with(TRANSCRIPTS))?.parent()
}

fn main_session(source: &Source) -> Option<String> {
    let folder = source.path.ancestors().nth(2).filter(|_| source.layout == Layout::Subagent)?;
    Some(folder.file_name()?.to_string_lossy().into_owned())
}
