//! The step of a pass that pushes memory files.
//!
//! `places` finds the folders that may hold any. One whose watched paths are as the `ledger` remembers costs a few
//! `stat` calls. Of any other the `collector` reads the `listing`, and sends the files whose text has changed.

mod collector;
mod listing;
mod owners;
mod places;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use relic_memory::{auto_memory_dir, project_root};
use relic_proto::ids::Key;
use relic_proto::memory::{FILES_PER_PUSH, FileOutcome, MemoryPush, PushedFile};
use relic_proto::sync::Machine;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::collector::{Collector, Update};
pub use self::listing::may_hold_notes;
use self::places::{Disk, MemoryPlace};
use crate::cache::Cache;
use crate::held::Releases;
use crate::hub::{Hub, OffListChanged, Stopped, off_list};
use crate::off::Off;
use crate::outgoing::Outgoing;
use crate::places::working_folder;
use crate::project::Projects;
use crate::{AgentConfig, ClientError, PushOptions, Summary};

const PUSH_BYTES: usize = 2 << 20;
const NOT_FOUND: u16 = 404;
const TOO_LARGE: u16 = 413;

/// This step blocks, on the disk and on the hub.
pub struct Step {
    pub config: AgentConfig,
    pub options: PushOptions,
    pub machine: Machine,
    pub hub: Option<Hub>,
    pub stop: CancellationToken,
    pub outgoing: Outgoing,
    pub off_key: Option<Key>,
    /// The key of the off list when the pass began.
    pub off_list: Option<Key>,
    pub off_folders: PathBuf,
    pub releases: Releases,
    pub cache: Cache,
    pub summary: Summary,
    pub log_position: u64,
}

impl Step {
    pub fn run(&mut self, projects: Projects) -> anyhow::Result<()> {
        match self.push(projects) {
            Err(error) if error.downcast_ref().and_then(ClientError::status) == Some(NOT_FOUND) => {
                self.summary.failures.push("the hub is too old to take memory files; upgrade it".into());
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn push(&mut self, projects: Projects) -> anyhow::Result<()> {
        let disk = Disk::new(&self.config, self.options.import);
        let places = self.places(&disk)?;
        let (machine, outgoing, paths) = (self.machine.clone(), self.outgoing.clone(), self.config.off_paths.clone());
        let (hub, off_folders) = (self.hub.clone().filter(|_| self.off_list.is_some()), self.off_folders.clone());
        let releases = self.releases.clone();
        let load_off = |key| {
            let list = Handle::current().block_on(off_list(hub.as_ref(), &machine))?;
            Ok(Off::new(key, &machine.id, paths.clone(), list, off_folders.clone()).releasing(releases.clone()))
        };
        let mut collector = Collector {
            disk: &disk,
            outgoing: &outgoing,
            projects,
            owners: Default::default(),
            since: self.options.since,
            off_key: self.off_key,
            off: None,
            load_off: &load_off,
        };
        let (mut updates, mut bytes) = (self.removed_worktrees(&places, &collector), 0);
        for place in &places {
            ensure!(!self.stop.is_cancelled(), Stopped);
            let ledger = self.cache.memory();
            if let Some(record) = ledger.records.get(&place.name()).filter(|record| collector.is_current(place, record))
            {
                self.summary.failures.extend(record.problems.iter().cloned());
                continue;
            }
            let update = collector.collect(place, ledger)?;
            bytes += update.parcels.iter().map(|parcel| size(&parcel.file)).sum::<usize>();
            updates.push(update);
            if bytes >= PUSH_BYTES {
                self.deliver(std::mem::take(&mut updates))?;
                bytes = 0;
            }
        }
        self.deliver(updates)
    }

    fn places(&mut self, disk: &Disk) -> anyhow::Result<Vec<MemoryPlace>> {
        let Some(selected) = &self.options.only else {
            if self.cache.memory().lacks_folders {
                let list = Handle::current().block_on(off_list(self.hub.as_ref(), &self.machine))?;
                self.cache.learn_folders(list.working_folders);
                self.cache.memory_mut().lacks_folders = false;
            }
            return Ok(disk.places(&self.cache.memory().folders));
        };
        let working_folders: Vec<_> = selected.iter().filter_map(|path| working_folder(&disk.roots, path)).collect();
        let mut wanted: HashSet<_> = selected.iter().map(|path| path.with_file_name("memory")).collect();
        for folder in working_folders.iter().map(Path::new) {
            wanted.extend([project_root(&disk.env, folder), auto_memory_dir(&disk.env, folder)]);
        }
        let wanted: HashSet<_> = wanted.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        self.cache.learn_folders(working_folders);
        let mut places = disk.places(&self.cache.memory().folders);
        places.retain(|place| match place {
            MemoryPlace::Auto(at) | MemoryPlace::Project(at, _) => {
                at.canonicalize().is_ok_and(|at| wanted.contains(&at))
            }
            MemoryPlace::User(..) | MemoryPlace::Memories(..) => true,
        });
        Ok(places)
    }

    /// Any other folder that is gone may only be unmounted, and the hub outlives it.
    fn removed_worktrees(&self, places: &[MemoryPlace], collector: &Collector) -> Vec<Update> {
        if self.options.only.is_some() {
            return Vec::new();
        }
        let present: HashSet<_> = places.iter().map(MemoryPlace::name).collect();
        let records = self.cache.memory().records.iter().filter(|(place, _)| !present.contains(*place));
        let removed =
            records.filter(|(_, record)| record.main_checkout.as_ref().is_some_and(|at| present.contains(at)));
        removed.map(|(place, record)| collector.retire(place.clone(), record)).collect()
    }

    fn deliver(&mut self, updates: Vec<Update>) -> anyhow::Result<()> {
        let files: Vec<_> = updates.iter().flat_map(|update| &update.parcels).map(|parcel| &parcel.file).collect();
        let mut outcomes = self.post(&files)?.into_iter();
        for Update { place, mut record, parcels, files_off } in updates {
            for (parcel, outcome) in parcels.into_iter().zip(&mut outcomes) {
                match outcome {
                    FileOutcome::Unchanged => {}
                    FileOutcome::Stored if parcel.file.content.is_none() => self.summary.memory_files_deleted += 1,
                    FileOutcome::Stored => {
                        self.summary.memory_files_sent += 1;
                        for (kind, count) in parcel.redacted.0 {
                            *self.summary.redacted.entry(kind).or_default() += count;
                        }
                    }
                    FileOutcome::Refused { message } => {
                        let path = Path::new(&parcel.name.folder).join(&parcel.name.path);
                        record.problems.push(format!("the hub refused {}: {message}", path.display()));
                        record.files.retain(|(name, _)| *name != parcel.name);
                    }
                }
            }
            self.summary.memory_files_off += files_off;
            self.summary.failures.extend(record.problems.iter().cloned());
            self.cache.memory_mut().records.insert(place, record);
        }
        Ok(())
    }

    /// One outcome for each file. What is too much for one request is halved.
    fn post(&mut self, files: &[&PushedFile]) -> anyhow::Result<Vec<FileOutcome>> {
        let Some(hub) = self.hub.clone().filter(|_| !self.options.dry_run && !files.is_empty()) else {
            return Ok(vec![FileOutcome::Stored; files.len()]);
        };
        let bytes: usize = files.iter().map(|file| size(file)).sum();
        if files.len() == 1 || files.len() <= FILES_PER_PUSH && bytes <= 2 * PUSH_BYTES {
            let push = MemoryPush {
                machine: self.machine.clone(),
                files: files.iter().copied().cloned().collect(),
                redaction: self.outgoing.redaction(),
            };
            match Handle::current().block_on(hub.call(|| hub.client.memory(&push))) {
                Ok(answer) => {
                    let (answered, asked) = (answer.outcomes.len(), files.len());
                    ensure!(answered == asked, "the hub answered for {answered} of {asked} memory files");
                    self.cache.note_receipt(answer.receipt);
                    self.log_position = answer.log_position;
                    ensure!(answer.off_list == self.off_list, OffListChanged);
                    return Ok(answer.outcomes);
                }
                Err(error) if error.downcast_ref().and_then(ClientError::status) != Some(TOO_LARGE) => {
                    return Err(error);
                }
                Err(error) if files.len() == 1 => return Ok(vec![FileOutcome::Refused { message: error.to_string() }]),
                Err(_) => {}
            }
        }
        let (first, second) = files.split_at(files.len() / 2);
        Ok([self.post(first)?, self.post(second)?].concat())
    }
}

fn size(file: &PushedFile) -> usize {
    file.content.as_ref().map_or(0, String::len)
}
