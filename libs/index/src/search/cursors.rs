//! The postings of a query's terms in one segment. They only move forward, so rows must be asked about in order.

use tantivy::postings::{Postings, SegmentPostings};
use tantivy::{DocId, DocSet};

use crate::Query;
use crate::query::{TermId, Unit};

/// A long phrase of few words, in a row full of them, would cost the product of their lengths. Once it has matched
/// for this many terms and positions, its other terms need only be in the row.
const TERMS_ALWAYS_FOLLOWED: usize = 32;
const POSITIONS_ALWAYS_FOLLOWED: usize = 1 << 18;

/// The first row at or after `doc`.
#[inline]
pub fn seek(postings: &mut SegmentPostings, doc: DocId) -> DocId {
    let current = postings.doc();
    if current >= doc { current } else { postings.seek(doc) }
}

pub struct Cursors {
    postings: Vec<Option<Box<SegmentPostings>>>,
    /// Room for [`Cursors::has_phrase`], which may be asked about a hundred thousand rows.
    buffers: [Vec<u32>; 5],
    /// For the present phrase and row.
    followed_terms: usize,
    followed_positions: usize,
}

impl Cursors {
    /// `postings` is indexed by term, with None for a term that no row has.
    pub fn new(postings: Vec<Option<Box<SegmentPostings>>>) -> Self {
        Self { postings, buffers: Default::default(), followed_terms: 0, followed_positions: 0 }
    }

    pub fn has(&mut self, term: TermId, doc: DocId) -> bool {
        self.postings[term].as_mut().is_some_and(|postings| seek(postings, doc) == doc)
    }

    pub fn has_all(&mut self, terms: &[TermId], doc: DocId) -> bool {
        !terms.is_empty() && terms.iter().all(|&term| self.has(term, doc))
    }

    pub fn has_any(&mut self, terms: &[TermId], doc: DocId) -> bool {
        terms.iter().any(|&term| self.has(term, doc))
    }

    pub fn obeys_operators(&mut self, query: &Query, doc: DocId) -> bool {
        query.required.iter().all(|units| self.has_phrase(&query.units[units.clone()], doc, true))
            && !query.excluded.iter().any(|units| self.has_phrase(units, doc, true))
    }

    /// Whether the row has `units` side by side and in order.
    ///
    /// With `trust_grams`, a run that the dictionary split differently in this row counts wherever its grams are.
    pub fn has_phrase(&mut self, units: &[Unit], doc: DocId, trust_grams: bool) -> bool {
        (self.followed_terms, self.followed_positions) = (0, 0);
        let [mut next, mut ends, mut spare @ ..] = std::mem::take(&mut self.buffers);
        // The phrase may go on at the positions in `next`, or anywhere while that is empty.
        next.clear();
        let is_found = units.iter().all(|unit| {
            let has_words = self.has_all(&unit.words, doc);
            if !has_words && trust_grams && self.has_all(&unit.grams, doc) {
                next.clear();
                return true;
            }
            if units.len() == 1 && (self.has_any(&unit.wholes, doc) || (has_words && unit.words.len() == 1)) {
                return true;
            }
            ends.clear();
            if has_words {
                ends.extend_from_slice(self.follow(&unit.words, &next, doc, &mut spare));
            }
            for &whole in &unit.wholes {
                ends.extend_from_slice(self.follow(&[whole], &next, doc, &mut spare));
                ends.sort_unstable();
            }
            std::mem::swap(&mut next, &mut ends);
            !next.is_empty()
        });
        let [positions, allowed, reached] = spare;
        self.buffers = [next, ends, positions, allowed, reached];
        is_found
    }

    /// The positions just past each run of `terms` that begins at one of `starts`, or anywhere if there are none.
    fn follow<'a>(&mut self, terms: &[TermId], starts: &[u32], doc: DocId, spare: &'a mut [Vec<u32>; 3]) -> &'a [u32] {
        let [positions, ends, reached] = spare;
        ends.clear();
        for &term in terms {
            let Some(postings) = &mut self.postings[term] else { return &[] };
            if seek(postings, doc) != doc {
                return &[];
            }
            if self.followed_terms >= TERMS_ALWAYS_FOLLOWED && self.followed_positions >= POSITIONS_ALWAYS_FOLLOWED {
                ends.resize(1, 0);
                continue;
            }
            postings.positions(positions);
            self.followed_terms += 1;
            self.followed_positions += positions.len();
            let allowed = if ends.is_empty() { starts } else { &ends[..] };
            reached.clear();
            for &position in positions.iter() {
                // A word such as `GitHub` stands at two positions in a row.
                let goes_on = reached.last() == Some(&position);
                if goes_on || allowed.is_empty() || allowed.binary_search(&position).is_ok() {
                    reached.push(position + 1);
                }
            }
            if reached.is_empty() {
                return &[];
            }
            std::mem::swap(ends, reached);
        }
        ends
    }
}
