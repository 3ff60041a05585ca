//! Finds the sentence in which the model said why something failed. A guess is not a cause.

use relic_proto::api::Excerpt;

use crate::query::recall::excerpts::cut;

pub const READ_CHARS: usize = 1500;
const SENTENCE_CHARS: usize = 200;

#[rustfmt::skip]
const STATES: &[&str] = &[
    "because", "caused by", "due to", "root cause", "the cause is", "the problem is", "the issue is", "the problem was",
    "the issue was", "เพราะ", "สาเหตุคือ", "เนื่องจาก", "因为", "原因是", "由于",
];
#[rustfmt::skip]
const GUESSES: &[&str] = &[
    "might", "may be", "maybe", "perhaps", "probably", "likely", "could be", "whether", "let me", "i'll", "?", "อาจ",
    "น่าจะ", "可能", "也许",
];

pub fn stated_in(words: Excerpt) -> Option<Excerpt> {
    let sentences = words.text.lines().flat_map(|line| line.split(". ")).flat_map(|part| part.split('。'));
    let mut stating = sentences.map(str::trim).filter(|sentence| {
        let sentence = sentence.to_lowercase();
        STATES.iter().any(|cue| sentence.contains(cue)) && !GUESSES.iter().any(|cue| sentence.contains(cue))
    });
    let sentence = without_imports(stating.next()?.trim_end_matches(['.', ':']));
    Some(Excerpt { text: cut(&sentence, SENTENCE_CHARS), ..words })
}

/// Pasted into CLAUDE.md, `@path` would import a file, after any kind of space or markup.
fn without_imports(sentence: &str) -> String {
    let mut safe = String::new();
    for character in sentence.chars() {
        if character == '@' && !safe.ends_with(|last: char| last.is_alphanumeric() || last == '\\') {
            safe.push('\\');
        }
        safe.push(character);
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_imports_nothing() {
        assert_eq!(
            without_imports("@a.md, 因为\u{3000}@b.md\t@c.md *@d.md* \\@e.md of ada@example.com"),
            "\\@a.md, 因为\u{3000}\\@b.md\t\\@c.md *\\@d.md* \\@e.md of ada@example.com"
        );
    }
}
