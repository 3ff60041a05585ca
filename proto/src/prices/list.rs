//! The built-in list prices, from Anthropic's price page and LiteLLM's price list.

use super::{Price, Rate};

/// When the table was compiled.
pub const PRICES_AS_OF: &str = "2026-12-31";

#[rustfmt::skip]
pub(super) const LIST_PRICES: &[(&[&str], Price)] = &[
    (&["claude-3-5-haiku"], list([0.8, 4.0, 0.08, 1.0, 1.6])),
    (&["claude-3-5-sonnet", "claude-3-7-sonnet", "claude-sonnet-4"], list([3.0, 15.0, 0.3, 3.75, 6.0])),
    (&["claude-3-haiku"], list([0.25, 1.25, 0.03, 0.3, 0.5])),
    (&["claude-3-opus", "claude-opus-4", "claude-opus-4-1"], list([15.0, 75.0, 1.5, 18.75, 30.0])),
    (&["claude-fable-5", "claude-mythos-5", "claude-mythos-preview"], list([10.0, 50.0, 1.0, 12.5, 20.0]).regional(1.1).web_search(0.01)),
    (&["claude-fable-5-1", "claude-mythos-5-1"], list([10.0, 50.0, 0.25, 12.5, 20.0]).regional(1.1).web_search(0.01)),
    (&["claude-fable-5-2", "claude-mythos-5-2"], list([8.0, 40.0, 0.2, 10.0, 16.0]).fast(2.0).regional(1.1).web_search(0.01)),
    (&["claude-haiku-4-5"], list([1.0, 5.0, 0.1, 1.25, 2.0])),
    (&["claude-haiku-5-5"], list([0.1, 0.5, 0.01, 0.125, 0.2]).long(100_000, 5.0, 5.0).regional(1.1).web_search(0.01)),
    (&["claude-opus-4-5"], list([5.0, 25.0, 0.5, 6.25, 10.0]).web_search(0.01)),
    (&["claude-opus-4-6", "claude-opus-4-7", "claude-opus-4-8"], list([5.0, 25.0, 0.5, 6.25, 10.0]).regional(1.1).web_search(0.01)),
    (&["claude-opus-5"], list([5.0, 25.0, 0.5, 6.25, 10.0]).fast(2.0).regional(1.1).web_search(0.01)),
    (&["claude-opus-5-5"], list([4.0, 20.0, 0.2, 5.0, 8.0]).fast(2.0).regional(1.1).web_search(0.01)),
    (&["claude-sonnet-4-5"], list([3.0, 15.0, 0.3, 3.75, 6.0]).web_search(0.01)),
    (&["claude-sonnet-4-6"], list([3.0, 15.0, 0.3, 3.75, 6.0]).regional(1.1).web_search(0.01)),
    (&["claude-sonnet-5"], list([2.0, 10.0, 0.2, 2.5, 4.0]).regional(1.1).web_search(0.01)),
    (&["claude-sonnet-5-5"], list([2.0, 10.0, 0.1, 2.5, 4.0]).regional(1.1).web_search(0.01)),
    (&["gpt-4.1"], list([2.0, 8.0, 0.5, 2.0, 2.0]).fast(1.75).web_search(0.025)),
    (&["gpt-5", "gpt-5.1"], list([1.25, 10.0, 0.125, 1.25, 1.25]).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-5-codex", "gpt-5.1-codex", "gpt-5.1-codex-max"], list([1.25, 10.0, 0.125, 1.25, 1.25])),
    (&["gpt-5-mini"], list([0.25, 2.0, 0.025, 0.25, 0.25]).fast(1.8).flex(0.5).web_search(0.01)),
    (&["gpt-5-nano"], list([0.05, 0.4, 0.005, 0.05, 0.05]).flex(0.5).web_search(0.01)),
    (&["gpt-5.1-codex-mini"], list([0.25, 2.0, 0.025, 0.25, 0.25])),
    (&["gpt-5.2"], list([1.75, 14.0, 0.175, 1.75, 1.75]).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-5.2-codex"], list([1.75, 14.0, 0.175, 1.75, 1.75])),
    (&["gpt-5.2-pro"], list([21.0, 168.0, 21.0, 21.0, 21.0]).web_search(0.01)),
    (&["gpt-5.3-codex"], list([1.75, 14.0, 0.175, 1.75, 1.75]).fast(2.0).web_search(0.01)),
    (&["gpt-5.4"], list([2.5, 15.0, 0.25, 2.5, 2.5]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5)),
    (&["gpt-5.4-mini"], list([0.75, 4.5, 0.075, 0.75, 0.75]).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-5.4-nano"], list([0.2, 1.25, 0.02, 0.2, 0.2]).flex(0.5).web_search(0.01)),
    (&["gpt-5.4-pro", "gpt-5.5-pro"], list([30.0, 180.0, 30.0, 30.0, 30.0]).long(272_000, 2.0, 1.5).flex(0.5).web_search(0.01)),
    (&["gpt-5.5"], list([5.0, 30.0, 0.5, 5.0, 5.0]).long(272_000, 2.0, 1.5).fast(2.5).flex(0.5).web_search(0.01)),
    (&["gpt-5.6", "gpt-5.6-sol"], list([5.0, 30.0, 0.5, 6.25, 6.25]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-5.6-luna"], list([0.2, 1.2, 0.02, 0.25, 0.25]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-5.6-terra"], list([2.0, 12.0, 0.2, 2.5, 2.5]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-6-astra"], list([10.0, 50.0, 1.0, 12.5, 12.5]).long(272_000, 2.0, 1.5).fast(2.0).ultrafast(6.0).flex(0.5).web_search(0.01)),
    (&["gpt-6-luna"], list([0.1, 0.5, 0.01, 0.125, 0.125]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-6-sol"], list([2.0, 10.0, 0.2, 2.5, 2.5]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-6.1-sol"], list([2.0, 10.0, 0.1, 2.5, 2.5]).long(272_000, 2.0, 1.5).fast(2.0).ultrafast(6.0).flex(0.5).web_search(0.01)),
    (&["gpt-6.1-terra"], list([1.0, 5.0, 0.05, 1.25, 1.25]).long(272_000, 2.0, 1.5).fast(2.0).flex(0.5).web_search(0.01)),
    (&["gpt-6.2-astra"], list([8.0, 40.0, 0.4, 10.0, 10.0]).long(272_000, 2.0, 1.5).fast(2.0).ultrafast(3.0).web_search(0.01)),
    (&["gpt-6.2-sol"], list([2.0, 10.0, 0.1, 2.5, 2.5]).long(272_000, 2.0, 1.5).fast(2.0).ultrafast(3.0).web_search(0.01)),
    (&["gpt-6.3-astra"], list([8.0, 40.0, 0.4, 10.0, 10.0]).long(272_000, 2.0, 1.5).fast(2.0).web_search(0.01)),
    (&["o3"], list([2.0, 8.0, 0.5, 2.0, 2.0]).fast(1.75).flex(0.5).web_search(0.01)),
    (&["o4-mini"], list([1.1, 4.4, 0.275, 1.1, 1.1]).fast(1.81818).flex(0.5).web_search(0.01)),
    (&["gemini-2.5-flash"], list([0.3, 2.5, 0.03, 0.3, 0.3]).fast(1.8).flex(0.5).web_search(0.035)),
    (&["gemini-2.5-flash-lite"], list([0.1, 0.4, 0.01, 0.1, 0.1]).fast(1.8).flex(0.5).web_search(0.035)),
    (&["gemini-2.5-pro"], list([1.25, 10.0, 0.125, 1.25, 1.25]).long(200_000, 2.0, 1.5).fast(1.8).flex(0.5).web_search(0.035)),
    (&["gemini-3-flash-preview"], list([0.5, 3.0, 0.05, 0.5, 0.5]).fast(1.8).flex(0.5).web_search(0.014)),
    (&["gemini-3.1-flash-lite"], list([0.25, 1.5, 0.025, 0.25, 0.25]).fast(1.8).flex(0.5).web_search(0.014)),
    (&["gemini-3.1-flash-lite-preview"], list([0.25, 1.5, 0.025, 0.25, 0.25]).web_search(0.014)),
    (&["gemini-3.1-pro-preview"], list([2.0, 12.0, 0.2, 2.0, 2.0]).long(200_000, 2.0, 1.5).fast(1.8).flex(0.5).web_search(0.014)),
    (&["gemini-3.1-pro-preview-customtools"], list([2.0, 12.0, 0.2, 2.0, 2.0]).long(200_000, 2.0, 1.5).web_search(0.014)),
    (&["gemini-3.5-flash"], list([1.5, 9.0, 0.15, 1.5, 1.5]).fast(1.8).flex(0.5).web_search(0.014)),
    (&["gemini-3.5-flash-lite"], list([0.3, 2.5, 0.03, 0.3, 0.3]).fast(1.8).flex(0.5).web_search(0.014)),
    (&["gemini-3.6-flash", "gemini-3.7-flash", "gemini-3.8-flash"], list([0.75, 3.75, 0.075, 0.75, 0.75]).fast(1.8).flex(0.5).web_search(0.014)),
];

/// US dollars for a million tokens: input, output, cache read, five-minute cache write, one-hour cache write.
const fn list([input, output, cache_read, cache_write, cache_write_1h]: [f64; 5]) -> Price {
    let (cache_read, cache_write, cache_write_1h) = (some(cache_read), some(cache_write), some(cache_write_1h));
    Price { input: Rate(input), output: Rate(output), cache_read, cache_write, cache_write_1h, ..Price::FREE }
}

const fn some(value: f64) -> Option<Rate> {
    Some(Rate(value))
}

impl Price {
    const fn long(self, above: u64, input: f64, output: f64) -> Self {
        Self { long_above: Some(above), long_input: some(input), long_output: some(output), ..self }
    }

    const fn fast(self, factor: f64) -> Self {
        Self { fast: some(factor), ..self }
    }

    const fn ultrafast(self, factor: f64) -> Self {
        Self { ultrafast: some(factor), ..self }
    }

    const fn flex(self, factor: f64) -> Self {
        Self { flex: some(factor), ..self }
    }

    const fn regional(self, factor: f64) -> Self {
        Self { regional: some(factor), ..self }
    }

    const fn web_search(self, dollars: f64) -> Self {
        Self { web_search: some(dollars), ..self }
    }
}
