//! A recap as a block for a new conversation, as full as a token budget allows.

use relic_proto::api::{Excerpt, HandoffAnswer, Recap};
use relic_proto::quote;
use relic_proto::tokens::{estimate_tokens, head_within_tokens};

use super::keep_ends;
use super::params::HandoffParams;
use super::recap::{self, Readable, Size};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::Params;

const BUDGETS: std::ops::RangeInclusive<usize> = 200..=100_000;
const SIZE: Size = Size { prompts: 100, files: 200, failures: 40, prompt_chars: 8000, answer_chars: 20_000 };
/// The scale at which a recap of [`SIZE`] is written whole.
const WHOLE: usize = 32_768;

pub async fn handoff(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<HandoffAnswer> {
    params.check(HandoffParams::ACCEPTED)?;
    let budget = params.number("budget", BUDGETS, 2000)?;
    let session = Readable::named(state, access, prefix, params).await?;
    let recap = recap::of(&state.pool, access, session, SIZE).await?;
    let session = recap.session.id.clone();
    let (text, cut) = tokio::task::spawn_blocking(move || within(&recap, budget)).await?;
    Ok(HandoffAnswer { session, tokens: estimate_tokens(&text), text, budget, cut, viewer: access.viewer_name() })
}

/// The fullest block that fits, and whether it was cut.
fn within(recap: &Recap, budget: usize) -> (String, bool) {
    let whole = quote::history(&body(recap, WHOLE));
    if estimate_tokens(&whole) <= budget {
        return (whole, false);
    }
    let closed = |body: &str| quote::history(&format!("{body}\nCut to fit. `relic show ID` gives a row in full."));
    let scales: Vec<usize> = (0..budget.min(WHOLE)).collect();
    let too_large = scales.partition_point(|&scale| estimate_tokens(&closed(&body(recap, scale))) <= budget);
    let body = body(recap, too_large.saturating_sub(1));
    // Long names can overflow even the smallest scale.
    (closed(head_within_tokens(&body, budget - estimate_tokens(&closed("")))), true)
}

/// `scale` is the tokens of an ordinary prompt. Every other length and count grows with it. What matters most for
/// going on comes first.
fn body(recap: &Recap, scale: usize) -> String {
    let session = &recap.session;
    let name = |text: &str| quote::line(text, 40 + 4 * scale);
    let mut text = format!("Handoff from {} session {}", session.harness, quote::line(&session.id, 100));
    if scale > 0 {
        text += &session.title.as_deref().map(|title| format!(": {}", name(title))).unwrap_or_default();
        text += &format!("\nProject {} on {}", name(&session.project), name(&session.machine));
        text += &session.cwd.as_deref().map(|cwd| format!(", in {}", name(cwd))).unwrap_or_default();
        text += &session.branch.as_deref().map(|branch| format!(", branch {}", name(branch))).unwrap_or_default();
    }
    text += &format!("\nEnded {}: {}.\n", session.ended.strftime("%Y-%m-%d %H:%M UTC"), recap.ending.in_words());

    if let Some((first, later)) = recap.prompts.split_first() {
        text += &section("First asked", first, 10 + 4 * scale);
        let mut later: Vec<&Excerpt> = later.iter().collect();
        let last = later.pop();
        let omitted = recap.prompts_omitted + keep_ends(&mut later, 0, scale / 5);
        if !later.is_empty() {
            text += &format!("\nThen asked{}:\n", left_out(omitted));
            text.extend(later.iter().map(|prompt| format!("- [{}] {}\n", prompt.row.short(), line(prompt, scale))));
        }
        text.extend(last.map(|last| section("Last asked", last, 10 + 2 * scale)));
    }
    text.extend(recap.last_answer.iter().map(|answer| section("Last answer", answer, 10 + 6 * scale)));
    text.extend(recap.stopped_at.iter().map(|stop| section("Stopped at", stop, 10 + scale)));
    if scale >= 5 {
        text.extend(recap.plan.iter().map(|plan| section("To-do list", plan, 4 * scale)));
    }
    if scale >= 15 {
        text.extend(recap.summary.iter().map(|summary| section("The harness's last summary", summary, 5 * scale)));
    }
    text + &files(recap, scale) + &failures(recap, scale)
}

fn files(recap: &Recap, scale: usize) -> String {
    let mut files: Vec<_> = recap.files.iter().collect();
    let omitted = recap.files_omitted + keep_ends(&mut files, scale.div_ceil(3), 0);
    if files.is_empty() {
        return if omitted == 0 { String::new() } else { format!("\nFiles changed{}.\n", left_out(omitted)) };
    }
    let lines = files.iter().map(|file| format!("- [{}] {}\n", file.row.short(), quote::line(&file.path, 200)));
    format!("\nFiles changed{}:\n{}", left_out(omitted), lines.collect::<String>())
}

fn failures(recap: &Recap, scale: usize) -> String {
    let mut failures = recap.failures.clone();
    let omitted = recap.failures_omitted + recap::keep_most_pressing(&mut failures, scale.div_ceil(12));
    if failures.is_empty() {
        return if omitted == 0 { String::new() } else { format!("\nCommands that failed{}.\n", left_out(omitted)) };
    }
    let mut text = format!("\nCommands that failed{}:\n", left_out(omitted));
    for failure in &failures {
        let (row, command) = (failure.error.row.short(), line(&failure.command, 10 + scale / 2));
        text += &match (&failure.passed, &failure.variant) {
            (None, Some(variant)) => {
                format!("- [{row}] {command}\n  passed only as: {}\n", line(variant, 10 + scale / 2))
            }
            (Some(_), _) => format!("- [{row}] passed later: {command}\n"),
            (None, None) => {
                format!("- [{row}] never passed: {command}\n{}", quote::block(&cut(&failure.error.text, 10 + scale)))
            }
        };
    }
    text
}

fn section(heading: &str, excerpt: &Excerpt, tokens: usize) -> String {
    format!("\n{heading} [{}]:\n{}", excerpt.row.short(), quote::block(&cut(&excerpt.text, tokens)))
}

fn line(excerpt: &Excerpt, tokens: usize) -> String {
    quote::line(&cut(&excerpt.text, tokens), usize::MAX)
}

fn cut(text: &str, tokens: usize) -> String {
    let head = head_within_tokens(text, tokens);
    if head.len() == text.len() { text.to_owned() } else { format!("{}…", head.trim_end()) }
}

fn left_out(count: u32) -> String {
    if count == 0 { String::new() } else { format!(" ({count} left out)") }
}
