//! `<!-- relic-lint-allow: secret, workflow -->` says that a finding is intended.

use pulldown_cmark::{Event, Tag};

use super::{Check, Finding};
use crate::text::LineIndex;
use crate::{markdown, read_text};

const MARKER: &str = "<!-- relic-lint-allow:";

/// A marker covers its own section, so that it does not hide a real secret added elsewhere.
pub(super) fn is_allowed(finding: &Finding) -> bool {
    let Some(text) = read_text(&finding.path).ok().filter(|text| text.contains(MARKER)) else { return false };
    let lines = LineIndex::new(&text);
    let headings = markdown::events(&text).filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let headings: Vec<_> = headings.map(|(_, range)| lines.line_at(range.start)).collect();
    let section = |line: usize| headings.partition_point(|&heading| heading <= line);
    let is_of_whole_file = matches!(
        finding.check,
        Check::TooLong | Check::HiddenFile | Check::UnmatchedPaths | Check::LocalNotIgnored | Check::PastCut
    );
    text.match_indices(MARKER).any(|(at, _)| {
        let names = text[at + MARKER.len()..].split_once("-->").map_or("", |(names, _)| names);
        names.split([',', ' ']).any(|name| name == <&str>::from(finding.check))
            && (is_of_whole_file || section(lines.line_at(at)) == section(finding.line))
    })
}
