//! Parses a search, and chooses between keyword and semantic ranking.

use std::time::Instant;

use relic_index::{Filter, Page, Query};
use relic_proto::api::{Mode, SearchAnswer, Sort};
use relic_proto::limits::PAGE_ITEMS;

use super::params::{SearchParams, bad_value};
use super::{Params, hits, paging};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::follow::semantic::{self, Ranked, Ranking, Urgency};
use crate::query::Queries;
use crate::store::read::Filters;

/// Paging ends here, because each page ranks all the hits before it again.
const DEEPEST_HIT: usize = 10_000;

pub async fn search(state: &Queries, access: &Access, params: &Params) -> Result<SearchAnswer> {
    let started = Instant::now();
    let _passing = state.semantic.traffic.enter();
    params.check(SearchParams::ACCEPTED)?;
    let Some(text) = params.one("q")?.filter(|text| !text.trim().is_empty()) else {
        return Err(Error::bad_request("`q` is missing: give something to search for, as in /search?q=retry"));
    };
    let (page, earlier_mode) = page(params)?;
    let asked = params.parsed::<Mode>("mode")?;

    let typed = typed_filters(state, access, text).await?;
    let params = typed.iter().fold(params.clone(), |params, (name, value)| params.with(name, value));
    let filter = Filters::from_params(&params)?.for_index(access).await?;
    let urgency = if asked.is_some() { Urgency::Asked } else { Urgency::Unasked };
    let search = Search { state, access, query: Query::parse(text, &typed), filter, page, urgency };
    // Later pages keep the first one's mode, since another mode would order the hits differently.
    let found = search.run(earlier_mode.or(asked)).await?;

    let next = page.offset + page.limit;
    let has_next = found.more && next < DEEPEST_HIT;
    let (hits, unreadable) = hits::hits(&state.pool, access, search.query, found.ranked).await?;
    state.damage.note_sessions(unreadable.iter().map(|row| row.session.signed()));
    let skipped = Vec::from_iter(unreadable.iter().map(|row| row.short().to_string()));
    let damage = state.damage.status().map(|damage| match skipped.as_slice() {
        [] => format!("{}, so hits may be missing", damage.describe()),
        rows => format!("{}, so these hits were skipped: {}", damage.describe(), rows.join(", ")),
    });
    Ok(SearchAnswer {
        hits,
        next_cursor: has_next.then(|| paging::encode("hits", [next as i64, found.mode.position() as i64])),
        mode: found.mode,
        notice: damage.into_iter().chain(found.notice).reduce(|first, second| format!("{first}; {second}")),
        viewer: access.viewer_name(),
        took_ms: (started.elapsed().as_secs_f64() * 1e4).round() / 10.0,
    })
}

struct Search<'a> {
    state: &'a Queries,
    access: &'a Access,
    query: Query,
    filter: Filter,
    page: Page,
    urgency: Urgency,
}

struct Found {
    ranked: Vec<Ranked>,
    more: bool,
    mode: Mode,
    notice: Option<String>,
}

impl Search<'_> {
    async fn run(&self, mode: Option<Mode>) -> Result<Found> {
        let mut why_not = None;
        if let Some(mode @ (Mode::Semantic | Mode::Hybrid)) = mode {
            match self.run_semantic(mode).await? {
                Ok(found) => return Ok(found),
                Err(cause) => why_not = Some(cause),
            }
        }
        let matches = self.state.keyword.search(self.query.clone(), self.filter.clone(), self.page).await?;
        let may_step_in = mode.is_none() && self.page.sort == Sort::Relevance && !self.state.semantic.is_off();
        if may_step_in && semantic::is_wanted(&self.state.keyword, &self.query, matches.hits.first().copied()).await? {
            match self.run_semantic(Mode::Hybrid).await? {
                Ok(found) => return Ok(found),
                Err(cause) => why_not = Some(cause),
            }
        }
        Ok(Found {
            ranked: matches.hits.into_iter().map(Ranked::from).collect(),
            more: matches.more,
            mode: Mode::Keyword,
            notice: why_not.map(|cause| format!("meaning was not used: {cause}")),
        })
    }

    /// The inner error says why semantic search can't be used.
    async fn run_semantic(&self, mode: Mode) -> Result<Result<Found, String>> {
        let Self { state, page, urgency, .. } = *self;
        let Some(text) = self.query.sought_text() else { return Ok(Err("the query has no words".to_owned())) };
        let probe = match state.semantic.probe(self.access.viewer_id(), text, urgency).await {
            Ok(probe) => probe,
            Err(cause) => return Ok(Err(cause)),
        };
        let (query, filter, group_by_session) = (self.query.clone(), self.filter.clone(), page.group_by_session);
        let ranking = Ranking { probe, query, filter, group_by_session, mode, urgency };
        let end = page.offset + page.limit;
        let list = match page.sort {
            Sort::Relevance | Sort::Unlisted(_) => ranking.first(&state.keyword, end + 1).await?,
            Sort::Newest => {
                hits::newest_first(self.access, ranking.first(&state.keyword, semantic::FIRST_ROUND).await?).await?
            }
        };
        let more = list.len() > end;
        let ranked = list.into_iter().take(end).skip(page.offset).collect();
        Ok(Ok(Found { ranked, more, mode, notice: state.semantic.backlog_notice() }))
    }
}

/// Gives the page that is asked for and, with a cursor, the mode that the earlier pages used.
fn page(params: &Params) -> Result<(Page, Option<Mode>)> {
    let cursor = paging::decode("hits", params)?;
    let offset = cursor.map_or(0, |[offset, _]| offset);
    let numbered = |number| {
        Mode::ALL.iter().copied().find(|&mode| mode.position() as i64 == number).ok_or_else(paging::bad_cursor)
    };
    let page = Page {
        offset: usize::try_from(offset).ok().filter(|&offset| offset < DEEPEST_HIT).ok_or_else(paging::bad_cursor)?,
        limit: params.number("limit", 1..=PAGE_ITEMS, 10)?,
        sort: params.parsed("sort")?.unwrap_or_default(),
        group_by_session: match params.one("group")? {
            None => false,
            Some("session") => true,
            Some(other) => return Err(bad_value("group", format!("unknown value `{other}`; expected: session"))),
        },
    };
    Ok((page, cursor.map(|[_, mode]| numbered(mode)).transpose()?))
}

/// The `key:value` words of a query that are filters. `user:password` or `session:expired` in pasted text is not:
/// a value must be well formed, and name something that the viewer can see.
pub async fn typed_filters(state: &Queries, access: &Access, text: &str) -> Result<Vec<(String, String)>> {
    const MOST_CANDIDATES: usize = 16;
    let mut typed = Vec::new();
    for (name, value) in Query::filter_candidates(text).into_iter().take(MOST_CANDIDATES) {
        let alone = Params::default().with(&name, &value);
        let Ok(filters) = alone.check(SearchParams::ACCEPTED).and_then(|()| Filters::from_params(&alone)) else {
            continue;
        };
        let is_filter = match name.as_str() {
            "project" | "machine" | "user" => filters.narrow(access).readable().next().is_some(),
            "session" => !access.candidates(&value).await?.is_empty(),
            "branch" | "model" | "tool" => has_any_row(state, access, &filters).await?,
            _ => true,
        };
        if is_filter {
            typed.push((name, value));
        }
    }
    Ok(typed)
}

async fn has_any_row(state: &Queries, access: &Access, filters: &Filters) -> Result<bool> {
    let page = Page { offset: 0, limit: 1, sort: Sort::Newest, group_by_session: false };
    let filter = filters.for_index(access).await?;
    Ok(!state.keyword.search(Query::parse("", &[]), filter, page).await?.hits.is_empty())
}
