//! Decides which rows a search may return.

use std::collections::HashSet;
use std::ops::Range;

use jiff::Timestamp;
use relic_proto::ids::Key;
use relic_proto::{Harness, Kind, Role};
use tantivy::postings::SegmentPostings;
use tantivy::{DocId, DocSet, TERMINATED, Term};

use super::Segment;
use super::cursors::seek;
use crate::schema::{self, Class, FIELDS, Tag};
use crate::{Error, Filter};

/// Up to this many sessions are followed through their postings, which skips all other rows.
const MAX_SESSIONS_TO_FOLLOW: usize = 16;
const BULK_ROWS: usize = 512;

pub struct RowFilter<'a> {
    places: Vec<bool>,
    traits: Vec<bool>,
    times: Range<i64>,
    sessions: Option<&'a HashSet<Key>>,
    /// A row needs one term of each list.
    tags: Vec<Vec<Term>>,
    classes: Vec<Class>,
    is_narrow: bool,
}

impl<'a> RowFilter<'a> {
    pub fn new(filter: &'a Filter, segments: &[Segment]) -> Self {
        let last_used = segments.iter().map(|segment| segment.place.max_value()).max().unwrap_or(0);
        let used_places = || filter.places.iter().filter(|&&place| u64::from(place) <= last_used);
        let mut places = vec![false; used_places().max().map_or(0, |&last| last as usize + 1)];
        for &place in used_places() {
            places[place as usize] = true;
        }

        let mut traits = Vec::new();
        for &kind in or_all(&filter.kinds, Kind::ALL) {
            for &role in or_all(&filter.roles, Role::ALL) {
                for &harness in or_all(&filter.harnesses, Harness::ALL) {
                    let number = schema::traits(kind, role, harness);
                    traits.resize(traits.len().max(number + 1), false);
                    traits[number] = true;
                }
            }
        }

        let mut tags: Vec<Vec<Term>> = vec![
            filter.file_name.iter().map(|name| Tag::FileName(name).term()).collect(),
            filter.only_errors.then(|| Tag::Error.term()).into_iter().collect(),
            filter.labels.iter().map(|label| Tag::Label(label).term()).collect(),
            filter.tools.iter().map(|tool| Tag::Tool(tool).term()).collect(),
            filter.models.iter().map(|model| Tag::Model(model).term()).collect(),
        ];
        tags.retain(|terms| !terms.is_empty());
        if let Some(sessions) = filter.sessions.as_ref().filter(|sessions| sessions.len() <= MAX_SESSIONS_TO_FOLLOW) {
            tags.insert(0, sessions.iter().map(|key| Term::from_field_u64(FIELDS.session, key.0)).collect());
        }

        let since = filter.since.map_or(i64::MIN, Timestamp::as_microsecond);
        let until = filter.until.map_or(i64::MAX, Timestamp::as_microsecond);
        let kinds = or_all(&filter.kinds, Kind::ALL);
        let classes = Class::ALL.into_iter().filter(|class| kinds.iter().any(|&kind| class.may_hold(kind))).collect();
        let is_narrow = (used_places().count() as u64) < last_used / 4 || filter.sessions.is_some();
        Self { places, traits, times: since..until, sessions: filter.sessions.as_ref(), tags, classes, is_narrow }
    }

    /// Whether it likely drops most rows.
    pub fn is_narrow(&self) -> bool {
        self.is_narrow
    }

    pub fn may_allow_class(&self, class: Class) -> bool {
        self.classes.contains(&class)
    }

    pub fn may_allow(&self, segment: &Segment) -> bool {
        segment.newest() >= self.times.start && segment.time.min_value() < self.times.end
    }

    /// Checks all but the tags, which [`TagCursor`] follows.
    #[inline]
    pub fn allows(&self, segment: &Segment, doc: DocId) -> bool {
        is_set(&self.places, segment.place.get_val(doc))
            && is_set(&self.traits, segment.traits.get_val(doc))
            && self.allows_otherwise(segment, doc)
    }

    fn allows_otherwise(&self, segment: &Segment, doc: DocId) -> bool {
        self.times.contains(&segment.time.get_val(doc))
            && self.sessions.is_none_or(|sessions| sessions.contains(&Key(segment.session.get_val(doc))))
            && !segment.reader.is_deleted(doc)
    }

    /// [`allows`](Self::allows) for many rows. Gives `each` runs of rows of one place, with their traits.
    pub fn each_allowed(&self, segment: &Segment, docs: &[DocId], mut each: impl FnMut(u64, &[(DocId, usize)])) {
        let is_in_time = self.times.contains(&segment.time.min_value()) && self.times.contains(&segment.newest());
        let is_plain = is_in_time && self.sessions.is_none() && !segment.reader.has_deletes();
        let (mut places, mut traits, mut run) = ([0; BULK_ROWS], [0; BULK_ROWS], Vec::new());
        for docs in docs.chunks(BULK_ROWS) {
            segment.place.get_vals(docs, &mut places[..docs.len()]);
            segment.traits.get_vals(docs, &mut traits[..docs.len()]);
            let mut rows = docs.iter().copied().zip(traits.iter().copied());
            for same in places[..docs.len()].chunk_by(u64::eq) {
                let is_allowed = |&(doc, traits): &(DocId, u64)| {
                    is_set(&self.traits, traits) && (is_plain || self.allows_otherwise(segment, doc))
                };
                if is_set(&self.places, same[0]) {
                    run.clear();
                    run.extend(rows.by_ref().take(same.len()).filter(is_allowed).map(|(doc, it)| (doc, it as usize)));
                    each(same[0], &run);
                } else {
                    rows.nth(same.len() - 1);
                }
            }
        }
    }

    pub fn tag_cursor(&self, segment: &Segment) -> Result<TagCursor, Error> {
        let open = |terms: &Vec<Term>| terms.iter().filter_map(|term| segment.rows_with(term).transpose()).collect();
        Ok(TagCursor(self.tags.iter().map(open).collect::<Result<_, Error>>()?))
    }
}

fn is_set(flags: &[bool], number: u64) -> bool {
    flags.get(number as usize) == Some(&true)
}

fn or_all<'a, T>(chosen: &'a [T], all: &'a [T]) -> &'a [T] {
    if chosen.is_empty() { all } else { chosen }
}

/// Moves forward through the rows that have the wanted tags.
pub struct TagCursor(Vec<Vec<SegmentPostings>>);

impl TagCursor {
    /// `doc` if it has the tags, or else a later row before which none has them.
    pub fn lower_bound(&mut self, doc: DocId) -> DocId {
        for choices in &mut self.0 {
            let next = choices.iter_mut().map(|postings| seek(postings, doc)).min().unwrap_or(TERMINATED);
            if next > doc {
                return next;
            }
        }
        doc
    }

    /// Keeps those of `docs` that have the tags.
    pub fn narrow(&mut self, docs: &mut Vec<DocId>) {
        if self.is_empty() {
            return;
        }
        let mut next = 0;
        docs.retain(|&doc| {
            if doc >= next {
                next = self.lower_bound(doc);
            }
            next == doc
        });
    }

    /// Whether no tags are wanted.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_exhausted(&self) -> bool {
        self.0.iter().any(|choices| choices.iter().all(|postings| postings.doc() == TERMINATED))
    }
}
