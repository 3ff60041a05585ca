//! Finds damage in the files of the last commit, which a search would take for data.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use tantivy::TantivyError;
use tantivy::directory::error::OpenReadError;

use crate::directory::{CheckedDirectory, TAINT_FILE};
use crate::index::{catch_damage, segment_files};
use crate::{Error, Index};

/// A disk that rots leaves a file's size and time as they were.
const TRUSTED_FOR: Duration = Duration::from_secs(6 * 3600);
/// `ENOMEM`, `ENFILE` and `EMFILE`, on Linux and macOS. They say nothing about the file.
const SHORTAGES: [i32; 3] = [12, 23, 24];

type Stamp = (u64, SystemTime);

/// Remembers which files were sound, so that a check with nothing new only looks at their sizes and times.
#[derive(Default)]
pub struct Checker {
    sound: HashMap<PathBuf, (Stamp, Instant)>,
}

impl Checker {
    /// Compares the checksums of the files that are new, changed or long unread. The writer may carry on meanwhile.
    pub fn finds_intact(&mut self, index: &Index) -> bool {
        match catch_damage(|| self.check(&index.dir)) {
            Err(error) if !is_shortage(&error) => {
                tracing::warn!(%error, "the search index failed its check");
                false
            }
            _ => true,
        }
    }

    fn check(&mut self, dir: &Path) -> Result<(), Error> {
        if crate::truncation::take_fault() {
            return Err(Error::Unusable("a file was cut short while it was in use".to_owned()));
        }
        // Opened afresh, because a mapping of ours would still show a deleted file.
        let index = tantivy::Index::open(CheckedDirectory::open(dir)?)?;
        let needed = segment_files(&index.load_metas()?);
        self.sound.retain(|file, (_, read)| needed.contains(file) && read.elapsed() < TRUSTED_FOR);
        for file in needed {
            let stamp = dir.join(&file).metadata().and_then(|found| Ok((found.len(), found.modified()?))).ok();
            if self.sound.get(&file).is_some_and(|(sound, _)| Some(*sound) == stamp) {
                continue;
            }
            match (index.directory().validate_checksum(&file), stamp) {
                (Ok(true), Some(stamp)) => drop(self.sound.insert(file, (stamp, Instant::now()))),
                // A merge has retired the file since.
                _ if !segment_files(&index.load_metas()?).contains(&file) => {}
                (Err(error), _) => return Err(TantivyError::from(error).into()),
                _ => return Err(Error::Unusable(format!("{} is damaged", file.display()))),
            }
        }
        if dir.join(TAINT_FILE).exists() {
            return Err(Error::Unusable("a damaged file was merged".to_owned()));
        }
        Ok(())
    }
}

fn is_shortage(error: &Error) -> bool {
    matches!(error, Error::Tantivy(TantivyError::OpenReadError(OpenReadError::IoError { io_error, .. }))
        if io_error.raw_os_error().is_some_and(|code| SHORTAGES.contains(&code)))
}
