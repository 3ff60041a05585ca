//! The tokens of an assistant line.

use relic_proto::ids::Key;
use relic_proto::sync::Reply;

use crate::json::Json;
use crate::output::Output;
use crate::text;

pub fn read(line: &Json, inherited: bool, output: &mut Output) {
    let message = line.get("message");
    let usage = message.get("usage");
    let Some(id) = message.text("id").or(line.text("requestId")).or(line.text("uuid")) else { return };
    if !usage.is_object() {
        return;
    }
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
        }
    };
    output.push_reply(reply(Key::of(&[b"claude reply", id.as_bytes()]), message.text("model"), usage));
    // Other iterations are already in the reply's own numbers.
    let advice = usage.get("iterations").items().iter().filter(|iteration| iteration.kind() == "advisor_message");
    for (index, iteration) in (0u64..).zip(advice) {
        let key = Key::of(&[b"claude advisor", id.as_bytes(), &index.to_le_bytes()]);
        output.push_reply(reply(key, iteration.text("model"), iteration));
    }
}
