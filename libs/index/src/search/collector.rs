//! Keeps the best rows in a total order, with copies folded and sessions grouped.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use relic_proto::ids::RowId;
use tantivy::{DocId, DocSet, TERMINATED, Term};

use super::Segment;
use super::filter::RowFilter;
use crate::schema::{Class, FIELDS};
use crate::{Error, Match, Matches, Page, Tier};

/// The BM25 score that lands in the middle of its band.
const MIDDLING_SCORE: f32 = 10.0;
const MIN_UNSETTLED: usize = 64;

/// Any row of a later band ranks above every row of an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Band {
    AnyTerm,
    AllTermsInOutput,
    AllTermsInProse,
    PhraseInOutput,
    PhraseInProse,
}

impl Band {
    pub fn phrase(class: Class) -> Self {
        if class == Class::Prose { Self::PhraseInProse } else { Self::PhraseInOutput }
    }

    pub fn all_terms(class: Class) -> Self {
        if class == Class::Prose { Self::AllTermsInProse } else { Self::AllTermsInOutput }
    }

    fn tier(self) -> Tier {
        match self {
            Self::AnyTerm => Tier::AnyTerm,
            Self::AllTermsInOutput | Self::AllTermsInProse => Tier::AllTerms,
            Self::PhraseInOutput | Self::PhraseInProse => Tier::Phrase,
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    band: Band,
    score: f32,
    time: i64,
    id: RowId,
    origin: u64,
}

impl Candidate {
    fn best_first(&self, other: &Self) -> Ordering {
        (other.band.cmp(&self.band))
            .then(other.score.total_cmp(&self.score))
            .then(other.time.cmp(&self.time))
            .then(self.id.cmp(&other.id))
    }
}

/// The rows of one origin that pass the filter.
#[derive(Clone, Copy)]
struct Copies {
    count: u32,
    oldest: RowId,
}

pub struct Collector<'a> {
    segments: &'a [Segment],
    filter: &'a RowFilter<'a>,
    page: &'a Page,
    /// One past the end of the page, which tells whether more follow.
    capacity: usize,
    candidates: Vec<Candidate>,
    /// How many candidates, from the first, are in order and distinct.
    settled: usize,
    /// The last of them, once they fill the capacity.
    floor: Option<Candidate>,
    copies: HashMap<u64, Copies>,
}

impl<'a> Collector<'a> {
    pub fn new(segments: &'a [Segment], filter: &'a RowFilter<'a>, page: &'a Page) -> Self {
        let capacity = page.offset.saturating_add(page.limit).saturating_add(1);
        Self {
            segments,
            filter,
            page,
            capacity,
            candidates: Vec::new(),
            settled: 0,
            floor: None,
            copies: HashMap::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.floor.is_some()
    }

    /// What a row of `band` must score to have a chance of the page.
    #[inline]
    pub fn least_score(&self, band: Band) -> f32 {
        match &self.floor {
            Some(floor) if band == floor.band => floor.score,
            Some(floor) if band < floor.band => f32::INFINITY,
            _ => f32::NEG_INFINITY,
        }
    }

    /// Whether a row has a chance of a page that is sorted by time.
    #[inline]
    pub fn has_room_at(&self, time: i64) -> bool {
        self.floor.as_ref().is_none_or(|floor| time >= floor.time)
    }

    pub fn offer(&mut self, segment: &Segment, doc: DocId, band: Band, score: f32) -> Result<(), Error> {
        let (time, origin) = (segment.time.get_val(doc), segment.origin.get_val(doc));
        let candidate = Candidate { band, score, time, id: segment.id(doc), origin };
        if self.floor.is_some_and(|floor| floor.best_first(&candidate).is_le()) {
            return Ok(());
        }
        self.candidates.push(candidate);
        if self.candidates.len() - self.settled >= self.settled.max(MIN_UNSETTLED) {
            self.settle()?;
        }
        Ok(())
    }

    /// Sorts, folds and trims the candidates, which raises the floor.
    pub fn settle(&mut self) -> Result<(), Error> {
        if self.settled == self.candidates.len() {
            return Ok(());
        }
        let mut offered = std::mem::take(&mut self.candidates);
        offered.sort_by(Candidate::best_first);
        let mut seen = HashSet::new();
        for candidate in offered {
            let group = if self.page.group_by_session { candidate.id.session.0 } else { candidate.origin };
            // A fork is not listed for history that it copied.
            if seen.contains(&group)
                || (self.page.group_by_session && self.copies_of(&candidate)?.oldest != candidate.id)
            {
                continue;
            }
            seen.insert(group);
            self.candidates.push(candidate);
            if self.candidates.len() == self.capacity {
                self.floor = Some(candidate);
                break;
            }
        }
        self.settled = self.candidates.len();
        Ok(())
    }

    fn copies_of(&mut self, candidate: &Candidate) -> Result<Copies, Error> {
        if let Some(&copies) = self.copies.get(&candidate.origin) {
            return Ok(copies);
        }
        let term = Term::from_field_u64(FIELDS.origin, candidate.origin);
        let mut count = 0;
        let mut oldest = (candidate.time, candidate.id);
        for segment in self.segments {
            let Some(mut rows) = segment.rows_with(&term)? else { continue };
            let mut tags = self.filter.tag_cursor(segment)?;
            while rows.doc() != TERMINATED {
                let doc = rows.doc();
                if tags.lower_bound(doc) == doc && self.filter.allows(segment, doc) {
                    count += 1;
                    oldest = oldest.min((segment.time.get_val(doc), segment.id(doc)));
                }
                rows.advance();
            }
        }
        let copies = Copies { count, oldest: oldest.1 };
        self.copies.insert(candidate.origin, copies);
        Ok(copies)
    }

    pub fn into_matches(mut self, by_time: bool) -> Result<Matches, Error> {
        self.settle()?;
        let mut hits = Vec::new();
        for candidate in std::mem::take(&mut self.candidates).iter().skip(self.page.offset).take(self.page.limit) {
            let copies = self.copies_of(candidate)?;
            let within_band = 1.0 - MIDDLING_SCORE / (candidate.score + MIDDLING_SCORE);
            let score = if by_time { 0.0 } else { f32::from(candidate.band as u8) + within_band };
            hits.push(Match { id: copies.oldest, score, copies: copies.count, tier: candidate.band.tier() });
        }
        Ok(Matches { hits, more: self.is_full() })
    }
}
