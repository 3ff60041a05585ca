//! Decides which rows a search may return.

use std::ops::Range;

use jiff::Timestamp;
use relic_proto::ids::Key;
use rustc_hash::FxHashSet;

use crate::segment::{Class, Part};
use crate::{Filter, tags};

pub struct RowFilter {
    places: FxHashSet<u32>,
    /// A row needs one tag of each list.
    tags: Vec<Vec<u64>>,
    times: Option<Range<i64>>,
    sessions: Option<FxHashSet<Key>>,
}

impl RowFilter {
    pub fn new(filter: &Filter) -> Self {
        let since = filter.since.map_or(i64::MIN, Timestamp::as_microsecond);
        let until = filter.until.map_or(i64::MAX, Timestamp::as_microsecond);
        Self {
            places: filter.places.iter().copied().collect(),
            tags: tags::of_filter(filter),
            times: filter.since.or(filter.until).map(|_| since..until),
            sessions: filter.sessions.as_ref().map(|sessions| sessions.iter().copied().collect()),
        }
    }

    /// None if no row of the part can pass.
    pub fn apply<'a>(&self, part: &'a Part) -> Option<Allowed<'a>> {
        let has_tags = |set: &Vec<u64>| self.tags.iter().all(|choices| choices.iter().any(|tag| set.contains(tag)));
        let tag_sets: Vec<bool> = part.segment.tag_sets.iter().map(has_tags).collect();
        let passes = |class: &Class| {
            tag_sets[class.tag_set as usize]
                && self.places.contains(&class.place)
                && self.sessions.as_ref().is_none_or(|sessions| sessions.contains(&class.session))
        };
        let classes: Vec<bool> = part.segment.classes.iter().map(passes).collect();
        classes.contains(&true).then_some(Allowed { part, times: self.times.clone(), classes })
    }
}

/// The live rows of one part that pass the filter.
pub struct Allowed<'a> {
    pub part: &'a Part,
    times: Option<Range<i64>>,
    classes: Vec<bool>,
}

impl Allowed<'_> {
    #[inline(always)]
    pub fn contains(&self, row: usize) -> bool {
        let segment = &self.part.segment;
        self.classes[segment.row_classes[row] as usize]
            && self.times.as_ref().is_none_or(|times| times.contains(&segment.rows[row].time))
            && self.part.is_live(row)
    }
}
