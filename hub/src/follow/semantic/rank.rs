//! Ranks rows by semantic similarity, alone or together with keywords.
//!
//! The list is built in rounds of fixed, growing depth, each adding its best rows to those of the rounds before.
//! So a row's place does not depend on which page is asked for, and pages neither overlap nor leave gaps.

use std::collections::{HashMap, HashSet};

use relic_index::{Filter, Index, Match, Page, Query, Tier};
use relic_proto::api::{Mode, Sort};
use relic_proto::ids::RowId;

use super::fusion::{self, Candidate};
use super::nearest::{Nearest, group_of};
use super::queries::{Probe, Urgency};
use crate::error::{Error, Result};
use crate::follow::keyword::KeywordIndex;

/// The first round's depth. `sort=newest` orders only this many hits, since every row is a little similar.
pub const FIRST_ROUND: usize = 50;
const GROWTH: usize = 5;

#[derive(Clone, Copy)]
pub struct Ranked {
    pub id: RowId,
    pub score: f32,
    pub copies: u32,
    /// Set when this chunk, more than any keyword, shows why the row was found.
    pub chunk: Option<u32>,
}

impl From<Match> for Ranked {
    fn from(found: Match) -> Self {
        Self { id: found.id, score: found.score, copies: found.copies, chunk: None }
    }
}

/// Whether the best keyword hit is weak enough for semantic search to step in.
pub async fn is_wanted(keyword: &KeywordIndex, query: &Query, best: Option<Match>) -> Result<bool> {
    if query.is_literal() {
        return Ok(false);
    }
    let Some(best) = best else { return Ok(true) };
    if best.tier != Tier::AnyTerm {
        return Ok(false);
    }
    let query = query.clone();
    let overlaps = keyword.read(move |index| index.overlaps(&query, &[best.id])).await?;
    Ok(overlaps[0].is_none_or(|overlap| overlap.share < fusion::GOOD_SHARE))
}

pub struct Ranking {
    pub probe: Probe,
    pub query: Query,
    pub filter: Filter,
    pub group_by_session: bool,
    pub mode: Mode,
    pub urgency: Urgency,
}

impl Ranking {
    /// The first `count` hits, or all that there are.
    pub async fn first(self, keyword: &KeywordIndex, count: usize) -> Result<Vec<Ranked>> {
        let rank = move |keywords: &Index| match self.in_rounds(keywords, count) {
            Ok(list) => Ok(Ok(list)),
            // An error of the keyword index is passed to `KeywordIndex::read`, which then has the index checked.
            Err(error) => error.downcast::<relic_index::Error>().map_or_else(|other| Ok(Err(other)), Err),
        };
        keyword.read(rank).await?.map_err(Error::internal)
    }

    fn in_rounds(&self, keywords: &Index, count: usize) -> anyhow::Result<Vec<Ranked>> {
        let (mut list, mut listed) = (Vec::<Ranked>::new(), HashSet::new());
        let mut depth = FIRST_ROUND;
        loop {
            let (round, more) = self.round(keywords, depth)?;
            let is_last = !more && round.len() <= depth;
            for hit in round {
                if list.len() < depth && listed.insert(group_of(hit.id, self.group_by_session)) {
                    let score = list.last().map_or(hit.score, |last| last.score.min(hit.score));
                    list.push(Ranked { score, ..hit });
                }
            }
            if is_last || list.len() >= count || depth > count * GROWTH {
                list.truncate(count);
                return Ok(list);
            }
            depth *= GROWTH;
        }
    }

    /// The `depth` best of each index, best first, and whether either has more.
    fn round(&self, keywords: &Index, depth: usize) -> anyhow::Result<(Vec<Ranked>, bool)> {
        let Self { probe, query, filter, group_by_session, .. } = self;
        let group_by_session = *group_by_session;
        let mut near = Nearest { keywords, probe, query, filter, group_by_session }.first(depth)?;
        if self.mode == Mode::Semantic {
            let ranked = |hit: &relic_vectors::Match| Ranked {
                id: hit.id,
                score: hit.cosine,
                copies: hit.copies,
                chunk: Some(hit.chunk),
            };
            return Ok((near.hits.iter().map(ranked).collect(), near.more));
        }
        // Some row is always nearest. Unless semantic search was asked for, only related rows are shown.
        if self.urgency == Urgency::Unasked {
            near.hits.retain(|hit| hit.cosine >= fusion::RELATED_COSINE);
            near.more &= near.hits.len() == depth;
        }

        let page = Page { offset: 0, limit: depth, sort: Sort::Relevance, group_by_session };
        let matches = keywords.search(query, filter, &page)?;
        let by_keyword: HashMap<RowId, Match> = matches.hits.iter().map(|hit| (hit.id, *hit)).collect();
        let only_near =
            near.hits.iter().filter(|hit| !by_keyword.contains_key(&hit.id)).map(|hit| (hit.id, hit.copies));
        let (rows, copies): (Vec<RowId>, Vec<u32>) =
            matches.hits.iter().map(|hit| (hit.id, hit.copies)).chain(only_near).unzip();

        let overlaps = keywords.overlaps(query, &rows)?;
        let similarities = probe.index.similarities(&probe.vector, &rows)?;
        let candidate = |(index, &id): (usize, &RowId)| Candidate {
            id,
            copies: copies[index],
            keyword: by_keyword.get(&id).copied(),
            overlap: overlaps[index].unwrap_or_default(),
            similarity: similarities[index],
        };
        let candidates: Vec<Candidate> = rows.iter().enumerate().map(candidate).collect();
        Ok((fusion::fuse(&candidates, depth), near.more || matches.more))
    }
}
