//! The postings of a query's terms in one segment. They only move forward, so rows must be asked about in order.

use tantivy::postings::{Postings, SegmentPostings};
use tantivy::{DocId, DocSet, TERMINATED};

use super::plan::Spellings;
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
    positions: Vec<u32>,
    /// For the present phrase and row.
    followed_terms: usize,
    followed_positions: usize,
}

impl Cursors {
    /// `postings` is indexed by term, with None for a term that no row has.
    pub fn new(postings: Vec<Option<Box<SegmentPostings>>>) -> Self {
        Self { postings, positions: Vec::new(), followed_terms: 0, followed_positions: 0 }
    }

    #[inline]
    pub fn seek(&mut self, term: TermId, doc: DocId) -> DocId {
        self.postings[term].as_mut().map_or(TERMINATED, |postings| seek(postings, doc))
    }

    #[inline]
    pub fn frequency(&mut self, term: TermId, doc: DocId) -> u32 {
        let Some(postings) = &mut self.postings[term] else { return 0 };
        if seek(postings, doc) == doc { postings.term_freq() } else { 0 }
    }

    pub fn has(&mut self, term: TermId, doc: DocId) -> bool {
        self.seek(term, doc) == doc
    }

    pub fn has_all(&mut self, terms: &[TermId], doc: DocId) -> bool {
        !terms.is_empty() && terms.iter().all(|&term| self.has(term, doc))
    }

    pub fn has_any(&mut self, terms: &[TermId], doc: DocId) -> bool {
        terms.iter().any(|&term| self.has(term, doc))
    }

    /// `doc` if it holds all `units`, or else a later row before which none does.
    #[inline]
    pub fn lower_bound(&mut self, units: &[Spellings], doc: DocId) -> DocId {
        for spellings in units {
            let mut next = TERMINATED;
            for terms in spellings {
                next = next.min(terms.iter().map(|&term| self.seek(term, doc)).find(|&at| at > doc).unwrap_or(doc));
                if next == doc {
                    break;
                }
            }
            if next > doc {
                return next;
            }
        }
        doc
    }

    /// Whether the row has `units` side by side and in order.
    ///
    /// With `trust_grams`, a run that the dictionary split differently in this row counts wherever its grams are.
    pub fn has_phrase(&mut self, units: &[Unit], doc: DocId, trust_grams: bool) -> bool {
        (self.followed_terms, self.followed_positions) = (0, 0);
        // The positions at which the phrase may go on. None stands for anywhere.
        let mut next: Option<Vec<u32>> = None;
        for unit in units {
            let has_words = self.has_all(&unit.words, doc);
            if !has_words && trust_grams && self.has_all(&unit.grams, doc) {
                next = None;
                continue;
            }
            if units.len() == 1 && (self.has_any(&unit.wholes, doc) || (has_words && unit.words.len() == 1)) {
                return true;
            }
            let mut ends = if has_words { self.follow(&unit.words, next.as_deref(), doc) } else { Vec::new() };
            for &whole in &unit.wholes {
                ends.extend(self.follow(&[whole], next.as_deref(), doc));
                ends.sort_unstable();
            }
            if ends.is_empty() {
                return false;
            }
            next = Some(ends);
        }
        true
    }

    /// The positions just past each run of `terms` that begins at one of `starts`.
    fn follow(&mut self, terms: &[TermId], starts: Option<&[u32]>, doc: DocId) -> Vec<u32> {
        let mut ends: Option<Vec<u32>> = None;
        for &term in terms {
            let Some(postings) = &mut self.postings[term] else { return Vec::new() };
            if seek(postings, doc) != doc {
                return Vec::new();
            }
            if self.followed_terms >= TERMS_ALWAYS_FOLLOWED && self.followed_positions >= POSITIONS_ALWAYS_FOLLOWED {
                ends = Some(vec![0]);
                continue;
            }
            postings.positions(&mut self.positions);
            self.followed_terms += 1;
            self.followed_positions += self.positions.len();
            let allowed = ends.as_deref().or(starts);
            let mut reached = Vec::new();
            for &position in &self.positions {
                // A word such as `GitHub` stands at two positions in a row.
                let goes_on = reached.last() == Some(&position);
                if goes_on || allowed.is_none_or(|allowed| allowed.binary_search(&position).is_ok()) {
                    reached.push(position + 1);
                }
            }
            if reached.is_empty() {
                return reached;
            }
            ends = Some(reached);
        }
        ends.unwrap_or_default()
    }
}
