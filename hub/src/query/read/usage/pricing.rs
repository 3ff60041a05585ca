//! Turns sums of tokens into a priced [`Usage`].

use relic_proto::api::Usage;
use relic_proto::prices::{Prices, Tariff};
use rustc_hash::FxHashMap;

use crate::store::totals::{Model, Sums};

/// Looks each model's price up once.
pub struct Pricing<'a> {
    prices: &'a Prices,
    tariffs: FxHashMap<Model, Option<Tariff>>,
}

impl<'a> Pricing<'a> {
    pub fn new(prices: &'a Prices) -> Self {
        Self { prices, tariffs: FxHashMap::default() }
    }

    /// `parts` may name a model more than once, and in any order.
    pub fn usage(&mut self, parts: &mut [(Model, Sums)]) -> Usage {
        parts.sort_unstable_by_key(|(model, _)| (model.name(), model.terms()));
        let (mut all, mut cost, mut unpriced_models) = (Sums::default(), 0.0, Vec::new());
        for parts in parts.chunk_by(|left, right| left.0 == right.0) {
            let (model, mut sums) = (parts[0].0, Sums::default());
            parts.iter().for_each(|&(_, part)| sums += part);
            all += sums;
            match self.tariffs.entry(model).or_insert_with(|| self.prices.tariff_on(model.name(), model.terms())) {
                Some(tariff) => cost += tariff.cost_usd(sums.tokens) + tariff.search_cost_usd(sums.web_searches),
                None => unpriced_models.push(model.name().to_owned()),
            }
        }
        unpriced_models.dedup();
        let [input, output, cache_read, short_writes, long_writes] = all.tokens;
        let cache_write = short_writes + long_writes;
        let prompt_tokens = input + cache_read + cache_write;
        Usage {
            input,
            output,
            cache_read,
            cache_write,
            replies: all.replies,
            cache_hit_rate: (prompt_tokens > 0).then(|| cache_read as f64 / prompt_tokens as f64),
            // Rounding to billionths keeps floating-point noise out of the printed cost.
            cost_usd: (cost * 1e9).round() / 1e9,
            unpriced_models,
        }
    }
}
