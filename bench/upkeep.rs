//! Times a first and a daily backup, `verify` and `repair` on a generated corpus. `docs/figures.md` gives the method.

mod measure;
#[path = "../cli/tests/e2e/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, ensure};
use relic_corpus::Corpus;
use serde_json::Value;

use crate::measure::{disk_bytes_without, millis, percentile, size, timed};
use crate::support::{Machine, TestHub};

const SLICE_BYTES: u64 = 450_000_000;
/// A busy day on one laptop.
const DAY_BYTES: u64 = 45_000_000;

struct Load {
    corpus: Corpus,
    laptop: Machine,
    next_session: u64,
}

impl Load {
    /// The transcripts are deleted afterwards, so nothing but the hub has them.
    fn push(&mut self, bytes: u64) -> anyhow::Result<()> {
        self.next_session = self.corpus.write(&self.laptop.home(), self.next_session, bytes)?.next;
        measure::run(self.laptop.command(&["push", "--wait"]))?.ok()?;
        Ok([self.laptop.claude_dir(), self.laptop.codex_dir()].iter().try_for_each(std::fs::remove_dir_all)?)
    }
}

fn main() -> anyhow::Result<()> {
    let slices = measure::arguments()
        .first()
        .map_or(Ok(1), |number| number.parse::<u64>())
        .context("give the number of slices of 450 MB")?;
    measure::warn_of_debug_build();
    let mut hub = TestHub::embedded(Machine::new("hub"));
    let mut load = Load { corpus: Corpus::new(1), laptop: hub.machine("laptop"), next_session: 0 };
    (0..slices).try_for_each(|_| load.push(SLICE_BYTES))?;
    let database = disk_bytes_without(&hub.data_dir().join("postgres"), &["pg_wal"]);
    println!("{} of transcripts, in a database of {}.", size(slices * SLICE_BYTES), size(database));
    measure::heading(&["Step", "Seconds", "Result"]);
    let row = |step: &str, time: Duration, result: String| {
        measure::row(&[step, &format!("{:.1}", time.as_secs_f64()), &result])
    };

    let (first, time, searches) = beside_searches(&hub, &["backup", "now"]);
    ensure!(
        first["sessions_written"] == first["backup"]["sessions"],
        "the hub had made a backup by itself; use fewer slices"
    );
    let bytes = first["backup"]["bytes"].as_u64().context("no size")?;
    let share = 100.0 * bytes as f64 / database as f64;
    row("First backup", time, format!("{}, {share:.0}% of the database; {searches}", size(bytes)));

    load.push(DAY_BYTES)?;
    let (daily, time) = timed(|| hub.host.json(&["backup", "now"]));
    row(
        "Daily backup",
        time,
        format!(
            "{} written, for {} of new transcripts",
            size(daily["bytes_written"].as_u64().context("no size")?),
            size(DAY_BYTES)
        ),
    );

    let (before, time, searches) = beside_searches(&hub, &["verify"]);
    row("Verify", time, format!("{} rows; {searches}", before["rows"]));

    hub.stop();
    let repair = measure::run(hub.host.command(&["repair", "--yes"]))?.ok()?;
    let ((), time) = timed(|| {
        hub.restart();
        hub.wait_for_index();
    });
    row("Repair", repair.time, format!("searchable {:.0} s later", time.as_secs_f64()));
    ensure!(hub.host.json(&["verify"]) == before, "the repaired hub differs");
    Ok(())
}

/// Runs a command while another client searches ten times a second.
fn beside_searches(hub: &TestHub, args: &[&str]) -> (Value, Duration, String) {
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let searching = scope.spawn(|| {
            let mut times = Vec::new();
            while !is_done.load(Ordering::Relaxed) {
                times.push(timed(|| hub.hits("error")).1);
                std::thread::sleep(Duration::from_millis(100));
            }
            times
        });
        let (outcome, time) = timed(|| hub.host.run(&[args, &["--json"]].concat()));
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(outcome.code, Some(0), "{outcome:?}");
        let p99 = millis(percentile(&searching.join().unwrap(), 99));
        (serde_json::from_str(&outcome.stdout).unwrap(), time, format!("search p99 {p99:.0} ms meanwhile"))
    })
}
