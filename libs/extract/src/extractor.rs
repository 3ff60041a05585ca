//! The read loop and the state that it carries between reads.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use jiff::Timestamp;
use relic_proto::sync::{Problem, SessionPart};
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::output::{Carried, Output};
use crate::repair::{self, Damage};
use crate::{Format, VERSION, claude, codex, lines};

/// One read passes about this much input, so that its caller can show progress and stop.
const INPUT_BYTES: u64 = 32 << 20;
/// Up to this much of the rows before a file's first time wait for it.
const TIMELESS_BYTES: usize = 4 << 20;

/// The text of a tool result that the harness kept in a file of its own.
#[derive(Debug, Clone)]
pub struct Spill {
    pub text: String,
    pub truncated: bool,
}

pub(crate) type ReadSpill<'a> = dyn FnMut(&str) -> Option<Spill> + 'a;

#[derive(Debug, Default)]
pub struct Extracted {
    /// Input bytes that these rows account for. An unfinished last line is not among them.
    pub consumed: u64,
    /// The input ended. Don't use its reader again: it may stand past `consumed`.
    pub at_end: bool,
    /// A key repeats where the transcript repeats a record.
    pub sessions: Vec<SessionPart>,
    /// One for each cause.
    pub problems: Vec<Problem>,
    pub line_types: BTreeMap<String, u64>,
    /// The git remote that Codex recorded, without credentials but not normalised. Repeated by every read.
    pub remote: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the saved state is damaged, or belongs to another format or extractor version; read the file from its start")]
pub struct BadState;

#[derive(Clone, Serialize, Deserialize)]
struct State {
    version: u16,
    newlines: u64,
    utf16: bool,
    carried: Carried,
    reader: Reader,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reader {
    Claude(claude::Transcript),
    History,
    Codex(codex::Rollout),
}

pub struct Extractor {
    format: Format,
    fallback_time: Timestamp,
    state: State,
}

impl Extractor {
    /// `fallback_time` is used only while the file holds no time at all.
    pub fn new(format: Format, fallback_time: Timestamp) -> Self {
        let mut carried = Carried::default();
        let reader = match &format {
            Format::ClaudeTranscript { session, agent } => {
                Reader::Claude(claude::Transcript::new(session.as_deref(), agent.as_deref(), &mut carried))
            }
            Format::ClaudeHistory => Reader::History,
            Format::CodexRollout { file_stem } | Format::CodexLegacyJson { file_stem } => {
                Reader::Codex(codex::Rollout::new(file_stem, &mut carried))
            }
        };
        Self { format, fallback_time, state: State { version: VERSION, newlines: 0, utf16: false, carried, reader } }
    }

    /// Goes on from where [`Self::state`] was taken.
    pub fn resume(format: Format, fallback_time: Timestamp, state: &str) -> Result<Self, BadState> {
        let fresh = Self::new(format, fallback_time);
        let state: State = serde_json::from_str(state).map_err(|_| BadState)?;
        let same_reader = std::mem::discriminant(&state.reader) == std::mem::discriminant(&fresh.state.reader);
        if state.version != VERSION || !same_reader || state.carried.next_seq.max(state.newlines) >= 1 << 53 {
            return Err(BadState);
        }
        Ok(if matches!(fresh.format, Format::CodexLegacyJson { .. }) { fresh } else { Self { state, ..fresh } })
    }

    /// Valid at the offset that all `consumed` so far add up to. It holds no conversation text.
    pub fn state(&self) -> String {
        serde_json::to_string(&self.state).expect("the state is plain data")
    }

    /// Reads whole records until about `budget` bytes of rows were made, 32 MiB passed, or the input ends.
    ///
    /// `spill` maps the base name of a file in `tool-results/` to its text. An error leaves the state as it was.
    pub fn read(
        &mut self,
        input: &mut dyn BufRead,
        budget: usize,
        spill: &mut dyn FnMut(&str) -> Option<Spill>,
    ) -> io::Result<Extracted> {
        let mut pass = Pass {
            newlines: self.state.newlines,
            utf16: self.state.utf16,
            reader: self.state.reader.clone(),
            output: Output::new(self.state.carried.clone(), self.fallback_time),
            damage: BTreeMap::new(),
            spill,
        };
        let (consumed, at_end) = match self.format {
            Format::CodexLegacyJson { .. } => (pass.read_document(input)?, true),
            _ => pass.read_lines(input, budget)?,
        };

        let Pass { newlines, utf16, reader, mut output, damage, .. } = pass;
        let extracted = Extracted {
            consumed,
            at_end,
            sessions: take_sessions(&mut output),
            problems: damage.into_iter().map(|(damage, (line, count))| problem(damage, line, count)).collect(),
            line_types: output.line_types,
            remote: if let Reader::Codex(rollout) = &reader { rollout.remote.clone() } else { None },
        };
        self.state = State { version: VERSION, newlines, utf16, carried: output.carried, reader };
        Ok(extracted)
    }
}

fn problem(damage: Damage, line: u64, count: u32) -> Problem {
    let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
    Problem { message: format!("line {line}{others}: {}", damage.cause()), count }
}

fn take_sessions(output: &mut Output) -> Vec<SessionPart> {
    let mut sessions = std::mem::take(&mut output.finished);
    let Some(session) = output.session().map(str::to_owned) else { return sessions };
    let mut part = std::mem::take(&mut output.part);
    if !part.history {
        let carried = &output.carried;
        part.id = session;
        part.parent.clone_from(&carried.parent);
        part.forked_from.clone_from(&carried.forked_from);
        part.cwd.clone_from(&carried.first_cwd);
        part.branch.clone_from(&carried.first_branch);
    }
    sessions.push(part);
    sessions
}

/// One call of [`Extractor::read`].
struct Pass<'a> {
    newlines: u64,
    utf16: bool,
    reader: Reader,
    output: Output,
    /// The first line of each kind of damage, and how many there were.
    damage: BTreeMap<Damage, (u64, u32)>,
    spill: &'a mut ReadSpill<'a>,
}

impl Pass<'_> {
    fn read_lines(&mut self, input: &mut dyn BufRead, budget: usize) -> io::Result<(u64, bool)> {
        let mut buffer = Vec::new();
        let mut consumed = 0;
        loop {
            let line = lines::read_line(input, &mut buffer)?;
            if self.newlines == 0 && !self.utf16 && repair::is_utf16(&buffer) {
                self.utf16 = true;
                self.note(Damage::Utf16);
            }
            if line.oversized && line.terminated {
                self.note(Damage::Oversized);
            }
            if buffer.len() > repair::LONGEST_BYTES {
                repair::overwrite_lone_surrogates(&mut buffer);
            }
            let taken = self.utf16 || self.take_line(repair::trim(&buffer), line.terminated);
            if taken {
                consumed += line.length;
            }
            if !line.terminated {
                return Ok((consumed, true));
            }
            self.newlines += 1;
            let is_waiting = !self.output.has_time() && self.output.bytes < TIMELESS_BYTES;
            if (self.output.bytes >= budget && !is_waiting) || consumed >= INPUT_BYTES {
                return Ok((consumed, input.fill_buf().is_ok_and(<[u8]>::is_empty)));
            }
        }
    }

    /// Leaves a last line that may still grow, and then returns false.
    fn take_line(&mut self, line: &[u8], terminated: bool) -> bool {
        if line.is_empty() {
            return terminated;
        }
        let parsed = str::from_utf8(line).ok().and_then(|line| Json::parse_record(line).ok());
        if let Some((record, is_cut)) = parsed.filter(|(record, _)| record.is_object()) {
            self.take_record(&record);
            self.end_line(is_cut);
            return true;
        }
        let is_record = match self.reader {
            Reader::Claude(_) => claude::is_record,
            Reader::History => claude::is_prompt,
            Reader::Codex(_) => codex::is_record,
        };
        let salvage = repair::salvage(line, is_record);
        if !terminated && salvage.damage.is_some_and(Damage::loses_a_record) {
            return false;
        }
        salvage.damage.into_iter().for_each(|damage| self.note(damage));
        let mut any_is_cut = false;
        for (record, is_cut) in salvage.records.iter().filter_map(|record| Json::parse_record(record).ok()) {
            self.take_record(&record);
            any_is_cut |= is_cut;
        }
        self.end_line(any_is_cut);
        true
    }

    fn end_line(&mut self, is_cut: bool) {
        if self.output.end_line() || is_cut {
            self.note(Damage::Crowded);
        }
    }

    fn take_record(&mut self, record: &Json) {
        match &mut self.reader {
            Reader::Claude(transcript) => transcript.read(record, &mut self.output, self.spill),
            Reader::History => claude::read_prompt(record, &mut self.output),
            Reader::Codex(rollout) => rollout.read(record, &mut self.output),
        }
    }

    fn read_document(&mut self, input: &mut dyn BufRead) -> io::Result<u64> {
        let mut bytes = Vec::new();
        let document = lines::read_all(input, &mut bytes)?;
        if document.oversized {
            self.note(Damage::Oversized);
        } else if repair::is_utf16(&bytes) {
            self.note(Damage::Utf16);
        } else if !repair::trim(&bytes).is_empty() {
            repair::overwrite_lone_surrogates(&mut bytes);
            let bytes = repair::trim(&bytes);
            if bytes.len() > repair::LONGEST_BYTES && str::from_utf8(bytes).is_err() {
                self.note(Damage::BeyondRepair);
                return Ok(document.length);
            }
            match Json::parse_record(&String::from_utf8_lossy(bytes)).ok().filter(|(root, _)| root.is_object()) {
                Some((root, is_cut)) => {
                    self.take_record(root.get("session"));
                    root.get("items").items().iter().for_each(|item| self.take_record(item));
                    self.end_line(is_cut);
                }
                None => self.note(Damage::NotJson),
            }
        }
        Ok(document.length)
    }

    fn note(&mut self, damage: Damage) {
        self.damage.entry(damage).or_insert((self.newlines + 1, 0)).1 += 1;
    }
}
