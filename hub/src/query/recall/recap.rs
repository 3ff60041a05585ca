//! What a session was asked, what it changed, what failed, and how it ended.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use relic_proto::activity::Action;
use relic_proto::api::{ChangedFile, Ending, Excerpt, Failure, Recap, RecapAnswer};

use super::episodes::{command_of, episodes};
use super::params::OneSessionParams;
use super::paths::Checkout;
pub use super::relatives::Readable;
use super::timeline::{self, Detail, Event, What};
use super::{excerpts, keep_ends, verdicts};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::query::read::Params;
use crate::store::read::Visible;
use crate::store::upgrade::summary_gist;

/// How far into a summary its gist may begin.
const PREAMBLE_CHARS: usize = 20_000;

/// How much a recap holds.
#[derive(Clone, Copy)]
pub struct Size {
    pub prompts: usize,
    pub files: usize,
    pub failures: usize,
    pub prompt_chars: usize,
    /// Of the last answer, the summary and the plan.
    pub answer_chars: usize,
}

impl Size {
    pub const USUAL: Self = Self { prompts: 20, files: 40, failures: 15, prompt_chars: 400, answer_chars: 1500 };
}

pub async fn recap(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<RecapAnswer> {
    params.check(OneSessionParams::ACCEPTED)?;
    let session = Readable::named(state, access, prefix, params).await?;
    Ok(RecapAnswer { recap: of(access, session, Size::USUAL).await?, viewer: access.viewer_name() })
}

pub async fn of(visible: &Visible, readable: Readable, size: Size) -> Result<Recap> {
    let mut events = timeline::load(&readable.handle, Detail::Commands).await?;
    verdicts::judge(visible, &mut events, None).await?;

    let mut prompts: Vec<&Event> = events.iter().filter(|event| event.is_prompt()).collect();
    let first_prompts = size.prompts.div_ceil(4);
    let prompts_omitted = keep_ends(&mut prompts, first_prompts, size.prompts - first_prompts);
    let mut files = changed_files(&readable, &events).await?;
    let files_omitted = keep_ends(&mut files, size.files, 0);
    let mut failures = failed_commands(&events);
    let failures_omitted = keep_most_pressing(&mut failures, size.failures);

    let latest = |test: fn(&Event) -> bool| events.iter().rfind(|event| test(event));
    let summary = latest(|event| matches!(event.what, What::Summary));
    let summary = excerpts::start_if_any(visible, summary, PREAMBLE_CHARS + size.answer_chars).await?;
    let plan = latest(|event| event.call().is_some_and(|call| call.action == Action::Plan));
    let plan = excerpts::start_if_any(visible, plan, size.answer_chars).await?;
    let (ending, stopped_at) = ending(visible, &events).await?;
    Ok(Recap {
        prompts: excerpts::starts(visible, &prompts, size.prompt_chars).await?,
        prompts_omitted,
        files,
        files_omitted,
        failures,
        failures_omitted,
        summary: summary
            .map(|summary| Excerpt { text: excerpts::cut(summary_gist(&summary.text), size.answer_chars), ..summary }),
        plan: plan.filter(|plan| plan.text.contains("[pending]") || plan.text.contains("[in_progress]")),
        ending: if readable.session.prompts_only { Ending::Unknown } else { ending },
        stopped_at,
        last_answer: last_answer(visible, &events, size.answer_chars).await?,
        session: readable.session,
    })
}

async fn changed_files(readable: &Readable, events: &[Event]) -> Result<Vec<ChangedFile>> {
    let mut files: BTreeMap<String, (ChangedFile, Timestamp)> = BTreeMap::new();
    let mut count = |events: &[Event], checkout: Checkout| {
        for (event, file) in events.iter().flat_map(|event| event.changed_files().iter().map(move |file| (event, file)))
        {
            let path = readable.checkout().inside(file).unwrap_or_else(|| checkout.shown(file));
            let new = (ChangedFile { path: path.clone(), edits: 0, row: event.id }, event.timestamp);
            let (changed, last_edit) = files.entry(path).or_insert(new);
            changed.edits += 1;
            if event.timestamp >= *last_edit {
                (changed.row, *last_edit) = (event.id, event.timestamp);
            }
        }
    };
    count(events, readable.checkout());
    for subagent in readable.handle.editing_subagents().await? {
        count(&timeline::load(&subagent, Detail::Edits).await?, Checkout(&subagent.place().folder));
    }
    let mut files: Vec<ChangedFile> = files.into_values().map(|(file, _)| file).collect();
    files.sort_by_key(|file| Reverse(file.edits));
    Ok(files)
}

fn failed_commands(events: &[Event]) -> Vec<Failure> {
    let told = episodes(events).into_iter().filter_map(|episode| {
        // A mended command is shown by its first failure, and any other by its latest.
        let position = *if episode.passed.is_some() { episode.failed.first() } else { episode.failed.last() }?;
        let call = events[position].call()?;
        call.does_work().then(|| episode.failure(events, position))?
    });
    told.collect()
}

/// Keeps `most` failures and returns how many it dropped. Mended ones go first, and among equals the earliest.
pub fn keep_most_pressing(failures: &mut Vec<Failure>, most: usize) -> u32 {
    let excess = failures.len().saturating_sub(most);
    let mut to_drop = excess;
    failures.retain(|failure| {
        let is_dropped = to_drop > 0 && failure.is_mended();
        to_drop -= usize::from(is_dropped);
        !is_dropped
    });
    failures.drain(..to_drop);
    excess as u32
}

async fn ending(visible: &Visible, events: &[Event]) -> Result<(Ending, Option<Excerpt>)> {
    let Some(last) = events.iter().rfind(|event| !matches!(event.what, What::Summary)) else {
        return Ok((Ending::Unknown, None));
    };
    Ok(match &last.what {
        What::Answer | What::Summary => (Ending::Answered, None),
        What::Prompt => (Ending::Unanswered, None),
        What::Interrupted => (Ending::Interrupted, None),
        What::ApiError => (Ending::ApiError, Some(excerpts::start(visible, last, 300).await?)),
        What::Call(_) => (Ending::MidTurn, Some(command_of(last))),
    })
}

/// Skips a short remark that follows the closing report, such as the model makes when a notification arrives late.
async fn last_answer(visible: &Visible, events: &[Event], chars: usize) -> Result<Option<Excerpt>> {
    let from_last = events.iter().rev().skip_while(|event| !event.is_answer());
    let in_a_row: Vec<&Event> = from_last.take_while(|event| event.is_answer()).take(5).collect();
    let answers = excerpts::starts(visible, &in_a_row, chars).await?;
    let longest = answers.iter().map(|answer| answer.text.len()).max().unwrap_or(0);
    Ok(answers.into_iter().find(|answer| 2 * answer.text.len() >= longest))
}
