//! Which rule decides a project's level, in general or in one folder.

use std::collections::{BTreeMap, HashMap};

use super::{Choices, Disk, Folder, ProjectKey, Rule, Sharing, Target};
use crate::names::{ComparedFolder, FolderPattern, NamePattern, Spelling};

/// A rule that fits. The later of two is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ruling {
    /// Its position in [`Choices::rules`].
    pub rule: usize,
    pub level: Sharing,
}

/// A ruling on folders, with the id of the machine that has them, which is empty for every machine.
type OnMachine = (String, Ruling);

/// [`Choices`], ready to be asked.
#[derive(Debug, Default)]
pub struct Policy {
    default: Sharing,
    sites: HashMap<ProjectKey, Ruling>,
    /// See [`Rule::parts`].
    parts: HashMap<ProjectKey, Ruling>,
    names: Vec<(NamePattern, Ruling)>,
    /// The rules of projects that are folders, by [`ComparedFolder::key`].
    folder_sites: HashMap<String, Vec<OnMachine>>,
    /// The folders that are off with all below them, by [`ComparedFolder::key`].
    off_folders: HashMap<String, Vec<OnMachine>>,
    folder_patterns: Vec<(FolderPattern, OnMachine)>,
    merges: HashMap<ProjectKey, ProjectKey>,
    disks: BTreeMap<String, Disk>,
}

impl Policy {
    pub(super) fn new(choices: &Choices) -> Self {
        let mut policy = Self { default: choices.default, disks: choices.disks.clone(), ..Self::default() };
        policy.merges = choices.merges.iter().map(|merge| (merge.from.clone(), merge.into.clone())).collect();
        for (position, rule) in choices.rules.iter().enumerate().filter(|(_, rule)| !rule.stand_in) {
            policy.add(rule, Ruling { rule: position, level: rule.level });
        }
        for merge in &choices.merges {
            if let (Some(folder), Some(&ruling)) = (&merge.from.folder, policy.sites.get(&merge.into)) {
                policy.add_folder_site(folder, ruling);
            }
        }
        policy
    }

    fn add(&mut self, rule: &Rule, ruling: Ruling) {
        match &rule.target {
            Target::Site(site) => {
                self.sites.insert(site.clone(), ruling);
                self.parts.extend(rule.parts.iter().map(|part| (part.clone(), ruling)));
                site.folder.iter().for_each(|folder| self.add_folder_site(folder, ruling));
                rule.folders.iter().for_each(|folder| self.add_off_folder(folder, ruling));
            }
            Target::Pattern(pattern) if rule.folders.is_empty() => {
                self.names.push((NamePattern::new(pattern), ruling));
                match rule.meant() {
                    Some(Spelling::Name(name)) if name != *pattern => {
                        self.names.push((NamePattern::new(&name), ruling))
                    }
                    Some(Spelling::Path(path)) => self.add_folder_pattern("", &path, ruling),
                    _ => {}
                }
            }
            Target::Pattern(_) => {
                rule.folders
                    .iter()
                    .for_each(|folder| self.add_folder_pattern(&folder.machine_id, &folder.path, ruling));
            }
        }
    }

    fn add_folder_site(&mut self, folder: &Folder, ruling: Ruling) {
        let compared = self.compared(&folder.machine_id, &folder.path);
        self.folder_sites.entry(compared.key().to_owned()).or_default().push((folder.machine_id.clone(), ruling));
        // Stray sessions make the home folder a project. Whoever turns that off does not mean all of their work.
        if !compared.holds_home() {
            self.add_off_folder(folder, ruling);
        }
    }

    fn add_off_folder(&mut self, folder: &Folder, ruling: Ruling) {
        if ruling.level == Sharing::Off {
            let key = self.compared(&folder.machine_id, &folder.path).key().to_owned();
            self.off_folders.entry(key).or_default().push((folder.machine_id.clone(), ruling));
        }
    }

    fn add_folder_pattern(&mut self, machine_id: &str, pattern: &str, ruling: Ruling) {
        self.folder_patterns.push((FolderPattern::new(pattern), (machine_id.to_owned(), ruling)));
    }

    /// The site that `site` was merged into, or itself.
    pub fn merged<'a>(&'a self, site: &'a ProjectKey) -> &'a ProjectKey {
        self.merges.get(site).unwrap_or(site)
    }

    /// For a remote, this leaves out the rules on folders: see [`Self::level_in`].
    pub fn level(&self, site: &ProjectKey) -> Sharing {
        self.chosen_level(site).unwrap_or(self.default)
    }

    /// Unset where the default applies.
    pub fn chosen_level(&self, site: &ProjectKey) -> Option<Sharing> {
        self.ruling(site).map(|ruling| ruling.level)
    }

    pub fn ruling(&self, site: &ProjectKey) -> Option<Ruling> {
        match &site.folder {
            Some(folder) => self.ruling_in(site, &folder.machine_id, &folder.path),
            None => self.latest(site, None, None),
        }
    }

    /// The level of work on `site` in `folder`, which is a checkout's root or a plain working folder.
    pub fn level_in(&self, site: &ProjectKey, machine_id: &str, folder: &str) -> Sharing {
        self.ruling_in(site, machine_id, folder).map_or(self.default, |ruling| ruling.level)
    }

    /// An off folder beats every other rule.
    pub fn ruling_in(&self, site: &ProjectKey, machine_id: &str, folder: &str) -> Option<Ruling> {
        let folder = self.compared(machine_id, folder);
        let over = || self.rulings_over(machine_id, &folder);
        if let Some(off) = over().filter(|ruling| ruling.level == Sharing::Off).max() {
            return Some(off);
        }
        let latest = self.latest(site, Some(&folder), over().max());
        if site.folder.is_none() || self.has_rule(site) {
            return latest;
        }
        // Two spellings may be two folders where case counts, so the other's rule closes and never opens.
        let level = latest.map_or(self.default, |ruling| ruling.level);
        let respelt = self.folder_sites.get(folder.key()).into_iter().flatten().filter(|(id, _)| id == machine_id);
        let closing = respelt.map(|&(_, ruling)| ruling).filter(|ruling| ruling.level < level).max();
        latest.max(closing)
    }

    /// The rule that keeps `path` off because of where it lies, whatever its project.
    pub fn off_folder(&self, machine_id: &str, path: &str) -> Option<Ruling> {
        let folder = self.has_off_folders().then(|| self.compared(machine_id, path))?;
        self.rulings_over(machine_id, &folder).filter(|ruling| ruling.level == Sharing::Off).max()
    }

    pub fn has_off_folders(&self) -> bool {
        !self.off_folders.is_empty() || self.folder_patterns.iter().any(|(_, (_, ruling))| ruling.level == Sharing::Off)
    }

    /// Whether a rule names this very project.
    pub fn has_rule(&self, site: &ProjectKey) -> bool {
        self.sites.contains_key(self.merged(site))
    }

    /// Every site that a rule or a merge names.
    pub fn named_sites(&self) -> impl Iterator<Item = &ProjectKey> {
        self.sites.keys().chain(self.merges.keys())
    }

    /// The latest rule that fits wins, except that a glob never lifts an `off` that was given by name.
    fn latest(&self, site: &ProjectKey, folder: Option<&ComparedFolder>, by_path: Option<Ruling>) -> Option<Ruling> {
        let merged = self.merged(site);
        // A folder's name and a former name are good enough to keep work off, and not to share it.
        let fits = |(pattern, ruling): &&(NamePattern, Ruling)| {
            pattern.matches(&merged.project)
                || ruling.level == Sharing::Off
                    && (pattern.matches(&site.project) || folder.is_some_and(|folder| pattern.matches_around(folder)))
        };
        let fitting: Vec<_> = self.names.iter().filter(fits).collect();
        let names = fitting.iter().filter(|(pattern, _)| !pattern.is_glob()).map(|(_, ruling)| *ruling);
        let by_name =
            names.chain([&self.sites, &self.parts].into_iter().filter_map(|it| it.get(merged).copied())).max();
        if by_name.is_some_and(|ruling| ruling.level == Sharing::Off) {
            return by_name;
        }
        fitting.iter().map(|(_, ruling)| *ruling).chain(by_name).chain(by_path).max()
    }

    /// The rules on `folder` and on the folders around it.
    fn rulings_over<'a>(
        &'a self,
        machine_id: &'a str,
        folder: &'a ComparedFolder,
    ) -> impl Iterator<Item = Ruling> + 'a {
        let is_import = self.disks.get(machine_id).is_some_and(|disk| disk.is_import);
        let exact = folder.ancestors().filter_map(|path| self.off_folders.get(path)).flatten();
        let patterns = self.folder_patterns.iter().filter(|(pattern, _)| pattern.fits(folder)).map(|(_, rule)| rule);
        exact
            .chain(patterns)
            .filter(move |(id, ruling)| id.is_empty() || id == machine_id || is_import && ruling.level == Sharing::Off)
            .map(|&(_, ruling)| ruling)
    }

    fn compared(&self, machine_id: &str, folder: &str) -> ComparedFolder {
        ComparedFolder::new(folder, self.disks.get(machine_id).map_or(&[][..], |disk| &disk.homes[..]))
    }
}

#[cfg(test)]
mod tests {
    use Sharing::{Off, Private, Stats, Team};

    use super::*;
    use crate::sync::ProjectBasis;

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

    fn level_at(choices: &Choices, machine: &str, path: &str) -> Sharing {
        choices.policy().level_in(&remote("git/acme/shop"), machine, path)
    }

    #[test]
    fn no_other_rule_lifts_an_off_folder() {
        let mut choices = Choices::default();
        choices.set(Target::Site(folder("laptop", "/a/api")), Off);
        choices.set(Target::Site(remote("git/acme/shop")), Team);
        choices.set(Target::Pattern("*".into()), Team);
        let places =
            [("laptop", "/A/api/x/shop"), ("laptop", "/a/api2"), ("desktop", "/a/api/x"), ("copy", "/a/api/x")];
        choices.disks.insert("copy".into(), Disk { is_import: true, ..Disk::default() });
        assert_eq!(places.map(|(machine, path)| level_at(&choices, machine, path)), [Off, Team, Team, Off]);
    }

    #[test]
    fn a_merged_folder_still_keeps_off_what_is_below_it() {
        let mut choices = Choices::default();
        choices.set(Target::Site(folder("laptop", "/a/api")), Off);
        choices.merge(folder("laptop", "/a/api"), remote("git/new/api"));
        assert_eq!(level_at(&choices, "laptop", "/a/api/shop"), Off);
    }

    #[test]
    fn the_project_of_the_home_folder_is_off_alone() {
        let mut choices = Choices::default();
        choices.set(Target::Site(folder("laptop", "/Users/ada")), Off);
        assert_eq!(choices.policy().level(&folder("laptop", "/Users/ada")), Off);
        assert_eq!(level_at(&choices, "laptop", "/Users/ada/shop"), Private);
    }

    #[test]
    fn another_spelling_of_a_folder_closes_it_and_never_opens_it() {
        for (default, ruled) in [(Team, Private), (Private, Team)] {
            let mut choices = Choices { default, ..Choices::default() };
            choices.set(Target::Site(folder("laptop", "/tmp/api")), ruled);
            assert_eq!(choices.policy().level(&folder("laptop", "/private/tmp/API")), Private);
        }
    }

    #[test]
    fn a_pattern_that_was_stored_as_typed_keeps_off_and_never_opens() {
        for pattern in ["~/w/**", "git@git:acme/shop.git", "acme/*.git", "shop/"] {
            for (level, expected) in [(Off, Off), (Team, Private)] {
                let mut choices = Choices::default();
                choices.set(Target::Pattern(pattern.into()), level);
                assert_eq!(level_at(&choices, "laptop", "/home/ada/w/store"), expected, "{pattern}");
            }
        }
    }
}
