//! Places, gathered into the projects that people see.

use std::collections::BTreeMap;

use jiff::Timestamp;
use relic_proto::api::ProjectEntry;
use relic_proto::names::NamePattern;
use relic_proto::sharing::{Choices, ProjectKey};
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::store::catalog::Place;

/// One user's project, with its places. It has none until something is pushed.
pub struct Project<'a> {
    pub site: ProjectKey,
    pub places: Vec<&'a Place>,
}

impl Project<'_> {
    /// Tells namesakes apart.
    pub fn describe(&self) -> String {
        match (&self.site.folder, self.places.first()) {
            (None, _) => self.site.project.clone(),
            (Some(folder), Some(place)) => format!("{} ({} on {})", self.site.project, folder.path, place.machine),
            (Some(folder), None) => format!("{} ({})", self.site.project, folder.path),
        }
    }
}

/// `places` are one user's, and `choices` add the projects that only a rule names.
pub fn gather<'a>(places: impl Iterator<Item = &'a Place>, choices: &Choices) -> Vec<Project<'a>> {
    let policy = choices.policy();
    let mut by_site: BTreeMap<&ProjectKey, Vec<&Place>> =
        policy.named_sites().map(|site| (policy.merged(site), Vec::new())).collect();
    for place in places.filter(|place| place.has_project()) {
        by_site.entry(&place.site).or_default().push(place);
    }
    by_site.into_iter().map(|(site, places)| Project { site: site.clone(), places }).collect()
}

/// Those that `name` fits. A whole name hides the longer ones that only end with it.
pub fn named<'a>(projects: Vec<Project<'a>>, name: &str) -> Vec<Project<'a>> {
    let is_whole = |project: &Project| project.site.folder.is_none() && project.site.project == name;
    let (whole, rest): (Vec<_>, Vec<_>) = projects.into_iter().partition(is_whole);
    if !whole.is_empty() {
        return whole;
    }
    let pattern = NamePattern::new(name);
    let is_its_folder = |project: &Project| project.site.folder.as_ref().is_some_and(|folder| folder.path == name);
    rest.into_iter().filter(|project| pattern.matches(&project.site.project) || is_its_folder(project)).collect()
}

pub const NAME_ONE_OR_ALL: &str = "give its whole name, its folder, or --all";

/// Refuses a `name` that found no project, or several where it may not.
pub fn chosen<'a>(found: Vec<Project<'a>>, name: &str, several: bool, remedy: &str) -> Result<Vec<Project<'a>>> {
    match found.len() {
        0 => Err(Error::not_found(format!("you have no project `{name}`; `relic project list` shows yours"))),
        2.. if !several => Err(Error::ambiguous(format!("`{name}` fits {}; {remedy}", describe_all(&found)))),
        _ => Ok(found),
    }
}

pub fn describe_all(projects: &[Project]) -> String {
    const MOST_LISTED: usize = 20;
    let mut list = projects.iter().take(MOST_LISTED).map(Project::describe).collect::<Vec<_>>().join(", ");
    if projects.len() > MOST_LISTED {
        list += &format!(" and {} more", projects.len() - MOST_LISTED);
    }
    list
}

/// Main sessions and the latest activity, by place.
pub struct Activity(pub FxHashMap<i32, (u64, Timestamp)>);

impl Activity {
    /// `choices` decide the level of a project that has no place yet.
    pub fn entries(&self, user: &str, projects: Vec<Project>, choices: &Choices) -> Vec<ProjectEntry> {
        let policy = choices.policy();
        let entry = |Project { site, places }| {
            let active = || places.iter().filter_map(|place| self.0.get(&place.id));
            let mut machines: Vec<String> = places.iter().map(|place| place.machine.clone()).collect();
            machines.sort();
            machines.dedup();
            ProjectEntry {
                user: user.to_owned(),
                sharing: places.first().map_or_else(|| policy.level(&site), |place| place.sharing),
                site,
                machines,
                withheld: places
                    .iter()
                    .filter(|place| place.withheld && place.ceiling.is_none())
                    .map(|place| place.folder.clone())
                    .collect(),
                sessions: active().map(|&(sessions, _)| sessions).sum(),
                last_active: active().map(|&(_, ended)| ended).max(),
            }
        };
        projects.into_iter().map(entry).collect()
    }
}
