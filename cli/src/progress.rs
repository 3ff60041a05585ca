//! Shows a pass on stderr: a bar on a terminal, and a line now and then in a log.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use relic_agent::{Event, OnEvent, Roots, Summary};

use crate::output::{self, bytes, count, counted};
use crate::settings::root_variables;

const TEMPLATE: &str = "{wide_bar} {decimal_bytes}/{decimal_total_bytes}  {decimal_bytes_per_sec}  {eta} left {msg}";
const LOG_EVERY: Duration = Duration::from_secs(10);
const LISTED_PROBLEMS: usize = 10;

/// A listener for one pass, and the guard of its bar.
///
/// `roots` are named if they hold nothing. Without `is_announced`, only a long pass says what it is doing.
pub fn listener(roots: &Roots, verb: &'static str, is_announced: bool) -> (OnEvent, Progress) {
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(ProgressStyle::with_template(TEMPLATE).expect("the template is valid"));
    let (roots, shown, logged) = (roots.clone(), bar.clone(), Mutex::new(Instant::now()));
    let on_event = move |event| match event {
        Event::WaitingForLock => output::note("Another push is running on this machine. Waiting for it to finish."),
        Event::Planned { found: 0, .. } if is_announced => output::note(nothing_found(&roots)),
        Event::Planned { files: 0, .. } => {}
        Event::Planned { files, bytes: total, .. } => {
            if is_announced && total > 0 {
                output::note(format!("{verb} {} in {}, newest first.", bytes(total), counted(files, "transcript")));
            }
            bar.set_length(total);
            bar.reset();
        }
        Event::Advanced { bytes: done } => {
            bar.set_message("");
            bar.inc(done);
            if bar.is_hidden()
                && let Ok(mut logged) = logged.lock()
                && logged.elapsed().min(bar.elapsed()) > LOG_EVERY
            {
                *logged = Instant::now();
                output::note(log_line(&bar));
            }
        }
        Event::HubBusy { pause } if bar.is_hidden() || bar.length().is_none() => {
            tracing::debug!(?pause, "the hub is busy");
        }
        Event::HubBusy { .. } => bar.set_message("(the hub is busy)"),
        Event::WaitingForIndex if bar.length().is_some() => bar.set_message("(indexing)"),
        Event::WaitingForIndex => {}
    };
    (Arc::new(on_event), Progress(shown))
}

/// Clears the bar when dropped.
pub struct Progress(ProgressBar);

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

fn log_line(bar: &ProgressBar) -> String {
    let (done, total, rate) = (bar.position(), bar.length().unwrap_or(0), bar.per_sec() as u64);
    format!("{} of {}, {}/s, about {} left.", bytes(done), bytes(total), bytes(rate), HumanDuration(bar.eta()))
}

pub fn nothing_found(roots: &Roots) -> String {
    let tops = roots.iter().filter_map(|(adapter, root)| {
        let (pattern, _) = adapter.profile().stores.first()?;
        Some(format!("\n  {}", root.join(pattern.split('/').next()?).display()))
    });
    let places: String = tops.collect();
    format!("No transcripts found. Looked in:{places}\nSet {} if they are elsewhere.", root_variables())
}

/// `1,200 rows from 3 transcripts (4.1 MB read, 210 kB compressed)`
pub fn amount(summary: &Summary) -> String {
    let (rows, files) = (counted(summary.rows_sent.values().sum(), "row"), counted(summary.files_sent, "transcript"));
    format!("{rows} from {files} ({} read, {} compressed)", bytes(summary.bytes_read), bytes(summary.bytes_sent))
}

pub fn pushed(summary: &Summary) -> String {
    let redacted = match summary.redacted.values().sum() {
        0 => String::new(),
        secrets => format!(", {} redacted", counted(secrets, "secret")),
    };
    format!("Pushed {}: {} new{redacted}.", amount(summary), count(summary.rows_added))
}

/// Unset when none had changed.
pub fn memory_pushed(summary: &Summary, is_dry_run: bool) -> Option<String> {
    let mut parts = vec![counted(summary.memory_files_sent, "memory file")];
    if summary.memory_files_deleted > 0 {
        parts.push(counted(summary.memory_files_deleted, "deletion"));
    }
    // Otherwise the line about transcripts counts them.
    if summary.files_sent == 0 && !summary.redacted.is_empty() {
        parts.push(format!("with {} redacted", counted(summary.redacted.values().sum(), "secret")));
    }
    let verb = if is_dry_run { "Would push" } else { "Pushed" };
    (summary.memory_files_sent + summary.memory_files_deleted > 0).then(|| format!("{verb} {}.", parts.join(", ")))
}

pub fn note_damage(summary: &Summary) {
    note_some(summary.damaged.iter().map(|(cause, lines)| format!("{cause} ({})", counted(*lines, "time"))));
}

/// What keeps whole files from the hub.
pub fn left_out(summary: &Summary) -> Vec<String> {
    let skipped = [
        (summary.files_postponed, "kept changing, and will be tried in the next push"),
        (summary.files_too_new, "came to the hub from a newer relic; upgrade to go on pushing them"),
        (
            summary.files_left_open,
            "went into an off folder. No more is sent, but the hub is too old to turn what it has private. Upgrade it",
        ),
        (
            summary.files_awaiting_hub,
            "stayed on this machine: the hub is too old for that harness. Upgrade the hub, and push again",
        ),
    ];
    let skipped = skipped.into_iter().filter(|(files, _)| *files > 0);
    let skipped = skipped.map(|(files, cause)| format!("{} {cause}", counted(files, "transcript")));
    let waiting = waiting_stores(&summary.stores_waiting).map(|(found, remedy)| format!("{found}. {remedy}"));
    waiting.into_iter().chain(skipped).chain(summary.failures.iter().cloned()).collect()
}

/// What waits to be accepted, and what to do about it.
pub fn waiting_stores(names: &[&str]) -> Option<(String, String)> {
    let example = if let [only] = names { only } else { "all" };
    let found = format!("transcripts of {} were found, and are not read until you accept them", names.join(", "));
    let remedy = format!("Run `relic push --accept {example}`, or list them under [harnesses] `off` in config.toml.");
    (!names.is_empty()).then_some((found, remedy))
}

pub fn note_some(problems: impl ExactSizeIterator<Item = String>) {
    let unlisted = problems.len().saturating_sub(LISTED_PROBLEMS);
    problems
        .take(LISTED_PROBLEMS)
        .for_each(|problem| output::note(format!("warning: {}", output::clean_line(&problem))));
    if unlisted > 0 {
        output::note(format!("warning: and {} more", count(unlisted as u64)));
    }
}
