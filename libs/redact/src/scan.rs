//! The keyword pass, and the merging of what the rules find.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::Regex;

use crate::rules::{Matcher, RULES};
use crate::{CUSTOM_KIND, Finding, marker};

/// One occurrence of a rule's keyword, in any letter case.
pub(crate) struct Hit<'a> {
    pub text: &'a [u8],
    pub keyword: &'static str,
    pub start: usize,
    pub end: usize,
    /// The rule's hits before this place are skipped. A rule that reads an unbounded stretch and finds nothing moves
    /// it on, which keeps the time linear.
    pub resume: usize,
}

struct Keywords {
    automaton: AhoCorasick,
    /// For each of the automaton's patterns: its rule's index, and the keyword.
    owners: Vec<(usize, &'static str)>,
}

static KEYWORDS: LazyLock<Keywords> = LazyLock::new(|| {
    let owners: Vec<_> = RULES
        .iter()
        .enumerate()
        .flat_map(|(index, rule)| rule.keywords.iter().map(move |&keyword| (index, keyword)))
        .collect();
    let automaton = AhoCorasick::builder()
        .ascii_case_insensitive(true)
        .kind(Some(AhoCorasickKind::DFA))
        .build(owners.iter().map(|(_, keyword)| keyword))
        .expect("a few hundred short keywords fit an automaton");
    Keywords { automaton, owners }
});

/// Where candidates overlap, the lowest rank names the kind.
struct Candidate {
    rank: usize,
    range: Range<usize>,
}

pub(crate) fn find(text: &str, user_patterns: &[Regex]) -> Vec<Finding> {
    let mut candidates = built_in_candidates(text);
    for pattern in user_patterns.iter().filter(|pattern| pattern.is_match(text)) {
        for captures in pattern.captures_iter(text) {
            let found = captures.name("secret").or(captures.get(0));
            candidates.extend(found.map(|found| Candidate { rank: RULES.len(), range: found.range() }));
        }
    }
    if candidates.is_empty() {
        return Vec::new();
    }
    outside_markers(text, merge(candidates))
}

fn built_in_candidates(text: &str) -> Vec<Candidate> {
    let keywords = &*KEYWORDS;
    let mut resume = [0; RULES.len()];
    let mut candidates = Vec::new();
    for found in keywords.automaton.find_overlapping_iter(text) {
        let (rank, keyword) = keywords.owners[found.pattern().as_usize()];
        if found.start() < resume[rank] {
            continue;
        }
        let mut hit = Hit { text: text.as_bytes(), keyword, start: found.start(), end: found.end(), resume: 0 };
        let secret = match &RULES[rank].matcher {
            Matcher::Token(shape) => shape.find(&mut hit),
            Matcher::Context(find) => find(&mut hit),
        };
        resume[rank] = hit.resume;
        if let Some(secret) = secret {
            resume[rank] = secret.end;
            let range = text.floor_char_boundary(secret.start)..text.ceil_char_boundary(secret.end);
            candidates.push(Candidate { rank, range });
        }
    }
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
        let kind = RULES.get(rank).map_or(CUSTOM_KIND, |rule| rule.kind);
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
