//! Searches, drawn from the distributions that the text is drawn from.

use fastrand::Rng;

use crate::clock::{DAY, Time, YEAR, YEAR_START};
use crate::project::Project;
use crate::random::{pick, zipf};
use crate::vocabulary::{Language, STOP_WORDS, Vocabulary};

const CLASSES: [&str; 9] =
    ["common word", "rare word", "identifier", "several words", "phrase", "question", "thai", "chinese", "filtered"];
const QUESTIONS: [&str; 4] = [
    "how did we fix the _ _ in the _",
    "why does the _ fail when there is no _ for this _",
    "what was the reason that we changed _ to _",
    "where is the code that can _ a _ from the _ and _ it",
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Query {
    pub class: &'static str,
    pub text: String,
    /// Parameters of `/search`.
    pub filters: Vec<(&'static str, String)>,
}

/// The classes take turns.
pub fn draw(vocabulary: &Vocabulary, rng: &mut Rng, number: usize) -> Query {
    let class = CLASSES[number % CLASSES.len()];
    let mut text = String::new();
    match class {
        "common word" => vocabulary.word(STOP_WORDS + zipf(rng, 200) as u64, &mut text),
        "rare word" => vocabulary.word(rng.u64(2000..16_000), &mut text),
        "identifier" => text = vocabulary.identifier(None, zipf(rng, 2000) as u64),
        "several words" => text = fill(vocabulary, rng.fork(), ["_ _", "_ _ _", "_ _ _ _"][rng.usize(..3)]),
        "phrase" => {
            vocabulary.phrase(zipf(rng, 2000) as u64, Language::English, &mut text);
            text = format!("\"{text}\"");
        }
        "question" => text = fill(vocabulary, rng.fork(), QUESTIONS[rng.usize(..QUESTIONS.len())]),
        "thai" => vocabulary.phrase(zipf(rng, 250) as u64, Language::Thai, &mut text),
        "chinese" => vocabulary.phrase(zipf(rng, 250) as u64, Language::Chinese, &mut text),
        _ => text = fill(vocabulary, rng.fork(), ["_", "_ _"][rng.usize(..2)]),
    }
    Query { class, text, filters: if class == "filtered" { filters(vocabulary, rng) } else { Vec::new() } }
}

/// Puts a word that is no stop word in each blank.
fn fill(vocabulary: &Vocabulary, mut rng: Rng, form: &str) -> String {
    let mut text = String::new();
    for letter in form.chars() {
        match letter {
            '_' => vocabulary.word(STOP_WORDS + rng.u64(..50) + zipf(&mut rng, 2000) as u64, &mut text),
            _ => text.push(letter),
        }
    }
    text
}

fn filters(vocabulary: &Vocabulary, rng: &mut Rng) -> Vec<(&'static str, String)> {
    let project = ("project", Project::any(vocabulary, rng).name);
    let since = ("since", Time(YEAR_START + YEAR - rng.u64(7..120) * DAY).date());
    let mut one_of = |name, values: &[&str]| vec![(name, (*pick(rng, values)).to_owned())];
    let choices = [
        one_of("kind", &["text", "tool_call", "tool_result"]),
        one_of("role", &["user", "assistant"]),
        one_of("tool", &["Bash", "Read", "Edit"]),
        one_of("harness", &["claude", "codex"]),
        vec![project.clone()],
        vec![since.clone()],
        vec![project, since],
    ];
    pick(rng, &choices).clone()
}
