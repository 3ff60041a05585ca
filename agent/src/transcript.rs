//! Turns one source into the chunks that bring the hub's cursor to its end.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::path::PathBuf;

use relic_extract::Extractor;
use relic_harness::{Source, Titles};
use relic_proto::ids::Key;
use relic_proto::sync::{Checkpoint, Chunk, Cursor, Position, SessionPart};
use relic_redact::Tally;
use serde::{Deserialize, Serialize};

use crate::input::Input;
use crate::off::Off;
use crate::outgoing::Outgoing;
use crate::project::Projects;
use crate::sidecar::{self, Sidecar};

/// A chunk holds about this much text.
pub const CHUNK_BYTES: usize = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it was rewritten while being read")]
    Rewritten,
}

/// What the agent keeps in a cursor's state, on the line before the extractor's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Carried {
    /// The session's id, which lets a new title be sent without reading the file again.
    session: Option<String>,
    sidecar: Option<Key>,
    has_rows: bool,
    complete: bool,
    /// Prompts of a history were left out under these rules, so other rules read it from its start.
    #[serde(rename = "sifted_under", skip_serializing_if = "Option::is_none")]
    filtered_under: Option<Key>,
}

/// What reading any source needs.
pub struct Reading {
    pub outgoing: Outgoing,
    pub off: Option<Off>,
    pub projects: Projects,
    pub titles: Titles,
    pub chunk_bytes: usize,
}

pub struct Piece {
    pub chunk: Chunk,
    pub bytes_read: u64,
    pub redacted: Tally,
}

pub struct Transcript<'a> {
    source: &'a Source,
    input: Input,
    extractor: Extractor,
    sidecar: Sidecar,
    spill_folder: Option<PathBuf>,
    /// Where the hub's cursor will stand when the next chunk arrives.
    expected: Position,
    restart: bool,
    carried: Carried,
    is_finished: bool,
    pub line_types: BTreeMap<String, u64>,
}

impl<'a> Transcript<'a> {
    /// Goes on from `cursor` if the bytes before it are unchanged, and otherwise starts a new generation.
    pub fn open(source: &'a Source, cursor: Option<&Cursor>, reading: &Reading) -> io::Result<Self> {
        let mut input = Input::of(source)?;
        let mut resumed = None;
        if let Some(Cursor { checkpoint, .. }) = cursor
            && let Some(state) = restore(checkpoint, source)
            && state.0.filtered_under.is_none_or(|rules| reading.off.as_ref().is_some_and(|off| off.key == rules))
        {
            let is_intact = input.skip_to(checkpoint.offset)?.as_ref() == Some(&checkpoint.fingerprint);
            // One JSON document cannot be read from its middle.
            if is_intact && (!source.layout.is_document() || input.fill_buf()?.is_empty()) {
                resumed = Some(state);
            } else {
                input = input.again()?;
            }
        }
        let restart = resumed.is_none();
        let (carried, extractor) = resumed.unwrap_or_else(|| (Carried::default(), source.extractor()));
        Ok(Self {
            source,
            input,
            extractor,
            sidecar: Sidecar::of(source, &reading.titles),
            spill_folder: source.adapter.spill_folder(source),
            expected: cursor.map(Cursor::position).unwrap_or_default(),
            restart,
            carried,
            is_finished: false,
            line_types: BTreeMap::new(),
        })
    }

    /// The next chunk, fit to leave the machine.
    pub fn next_piece(&mut self, reading: &mut Reading) -> Result<Option<Piece>, ReadError> {
        if self.is_finished {
            return Ok(None);
        }
        let mut spill = |pointer: &str| sidecar::read_spill(self.spill_folder.as_deref()?, pointer);
        let extracted = self.extractor.read(&mut self.input, reading.chunk_bytes, &mut spill)?;
        self.is_finished = extracted.at_end;
        for (name, lines) in extracted.line_types {
            *self.line_types.entry(name).or_default() += lines;
        }
        let mut sessions = extracted.sessions;
        let mut carried = self.carry(&sessions);
        if extracted.consumed == 0 && (self.restart || carried == self.carried) {
            return Ok(None);
        }
        let offset = extracted.consumed + if self.restart { 0 } else { self.expected.offset };
        let fingerprint = self.input.fingerprint_at(offset, self.is_finished)?.ok_or(ReadError::Rewritten)?;

        if sessions.is_empty() && carried.sidecar != self.carried.sidecar {
            sessions.extend(carried.session.clone().map(|id| SessionPart { id, ..SessionPart::default() }));
        }
        for part in &mut sessions {
            // A subagent that shares its parent's transcript does not share its title.
            if part.parent.is_none() || part.parent != carried.session {
                self.sidecar.apply(part);
            }
            part.project = reading.projects.of(part.cwd.as_deref(), extracted.remote.as_deref());
        }
        if let Some(off) = &mut reading.off {
            let parts = sessions.len();
            sessions.retain(|part| !(part.history && off.holds_back(part.cwd.as_deref(), part.project.as_ref())));
            carried.filtered_under = carried.filtered_under.or((sessions.len() < parts).then_some(off.key));
        }
        let state =
            format!("{}\n{}", serde_json::to_string(&carried).map_err(io::Error::from)?, self.extractor.state());
        let mut chunk = Chunk {
            source: self.source.name.clone(),
            harness: self.source.harness(),
            expected: self.expected,
            restart: self.restart,
            end: Checkpoint { offset, fingerprint, extractor: self.source.adapter.profile().version, state },
            complete: carried.complete,
            sessions,
            problems: extracted.problems,
            redaction: Default::default(),
        };
        let mut redacted = Tally::default();
        reading.outgoing.chunk(&mut chunk, &mut redacted);

        self.expected = Position { generation: self.expected.generation + u32::from(self.restart), offset };
        (self.restart, self.carried) = (false, carried);
        Ok(Some(Piece { chunk, bytes_read: extracted.consumed, redacted }))
    }

    fn carry(&self, sessions: &[SessionPart]) -> Carried {
        let own_id = || sessions.iter().rfind(|part| !part.history).map(|part| part.id.clone());
        let session = self.carried.session.clone().or_else(own_id);
        let has_rows = self.carried.has_rows || sessions.iter().any(|part| !part.rows.is_empty());
        Carried {
            sidecar: session.as_ref().and_then(|_| self.sidecar.key()),
            session,
            has_rows,
            filtered_under: self.carried.filtered_under,
            // A file that was blanked or overwritten with rubbish is as good as emptied, and must hide nothing.
            complete: self.is_finished && has_rows,
        }
    }
}

fn restore(checkpoint: &Checkpoint, source: &Source) -> Option<(Carried, Extractor)> {
    let is_current = checkpoint.extractor == source.adapter.profile().version;
    let (carried, state) = checkpoint.state.split_once('\n').filter(|_| is_current)?;
    Some((serde_json::from_str(carried).ok()?, source.extractor().restore(state).ok()?))
}

#[cfg(test)]
mod tests;
