//! Whether an output holds the same error as a pasted one, whatever its paths, numbers and hashes.

use std::collections::{BTreeSet, HashSet};

use super::output;

const KEY_LINES: usize = 4;
/// The share of the telling lines that an output must have.
const ALIKE: f32 = 0.65;
/// How much the rest of the paste counts. It only orders failures that are alike.
const CONTEXT: f32 = 0.1;
/// Words that unrelated errors share.
const COMMON: &[&str] = &[
    "error",
    "errors",
    "err",
    "fatal",
    "failed",
    "fail",
    "failure",
    "exception",
    "thread",
    "main",
    "panicked",
    "test",
    "tests",
    "assert",
    "assertion",
    "assertionerror",
    "npm",
    "bash",
    "zsh",
    "sh",
    "line",
    "the",
    "an",
    "at",
    "in",
    "on",
    "of",
    "to",
    "for",
    "is",
    "was",
    "with",
    "and",
    "or",
    "not",
    "no",
    "from",
];

pub struct Sought {
    /// The words of each telling line.
    lines: Vec<BTreeSet<String>>,
    all_words: BTreeSet<String>,
    /// Unset when the paste is nothing but paths and numbers, which then have to count.
    drops_particulars: bool,
    /// What to ask the index.
    pub query: String,
}

pub struct Resemblance {
    pub likeness: f32,
    /// The lines of the output that match.
    pub lines: Vec<String>,
}

impl Sought {
    /// Prepares a pasted error for comparison. It is `None` if `error` has no word.
    pub fn new(error: &str) -> Option<Self> {
        let error = relic_index::strip_escapes(error);
        let telling = output::telling_lines(&error, KEY_LINES);
        let is_specific = |word: &str| !COMMON.contains(&word.to_lowercase().as_str());
        let drops_particulars = telling.iter().any(|line| words(line, true).any(is_specific));
        let mut lines: Vec<BTreeSet<String>> = telling.iter().map(|line| terms(line, drops_particulars)).collect();
        lines.retain(|terms| !terms.is_empty());
        let query = telling.iter().flat_map(|line| words(line, drops_particulars)).collect::<Vec<_>>().join(" ");
        (!lines.is_empty()).then(|| Self { lines, all_words: terms(&error, false), drops_particulars, query })
    }

    /// How closely `output` resembles the error, or `None` if it is not alike.
    pub fn resemblance(&self, output: &str) -> Option<Resemblance> {
        // For each telling line, the most of it that one line of the output holds.
        let mut best: Vec<(f32, String)> = vec![(0.0, String::new()); self.lines.len()];
        let lines: Vec<&str> = output::lines(output).collect();
        for (number, line) in lines.iter().enumerate() {
            let next = lines.get(number + 1).filter(|_| line.ends_with(':'));
            let line = next.map_or_else(|| (*line).to_owned(), |next| format!("{line} {next}"));
            let lower_case = line.to_lowercase();
            for (sought, best) in self.lines.iter().zip(&mut best) {
                // Splitting a line into words costs far more than this bound.
                if weight(sought.iter().filter(|term| lower_case.contains(*term))) <= best.0 {
                    continue;
                }
                let shared = weight(sought.intersection(&terms(&line, self.drops_particulars)));
                if shared > best.0 {
                    *best = (shared, line.clone());
                }
            }
        }
        let weights: Vec<f32> = self.lines.iter().map(|line| weight(line.iter())).collect();
        let of_all = best.iter().map(|(shared, _)| shared).sum::<f32>() / weights.iter().sum::<f32>();
        // The first error of several is often the cause of the others, and is enough if it is distinctive.
        let of_first = if weights[0] >= 3.0 { 0.8 * best[0].0 / weights[0] } else { 0.0 };
        let share = of_all.max(of_first);
        if share < ALIKE {
            return None;
        }
        let lower_case = output.to_lowercase();
        let context = self.all_words.iter().filter(|term| lower_case.contains(*term)).count() as f32;
        let likeness = (1.0 - CONTEXT) * share + CONTEXT * context / self.all_words.len().max(1) as f32;
        let mut seen = HashSet::new();
        let matching = best.into_iter().zip(weights).filter(|((shared, _), weight)| *shared >= weight / 2.0);
        let lines = matching.map(|((_, line), _)| line).filter(|line| seen.insert(line.clone())).collect();
        Some(Resemblance { likeness: (likeness * 100.0).round() / 100.0, lines })
    }
}

fn weight<'a>(terms: impl Iterator<Item = &'a String>) -> f32 {
    let of = |term: &String| match term {
        _ if COMMON.contains(&term.as_str()) => 0.2,
        // A code, such as E0308, or an exception's class.
        _ if term.ends_with(|last: char| last.is_ascii_digit()) || term.ends_with("error") => 2.0,
        _ => 1.0,
    };
    terms.map(of).sum()
}

/// Words in lower case. Scripts without spaces give pairs of characters.
fn terms(text: &str, drops_particulars: bool) -> BTreeSet<String> {
    let mut terms = BTreeSet::new();
    for word in words(text, drops_particulars).map(str::to_lowercase) {
        let characters: Vec<char> = word.chars().collect();
        if characters.len() > 2 && characters.iter().any(|&character| character >= '\u{e00}') {
            terms.extend(characters.windows(2).map(String::from_iter));
        } else {
            terms.insert(word);
        }
    }
    terms
}

fn words(text: &str, drops_particulars: bool) -> impl Iterator<Item = &str> {
    // Thai tone marks are not alphanumeric.
    let is_break = |character: char| {
        !character.is_alphanumeric() && character != '_' && !('\u{e00}'..='\u{eff}').contains(&character)
    };
    // `tests/a.py::test_total` is a path and a name.
    let pieces = text.split_whitespace().flat_map(|piece| piece.split("::"));
    let pieces = pieces.filter(move |piece| !(drops_particulars && is_particular(piece)));
    let words = pieces.flat_map(move |piece| piece.split(is_break)).filter(|word| !word.is_empty());
    words.filter(move |word| !(drops_particulars && (word.len() == 1 || is_number_or_hash(word))))
}

/// A path, a place in a file or a UUID.
fn is_particular(piece: &str) -> bool {
    let is_place = piece
        .split_once([':', '('])
        .is_some_and(|(file, rest)| file.contains('.') && rest.starts_with(|first: char| first.is_ascii_digit()));
    let is_uuid = piece.split('-').filter(|group| group.len() == 4 && is_hex(group)).count() >= 3;
    piece.contains(['/', '\\']) || is_place || is_uuid
}

fn is_number_or_hash(word: &str) -> bool {
    let is_hash = word.len() >= 7 && is_hex(word) && word.contains(|digit: char| digit.is_ascii_digit());
    word.starts_with(|first: char| first.is_ascii_digit()) || is_hash
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn particulars_may_differ_and_the_cause_may_not() {
        let rustc = |cause: &str| format!("{cause}\n --> src/a.rs:4:5\nerror: could not compile `shop` due to 1 error");
        let python = |cause: &str| format!("Traceback (most recent call last):\n  File \"/a/b.py\", line 3\n{cause}");
        let panic = |cause: &str| format!("thread 'main' panicked at src/a.rs:1:2:\n{cause}");
        for (pasted, output, is_alike) in [
            (rustc("error[E0308]: mismatched types"), "\x20error[E0308]: mismatched types".into(), true),
            (rustc("error[E0308]: mismatched types"), rustc("error[E0425]: cannot find value"), false),
            (python("ImportError: No module named 'a1'"), python("KeyError: 'module'"), false),
            (python("ImportError: No module named 'yaml'"), python("ImportError: No module named 'toml'"), true),
            (panic("no config"), panic("index out of bounds"), false),
            ("fatal: bad object 3f2b8c1e in /a/b".into(), "fatal: bad object a9d0e77 in /c".into(), true),
            ("connection refused".into(), "connection made\nrequest refused".into(), false),
            ("เชื่อมต่อฐานข้อมูลไม่ได้".into(), "ผิดพลาด: เชื่อมต่อฐานข้อมูลไม่ได้แล้ว".into(), true),
            ("error 403".into(), "error 504".into(), false),
        ] {
            let output: String = output;
            assert_eq!(Sought::new(&pasted).unwrap().resemblance(&output).is_some(), is_alike, "{pasted} / {output}");
        }
        assert!(Sought::new("?!").is_none());
    }
}
