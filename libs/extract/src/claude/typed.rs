//! What a person typed inside a wrapper or a tool's result.

use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role, label};

use super::prompts::Author;
use crate::json::Json;
use crate::{output, repair, text, unknown};

const MACHINE_TAGS: [&str; 4] = ["tick", "channel", "cross-session-message", "scheduled-task"];
const REFUSAL: &str = "The user doesn't want to proceed with this tool use.";
const REFUSAL_REASON: &str = "the user said:\n";

/// Corrects a row that has its keys. It may split in two.
pub fn correct(mut row: NewRow, line: &Json, author: Author) -> Vec<NewRow> {
    match (row.kind, row.role) {
        (Kind::Meta, _) if matches!(author, Author::Person) && is_request_by_command(&row, line) => {
            (row.kind, row.role, row.label) = (Kind::Text, Role::User, None);
        }
        (Kind::Text, Role::User | Role::System) if row.text == "Tool loaded." && line.has("toolUseResult") => {
            return Vec::new();
        }
        (Kind::Text, Role::User) => {
            output::unwrap_prompt(&mut row, |tag| MACHINE_TAGS.contains(&tag));
            row.text = without_paste_marks(row.text);
        }
        (Kind::ToolResult, _) if row.is_error == Some(true) && row.text.starts_with(REFUSAL) => {
            if let Some((_, reason)) = row.text.split_once(REFUSAL_REASON) {
                let reason = reason.split("\n\nNote: The user's next message").next().unwrap_or(reason).to_owned();
                return output::split_typed(row, &reason, REFUSAL);
            }
        }
        (Kind::ToolResult, _) if row.tool.as_deref() == Some("AskUserQuestion") => {
            if let Some(answers) = typed_answers(line) {
                return output::split_typed(row, &answers, output::ANSWERED);
            }
        }
        _ => {}
    }
    vec![row]
}

/// Whether the row is a slash command with a sentence after it.
fn is_request_by_command(row: &NewRow, line: &Json) -> bool {
    let is_command = row.label.as_deref() == Some(label::COMMAND) && row.text.starts_with('/');
    let blocks = line.get("message").get("content").blocks().iter();
    let mut arguments =
        blocks.filter_map(|block| text::element(block.as_str().or(block.text("text"))?, "command-args"));
    is_command && arguments.any(|arguments| unknown::is_prose(arguments) && row.text.ends_with(arguments.trim()))
}

/// Drops each `<pasted_content id="…">` and `</pasted_content id="…">` that has its partner.
fn without_paste_marks(mut text: String) -> String {
    const OPEN: &str = "<pasted_content id=\"";
    let (mut plain, mut rest) = (String::new(), text.as_str());
    while let Some((before, opened)) = rest.split_once(OPEN)
        && let Some((id, after)) = opened.split_once("\">")
        && let Some((paste, after)) = after.split_once(&format!("</pasted_content id=\"{id}\">"))
    {
        plain.extend([before, paste.trim_matches('\n')]);
        rest = after;
    }
    if !plain.trim().is_empty() {
        text = (plain + rest).trim_start_matches('\n').to_owned();
    }
    text
}

/// All the answers and notes, if the person wrote any instead of only picking options.
fn typed_answers(line: &Json) -> Option<String> {
    let Json::Skipped(twin) = line.get("toolUseResult") else { return None };
    let repaired = repair::replace_lone_surrogates(twin);
    let twin = Json::parse(&repaired).ok()?;
    let options = twin.get("questions").items().iter().flat_map(|question| question.get("options").items());
    let labels: Vec<_> = options.filter_map(|option| option.text("label")).collect();
    let mut answers = Vec::new();
    for (question, answer) in twin.get("answers").fields() {
        answers.extend(answer.as_str());
        answers.extend(
            twin.get("annotations").get(question).text("notes").filter(|&notes| answer.as_str() != Some(notes)),
        );
    }
    // Several picks are joined by commas.
    let is_picked = |answer: &&str| {
        let unpicked = labels.iter().fold((*answer).to_owned(), |rest, label| rest.replacen(label, "", 1));
        labels.contains(answer) || !unpicked.contains(char::is_alphanumeric)
    };
    (!answers.iter().all(is_picked)).then(|| answers.join("\n"))
}
