//! Counts each tool's calls and failures from the tags alone.

use std::collections::BTreeMap;

use relic_proto::ids::RowId;
use relic_proto::{Harness, Kind, Role};
use tantivy::DocId;
use tantivy::schema::IndexRecordOption;

use super::Segment;
use super::blocks::Blocks;
use super::filter::RowFilter;
use crate::schema::{self, TOOL_PREFIX, TRAITS, Tag};
use crate::{Error, Filter};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ToolCount {
    /// In lower case.
    pub tool: String,
    /// One of the calls, whose row has the name as it is spelled.
    pub example: RowId,
    pub calls: u64,
    pub failures: u64,
}

/// The origins of a tool's rows, so that a fork's copies count once.
#[derive(Default)]
struct Tally {
    example: Option<RowId>,
    calls: Vec<u64>,
    failures: Vec<u64>,
}

/// The tools that were called, by name.
pub fn count_tools(segments: &[Segment], filter: &Filter) -> Result<Vec<ToolCount>, Error> {
    let filter = RowFilter::new(filter, segments);
    let mut is_call = vec![false; TRAITS];
    for &harness in Harness::ALL {
        Role::ALL.iter().for_each(|&role| is_call[schema::traits(Kind::ToolCall, role, harness)] = true);
    }

    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    for segment in segments.iter().filter(|segment| filter.may_allow(segment)) {
        let errors = segment.blocks_of(Tag::Error)?.map(Blocks::into_rows).unwrap_or_default();
        let mut terms = segment.tags.terms().range().ge(TOOL_PREFIX).into_stream()?;
        while terms.advance() {
            let Some(tool) = terms.key().strip_prefix(TOOL_PREFIX.as_bytes()) else { break };
            let tally = tallies.entry(String::from_utf8_lossy(tool).into_owned()).or_default();
            let blocks = || segment.tags.read_block_postings_from_terminfo(terms.value(), IndexRecordOption::Basic);
            let allowed = |mut docs: Vec<DocId>, are_calls: bool| {
                filter.tag_cursor(segment)?.narrow(&mut docs);
                let (mut kept, mut count) = (vec![0; docs.len()], 0);
                filter.each_allowed(segment, &docs, |_, rows| {
                    for &(doc, traits) in rows {
                        kept[count] = doc;
                        count += usize::from(is_call[traits] == are_calls);
                    }
                });
                kept.truncate(count);
                Ok::<_, Error>(kept)
            };
            let calls = allowed(Blocks(blocks()?).into_rows(), true)?;
            tally.example = tally.example.or_else(|| calls.first().map(|&doc| segment.id(doc)));
            add_origins(&mut tally.calls, segment, &calls);
            add_origins(&mut tally.failures, segment, &allowed(Blocks(blocks()?).narrow(&errors), false)?);
        }
    }
    let count = |(tool, Tally { example, calls, failures })| {
        Some(ToolCount { tool, example: example?, calls: distinct(calls), failures: distinct(failures) })
    };
    Ok(tallies.into_iter().filter_map(count).collect())
}

fn add_origins(origins: &mut Vec<u64>, segment: &Segment, docs: &[DocId]) {
    let known = origins.len();
    origins.resize(known + docs.len(), 0);
    segment.origin.get_vals(docs, &mut origins[known..]);
}

fn distinct(mut origins: Vec<u64>) -> u64 {
    origins.sort_unstable();
    origins.dedup();
    origins.len() as u64
}
