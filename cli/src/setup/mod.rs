//! Adds relic to a harness's settings, or takes it out. Every edit is worked out before any is written.

mod file;
mod hooks;
mod json;
mod json_server;
mod launch;
mod toml_server;
mod trust;

use std::path::Path;

use anyhow::{Context, ensure};
use relic_harness::{Adapter, Host, JsonHooks, Registration};

use self::file::SettingsFile;
pub use self::hooks::installed_hooks;
use self::json::Json;
pub use self::launch::Launch;
pub use self::trust::untrusted_events;

const SERVER: &str = "relic";

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    /// A start hook that is there already stays, even without `brief`.
    Install {
        brief: bool,
    },
    Remove,
    RemoveBrief,
}

/// A change never holds text from the file, where other entries keep their secrets.
pub struct Change {
    /// Such as `hooks.Stop`.
    pub entry: String,
    pub action: Action,
}

pub enum Action {
    /// With the command line.
    Add(String),
    Update(String),
    Remove,
    /// The entry has our name, but is the user's own.
    Leave,
}

pub fn plan(adapter: &dyn Adapter, host: &Host, launch: &Launch, goal: Goal) -> anyhow::Result<Vec<Edit>> {
    let plan = |registration| match registration {
        Registration::JsonServer(file, shape) => {
            if let (Goal::Install { .. }, Some(mark)) = (goal, shape.variable_mark) {
                let title = adapter.profile().title;
                for text in launch.variables.values().chain(&launch.flags).chain([&launch.program]) {
                    ensure!(
                        !text.contains(mark),
                        "{title} would take the `{mark}` in {text} for a variable; use another path"
                    );
                }
            }
            Edit::plan_json(&file, shape.is_strict, |json| json_server::edit(json, &shape, launch, goal))
        }
        Registration::TomlServer(file) => toml_server::plan(&file, launch, goal),
        Registration::JsonHooks(shape) => {
            Edit::plan_json(&shape.file, true, |json| hooks::edit(json, &shape, launch, goal))
        }
    };
    adapter.registrations(host).into_iter().map(plan).collect()
}

/// Unset for a harness that runs no hooks of ours.
pub fn hooks_of(adapter: &dyn Adapter, host: &Host) -> Option<JsonHooks> {
    adapter.registrations(host).into_iter().find_map(|registration| match registration {
        Registration::JsonHooks(hooks) => Some(hooks),
        _ => None,
    })
}

pub struct Edit {
    file: SettingsFile,
    text: String,
    pub changes: Vec<Change>,
}

impl Edit {
    /// `edit` gives the new text, and notes what it changed.
    fn plan(path: &Path, edit: impl FnOnce(&str, &mut Vec<Change>) -> anyhow::Result<String>) -> anyhow::Result<Self> {
        let plan = || -> anyhow::Result<Self> {
            let (file, mut changes) = (SettingsFile::read(path)?, Vec::new());
            let edit = Self { text: edit(file.text(), &mut changes)?, file, changes };
            if edit.changes_anything() {
                edit.file.check_writable()?;
            }
            Ok(edit)
        };
        plan().with_context(|| format!("nothing was changed, because {} cannot be edited", path.display()))
    }

    fn plan_json(
        path: &Path,
        is_strict: bool,
        edit: impl FnOnce(&mut Json) -> anyhow::Result<Vec<Change>>,
    ) -> anyhow::Result<Self> {
        Self::plan(path, |text, changes| {
            let mut json = if is_strict { Json::parse(text)? } else { Json::parse_loosely(text)? };
            *changes = edit(&mut json)?;
            Ok(json.text())
        })
    }

    pub fn path(&self) -> &Path {
        &self.file.path
    }

    pub fn changes_anything(&self) -> bool {
        self.changes.iter().any(|change| !matches!(change.action, Action::Leave))
    }

    pub fn write(&self) -> anyhow::Result<()> {
        self.file.replace(&self.text).with_context(|| format!("cannot write {}", self.path().display()))
    }
}
