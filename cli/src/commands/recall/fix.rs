//! `relic fix`

use std::io::{IsTerminal, Read};

use anyhow::Context;
use relic_proto::api::{Fix, FixAnswer, Step, StepKind};
use relic_proto::{limits, wording};

use super::page::Page;
use crate::api::Format;
use crate::commands::WrongUsage;
use crate::filters::Filters;
use crate::output::{self, FAINT, PLAIN, STRONG, TROUBLE};
use crate::settings::Settings;

const EXAMPLES: &str = "Examples:
  relic fix 'error[E0308]: mismatched types'
  cargo test 2>&1 | relic fix             With no ERROR, or with -, it reads its input
  relic fix connection refused --project shop";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The error as it was printed. Its paths, numbers and hashes need not match
    error: Vec<String>,
    /// How many failures to show [default: 5]
    #[arg(long, short = 'n', value_name = "N", value_parser = clap::value_parser!(u64).range(1..=limits::PAGE_ITEMS as u64))]
    limit: Option<u64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let mut error = args.error.join(" ");
    if error == "-" || (error.is_empty() && !std::io::stdin().is_terminal()) {
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).context("cannot read the error from standard input")?;
        error = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
    }
    let error = within_limit(&output::clean(&error));
    if error.trim().is_empty() {
        return Err(WrongUsage("the error is empty; give its text, or pipe it in".into()).into());
    }
    let mut parameters = args.filters.parameters();
    parameters.push(("error", error));
    parameters.extend(args.limit.map(|limit| ("limit", limit.to_string())));
    args.format.get_and_show(settings, "/fix", &parameters, show).await
}

/// Keeps a long log's start and more of its end, since errors come last.
fn within_limit(log: &str) -> String {
    if log.len() <= limits::QUERY_BYTES {
        return log.to_owned();
    }
    let head = log.floor_char_boundary(limits::QUERY_BYTES / 4);
    let tail = log.ceil_char_boundary(log.len() - (limits::QUERY_BYTES - head - 1));
    format!("{}\n{}", &log[..head], &log[tail..])
}

fn show(answer: FixAnswer) -> anyhow::Result<()> {
    if answer.fixes.is_empty() {
        output::note("No earlier failure is like this one. `relic search` finds looser matches.");
    }
    let mut page = Page::new();
    for (number, fix) in answer.fixes.iter().enumerate() {
        if number > 0 {
            page.text.end_line();
        }
        page.session(&fix.session, answer.viewer.as_deref());
        write_fix(&mut page, fix);
    }
    page.print()?;
    if answer.more {
        output::note("\nFor more, raise --limit.");
    }
    Ok(())
}

fn write_fix(page: &mut Page, fix: &Fix) {
    let failure = &fix.failure;
    let (time, alike) = (output::local_time(failure.error.timestamp), (fix.likeness * 100.0).round());
    page.aside(FAINT, format!("{time}, {alike}% alike"));
    page.item(failure.error.row, TROUBLE, "failed", &failure.command.text);
    page.quote(&failure.error.text);
    fix.steps.iter().for_each(|step| write_step(page, step));
    page.omitted(fix.steps_omitted, "step");
    if failure.passed.is_none() {
        page.aside(TROUBLE, "That command never passed in this session.");
    }
    match (&failure.passed, &failure.variant) {
        (Some(passed), _) if passed.text == failure.command.text => {
            page.item(passed.row, STRONG, "passed", &passed.text)
        }
        // The mend may be in the line itself, so it is not cut to the terminal's width.
        (Some(changed), _) | (None, Some(changed)) => {
            page.item(changed.row, STRONG, if failure.passed.is_some() { "passed as" } else { wording::VARIANT }, "");
            page.quote(&output::clean_line(&changed.text));
        }
        (None, None) => {}
    }
    if let Some(conclusion) = &fix.conclusion {
        page.said("the model said", conclusion);
    }
}

fn write_step(page: &mut Page, step: &Step) {
    let (row, text) = (step.excerpt.row, &step.excerpt.text);
    match step.kind {
        StepKind::Command if step.failed => page.item(row, TROUBLE, "failed", text),
        StepKind::Command => page.item(row, PLAIN, "ran   ", text),
        StepKind::Prompt => page.item(row, PLAIN, "asked ", text),
        StepKind::Unlisted(name) => page.item(row, PLAIN, name.as_str(), text),
        StepKind::Edit => {
            page.item(row, PLAIN, "edited", &step.files.join(", "));
            page.diff(text);
        }
    }
}
