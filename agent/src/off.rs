//! Decides what must not leave the machine: projects that are `off` on the hub, and folders in the config.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use relic_proto::ids::Key;
use relic_proto::names::{NamePattern, is_within};
use relic_proto::sharing::{Choices, Policy, ProjectKey, Sharing, Target};
use relic_proto::sync::{KnownFolder, OffList, Project, ProjectBasis};

use crate::held::Releases;
use crate::{OffPaths, off_folders};

/// The rules that keep work on this machine. A pass has them only while something is off.
pub struct Off {
    /// This key changes whenever the rules do.
    pub key: Key,
    machine_id: String,
    paths: OffPaths,
    policy: Policy,
    /// The same without its globs.
    by_name: Policy,
    /// Whether the hub's choices keep anything off.
    has_off_projects: bool,
    is_the_default: bool,
    /// What a folder of a project that is off by a name or glob is likely to be called.
    off_names: Vec<NamePattern>,
    /// The folders that the hub knows, and those that were held back here.
    known: Vec<KnownFolder>,
    /// How many of `known` are the hub's.
    known_to_hub: usize,
    /// Of the sessions that this machine has pushed.
    pushed_from: HashSet<String>,
    off_folders_file: PathBuf,
    pub releases: Releases,
}

impl Off {
    pub fn new(key: Key, machine_id: &str, paths: OffPaths, list: OffList, off_folders_file: PathBuf) -> Self {
        let paths = paths.with_rules(&list.choices, machine_id);
        let (known_to_hub, pushed_from) = (list.folders.len(), list.working_folders.into_iter().collect());
        let known = [list.folders, off_folders::load(&off_folders_file)].concat();
        let (policy, has_off_projects) = (paths.policy(&list.choices, machine_id), list.choices.keeps_anything_off());
        let (machine_id, off_names) = (machine_id.to_owned(), off_names(&list.choices, &policy));
        let mut named = list.choices.clone();
        named.rules.retain(|rule| !matches!(&rule.target, Target::Pattern(name) if NamePattern::new(name).is_glob()));
        let is_the_default = list.choices.default == Sharing::Off;
        Self {
            key,
            machine_id,
            paths,
            policy,
            by_name: named.policy(),
            has_off_projects,
            is_the_default,
            off_names,
            known,
            known_to_hub,
            pushed_from,
            off_folders_file,
            releases: Releases::default(),
        }
    }

    pub fn releasing(self, releases: Releases) -> Self {
        Self { releases, ..self }
    }

    /// Work whose folder is unknown might be anything, and so is held back.
    pub fn holds_back(&mut self, cwd: Option<&str>, project: Option<&Project>) -> bool {
        let (Some(cwd), Some(project)) = (cwd, project) else { return true };
        if self.paths.fits(cwd) {
            return true;
        }
        if !self.has_off_projects {
            return false;
        }
        let folder = project.root.as_deref().unwrap_or(cwd);
        let site = self.site(cwd, project);
        if project.basis == ProjectBasis::Guess {
            return self.is_gone_folder_off(cwd, &site);
        }
        if self.is_off_in(&site, folder) {
            self.remember(KnownFolder { path: folder.to_owned(), is_checkout: project.root.is_some(), site });
            return true;
        }
        // The folder has changed its remote since it was turned off, and nobody has ruled on the new one.
        let mut earlier = self.known.iter().filter(|known| known.path == folder).map(|known| &known.site);
        let is_this_folder = |site: &&ProjectKey| {
            site.folder.as_ref().is_some_and(|own| own.machine_id == self.machine_id && own.path == folder)
        };
        self.policy.ruling_in(&site, &self.machine_id, folder).is_none()
            && (earlier.any(|site| self.is_off(site))
                || self.policy.named_sites().filter(is_this_folder).any(|site| self.is_off(site)))
    }

    pub fn fits_path(&self, folder: &Path) -> bool {
        self.paths.fits(&folder.to_string_lossy())
    }

    /// Whether only what the user has named may leave.
    pub fn is_the_default(&self) -> bool {
        self.is_the_default
    }

    /// Whether a rule fits the project, as opposed to the default.
    pub fn has_rule(&self, cwd: &str, project: &Project) -> bool {
        let folder = project.root.as_deref().unwrap_or(cwd);
        self.policy.ruling_in(&self.site(cwd, project), &self.machine_id, folder).is_some()
    }

    /// Whether a rule that is no glob fits the project. Only such a rule lifts an `off` that it would inherit.
    pub fn is_named(&self, cwd: &str, project: &Project) -> bool {
        self.by_name.chosen_level(&self.site(cwd, project)).is_some()
    }

    /// Whether the hub or this agent has seen the folder, or a checkout around it.
    pub fn is_remembered(&self, cwd: &str) -> bool {
        self.known.iter().any(|known| known.holds(cwd))
    }

    /// Whether a folder that is gone belongs to a project that the user can see in the lists, or has ruled on.
    pub fn knows(&self, cwd: &str, guessed: &Project) -> bool {
        let site = self.site(cwd, guessed);
        self.is_remembered(cwd) && !self.releases.has_session_in(cwd)
            || self.policy.named_sites().any(|named| *named == site)
    }

    /// The folders that the hub, its rules or this agent remember.
    pub fn named_folders(&self) -> impl Iterator<Item = String> {
        let ruled = self.policy.named_sites().filter_map(|site| Some(site.folder.as_ref()?.path.clone()));
        self.known.iter().map(|known| known.path.clone()).chain(ruled)
    }

    /// Whether the hub may hold a session that started in `cwd`, under a project that it does not know to be off.
    pub fn hub_may_show(&self, cwd: &str, is_stored: bool) -> bool {
        let mut around = self.known[..self.known_to_hub].iter().filter(|known| known.holds(cwd)).peekable();
        (is_stored || self.pushed_from.contains(cwd))
            && !self.paths.fits(cwd)
            && (around.peek().is_none() || around.any(|known| !self.is_off_in(&known.site, &known.path)))
    }

    fn site(&self, cwd: &str, project: &Project) -> ProjectKey {
        ProjectKey::new(&project.name, project.basis, &self.machine_id, project.root.as_deref().unwrap_or(cwd))
    }

    fn is_off(&self, site: &ProjectKey) -> bool {
        self.policy.level(site) == Sharing::Off
    }

    fn is_off_in(&self, site: &ProjectKey, folder: &str) -> bool {
        self.policy.level_in(site, &self.machine_id, folder) == Sharing::Off
    }

    /// Goes by what is remembered of the folder, and failing that by any likeness to what is off.
    fn is_gone_folder_off(&self, cwd: &str, guessed: &ProjectKey) -> bool {
        let around = || self.known.iter().filter(|known| known.holds(cwd));
        if let Some(nearest) = around().map(|known| known.path.len()).max() {
            return around().any(|known| known.path.len() == nearest && self.is_off_in(&known.site, &known.path));
        }
        let is_alike = |site: &&ProjectKey| match &site.folder {
            Some(folder) => is_within(cwd, &folder.path),
            None => {
                let name = site.project.rsplit('/').next().unwrap_or_default();
                cwd.split(['/', '\\']).any(|part| part.eq_ignore_ascii_case(name))
            }
        };
        self.is_off_in(guessed, cwd)
            || cwd.split(['/', '\\']).any(|part| self.off_names.iter().any(|name| name.matches(part)))
            || self.policy.named_sites().filter(is_alike).any(|site| self.is_off(site))
    }

    fn remember(&mut self, folder: KnownFolder) {
        if !self.known.contains(&folder) {
            off_folders::add(&self.off_folders_file, &folder);
            self.known.push(folder);
        }
    }
}

/// Of each name or glob that is still off, the last segment that is more than a wildcard.
fn off_names(choices: &Choices, policy: &Policy) -> Vec<NamePattern> {
    let patterns = choices.rules.iter().filter_map(|rule| match &rule.target {
        Target::Pattern(pattern) if rule.level == Sharing::Off && rule.folders.is_empty() => Some(pattern),
        _ => None,
    });
    patterns
        .filter(|&pattern| policy.level(&ProjectKey { project: pattern.clone(), folder: None }) == Sharing::Off)
        .filter_map(|pattern| pattern.rsplit('/').find(|segment| segment.contains(char::is_alphanumeric)))
        .map(NamePattern::new)
        .collect()
}

#[cfg(test)]
mod tests {
    use ProjectBasis::{Folder, Guess, Remote};

    use super::*;

    #[test]
    fn a_folder_stays_off_when_it_is_deleted_or_gains_a_remote() {
        let disk = tempfile::tempdir().unwrap();
        let mut choices = Choices::default();
        choices.set(Target::Site(ProjectKey::new("git/acme/vault", Remote, "m", "")), Sharing::Off);
        choices.set(Target::Site(ProjectKey::new("diary", Folder, "m", "/diary")), Sharing::Off);
        let holds_back = |cwd: &str, name: &str, basis| {
            let list = OffList { choices: choices.clone(), ..OffList::default() };
            let project = Project { name: name.into(), basis, root: (basis == Remote).then(|| cwd.into()) };
            Off::new(Key(1), "m", OffPaths::default(), list, disk.path().join("held"))
                .holds_back(Some(cwd), Some(&project))
        };
        assert!(!holds_back("/trees/fix/src", "src", Guess));
        assert!(holds_back("/trees/fix", "git/acme/vault", Remote));
        assert!(holds_back("/trees/fix/src", "src", Guess));
        assert!(holds_back("/old/vault/src", "src", Guess));
        assert!(holds_back("/diary", "git/me/notes", Remote));
        assert!(holds_back("/diary/2025", "2025", Guess));
        assert!(!holds_back("/other/diary", "diary", Folder));
        assert!(!holds_back("/shop", "git/acme/shop", Remote));
    }
}
