//! Turns Codex's running totals into one count for each request.

use jiff::Timestamp;
use relic_proto::ids::Key;
use relic_proto::prices::{Billing, Tier};
use relic_proto::sync::Reply;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::tools::push_bounded;

const RECORDS_AWAITING_A_COUNT: usize = 4;

/// Input, cached input, cache writes, output. The middle two are inside the first.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens([u64; 4]);

impl Tokens {
    fn read(usage: &Json) -> Self {
        Self(
            ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
                .map(|key| usage.count(key)),
        )
    }

    fn since(self, earlier: Self) -> Self {
        Self(std::array::from_fn(|part| self.0[part].saturating_sub(earlier.0[part])))
    }

    fn bytes(self) -> Vec<u8> {
        self.0.iter().flat_map(|part| part.to_le_bytes()).collect()
    }

    pub fn reply(self, key: Key, timestamp: Timestamp, model: Option<String>, billing: Billing) -> Reply {
        let [input, cache_read, cache_write_5m, output] = self.0;
        let input = input.saturating_sub(cache_read + cache_write_5m);
        Reply {
            key,
            timestamp,
            model,
            input,
            output,
            cache_read,
            cache_write_5m,
            cache_write_1h: 0,
            inherited: false,
            billing,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Usage {
    total: Tokens,
    /// How often the total fell, after which the same numbers are a new request.
    restarts: u32,
    /// Requests that a `token_usage_record` gave, and that a `token_count` is about to repeat.
    recorded: Vec<Tokens>,
    /// The thread's tier, and the web searches since the last reply.
    #[serde(default, skip_serializing_if = "Billing::is_standard")]
    billing: Billing,
}

impl Usage {
    /// Notes what a record tells of the next reply's price.
    pub fn note_billing(&mut self, payload: &Json, is_copy: bool) {
        match payload.kind() {
            "thread_settings_applied" => {
                self.billing.tier = match payload.get("thread_settings").text("service_tier") {
                    Some("priority") => Some(Tier::Fast),
                    tier => Tier::ALL.iter().copied().find(|known| Some(known.as_str()) == tier),
                };
            }
            "web_search_call" if !is_copy && payload.get("action").kind() == "search" => {
                self.billing.web_searches = self.billing.web_searches.saturating_add(1);
            }
            _ => {}
        }
    }

    pub fn take_billing(&mut self) -> Billing {
        Billing { web_searches: std::mem::take(&mut self.billing.web_searches), ..self.billing }
    }

    /// A `token_count` event. `root` is the thread that all forks of this one descend from.
    pub fn count(&mut self, info: &Json, root: &str) -> Option<(Key, Tokens)> {
        let total = Tokens::read(Some(info.get("total_token_usage")).filter(|total| total.is_object())?);
        let earlier = std::mem::replace(&mut self.total, total);
        if total == earlier {
            return None;
        }
        self.restarts = self.restarts.wrapping_add(u32::from(total.0[0] < earlier.0[0]));
        let last = info.get("last_token_usage");
        let tokens = if last.is_object() { Tokens::read(last) } else { total.since(earlier) };
        if let Some(at) = self.recorded.iter().position(|recorded| *recorded == tokens) {
            self.recorded.remove(at);
            return None;
        }
        let key =
            Key::of(&[b"codex count", root.as_bytes(), &self.restarts.to_le_bytes(), &total.bytes(), &tokens.bytes()]);
        (tokens != Tokens::default()).then_some((key, tokens))
    }

    /// A `token_usage_record`. One without an id is left to its `token_count`.
    pub fn record(&mut self, record: &Json) -> Option<(Key, Tokens)> {
        let key = Key::of(&[b"codex response", record.text("response_id")?.as_bytes()]);
        let tokens = Some(Tokens::read(record.get("usage"))).filter(|tokens| *tokens != Tokens::default())?;
        push_bounded(&mut self.recorded, tokens, RECORDS_AWAITING_A_COUNT);
        Some((key, tokens))
    }
}
