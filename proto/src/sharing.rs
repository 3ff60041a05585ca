//! One user's sharing choices. The hub reads by them, and the agent holds back by them, with the same code.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::names::NamePattern;
use crate::sync::ProjectBasis;

crate::named_enum! {
    /// Who sees a user's sessions in a project, strictest first.
    #[derive(Default)]
    Sharing {
        /// Nothing leaves the machine. What is stored already is private.
        Off = "off",
        #[default]
        Private = "private",
        /// Teammates see token counts alone.
        Stats = "stats",
        Team = "team",
    }
}

/// A project's identity: a remote, or a folder on one machine, since two folders called `api` may be unrelated.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = Site)]
pub struct ProjectKey {
    pub project: String,
    /// Unset for a remote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<Folder>,
}

/// The name under which [`ProjectKey`] was released.
pub type Site = ProjectKey;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
pub struct Folder {
    /// The machine's random id.
    pub machine_id: String,
    pub path: String,
}

impl ProjectKey {
    pub fn new(project: &str, basis: ProjectBasis, machine_id: &str, path: &str) -> Self {
        // A guess may be the remote of the checkout around a deleted folder.
        let is_remote = basis == ProjectBasis::Remote || project.trim_matches('/').contains('/');
        let folder = (!is_remote).then(|| Folder { machine_id: machine_id.to_owned(), path: path.to_owned() });
        Self { project: project.to_owned(), folder }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Site(ProjectKey),
    /// Every project whose name fits, now or later.
    Pattern(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub target: Target,
    pub level: Sharing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub from: ProjectKey,
    /// Never itself merged into another.
    pub into: ProjectKey,
}

/// The form that the hub stores and sends.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// For projects that no rule fits.
    pub default: Sharing,
    /// Oldest first.
    pub rules: Vec<Rule>,
    pub merges: Vec<Merge>,
}

impl Choices {
    pub fn set(&mut self, target: Target, level: Sharing) {
        self.rules.retain(|rule| rule.target != target);
        self.rules.push(Rule { target, level });
    }

    /// The stricter level wins.
    pub fn merge(&mut self, from: ProjectKey, into: ProjectKey) {
        let policy = self.policy();
        self.set(Target::Site(into.clone()), policy.level(&from).min(policy.level(&into)));
        self.rules.retain(|rule| !matches!(&rule.target, Target::Site(site) if *site == from));
        self.merges.iter_mut().filter(|merge| merge.into == from).for_each(|merge| merge.into = into.clone());
        self.merges.push(Merge { from, into });
    }

    pub fn keeps_anything_off(&self) -> bool {
        self.default == Sharing::Off || self.rules.iter().any(|rule| rule.level == Sharing::Off)
    }

    pub fn policy(&self) -> Policy {
        let mut policy = Policy { default: self.default, ..Policy::default() };
        for (age, Rule { target, level }) in self.rules.iter().enumerate() {
            match target {
                Target::Site(site) => drop(policy.sites.insert(site.clone(), (age, *level))),
                Target::Pattern(pattern) => policy.patterns.push((NamePattern::new(pattern), (age, *level))),
            }
        }
        policy.merges = self.merges.iter().map(|merge| (merge.from.clone(), merge.into.clone())).collect();
        policy
    }
}

/// A rule's place in the list, and its level.
type Ruling = (usize, Sharing);

/// [`Choices`], ready to be asked.
#[derive(Debug, Default)]
pub struct Policy {
    default: Sharing,
    sites: HashMap<ProjectKey, Ruling>,
    patterns: Vec<(NamePattern, Ruling)>,
    merges: HashMap<ProjectKey, ProjectKey>,
}

impl Policy {
    /// The site that `site` was merged into, or itself.
    pub fn merged<'a>(&'a self, site: &'a ProjectKey) -> &'a ProjectKey {
        self.merges.get(site).unwrap_or(site)
    }

    pub fn level(&self, site: &ProjectKey) -> Sharing {
        self.chosen_level(site).unwrap_or(self.default)
    }

    /// The latest rule that fits wins, except that a glob never lifts an `off` that was given by name.
    pub fn chosen_level(&self, site: &ProjectKey) -> Option<Sharing> {
        let site = self.merged(site);
        let fitting = || self.patterns.iter().filter(|(pattern, _)| pattern.matches(&site.project));
        let names = fitting().filter(|(pattern, _)| !pattern.is_glob()).map(|(_, ruling)| ruling);
        let by_name = names.chain(self.sites.get(site)).max();
        if by_name.is_some_and(|&(_, level)| level == Sharing::Off) {
            return Some(Sharing::Off);
        }
        fitting().map(|(_, ruling)| ruling).chain(by_name).max().map(|&(_, level)| level)
    }

    /// Every site that a rule or a merge names.
    pub fn named_sites(&self) -> impl Iterator<Item = &ProjectKey> {
        self.sites.keys().chain(self.merges.keys())
    }
}

#[cfg(test)]
mod tests {
    use Sharing::{Off, Private, Stats, Team};

    use super::*;

    fn remote(name: &str) -> ProjectKey {
        ProjectKey::new(name, ProjectBasis::Remote, "laptop", "/work")
    }

    fn folder(machine: &str, path: &str) -> ProjectKey {
        ProjectKey::new("api", ProjectBasis::Folder, machine, path)
    }

    #[test]
    fn the_latest_rule_wins_but_a_glob_lifts_no_named_off() {
        let mut choices = Choices::default();
        choices.set(Target::Site(remote("git/acme/secret")), Off);
        choices.set(Target::Pattern("unborn".into()), Off);
        choices.set(Target::Site(remote("git/acme/shop")), Stats);
        choices.set(Target::Pattern("acme/*".into()), Team);
        choices.set(Target::Site(remote("git/acme/pay")), Private);
        let levels = |choices: &Choices| {
            ["acme/secret", "acme/unborn", "acme/shop", "acme/pay", "acme/new", "other/x"]
                .map(|name| choices.policy().level(&remote(&format!("git/{name}"))))
        };
        assert_eq!(levels(&choices), [Off, Off, Team, Private, Team, Private]);
        choices.set(Target::Site(remote("git/acme/unborn")), Stats);
        assert_eq!(levels(&choices)[1], Stats);
    }

    #[test]
    fn namesake_folders_are_shared_apart() {
        let mut choices = Choices::default();
        choices.set(Target::Site(folder("laptop", "/a/api")), Team);
        let sites = [folder("laptop", "/a/api"), folder("laptop", "/b/api"), folder("desktop", "/a/api")];
        assert_eq!(sites.map(|site| choices.policy().level(&site)), [Team, Private, Private]);
    }

    #[test]
    fn merged_sites_share_the_stricter_level_and_follow_later_changes() {
        let (first, second, last) = (folder("laptop", "/api"), remote("git/old/api"), remote("git/new/api"));
        let mut choices = Choices::default();
        for (site, level) in [(&first, Team), (&second, Stats), (&last, Team)] {
            choices.set(Target::Site(site.clone()), level);
        }
        choices.merge(first.clone(), second.clone());
        choices.merge(second, last.clone());
        assert_eq!(choices.policy().merged(&first), &last);
        assert_eq!([&first, &last].map(|site| choices.policy().level(site)), [Stats, Stats]);
        choices.set(Target::Site(last), Off);
        assert_eq!(choices.policy().level(&first), Off);
    }
}
