//! How far behind the index, this machine's pushes and the backups are.

use std::time::Duration;

use jiff::Timestamp;
use relic_agent::{AgentConfig, Schedule};
use relic_proto::api::{BackupStatus, DamageStatus};

use super::hub::Report;
use super::{Check, Finding};
use crate::output::{ago, bytes, counted};
use crate::settings::Settings;

const INDEX: Check = Check("index");
pub const PUSH: Check = Check("push");
const BACKUP: Check = Check("backup");

/// About one batch, which any push leaves behind for a moment.
const TOLERATED_LAG_ROWS: u64 = 10_000;
const HOUR: Duration = Duration::from_secs(3_600);
const WEEK: Duration = Duration::from_secs(7 * 86_400);
/// A cron line may leave out a weekend.
const LONGEST_CRON_GAP: Duration = Duration::from_secs(3 * 86_400);

/// `agent` is unset on a machine that has nothing to push.
pub fn examine(report: Option<&Report>, agent: Option<&AgentConfig>, settings: &Settings) -> Vec<Finding> {
    let Some(report) = report else {
        return [INDEX, PUSH, BACKUP].map(|check| check.skip("needs the hub, and a token that reads")).into();
    };
    let mut findings = vec![index(report.status.index_lag), push(report, agent)];
    findings.extend(agent.and_then(|agent| problems(report, agent)));
    findings.push(match &report.status.backups {
        Some(backups) => automatic_backup(backups, report.now),
        None => backup(report.status.last_backup, report.now, settings.folders.embedded_database().exists()),
    });
    findings.extend(
        report.status.damage.as_ref().map(|damage| Check("damage").fail(damage.describe(), DamageStatus::REMEDY)),
    );
    let remedy = "`relic forget --expired --dry-run` shows the hub's clock, and what would go.";
    findings.extend(report.status.retention_held.as_ref().map(|reason| Check("retention").warn(reason, remedy)));
    findings
}

fn index(lag: u64) -> Finding {
    let behind = format!("{} behind", counted(lag, "row"));
    match lag {
        0 => INDEX.ok("up to date"),
        1..=TOLERATED_LAG_ROWS => INDEX.ok(behind),
        _ => INDEX
            .warn(behind, "That is usual after a first push. If `relic status` shows no progress, see the hub's log."),
    }
}

fn own_machines<'a>(
    report: &'a Report,
    agent: &'a AgentConfig,
) -> impl Iterator<Item = &'a relic_proto::api::MachineStatus> {
    let machines = report.status.machines.iter();
    machines
        .filter(|machine| machine.name == agent.machine_name && Some(&machine.user) == report.status.viewer.as_ref())
}

fn push(report: &Report, agent: Option<&AgentConfig>) -> Finding {
    if let Some(reason) = &report.status.paused {
        return PUSH.fail(
            format!("the hub takes no pushes: {reason}"),
            "Free some disk on the hub, or lower its `hub.min_free_disk`.",
        );
    }
    let Some(agent) = agent else { return PUSH.skip("this machine has nothing to push") };
    let name = &agent.machine_name;
    let remedy = "Run `relic push`; `relic service install` keeps pushing.";
    let Some(last) = own_machines(report, agent).filter_map(|machine| machine.last_push).max() else {
        return PUSH.warn(format!("{name} has never pushed to this hub"), remedy);
    };
    let pending = relic_agent::pending_bytes(agent);
    let rest = if pending == 0 { "nothing is new".to_owned() } else { format!("{} is not pushed yet", bytes(pending)) };
    let message = format!("{name} last pushed {}; {rest}", ago(last, report.now));
    if pending > 0 && is_older(last, report.now, longest_gap(&agent.schedule)) {
        PUSH.warn(message, remedy)
    } else {
        PUSH.ok(message)
    }
}

fn longest_gap(schedule: &Schedule) -> Duration {
    match schedule {
        Schedule::Every(pause) => HOUR.max(pause.saturating_mul(3)),
        Schedule::Cron(_) => LONGEST_CRON_GAP,
    }
}

fn problems(report: &Report, agent: &AgentConfig) -> Option<Finding> {
    let problems: u64 = own_machines(report, agent).map(|machine| machine.problems).sum();
    let message =
        format!("{} with damaged lines, records of unknown types or unreadable files", counted(problems, "problem"));
    (problems > 0).then(|| PUSH.warn(message, "`relic status` names them. The rest of each file is pushed."))
}

fn automatic_backup(status: &BackupStatus, now: Timestamp) -> Finding {
    let message =
        status.last.map_or("no backup has been made yet".to_owned(), |last| format!("last backup {}", ago(last, now)));
    if let Some(problem) = &status.problem {
        BACKUP.warn(format!("{message}; {problem}"), "Mend that on the hub, and run `relic backup now`.")
    } else if let Some((fault, remedy)) = status.newer_warning() {
        BACKUP.warn(fault, remedy)
    } else if status.shares_disk {
        BACKUP.warn(
            format!("{message}, and the backups share the database's disk"),
            "Set `hub.backups` in the hub's config.toml to a folder on another disk.",
        )
    } else if status.last.is_none_or(|last| is_older(last, now, WEEK)) {
        BACKUP.warn(message, "Have an admin run `relic backup now`.")
    } else {
        BACKUP.ok(message)
    }
}

/// For a hub without backups of its own. Only the machine that holds an embedded database can know that nothing else backs it up.
fn backup(last: Option<Timestamp>, now: Timestamp, is_embedded_here: bool) -> Finding {
    let message =
        last.map_or("the hub was never exported".to_owned(), |last| format!("last export {}", ago(last, now)));
    if last.is_some_and(|last| !is_older(last, now, WEEK)) {
        BACKUP.ok(message)
    } else if is_embedded_here {
        BACKUP.warn(
            format!("{message}, and the embedded database here may be the only copy of expired transcripts"),
            "Run `relic export FILE` every week, and keep the file on another disk.",
        )
    } else {
        BACKUP
            .warn(message, "Unless its Postgres server is backed up, have an admin run `relic export FILE` every week.")
    }
}

fn is_older(time: Timestamp, now: Timestamp, age: Duration) -> bool {
    Duration::try_from(now.duration_since(time)).is_ok_and(|passed| passed > age)
}

#[cfg(test)]
mod tests {
    use super::super::Level;
    use super::*;

    #[test]
    fn a_backup_lasts_a_week() {
        let day = |day: i64| Timestamp::from_second(day * 86_400).unwrap();
        assert_eq!(backup(Some(day(1)), day(8), true).level, Level::Ok);
        assert!(backup(Some(day(1)), day(9), true).message.starts_with("last export 8 days ago, and the embedded"));
        assert_eq!(backup(None, day(9), false).level, Level::Warn);
    }
}
