//! pi.

mod entries;
mod tools;

use std::path::{Path, PathBuf};

pub(crate) use entries::{Dialect, Entries, is_header, stem};
use relic_extract::json::Json;
use relic_extract::output::Carried;
use relic_extract::{Parser, text};
use relic_proto::{Harness, label};

use crate::rows::{self, Rows};
use crate::{Adapter, Host, JsonServer, Layout, Memory, Profile, Registration, Resume, Source};

const HOME_VARIABLE: &str = "PI_CODING_AGENT_DIR";
/// It names a folder that holds the transcripts themselves.
const SESSIONS_VARIABLE: &str = "PI_CODING_AGENT_SESSION_DIR";

pub struct Pi;

impl Adapter for Pi {
    fn profile(&self) -> &'static Profile {
        const PROFILE: Profile = Profile {
            name: Harness::named("pi"),
            title: "pi",
            version: 1,
            variables: &[HOME_VARIABLE, SESSIONS_VARIABLE],
            folders: &[".pi/agent"],
            stores: &[("sessions/*/*.jsonl", Layout::Session), ("2*T*Z_*.jsonl", Layout::Session)],
            title_index: None,
            resume: Some(Resume { line: "pi --session ", line_before_dash: "pi --session " }),
            retention_days: None,
            memory: Memory { user: &["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"], notes: &[], project: &[] },
        };
        &PROFILE
    }

    fn roots(&self, host: &Host) -> Vec<PathBuf> {
        let home = host.variables.get(HOME_VARIABLE).cloned().unwrap_or_else(|| host.home.join(".pi/agent"));
        [home].into_iter().chain(host.variables.get(SESSIONS_VARIABLE).cloned()).collect()
    }

    fn parser(&self, source: &Source, carried: &mut Carried) -> Box<dyn Parser> {
        carried.name_session(Some(text::name(Plain::session_of(&source.path.to_string_lossy()))));
        Box::new(Entries::<Plain>::default())
    }

    fn sniff(&self, _: &Path, head: &[u8]) -> Option<Layout> {
        rows::any_record(head, is_header).then_some(Layout::Session)
    }

    fn registrations(&self, host: &Host) -> Vec<Registration> {
        vec![Registration::JsonServer(self.roots(host)[0].join("mcp.json"), JsonServer::USUAL)]
    }
}

#[derive(Clone, Default)]
struct Plain;

impl Dialect for Plain {
    const NAME: &'static str = "pi";

    /// A file is named `TIME_ID.jsonl`.
    fn session_of(path: &str) -> &str {
        let stem = stem(path);
        stem.split_once('_').map_or(stem, |(_, id)| id)
    }

    /// `/skill:NAME` is stored as the skill's whole file, followed by what the person added.
    fn user(text: &str, _: &Json, rows: &mut Rows) {
        let name = text.strip_prefix("<skill name=\"").and_then(|rest| rest.split_once('"'));
        match name.zip(text.rsplit_once("\n</skill>")) {
            Some(((name, _), (_, typed))) => {
                rows.note(label::COMMAND, &format!("/skill:{name}"));
                rows.prompt(typed.trim_start());
            }
            None => rows.prompt(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use relic_extract::Extractor;

    use super::*;

    #[test]
    fn an_old_file_keeps_its_keys_when_pi_gives_its_entries_ids() {
        let keys = |id: &str| {
            let message = r#""message":{"role":"assistant","content":"Done","usage":{"output":1}}"#;
            let line = format!(r#"{{"type":"message",{id}"timestamp":"2025-11-20T10:00:00Z",{message}}}"#);
            let parser = Box::new(Entries::<Plain>::default());
            let mut extractor = Extractor::with(parser, Carried::default(), 1, false, jiff::Timestamp::UNIX_EPOCH);
            let part = extractor.read(&mut line.as_bytes(), usize::MAX, &mut |_| None).unwrap().sessions.remove(0);
            (part.rows[0].key, part.rows[0].origin, part.replies[0].key)
        };
        assert_eq!(keys(""), keys(r#""id":"8dc03ad4","parentId":null,"#));
    }
}
