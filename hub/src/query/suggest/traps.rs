//! Failures that recur across sessions, drafted as rules.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use relic_proto::api::{Excerpt, Failure, Step, StepKind, Trap};

use super::cause;
use crate::error::Result;
use crate::query::recall::episodes::{Episode, command_of, episodes};
use crate::query::recall::likeness::Sought;
use crate::query::recall::relatives::Readable;
use crate::query::recall::timeline::{self, Call, Detail, Event, Verdict};
use crate::query::recall::{excerpts, output, verdicts};
use crate::store::read::Visible;

const CITED_FAILURES: usize = 5;
const QUOTED_CHARS: usize = 120;
const QUOTED_STEPS: usize = 3;
/// How soon after a failure another spelling of its command counts as the remedy.
const NEXT_RUNS: usize = 4;
/// Each new failure is compared with every kind so far.
const MOST_KINDS: usize = 500;
const OPEN_CAUSE: &str = "(cause not stated)";

/// One kind of failure, and the sessions that met it, the latest first.
struct Kind {
    sought: Sought,
    meetings: Vec<Meeting>,
}

struct Meeting {
    /// A subagent counts with its parent.
    session: String,
    failure: Failure,
    remedy: Option<Remedy>,
}

struct Remedy {
    steps: Vec<Step>,
    passed: Excerpt,
    cause: Option<Excerpt>,
}

#[derive(Default)]
pub struct Traps(Vec<Kind>);

impl Traps {
    pub async fn read(&mut self, visible: &Visible, readable: &Readable) -> Result<()> {
        let mut events = timeline::load(&readable.handle, Detail::Commands).await?;
        verdicts::judge(visible, &mut events, None).await?;
        for episode in episodes(&events) {
            let position = episode.failed[0];
            let is_shell = events[position].call().is_some_and(Call::does_work);
            let Some(failure) = episode.failure(&events, position).filter(|_| is_shell) else { continue };
            let Some(kind) = self.kind_of(&failure.error.text) else { continue };
            // A fork's copy of a failure is not counted again.
            if kind.meetings.iter().any(|met| {
                met.failure.error.timestamp == failure.error.timestamp && met.failure.error.text == failure.error.text
            }) {
                continue;
            }
            let session = readable.session.parent.clone().unwrap_or_else(|| readable.session.id.clone());
            kind.meetings.push(Meeting {
                session,
                failure,
                remedy: remedy(visible, readable, &events, &episode).await?,
            });
        }
        Ok(())
    }

    /// Finds or adds the error's kind. An error such as "2 tests failed" has none, since it names no cause.
    fn kind_of(&mut self, error: &str) -> Option<&mut Kind> {
        let first_line = error.lines().next().filter(|line| output::names_a_cause(line))?;
        let sought = Sought::new(first_line)?;
        let is_alike = |kind: &Kind| {
            kind.sought.resemblance(first_line).is_some()
                && kind.meetings.first().is_none_or(|met| sought.resemblance(&met.failure.error.text).is_some())
        };
        match self.0.iter().position(is_alike) {
            Some(known) => self.0.get_mut(known),
            None if self.0.len() >= MOST_KINDS => None,
            None => {
                self.0.push(Kind { sought, meetings: Vec::new() });
                self.0.last_mut()
            }
        }
    }

    pub fn drafts(self) -> Vec<Trap> {
        let mut traps: Vec<Trap> = self.0.iter().filter_map(draft).collect();
        traps.sort_by_key(|trap| Reverse(trap.sessions));
        traps
    }
}

async fn remedy(visible: &Visible, readable: &Readable, events: &[Event], episode: &Episode) -> Result<Option<Remedy>> {
    let failed = episode.failed[0];
    let (passed, mut steps) = match episode.passed {
        // Later failures of the command may be other ones, so only what came before the next run mended this one.
        Some(passed) => {
            let next_run =
                Episode { failed: vec![failed], passed: Some(episode.failed.get(1).copied().unwrap_or(passed)) };
            let stretch = if is_same_error(events, failed, episode.failed.get(1)) { episode } else { &next_run };
            (passed, stretch.sequel(visible, events, failed, readable.checkout()).await?.steps)
        }
        None => match other_spelling(events, failed) {
            Some(passed) => (passed, Vec::new()),
            None => return Ok(None),
        },
    };
    steps.retain(|step| !step.failed && step.kind != StepKind::Prompt);
    let command = command_of(&events[passed]);
    // The same command passed with nothing done in between, so there is no remedy to learn.
    if steps.is_empty() && command.text == command_of(&events[failed]).text {
        return Ok(None);
    }
    let said: Vec<&Event> = events[failed..passed].iter().filter(|event| event.is_answer()).take(3).collect();
    let cause = excerpts::starts(visible, &said, cause::READ_CHARS).await?.into_iter().find_map(cause::stated_in);
    Ok(Some(Remedy { steps, passed: command, cause }))
}

fn is_same_error(events: &[Event], first: usize, second: Option<&usize>) -> bool {
    let error = |position: usize| match &events[position].call()?.verdict {
        Verdict::Failed(error) => Some(error.text.as_str()),
        _ => None,
    };
    let errors = error(first).and_then(Sought::new).zip(second.and_then(|&second| error(second)));
    errors.is_some_and(|(sought, other)| sought.resemblance(other).is_some())
}

/// A run that passed soon after, with at least half of the failed command's words: `python3 x.py` for `python x.py`.
fn other_spelling(events: &[Event], failed: usize) -> Option<usize> {
    let words = |position: usize| -> BTreeSet<&String> {
        events[position].call().iter().flat_map(|call| call.command.parts.iter().flatten()).collect()
    };
    let wanted = words(failed);
    let runs = (failed + 1..events.len()).filter_map(|position| Some((position, events[position].call()?)));
    let mut soon = runs.filter(|(_, call)| call.does_work()).take(NEXT_RUNS);
    let is_akin = |position| !wanted.is_empty() && 2 * words(position).intersection(&wanted).count() >= wanted.len();
    soon.find(|&(position, call)| call.verdict == Verdict::Passed && is_akin(position)).map(|(position, _)| position)
}

fn draft(kind: &Kind) -> Option<Trap> {
    let mut seen = HashSet::new();
    let by_session: Vec<&Meeting> = kind.meetings.iter().filter(|met| seen.insert(&met.session)).collect();
    let mended = kind.meetings.iter().filter_map(|met| Some((&met.failure, met.remedy.as_ref()?)));
    // The shortest way is the likeliest to hold only what mattered.
    let (failure, remedy) = mended.min_by_key(|(_, remedy)| (remedy.cause.is_none(), remedy.steps.len()))?;
    if by_session.len() < 2 {
        return None;
    }
    let problem = format!("{} fails with {}", quoted(&failure.command.text), quoted(&failure.error.text));
    let steps = &remedy.steps[..remedy.steps.len().min(QUOTED_STEPS)];
    let mut actions: Vec<String> = steps.iter().map(action).collect();
    actions.dedup();
    let right_way = match (actions.is_empty(), remedy.steps.len() - steps.len()) {
        (true, _) => format!("run {} instead", quoted(&remedy.passed.text)),
        (false, 0) => actions.join(", then "),
        (false, more) => format!("{}, and {more} more", actions.join(", then ")),
    };
    let cause = remedy.cause.as_ref().map_or(OPEN_CAUSE, |cause| &cause.text);
    Some(Trap {
        draft: format!("[TRAP] {problem} → {cause} → {right_way}"),
        problem,
        cause: remedy.cause.clone(),
        right_way,
        sessions: by_session.len() as u32,
        failures: by_session.iter().take(CITED_FAILURES).map(|met| met.failure.error.row).collect(),
        fixed_by: steps.iter().map(|step| step.excerpt.row).chain([remedy.passed.row]).collect(),
    })
}

fn action(step: &Step) -> String {
    match step.kind {
        StepKind::Edit => format!("edit {}", quoted(&step.files.join(", "))),
        _ => format!("run {}", quoted(&step.excerpt.text)),
    }
}

/// The first line as Markdown code, in which a harness expands no `@` import.
fn quoted(text: &str) -> String {
    let line = text.lines().next().unwrap_or_default().replace('`', "'");
    format!("`{}`", excerpts::cut(line.trim(), QUOTED_CHARS))
}
