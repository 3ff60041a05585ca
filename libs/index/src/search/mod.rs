//! Runs a query over the segments, best tier first, and stops when the page is certain.
//!
//! This walks tantivy's postings itself. Its block-WAND sums scores in an order that depends on the page size, and
//! prunes on bounds that hold only for each segment's own average length; either would make pages overlap.

mod blocks;
mod collector;
mod counts;
mod cursors;
mod filter;
mod overlap;
mod plan;
mod scan;
mod scorer;
mod segment;
mod terms;
mod tools;

use relic_proto::api::Sort;

use self::collector::{Band, Collector};
pub use self::counts::{Count, count};
use self::filter::RowFilter;
pub use self::overlap::overlaps;
use self::plan::Plan;
use self::scan::{Pass, Scan};
pub use self::segment::Segment;
use self::terms::Terms;
pub use self::tools::{ToolCount, count_tools};
use crate::schema::Class;
use crate::{Error, Filter, Matches, Page, Query};

pub fn search(segments: &[Segment], query: &Query, filter: &Filter, page: &Page) -> Result<Matches, Error> {
    let has_no_terms = query.units.is_empty() && !query.is_empty();
    if has_no_terms || filter.places.is_empty() {
        return Ok(Matches::default());
    }
    let filter = RowFilter::new(filter, segments);
    let plan = Plan::new(query, segments)?;
    let by_time = page.sort == Sort::Newest || query.is_empty();
    let mut collector = Collector::new(segments, &filter, page);

    let run = |pass: Pass, class: Class, number: usize, collector: &mut Collector| {
        let segment = &segments[number];
        if !filter.may_allow(segment) || (by_time && !collector.has_room_at(segment.newest())) {
            return Ok(());
        }
        if let Some(scan) = Scan::open(Terms::new(&plan, segment, number, class), &filter, pass)? {
            if by_time { scan.collect_by_time(collector)? } else { scan.collect_by_score(collector)? }
        }
        collector.settle()
    };

    for pass in [Pass::AllTerms, Pass::AnyTerm] {
        let is_done = if by_time { !collector.is_empty() } else { collector.is_full() };
        if pass == Pass::AnyTerm && (is_done || !plan.has_partial_matches()) {
            break;
        }
        for class in Class::ALL {
            if !by_time && collector.least_score(Band::phrase(class)) == f32::INFINITY {
                break;
            }
            for number in 0..segments.len() {
                run(pass, class, number, &mut collector)?;
            }
        }
    }
    collector.into_matches(by_time)
}
