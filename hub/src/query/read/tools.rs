//! Each tool's calls and failures, counted in the keyword index.

use std::cmp::Reverse;
use std::collections::HashMap;

use relic_index::ToolCount;
use relic_proto::api::{ToolUsage, ToolsAnswer};
use relic_proto::ids::RowId;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};

use super::Params;
use super::filters::Filters;
use super::params::{FILTERS, accepted, bad_value};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::store::database::{Columns, halves};

/// These would keep a call and drop its result, or the other way round.
pub const UNFIT_FILTERS: [&str; 3] = ["kind", "role", "model"];

accepted!(ToolsParams = &[FILTERS]);

pub async fn tools(state: &Queries, access: &Access, params: &Params) -> Result<ToolsAnswer> {
    params.check(ToolsParams::ACCEPTED)?;
    if let Some(name) = UNFIT_FILTERS.into_iter().find(|name| params.all(name).next().is_some()) {
        return Err(bad_value(name, "it would part calls from their results, so tools can't be counted by it"));
    }
    let filter = Filters::from_params(params)?.for_index(&state.pool, access).await?;
    let counts = state.keyword.read(move |index| index.count_tools(&filter)).await?;
    let mut spellings = spellings(&state.pool, access, &counts).await?;
    let usage = |ToolCount { tool, example, calls, failures }| ToolUsage {
        tool: spellings.remove(&example).unwrap_or(tool),
        calls,
        failures,
        failure_rate: (failures as f64 / calls as f64).min(1.0),
    };
    let mut tools: Vec<ToolUsage> = counts.into_iter().map(usage).collect();
    tools.sort_by_key(|tool| Reverse(tool.calls));
    Ok(ToolsAnswer { tools, viewer: access.viewer_name() })
}

async fn spellings(pool: &PgPool, access: &Access, counts: &[ToolCount]) -> sqlx::Result<HashMap<RowId, String>> {
    let (sessions, keys) = halves(&counts.iter().map(|count| count.example).collect::<Vec<_>>());
    let rows = sqlx::query(
        "SELECT r.* FROM unnest($1::bigint[], $2::bigint[]) named (session_id, key), LATERAL (
             SELECT session_id, key, tool FROM rows
             WHERE session_id = named.session_id AND key = named.key AND tool IS NOT NULL LIMIT 1) r
         JOIN sessions s ON s.id = r.session_id AND s.place_id = ANY ($3)",
    );
    let rows = rows
        .bind(sessions)
        .bind(keys)
        .bind(access.readable().map(|place| place.id).collect::<Vec<_>>())
        .fetch_all(pool)
        .await?;
    rows.iter().map(|row: &PgRow| Ok((row.row_id()?, row.try_get("tool")?))).collect()
}
