//! Runs each rule at its keywords, and merges what the rules find.

use std::ops::Range;

use crate::keywords::KEYWORDS;
use crate::rules::{self, Matcher};
use crate::{CUSTOM_KIND, Finding, Redactor, marker};

/// One occurrence of a rule's keyword, in any letter case.
pub(crate) struct Hit<'a> {
    pub text: &'a [u8],
    pub keyword: &'static str,
    pub start: usize,
    pub end: usize,
    /// The rule's hits before this place are skipped. A rule that reads an unbounded stretch and finds nothing moves
    /// it on, which keeps the time linear.
    pub resume: usize,
    /// Secrets besides the one that the rule returns, such as a table's column. They leave `resume` where it is.
    pub others: Vec<Range<usize>>,
}

impl Hit<'_> {
    /// The letter case is the keyword's own.
    pub(crate) fn is_exact(&self) -> bool {
        &self.text[self.start..self.end] == self.keyword.as_bytes()
    }
}

/// Where candidates overlap, the lowest rank names the kind.
struct Candidate {
    rank: usize,
    range: Range<usize>,
}

pub(crate) fn find(text: &str, redactor: &Redactor) -> Vec<Finding> {
    let mut candidates = built_in_candidates(text, &redactor.skipped);
    for pattern in redactor.user_patterns.iter().filter(|pattern| pattern.is_match(text)) {
        for captures in pattern.captures_iter(text) {
            let found = captures.name("secret").or(captures.get(0));
            candidates.extend(found.map(|found| Candidate { rank: rules::COUNT, range: found.range() }));
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }
    outside_markers(text, merge(candidates))
}

fn built_in_candidates(text: &str, skipped: &[bool]) -> Vec<Candidate> {
    let mut resume = [0; rules::COUNT];
    let mut candidates = Vec::new();
    KEYWORDS.for_each(text.as_bytes(), |start, keyword| {
        let rank = keyword.rank;
        if start < resume[rank] || skipped.get(rank) == Some(&true) {
            return;
        }
        let end = start + keyword.text.len();
        let mut hit = Hit { text: text.as_bytes(), keyword: keyword.text, start, end, resume: 0, others: Vec::new() };
        let secret = match &keyword.rule.matcher {
            Matcher::Token(shape) => shape.find(&mut hit),
            Matcher::Context(find) => find(&mut hit),
        };
        resume[rank] = secret.as_ref().map_or(hit.resume, |secret| secret.end);
        for secret in secret.into_iter().chain(hit.others) {
            let range = text.floor_char_boundary(secret.start)..text.ceil_char_boundary(secret.end);
            candidates.push(Candidate { rank, range });
        }
    });
    candidates
}

/// Joins overlapping candidates, so that no part of either is left.
fn merge(mut candidates: Vec<Candidate>) -> Vec<Candidate> {
    candidates.sort_unstable_by_key(|candidate| candidate.range.start);
    candidates.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
            kept.rank = kept.rank.min(next.rank);
        }
        overlaps
    });
    candidates
}

/// Cuts markers out of the candidates: a pattern such as `[A-Z]{8}` must not eat them.
fn outside_markers(text: &str, candidates: Vec<Candidate>) -> Vec<Finding> {
    let markers: Vec<_> = marker::ranges(text.as_bytes()).collect();
    let mut findings = Vec::new();
    for Candidate { rank, mut range } in candidates {
        let kind = rules::all().nth(rank).map_or(CUSTOM_KIND, |rule| rule.kind);
        let first = markers.partition_point(|marker| marker.end <= range.start);
        for marker in markers[first..].iter().take_while(|marker| marker.start < range.end) {
            findings.push(Finding { kind, range: range.start..marker.start });
            range.start = marker.end;
        }
        findings.push(Finding { kind, range });
    }
    findings.retain(|finding| !finding.range.is_empty());
    findings
}
