//! Counts each tool's calls and failures from the tags alone.

use std::collections::BTreeMap;

use relic_proto::ids::RowId;
use relic_proto::{Kind, Role};
use tantivy::DocId;
use tantivy::schema::IndexRecordOption;

use super::Segment;
use super::blocks::Blocks;
use super::filter::RowFilter;
use crate::schema::{self, TOOL_PREFIX, Tag};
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
    let mut is_call = [false; 256];
    Role::ALL.iter().for_each(|&role| is_call[schema::traits(Kind::ToolCall, role)] = true);
    let is_no_call = is_call.map(|is_call| !is_call);

    let mut tallies: BTreeMap<String, Tally> = BTreeMap::new();
    for segment in segments.iter().filter(|segment| filter.may_allow(segment)) {
        let errors = segment.blocks_of(Tag::Error)?.map(Blocks::into_rows).unwrap_or_default();
        let mut terms = segment.tags.terms().range().ge(TOOL_PREFIX).into_stream()?;
        while terms.advance() {
            let Some(tool) = terms.key().strip_prefix(TOOL_PREFIX.as_bytes()) else { break };
            let tally = tallies.entry(String::from_utf8_lossy(tool).into_owned()).or_default();
            let blocks = || segment.tags.read_block_postings_from_terminfo(terms.value(), IndexRecordOption::Basic);
            let allowed = |mut docs: Vec<DocId>, traits| {
                filter.tag_cursor(segment)?.narrow(&mut docs);
                filter.narrow(segment, &mut docs, traits);
                Ok::<_, Error>(docs)
            };
            let calls = allowed(Blocks(blocks()?).into_rows(), &is_call)?;
            tally.example = tally.example.or_else(|| calls.first().map(|&doc| segment.id(doc)));
            add_origins(&mut tally.calls, segment, &calls);
            add_origins(&mut tally.failures, segment, &allowed(Blocks(blocks()?).narrow(&errors), &is_no_call)?);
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

/// Origins are hashes and few repeat, so only those that meet in a table of bits need sorting.
fn distinct(mut origins: Vec<u64>) -> u64 {
    let slots = (origins.len() * 8).next_power_of_two().max(64);
    let place = |origin: u64| ((origin as usize & (slots - 1)) / 64, 1_u64 << (origin % 64));
    let mut seen_once_and_twice = vec![[0_u64; 2]; slots / 64];
    for (word, bit) in origins.iter().copied().map(place) {
        let [once, twice] = &mut seen_once_and_twice[word];
        *twice |= *once & bit;
        *once |= bit;
    }
    let all = origins.len();
    origins.retain(|&origin| seen_once_and_twice[place(origin).0][1] & place(origin).1 != 0);
    origins.sort_unstable();
    (all - origins.windows(2).filter(|pair| pair[0] == pair[1]).count()) as u64
}

#[cfg(test)]
mod tests {
    use relic_proto::ids::Key;

    #[test]
    fn repeats_count_once_and_chance_meetings_apart() {
        let origins = (0..5000_u64).map(|number| Key::of(&[&(number % 3001).to_be_bytes()]).0).collect();
        assert_eq!([super::distinct(origins), super::distinct(Vec::new())], [3001, 0]);
    }
}
