//! Token totals.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use relic_proto::api::{Usage, UsageAnswer, UsageBy, UsageGroup};
use relic_proto::prices::{PRICES_AS_OF, Prices, Tariff};
use rustc_hash::{FxHashMap, FxHashSet};

use super::filters::Filters;
use super::params::UsageParams;
use super::{Params, Sql};
use crate::access::Access;
use crate::error::Result;
use crate::state::State;
use crate::totals::{Quarter, Spending, Sums};

pub const UNKNOWN_MODEL: &str = "unknown";
/// Stands for the projects, machines and sessions of places that are shared as `stats`.
pub const NOT_SHARED: &str = "(not shared)";

pub async fn of_sessions(state: &State, sessions: &[i64]) -> sqlx::Result<HashMap<i64, Usage>> {
    let spent = Spending::during(&state.pool, sessions, &Spending::ALL_TIME).await?;
    let mut pricing = Pricing::new(&state.config.prices);
    let mut by_session = HashMap::new();
    for (id, spending) in &spent {
        by_session.insert(*id, pricing.usage(spending.quarters.iter().map(|it| (&*it.model, it.sums)).collect()));
    }
    Ok(by_session)
}

pub async fn usage(state: &State, access: &Access, params: &Params) -> Result<UsageAnswer> {
    params.check(UsageParams::ACCEPTED)?;
    let by: UsageBy = params.parsed("by")?.unwrap_or_default();
    let filters = Filters::from_params(params)?;
    let labels = labels(by, &filters, access);
    let chosen = chosen_sessions(state, access, &filters, labels.keys().copied().collect()).await?;
    let all_time = Spending::ALL_TIME;
    let period = filters.since.unwrap_or(all_time.start)..filters.until.unwrap_or(all_time.end);

    let all = state.totals.spending.read(&state.pool).await?;
    let passing = all.iter().filter(|&(id, spending)| {
        spending.last >= period.start
            && labels.contains_key(&spending.place)
            && (filters.harnesses.is_empty() || filters.harnesses.contains(&spending.harness))
            && chosen.as_ref().is_none_or(|chosen| chosen.contains(id))
    });
    let (cut, whole): (Vec<_>, Vec<_>) =
        passing.partition(|(_, spending)| spending.quarters.iter().any(|quarter| quarter.is_cut_by(&period)));
    let cut: Vec<i64> = cut.into_iter().map(|(&id, _)| id).collect();
    let cut = if cut.is_empty() { Vec::new() } else { Spending::during(&state.pool, &cut, &period).await? };

    let grouping = Grouping { by, labels, period, filters: &filters };
    let sums = grouping.sums(whole.into_iter().map(|(_, it)| it).chain(cut.iter().map(|(_, it)| it)));
    let mut pricing = Pricing::new(&state.config.prices);
    let mut groups = Vec::new();
    let mut total: FxHashMap<&str, Sums> = FxHashMap::default();
    for group in sums.chunk_by(|left, right| left.0 == right.0) {
        group.iter().for_each(|&(_, model, sums)| *total.entry(model).or_default() += sums);
        let usage = pricing.usage(group.iter().map(|&(_, model, sums)| (model, sums)).collect());
        groups.push(UsageGroup { key: group[0].0.key(), usage });
    }
    if by != UsageBy::Day {
        groups.sort_by_cached_key(|UsageGroup { usage, .. }| {
            Reverse(usage.input + usage.output + usage.cache_read + usage.cache_write)
        });
    }
    let total = pricing.usage(total.into_iter().collect());
    Ok(UsageAnswer { total, groups, prices_as_of: PRICES_AS_OF.to_owned(), viewer: access.viewer_name() })
}

/// The places that count, each with the name of its group if the place decides that.
fn labels<'a>(by: UsageBy, filters: &Filters, access: &'a Access) -> FxHashMap<i32, Option<&'a str>> {
    let readable = filters.places(access).into_iter().filter_map(|id| access.readable_place(id)).map(|place| {
        let label = match by {
            UsageBy::Project => Some(&place.project),
            UsageBy::Machine => Some(&place.machine),
            UsageBy::User => Some(&place.user),
            UsageBy::Day | UsageBy::Model | UsageBy::Session => None,
        };
        (place.id, label.map(String::as_str))
    });
    let counted = filters.counted_places(access).into_iter();
    readable.chain(counted.map(|(id, user)| (id, Some(if by == UsageBy::User { user } else { NOT_SHARED })))).collect()
}

/// The sessions that pass the filters which only the database can judge. Unset without any.
async fn chosen_sessions(
    state: &State,
    access: &Access,
    filters: &Filters,
    places: Vec<i32>,
) -> Result<Option<FxHashSet<i64>>> {
    let named = filters.named_sessions(&state.pool, access).await?;
    if filters.branches.is_empty() && !filters.has_row_conditions() {
        return Ok(named.map(FxHashSet::from_iter));
    }
    let mut sql = Sql::new("SELECT s.id FROM sessions s WHERE true");
    filters.push_session_conditions(&mut sql, places, named);
    if filters.has_row_conditions() {
        sql.push(" AND EXISTS (SELECT FROM rows r WHERE r.session_id = s.id");
        filters.push_row_conditions(&mut sql);
        // OFFSET keeps this a look-up for each session, which stops at the first row that fits.
        sql.push(" OFFSET 0)");
    }
    Ok(Some(sql.build_query_scalar::<i64>().fetch_all(&state.pool).await?.into_iter().collect()))
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Group<'a> {
    Day(Date),
    Named(&'a str),
}

impl Group<'_> {
    fn key(self) -> String {
        match self {
            Self::Day(day) => day.to_string(),
            Self::Named(name) => name.to_owned(),
        }
    }
}

struct Grouping<'a> {
    by: UsageBy,
    labels: FxHashMap<i32, Option<&'a str>>,
    period: Range<Timestamp>,
    filters: &'a Filters,
}

impl<'a> Grouping<'a> {
    /// By group and model, in the order of the groups' keys. No quarter may be cut by the period.
    fn sums(&self, sessions: impl Iterator<Item = &'a Spending>) -> Vec<(Group<'a>, &'a str, Sums)> {
        let zone = self.filters.zone.clone().unwrap_or(TimeZone::UTC);
        let counts = |quarter: &&Quarter| {
            let models = &self.filters.models;
            self.period.contains(&quarter.first)
                && (models.is_empty() || models.iter().any(|it| **it == *quarter.model))
        };
        let mut sums: FxHashMap<(Group, &str), Sums> = FxHashMap::default();
        for spending in sessions {
            // A session that was read anew may have moved.
            let Some(label) = self.labels.get(&spending.place) else { continue };
            for quarter in spending.quarters.iter().filter(counts) {
                let group = match self.by {
                    UsageBy::Day => Group::Day(zone.to_datetime(quarter.first).date()),
                    UsageBy::Model => Group::Named(&quarter.model),
                    _ => Group::Named(label.unwrap_or(&spending.name)),
                };
                *sums.entry((group, &quarter.model)).or_default() += quarter.sums;
            }
        }
        let mut sums: Vec<_> = sums.into_iter().map(|((group, model), sums)| (group, model, sums)).collect();
        sums.sort_unstable_by_key(|&(group, ..)| group);
        sums
    }
}

/// Looks each model's price up once.
struct Pricing<'a> {
    prices: &'a Prices,
    tariffs: FxHashMap<&'a str, Option<Tariff>>,
}

impl<'a> Pricing<'a> {
    fn new(prices: &'a Prices) -> Self {
        Self { prices, tariffs: FxHashMap::default() }
    }

    /// `parts` may name a model more than once, and in any order.
    fn usage(&mut self, mut parts: Vec<(&'a str, Sums)>) -> Usage {
        parts.sort_unstable_by_key(|&(model, _)| model);
        let (mut all, mut cost, mut unpriced_models) = (Sums::default(), 0.0, Vec::new());
        for parts in parts.chunk_by(|left, right| left.0 == right.0) {
            let (model, mut sums) = (parts[0].0, Sums::default());
            parts.iter().for_each(|&(_, part)| sums += part);
            all += sums;
            match self.tariffs.entry(model).or_insert_with(|| self.prices.tariff(model)) {
                Some(tariff) => cost += tariff.cost_usd(sums.tokens),
                None => unpriced_models.push(model.to_owned()),
            }
        }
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
            // Whole billionths, which print without noise.
            cost_usd: (cost * 1e9).round() / 1e9,
            unpriced_models,
        }
    }
}
