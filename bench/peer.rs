//! Times a first push beside agentsview's `sync` and `pg push`. `docs/figures.md` gives the method.

mod measure;
#[path = "../cli/tests/e2e/support/mod.rs"]
mod support;

use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use clap::Parser;
use relic_corpus::Corpus;

use crate::measure::{Finished, Target, database_bytes, disk_bytes, megabytes, query_number, size, target_row};
use crate::support::{Machine, TestDatabase, TestHub};

/// That of the `scale` benchmark.
const SEED: u64 = 1;
const PEER: &str = "agentsview";
/// The two count sessions a little differently, such as those that only a prompt history knows.
const LEAST_SHARE_OF_SESSIONS: f64 = 0.9;

/// Imports one generated corpus with relic and with agentsview, into the server of RELIC_TEST_DATABASE_URL
#[derive(Parser)]
struct Args {
    /// The size of the corpus
    #[arg(default_value = "450MB")]
    size: ByteSize,
}

struct Import {
    steps: Vec<(&'static str, Finished)>,
    sessions: u64,
    /// Its own word for what a session is made of, and how many it stored.
    parts: (&'static str, u64),
    database_bytes: u64,
    /// relic's index, or agentsview's SQLite archive.
    folder_bytes: u64,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse_from(["peer".to_owned()].into_iter().chain(measure::arguments()));
    let peer_database = TestDatabase::create()
        .context("set RELIC_TEST_DATABASE_URL to a Postgres server where databases may be created")?;
    let mut laptop = Machine::new("laptop");
    let peer_folder = laptop.home().with_file_name(PEER);
    set_up_peer(&mut laptop, &peer_folder, &peer_database)?;
    let version = peer(&laptop, &["--version"]).with_context(|| {
        format!("cannot run {PEER}; install it with `python3 -m venv DIR && DIR/bin/pip install {PEER}`, and put DIR/bin on the PATH")
    })?;
    measure::warn_of_debug_build();

    let corpus = Corpus::new(SEED).write(&laptop.home(), 0, args.size.0)?;
    println!("{} files of {}, beside {}", corpus.files, size(corpus.bytes), version.stdout.trim());
    measure::heading(&["Command", "Seconds", "MB/s", "Its CPU s", "Its peak MB"]);
    let ours = import_with_relic(&mut laptop)?;
    ours.print_steps(corpus.bytes);
    let theirs = import_with_peer(&laptop, &peer_folder, &peer_database)?;
    theirs.print_steps(corpus.bytes);

    measure::heading(&["Tool", "Seconds", "Sessions", "Holds", "Postgres", "Own folder", "Disk %"]);
    ours.print("relic", corpus.bytes);
    theirs.print(PEER, corpus.bytes);
    let (fewer, more) = (ours.sessions.min(theirs.sessions), ours.sessions.max(theirs.sessions));
    ensure!(
        fewer > 0 && theirs.parts.1 > 0 && fewer as f64 >= more as f64 * LEAST_SHARE_OF_SESSIONS,
        "the two did not import the same sessions, so their times do not compare"
    );
    measure::target_heading("First push");
    let ratio = theirs.time().div_duration_f64(ours.time());
    target_row(&format!("relic's speed, to that of {PEER}"), ratio, "times", Target::AtLeast(12.0), "");
    Ok(())
}

fn import_with_relic(laptop: &mut Machine) -> anyhow::Result<Import> {
    let hub = TestHub::start();
    laptop.connect(&hub);
    rustix::fs::sync();
    let push = measure::run(laptop.command(&["push", "--wait"]))?.ok().context("`relic push` failed")?;
    let status = hub.get("/status");
    let rows = status["rows"].as_object().into_iter().flatten().filter_map(|(_, count)| count.as_u64()).sum();
    Ok(Import {
        steps: vec![("`relic push --wait`", push)],
        sessions: status["sessions"].as_u64().context("the hub's status counts no sessions")?,
        parts: ("rows", rows),
        database_bytes: database_bytes(&hub.database.as_ref().context("the hub has no server")?.url)?,
        folder_bytes: disk_bytes(&hub.data_dir()),
    })
}

fn set_up_peer(laptop: &mut Machine, folder: &Path, database: &TestDatabase) -> anyhow::Result<()> {
    // It has no setting against fetching price lists, so its way out is a proxy that hangs up.
    let dead_end = TcpListener::bind("127.0.0.1:0")?;
    let proxy = format!("http://{}", dead_end.local_addr()?);
    std::thread::spawn(move || dead_end.incoming().for_each(drop));
    let (claude, codex) = (laptop.claude_dir().join("projects"), laptop.codex_dir().join("sessions"));
    laptop.set("CLAUDE_PROJECTS_DIR", claude).set("CODEX_SESSIONS_DIR", codex);
    laptop.set("AGENTSVIEW_DATA_DIR", folder).set("AGENTSVIEW_PG_URL", &database.url);
    laptop.set("AGENTSVIEW_PG_MACHINE", "laptop").set("AGENTSVIEW_NO_DAEMON", "1");
    laptop.set("AGENTSVIEW_TELEMETRY_ENABLED", "0").set("AGENTSVIEW_DISABLE_UPDATE_CHECK", "1");
    laptop.set("HTTPS_PROXY", &proxy).set("HTTP_PROXY", &proxy).set("NO_PROXY", "127.0.0.1");
    Ok(())
}

fn import_with_peer(laptop: &Machine, folder: &Path, database: &TestDatabase) -> anyhow::Result<Import> {
    rustix::fs::sync();
    let steps = [("`agentsview sync`", &["sync"][..]), ("`agentsview pg push`", &["pg", "push"])];
    let steps: anyhow::Result<_> = steps.into_iter().map(|(name, args)| Ok((name, peer(laptop, args)?))).collect();
    // In case a version ignores AGENTSVIEW_NO_DAEMON. It looks for the daemon in the scratch folder alone.
    let stopped = peer(laptop, &["daemon", "stop"]);
    let steps = steps?;
    stopped?;
    let count = |table: &str| query_number(&database.url, &format!("SELECT count(*) FROM agentsview.{table}"));
    Ok(Import {
        steps,
        sessions: count("sessions")?,
        parts: ("messages", count("messages")?),
        database_bytes: database_bytes(&database.url)?,
        folder_bytes: disk_bytes(folder),
    })
}

fn peer(laptop: &Machine, args: &[&str]) -> anyhow::Result<Finished> {
    let mut command = laptop.program(PEER);
    command.args(args);
    measure::run(command)?.ok().with_context(|| format!("`{PEER} {}` failed", args.join(" ")))
}

impl Import {
    fn time(&self) -> Duration {
        self.steps.iter().map(|(_, step)| step.time).sum()
    }

    fn print_steps(&self, corpus_bytes: u64) {
        for (name, step) in &self.steps {
            measure::row(&[
                (*name).to_owned(),
                format!("{:.2}", step.time.as_secs_f64()),
                format!("{:.1}", megabytes(corpus_bytes) / step.time.as_secs_f64()),
                step.cpu.map(|cpu| format!("{:.1}", cpu.as_secs_f64())).unwrap_or_default(),
                step.peak_resident_bytes.map(|bytes| format!("{:.0}", megabytes(bytes))).unwrap_or_default(),
            ]);
        }
    }

    fn print(&self, tool: &str, corpus_bytes: u64) {
        measure::row(&[
            tool.to_owned(),
            format!("{:.2}", self.time().as_secs_f64()),
            self.sessions.to_string(),
            format!("{} {}", self.parts.1, self.parts.0),
            size(self.database_bytes),
            size(self.folder_bytes),
            format!("{:.1}", 100.0 * (self.database_bytes + self.folder_bytes) as f64 / corpus_bytes as f64),
        ]);
    }
}
