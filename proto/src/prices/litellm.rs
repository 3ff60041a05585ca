//! Reads LiteLLM's `model_prices_and_context_window.json`, whose prices are US dollars for one token.

use serde_json::{Map, Value};

use super::{Price, PriceList, Rate};

const INPUT: &str = "input_cost_per_token";
const OUTPUT: &str = "output_cost_per_token";

/// Entries that are not for a model that writes text, or that lack a price, are left out.
pub fn read_litellm(json: &str) -> serde_json::Result<PriceList> {
    let entries: Map<String, Value> = serde_json::from_str(json)?;
    let models = entries.into_iter().filter_map(|(name, entry)| Some((name, price(&entry)?)));
    Ok(PriceList { models: models.collect() })
}

fn price(entry: &Value) -> Option<Price> {
    if !matches!(entry["mode"].as_str(), None | Some("chat" | "responses")) {
        return None;
    }
    let rate = |value: Option<f64>| Rate::try_from(value?).ok();
    let per_million = |key: &str| rate(entry[key].as_f64().map(|dollars| dollars * 1e6));
    let factor =
        |base: &str, suffix: &str| rate(Some(entry[format!("{base}_{suffix}")].as_f64()? / entry[base].as_f64()?));
    let thousands =
        |key: &String| key.strip_prefix(INPUT)?.strip_prefix("_above_")?.strip_suffix("k_tokens")?.parse().ok();
    let long: Option<u32> = entry.as_object()?.keys().filter_map(thousands).min();
    let long_factor = |base| factor(base, &format!("above_{}k_tokens", long?));
    let anthropics = |key: &str| rate(entry["provider_specific_entry"][key].as_f64());
    Some(Price {
        input: per_million(INPUT)?,
        output: per_million(OUTPUT)?,
        cache_read: per_million("cache_read_input_token_cost"),
        cache_write: per_million("cache_creation_input_token_cost"),
        cache_write_1h: per_million("cache_creation_input_token_cost_above_1hr"),
        long_above: long.map(|thousands| u64::from(thousands) * 1000),
        long_input: long_factor(INPUT),
        long_output: long_factor(OUTPUT),
        fast: anthropics("fast").or_else(|| factor(INPUT, "priority")),
        ultrafast: factor(INPUT, "ultrafast"),
        flex: factor(INPUT, "flex"),
        regional: anthropics("us"),
        web_search: rate(entry["search_context_cost_per_query"]["search_context_size_medium"].as_f64()),
    })
}
