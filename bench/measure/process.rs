//! The memory and CPU time of other processes. They come from Linux's `/proc`, and are unset where there is none.

use std::fs;
use std::io::{self, Read, Seek};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

/// The unit of the times in `/proc/PID/stat`, whatever the kernel's own clock.
const TICK: Duration = Duration::from_millis(10);
const SAMPLE_EVERY: Duration = Duration::from_millis(10);

pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub time: Duration,
    pub cpu: Option<Duration>,
    /// The kernel's high-water mark, last read at most 10 ms before the end. The one that `wait4` gives is no use: it
    /// starts from the parent's.
    pub peak_resident_bytes: Option<u64>,
}

/// Runs `command` to its end, whatever that is.
pub fn run(mut command: Command) -> io::Result<Finished> {
    let mut streams = [tempfile::tempfile()?, tempfile::tempfile()?];
    command.stdout(streams[0].try_clone()?).stderr(streams[1].try_clone()?);
    let start = Instant::now();
    let mut child = command.spawn()?;
    // The latest reading counts, since the first may still be of this process's memory.
    let memory = MemoryWatch::keeping(child.id(), peak_resident_bytes, |earlier, latest| latest.or(earlier));
    // Until it is reaped, its CPU time can still be read.
    waitid(WaitId::Pid(Pid::from_child(&child)), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT)?;
    let (time, cpu, peak_resident_bytes) = (start.elapsed(), cpu_time(child.id()), memory.peak());
    let [stdout, stderr] = streams.each_mut().map(|stream| {
        let mut bytes = Vec::new();
        stream.rewind()?;
        stream.read_to_end(&mut bytes).map(|_| String::from_utf8_lossy(&bytes).into_owned())
    });
    Ok(Finished { status: child.wait()?, stdout: stdout?, stderr: stderr?, time, cpu, peak_resident_bytes })
}

impl Finished {
    /// An error that holds its stderr, unless it exited with 0.
    pub fn ok(self) -> anyhow::Result<Self> {
        anyhow::ensure!(self.status.success(), "it ended with {}: {}", self.status, self.stderr.trim_end());
        Ok(self)
    }
}

/// Samples a running process's memory, and keeps the most.
pub struct MemoryWatch {
    stop: Sender<()>,
    sampler: JoinHandle<Option<u64>>,
}

impl MemoryWatch {
    /// `read` is [`anonymous_bytes`] or [`peak_resident_bytes`].
    pub fn of(pid: u32, read: fn(u32) -> Option<u64>) -> Self {
        Self::keeping(pid, read, Option::max)
    }

    fn keeping(pid: u32, read: fn(u32) -> Option<u64>, keep: fn(Option<u64>, Option<u64>) -> Option<u64>) -> Self {
        let (stop, stopped) = mpsc::channel();
        let sampler = thread::spawn(move || {
            let mut peak = read(pid);
            while stopped.recv_timeout(SAMPLE_EVERY) == Err(RecvTimeoutError::Timeout) {
                peak = keep(peak, read(pid));
            }
            peak
        });
        Self { stop, sampler }
    }

    pub fn peak(self) -> Option<u64> {
        drop(self.stop);
        self.sampler.join().expect("sampling does not panic")
    }
}

/// Resident memory, mapped files aside.
pub fn anonymous_bytes(pid: u32) -> Option<u64> {
    status_bytes(pid, "RssAnon:")
}

/// The most that was ever resident, mapped files included.
pub fn peak_resident_bytes(pid: u32) -> Option<u64> {
    status_bytes(pid, "VmHWM:")
}

/// User and system time so far, of all its threads and of the children that it has reaped.
pub fn cpu_time(pid: u32) -> Option<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name before the bracket may hold spaces. `utime`, `stime`, `cutime` and `cstime` are fields 14 to 17.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(4);
    times.map(|ticks| Some(TICK * ticks.parse::<u32>().ok()?)).sum()
}

/// The time that all cores together have been busy since the machine started.
pub fn machine_cpu_time() -> Option<Duration> {
    let stat = fs::read_to_string("/proc/stat").ok()?;
    let times: Vec<_> = stat.lines().next()?.split_whitespace().collect();
    // User, nice, system and the two kinds of interrupt.
    [1, 2, 3, 6, 7].into_iter().map(|field| Some(TICK * times.get(field)?.parse::<u32>().ok()?)).sum()
}

fn status_bytes(pid: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field))?.trim().strip_suffix(" kB")?;
    Some(kibibytes.parse::<u64>().ok()? * 1024)
}
