//! Counts the rows that match, by what a person may narrow them to.

use std::collections::HashMap;

use relic_proto::{Harness, Kind, Role};
use tantivy::DocId;

use super::Segment;
use super::filter::RowFilter;
use super::plan::Plan;
use super::scan::{Pass, Scan};
use super::terms::Terms;
use crate::schema::{self, Class, TRAITS};
use crate::{Error, Filter, Query};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Count {
    pub place: u32,
    pub harness: Harness,
    pub kind: Kind,
    pub rows: u64,
}

/// Counts the rows with all terms, or with `any_term` those with any.
pub fn count(segments: &[Segment], query: &Query, filter: &Filter, any_term: bool) -> Result<Vec<Count>, Error> {
    if query.units.is_empty() && !query.is_empty() {
        return Ok(Vec::new());
    }
    let (filter, plan) = (RowFilter::new(filter, segments), Plan::new(query, segments)?);
    let pass = if any_term && plan.has_partial_matches() { Pass::AnyTerm } else { Pass::AllTerms };
    let mut by_place: HashMap<u32, Vec<u32>> = HashMap::new();
    for (number, segment) in segments.iter().enumerate().filter(|(_, segment)| filter.may_allow(segment)) {
        for class in Class::ALL {
            let Some(scan) = Scan::open(Terms::new(&plan, segment, number, class), &filter, pass)? else { continue };
            let mut docs = scan.into_matches()?;
            filter.narrow(segment, &mut docs, &[true; 256]);
            let place_of = |doc: DocId| segment.places[doc as usize];
            for run in docs.chunk_by(|&left, &right| place_of(left) == place_of(right)) {
                let by_traits = by_place.entry(place_of(run[0])).or_insert_with(|| vec![0; TRAITS]);
                run.iter().for_each(|&doc| by_traits[usize::from(segment.traits[doc as usize])] += 1);
            }
        }
    }

    let mut counts = Vec::new();
    for (place, by_traits) in by_place {
        for (&harness, &kind) in Harness::ALL.iter().flat_map(|it| Kind::ALL.iter().map(move |kind| (it, kind))) {
            let rows = Role::ALL.iter().map(|&role| u64::from(by_traits[schema::traits(kind, role, harness)])).sum();
            counts.extend((rows > 0).then_some(Count { place, harness, kind, rows }));
        }
    }
    Ok(counts)
}
