//! Earlier failures like a given one. The index proposes results, [`Sought`] keeps those that are alike, and each
//! one's session tells whether it was a failure and what came of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use relic_index::{Filter, Page, Query};
use relic_proto::Kind;
use relic_proto::api::{Excerpt, Fix, FixAnswer, Sort};
use relic_proto::ids::RowId;
use relic_proto::limits::PAGE_ITEMS;

use super::episodes::episodes;
use super::likeness::{Resemblance, Sought};
use super::params::FixParams;
use super::relatives::Readable;
use super::timeline::{self, Detail};
use super::{excerpts, keep_ends, verdicts};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::Queries;
use crate::query::read::Params;
use crate::store::log_page::COMMAND_OUTPUT;
use crate::store::read::Filters;

/// Each of the four searches of the index proposes at least this many results.
const CANDIDATES: usize = 40;
const CANDIDATES_AT_ONCE: usize = 20;
/// This much is read from each end of a result, which covers the whole of any stored one.
const OUTPUT_CHARS: usize = 64 << 10;
/// A failure that was mended goes before one that is this much more alike.
const PASSED_BONUS: f32 = 0.1;

pub async fn fix(state: &Queries, access: &Access, params: &Params) -> Result<FixAnswer> {
    params.check(FixParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, 5)?;
    let sought = params.one("error")?.and_then(Sought::new).map(Arc::new).ok_or_else(|| {
        Error::bad_request("`error` has no words: give an error's text, as in /fix?error=connection+refused")
    })?;
    let mut filter = Filters::from_params(params)?.for_index(access).await?;
    // A result has no model, so the filter on models is applied to its call.
    let models = std::mem::take(&mut filter.models);
    let alike = alike_results(state, access, &sought, filter, CANDIDATES.max(2 * limit)).await?;

    let mut seen = HashSet::new();
    let sessions: Vec<_> = alike.iter().map(|(id, _)| id.session).filter(|session| seen.insert(*session)).collect();
    let alike: HashMap<RowId, Resemblance> = alike.into_iter().collect();
    let mut fixes: Vec<Fix> = Vec::new();
    let mut more = false;
    for session in sessions {
        let passed = fixes.iter().filter(|fix| fix.failure.passed.is_some()).count();
        if passed >= limit || fixes.len() >= 4 * limit {
            more = true;
            break;
        }
        if let Some(readable) = Readable::get(state, access, session.signed()).await? {
            fixes.extend(of_session(&readable, &sought, &alike, &models).await?);
        }
    }
    let rank = |fix: &Fix| fix.likeness + if fix.failure.passed.is_some() { PASSED_BONUS } else { 0.0 };
    let time = |fix: &Fix| fix.failure.error.timestamp;
    fixes.sort_by(|left, right| rank(right).total_cmp(&rank(left)).then(time(right).cmp(&time(left))));
    more |= keep_ends(&mut fixes, limit, 0) > 0;
    Ok(FixAnswer { fixes, more, viewer: access.viewer_name() })
}

/// The results that resemble `sought`, the most alike first.
async fn alike_results(
    state: &Queries,
    access: &Access,
    sought: &Arc<Sought>,
    mut filter: Filter,
    limit: usize,
) -> Result<Vec<(RowId, Resemblance)>> {
    if !filter.kinds.is_empty() && !filter.kinds.contains(&Kind::ToolResult) {
        return Ok(Vec::new());
    }
    filter.kinds = vec![Kind::ToolResult];
    let flagged = Filter { only_errors: true, ..filter.clone() };
    if filter.tools.is_empty() {
        filter.labels = vec![COMMAND_OUTPUT.to_owned()];
    }
    let mut candidates = Vec::new();
    // Each search also runs grouped by session, so that one session's many attempts don't crowd out the others.
    for (filter, group_by_session) in [(&flagged, true), (&flagged, false), (&filter, true), (&filter, false)] {
        let page = Page { offset: 0, limit, sort: Sort::Relevance, group_by_session };
        let found = state.keyword.search(Query::parse(&sought.query, &[]), filter.clone(), page).await?;
        candidates.extend(found.hits.into_iter().map(|hit| hit.id));
    }
    let mut seen = HashSet::new();
    candidates.retain(|id| seen.insert(*id));

    let mut alike = Vec::new();
    for ids in candidates.chunks(CANDIDATES_AT_ONCE) {
        let outputs = excerpts::texts(access, ids, OUTPUT_CHARS, OUTPUT_CHARS).await?;
        let (ids, sought) = (ids.to_vec(), sought.clone());
        let compare = move || -> Vec<_> {
            ids.into_iter().filter_map(|id| Some((id, sought.resemblance(outputs.get(&id)?)?))).collect()
        };
        alike.extend(tokio::task::spawn_blocking(compare).await?);
    }
    alike.sort_by(|(_, left), (_, right)| right.likeness.total_cmp(&left.likeness));
    Ok(alike)
}

async fn of_session(
    readable: &Readable,
    sought: &Sought,
    alike: &HashMap<RowId, Resemblance>,
    models: &[String],
) -> Result<Vec<Fix>> {
    let mut events = timeline::load(&readable.handle, Detail::Commands).await?;
    verdicts::judge(readable.handle.visible(), &mut events, Some(sought)).await?;
    let alike_run = |position: usize| {
        let call = events[position].call()?;
        let is_allowed = models.is_empty() || call.model.as_ref().is_some_and(|model| models.contains(model));
        call.results.iter().filter(|_| is_allowed).find_map(|result| Some((position, result, alike.get(&result.id)?)))
    };
    let mut fixes = Vec::new();
    let mut passes = HashSet::new();
    for episode in episodes(&events) {
        // The first of the most alike runs.
        let runs = episode.failed.iter().rev().filter_map(|&position| alike_run(position));
        let best = runs.max_by(|left, right| left.2.likeness.total_cmp(&right.2.likeness));
        let Some((position, result, resemblance)) = best else { continue };
        let Some(mut failure) = episode.failure(&events, position) else { continue };
        // When a suite and one of its tests pass in the same run, only one of them is reported.
        if episode.passed.is_some_and(|passed| !passes.insert(passed)) {
            continue;
        }
        failure.error = Excerpt { row: result.id, timestamp: result.timestamp, text: resemblance.lines.join("\n") };
        let sequel = episode.sequel(readable.handle.visible(), &events, position, readable.checkout()).await?;
        fixes.push(Fix {
            session: readable.session.clone(),
            likeness: resemblance.likeness,
            failure,
            steps: sequel.steps,
            steps_omitted: sequel.steps_omitted,
            conclusion: sequel.conclusion,
        });
    }
    Ok(fixes)
}
