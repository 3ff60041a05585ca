//! One pass over the codes. A row is scored from its bytes only if it passes the filter and its bound reaches the page.

mod collector;
mod filter;

use self::collector::Collector;
use self::filter::{Allowed, RowFilter};
use crate::codes::BLOCK;
use crate::quantize::Query;
use crate::segment::Part;
use crate::{Filter, Matches, Page};

/// This many rows that pass the filter are scored whatever their bounds, so that a narrow search misses nothing.
const ALWAYS_SCORED: usize = 2000;
/// Rows are chosen from this many blocks and then scored together, so that their waits for memory overlap.
const BLOCKS_AT_ONCE: usize = 16;

pub fn search(parts: &[Part], query: &Query, filter: &Filter, page: &Page) -> Matches {
    let filter = RowFilter::new(filter);
    // The newest first: they are the likeliest answers, and a good answer spares the scoring of others.
    let allowed: Vec<Allowed> = parts.iter().rev().filter_map(|part| filter.apply(part)).collect();
    let mut collector = Collector::new(&allowed, page);
    for rows in &allowed {
        pulp::Arch::new().dispatch(Scan { rows, query, collector: &mut collector });
    }
    collector.into_matches(query)
}

struct Scan<'a, 'b> {
    rows: &'a Allowed<'a>,
    query: &'a Query,
    collector: &'a mut Collector<'b>,
}

impl pulp::WithSimd for Scan<'_, '_> {
    type Output = ();

    /// What is inlined here is compiled once for each instruction set.
    #[inline(always)]
    fn with_simd<S: pulp::Simd>(self, _: S) {
        let Self { rows, query, collector } = self;
        let segment = &*rows.part.segment;
        let bounds = segment.codes.bounds(query);
        let blocks = segment.owners.len().div_ceil(BLOCK);
        let (mut chosen, mut cosines, mut last_row) = (Vec::new(), Vec::new(), usize::MAX);
        for first in (0..blocks).step_by(BLOCKS_AT_ONCE) {
            let floor = if collector.offered() < ALWAYS_SCORED { f32::NEG_INFINITY } else { collector.floor() };
            for block in first..blocks.min(first + BLOCKS_AT_ONCE) {
                let mut lanes = 0_u64;
                for (lane, &bound) in bounds.of_block(block).iter().enumerate() {
                    lanes |= u64::from(bound >= floor) << lane;
                }
                while lanes != 0
                    && let Some(&row) = segment.owners.get(block * BLOCK + lanes.trailing_zeros() as usize)
                {
                    lanes &= lanes - 1;
                    let row = row as usize;
                    if row != last_row && rows.contains(row) {
                        chosen.push(row);
                    }
                    last_row = row;
                }
            }
            for &row in &chosen {
                cosines.push(segment.nearest(row, query).cosine);
            }
            for (row, cosine) in chosen.drain(..).zip(cosines.drain(..)) {
                collector.offer(&segment.rows[row], cosine);
            }
        }
    }
}
