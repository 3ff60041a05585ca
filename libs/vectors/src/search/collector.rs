//! Keeps the nearest rows in a total order, with copies folded and sessions grouped as the keyword index does.

use relic_proto::ids::Key;
use rustc_hash::{FxHashMap, FxHashSet};

use super::filter::Allowed;
use crate::quantize::Query;
use crate::segment::{Row, Segment};
use crate::{Match, Matches, Page};

const MIN_UNSETTLED: usize = 16;

/// The rows of one origin that pass the filter.
#[derive(Clone, Copy)]
struct Copies<'a> {
    count: u32,
    /// Where the oldest is.
    segment: &'a Segment,
    row: usize,
}

pub struct Collector<'a> {
    allowed: &'a [Allowed<'a>],
    page: &'a Page,
    /// One past the end of the page, which tells whether more follow.
    capacity: usize,
    offered: usize,
    candidates: Vec<(f32, Row)>,
    /// How many candidates, from the first, are in order and distinct.
    settled: usize,
    /// The cosine of the last of them, once they fill the capacity.
    floor: f32,
    copies: FxHashMap<Key, Option<Copies<'a>>>,
}

impl<'a> Collector<'a> {
    pub fn new(allowed: &'a [Allowed<'a>], page: &'a Page) -> Self {
        Self {
            allowed,
            page,
            capacity: page.offset.saturating_add(page.limit).saturating_add(1),
            offered: 0,
            candidates: Vec::new(),
            settled: 0,
            floor: f32::NEG_INFINITY,
            copies: FxHashMap::default(),
        }
    }

    pub fn offered(&self) -> usize {
        self.offered
    }

    /// A row with a lower cosine cannot reach the page.
    pub fn floor(&self) -> f32 {
        self.floor
    }

    #[inline]
    pub fn offer(&mut self, row: &Row, cosine: f32) {
        self.offered += 1;
        if cosine >= self.floor {
            self.candidates.push((cosine, *row));
            if self.candidates.len() - self.settled >= (self.settled / 4).max(MIN_UNSETTLED) {
                self.settle();
            }
        }
    }

    /// Sorts, folds and trims the candidates, which raises the floor.
    fn settle(&mut self) {
        let mut offered = std::mem::take(&mut self.candidates);
        offered.sort_by(|(cosine, row), (other_cosine, other)| {
            other_cosine.total_cmp(cosine).then(other.time.cmp(&row.time)).then(row.id.cmp(&other.id))
        });
        let mut seen = FxHashSet::default();
        for (cosine, row) in offered {
            let group = if self.page.group_by_session { row.id.session } else { row.origin };
            // A fork is not listed for history that it copied.
            if seen.contains(&group) || (self.page.group_by_session && !self.is_oldest_copy(&row)) {
                continue;
            }
            seen.insert(group);
            self.candidates.push((cosine, row));
            if self.candidates.len() == self.capacity {
                self.floor = cosine;
                break;
            }
        }
        self.settled = self.candidates.len();
    }

    fn is_oldest_copy(&mut self, row: &Row) -> bool {
        self.copies_of(row.origin).is_some_and(|copies| copies.segment.rows[copies.row].id == row.id)
    }

    fn copies_of(&mut self, origin: Key) -> Option<Copies<'a>> {
        let allowed = self.allowed;
        *self.copies.entry(origin).or_insert_with(|| {
            let mut count = 0;
            let copies = allowed.iter().flat_map(|rows| {
                let segment = &*rows.part.segment;
                segment.rows_of_origin(origin).filter(|&row| rows.contains(row)).map(move |row| (segment, row))
            });
            let age = |&(segment, row): &(&Segment, usize)| (segment.rows[row].time, segment.rows[row].id);
            let (segment, row) = copies.inspect(|_| count += 1).min_by_key(age)?;
            Some(Copies { count, segment, row })
        })
    }

    pub fn into_matches(mut self, query: &Query) -> Matches {
        self.settle();
        let candidates = std::mem::take(&mut self.candidates);
        let hits = candidates.iter().skip(self.page.offset).take(self.page.limit).filter_map(|&(cosine, found)| {
            let Copies { count, segment, row } = self.copies_of(found.origin)?;
            Some(Match { id: segment.rows[row].id, chunk: segment.nearest(row, query).chunk, cosine, copies: count })
        });
        Matches { hits: hits.collect(), more: candidates.len() == self.capacity }
    }
}
