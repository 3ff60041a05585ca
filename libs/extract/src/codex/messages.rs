//! Tells what a person typed from what Codex put in their mouth.

use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role, label};

use crate::json::Json;
use crate::output::{self, Carried, meta};
use crate::tools::readable;
use crate::{recall, text};

const EDITOR_WRAPPERS: [&str; 2] = ["# Context from my IDE", "# Files mentioned by the user"];
const REQUEST_HEADINGS: [&str; 2] = ["## My request for Codex:", "## My request:"];
const RETIRED_WARNINGS: [&str; 3] = [
    "Warning: The maximum number of unified exec processes",
    "Warning: apply_patch was requested via",
    "Warning: Your account was flagged for potentially high-risk",
];

/// The rows of one block of a message. `prompter` is the role of unwrapped user text: a person, or the agent that
/// briefs a subagent.
pub fn rows(message: &Json, block: &Json, prompter: Role, carried: &mut Carried) -> Vec<NewRow> {
    let Some(text) = block.as_str().or(block.text("text")) else {
        return readable::media_note(block).map(|note| meta(label::INJECTED, note)).into_iter().collect();
    };
    let mut rows = Vec::new();
    match message.text("role") {
        Some("assistant") => rows.push(output::row(Kind::Text, Role::Assistant, text)),
        Some("user") => user_block(text, prompter, carried, &mut rows),
        _ if is_boilerplate(text.trim_start()) => {}
        _ => rows.extend(instructions_note(text).map_or_else(|| output::injected(text), |note| vec![note])),
    }
    rows
}

/// Codex's own system prompt, which is the same in every session.
fn is_boilerplate(text: &str) -> bool {
    text::leading_tag(text).is_some_and(|tag| {
        tag.ends_with("_instructions")
            || matches!(
                tag,
                "permissions" | "collaboration_mode" | "multi_agent_mode" | "model_switch" | "personality_spec"
            )
            || tag == "turn_aborted"
    })
}

fn instructions_note(text: &str) -> Option<NewRow> {
    let heading = text.trim_start().lines().next().filter(|line| line.starts_with("# AGENTS.md instructions"))?;
    Some(meta(label::INJECTED, &heading[2..]))
}

fn user_block(text: &str, prompter: Role, carried: &mut Carried, rows: &mut Vec<NewRow>) {
    if let Some(note) = instructions_note(text) {
        return rows.push(note);
    }
    let mut rest = text;
    while let Some(tag) = text::leading_tag(rest.trim_start())
        && let Some((content, after)) = text::split_element(rest, tag)
        && let Some(found) = wrapper_rows(tag, content.trim(), carried)
    {
        rows.extend(found);
        rest = after.trim_start();
    }
    let is_picture_frame =
        rest.trim() == "</image>" || (rest.starts_with("<image") && rest.find('>') == Some(rest.len() - 1));
    if is_picture_frame {
        return;
    }
    if RETIRED_WARNINGS.iter().any(|warning| rest.starts_with(warning)) {
        return rows.extend(output::injected(rest));
    }
    if EDITOR_WRAPPERS.iter().any(|wrapper| rest.trim_start().starts_with(wrapper))
        && let Some((context, request)) = REQUEST_HEADINGS.iter().find_map(|heading| rest.split_once(heading))
    {
        rows.extend(output::injected(context));
        rest = request.trim();
    }
    if rest.contains("</relic-history>") || text::leading_tag(rest) == Some("relic-history") {
        let (typed, ids) = recall::split_history(rest);
        rows.extend(ids.map(|ids| meta(label::RECALL, ids)));
        return rows.push(output::row(Kind::Text, prompter, typed.trim()));
    }
    rows.push(output::row(Kind::Text, prompter, rest));
}

/// Gives nothing for a tag that Codex doesn't inject.
fn wrapper_rows(tag: &str, content: &str, carried: &mut Carried) -> Option<Vec<NewRow>> {
    Some(match tag {
        "user_instructions" => vec![meta(label::INJECTED, "AGENTS.md instructions")],
        "skill" => vec![meta(label::INJECTED, format!("Skill {}", text::element(content, "name").unwrap_or_default()))],
        // The `turn_aborted` event makes the row.
        "turn_aborted" | "recommended_plugins" => Vec::new(),
        "environment_context" => {
            // The oldest rollouts name their folder nowhere else.
            let plain = || content.lines().find_map(|line| line.trim().strip_prefix("Current working directory: "));
            carried.enter(text::element(content, "cwd").or_else(plain).filter(|cwd| !cwd.is_empty()));
            output::injected(content)
        }
        "user_shell_command" => {
            let command = text::element(content, "command").unwrap_or(content);
            let result = super::outcome::read(text::element(content, "result").unwrap_or_default()).text;
            if recall::runs_relic(command) {
                return Some(vec![meta(
                    label::RECALL,
                    format!("! {command}\n{}", recall::cited_ids(&result)).trim_end(),
                )]);
            }
            vec![meta(label::COMMAND, format!("! {command}\n{result}").trim_end())]
        }
        "subagent_notification" | "codex_internal_context" | "goal_context" | "user_action" | "hook_prompt" => {
            output::injected(content)
        }
        _ if tag.starts_with("external_") => output::injected(content),
        _ => return None,
    })
}
