//! Enough rows to cross blocks of postings, batches and windows, against a plain reading of the same rows.

use std::cmp::Reverse;

use super::*;
use crate::Tier;

const ROWS: u64 = 10_000;
const WORDS: [&str; 7] = ["ant", "bat", "cat", "dog", "elk", "fox", "gnu"];

/// Each word is a third as common as the one before it. Rows are short, so that their lengths are stored exactly.
fn words_of(number: u64) -> Vec<&'static str> {
    let draw = |salt: u64| Key::of(&[&number.to_be_bytes(), &salt.to_be_bytes()]).0;
    let word = |salt| WORDS[(1..WORDS.len()).take_while(|&rank| draw(salt) % 3_u64.pow(rank as u32) == 0).count()];
    (1..=1 + draw(0) % 9).map(word).collect()
}

/// Each matching row with its tier and BM25 score, best first.
fn ranked(rows: &[Vec<&str>], query: &[&str]) -> Vec<(u64, Tier, f64)> {
    let average = rows.iter().map(Vec::len).sum::<usize>() as f64 / rows.len() as f64;
    let weight = |word| {
        let with = rows.iter().filter(|row| row.contains(word)).count() as f64;
        2.2 * ((rows.len() as f64 - with + 0.5) / (with + 0.5)).ln_1p()
    };
    let weights: Vec<f64> = query.iter().map(weight).collect();
    let mut ranked = Vec::new();
    for (number, row) in (0..).zip(rows).filter(|(_, row)| query.iter().any(|word| row.contains(word))) {
        let share = |(word, weight): (&&str, &f64)| {
            let frequency = row.iter().filter(|other| *other == word).count() as f64;
            weight * frequency / (frequency + 1.2 * (0.25 + 0.75 * row.len() as f64 / average))
        };
        let tier = match query.iter().all(|word| row.contains(word)) {
            true if row.windows(query.len()).any(|run| run == query) => Tier::Phrase,
            true => Tier::AllTerms,
            false => Tier::AnyTerm,
        };
        ranked.push((number, tier, query.iter().zip(&weights).map(share).sum::<f64>()));
    }
    ranked.sort_by_key(|&(number, tier, score)| (tier, Reverse((score * 1e9) as u64), Reverse(number)));
    ranked
}

#[test]
fn pruning_and_counting_agree_with_a_plain_reading() {
    let rows: Vec<Vec<&str>> = (0..ROWS).map(words_of).collect();
    let texts: Vec<String> = rows.iter().map(|words| words.join(" ")).collect();
    let place_of = |number: u64| (number / 70 % 10) as u32;
    let tool_of = |number: u64| number.is_multiple_of(3).then_some("Bash");
    let document = |(number, text)| Document { place: place_of(number), tool: tool_of(number), ..row(number, text) };
    let fixture = Fixture::new(&(0..).zip(texts.iter().map(String::as_str)).map(document).collect::<Vec<_>>());

    let all = Filter { places: (0..10).collect(), ..Filter::default() };
    let filters: [(Filter, &dyn Fn(u64) -> bool); 4] = [
        (all.clone(), &|_| true),
        (Filter { places: vec![3], ..all.clone() }, &|number| place_of(number) == 3),
        (Filter { tools: vec!["Bash".into()], ..all.clone() }, &|number| tool_of(number).is_some()),
        (Filter { since: Some(second(4321)), ..all.clone() }, &|number| number >= 4321),
    ];
    for words in [&["ant"][..], &["bat", "ant"], &["gnu", "fox"], &["ant", "gnu", "cat", "fox", "bat", "elk"]] {
        let (query, everything) = (Query::parse(&words.join(" "), &[]), ranked(&rows, words));
        for (filter, allows) in &filters {
            let expected: Vec<_> = everything.iter().filter(|it| allows(it.0)).collect();
            let hits = fixture.index.search(&query, filter, &Page { limit: 30, ..PAGE }).unwrap().hits;
            let found: Vec<_> = hits.iter().map(|hit| (hit.id.record.0, hit.tier)).collect();
            assert_eq!(found, expected.iter().take(30).map(|it| (it.0, it.1)).collect::<Vec<_>>(), "{words:?}");

            let count = |any| fixture.index.count(&query, filter, any).unwrap().iter().map(|it| it.rows).sum::<u64>();
            assert_eq!(count(true), expected.len() as u64, "{words:?}");
            assert_eq!(count(false), expected.iter().filter(|it| it.1 != Tier::AnyTerm).count() as u64, "{words:?}");
        }
    }
}
