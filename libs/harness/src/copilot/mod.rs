//! GitHub Copilot CLI.

mod events;
mod tools;
mod usage;

use std::path::{Path, PathBuf};

use relic_extract::output::Carried;
use relic_extract::{Parser, SubagentMeta, text};
use relic_proto::Harness;

use crate::files;
use crate::{Adapter, Host, JsonServer, Layout, Memory, Profile, Registration, Resume, Source, Titles, rows, version};

pub struct Copilot;

impl Adapter for Copilot {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("copilot"),
            title: "Copilot CLI",
            version: 1,
            variables: &["COPILOT_HOME"],
            folders: &[".copilot"],
            stores: &[("session-state/*/events.jsonl", Layout::Session), ("session-state/*.jsonl", Layout::Session)],
            title_index: None,
            resume: Some(Resume { line: "copilot --resume=", line_before_dash: "copilot --resume=" }),
            retention_days: None,
            memory: Memory {
                user: &["copilot-instructions.md", "instructions/"],
                notes: &[],
                project: &[".github/copilot-instructions.md", ".github/instructions/"],
            },
        };
        &PROFILE
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        carried.name_session(Some(text::name(&self.source_name(source))));
        Box::new(events::Events::default())
    }

    fn sniff(&self, _: &Path, head: &[u8]) -> Option<Layout> {
        rows::any_record(head, |event| events::is_event(event) && event.kind().starts_with("session."))
            .then_some(Layout::Session)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        let fields = r#"{"type": "local", "tools": ["*"]}"#;
        let shape = JsonServer { fields, variable_mark: Some("$"), ..JsonServer::USUAL };
        vec![Registration::JsonServer(self.roots(host)[0].join("mcp-config.json"), shape)]
    }

    fn source_name(&self, source: &Source) -> String {
        own_folder(source).and_then(Path::file_name).map_or(source.stem(), |name| name.to_string_lossy()).into_owned()
    }

    fn sidecar(&self, source: &Source, _: &Titles) -> SubagentMeta {
        #[derive(serde::Deserialize)]
        struct Workspace {
            name: Option<String>,
            summary: Option<String>,
        }
        let read = || serde_yaml_ng::from_str::<Workspace>(&files::text(&workspace_path(source)?).ok()?).ok();
        let title = read().and_then(|workspace| workspace.name.or(workspace.summary));
        SubagentMeta { title: title.map(text::without_nul), ..SubagentMeta::default() }
    }

    fn watch_sidecar(&self, source: &mut Source, _: &Titles) {
        if let Some(Ok(metadata)) = workspace_path(source).map(|path| path.metadata()) {
            source.depend_on(version::settled(&metadata));
        }
    }
}

/// Older versions have a file for each session, and no folder.
fn own_folder(source: &Source) -> Option<&Path> {
    source.path.parent().filter(|_| source.stem() == "events")
}

fn workspace_path(source: &Source) -> Option<PathBuf> {
    Some(own_folder(source)?.join("workspace.yaml"))
}
