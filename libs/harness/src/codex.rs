//! Codex CLI.

use std::path::Path;

use relic_extract::output::Carried;
use relic_extract::{Format, Parser, SubagentMeta};
use relic_proto::Harness;
use relic_proto::ids::Key;

use crate::{Adapter, Host, Layout, Memory, Profile, Registration, Resume, Source, TitleIndex, Titles};

const UUID_LENGTH: usize = 36;

pub struct Codex;

impl Adapter for Codex {
    fn profile(&self) -> &'static Profile {
        &Profile {
            name: Harness::Codex,
            title: "Codex",
            version: 1,
            variables: &["CODEX_HOME"],
            folders: &[".codex"],
            stores: &[
                ("sessions/**/*.jsonl", Layout::Rollout),
                ("sessions/**/rollout-*.json", Layout::LegacyRollout),
                ("archived_sessions/**/*.jsonl", Layout::Rollout),
                ("archived_sessions/**/rollout-*.json", Layout::LegacyRollout),
            ],
            title_index: Some(TitleIndex { file: "session_index.jsonl", read: relic_extract::codex_titles }),
            resume: Some(Resume { line: "codex resume ", line_before_dash: "codex resume -- " }),
            retention_days: None,
            memory: Memory { user: &["AGENTS.override.md", "AGENTS.md"], notes: &["memories/"], project: &[] },
        }
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        Format::CodexRollout { file_stem: source.stem().into_owned() }.parser(carried)
    }

    fn sniff(&self, path: &Path, head: &[u8]) -> Option<Layout> {
        match Format::sniff(&path.file_name()?.to_string_lossy(), head)? {
            Format::CodexRollout { .. } => Some(Layout::Rollout),
            Format::CodexLegacyJson { .. } => Some(Layout::LegacyRollout),
            _ => None,
        }
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        vec![Registration::TomlServer(self.roots(host)[0].join("config.toml"))]
    }

    fn sidecar(&self, source: &Source, titles: &Titles) -> SubagentMeta {
        SubagentMeta { title: title(source, titles).cloned(), ..SubagentMeta::default() }
    }

    fn watch_sidecar(&self, source: &mut Source, titles: &Titles) {
        if let Some(title) = title(source, titles) {
            source.depend_on(Some(Key::of(&[title.as_bytes()])));
        }
    }
}

/// A rollout's name ends in `THREAD` or `THREAD_ROLLOUT`.
fn title<'a>(source: &Source, titles: &'a Titles) -> Option<&'a String> {
    let stem = source.stem();
    let head = stem.split('_').next()?;
    titles.get(head.get(head.len().checked_sub(UUID_LENGTH)?..)?)
}
