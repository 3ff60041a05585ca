//! The tokens of a transcript's replies.

use jiff::Timestamp;
use relic_proto::ids::Key;
use relic_proto::prices::{Billing, Tier};
use relic_proto::sync::Reply;
use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::output::{self, Output};
use crate::text;

/// The agent id under which Claude Code records its own requests, such as for a compaction.
pub const MODEL_CALLS: &str = "model-calls";
/// A shorter id that isn't Anthropic's is a gateway's placeholder.
const UNIQUE_ID_BYTES: usize = 16;

/// Tells which lines are of one reply.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Replies {
    /// The file's first time. A fork begins with a line of its own, and then repeats older replies.
    began: Option<Timestamp>,
    last: Option<Latest>,
    /// The model of the latest of Claude Code's own requests.
    model: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Latest {
    message_id: Key,
    /// Stands for a `message.id` that other replies have too.
    own_id: Option<String>,
    time: Timestamp,
    size: (u64, u64),
    has_result: bool,
    has_prompt: bool,
}

impl Replies {
    pub fn read(&mut self, line: &Json, is_copy: bool, output: &mut Output) {
        self.began = self.began.or_else(|| output::parse_time(line.get("timestamp")));
        let message = line.get("message");
        if let (Some(last), "user") = (&mut self.last, line.kind()) {
            let is_result = message.get("content").blocks().iter().any(|block| block.kind() == "tool_result");
            last.has_result |= is_result;
            last.has_prompt |= !is_result && line.flag("isMeta") != Some(true);
        }
        let is_made_up = line.flag("isApiErrorMessage") == Some(true) || message.text("model") == Some("<synthetic>");
        if line.kind() != "assistant" || is_made_up || !message.get("usage").is_object() {
            return;
        }
        let inherited = is_copy || self.began.is_some_and(|began| output.time() < began);
        let own_id = self.own_id(line, output.time());
        if let Some(id) = own_id.as_deref().or(message.text("id")).or(line.text("requestId")).or(line.text("uuid")) {
            count(id, message.text("model"), message.get("usage"), inherited, output);
        }
    }

    /// Some gateways give every reply one `message.id`. Such a reply goes by the uuid of its first line.
    fn own_id(&mut self, line: &Json, time: Timestamp) -> Option<String> {
        let (id, usage) = (line.get("message").text("id")?, line.get("message").get("usage"));
        let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];
        let input: u64 = input.iter().map(|key| usage.count(key)).sum();
        let size = (input, if input == 0 { usage.count("output_tokens") } else { 0 });
        let message_id = Key::of(&[id.as_bytes()]);
        let uuid = || line.get("forkedFrom").text("messageUuid").or(line.text("uuid")).map(text::name);
        let own_id = match self.last.take().filter(|last| last.message_id == message_id) {
            // The results of parallel calls lie between the lines of one reply.
            Some(last) => {
                let is_next = last.has_prompt || (last.has_result && last.own_id.is_some());
                let differs = last.size != size || (last.has_prompt && last.own_id.is_some());
                if is_next && differs && time > last.time { uuid() } else { last.own_id }
            }
            None => uuid().filter(|_| id.len() < UNIQUE_ID_BYTES && !id.starts_with("msg_")),
        };
        self.last =
            Some(Latest { message_id, own_id: own_id.clone(), time, size, has_result: false, has_prompt: false });
        own_id
    }

    /// A line of `calls.jsonl.record`: one names a request's model, and a later one has its usage.
    pub fn read_model_call(&mut self, line: &Json, output: &mut Output) {
        let call = line.get("attachment");
        self.model = call.get("sent").text("model").map(text::name).or(self.model.take());
        let usage = call.get("came").get("usage");
        if let Some(id) = line.text("uuid").filter(|_| usage.is_object()) {
            count(id, self.model.as_deref(), usage, false, output);
        }
    }
}

fn count(id: &str, model: Option<&str>, usage: &Json, inherited: bool, output: &mut Output) {
    let timestamp = output.time();
    let reply = |key, model: Option<&str>, usage: &Json| {
        let breakdown = usage.get("cache_creation");
        let (short, long) =
            (breakdown.count("ephemeral_5m_input_tokens"), breakdown.count("ephemeral_1h_input_tokens"));
        let total = "cache_creation_input_tokens";
        let written = if usage.has(total) { usage.count(total) } else { short + long };
        Reply {
            key,
            timestamp,
            model: model.map(text::name),
            input: usage.count("input_tokens"),
            output: usage.count("output_tokens"),
            cache_read: usage.count("cache_read_input_tokens"),
            cache_write_5m: written.saturating_sub(long),
            cache_write_1h: written.min(long),
            inherited,
            billing: billing(usage),
        }
    };
    output.push_reply(reply(Key::of(&[b"claude reply", id.as_bytes()]), model, usage));
    // Other iterations are already in the reply's own numbers.
    let advice = usage.get("iterations").items().iter().filter(|iteration| iteration.kind() == "advisor_message");
    for (index, iteration) in (0u64..).zip(advice) {
        let key = Key::of(&[b"claude advisor", id.as_bytes(), &index.to_le_bytes()]);
        output.push_reply(reply(key, iteration.text("model"), iteration));
    }
}

fn billing(usage: &Json) -> Billing {
    Billing {
        tier: (usage.text("speed") == Some("fast")).then_some(Tier::Fast),
        regional: usage.text("inference_geo").is_some_and(|geo| !matches!(geo, "" | "global" | "not_available")),
        web_searches: usage.get("server_tool_use").count("web_search_requests").try_into().unwrap_or(0),
    }
}
