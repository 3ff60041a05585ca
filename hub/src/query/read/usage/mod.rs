//! Token totals.

mod grouping;
mod pricing;

use std::collections::HashMap;

use relic_proto::api::{Usage, UsageAnswer, UsageBy, UsageGroup};
use relic_proto::prices::PRICES_AS_OF;
use rustc_hash::{FxHashMap, FxHashSet};

use self::grouping::Grouping;
use self::pricing::Pricing;
use super::filters::Filters;
use super::params::UsageParams;
use super::{Params, Sql};
use crate::auth::access::Access;
use crate::error::Result;
use crate::follow::totals::{Model, Spending, Sums};
use crate::query::Queries;

/// Stands for the projects, machines and sessions of places that are shared as `stats`.
pub const NOT_SHARED: &str = "(not shared)";

pub async fn of_sessions(state: &Queries, sessions: &[i64]) -> sqlx::Result<HashMap<i64, Usage>> {
    let spent = Spending::during(&state.pool, sessions, &Spending::ALL_TIME).await?;
    let mut pricing = Pricing::new(&state.prices);
    let mut by_session = HashMap::new();
    for (id, spending) in &spent {
        let mut parts: Vec<_> = spending.quarters.iter().map(|quarter| (quarter.model, quarter.sums)).collect();
        by_session.insert(*id, pricing.usage(&mut parts));
    }
    Ok(by_session)
}

pub async fn usage(state: &Queries, access: &Access, params: &Params) -> Result<UsageAnswer> {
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
    let (cut, whole): (Vec<_>, Vec<_>) = passing.partition(|(_, spending)| spending.is_cut_by(&period));
    let cut: Vec<i64> = cut.into_iter().map(|(&id, _)| id).collect();
    let cut = if cut.is_empty() { Vec::new() } else { Spending::during(&state.pool, &cut, &period).await? };

    let grouping = Grouping { by, labels, period, filters: &filters };
    let grouped = grouping.groups(whole.into_iter().map(|(_, it)| it).chain(cut.iter().map(|(_, it)| it)));
    drop(all);

    let mut pricing = Pricing::new(&state.prices);
    let mut total: FxHashMap<Model, Sums> = FxHashMap::default();
    let mut groups = Vec::with_capacity(grouped.len());
    for (key, mut parts) in grouped {
        parts.iter().for_each(|&(model, sums)| *total.entry(model).or_default() += sums);
        groups.push(UsageGroup { key, usage: pricing.usage(&mut parts) });
    }
    let weight = |UsageGroup { usage, .. }: &UsageGroup| match by {
        UsageBy::Day => 0,
        _ => usage.input + usage.output + usage.cache_read + usage.cache_write,
    };
    groups.sort_unstable_by(|left, right| weight(right).cmp(&weight(left)).then_with(|| left.key.cmp(&right.key)));
    let total = pricing.usage(&mut Vec::from_iter(total));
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
    state: &Queries,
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
