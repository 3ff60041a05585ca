//! The folders on this disk that are off, whatever their projects: those in the config, and those in the hub's rules.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Context;
use globset::Glob;
use relic_memory::real_path;
use relic_proto::ids::Key;
use relic_proto::names::{ComparedFolder, FolderPattern, Spelling};
use relic_proto::sharing::{Choices, Folder, Policy, Ruling, Sharing, Target};

/// A glob that fits a folder fits all that lies in it, in any spelling and through links.
#[derive(Debug, Clone, Default)]
pub struct OffPaths {
    globs: Vec<String>,
    /// Each with the position of the glob that it spells.
    patterns: Vec<(FolderPattern, usize)>,
    home: Option<PathBuf>,
    /// The hub's rules and this machine's id, if any of them keeps a folder off.
    rules: Option<(Arc<Policy>, String)>,
}

impl OffPaths {
    pub fn new(globs: Vec<String>) -> anyhow::Result<Self> {
        let mut patterns = Vec::new();
        for (position, glob) in globs.iter().enumerate() {
            Glob::new(glob).with_context(|| format!("`{glob}` is not a glob"))?;
            let spellings = [glob.clone()].into_iter().chain(behind_links(glob));
            patterns.extend(spellings.map(|spelling| (FolderPattern::new(&spelling), position)));
        }
        Ok(Self { globs, patterns, ..Self::default() })
    }

    /// `home` is what `~` means in the hub's rules.
    pub fn at_home(self, home: PathBuf) -> Self {
        Self { home: Some(home), ..self }
    }

    /// The spellings of the home folder.
    pub fn homes(&self) -> Vec<String> {
        let spellings = self.home.iter().flat_map(|home| [home.clone(), real_path(home)]);
        let mut homes: Vec<String> = spellings.map(|home| home.to_string_lossy().into_owned()).collect();
        homes.dedup();
        homes
    }

    /// Adds the folders that the hub's rules keep off.
    pub fn with_rules(self, choices: &Choices, machine_id: &str) -> Self {
        let policy = self.policy(choices, machine_id);
        Self { rules: policy.has_off_folders().then(|| (Arc::new(policy), machine_id.to_owned())), ..self }
    }

    /// The hub's rules as they read on this disk, where an off folder may be a link to another.
    pub fn policy(&self, choices: &Choices, machine_id: &str) -> Policy {
        let (mut choices, homes) = (choices.clone(), self.homes());
        let here = |path: String| Folder { machine_id: machine_id.to_owned(), path };
        for rule in choices.rules.iter_mut().filter(|rule| rule.level == Sharing::Off) {
            if let Some(Spelling::Path(path)) = rule.meant() {
                rule.folders.push(Folder { machine_id: String::new(), path });
            }
            let is_here = |folder: &&Folder| folder.machine_id.is_empty() || folder.machine_id == machine_id;
            let named = rule.folders.iter().filter(is_here);
            let real: Vec<String> = match &rule.target {
                Target::Pattern(_) => named.flat_map(|folder| behind_links(&self.expand(&folder.path))).collect(),
                Target::Site(site) => {
                    let is_below_home = |folder: &&Folder| !ComparedFolder::new(&folder.path, &homes).holds_home();
                    let folders = named.chain(site.folder.iter().filter(is_here).filter(is_below_home));
                    folders.map(|folder| real_path(Path::new(&folder.path)).to_string_lossy().into_owned()).collect()
                }
            };
            rule.folders.extend(real.into_iter().map(here));
        }
        if !homes.is_empty() {
            choices.disks.entry(machine_id.to_owned()).or_default().homes = homes;
        }
        choices.policy()
    }

    pub fn fits(&self, folder: &str) -> bool {
        self.fitting_glob(folder).is_some() || self.fitting_rule(folder).is_some()
    }

    /// The glob in the config that keeps `folder` off.
    pub fn fitting_glob(&self, folder: &str) -> Option<&str> {
        self.globs.first()?;
        let spellings = spellings(folder).map(|spelling| ComparedFolder::new(&spelling, &[]));
        let fitting = self.patterns.iter().find(|(pattern, _)| spellings.iter().any(|folder| pattern.fits(folder)));
        fitting.map(|&(_, position)| self.globs[position].as_str())
    }

    /// The hub's rule that keeps `folder` off.
    pub fn fitting_rule(&self, folder: &str) -> Option<Ruling> {
        let (policy, machine_id) = self.rules.as_ref()?;
        spellings(folder).iter().find_map(|spelling| policy.off_folder(machine_id, spelling))
    }

    /// Changes when the config's globs do. Unset without any.
    pub fn key(&self) -> Option<Key> {
        (!self.globs.is_empty()).then(|| Key::of(&self.globs.iter().map(String::as_bytes).collect::<Vec<_>>()))
    }

    fn expand(&self, glob: &str) -> String {
        match (glob.strip_prefix('~'), &self.home) {
            (Some(rest), Some(home)) => globset::escape(&home.to_string_lossy()) + rest,
            _ => glob.to_owned(),
        }
    }
}

fn spellings(folder: &str) -> [String; 2] {
    [folder.to_owned(), real_path(Path::new(folder)).to_string_lossy().into_owned()]
}

/// The glob behind the links in its start, and behind those among the folders that its first wildcard fits.
/// A harness records the folder behind a link.
pub fn behind_links(glob: &str) -> Vec<String> {
    let path = Path::new(glob);
    let resolve = |start: &Path| Some((fs::canonicalize(unescape(start)).ok()?, path.strip_prefix(start).ok()?));
    let Some((real, rest)) = path.ancestors().filter(|start| start.is_absolute()).find_map(resolve) else {
        return Vec::new();
    };
    let join = |start: &Path, rest: &Path| {
        let joined = Path::new(&globset::escape(&start.to_string_lossy())).join(rest);
        joined.components().as_path().to_string_lossy().into_owned()
    };
    let mut parts = rest.components();
    let first = parts.next().map_or("*".into(), |part| part.as_os_str().to_string_lossy());
    let (wildcard, below) =
        (FolderPattern::new(&format!("/{first}")), if first == "**" { rest } else { parts.as_path() });
    let entries = fs::read_dir(&real).into_iter().flatten().flatten();
    // A folder that is named outright does not take in what its links lead to.
    let links =
        entries.filter(|entry| !rest.as_os_str().is_empty() && entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let fitting = links
        .filter(|link| wildcard.fits(&ComparedFolder::new(&format!("/{}", link.file_name().to_string_lossy()), &[])));
    let targets =
        fitting.filter_map(|link| fs::canonicalize(link.path()).ok()).filter(|target| !real.starts_with(target));
    [join(&real, rest)].into_iter().chain(targets.map(|target| join(&target, below))).collect()
}

/// Undoes [`globset::escape`].
fn unescape(glob: &Path) -> String {
    let escapes = ["[?]", "[*]", "[{]", "[}]", "[]]", "[[]"];
    escapes.iter().fold(glob.to_string_lossy().into_owned(), |path, escape| path.replace(escape, &escape[1..2]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_fits_a_folder_all_below_it_and_its_links() {
        let disk = tempfile::tempdir().unwrap();
        let at = |path: &str| format!("{}/{path}", disk.path().canonicalize().unwrap().display());
        fs::create_dir_all(at("real/acme")).unwrap();
        std::os::unix::fs::symlink(at("real"), at("link")).unwrap();
        let paths = OffPaths::new(vec![at("link/**"), at("tax/"), at("work/*-nda"), "**/secret".into()]).unwrap();
        for folder in ["link", "real", "real/acme/gone", "tax", "TAX/2026", "work/a-nda/src", "x/secret/y"] {
            assert!(paths.fits(&at(folder)), "{folder}");
        }
        for folder in ["taxi", "work", "work/a/b-nda", "secrets"] {
            assert!(!paths.fits(&at(folder)), "{folder}");
        }
        assert!(OffPaths::new(vec!["/a/[".into()]).is_err());
    }

    #[test]
    fn a_wildcard_fits_what_a_link_leads_to() {
        let disk = tempfile::tempdir().unwrap();
        let at = |path: &str| format!("{}/{path}", disk.path().canonicalize().unwrap().display());
        for folder in ["clients", "volume/bank", "volume/shop"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        std::os::unix::fs::symlink(at("volume/bank"), at("clients/bank")).unwrap();
        for glob in ["clients/*", "clients/**", "clients/b*"] {
            let paths = OffPaths::new(vec![at(glob)]).unwrap();
            assert!(paths.fits(&at("volume/bank/src")) && !paths.fits(&at("volume/shop")), "{glob}");
        }
    }
}
