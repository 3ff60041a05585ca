//! The hub's automatic backups: when they run, and what they report.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use relic_proto::api::{Backup, BackupAnswer, BackupStatus};
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard, Notify};

use super::folder::{Aside, Folder};
use super::mirror::{LOCK, Mirror, Written};
use super::{ensure_running, off_thread};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::store::database::{embedded_folder, safety_copy};

const DAY: SignedDuration = SignedDuration::from_hours(24);
/// A backup from before an upgrade goes once the new one has been made on this many days. No jump of the clock hastens that.
const DAYS_OF_OVERLAP: u32 = 7;
/// How long a request waits for its change to be recorded. The work goes on afterwards.
const RECORD_PATIENCE: Duration = Duration::from_secs(30);
/// Many files share one flush.
const BATCHES_A_FLUSH: usize = 100;
/// In the data folder. It holds the path of the folder that the last backup went to.
const LAST_FOLDER: &str = "last-backup-folder";

pub struct Backups {
    store: Arc<Store>,
    /// Unset if this hub makes none.
    folder: Option<PathBuf>,
    /// Taken for one batch at a time, so that a change is recorded during a long backup too.
    mirror: Mutex<Option<Mirror>>,
    status: parking_lot::Mutex<BackupStatus>,
    /// Asks for a change to be recorded soon.
    pub changed: Notify,
}

impl Backups {
    pub fn new(store: Arc<Store>, folder: Option<PathBuf>) -> Self {
        Self { store, folder, mirror: Mutex::default(), status: Default::default(), changed: Notify::new() }
    }

    pub fn status(&self) -> Option<BackupStatus> {
        let device = |path: &Path| path.ancestors().find_map(|folder| folder.metadata().ok()).map(|found| found.dev());
        let shares_disk = self.store.is_embedded && device(self.folder.as_ref()?) == device(&self.store.disk.data_dir);
        let mut status = self.status.lock().clone();
        status.newer.take_if(|folder| !Path::new(folder).exists());
        self.folder.as_ref().map(|_| BackupStatus { shares_disk, ..status })
    }

    /// The first backup waits for `is_warm`, so that a first push has the disk to itself.
    pub(super) fn is_due(&self, is_warm: bool) -> bool {
        let is_old = |last| Timestamp::now().duration_since(last).abs() >= DAY;
        self.status().is_some_and(|status| status.last.map_or(is_warm, is_old))
    }

    /// Unset if this hub makes no backups.
    pub(super) async fn mirror(&self, must_check: bool) -> anyhow::Result<Option<MappedMutexGuard<'_, Mirror>>> {
        let (Some(folder), store) = (&self.folder, &self.store) else { return Ok(None) };
        let mut mirror = self.mirror.lock().await;
        if let Some(open) = mirror.as_ref().filter(|_| must_check)
            && !open.is_usable().await?
        {
            *mirror = None;
        }
        if mirror.is_none() {
            anyhow::ensure!(must_check, "its folder or the database was replaced meanwhile");
            // An empty mount point would otherwise get a new backup, while the real one kept forgotten text.
            let (note, path) = (store.disk.data_dir.join(LAST_FOLDER), folder.as_os_str().as_encoded_bytes());
            let was_used = std::fs::read(&note).is_ok_and(|last| last == path);
            anyhow::ensure!(
                !was_used
                    || folder.starts_with(&store.disk.data_dir)
                    || folder.join(LOCK).exists()
                    || !self.folders().is_empty(),
                "the backup is no longer there. Mount its disk, or delete {} to begin a new one",
                note.display()
            );
            let opened = Mirror::open(folder, &store.pool, store.damage.clone(), store.disk.min_free_bytes).await?;
            if !was_used {
                std::fs::write(&note, path)?;
            }
            let newer = self.folders().into_iter().find(|other| other.is_aside_of(&opened.folder, Aside::Newer));
            let mut status = self.status.lock();
            (status.last, status.newer) = (opened.manifest.time, newer.map(|newer| newer.path.display().to_string()));
            *mirror = Some(opened);
        }
        Ok(MutexGuard::try_map(mirror, Option::as_mut).ok())
    }

    /// Keeps a failure for `status`. What the mirror holds in memory may then be ahead of its files, so it is dropped.
    async fn noting<T>(&self, outcome: anyhow::Result<T>) -> Result<T> {
        let cause = match outcome {
            Ok(done) => return Ok(done),
            Err(cause) => cause,
        };
        *self.mirror.lock().await = None;
        let folder = self.folder.as_deref().unwrap_or(Path::new("")).display();
        let message = format!("cannot back up to {folder}: {cause:#}");
        if !self.store.tasks.is_closed() {
            tracing::warn!("{message}");
        }
        self.status.lock().problem = Some(message.clone());
        Err(Error::new(StatusCode::INTERNAL_SERVER_ERROR, "backup_failed", message))
    }

    /// Writes the latest deletions, redactions, revocations and sharing to the backup, and says whether that is done.
    pub async fn record(self: &Arc<Self>) -> bool {
        if self.folder.is_none() {
            return true;
        }
        let backups = self.clone();
        let recording = off_thread(&self.store, async move || {
            let outcome =
                async { backups.mirror(true).await?.context("there is no folder")?.record(false).await }.await;
            backups.noting(outcome).await
        });
        tokio::time::timeout(RECORD_PATIENCE, recording).await.is_ok_and(|outcome| outcome.is_ok())
    }

    pub async fn back_up(self: &Arc<Self>) -> Result<BackupAnswer> {
        if self.folder.is_none() {
            let message = "this hub makes no backups; set `hub.backups` in its config.toml to a folder";
            return Err(Error::new(StatusCode::CONFLICT, "no_backups", message));
        }
        let backups = self.clone();
        off_thread(&self.store, async move || backups.back_up_here().await).await
    }

    /// Blocks on files.
    pub(super) async fn back_up_here(&self) -> Result<BackupAnswer> {
        let answer = self.noting(self.copy_outdated().await).await?;
        let mut status = self.status.lock();
        (status.last, status.problem) = (answer.backup.time, None);
        Ok(answer)
    }

    async fn copy_outdated(&self) -> anyhow::Result<BackupAnswer> {
        let (began, mut written) = (Timestamp::now(), Written::default());
        let mirror = async |must_check| self.mirror(must_check).await?.context("there is no folder");
        let outdated = {
            let mut mirror = mirror(true).await?;
            mirror.record(true).await?;
            mirror.outdated()
        };
        for (number, batch) in (1..).zip(outdated) {
            let mut mirror = mirror(false).await?;
            let copied = async {
                ensure_running(&self.store)?;
                mirror.copy(&batch, &mut written).await
            }
            .await;
            if copied.is_err() || number % BATCHES_A_FLUSH == 0 {
                mirror.save().await?;
            }
            copied?;
        }
        let mut mirror = mirror(false).await?;
        let manifest = &mut mirror.manifest;
        let day = |time: Timestamp| time.as_second() / DAY.as_secs();
        manifest.days += u32::from(manifest.time.replace(began).map(day) != Some(day(began)));
        mirror.save().await?;
        if mirror.manifest.days > DAYS_OF_OVERLAP && self.store.damage.status().is_none() {
            let mut earlier =
                self.folders().into_iter().filter(|folder| folder.is_aside_of(&mirror.folder, Aside::Superseded));
            earlier.try_for_each(|folder| std::fs::remove_dir_all(folder.path))?;
        }
        let Written { sessions, bytes, damaged } = written;
        Ok(BackupAnswer {
            backup: mirror.folder.describe(true),
            sessions_written: sessions,
            bytes_written: bytes,
            damaged,
        })
    }

    fn folders(&self) -> Vec<Folder> {
        self.folder.iter().flat_map(|folder| Folder::all_in(folder)).collect()
    }

    async fn own_folder(&self) -> Option<PathBuf> {
        let progress = crate::store::archive::census::Progress::now(&self.store.pool).await.ok()?;
        Some(Folder::of_hub(self.folder.as_ref()?, &progress.hub_id).path)
    }

    pub async fn list(&self) -> Result<Vec<Backup>> {
        let (folders, own) = (self.folders(), self.own_folder().await);
        let describe =
            move || folders.iter().map(|folder| folder.describe(Some(&folder.path) == own.as_ref())).collect();
        Ok(tokio::task::spawn_blocking(describe).await?)
    }

    /// Records a deletion, and names the copies on this machine that it has not reached.
    pub async fn copies_left(self: &Arc<Self>) -> Vec<String> {
        let (is_recorded, own) = (self.record().await, self.own_folder().await);
        let mut left: Vec<PathBuf> = self.folders().into_iter().map(|folder| folder.path).collect();
        left.retain(|path| Some(path) != own.as_ref());
        left.extend(own.filter(|_| !is_recorded));
        let data_dir = &self.store.disk.data_dir;
        left.extend(safety_copy::all(data_dir).into_iter().map(|(_, path)| path));
        let beside = std::fs::read_dir(data_dir).into_iter().flatten().flatten().map(|entry| entry.path());
        left.extend(
            beside.filter(|path| path.extension().is_some() && path.with_extension("") == embedded_folder(data_dir)),
        );
        left.iter().map(|path| path.display().to_string()).collect()
    }
}
