//! Reads a place whose memory files have changed, and works out what to send to the hub.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use relic_memory::{ReadError, auto_memory_root, read_text, real_path};
use relic_proto::ids::Key;
use relic_proto::memory::{MemoryScope, PushedFile};
use relic_proto::sharing::ProjectKey;
use relic_proto::sync::{Project, ProjectBasis};
use relic_redact::Tally;

use super::listing::Listing;
use super::owners::Owners;
use super::places::{Disk, MemoryPlace};
use crate::ledger::{self, Ledger, Name, Record};
use crate::off::Off;
use crate::outgoing::Outgoing;
use crate::project::Projects;
use crate::scan::unreadable;
use crate::standing::{self, Standing};

/// A place's new record, which holds once the hub has taken its files.
pub struct Update {
    pub place: String,
    pub record: Record,
    pub parcels: Vec<Parcel>,
    pub files_off: u64,
}

pub struct Parcel {
    pub name: Name,
    pub file: PushedFile,
    pub redacted: Tally,
}

pub struct Collector<'a> {
    pub disk: &'a Disk,
    pub outgoing: &'a Outgoing,
    pub projects: Projects,
    pub owners: Owners,
    pub since: Option<Timestamp>,
    /// Unset while nothing is off.
    pub off_key: Option<Key>,
    /// The off rules. They are fetched when first needed, since that costs a request.
    pub off: Option<Off>,
    pub load_off: &'a dyn Fn(Key) -> anyhow::Result<Off>,
}

impl Collector<'_> {
    pub fn is_current(&self, place: &MemoryPlace, record: &Record) -> bool {
        let now = || ledger::signature(self.salt(place), &record.watched, Timestamp::now());
        record.signature.is_some() && record.signature == now()
    }

    fn salt(&self, place: &MemoryPlace) -> Key {
        let off = self.off_key.unwrap_or_default().0.to_le_bytes();
        let working_folders = if let MemoryPlace::Project(_, folders) = place { &folders[..] } else { &[] };
        // A harness that is new here may have files in a project that has not changed.
        let others = self.disk.roots.others.iter().map(|(adapter, _)| adapter.profile().name.as_str().as_bytes());
        Key::of(&working_folders.iter().map(String::as_bytes).chain([&off[..]]).chain(others).collect::<Vec<_>>())
    }

    pub fn collect(&mut self, place: &MemoryPlace, ledger: &Ledger) -> anyhow::Result<Update> {
        let started = Timestamp::now();
        let Listing { files, watched, problems, .. } = Listing::of(place, self.disk);
        let old = ledger.records.get(&place.name()).map(|record| record.files.iter().cloned());
        let mut sent: BTreeMap<Name, Key> = old.into_iter().flatten().collect();
        let owners = match place {
            MemoryPlace::Project(_, working_folders) => working_folders.clone(),
            MemoryPlace::Auto(folder) if !files.is_empty() || !sent.is_empty() => {
                self.owners.of(folder.parent().unwrap_or(folder), self.disk, &ledger.folders)
            }
            _ => Vec::new(),
        };
        let (cwd, project) = self.project_of(place, &owners);
        let personal = matches!(place, MemoryPlace::Auto(_))
            && (self.are_several_projects(&owners) || self.is_of_home_checkout(&owners));
        let is_orphan = matches!(place, MemoryPlace::Auto(_)) && owners.is_empty() && !files.is_empty();
        let mut is_whole = problems.is_empty();
        let gone = sent.keys().filter(|name| is_whole && !files.contains_key(name) && self.is_deleted(name));
        let gone: Vec<_> = gone.map(|name| (name.clone(), None)).collect();
        let record = Record { watched, problems, is_orphan, main_checkout: self.main_of(place), ..Record::default() };
        let mut update = Update { place: place.name(), record, parcels: Vec::new(), files_off: 0 };

        for (name, path) in files.into_iter().map(|(name, path)| (name, Some(path))).chain(gone) {
            let modified = path.as_deref().and_then(modified).unwrap_or(started);
            if self.since.is_some_and(|since| modified < since) {
                is_whole = false;
                continue;
            }
            let read = path.as_deref().map(read_text).transpose();
            let key = read.as_ref().ok().map(|content| key_of(content.as_deref(), project.as_ref(), personal));
            if key.is_some() && sent.get(&name) == key.as_ref() {
                continue;
            }
            if self.holds_back(place, &owners, path.as_deref())? {
                update.files_off += u64::from(path.is_some());
                continue;
            }
            match read {
                Ok(content) => {
                    sent.extend(key.map(|key| (name.clone(), key)));
                    let mut parcel = self.parcel(name, content, modified, project.clone(), cwd.clone());
                    parcel.file.personal = personal;
                    update.parcels.push(parcel);
                }
                Err(error) => {
                    is_whole &= !matches!(error, ReadError::Io(_) | ReadError::Missing);
                    let path = path.filter(|_| !matches!(error, ReadError::Missing));
                    update.record.problems.extend(path.map(|path| unreadable(&path, &error)));
                }
            }
        }
        update.record.files = sent.into_iter().collect();
        update.record.signature =
            ledger::signature(self.salt(place), &update.record.watched, started).filter(|_| is_whole);
        Ok(update)
    }

    /// Sends a removed worktree's files as deleted. Otherwise they would stay the project's newest copies.
    pub fn retire(&self, place: String, record: &Record) -> Update {
        let own = record.files.iter().filter(|(name, sent)| name.scope != MemoryScope::Auto && *sent != Key::default());
        let parcels = own.map(|(name, _)| self.parcel(name.clone(), None, Timestamp::now(), None, None)).collect();
        Update { place, record: Record::default(), parcels, files_off: 0 }
    }

    fn parcel(
        &self,
        name: Name,
        content: Option<String>,
        modified: Timestamp,
        project: Option<Project>,
        cwd: Option<String>,
    ) -> Parcel {
        let Name { harness, scope, folder, path } = name.clone();
        let mut file = PushedFile { harness, scope, folder, path, project, cwd, personal: false, content, modified };
        let mut redacted = Tally::default();
        self.outgoing.memory_file(&mut file, &mut redacted);
        Parcel { name, file, redacted }
    }

    fn project_of(&mut self, place: &MemoryPlace, owners: &[String]) -> (Option<String>, Option<Project>) {
        match (place, owners.first()) {
            (_, Some(cwd)) => {
                let project = self.projects.of(Some(cwd), None);
                // The working folder may be one that is off, in a project that is not.
                (project.as_ref().and_then(|project| project.root.clone()).or(Some(cwd.clone())), project)
            }
            (MemoryPlace::Auto(folder), None) => {
                let name = folder.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into();
                (Some(self.disk.spell(folder)), Some(Project { name, basis: ProjectBasis::Folder, root: None }))
            }
            _ => (None, None),
        }
    }

    /// Claude Code gives `~/项目/商店` and `~/项目/客户` one folder of notes, and nothing tells whose a note is.
    fn are_several_projects(&mut self, owners: &[String]) -> bool {
        let site = |cwd: &String| {
            self.projects.of(Some(cwd), None).map(|project| {
                ProjectKey::new(&project.name, project.basis, "", project.root.as_deref().unwrap_or(cwd))
            })
        };
        owners.iter().map(site).collect::<BTreeSet<_>>().len() > 1
    }

    /// Claude Code gives a repository of dotfiles and every plain folder below it one folder of notes.
    fn is_of_home_checkout(&self, owners: &[String]) -> bool {
        let home = real_path(&self.disk.env.home);
        let is_at_home = |cwd: &Path| home.starts_with(real_path(cwd)) && cwd.join(".git").exists();
        !self.disk.is_copy && owners.iter().any(|cwd| is_at_home(cwd.as_ref()))
    }

    fn main_of(&self, place: &MemoryPlace) -> Option<String> {
        let MemoryPlace::Project(root, _) = place else { return None };
        let main = (!self.disk.is_copy).then(|| auto_memory_root(&self.disk.env, root)).filter(|main| main != root);
        main.map(|main| MemoryPlace::Project(main, Vec::new()).name())
    }

    /// Whether a file that is no longer listed was deleted. Auto memory that a changed setting left on disk was not.
    fn is_deleted(&self, name: &Name) -> bool {
        let found = Path::new(&name.folder).join(&name.path).symlink_metadata();
        !self.disk.is_copy
            && found.map_or_else(|error| error.kind() == ErrorKind::NotFound, |_| name.scope != MemoryScope::Auto)
    }

    fn holds_back(&mut self, place: &MemoryPlace, owners: &[String], file: Option<&Path>) -> anyhow::Result<bool> {
        let Some(key) = self.off_key else { return Ok(false) };
        let is_of_any_folder = self.is_of_home_checkout(owners);
        let off = match &mut self.off {
            Some(off) => off,
            empty => empty.insert((self.load_off)(key)?),
        };
        let folder = file.and_then(|file| Some(file.canonicalize().ok()?.parent()?.to_owned()));
        if folder.as_ref().is_some_and(|folder| off.fits_path(folder)) {
            return Ok(true);
        }
        let (projects, is_the_default) = (&mut self.projects, off.is_the_default());
        let mut is_off = |cwd: &str| standing::of_start(off, projects, cwd, None) != Standing::Open;
        Ok(match place {
            MemoryPlace::User(..) => is_the_default,
            // User-wide notes may speak of any project, including one that is off.
            MemoryPlace::Memories(..) => true,
            MemoryPlace::Auto(_) => owners.is_empty() || is_of_any_folder || owners.iter().any(|cwd| is_off(cwd)),
            MemoryPlace::Project(root, _) => {
                // An import can reach into a submodule, which is a project of its own.
                let inner = folder.filter(|folder| folder.starts_with(root) && !self.disk.is_copy);
                let inner = inner.and_then(|folder| inner_checkout(&folder, root));
                owners.iter().all(|cwd| is_off(cwd)) || inner.is_some_and(|inner| is_off(&inner.to_string_lossy()))
            }
        })
    }
}

fn inner_checkout(folder: &Path, root: &Path) -> Option<PathBuf> {
    folder.ancestors().take_while(|above| *above != root).find(|above| above.join(".git").exists()).map(Path::to_owned)
}

fn modified(path: &Path) -> Option<Timestamp> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()?.try_into().ok()
}

/// A hash of what is sent for a file. It covers the project's name, so a renamed project's files are sent again.
fn key_of(content: Option<&str>, project: Option<&Project>, personal: bool) -> Key {
    match content {
        Some(content) => Key::of(&[
            content.as_bytes(),
            project.map_or(&[][..], |project| project.name.as_bytes()),
            &[personal.into()],
        ]),
        None => Key::of(&[b"deleted"]),
    }
}
