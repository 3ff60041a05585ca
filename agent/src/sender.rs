//! The async half of a pass: sends batches in order, and books what the hub says of each chunk.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::ensure;
use relic_proto::ids::Key;
use relic_proto::sync::{Outcome, Problem};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;

use crate::batch::{ChunkFacts, Ending, PackedBatch, Step};
use crate::cache::Cache;
use crate::hub::{Hub, OffListChanged, OnEvent, Stopped};
use crate::packer::{Packer, Work};
use crate::state::State;
use crate::transcript::Reading;
use crate::{ClientError, Event, Summary};

const BATCHES_AHEAD: usize = 2;
/// A source that was overtaken is tried again in the next round.
const ROUNDS: usize = 5;
const SAVE_EVERY: Duration = Duration::from_secs(30);
const TOO_LARGE: u16 = 413;
const SMALLEST_CHUNK_BYTES: usize = 16 << 10;

/// What is known of a source between its first chunk and its ending.
#[derive(Default)]
struct Underway {
    /// How many of the source's bytes the progress events have counted.
    counted: u64,
    is_sent: bool,
    setback: Option<Ending>,
}

pub struct Sender<'a> {
    pub work: Arc<Work>,
    pub hub: Option<Hub>,
    pub is_dry_run: bool,
    pub stop: &'a tokio_util::sync::CancellationToken,
    pub on_event: &'a OnEvent,
    pub state: &'a State,
    pub cache: &'a mut Cache,
    pub summary: &'a mut Summary,
    pub log_position: &'a mut u64,
    /// The key of the off list when the pass began.
    pub off_list: Option<Key>,
}

#[derive(Default)]
struct Rounds {
    underway: HashMap<usize, Underway>,
    again: Vec<usize>,
    can_shrink_chunks: bool,
    must_shrink_chunks: bool,
}

impl Sender<'_> {
    pub async fn send_all(&mut self, mut reading: Reading) -> anyhow::Result<()> {
        let mut rounds = Rounds { again: (0..self.work.sources.len()).collect(), ..Rounds::default() };
        for _ in 0..ROUNDS {
            if rounds.again.is_empty() {
                break;
            }
            if std::mem::take(&mut rounds.must_shrink_chunks) {
                reading.chunk_bytes /= 4;
            }
            rounds.can_shrink_chunks = reading.chunk_bytes > SMALLEST_CHUNK_BYTES;
            reading = self.round(&mut rounds, reading).await?;
        }
        self.summary.files_postponed = rounds.again.len() as u64;
        Ok(())
    }

    async fn round(&mut self, rounds: &mut Rounds, mut reading: Reading) -> anyhow::Result<Reading> {
        let indexes = std::mem::take(&mut rounds.again);
        indexes.iter().for_each(|index| self.work.abandoned[*index].store(false, Relaxed));
        let (out, mut batches) = mpsc::channel(BATCHES_AHEAD);
        let packer = Packer::new(Arc::clone(&self.work), self.hub.clone(), out);
        // If this function returns early, the packer finds the channel closed and ends by itself.
        let packing = spawn_blocking(move || packer.run(indexes, &mut reading).map(|()| reading));
        let mut saved = Instant::now();
        while let Some(batch) = self.stop.run_until_cancelled(batches.recv()).await.ok_or(Stopped)? {
            self.deliver(batch, rounds).await?;
            if !self.is_dry_run && saved.elapsed() > SAVE_EVERY {
                self.state.save(self.cache).await;
                saved = Instant::now();
            }
        }
        packing.await?
    }

    async fn deliver(&mut self, batch: PackedBatch, rounds: &mut Rounds) -> anyhow::Result<()> {
        let mut waiting = vec![batch];
        while let Some(batch) = waiting.pop() {
            let error = match self.post(&batch).await {
                Ok(outcomes) => {
                    self.book(batch, outcomes, rounds);
                    continue;
                }
                Err(error) if error.downcast_ref().and_then(ClientError::status) == Some(TOO_LARGE) => error,
                Err(error) => return Err(error),
            };
            self.work.batch_bytes.fetch_min(batch.unpacked_bytes / 2, Relaxed);
            if batch.chunks() > 1 {
                let work = Arc::clone(&self.work);
                waiting.extend(spawn_blocking(move || batch.split(&work.machine)).await??.into_iter().rev());
            } else if rounds.can_shrink_chunks {
                rounds.must_shrink_chunks = true;
                self.book(batch, vec![Outcome::Conflict { cursor: None }], rounds);
            } else {
                self.book(batch, vec![Outcome::Refused { message: error.to_string() }], rounds);
            }
        }
        Ok(())
    }

    /// One outcome for each chunk.
    async fn post(&mut self, batch: &PackedBatch) -> anyhow::Result<Vec<Outcome>> {
        let chunks = batch.chunks();
        if chunks == 0 {
            return Ok(Vec::new());
        }
        let outcomes = match self.hub.as_ref().filter(|_| !self.is_dry_run) {
            None => vec![Outcome::Applied { generation: 0, added: 0 }; chunks],
            Some(hub) => {
                let answer = hub.call(|| hub.client.batch(batch.body.clone())).await?;
                ensure!(
                    answer.outcomes.len() == chunks,
                    "the hub answered for {} of {chunks} chunks",
                    answer.outcomes.len()
                );
                self.cache.note_receipt(answer.receipt);
                *self.log_position = answer.log_position;
                ensure!(answer.off_list == self.off_list, OffListChanged);
                answer.outcomes
            }
        };
        self.summary.bytes_sent += batch.body.len() as u64;
        Ok(outcomes)
    }

    fn book(&mut self, batch: PackedBatch, outcomes: Vec<Outcome>, rounds: &mut Rounds) {
        let mut outcomes = outcomes.into_iter();
        let mut advanced = 0;
        for entry in batch.entries {
            let index = entry.source;
            let planned = self.cache.new_bytes(&self.work.sources[index]);
            let underway = rounds.underway.entry(index).or_default();
            let mut done = 0;
            match entry.step {
                Step::Chunk(facts) => {
                    done = facts.bytes_read;
                    let outcome = outcomes.next().expect("there is an outcome for each chunk");
                    self.book_chunk(index, facts, outcome, underway);
                }
                Step::End(ending) => match underway.setback.take().unwrap_or(ending) {
                    Ending::Overtaken => rounds.again.push(index),
                    ending => {
                        advanced += planned.saturating_sub(underway.counted);
                        rounds.underway.remove(&index);
                        self.book_ending(index, ending);
                        continue;
                    }
                },
            }
            done = done.min(planned.saturating_sub(underway.counted));
            underway.counted += done;
            advanced += done;
        }
        (self.on_event)(Event::Advanced { bytes: advanced });
    }

    fn book_chunk(&mut self, index: usize, facts: ChunkFacts, outcome: Outcome, underway: &mut Underway) {
        let path = self.work.sources[index].path.display();
        let setback = match outcome {
            Outcome::Conflict { .. } => Ending::Overtaken,
            Outcome::Refused { message } => Ending::Failed(format!("the hub refused {path}: {message}")),
            Outcome::Applied { added, .. } => {
                self.cache.learn_folders(facts.working_folders);
                let summary = &mut *self.summary;
                summary.files_sent += u64::from(!std::mem::replace(&mut underway.is_sent, true));
                summary.bytes_read += facts.bytes_read;
                summary.rows_added += added;
                facts.rows.into_iter().for_each(|(kind, count)| *summary.rows_sent.entry(kind).or_default() += count);
                facts
                    .redacted
                    .0
                    .into_iter()
                    .for_each(|(kind, count)| *summary.redacted.entry(kind).or_default() += count);
                for problem in facts.problems {
                    *summary.damaged.entry(format!("{path}: {}", problem.message)).or_default() +=
                        u64::from(problem.count);
                }
                return;
            }
        };
        // Only a source's first setback is kept, since it causes the later ones.
        underway.setback.get_or_insert(setback);
        self.work.abandoned[index].store(true, Relaxed);
    }

    fn book_ending(&mut self, index: usize, ending: Ending) {
        let source = &self.work.sources[index];
        match ending {
            Ending::Whole => self.cache.record(source),
            Ending::Filtered => self.cache.record_off(source),
            Ending::Damaged(Problem { message, count }) => {
                self.summary.damaged.insert(format!("{}: {message}", source.path.display()), count.into());
                self.cache.record_off(source);
            }
            Ending::Unplaced(held) => self.cache.record_held(source, *held),
            Ending::Off | Ending::Closed | Ending::LeftOpen => {
                *match ending {
                    Ending::Closed => &mut self.summary.files_closed,
                    Ending::LeftOpen => &mut self.summary.files_left_open,
                    _ => &mut self.summary.files_off,
                } += 1;
                self.cache.record_off(source);
            }
            Ending::TooNew => self.summary.files_too_new += 1,
            Ending::Failed(message) => self.summary.failures.push(message),
            Ending::Gone | Ending::Overtaken => {}
        }
    }
}
