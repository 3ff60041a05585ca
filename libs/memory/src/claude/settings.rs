//! Claude Code's settings, from every file that applies in a folder.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::git::Checkout;
use crate::text::{ReadError, decode, read_text, read_up_to};
use crate::{Environment, disk};

/// `.claude.json` grows with every project.
const STATE_BYTES: u64 = 256 << 20;
const AGENTS_PLUGIN: [&str; 2] = ["cc-plugin-agents-md@builtin", "agents-md@builtin"];

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    User,
    /// Checked in, so written by whoever wrote the repository.
    Project,
    Local,
    Managed,
}

impl Layer {
    pub fn is_in_project(self) -> bool {
        matches!(self, Self::Project | Self::Local)
    }
}

/// The `instructionFiles` option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    ClaudeOrAgents,
    ClaudeOnly,
    ClaudeAndAgents,
    ManagedOnly,
}

struct SettingsFile {
    layer: Layer,
    path: PathBuf,
    values: Value,
}

pub struct ClaudeSettings<'a> {
    env: &'a Environment,
    /// Strongest first.
    files: Vec<SettingsFile>,
    /// Files and values that were passed over, and why.
    pub problems: Vec<(PathBuf, String)>,
}

impl<'a> ClaudeSettings<'a> {
    /// For a session that starts in `dir`.
    pub fn load(env: &'a Environment, dir: &Path) -> Self {
        let mut paths =
            vec![(Layer::User, env.claude.join("settings.json")), (Layer::Project, dir.join(".claude/settings.json"))];
        paths.extend(Self::local_files(env, dir).into_iter().map(|path| (Layer::Local, path)));
        if let Some(managed) = &env.managed {
            let mut drop_ins = disk::entries(&managed.join("managed-settings.d"));
            drop_ins.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
            let files = [managed.join("managed-settings.json")].into_iter().chain(drop_ins);
            paths.extend(files.map(|path| (Layer::Managed, path)));
        }
        let mut settings = Self { env, files: Vec::new(), problems: Vec::new() };
        for (layer, path) in paths.into_iter().rev() {
            match read_object(&path) {
                Ok(Some(mut values)) => {
                    let wrong = remove_wrong_values(&mut values);
                    settings.problems.extend(wrong.into_iter().map(|problem| (path.clone(), problem)));
                    settings.files.push(SettingsFile { layer, path, values });
                }
                Ok(None) => {}
                Err(cause) => settings.problems.push((path, format!("its settings are not applied: {cause}"))),
            }
        }
        settings
    }

    /// The files of [`Layer::Local`], weakest first. The main checkout's holds in its subfolders and worktrees too.
    pub fn local_files(env: &Environment, dir: &Path) -> Vec<PathBuf> {
        let real = disk::real(dir);
        let checkout = Checkout::around(env, &real);
        let root = checkout.iter().map(Checkout::main_root).filter(|root| *root != real);
        [dir].into_iter().chain(root).map(|folder| folder.join(".claude/settings.local.json")).collect()
    }

    fn values(&self, key: &str) -> impl Iterator<Item = (&Value, &SettingsFile)> {
        self.files.iter().filter_map(move |file| Some((file.values.get(key)?, file)))
    }

    /// `autoMemoryDirectory`, and who chose it.
    pub fn auto_memory_directory(&self) -> Option<(PathBuf, Layer)> {
        let (value, file) = self.values("autoMemoryDirectory").next()?;
        Some((disk::tidy(&self.env.expand_tilde(Path::new(value.as_str()?))), file.layer))
    }

    /// After how many idle days Claude Code deletes a transcript, where a setting says so.
    pub fn cleanup_period_days(&self) -> Option<i64> {
        self.values("cleanupPeriodDays").next()?.0.as_f64().map(|days| days as i64)
    }

    /// A variable that is on or off. A settings file's `env` wins over the process's.
    pub(crate) fn switch(&self, name: &str) -> Option<bool> {
        let in_settings = self.values("env").find_map(|(variables, _)| variables.get(name));
        let in_settings = in_settings.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        match in_settings.as_deref().or(self.env.variable(name))?.trim().to_ascii_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    /// The file whose `autoMemoryEnabled: false` holds.
    pub(crate) fn auto_memory_disabled_by(&self) -> Option<&Path> {
        let (enabled, file) = self.values("autoMemoryEnabled").next()?;
        (enabled == false).then_some(file.path.as_path())
    }

    /// The `claudeMdExcludes` of every layer, each with its file.
    pub(crate) fn excludes(&self) -> impl Iterator<Item = (&str, &Path)> {
        self.values("claudeMdExcludes").flat_map(|(globs, file)| {
            globs.as_array().into_iter().flatten().filter_map(|glob| Some((glob.as_str()?, file.path.as_path())))
        })
    }

    /// Instructions written in the managed settings themselves.
    pub(crate) fn managed_text(&self) -> Option<(&str, &Path)> {
        let (text, file) = self.values("claudeMd").find(|(_, file)| file.layer == Layer::Managed)?;
        Some((text.as_str()?, &file.path))
    }

    /// A project's settings have no say in this.
    pub(crate) fn mode(&self) -> Mode {
        let option = |name: &str| {
            let files = self.files.iter().filter(|file| matches!(file.layer, Layer::User | Layer::Managed));
            files.map(|file| &file.values).find_map(|values| {
                let in_plugin = AGENTS_PLUGIN.iter().find_map(|id| values["pluginConfigs"][id]["options"].get(name));
                in_plugin.or(values.get(name))?.as_str()
            })
        };
        let is_plugin_off = |(plugins, _): (&Value, _)| AGENTS_PLUGIN.iter().find_map(|id| plugins[id].as_bool());
        if self.values("enabledPlugins").find_map(is_plugin_off) == Some(false) {
            return Mode::ClaudeOnly;
        }
        match (option("instructionFiles"), option("projectInstructions")) {
            (Some("claude-md"), _) => Mode::ClaudeOnly,
            (Some("claude-md-and-agents-md"), _) => Mode::ClaudeAndAgents,
            (Some("managed-only"), _) => Mode::ManagedOnly,
            (_, None | Some("agents-fallback")) => Mode::ClaudeOrAgents,
            (_, Some("both")) => Mode::ClaudeAndAgents,
            (_, Some("none")) => Mode::ManagedOnly,
            (_, Some(_)) => Mode::ClaudeOnly,
        }
    }

    /// What the user answered when asked whether this project may import files from outside, if they were asked.
    pub(crate) fn outside_imports_approved(&self, dir: &Path) -> Option<bool> {
        let is_moved = self.env.variable("CLAUDE_CONFIG_DIR").is_some();
        let file = if is_moved { &self.env.claude } else { &self.env.home }.join(".claude.json");
        let state: Value = serde_json::from_str(&decode(&read_up_to(&file, STATE_BYTES).ok()?).ok()?).ok()?;
        let checkout = Checkout::around(self.env, dir);
        let mut folders = checkout.iter().map(Checkout::main_root).chain([dir]);
        let project = folders.find_map(|folder| state["projects"].get(folder.to_str()?))?;
        let is_approved = project["hasClaudeMdExternalIncludesApproved"] == true;
        (is_approved || project["hasClaudeMdExternalIncludesWarningShown"] == true).then_some(is_approved)
    }
}

fn read_object(path: &Path) -> Result<Option<Value>, String> {
    let text = match read_text(path) {
        Err(ReadError::Missing) => return Ok(None),
        Ok(text) if text.trim().is_empty() => return Ok(None),
        read => read.map_err(|error| error.to_string())?,
    };
    let values: Value = serde_json::from_str(&text).map_err(|error| format!("it is not JSON ({error})"))?;
    if values.is_object() { Ok(Some(values)) } else { Err("it is not a JSON object".to_owned()) }
}

fn remove_wrong_values(values: &mut Value) -> Vec<String> {
    let is_list = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_string));
    let is_folder = |value: &Value| {
        let below = value.as_str().and_then(|path| path.strip_prefix("~/").or(path.strip_prefix('/')));
        below.is_some_and(|below| disk::tidy(Path::new(below)).file_name().is_some())
    };
    let checks = [
        ("autoMemoryEnabled", Value::is_boolean as fn(&Value) -> bool, "true or false"),
        ("autoMemoryDirectory", is_folder, "a folder below / or ~/"),
        ("claudeMdExcludes", is_list, "a list of globs"),
    ];
    let mut problems = Vec::new();
    for (key, is_right, expected) in checks {
        if let Some(object) = values.as_object_mut()
            && object.get(key).is_some_and(|value| !is_right(value))
        {
            object.remove(key);
            problems.push(format!("{key} is not applied: it must be {expected}"));
        }
    }
    problems
}
