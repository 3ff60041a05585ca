//! Generates a slice, pushes it with the real command, and deletes it.

use std::fs;
use std::time::Duration;

use anyhow::{Context as _, ensure};
use relic_corpus::Corpus;
use serde_json::Value;

use crate::deployment::Deployment;
use crate::goal::{Amount, LAPTOP, TEN_LAPTOPS};
use crate::measure::{self, MemoryWatch, Target, megabytes, size, target_row};
use crate::support::Machine;
use crate::totals::{Context, Totals, percent};

const LEAST_FREE_BYTES: u64 = 3_000_000_000;

pub struct Load<'a> {
    pub deployment: Deployment,
    pub totals: Totals,
    corpus: &'a Corpus,
    laptop: Machine,
    next_session: u64,
    slices: u32,
    at_laptop: Option<Totals>,
    at_ten_laptops: Option<Totals>,
}

impl<'a> Load<'a> {
    pub fn new(deployment: Deployment, corpus: &'a Corpus) -> Self {
        let (laptop, totals) = (deployment.hub.machine("laptop"), Totals::default());
        Self { deployment, totals, corpus, laptop, next_session: 0, slices: 0, at_laptop: None, at_ten_laptops: None }
    }

    /// Prints the slice's row, and leaves the hub paused.
    pub fn push_slice(&mut self, bytes: u64) -> anyhow::Result<()> {
        let bytes = self.generate(bytes)?;
        let slice = self.push(bytes)?;
        self.record(&slice)?;
        let context = Context {
            disk: Some(self.deployment.disk()?),
            bytes_so_far: self.totals.bytes,
            time_ratio: None,
            sessions: None,
        };
        slice.print(&format!("slice {}", self.slices), &context);
        Ok(())
    }

    /// Writes about `bytes` of new sessions while the hub is paused, and returns their size.
    pub fn generate(&mut self, bytes: u64) -> anyhow::Result<u64> {
        self.deployment.pause();
        for (folder, needed) in [(self.laptop.home(), bytes), (self.deployment.hub.data_dir(), 0)] {
            let disk = rustix::fs::statvfs(&folder)?;
            let free = disk.f_bavail * disk.f_frsize;
            ensure!(
                free >= needed + LEAST_FREE_BYTES,
                "the disk of {} has {} free, and a slice of {} would leave under {}",
                folder.display(),
                size(free),
                size(bytes),
                size(LEAST_FREE_BYTES)
            );
        }
        let written =
            self.corpus.write(&self.laptop.home(), self.next_session, bytes).context("cannot write the slice")?;
        self.next_session = written.next;
        // Or the hub's commits would queue behind the slice's own writing.
        rustix::fs::sync();
        self.deployment.resume();
        Ok(written.bytes)
    }

    /// Pushes the slice of `bytes` that was generated last.
    pub fn push(&self, bytes: u64) -> anyhow::Result<Totals> {
        let hub = self.deployment.pid();
        let (hub_before, machine_before) = (measure::cpu_time(hub), measure::machine_cpu_time());
        let hub_memory = MemoryWatch::of(hub, measure::anonymous_bytes);
        let agent = measure::run(self.laptop.command(&["push", "--wait", "--json"]))?.ok().context("a push failed")?;
        let since = |before: Option<Duration>, now: Option<Duration>| Some(now?.saturating_sub(before?));
        let hub_cpu = since(hub_before, measure::cpu_time(hub));
        let machine_cpu = since(machine_before, measure::machine_cpu_time());

        let summary: Value = serde_json::from_str(&agent.stdout)?;
        let count = |field: &str| summary[field].as_u64().with_context(|| format!("no `{field}` in {summary}"));
        ensure!(count("rows_added")? > 0, "a push added no rows: {summary}");
        ensure!(count("files_postponed")? + count("files_off")? == 0, "a push left files out: {summary}");
        Ok(Totals {
            bytes,
            bytes_untimed: 0,
            bytes_sent: count("bytes_sent")?,
            rows: count("rows_added")?,
            time: agent.time,
            agent_cpu: agent.cpu,
            hub_cpu,
            other_cpu: since(agent.cpu.zip(hub_cpu).map(|(agent, hub)| agent + hub), machine_cpu),
            agent_memory: agent.peak_resident_bytes,
            hub_memory: hub_memory.peak(),
        })
    }

    /// Counts a pushed slice and deletes its files. It leaves the hub paused.
    pub fn record(&mut self, slice: &Totals) -> anyhow::Result<()> {
        self.deployment.pause();
        self.totals.add(slice);
        self.slices += 1;
        fs::remove_dir_all(self.laptop.home())?;
        Ok(fs::create_dir(self.laptop.home())?)
    }

    pub fn checkpoint(&mut self, passed: &[Amount]) -> anyhow::Result<()> {
        for (amount, totals) in [(LAPTOP, &mut self.at_laptop), (TEN_LAPTOPS, &mut self.at_ten_laptops)] {
            if passed.contains(&amount) {
                *totals = Some(self.totals.clone());
            }
        }
        self.deployment.resume();
        let status = self.deployment.hub.try_get("/status");
        self.deployment.pause();
        self.print_totals(status.json["sessions"].as_u64());
        ensure!(status.json["index_lag"] == 0, "not every row is searchable after the push: {}", status.text);
        Ok(())
    }

    pub fn print_totals(&self, sessions: Option<u64>) {
        let time_ratio = self.at_laptop.as_ref().map(|first| self.totals.time.div_duration_f64(first.time));
        if self.slices > 0 {
            let context =
                Context { disk: self.deployment.disk().ok(), bytes_so_far: self.totals.bytes, time_ratio, sessions };
            self.totals.print("**in all**", &context);
        }
    }

    /// Lets the hub finish its background work, and sets the pushes so far beside their targets.
    pub fn print_targets(&mut self) -> anyhow::Result<()> {
        let (totals, busy) = (self.totals.clone(), self.deployment.settle());
        // Later slices would otherwise have met this work.
        self.totals.time += busy;
        let floor = if self.deployment.database_url.is_some() { 50.0 } else { 35.0 };
        target_row("Push until searchable", totals.megabytes_a_second(), "MB/s", Target::AtLeast(floor), "");
        target_row("Background work after the last push", busy.as_secs_f64(), "s", Target::None, "");
        if let Some((one, ten)) = self.at_laptop.as_ref().zip(self.at_ten_laptops.as_ref()) {
            let note = format!("{} against {}", size(ten.bytes), size(one.bytes));
            target_row("Ten times the data", ten.time.div_duration_f64(one.time), "times", Target::AtMost(12.0), &note);
        }
        if let Some(bytes) = totals.agent_memory {
            target_row("Agent's peak memory", megabytes(bytes), "MB", Target::AtMost(150.0), "");
        }
        target_row("Bytes sent", percent(totals.bytes_sent, totals.bytes), "%", Target::AtMost(6.0), "");
        let disk = self.deployment.disk()?;
        let note = format!("index {}, database {}", size(disk.index), size(disk.database));
        target_row("Hub's disk at rest", percent(disk.total(), totals.bytes), "%", Target::AtMost(35.0), &note);
        Ok(())
    }
}
