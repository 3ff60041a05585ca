//! Codex runs a hook only once the user has trusted it as it stands. relic reads that record, and never writes it.

use relic_harness::JsonHooks;
use serde_json::json;
use sha2::{Digest, Sha256};
use toml_edit::Item;

use super::file::SettingsFile;
use super::hooks::Hook;
use super::toml_server::parse;

/// The events of those `hooks` that the harness will not run: never trusted, changed since, or switched off.
pub fn untrusted_events(shape: &JsonHooks, hooks: &[Hook]) -> anyhow::Result<Vec<&'static str>> {
    let Some(file) = &shape.trust_file else { return Ok(Vec::new()) };
    let config = parse(SettingsFile::read(file)?.text())?;
    let records = config.get("hooks").and_then(|hooks| hooks.get("state")).and_then(Item::as_table_like);
    let is_trusted = |hook: &Hook| {
        // A key starts with the path of the hooks' file, which has many spellings.
        let (key_end, hash) = (format!(":{}:{}:{}", snake_case(hook.event), hook.group, hook.item), hash(hook));
        records.iter().flat_map(|records| records.iter()).any(|(key, record)| {
            key.ends_with(&key_end)
                && record.get("trusted_hash").and_then(Item::as_str) == Some(&hash)
                && record.get("enabled").and_then(Item::as_bool) != Some(false)
        })
    };
    Ok(hooks.iter().filter(|hook| !is_trusted(hook)).map(|hook| hook.event).collect())
}

/// Codex hashes a hook with its defaults filled in, as JSON with sorted keys.
fn hash(hook: &Hook) -> String {
    let mut fields = json!({"async": false, "timeout": 600});
    for (name, value) in hook.fields.as_object().into_iter().flatten() {
        fields[name] = value.clone();
    }
    let mut identity = json!({"event_name": snake_case(hook.event), "hooks": [fields]});
    if let Some(matcher) = &hook.matcher {
        identity["matcher"] = json!(matcher);
    }
    identity.sort_all_objects();
    format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())))
}

fn snake_case(event: &str) -> String {
    let mut name = String::new();
    for letter in event.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
