//! What tokens cost.

mod list;
mod litellm;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::list::LIST_PRICES;
pub use self::list::PRICES_AS_OF;
pub use self::litellm::read_litellm;

/// The prompt sizes above which providers charge more. Replies are summed by which of them they pass, so a price
/// whose `long_above` lies between two applies from the next.
pub const LONG_PROMPTS: [u64; 7] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000, 512_000];

/// LiteLLM lists these makers' own prices only under a prefix.
const MAKERS: [&str; 7] = ["dashscope/", "deepseek/", "minimax/", "mistral/", "moonshot/", "xai/", "zai/"];

crate::named_enum! {
    /// A speed other than the standard one. Anthropic's fast mode and OpenAI's priority tier are both `fast`.
    Tier { Fast = "fast", Ultrafast = "ultrafast", Flex = "flex" }
    open = true
}

/// What changes the price of a reply, besides its model and tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Billing {
    pub tier: Option<Tier>,
    /// Inference was confined to one region.
    pub regional: bool,
    pub web_searches: u32,
}

impl Billing {
    pub fn is_standard(&self) -> bool {
        *self == Self::default()
    }
}

/// US dollars, or a factor.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "f64")]
pub struct Rate(f64);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        let is_sane = (0.0..=1e6).contains(&dollars);
        is_sane.then_some(Self(dollars)).ok_or("write US dollars for a million tokens, from 0 up")
    }
}

/// One model's price, in US dollars for a million tokens. A cache rate that is left out is the one before it, so that
/// nothing is free by mistake.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields, expecting = "a table with `input` and `output`")]
pub struct Price {
    input: Rate,
    output: Rate,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_read: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_write_1h: Option<Rate>,
    /// A prompt of more tokens than this multiplies its own price by `long_input`, and its answer's by `long_output`.
    #[serde(skip_serializing_if = "Option::is_none")]
    long_above: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    long_input: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    long_output: Option<Rate>,
    /// A factor on all tokens, as are `ultrafast`, `flex` and `regional`.
    #[serde(skip_serializing_if = "Option::is_none")]
    fast: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ultrafast: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    flex: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    regional: Option<Rate>,
    /// US dollars for one search.
    #[serde(skip_serializing_if = "Option::is_none")]
    web_search: Option<Rate>,
}

impl Price {
    const FREE: Self = Self {
        input: Rate(0.0),
        output: Rate(0.0),
        cache_read: None,
        cache_write: None,
        cache_write_1h: None,
        long_above: None,
        long_input: None,
        long_output: None,
        fast: None,
        ultrafast: None,
        flex: None,
        regional: None,
        web_search: None,
    };

    fn tariff(&self, terms: Terms) -> Tariff {
        let factor = |rate: Option<Rate>, applies: bool| rate.filter(|_| applies).map_or(1.0, |rate| rate.0);
        let tier = match terms.tier {
            Some(Tier::Fast) => self.fast,
            Some(Tier::Ultrafast) => self.ultrafast,
            Some(Tier::Flex) => self.flex,
            _ => None,
        };
        let all = factor(tier, true) * factor(self.regional, terms.regional);
        let is_long = self.long_above.is_some_and(|above| terms.prompt_above >= above);
        let (prompt, answer) = (all * factor(self.long_input, is_long), all * factor(self.long_output, is_long));
        let (cache_read, cache_write) = (self.cache_read.unwrap_or(self.input), self.cache_write.unwrap_or(self.input));
        let [input, cache_read, cache_write, cache_write_1h] =
            [self.input, cache_read, cache_write, self.cache_write_1h.unwrap_or(cache_write)]
                .map(|rate| rate.0 * prompt);
        let rates = [input, self.output.0 * answer, cache_read, cache_write, cache_write_1h];
        Tariff { rates, web_search: self.web_search.map_or(0.0, |rate| rate.0) }
    }
}

/// What some replies have in common that decides their rates.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Terms {
    pub tier: Option<Tier>,
    pub regional: bool,
    /// The largest of [`LONG_PROMPTS`] that their prompts pass, or 0.
    pub prompt_above: u64,
}

/// The prices that an admin gave the hub with `relic prices update`.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PriceList {
    pub models: BTreeMap<String, Price>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PriceListAnswer {
    pub models: usize,
    pub prices_as_of: String,
}

/// The config's prices, over the newer of the built-in and the updated list, over the older.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Prices {
    configured: BTreeMap<String, Price>,
    /// With its date.
    #[serde(skip)]
    updated: Option<(Arc<PriceList>, String)>,
}

impl Prices {
    /// `as_of` is a date such as `2026-12-31`.
    pub fn updated(&self, list: PriceList, as_of: String) -> Self {
        Self { configured: self.configured.clone(), updated: Some((Arc::new(list), as_of)) }
    }

    /// The date of the newer list.
    pub fn as_of(&self) -> &str {
        self.updated.as_ref().map_or(PRICES_AS_OF, |(_, as_of)| as_of.as_str().max(PRICES_AS_OF))
    }

    /// The standard rates. Unset for a model without a price.
    pub fn tariff(&self, model: &str) -> Option<Tariff> {
        self.tariff_on(model, Terms::default())
    }

    pub fn tariff_on(&self, model: &str, terms: Terms) -> Option<Tariff> {
        let wanted = family(model);
        let built_in = || LIST_PRICES.iter().find(|(names, _)| names.iter().any(|name| undotted(name) == wanted));
        let built_in = || built_in().map(|(_, price)| price);
        let listed = || match &self.updated {
            Some((list, as_of)) if as_of.as_str() >= PRICES_AS_OF => find(&list.models, model).or_else(built_in),
            Some((list, _)) => built_in().or_else(|| find(&list.models, model)),
            None => built_in(),
        };
        find(&self.configured, model).or_else(listed).map(|price| price.tariff(terms))
    }
}

/// A name with a reseller or a date fits only itself, since a reseller's price is not the maker's.
fn find<'a>(prices: &'a BTreeMap<String, Price>, model: &str) -> Option<&'a Price> {
    let wanted = family(model);
    let of_family = || prices.iter().find(|(name, _)| name.len() == wanted.len() && undotted(name) == wanted);
    let of_maker = || {
        let is_makers =
            |name: &str| MAKERS.iter().any(|maker| name.strip_prefix(maker).map(undotted).as_ref() == Some(&wanted));
        prices.iter().find(|(name, _)| is_makers(name))
    };
    prices.get(model).or_else(|| of_family().or_else(of_maker).map(|(_, price)| price))
}

/// One model's rates on some [`Terms`].
#[derive(Debug, Clone, Copy)]
pub struct Tariff {
    rates: [f64; 5],
    web_search: f64,
}

impl Tariff {
    /// `tokens` are input, output, cache reads, and five-minute and one-hour cache writes.
    pub fn cost_usd(&self, tokens: [u64; 5]) -> f64 {
        tokens.iter().zip(self.rates).map(|(&count, rate)| count as f64 * rate).sum::<f64>() / 1e6
    }

    pub fn search_cost_usd(&self, web_searches: u64) -> f64 {
        web_searches as f64 * self.web_search
    }
}

/// Gateways write `4.5` for `4-5`, and the other way round.
fn undotted(name: &str) -> String {
    name.to_ascii_lowercase().replace('.', "-")
}

/// A model's id without its snapshot's date, or what Bedrock, Vertex and gateways add to it.
fn family(model: &str) -> String {
    let name = undotted(model.rsplit('/').next().unwrap_or(model));
    let after = |provider| Some(name.rsplit_once(provider)?.1.trim_start_matches('-'));
    let name = ["anthropic-", "openai-", "databricks-"].into_iter().find_map(after).unwrap_or(&name);
    let name = name.split(['@', '[', ':']).next().unwrap_or(name);
    let name = ["-v1", "-v2", "-latest"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let without_date = |shape: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(shape.len())?)?;
        let fits = |(byte, wanted): (u8, u8)| byte == wanted || wanted == b'#' && byte.is_ascii_digit();
        end.bytes().zip(shape.bytes()).all(fits).then_some(start)
    };
    let name = without_date("-20######").or_else(|| without_date("-20##-##-##")).unwrap_or(name);
    // Some gateways keep the order of Claude 3's names for later models: `claude-4-5-sonnet`.
    match name.strip_prefix("claude-").and_then(|rest| rest.rsplit_once('-')) {
        Some((version, size)) if version.starts_with(|first| ('4'..='9').contains(&first)) => {
            format!("claude-{size}-{version}")
        }
        _ => name.to_owned(),
    }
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
        for model in
            ["anthropic/claude-sonnet-4.6", "claude-4.5-sonnet", "databricks-claude-sonnet-4-5", "Claude-3.7-Sonnet"]
        {
            assert_eq!(input_price(model), Some(3.0), "{model}");
        }
        assert_eq!([input_price("us.openai.gpt-5.5"), input_price("gpt-5-5")], [Some(5.0); 2]);
        for model in ["claude-opus-4-99", "gpt-5-pro", "my-distilled-gpt-5", "opus", "", "โมเดลของเรา"]
        {
            assert_eq!(input_price(model), None, "{model}");
        }
    }

    #[test]
    fn surcharges_multiply_and_apply_only_to_models_that_have_them() {
        let cost =
            |model, terms| Prices::default().tariff_on(model, terms).unwrap().cost_usd([1_000_000, 1_000_000, 0, 0, 0]);
        let above = |prompt_above| Terms { prompt_above, ..Terms::default() };
        assert_eq!([cost("gpt-5.4", above(256_000)), cost("gpt-5.4", above(272_000))], [2.5 + 15.0, 5.0 + 22.5]);
        let fast_in_a_region = Terms { tier: Some(Tier::Fast), regional: true, prompt_above: 512_000 };
        assert!((cost("claude-opus-5", fast_in_a_region) - 30.0 * 2.0 * 1.1).abs() < 1e-9);
        assert_eq!(cost("claude-haiku-4-5", fast_in_a_region), 6.0);
    }

    #[test]
    fn the_newer_of_the_two_lists_wins() {
        let input_prices = |as_of: &str| {
            let list = r#"{"models": {"gpt-5": {"input": 7, "output": 7}, "nova": {"input": 9, "output": 9}}}"#;
            let prices = Prices::default().updated(serde_json::from_str(list).unwrap(), as_of.to_owned());
            ["gpt-5", "nova", "o3"].map(|model| prices.tariff(model).unwrap().cost_usd(MILLION_IN))
        };
        assert_eq!([input_prices("2099-01-01"), input_prices("2020-01-01")], [[7.0, 9.0, 2.0], [1.25, 9.0, 2.0]]);
    }

    #[test]
    fn a_makers_prefix_prices_the_bare_name_and_a_resellers_does_not() {
        let list = r#"{"moonshot/kimi-k2.5": {"input": 3, "output": 3}, "together/nova": {"input": 9, "output": 9}}"#;
        let prices: Prices = serde_json::from_str(list).unwrap();
        assert_eq!(prices.tariff("kimi-k2.5").unwrap().cost_usd(MILLION_IN), 3.0);
        assert!(prices.tariff("nova").is_none());
    }

    #[test]
    fn the_config_wins_and_leaves_nothing_free() {
        let prices: Prices = serde_json::from_str(r#"{"gpt-5": {"input": 2, "output": 4, "cache_write": 3}}"#).unwrap();
        assert_eq!(prices.tariff("gpt-5-2025-08-07").unwrap().cost_usd([1, 10, 100, 1000, 10_000]), 33_242e-6);
        assert!(serde_json::from_str::<Prices>(r#"{"x": {"input": -1, "output": 1}}"#).is_err());
    }
}
