//! `relic hook`: what a harness runs. Whatever goes wrong, it ends soon, with status 0.

mod brief;
mod failure;
mod queue;
mod worker;

use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use serde::{Deserialize, Deserializer};

pub use self::failure::Task;
use crate::output;
use crate::settings::{ConnectionFlags, Settings};

/// Those of every harness.
const PUSH_EVENTS: [&str; 5] = ["Stop", "StopFailure", "Interrupt", "SubagentStop", "SessionEnd"];
pub const BRIEF_EVENT: &str = "SessionStart";

const INPUT_PATIENCE: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(3);
const INPUT_BYTES: u64 = 64 << 20;

const EXAMPLES: &str = r#"Examples:
  echo '{"transcript_path": "/path/to/session.jsonl"}' | relic hook Stop
  echo '{"cwd": "/path/to/project"}' | relic hook SessionStart

`relic setup` installs the hooks. The exit status is always 0; `relic doctor` shows the last failure."#;

#[derive(clap::Args, Clone)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Stop, StopFailure, Interrupt, SubagentStop and SessionEnd push in the background; SessionStart prints a brief
    event: String,
    /// Be the process that pushes
    #[arg(long, hide = true)]
    worker: bool,
}

/// What the harness writes to stdin.
#[derive(Deserialize)]
struct Input {
    session_id: Option<String>,
    /// Null in a Codex session that keeps no transcript.
    #[serde(default, deserialize_with = "present")]
    transcript_path: Option<Option<PathBuf>>,
    agent_transcript_path: Option<PathBuf>,
    cwd: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<PathBuf>>, D::Error> {
    Option::deserialize(field).map(Some)
}

/// Whether the arguments name this command, even if they cannot be parsed.
pub fn is_called(cli: &clap::Command) -> bool {
    let command = std::env::args_os().skip(1).find_map(|word| cli.find_subcommand(word));
    command.is_some_and(|command| command.get_name() == "hook")
}

pub fn run(args: &Args, flags: ConnectionFlags) -> ExitCode {
    let task = if args.event == BRIEF_EVENT { Task::Brief } else { Task::Push };
    let args = args.clone();
    let attempt = || match args.worker {
        true => worker::run(&flags),
        false => {
            within(PATIENCE, "it took over 3 seconds, so it gave up; is the hub slow?", move || answer(&args, flags))
        }
    };
    let outcome = panic::catch_unwind(AssertUnwindSafe(attempt)).unwrap_or_else(|_| Err(bug()));
    outcome.map_or_else(|error| fail(task, &error), |()| ExitCode::SUCCESS)
}

/// For arguments that clap turns down, whose own status would block the harness.
pub fn refuse(error: &clap::Error) -> ExitCode {
    let message = error.to_string();
    let cause = message.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    fail(Task::Push, &anyhow!("{}", cause.split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn fail(task: Task, error: &anyhow::Error) -> ExitCode {
    output::error(error);
    if let Ok(settings) = Settings::load(ConnectionFlags::default()) {
        task.note_failure(&settings.folders, error);
    }
    ExitCode::SUCCESS
}

fn answer(args: &Args, flags: ConnectionFlags) -> anyhow::Result<()> {
    let event = args.event.as_str();
    if event != BRIEF_EVENT && !PUSH_EVENTS.contains(&event) {
        bail!("there is no hook for `{event}`; the events are {} and {BRIEF_EVENT}", PUSH_EVENTS.join(", "));
    }
    let input = within(INPUT_PATIENCE, "no JSON came on stdin", read_input)?;
    let settings = Settings::load_strictly(flags)?;
    if event == BRIEF_EVENT {
        return brief::print(&settings, &input.cwd.context("the input has no `cwd`")?, input.session_id);
    }
    let Some(transcript) = input.transcript_path.context("the input has no `transcript_path`")? else { return Ok(()) };
    let queue = queue::Queue::of(&settings)?;
    for path in [transcript].into_iter().chain(input.agent_transcript_path) {
        queue.add(&crate::settings::absolute_path(&path).context("the input's transcript path is unusable")?)?;
    }
    worker::start()
}

/// It stops at the end of the object, so stdin need not close.
fn read_input() -> anyhow::Result<Input> {
    let mut json = serde_json::Deserializer::from_reader(io::stdin().lock().take(INPUT_BYTES));
    Input::deserialize(&mut json).context("stdin does not hold a hook's JSON")
}

/// Work that outlasts `patience` is left to end with the process.
fn within<T: Send + 'static>(
    patience: Duration,
    lateness: &'static str,
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let (sender, outcome) = mpsc::channel();
    std::thread::spawn(move || drop(sender.send(work())));
    outcome.recv_timeout(patience).map_err(|error| match error {
        RecvTimeoutError::Timeout => anyhow!(lateness),
        RecvTimeoutError::Disconnected => bug(),
    })?
}

fn bug() -> anyhow::Error {
    anyhow!("the hook crashed")
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(work);
    runtime.shutdown_background();
    outcome
}
