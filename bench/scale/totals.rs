//! What pushes cost, and the table of it.

use std::time::Duration;

use crate::deployment::Disk;
use crate::measure::{self, megabytes, size};

/// Of one push, or of many. What Linux alone tells is unset elsewhere.
#[derive(Clone, Default)]
pub struct Totals {
    pub bytes: u64,
    /// The part of `bytes` that the times leave out.
    pub bytes_untimed: u64,
    pub bytes_sent: u64,
    pub rows: u64,
    pub time: Duration,
    pub agent_cpu: Option<Duration>,
    pub hub_cpu: Option<Duration>,
    /// The rest of the machine, which when otherwise idle is the Postgres server and the kernel.
    pub other_cpu: Option<Duration>,
    pub agent_memory: Option<u64>,
    pub hub_memory: Option<u64>,
}

/// What a row shows beside the cost.
pub struct Context {
    pub disk: Option<Disk>,
    /// All that the hub has been given, which its disk is a share of.
    pub bytes_so_far: u64,
    pub time_ratio: Option<f64>,
    pub sessions: Option<u64>,
}

pub fn heading() {
    measure::heading(&[
        "Pushed",
        "Size",
        "Seconds",
        "MB/s",
        "Time, to 450 MB's",
        "Rows",
        "Sessions",
        "Agent CPU s",
        "Hub CPU s",
        "Other CPU s",
        "Agent MB",
        "Hub MB",
        "Sent %",
        "Disk %",
        "Index",
        "Database",
    ]);
}

impl Totals {
    pub fn add(&mut self, other: &Self) {
        let sum = |left: Option<Duration>, right: Option<Duration>| left.into_iter().chain(right).reduce(|a, b| a + b);
        self.bytes += other.bytes;
        self.bytes_untimed += other.bytes_untimed;
        self.bytes_sent += other.bytes_sent;
        self.rows += other.rows;
        self.time += other.time;
        self.agent_cpu = sum(self.agent_cpu, other.agent_cpu);
        self.hub_cpu = sum(self.hub_cpu, other.hub_cpu);
        self.other_cpu = sum(self.other_cpu, other.other_cpu);
        self.agent_memory = self.agent_memory.max(other.agent_memory);
        self.hub_memory = self.hub_memory.max(other.hub_memory);
    }

    /// For a push that shared the hub with other work.
    pub fn untimed(&self) -> Self {
        let Self { bytes, bytes_sent, rows, agent_memory, hub_memory, .. } = *self;
        Self { bytes, bytes_untimed: bytes, bytes_sent, rows, agent_memory, hub_memory, ..Self::default() }
    }

    pub fn megabytes_a_second(&self) -> f64 {
        megabytes(self.bytes - self.bytes_untimed) / self.time.as_secs_f64()
    }

    pub fn print(&self, name: &str, context: &Context) {
        let seconds = |time: Option<Duration>| cell(time.map(|time| time.as_secs_f64()), 1);
        let memory = |bytes: Option<u64>| cell(bytes.map(megabytes), 0);
        let disk = context.disk.as_ref();
        measure::row(&[
            format!("{name:<10}"),
            size(self.bytes),
            cell(Some(self.time.as_secs_f64()), 2),
            cell(Some(self.megabytes_a_second()), 1),
            cell(context.time_ratio, 1),
            self.rows.to_string(),
            context.sessions.map(|count| count.to_string()).unwrap_or_default(),
            seconds(self.agent_cpu),
            seconds(self.hub_cpu),
            seconds(self.other_cpu),
            memory(self.agent_memory),
            memory(self.hub_memory),
            cell(Some(percent(self.bytes_sent, self.bytes)), 1),
            cell(disk.map(|disk| percent(disk.total(), context.bytes_so_far)), 1),
            disk.map(|disk| size(disk.index)).unwrap_or_default(),
            disk.map(|disk| size(disk.database)).unwrap_or_default(),
        ]);
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole as f64
}

fn cell(value: Option<f64>, decimals: usize) -> String {
    value.map(|value| format!("{value:.decimals$}")).unwrap_or_default()
}
