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
    let (Profile { name, title, .. }, file) = (adapter.profile(), setup::hooks_file(adapter, host)?);
    let hooks = match setup::installed_hooks(&file) {
        Ok(hooks) => hooks,
        Err(error) => {
            return Some(HOOKS.skip(format!("cannot read {title}'s {}: {error:#}", file.file_name()?.display())));
        }
    };
    let (events, programs): (Vec<_>, Vec<_>) = hooks.into_iter().unzip();
    Some(match programs.iter().find(|program| Path::new(program).is_absolute() && !Path::new(program).exists()) {
        Some(gone) => {
            HOOKS.warn(format!("the hooks run {gone}, which is gone"), format!("Run `relic setup {name}` again."))
        }
        None if events.is_empty() => {
            HOOKS.skip(format!("none is installed; with `relic setup {name}`, each turn is pushed as it ends"))
        }
        None => HOOKS.ok(format!("{title} runs relic on {}", events.join(", "))),
    })
}
