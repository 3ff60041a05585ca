//! What the agent costs the machine that it runs on. `docs/figures.md` says how to read it.

mod crowded;
mod idle;
mod long_lines;
#[path = "../measure/mod.rs"]
mod measure;
mod opens;
#[path = "../../cli/tests/e2e/support/mod.rs"]
mod support;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use relic_corpus::Corpus;
use serde_json::Value;

use crate::measure::{Finished, Target, megabytes, size, target_heading, target_row};
use crate::support::{Machine, TestHub};

const MEMORY: Target = Target::AtMost(150.0);
const SENT_PERCENT: Target = Target::AtMost(6.0);

#[derive(Parser)]
struct Args {
    /// [default: all]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 107_599)]
    files: usize,
    #[arg(long, default_value_t = 2_270)]
    folders: usize,
    /// The size of the huge file
    #[arg(long, default_value_t = 5_000)]
    huge_mb: u64,
    /// How long idle processes are watched
    #[arg(long, default_value_t = 30)]
    idle_seconds: u64,
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Sent,
    Lines,
    Files,
    Idle,
    Huge,
}

fn main() -> anyhow::Result<()> {
    let args = Args::parse_from(std::iter::once("laptop".to_owned()).chain(measure::arguments()));
    measure::warn_of_debug_build();
    target_heading("A laptop");
    for part in if args.parts.is_empty() { Part::value_variants() } else { &args.parts[..] } {
        match part {
            Part::Sent => samples()?,
            Part::Lines => long_lines::measure()?,
            Part::Files => crowded::measure(&args)?,
            Part::Idle => idle::measure(args.idle_seconds)?,
            Part::Huge => huge_file(&args)?,
        }
    }
    Ok(())
}

fn samples() -> anyhow::Result<()> {
    let mut laptop = Machine::new("laptop");
    if support::unpack_samples(&laptop).is_some() {
        let hub = TestHub::start();
        Push::run(laptop.connect(&hub))?.report_sent("the samples");
    }
    Ok(())
}

fn huge_file(args: &Args) -> anyhow::Result<()> {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    let written = Corpus::new(args.seed).write_one_huge(&laptop.home(), args.huge_mb * 1_000_000)?;
    let push = Push::run(&laptop)?;
    ensure!(push.count("bytes_read") >= args.huge_mb * 990_000, "it was not read whole: {}", push.summary);
    let what = format!("one file of {}", size(written.bytes));
    push.report_memory(&what);
    push.report_sent(&what);
    Ok(())
}

/// A `relic push` that succeeded.
struct Push {
    process: Finished,
    summary: Value,
}

impl Push {
    fn run(laptop: &Machine) -> anyhow::Result<Self> {
        let process = measure::run(laptop.command(&["push", "--json"]))?.ok().context("`relic push` failed")?;
        Ok(Self { summary: serde_json::from_str(&process.stdout)?, process })
    }

    fn count(&self, field: &str) -> u64 {
        self.summary[field].as_u64().unwrap_or_else(|| panic!("no {field} in {}", self.summary))
    }

    fn report_memory(&self, what: &str) {
        let Some(peak) = self.process.peak_resident_bytes else { return needs_linux(&format!("Memory: {what}")) };
        let (read, cpu) = (size(self.count("bytes_read")), self.process.cpu.unwrap_or_default());
        let note = format!("{read} read in {:.1?}, {cpu:.1?} of CPU", self.process.time);
        target_row(&format!("Memory: {what}"), megabytes(peak), "MB", MEMORY, &note);
    }

    fn report_sent(&self, what: &str) {
        let (sent, read) = (self.count("bytes_sent"), self.count("bytes_read"));
        let note = format!("{} of {}", size(sent), size(read));
        target_row(&format!("Bytes sent: {what}"), 100.0 * sent as f64 / read as f64, "%", SENT_PERCENT, &note);
    }
}

fn needs_linux(what: &str) {
    measure::row(&[what, "", "", "skipped", "needs Linux"]);
}
