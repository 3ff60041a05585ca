//! A query with what the index knows of its terms: where they are, and what each is worth.

use std::collections::BTreeSet;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::TermInfo;

use super::Segment;
use crate::query::{Term, TermId};
use crate::schema::Class;
use crate::tokenizer::{self, TokenKind};
use crate::{Error, Query};

/// BM25's saturation and length normalisation.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// Only the rarest terms of a long query are scored.
const MAX_SCORED_WORDS: usize = 32;
const MAX_SCORED_GRAMS: usize = 64;
/// Abbreviated hashes are looked up in this many units, and may each stand for this many hashes.
const MAX_HASH_PREFIXES: usize = 8;
const MAX_HASHES: usize = 16;

/// A word yields several grams, which together should not outweigh it.
fn kind_weight(kind: TokenKind) -> f32 {
    match kind {
        TokenKind::Word | TokenKind::Whole => 1.0,
        TokenKind::Trigram => 0.33,
        TokenKind::Bigram | TokenKind::Unigram => 0.5,
    }
}

/// The ways in which a row can hold a unit. Each needs all of its terms, which come rarest first.
pub type Spellings = Vec<Vec<TermId>>;

pub struct Plan {
    pub query: Query,
    /// By segment and class: the terms that it has.
    pub locations: Vec<[Vec<(TermId, TermInfo)>; 2]>,
    /// Terms with the most that each can add to a score, least first.
    pub scored: Vec<(TermId, f32)>,
    /// The sum of their weights, and of those of the sought terms that no row has.
    pub full_weight: f32,
    /// The distinct units, rarest first.
    pub all_units: Vec<Spellings>,
    /// Those of them that were in quotes.
    pub required_units: Vec<Spellings>,
    /// By class and tantivy's code for a row's length: the frequency at which a term earns half its weight.
    pub half_frequencies: [[f32; 256]; 2],
}

impl Plan {
    pub fn new(query: &Query, segments: &[Segment]) -> Result<Self, Error> {
        let mut query = query.clone();
        expand_hashes(&mut query, segments)?;

        let mut rows_with = vec![0_u64; query.terms.len()];
        let mut locations = Vec::with_capacity(segments.len());
        for segment in segments {
            let located = [locate(&query, segment, Class::Prose)?, locate(&query, segment, Class::Output)?];
            for (id, info) in located.iter().flatten() {
                rows_with[*id] += u64::from(info.doc_freq);
            }
            locations.push(located);
        }

        let rows: u64 = segments.iter().flat_map(|segment| segment.rows).sum();
        let required = query.required.iter().flat_map(Clone::clone);
        let scored = weigh(&query, &rows_with, rows);
        let absent = query.terms.iter().zip(&rows_with).filter(|&(term, &count)| term.is_sought && count == 0);
        let absent_weights = absent.map(|(term, _)| weight(term, 0, rows));
        Ok(Self {
            full_weight: scored.iter().map(|&(_, weight)| weight).chain(absent_weights).sum(),
            scored,
            all_units: spell(&query, 0..query.units.len(), &rows_with),
            required_units: spell(&query, required, &rows_with),
            half_frequencies: Class::ALL.map(|class| half_frequencies(segments, class)),
            locations,
            query,
        })
    }

    /// Whether a row could match without having all terms.
    pub fn has_partial_matches(&self) -> bool {
        let is_one_term = matches!(&self.all_units[..], [unit] if unit.iter().all(|terms| terms.len() == 1));
        !is_one_term && self.required_units.len() < self.all_units.len()
    }
}

fn locate(query: &Query, segment: &Segment, class: Class) -> Result<Vec<(TermId, TermInfo)>, Error> {
    let mut located = Vec::new();
    for (id, term) in query.terms.iter().enumerate() {
        let dictionary = segment.text(class, term.kind.is_gram()).terms();
        located.extend(dictionary.get(term.text.as_bytes())?.map(|info| (id, info)));
    }
    Ok(located)
}

/// Lets an abbreviated hash stand for the indexed hashes that begin with it.
fn expand_hashes(query: &mut Query, segments: &[Segment]) -> Result<(), Error> {
    let sought = query.units.iter_mut().map(|unit| (unit, true));
    let excluded = query.excluded.iter_mut().flatten().map(|unit| (unit, false));
    let prefixes = sought.chain(excluded).filter(|(unit, _)| tokenizer::is_hash_prefix(&unit.text));
    for (unit, is_sought) in prefixes.take(MAX_HASH_PREFIXES) {
        let prefix = unit.text.to_ascii_lowercase();
        let mut hashes = BTreeSet::new();
        for (segment, class) in segments.iter().flat_map(|segment| Class::ALL.map(|class| (segment, class))) {
            let words = segment.text(class, false);
            let mut terms = words.terms().range().gt(&prefix).lt(format!("{prefix}g")).into_stream()?;
            for _ in 0..MAX_HASHES * 16 {
                let Some((term, _)) = terms.next() else { break };
                hashes.extend(str::from_utf8(term).ok().filter(|term| tokenizer::is_hash(term)).map(str::to_owned));
            }
        }
        for text in hashes.into_iter().take(MAX_HASHES) {
            unit.wholes.push(query.terms.len());
            query.terms.push(Term { text, kind: TokenKind::Whole, is_sought });
        }
    }
    Ok(())
}

fn weigh(query: &Query, rows_with: &[u64], rows: u64) -> Vec<(TermId, f32)> {
    let mut present: Vec<TermId> =
        (0..query.terms.len()).filter(|&id| query.terms[id].is_sought && rows_with[id] > 0).collect();
    present.sort_by_key(|&id| rows_with[id]);
    let (grams, words): (Vec<TermId>, Vec<TermId>) =
        present.into_iter().partition(|&id| query.terms[id].kind.is_gram());
    let rarest = words.into_iter().take(MAX_SCORED_WORDS).chain(grams.into_iter().take(MAX_SCORED_GRAMS));
    let mut scored: Vec<(TermId, f32)> = rarest.map(|id| (id, weight(&query.terms[id], rows_with[id], rows))).collect();
    scored.sort_by(|left, right| left.1.total_cmp(&right.1));
    scored
}

fn weight(term: &Term, rows_with: u64, rows: u64) -> f32 {
    let odds = (rows.saturating_sub(rows_with) as f32 + 0.5) / (rows_with as f32 + 0.5);
    odds.ln_1p() * (K1 + 1.0) * kind_weight(term.kind)
}

fn spell(query: &Query, units: impl Iterator<Item = usize>, rows_with: &[u64]) -> Vec<Spellings> {
    let spell_unit = |number: usize| {
        let unit = &query.units[number];
        let mut spellings = vec![unit.words.clone(), unit.grams.clone()];
        spellings.extend(unit.wholes.iter().map(|&whole| vec![whole]));
        spellings.retain(|terms| !terms.is_empty());
        for terms in &mut spellings {
            terms.sort_by_key(|&id| (rows_with[id], id));
            terms.dedup();
        }
        (spellings.iter().map(|terms| rows_with[terms[0]]).sum(), spellings)
    };
    let distinct: BTreeSet<(u64, Spellings)> = units.map(spell_unit).collect();
    distinct.into_iter().map(|(_, spellings)| spellings).collect()
}

fn half_frequencies(segments: &[Segment], class: Class) -> [f32; 256] {
    let rows: u64 = segments.iter().map(|segment| segment.rows[class as usize]).sum();
    let words: u64 = segments.iter().map(|segment| segment.words[class as usize]).sum();
    let average_length = words.max(1) as f32 / rows.max(1) as f32;
    std::array::from_fn(|code| {
        K1 * (1.0 - B + B * FieldNormReader::id_to_fieldnorm(code as u8) as f32 / average_length)
    })
}
