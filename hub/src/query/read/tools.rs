//! Each tool's calls and failures, counted in the keyword index.

use std::cmp::Reverse;

use relic_index::ToolCount;
use relic_proto::api::{ToolUsage, ToolsAnswer};

use super::Params;
use super::params::{FILTERS, accepted, bad_value};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::store::read::Filters;

/// Each of these filters would keep a call and drop its result, or the other way round.
pub const UNFIT_FILTERS: [&str; 3] = ["kind", "role", "model"];

accepted!(ToolsParams = &[FILTERS]);

pub async fn tools(state: &Queries, access: &Access, params: &Params) -> Result<ToolsAnswer> {
    params.check(ToolsParams::ACCEPTED)?;
    if let Some(name) = UNFIT_FILTERS.into_iter().find(|name| params.all(name).next().is_some()) {
        return Err(bad_value(name, "it would part calls from their results, so tools can't be counted by it"));
    }
    let filter = Filters::from_params(params)?.for_index(access).await?;
    let counts = state.keyword.read(move |index| index.count_tools(&filter)).await?;
    // The index holds names in lower case, so an example row gives each its spelling.
    let mut spellings = access.tools(&counts.iter().map(|count| count.example).collect::<Vec<_>>()).await?;
    let usage = |ToolCount { tool, example, calls, failures }| ToolUsage {
        tool: spellings.remove(&example).flatten().unwrap_or(tool),
        calls,
        failures,
        failure_rate: (failures as f64 / calls as f64).min(1.0),
    };
    let mut tools: Vec<ToolUsage> = counts.into_iter().map(usage).collect();
    tools.sort_by_key(|tool| Reverse(tool.calls));
    Ok(ToolsAnswer { tools, viewer: access.viewer_name() })
}
