//! What tokens cost.

use std::collections::BTreeMap;

use serde::Deserialize;

/// When the table was compiled.
pub const PRICES_AS_OF: &str = "2026-12-25";

/// US dollars for a million tokens, at the standard tier and without surcharges for long prompts:
/// input, output, cache read, five-minute cache write, one-hour cache write.
#[rustfmt::skip]
const LIST_PRICES: &[(&[&str], [f64; 5])] = &[
    (&["claude-fable-5", "claude-mythos-5"], [10.0, 50.0, 1.0, 12.5, 20.0]),
    (&["claude-fable-5-1", "claude-mythos-5-1"], [10.0, 50.0, 0.25, 12.5, 20.0]),
    (&["claude-fable-5-2", "claude-mythos-5-2"], [8.0, 40.0, 0.2, 10.0, 16.0]),
    (&["claude-3-opus", "claude-opus-4", "claude-opus-4-1"], [15.0, 75.0, 1.5, 18.75, 30.0]),
    (&["claude-opus-4-5", "claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8", "claude-opus-5"], [5.0, 25.0, 0.5, 6.25, 10.0]),
    (&["claude-opus-5-5"], [4.0, 20.0, 0.2, 5.0, 8.0]),
    (&["claude-3-5-sonnet", "claude-3-7-sonnet", "claude-sonnet-4", "claude-sonnet-4-5", "claude-sonnet-4-6"], [3.0, 15.0, 0.3, 3.75, 6.0]),
    (&["claude-sonnet-5"], [2.0, 10.0, 0.2, 2.5, 4.0]),
    (&["claude-sonnet-5-5"], [2.0, 10.0, 0.1, 2.5, 4.0]),
    (&["claude-3-haiku"], [0.25, 1.25, 0.03, 0.3, 0.5]),
    (&["claude-3-5-haiku"], [0.8, 4.0, 0.08, 1.0, 1.6]),
    (&["claude-haiku-4-5"], [1.0, 5.0, 0.1, 1.25, 2.0]),
    (&["claude-haiku-5-5"], [0.1, 0.5, 0.01, 0.125, 0.2]),
    (&["gpt-4.1", "o3"], [2.0, 8.0, 0.5, 2.0, 2.0]),
    (&["o4-mini"], [1.1, 4.4, 0.275, 1.1, 1.1]),
    (&["gpt-5", "gpt-5-codex", "gpt-5.1", "gpt-5.1-codex", "gpt-5.1-codex-max"], [1.25, 10.0, 0.125, 1.25, 1.25]),
    (&["gpt-5-mini", "gpt-5.1-codex-mini"], [0.25, 2.0, 0.025, 0.25, 0.25]),
    (&["gpt-5-nano"], [0.05, 0.4, 0.005, 0.05, 0.05]),
    (&["gpt-5.2", "gpt-5.2-codex", "gpt-5.3-codex"], [1.75, 14.0, 0.175, 1.75, 1.75]),
    (&["gpt-5.4"], [2.5, 15.0, 0.25, 2.5, 2.5]),
    (&["gpt-5.4-mini"], [0.75, 4.5, 0.075, 0.75, 0.75]),
    (&["gpt-5.4-nano"], [0.2, 1.25, 0.02, 0.2, 0.2]),
    (&["gpt-5.5"], [5.0, 30.0, 0.5, 5.0, 5.0]),
    (&["gpt-5.6", "gpt-5.6-sol"], [5.0, 30.0, 0.5, 6.25, 6.25]),
    (&["gpt-5.6-terra"], [2.0, 12.0, 0.2, 2.5, 2.5]),
    (&["gpt-5.6-luna"], [0.2, 1.2, 0.02, 0.25, 0.25]),
    (&["gpt-6-astra"], [10.0, 50.0, 1.0, 12.5, 12.5]),
    (&["gpt-6-sol"], [2.0, 10.0, 0.2, 2.5, 2.5]),
    (&["gpt-6-luna"], [0.1, 0.5, 0.01, 0.125, 0.125]),
    (&["gpt-6.1-sol", "gpt-6.2-sol"], [2.0, 10.0, 0.1, 2.5, 2.5]),
    (&["gpt-6.1-terra"], [1.0, 5.0, 0.05, 1.25, 1.25]),
    (&["gpt-6.2-astra"], [8.0, 40.0, 0.4, 10.0, 10.0]),
];

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let is_sane = (0.0..=1e6).contains(&dollars);
        is_sane.then_some(Self(dollars)).ok_or("write US dollars for a million tokens, from 0 up")
    }
}

/// A price from the config. A cache rate that is left out is the one before it, so that nothing is free by mistake.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub struct Price {
    input: Rate,
    output: Rate,
    cache_read: Option<Rate>,
    cache_write: Option<Rate>,
    cache_write_1h: Option<Rate>,
}

impl Price {
    fn rates(&self) -> [f64; 5] {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let cache_read = self.cache_read.unwrap_or(self.input);
        [self.input, self.output, cache_read, cache_write, self.cache_write_1h.unwrap_or(cache_write)]
            .map(|rate| rate.0)
    }
}

/// The list prices, under the config's own.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices(BTreeMap<String, Price>);

impl Prices {
    /// Unset for a model without a price.
    pub fn tariff(&self, model: &str) -> Option<Tariff> {
        let family = family(model);
        let configured = self.0.get(model).or_else(|| self.0.get(family)).map(Price::rates);
        let listed = || LIST_PRICES.iter().find(|(models, _)| models.contains(&family)).map(|&(_, rates)| rates);
        configured.or_else(listed).map(Tariff)
    }
}

/// One model's rates.
#[derive(Debug, Clone, Copy)]
pub struct Tariff([f64; 5]);

impl Tariff {
    /// `tokens` are in the order of the table's rates.
    pub fn cost_usd(&self, tokens: [u64; 5]) -> f64 {
        tokens.iter().zip(self.0).map(|(&count, rate)| count as f64 * rate).sum::<f64>() / 1e6
    }
}

/// A model's id without its snapshot's date, or what Bedrock, Vertex and gateways add to it.
fn family(model: &str) -> &str {
    let name = model.rsplit('/').next().unwrap_or(model);
    let name = name.rsplit("anthropic.").next().unwrap_or(name);
    let name = name.split(['@', '[', ':']).next().unwrap_or(name);
    let name = ["-v1", "-v2", "-latest"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let without_date = |shape: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'#' && byte.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(start)
    };
    without_date("-20######").or_else(|| without_date("-20##-##-##")).unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLION_IN: [u64; 5] = [1_000_000, 0, 0, 0, 0];

    #[test]
    fn a_model_is_priced_under_any_spelling_and_an_unknown_one_never() {
        let input_price = |model| Prices::default().tariff(model).map(|tariff| tariff.cost_usd(MILLION_IN));
        for model in
            ["claude-opus-4-1-20250805", "us.anthropic.claude-opus-4-1-20250805-v1:0", "claude-opus-4@20250514"]
        {
            assert_eq!(input_price(model), Some(15.0), "{model}");
        }
        assert_eq!(input_price("claude-opus-4-6[1m]"), Some(5.0));
        assert_eq!(input_price("openai/gpt-5-2025-08-07"), Some(1.25));
        for model in ["claude-opus-4-99", "gpt-5-pro", "opus", "", "โมเดลของเรา"] {
            assert_eq!(input_price(model), None, "{model}");
        }
    }

    #[test]
    fn the_config_wins_and_leaves_nothing_free() {
        let prices: Prices = serde_json::from_str(r#"{"gpt-5": {"input": 2, "output": 4, "cache_write": 3}}"#).unwrap();
        assert_eq!(prices.tariff("gpt-5-2025-08-07").unwrap().cost_usd([1, 10, 100, 1000, 10_000]), 33_242e-6);
        assert!(serde_json::from_str::<Prices>(r#"{"x": {"input": -1, "output": 1}}"#).is_err());
    }
}
