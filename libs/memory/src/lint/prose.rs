//! Finds rules and workflows in Markdown.

use pulldown_cmark::{Event, Tag, TagEnd};

use crate::markdown;
use crate::text::LineIndex;

/// `/init` starts every `CLAUDE.md` with it.
const BOILERPLATE: &str = "this file provides guidance to";
const MIN_STEPS: usize = 4;
const SEQUENCE_WORDS: [&str; 7] = ["first", "then", "next", "finally", "after", "once", "wait"];
const STANDING_WORDS: [&str; 10] = ["always", "never", "no", "don't", "do", "prefer", "avoid", "use", "keep", "all"];
const ACTIONS: [&str; 24] = [
    "run", "open", "create", "add", "update", "bump", "commit", "push", "tag", "merge", "deploy", "build", "install",
    "verify", "check", "publish", "start", "restart", "copy", "edit", "write", "register", "test", "set",
];
const PROCESS_HEADINGS: [&str; 12] = [
    "workflow",
    "step",
    "how to",
    "procedure",
    "process",
    "releas",
    "deploy",
    "adding",
    "creating",
    "runbook",
    "步骤",
    "ขั้นตอน",
];

pub struct Rule {
    pub line: usize,
    /// In lower case, without markup or closing punctuation.
    pub words: String,
}

/// The list items and sentences that are long enough to be a rule, however they are wrapped.
pub fn rules(text: &str) -> Vec<Rule> {
    let lines = LineIndex::new(text);
    let (mut found, mut is_aside, mut after_break) = (Vec::<Rule>::new(), false, false);
    let mut is_open = false;
    for (event, range) in markdown::events(text) {
        match event {
            Event::Start(Tag::Heading { .. } | Tag::CodeBlock(_) | Tag::Table(_)) => is_aside = true,
            Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock | TagEnd::Table) => (is_aside, is_open) = (false, false),
            Event::Start(Tag::Item | Tag::Paragraph) | Event::HardBreak => is_open = false,
            Event::SoftBreak => after_break = true,
            Event::Text(piece) | Event::Code(piece) if !is_aside => {
                let starts_anew =
                    |rule: &Rule| rule.words.ends_with(['.', '!', '。']) || piece.starts_with(char::is_uppercase);
                match found.last_mut().filter(|rule| is_open && !(after_break && starts_anew(rule))) {
                    Some(rule) => rule.words.extend([if after_break { " " } else { "" }, &piece]),
                    None => found.push(Rule { line: lines.line_at(range.start), words: piece.into_string() }),
                }
                (is_open, after_break) = (true, false);
            }
            _ => {}
        }
    }
    found.retain_mut(|rule| {
        let lower = rule.words.to_lowercase();
        let words: Vec<_> = lower.trim().trim_end_matches(['.', '!', ';', '。']).split_whitespace().collect();
        // Thai and Chinese have no spaces to count.
        let is_long = words.len() >= 3 || lower.chars().filter(|c| *c >= '\u{e00}' && c.is_alphabetic()).count() >= 8;
        rule.words = words.join(" ");
        is_long && !rule.words.ends_with([':', '：']) && !rule.words.starts_with(BOILERPLATE)
    });
    found
}

pub struct Workflow {
    pub line: usize,
    pub steps: usize,
}

struct List {
    start: usize,
    is_numbered: bool,
    /// The text of each item, in lower case.
    items: Vec<String>,
}

/// Numbered lists that tell what to do in turn, and runs of "Step N". A numbered list of standing rules is neither.
pub fn workflows(text: &str) -> Vec<Workflow> {
    let lines = LineIndex::new(text);
    let (mut found, mut lists, mut heading) = (Vec::new(), Vec::<List>::new(), String::new());
    let mut labelled: Option<Workflow> = None;
    let mut is_code = false;
    for (event, range) in markdown::events(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading = text[range].to_lowercase(),
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Start(Tag::List(first)) => {
                lists.push(List { start: range.start, is_numbered: first.is_some(), items: Vec::new() });
            }
            Event::Start(Tag::Item) => lists.last_mut().into_iter().for_each(|list| list.items.push(String::new())),
            Event::End(TagEnd::List(_)) => {
                let list = lists.pop().filter(|list| is_workflow(list, &heading));
                found.extend(list.map(|list| Workflow { line: lines.line_at(list.start), steps: list.items.len() }));
            }
            Event::Text(piece) | Event::Code(piece) if !is_code => {
                let piece = piece.to_lowercase();
                match step_number(&piece).filter(|_| !lists.iter().any(|list| list.is_numbered)) {
                    Some(1) => found.extend(labelled.replace(Workflow { line: lines.line_at(range.start), steps: 1 })),
                    Some(number) => {
                        labelled.iter_mut().filter(|run| run.steps + 1 == number).for_each(|run| run.steps = number)
                    }
                    None => {}
                }
                if let Some(item) = lists.last_mut().and_then(|list| list.items.last_mut()) {
                    item.extend([&piece, " "]);
                }
            }
            _ => {}
        }
    }
    found.extend(labelled);
    found.retain(|workflow| workflow.steps >= MIN_STEPS);
    found
}

fn step_number(piece: &str) -> Option<usize> {
    piece.strip_prefix("step ")?.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

fn is_workflow(list: &List, heading: &str) -> bool {
    let starting_with = |words: &[&str]| {
        let first_words = list.items.iter().filter_map(|item| item.split([' ', ',', ':']).next());
        first_words.filter(|word| words.contains(word)).count()
    };
    let is_announced = PROCESS_HEADINGS.iter().any(|word| heading.contains(word));
    let steps = starting_with(&ACTIONS) + starting_with(&SEQUENCE_WORDS) + starting_with(&["step"]);
    let is_named_rules = ["rule", "principle", "convention", "guideline"].iter().any(|word| heading.contains(word));
    let reads_as_steps = is_announced || (!is_named_rules && steps * 2 >= list.items.len());
    list.is_numbered && reads_as_steps && starting_with(&STANDING_WORDS) * 2 < list.items.len()
}
