//! Finds the transcripts of a session, of its parent and of its subagents, opening as few files as it can.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};
use relic_harness::{Layout, Source};
use relic_proto::Harness;

use crate::trail::Start;

/// A file's time may come from another clock than the times of its lines.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);

/// A harness, and its id for a session.
pub type Session = (Harness, String);

/// The lists hold positions in `sources`.
#[derive(Default)]
pub struct Relatives {
    sources: Vec<Source>,
    transcripts: HashMap<Session, Vec<usize>>,
    children: HashMap<Session, Vec<Session>>,
    parents: HashMap<Session, Option<Session>>,
    /// The transcripts whose parent only their first lines name, oldest first.
    unopened: Vec<usize>,
}

impl Relatives {
    pub fn among(mut sources: Vec<Source>) -> Self {
        sources.retain(|source| source.layout != Layout::History);
        sources.sort_unstable_by_key(|source| source.modified);
        let mut relatives = Self::default();
        for (position, source) in sources.iter().enumerate() {
            let extractor = source.extractor();
            let named = extractor.carried();
            if let Some(session) = &named.session {
                relatives.add(position, (source.harness(), session.clone()), named.parent.clone());
            }
            // Claude Code keeps its subagents apart, and a database lists each session's parent.
            let is_main = (source.harness(), source.layout) == (Harness::Claude, Layout::Session);
            if named.session.is_none() || named.parent.is_none() && !is_main && source.session.is_none() {
                relatives.unopened.push(position);
            }
        }
        Self { sources, ..relatives }
    }

    fn add(&mut self, position: usize, session: Session, parent: Option<String>) {
        self.link(&session, parent);
        let transcripts = self.transcripts.entry(session).or_default();
        if !transcripts.contains(&position) {
            transcripts.push(position);
        }
    }

    /// Notes the parent that a transcript names.
    pub fn link(&mut self, session: &Session, parent: Option<String>) {
        let Some(parent) = parent.map(|parent| (session.0, parent)) else { return };
        if self.parents.insert(session.clone(), Some(parent.clone())).flatten().is_none() {
            self.children.entry(parent).or_default().push(session.clone());
        }
    }

    /// A session has several after a revert, or when a file was copied.
    pub fn transcripts(&self, session: &Session) -> impl Iterator<Item = &Source> {
        self.transcripts.get(session).into_iter().flatten().map(|&position| &self.sources[position])
    }

    /// The session at the top of the chain of parents. It may have no transcript here.
    pub fn root(&mut self, session: &Session) -> Session {
        let (mut session, mut passed) = (session.clone(), HashSet::new());
        while passed.insert(session.clone()) {
            if !self.parents.contains_key(&session) {
                let named = self.transcripts(&session).find_map(|source| Start::of(source).ok()??.parent);
                self.parents.insert(session.clone(), None);
                self.link(&session, named);
            }
            match &self.parents[&session] {
                Some(parent) => session = parent.clone(),
                None => break,
            }
        }
        session
    }

    /// The subagents of a session that began at `since`. No older file can be one of them.
    pub fn children(&mut self, session: &Session, since: Timestamp) -> Vec<Session> {
        let since = since.checked_sub(CLOCK_SKEW).unwrap_or(since);
        while let Some(position) = self.unopened.pop_if(|position| self.sources[*position].modified >= since) {
            if let Ok(Some(start)) = Start::of(&self.sources[position]) {
                self.add(position, (self.sources[position].harness(), start.session), start.parent);
            }
        }
        self.children.get(session).cloned().unwrap_or_default()
    }

    /// The folders that sessions started in. Of the main sessions that a harness keeps in one folder, one is asked.
    pub fn working_folders(&self) -> HashSet<String> {
        let mut asked = HashSet::new();
        let sources = self.sources.iter().rev().filter(|source| !source.is_subagent());
        let sources = sources.filter(|source| source.layout != Layout::Session || asked.insert(source.path.parent()));
        sources.filter_map(|source| Start::of(source).ok()??.cwd).collect()
    }
}

#[cfg(test)]
mod tests {
    use relic_harness::Adapter;
    use relic_harness::opencode::OpenCode;

    use super::*;
    use crate::Roots;

    #[test]
    fn a_parent_that_only_a_transcript_names_is_found_from_either_side() {
        let mut roots = Roots::default();
        roots.add(&OpenCode, concat!(env!("CARGO_MANIFEST_DIR"), "/../libs/harness/tests/fixtures/opencode").into());
        let relatives = || Relatives::among(crate::scan::scan(&roots).sources);
        let [parent, child] = ["ses_old", "ses_old_child"].map(|id| (OpenCode.profile().name, id.to_owned()));
        assert_eq!(relatives().root(&child), parent);
        assert_eq!(relatives().children(&parent, Timestamp::MIN), [child]);
    }
}
