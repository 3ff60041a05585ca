//! What the commands that read memory files from the hub share.

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};
use relic_proto::api::{MemoryFile, MemoryVersion};
use relic_proto::memory::{MemoryScope, short_id};

use crate::api;
use crate::output;
use crate::settings::Settings;
use crate::views;

pub type Parameters = Vec<(&'static str, String)>;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (repeat one to allow several values)")]
pub struct Filters {
    /// The project, such as github.com/acme/shop
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    project: Vec<String>,
    /// Only this machine's copies
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    machine: Vec<String>,
    /// The file's owner
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    user: Vec<String>,
    /// The program that reads it
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(relic_harness::NAMES.clone()))]
    harness: Vec<String>,
    /// Where it lives
    #[arg(long, value_delimiter = ',', value_parser = PossibleValuesParser::new(MemoryScope::NAMES))]
    scope: Vec<String>,
}

impl Filters {
    pub fn parameters(&self) -> Parameters {
        let Self { project, machine, user, harness, scope } = self;
        let filters =
            [("project", project), ("machine", machine), ("user", user), ("harness", harness), ("scope", scope)];
        filters.into_iter().flat_map(|(name, values)| values.iter().map(move |value| (name, value.clone()))).collect()
    }

    /// For a request about one file, whose path may be meant in the current folder's project.
    pub fn parameters_from_here(&self, settings: &Settings) -> anyhow::Result<Parameters> {
        let roots = settings.roots()?;
        let here = std::env::current_dir().ok().and_then(|folder| relic_agent::project_of(&folder, &roots));
        let mut parameters = self.parameters();
        parameters.extend(here.map(|project| ("near", project.name)));
        Ok(parameters)
    }
}

/// A file as the user names it. No encoding keeps a URL from reading dots as folders.
pub fn file_name(text: &str) -> Result<String, &'static str> {
    if ["", ".", ".."].contains(&text) { Err("give a memory file's path or id") } else { Ok(text.to_owned()) }
}

pub fn route(file: &str, rest: &str) -> String {
    format!("/memory/{}{rest}", api::path_segment(file))
}

/// `3f2b8c1e  CLAUDE.md  project file of github.com/acme/shop`
pub fn heading(file: &MemoryFile) -> String {
    let holder = file.project.clone().unwrap_or_else(|| file.harness.to_string());
    format!("{}  {}  {} file of {holder}", short_id(file.id), file.path, file.scope)
}

pub fn machine(file: &MemoryFile, version: &MemoryVersion, viewer: Option<&str>) -> String {
    let machine = views::machine_label(&file.user, &version.machine, viewer);
    if version.imported { format!("{machine} (import)") } else { machine }
}

/// `9c01d2aa on laptop, 2026-03-01 14:05`
pub fn version(file: &MemoryFile, version: &MemoryVersion, viewer: Option<&str>) -> String {
    let (machine, time) = (machine(file, version, viewer), output::local_time(version.modified));
    let deleted = if version.is_deletion() { "deleted " } else { "" };
    format!("{} on {machine}, {deleted}{time}", short_id(version.id))
}

/// The machines that hold the file, and where it is otherwise: `laptop, desk (differs), not on mini`.
pub fn spread(file: &MemoryFile, viewer: Option<&str>) -> String {
    let Some(current) = &file.current else { return "deleted".to_owned() };
    let mut parts: Vec<String> = Vec::new();
    for copy in file.present_copies() {
        let remark = if copy.latest.hash == current.hash { "" } else { " (differs)" };
        let part = format!("{}{remark}", machine(file, &copy.latest, viewer));
        if !parts.contains(&part) {
            parts.push(part);
        }
    }
    parts.extend(file.missing_on.iter().map(|machine| format!("not on {machine}")));
    parts.join(", ")
}
