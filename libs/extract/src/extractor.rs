//! The read loop and the state that it carries between reads.

use std::collections::BTreeMap;
use std::io::{self, BufRead};

use jiff::Timestamp;
use relic_proto::sync::{Problem, SessionPart};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json::Json;
use crate::output::{Carried, Output};
use crate::repair::{self, Damage};
use crate::trace::Trace;
use crate::{Format, Parser, ReadSpill, Spill, VERSION, lines};

/// One read passes about this much input, so that its caller can show progress and stop.
const INPUT_BYTES: u64 = 32 << 20;
/// Up to this much of the rows before a file's first time wait for it.
const TIMELESS_BYTES: usize = 4 << 20;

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
    /// The git remote that the transcript recorded, without credentials but not normalised. Repeated by every read.
    pub remote: Option<String>,
    /// Empty unless the extractor is [tracing](Extractor::tracing).
    pub trace: Trace,
}

#[derive(Debug, thiserror::Error)]
#[error("the saved state is damaged, or belongs to another format or extractor version; read the file from its start")]
pub struct BadState;

#[derive(Serialize, Deserialize)]
struct State<P> {
    version: u16,
    newlines: u64,
    utf16: bool,
    carried: Carried,
    #[serde(rename = "reader")]
    parser: P,
}

impl<P> State<P> {
    fn with<Q>(&self, parser: Q) -> State<Q> {
        let Self { version, newlines, utf16, .. } = *self;
        State { version, newlines, utf16, carried: self.carried.clone(), parser }
    }
}

pub struct Extractor {
    is_document: bool,
    is_tracing: bool,
    fallback_time: Timestamp,
    state: State<Box<dyn Parser>>,
}

impl Extractor {
    /// `fallback_time` is used only while the file holds no time at all.
    pub fn new(format: Format, fallback_time: Timestamp) -> Self {
        let mut carried = Carried::default();
        let parser = format.parser(&mut carried);
        Self::with(parser, carried, VERSION, matches!(format, Format::CodexLegacyJson { .. }), fallback_time)
    }

    /// An extractor for any harness's parser. A document is one JSON object, and is always read whole from byte 0.
    pub fn with(
        parser: Box<dyn Parser>,
        carried: Carried,
        version: u16,
        is_document: bool,
        fallback_time: Timestamp,
    ) -> Self {
        let state = State { version, newlines: 0, utf16: false, carried, parser };
        Self { is_document, is_tracing: false, fallback_time, state }
    }

    /// Makes each read also tell where the session went.
    pub fn tracing(self) -> Self {
        Self { is_tracing: true, ..self }
    }

    /// What is known of the session so far, even if it has no rows yet.
    pub fn carried(&self) -> &Carried {
        &self.state.carried
    }

    /// Goes on from where [`Self::state`] was taken.
    pub fn resume(format: Format, fallback_time: Timestamp, state: &str) -> Result<Self, BadState> {
        Self::new(format, fallback_time).restore(state)
    }

    /// Moves a fresh extractor to where [`Self::state`] was taken.
    pub fn restore(self, state: &str) -> Result<Self, BadState> {
        let saved: State<&RawValue> = serde_json::from_str(state).map_err(|_| BadState)?;
        let parser = self.state.parser.load(saved.parser).ok_or(BadState)?;
        if saved.version != self.state.version || saved.carried.next_seq.max(saved.newlines) >= 1 << 53 {
            return Err(BadState);
        }
        Ok(if self.is_document { self } else { Self { state: saved.with(parser), ..self } })
    }

    /// Valid at the offset that all `consumed` so far add up to. It holds no conversation text.
    pub fn state(&self) -> String {
        serde_json::to_string(&self.state.with(self.state.parser.save())).expect("the state is plain data")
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
            parser: self.state.parser.copy(),
            output: Output::new(self.state.carried.clone(), self.fallback_time),
            damage: BTreeMap::new(),
            spill,
        };
        pass.output.trace = self.is_tracing.then(Trace::default);
        let (consumed, at_end) =
            if self.is_document { (pass.read_document(input)?, true) } else { pass.read_lines(input, budget)? };

        let Pass { newlines, utf16, parser, mut output, damage, .. } = pass;
        let damaged = damage.into_iter().map(|(damage, (line, count))| problem(damage, line, count));
        if at_end {
            parser.pause(&mut output);
        }
        let extracted = Extracted {
            consumed,
            at_end,
            sessions: take_sessions(&mut output),
            problems: damaged.chain(output.problems).collect(),
            line_types: output.line_types,
            remote: parser.remote(),
            trace: output.trace.unwrap_or_default(),
        };
        self.state = State { version: self.state.version, newlines, utf16, carried: output.carried, parser };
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
    parser: Box<dyn Parser>,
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
                self.output.trace_line(consumed);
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
            self.parser.read(&record, &mut self.output, self.spill);
            self.end_line(is_cut);
            return true;
        }
        let salvage = repair::salvage(line, self.parser.is_record());
        if !terminated && salvage.damage.is_some_and(Damage::loses_a_record) {
            return false;
        }
        salvage.damage.into_iter().for_each(|damage| self.note(damage));
        let mut any_is_cut = false;
        for (record, is_cut) in salvage.records.iter().filter_map(|record| Json::parse_record(record).ok()) {
            self.parser.read(&record, &mut self.output, self.spill);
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
                    self.parser.read_document(&root, &mut self.output, self.spill);
                    self.end_line(is_cut);
                    self.output.trace_line(0);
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
