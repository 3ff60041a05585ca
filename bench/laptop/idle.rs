//! What `relic agent` and `relic up` use between passes.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use anyhow::Context;

use crate::measure::{Target, millis, target_row};
use crate::needs_linux;
use crate::support::{Machine, TestHub, Transcript, uuid};

/// A thousandth of a core, which `top` shows as none.
const MILLISECONDS_A_MINUTE: Target = Target::AtMost(60.0);
/// The threads of the first pass end meanwhile. One that ended later would take its figures with it.
const SETTLING: Duration = Duration::from_secs(12);

pub fn measure(seconds: u64) -> anyhow::Result<()> {
    if !cfg!(target_os = "linux") {
        needs_linux("Idle");
        return Ok(());
    }
    let [host, mut laptop] = [1, 2].map(|number| {
        let machine = Machine::new(&format!("laptop-{number}"));
        machine.write(Transcript::claude(&uuid(number)).user("why is it slow?").assistant("an index is missing"));
        machine
    });
    let mut up = TestHub::start_on(host, &["up"]);
    let mut agent = laptop.connect(&up).spawn(&["agent"]);
    up.process.wait_for("Pushed ");
    agent.wait_for("Pushed ");
    sleep(SETTLING);

    let watched = [("agent", agent.id()), ("up", up.process.id())];
    let before = watched.map(|(_, pid)| scheduled(pid));
    sleep(Duration::from_secs(seconds));
    let minutes = seconds as f64 / 60.0;
    for ((command, pid), before) in watched.into_iter().zip(before) {
        let (before, after) = before.zip(scheduled(pid)).context("cannot read /proc/PID/task/*/schedstat")?;
        let (mut time, mut wakings) = (Duration::ZERO, 0);
        for thread in after {
            let earlier = before.iter().find(|earlier| earlier.id == thread.id);
            time += thread.time - earlier.map_or(Duration::ZERO, |earlier| earlier.time);
            wakings += thread.wakings - earlier.map_or(0, |earlier| earlier.wakings);
        }
        let (what, note) = (format!("Idle: CPU of `relic {command}`"), format!("{wakings} wakings in {seconds} s"));
        target_row(&what, millis(time) / minutes, "ms a minute", MILLISECONDS_A_MINUTE, &note);
    }
    anyhow::ensure!(!agent.has_ended() && !up.process.has_ended(), "an idle process has ended");
    Ok(())
}

struct Thread {
    id: std::ffi::OsString,
    time: Duration,
    wakings: u64,
}

/// The scheduler's own accounts, because the ticks in `stat` are too coarse.
fn scheduled(pid: u32) -> Option<Vec<Thread>> {
    let thread = |task: fs::DirEntry| {
        let figures = fs::read_to_string(task.path().join("schedstat")).ok()?;
        let figures: Vec<u64> = figures.split_whitespace().filter_map(|figure| figure.parse().ok()).collect();
        Some(Thread { id: task.file_name(), time: Duration::from_nanos(*figures.first()?), wakings: *figures.get(2)? })
    };
    let threads: Vec<_> = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten().filter_map(thread).collect();
    threads.iter().any(|thread| !thread.time.is_zero()).then_some(threads)
}
