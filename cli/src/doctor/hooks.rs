//! Whether the harnesses' hooks are installed, and how they last fared.

use std::path::Path;

use jiff::Timestamp;
use relic_harness::{Adapter, Host, Profile};

use super::{Check, Finding};
use crate::hook::Task;
use crate::output::ago;
use crate::settings::{Settings, host};
use crate::setup;

const HOOKS: Check = Check("hooks");

pub fn examine(settings: &Settings) -> Vec<Finding> {
    let mut findings = match host() {
        Ok(host) => relic_harness::ALL.iter().filter_map(|adapter| installation(*adapter, &host)).collect(),
        Err(error) => vec![HOOKS.skip(format!("{error:#}"))],
    };
    for task in Task::ALL {
        let Some(failure) = task.last_failure(&settings.folders) else { continue };
        let when = ago(failure.time, Timestamp::now());
        let remedy = match task {
            Task::Push => {
                "Mend that, and `relic push` sends what was missed. The next good push by a hook clears this."
            }
            Task::Brief => "Mend that. The next session that starts well clears this.",
        };
        findings.push(HOOKS.warn(format!("a hook's {} failed {when}: {}", task.name(), failure.message), remedy));
    }
    findings
}

fn installation(adapter: &dyn Adapter, host: &Host) -> Option<Finding> {
    let (Profile { name, title, .. }, shape) = (adapter.profile(), setup::hooks_of(adapter, host)?);
    let unreadable = |file: &Path, error: anyhow::Error| {
        Some(HOOKS.skip(format!("cannot read {title}'s {}: {error:#}", file.file_name()?.display())))
    };
    let hooks = match setup::installed_hooks(&shape) {
        Ok(hooks) => hooks,
        Err(error) => return unreadable(&shape.file, error),
    };
    if hooks.is_empty() {
        let advice = format!("with `relic setup {name}`, each turn is pushed as it ends");
        return Some(HOOKS.skip(format!("none is installed in {title}; {advice}")));
    }
    let mut programs = hooks.iter().map(|hook| Path::new(&hook.program));
    if let Some(gone) = programs.find(|program| program.is_absolute() && !program.exists()) {
        let message = format!("{title}'s hooks run {}, which is gone", gone.display());
        return Some(HOOKS.warn(message, format!("Run `relic setup {name}` again.")));
    }
    let events: Vec<_> = hooks.iter().map(|hook| hook.event).collect();
    match setup::untrusted_events(&shape, &hooks) {
        Ok(untrusted) if untrusted.is_empty() => Some(HOOKS.ok(format!("{title} runs relic on {}", events.join(", ")))),
        Ok(untrusted) => Some(HOOKS.warn(
            format!("{title} does not run relic on {}: not trusted, or switched off", untrusted.join(", ")),
            format!("Start {title} and enter /hooks."),
        )),
        Err(error) => unreadable(shape.trust_file.as_ref()?, error),
    }
}
