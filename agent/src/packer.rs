//! The blocking half of a pass: reads sources and packs their chunks while earlier batches are being sent.
//!
//! It need not wait for acknowledgements, because a cursor's next position follows from the chunk.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use relic_harness::{Layout, Source};
use relic_proto::sync::{Cursor, CursorRequest, Machine};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use crate::batch::{Ending, OpenBatch, PackedBatch};
use crate::hub::{Hub, Stopped};
use crate::judge::{Bound, Verdict};
use crate::scan::unreadable;
use crate::transcript::{ReadError, Reading, Transcript};

/// The size of a batch before compression.
const BATCH_BYTES: usize = 4 << 20;
const BATCH_ENTRIES: usize = 2048;
/// This limit bounds how much extractor state, which cursors carry, is in memory at once.
const CURSORS_A_REQUEST: usize = 256;

/// What the two halves of a pass share.
pub struct Work {
    pub machine: Machine,
    pub sources: Vec<Source>,
    /// Set for a source that the hub holds whole, and that is looked at only because the rules have changed.
    pub stored: Vec<bool>,
    /// Set for a source whose further chunks the hub would turn down.
    pub abandoned: Vec<AtomicBool>,
    /// The size at which a batch is sent. It falls when the hub, or a proxy before it, finds a batch too large.
    pub batch_bytes: AtomicUsize,
}

impl Work {
    pub fn new(machine: Machine, sources: Vec<Source>, stored: Vec<bool>) -> Self {
        let abandoned = sources.iter().map(|_| AtomicBool::new(false)).collect();
        Self { machine, sources, stored, abandoned, batch_bytes: AtomicUsize::new(BATCH_BYTES) }
    }
}

pub struct Packer {
    work: Arc<Work>,
    /// Without a hub, every source is read from its start.
    hub: Option<Hub>,
    batch: OpenBatch,
    out: mpsc::Sender<PackedBatch>,
}

impl Packer {
    pub fn new(work: Arc<Work>, hub: Option<Hub>, out: mpsc::Sender<PackedBatch>) -> Self {
        Self { batch: OpenBatch::new(&work.machine), work, hub, out }
    }

    /// Packs the sources with these indexes, in order, except that new work goes before re-reading.
    pub fn run(mut self, indexes: Vec<usize>, reading: &mut Reading) -> anyhow::Result<()> {
        let work = Arc::clone(&self.work);
        let mut queue: VecDeque<_> = indexes.into_iter().map(|index| (index, true)).collect();
        while !queue.is_empty() {
            let mut page = Vec::new();
            for (index, may_wait) in queue.drain(..queue.len().min(CURSORS_A_REQUEST)) {
                let source = &work.sources[index];
                match guarded(source, || judge(source, work.stored[index], reading)).flatten() {
                    Ok(bound) => page.push((index, may_wait, bound)),
                    Err(ending) => self.batch.add_ending(index, ending),
                }
            }
            self.flush_if_full()?;
            let mut cursors = self.cursors(page.iter().map(|(index, ..)| &work.sources[*index]))?;
            for (index, may_wait, bound) in page {
                let source = &work.sources[index];
                let ending = match cursors.remove(&source.name) {
                    Some(cursor) if cursor.checkpoint.extractor > source.adapter.profile().version => Ending::TooNew,
                    stored if bound.closes && reading.judge.as_ref().is_some_and(|judge| !judge.hub_closes) => {
                        stored.map_or(Ending::Off, |_| Ending::LeftOpen)
                    }
                    None if bound.closes && bound.end == 0 => Ending::Off,
                    Some(cursor) if may_wait && !bound.closes && is_only_outdated(source, &cursor) => {
                        queue.push_back((index, false));
                        continue;
                    }
                    cursor => self.pack_guarded(index, bound, cursor.as_ref(), reading)?,
                };
                self.batch.add_ending(index, ending);
                self.flush_if_full()?;
            }
        }
        Ok(self.flush()?)
    }

    fn cursors<'a>(&self, sources: impl Iterator<Item = &'a Source>) -> anyhow::Result<BTreeMap<String, Cursor>> {
        let Some(hub) = &self.hub else { return Ok(BTreeMap::new()) };
        let sources = sources.map(|source| source.name.clone()).collect();
        let request = CursorRequest { machine: self.work.machine.clone(), sources };
        Ok(Handle::current().block_on(hub.call(|| hub.client.cursors(&request)))?.cursors)
    }

    fn pack_guarded(
        &mut self,
        index: usize,
        bound: Bound,
        cursor: Option<&Cursor>,
        reading: &mut Reading,
    ) -> Result<Ending, Stopped> {
        let work = Arc::clone(&self.work);
        let source = &work.sources[index];
        let is_filtered = source.layout == Layout::History && reading.judge.is_some();
        let whole = match (is_filtered, bound.closes) {
            (true, _) => Ending::Filtered,
            (_, true) => Ending::Closed,
            _ => Ending::Whole,
        };
        guarded(source, || self.pack(index, bound, cursor, reading)).map_or_else(Ok, |sent| sent.map(|()| whole))
    }

    fn pack(
        &mut self,
        index: usize,
        bound: Bound,
        cursor: Option<&Cursor>,
        reading: &mut Reading,
    ) -> Result<Result<(), Stopped>, ReadError> {
        let work = Arc::clone(&self.work);
        let source = &work.sources[index];
        let mut transcript = Transcript::within(bound, source, cursor, reading)?;
        while !work.abandoned[index].load(Relaxed)
            && let Some(piece) = transcript.next_piece(reading)?
        {
            self.batch.add_piece(index, piece);
            if let Err(stopped) = self.flush_if_full() {
                return Ok(Err(stopped));
            }
        }
        Ok(Ok(()))
    }

    fn flush_if_full(&mut self) -> Result<(), Stopped> {
        let is_full =
            self.batch.bytes() >= self.work.batch_bytes.load(Relaxed) || self.batch.entries() >= BATCH_ENTRIES;
        if is_full || self.out.is_closed() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Stopped> {
        self.out.blocking_send(self.batch.pack()).map_err(|_| Stopped)
    }
}

/// Runs `read` and catches its panic, so that a file that trips a bug does not hold back the files after it.
fn guarded<T>(source: &Source, read: impl FnOnce() -> Result<T, ReadError>) -> Result<T, Ending> {
    let failed = |cause: &dyn std::fmt::Display| Ending::Failed(unreadable(&source.path, cause));
    match panic::catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(ReadError::Rewritten)) => Err(Ending::Overtaken),
        Ok(Err(ReadError::Io(error))) if error.kind() == ErrorKind::NotFound => Err(Ending::Gone),
        Ok(Err(ReadError::Io(error))) if error.kind() == ErrorKind::ResourceBusy => Err(Ending::Overtaken),
        Ok(Err(ReadError::Io(error))) => Err(failed(&error)),
        Err(_) => Err(failed(&"it set off a bug in relic")),
    }
}

/// What may be sent of a source, or why nothing is. This is asked before even the source's name is sent.
fn judge(source: &Source, is_stored: bool, reading: &mut Reading) -> Result<Result<Bound, Ending>, ReadError> {
    let Some(judge) = &mut reading.judge else { return Ok(Ok(Bound::WHOLE)) };
    // A prompt history is filtered prompt by prompt instead.
    if source.layout == Layout::History {
        return Ok(if is_stored { Err(Ending::Whole) } else { Ok(Bound::as_scanned(source)) });
    }
    Ok(match judge.transcript(source, is_stored, &mut reading.projects)? {
        Verdict::Send(bound) if bound.closes || !is_stored => Ok(bound),
        _ if is_stored => Err(Ending::Whole),
        Verdict::Send(_) | Verdict::Empty(None) => Err(Ending::Filtered),
        Verdict::Empty(Some(problem)) => Err(Ending::Damaged(problem)),
        Verdict::Off => Err(Ending::Off),
        Verdict::Unplaced(held) => Err(Ending::Unplaced(held)),
    })
}

/// Whether an older extractor read all that the file holds.
fn is_only_outdated(source: &Source, cursor: &Cursor) -> bool {
    cursor.checkpoint.extractor < source.adapter.profile().version && source.size <= cursor.checkpoint.offset
}
