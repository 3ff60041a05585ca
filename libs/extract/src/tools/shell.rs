//! Shell commands: their wording, and just enough parsing to see which programs they run.

use relic_proto::label;

use super::{Call, absolute, edits};
use crate::{recall, text};

pub fn call(script: &str, description: Option<&str>, cwd: Option<&str>) -> Call {
    if let Some(call) = applied_patch(script, cwd) {
        return call;
    }
    let mut text = script.trim().to_owned();
    if let Some(description) = description {
        text.push_str("\n# ");
        text.push_str(&description.replace(['\r', '\n'], " "));
    }
    let label = if recall::runs_relic(script) { label::RECALL } else { label::SHELL };
    Call { text, label: Some(label), files: Vec::new() }
}

pub fn is_shell(program: &str) -> bool {
    let name = text::base_name(program).trim_end_matches(".exe");
    matches!(name, "bash" | "sh" | "zsh" | "dash" | "fish" | "pwsh" | "powershell" | "cmd")
}

/// An argument list as one would type it, without a `bash -lc` wrapper.
pub fn script_of(arguments: &[&str]) -> String {
    if let [program, .., flag, script] = arguments
        && is_shell(program)
        && matches!(*flag, "-c" | "-lc" | "-ic" | "-Command" | "/c")
    {
        return (*script).to_owned();
    }
    let quote = |word: &&str| {
        let plain =
            !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "-_./:=,@%+".contains(letter));
        if plain { (*word).to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
    };
    arguments.iter().map(quote).collect::<Vec<_>>().join(" ")
}

/// `[cd FOLDER &&] apply_patch <<EOF …`, which Codex treats as its patch tool.
fn applied_patch(script: &str, cwd: Option<&str>) -> Option<Call> {
    let start = script.find("*** Begin Patch")?;
    let mut cwd = cwd.map(str::to_owned);
    let mut applies = false;
    for words in commands(&script[..start]) {
        match words.as_slice() {
            [program, folder] if program == "cd" => cwd = Some(absolute(folder, cwd.as_deref())),
            [program, ..] => applies |= matches!(program.as_str(), "apply_patch" | "applypatch"),
            [] => {}
        }
    }
    let patch = &script[start..];
    applies.then(|| edits::patch(&patch[..patch.rfind("*** End Patch").unwrap_or(patch.len())], cwd.as_deref()))?
}

/// Splits a script into simple commands, each a list of unquoted words. Comments and here-documents are left out.
pub fn commands(script: &str) -> Vec<Vec<String>> {
    let mut splitter = Splitter::default();
    let mut here_document_end: Option<String> = None;
    for line in script.lines() {
        match &here_document_end {
            Some(end) if line.trim() == end => here_document_end = None,
            Some(_) => {}
            None => here_document_end = splitter.read_line(line),
        }
    }
    splitter.end_command();
    splitter.commands
}

#[derive(Default)]
struct Splitter {
    commands: Vec<Vec<String>>,
    words: Vec<String>,
    word: String,
    quote: Option<char>,
    /// The quote to return to after each open parenthesis.
    outer_quotes: Vec<Option<char>>,
}

impl Splitter {
    /// Gives the word that ends a here-document which this line opens.
    fn read_line(&mut self, line: &str) -> Option<String> {
        let mut here_document_end = None;
        let mut characters = line.char_indices();
        while let Some((at, character)) = characters.next() {
            match (self.quote, character) {
                (Some(quote), _) if character == quote => self.quote = None,
                (Some('\''), _) => self.word.push(character),
                (_, '\\') => match characters.next() {
                    Some((_, escaped)) => self.word.push(escaped),
                    None => return here_document_end,
                },
                (quote, '(') if quote.is_none() || self.word.ends_with('$') => {
                    self.outer_quotes.push(self.quote.take());
                    self.end_command();
                }
                (Some(_), _) => self.word.push(character),
                (None, ')') => {
                    self.end_command();
                    self.quote = self.outer_quotes.pop().flatten();
                }
                (None, '\'' | '"') => self.quote = Some(character),
                (None, '#') if self.word.is_empty() => break,
                (None, ';' | '|' | '&' | '`') => self.end_command(),
                (None, '<') if line[at..].starts_with("<<") && !line[..at].ends_with('<') => {
                    let rest = line[at + 2..].trim_start_matches(['-', ' ', '\'', '"', '\\']);
                    let end = rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next();
                    here_document_end = end.filter(|end| end.starts_with(char::is_alphabetic)).map(str::to_owned);
                    self.end_word();
                }
                (None, ' ' | '\t' | '<' | '>') => self.end_word(),
                (None, _) => self.word.push(character),
            }
        }
        if self.quote.is_some() {
            self.word.push('\n');
        } else {
            self.end_command();
        }
        here_document_end
    }

    fn end_word(&mut self) {
        if !self.word.is_empty() {
            self.words.push(std::mem::take(&mut self.word));
        }
    }

    fn end_command(&mut self) {
        self.end_word();
        if !self.words.is_empty() {
            self.commands.push(std::mem::take(&mut self.words));
        }
    }
}
