//! Weighs semantic similarity against the strength of a keyword match. `docs/figures.md` says how the constants
//! were chosen.

use relic_index::{Match, Overlap, Tier};
use relic_proto::ids::RowId;
use relic_vectors::Similarity;

use super::rank::Ranked;

/// A keyword hit that holds this share of the query is good, and needs no help.
pub const GOOD_SHARE: f32 = 0.6;
/// Texts further apart than this have little to do with each other.
pub const RELATED_COSINE: f32 = 0.25;
/// With this weight a good keyword match outranks the nearest vector, and a few stray words count for little.
const KEYWORD_WEIGHT: f32 = 8.0;
/// A row without a vector, such as tool output, counts as the nearest once it holds this share of the query.
const SHARE_AS_NEAREST: f32 = 0.5;

pub struct Candidate {
    pub id: RowId,
    pub copies: u32,
    /// The keyword match. It is unset if only semantic search found the row.
    pub keyword: Option<Match>,
    pub overlap: Overlap,
    pub similarity: Option<Similarity>,
}

/// Ranks the candidates, best first. Scores keep the keyword tiers, so no row passes one that has all the terms.
pub fn fuse(candidates: &[Candidate], depth: usize) -> Vec<Ranked> {
    let scale = Scale::of(candidates, depth);
    let rank = |candidate: &Candidate| {
        let Overlap { share, strength } = candidate.overlap;
        let nearness = candidate.similarity.map_or(share / SHARE_AS_NEAREST, |near| scale.nearness(near.cosine));
        let sum = nearness.clamp(0.0, 1.0) + KEYWORD_WEIGHT * share * strength;
        let score = match candidate.keyword {
            Some(found) if found.tier == Tier::Phrase => found.score,
            found => found.map_or(0.0, |found| found.score.floor()) + sum / (1.0 + sum),
        };
        let chunk = candidate.similarity.filter(|_| share < GOOD_SHARE).map(|near| near.chunk);
        Ranked { id: candidate.id, score, copies: candidate.copies, chunk }
    };
    let mut ranked: Vec<Ranked> = candidates.iter().map(rank).collect();
    ranked.sort_by(|left, right| right.score.total_cmp(&left.score));
    ranked
}

/// Each model spreads its cosines differently, so a row is measured against the query's other near rows.
struct Scale {
    nearest: f32,
    /// The last of the nearest rows that were asked for, or 0 if there are fewer.
    background: f32,
}

impl Scale {
    fn of(candidates: &[Candidate], depth: usize) -> Self {
        let mut cosines: Vec<f32> = candidates.iter().filter_map(|it| Some(it.similarity?.cosine)).collect();
        cosines.sort_by(|left, right| right.total_cmp(left));
        let at = |rank: usize| cosines.get(rank).copied().unwrap_or_default();
        Self { nearest: at(0), background: at(depth - 1) }
    }

    /// 1 for the nearest row, and 0 for the background.
    fn nearness(&self, cosine: f32) -> f32 {
        1.0 - (self.nearest - cosine) / (self.nearest - self.background).max(f32::EPSILON)
    }
}
