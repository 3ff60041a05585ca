//! The detached process that pushes what hooks have queued. One runs at a time, and ends once nothing is left.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use relic_agent::{Pass, PushOptions};
use tokio_util::sync::CancellationToken;

use super::queue::Queue;
use super::{Task, block_on};
use crate::settings::{ConnectionFlags, Settings};

/// The harness may write a turn's last lines after its hook has run.
const WATCH: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);
/// A push that is cut short loses nothing: the next goes on from the hub's cursor.
const LONGEST_PUSH: Duration = Duration::from_secs(60);

/// Returns once the worker has left the harness's session, whose end therefore cannot take it along.
pub fn start() -> anyhow::Result<()> {
    let mut command = Command::new(std::env::current_exe().context("cannot find relic's own file")?);
    command.args(std::env::args_os().skip(1)).arg("--worker");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut signal = command.spawn().context("cannot start the background push")?.stdout.expect("it is piped");
    signal.read_exact(&mut [0]).context("the background push ended at once")
}

pub fn run(flags: &ConnectionFlags) -> anyhow::Result<()> {
    let _ = rustix::process::setsid();
    let _ = std::io::stdout().write_all(b"\n");
    let queue = Queue::of(&Settings::load_strictly(flags.clone())?)?;
    // Looking again after the lock is gone catches an entry whose own worker found it taken.
    while !queue.is_empty()?
        && let Some(_lock) = queue.try_lock()?
    {
        drain(&queue, flags)?;
    }
    Ok(())
}

struct Watched {
    until: Instant,
    /// The file's size and time when it was last pushed.
    pushed: Option<(u64, SystemTime)>,
}

fn drain(queue: &Queue, flags: &ConnectionFlags) -> anyhow::Result<()> {
    let mut watched = HashMap::new();
    loop {
        let now = Instant::now();
        watched.extend(queue.take()?.into_iter().map(|path| (path, Watched { until: now + WATCH, pushed: None })));
        let mut changed = Vec::new();
        for (path, entry) in &mut watched {
            if let Some(version) = version(path)
                && entry.pushed.replace(version) != Some(version)
            {
                changed.push(path.clone());
            }
        }
        watched.retain(|_, entry| entry.until > now);
        if !changed.is_empty() {
            // Read anew, so that a folder which has just been turned off stays here.
            let settings = Settings::load_strictly(flags.clone())?;
            match block_on(push(&settings, &changed)) {
                Ok(()) => Task::Push.clear_failure(&settings.folders),
                Err(error) => Task::Push.note_failure(&settings.folders, &error),
            }
        }
        if watched.is_empty() {
            return Ok(());
        }
        std::thread::sleep(POLL);
    }
}

/// Unset without a file, as for a session that ended before its first prompt.
fn version(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    Some((file.len(), file.modified().ok()?))
}

async fn push(settings: &Settings, transcripts: &[PathBuf]) -> anyhow::Result<()> {
    // A session's subagents lie in a folder that is named after it.
    let sessions = transcripts.iter().filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    let only = sessions.map(|path| path.with_extension("")).chain(transcripts.iter().cloned()).collect();
    let pass = Pass {
        config: settings.agent_config()?,
        client: Some(settings.client()?),
        options: PushOptions { only: Some(only), ..PushOptions::default() },
        stop: CancellationToken::new(),
        on_event: Arc::new(|_| {}),
    };
    let Ok(outcome) = tokio::time::timeout(LONGEST_PUSH, pass.run()).await else {
        bail!("the hub did not take the transcript within {} seconds", LONGEST_PUSH.as_secs());
    };
    let summary = outcome?;
    ensure!(summary.failures.is_empty(), "{}", summary.failures.join("; "));
    ensure!(summary.files_found > 0, "{} is not a transcript under relic's roots", transcripts[0].display());
    Ok(())
}
