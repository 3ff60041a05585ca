//! Copilot's tokens. New versions record each request. Older ones give only a reply's output, and the totals of each
//! model when the program exits.

use std::collections::BTreeMap;

use jiff::Timestamp;
use relic_extract::json::Json;
use relic_extract::output::Output;
use relic_extract::text;
use relic_proto::ids::Key;
use serde::{Deserialize, Serialize};

use crate::rows::Tokens;

/// The requests after this many are counted with the last one.
const OPEN_REQUESTS: usize = 256;
const MODELS: usize = 32;
const MODEL_CHARS: usize = 64;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    has_records: bool,
    /// The requests of the run that has not ended.
    open: Vec<Request>,
    /// Each model's totals at the last exit. They go on from there after a resume.
    totals: BTreeMap<Key, Counts>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Request(Key, Timestamp, Option<String>, u32);

/// Requests, input with what was cached, output, cache reads and cache writes.
type Counts = [u64; 5];

fn counts(requests: u64, usage: &Json) -> Counts {
    let count = |key| usage.count(key);
    [requests, count("inputTokens"), count("outputTokens"), count("cacheReadTokens"), count("cacheWriteTokens")]
}

fn model_name(name: &str) -> String {
    text::name(text::first_chars(name, MODEL_CHARS))
}

impl Request {
    fn count(&self, [_, input, produced, cache_read, cache_write]: Counts, output: &mut Output) {
        let input = input.saturating_sub(cache_read + cache_write);
        let tokens = Tokens { input, output: produced, cache_read, cache_write, cache_write_1h: 0 };
        output.push_reply(tokens.reply(self.0, self.1, self.2.as_deref()));
    }
}

impl Usage {
    pub fn read(&mut self, event: &Json, data: &Json, output: &mut Output) {
        let time = output.time();
        let key = Key::of(&[b"copilot", event.text("id").unwrap_or_default().as_bytes(), time.to_string().as_bytes()]);
        let request = |of: &Json| Request(key, time, of.text("model").map(model_name), 0);
        match event.kind() {
            "session.usage_record" => {
                self.has_records = true;
                request(data.get("usage")).count(counts(1, data.get("usage")), output);
            }
            "session.resume" => {
                self.count_open_run(output);
                self.open.clear();
            }
            _ if self.has_records => {}
            "assistant.message" if data.has("outputTokens") => {
                if self.open.len() < OPEN_REQUESTS {
                    self.open.push(request(data));
                }
                let tokens = u32::try_from(data.count("outputTokens")).unwrap_or_default();
                self.open.last_mut().into_iter().for_each(|last| last.3 = last.3.saturating_add(tokens));
            }
            // The totals leave this request out.
            "session.compaction_complete" if data.has("compactionTokensUsed") => {
                let used = data.get("compactionTokensUsed");
                request(used).count(counts(1, used), output);
            }
            "session.shutdown" if !data.get("modelMetrics").fields().is_empty() => {
                for (model, metrics) in data.get("modelMetrics").fields().iter().take(MODELS) {
                    self.close(Request(key, time, Some(model_name(model)), 0), metrics, output);
                }
                self.open.clear();
            }
            _ => {}
        }
    }

    /// Counts the output of a run that is still going, or that crashed. Its totals replace these if they come.
    pub fn count_open_run(&self, output: &mut Output) {
        self.open.iter().for_each(|request| request.count([1, 0, request.3.into(), 0, 0], output));
    }

    /// Shares out what one model's totals have gained among the run's requests.
    fn close(&mut self, exit: Request, metrics: &Json, output: &mut Output) {
        let now = counts(metrics.get("requests").count("count"), metrics.get("usage"));
        let model = Key::of(&[exit.2.as_deref().unwrap_or_default().as_bytes()]);
        // Totals that fell have started again.
        let before =
            self.totals.get(&model).filter(|before| before.iter().zip(now).all(|(before, now)| *before <= now));
        let gained: Counts = std::array::from_fn(|at| now[at] - before.map_or(0, |before| before[at]));
        if self.totals.len() < MODELS || self.totals.contains_key(&model) {
            self.totals.insert(model, now);
        }
        if gained == Counts::default() {
            return;
        }

        let mut requests: Vec<_> = self.open.extract_if(.., |open| open.2.is_none() || open.2 == exit.2).collect();
        let told = |requests: &[Request]| requests.iter().map(|request| u64::from(request.3)).sum::<u64>();
        // After a rewind the totals cover only the later requests.
        while told(&requests) > gained[2] {
            requests.remove(0);
        }
        let unseen = (requests.len() as u64..gained[0].clamp(1, OPEN_REQUESTS as u64)).map(u64::to_le_bytes);
        let key = |index: [u8; 8]| Key::of(&[&exit.0.0.to_le_bytes(), &model.0.to_le_bytes(), &index]);
        requests.extend(unseen.map(|index| Request(key(index), exit.1, None, 0)));

        let [_, input, produced, read, written] = gained;
        let (fresh, untold, parts) = (input.saturating_sub(read + written), produced - told(&requests), requests.len());
        for (index, Request(key, time, _, own)) in requests.into_iter().enumerate() {
            let share = |total: u64| total / parts as u64 + u64::from((index as u64) < total % parts as u64);
            let [fresh, untold, read, written] = [fresh, untold, read, written].map(share);
            let counts = [1, fresh + read + written, u64::from(own) + untold, read, written];
            Request(key, time, exit.2.clone(), own).count(counts, output);
        }
    }
}
