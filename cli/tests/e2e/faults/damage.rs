//! Harm to one file of an index or of an agent's state.

use std::fmt;
use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::laptop::STATE_FILES;
use crate::support::eventually;

const META_FILES: [&str; 2] = ["meta.json", ".managed.json"];
/// A segment file ends with tantivy's version, where a change may mean nothing.
const FOOTER_BYTES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Harm {
    Delete,
    Truncate,
    Flip,
}

pub struct Damage {
    harm: Harm,
    path: PathBuf,
    /// What the file holds now.
    bytes: Vec<u8>,
}

impl Damage {
    pub fn to_index(folder: &Path, random: &mut Rng) -> Self {
        let harm = random.choice([Harm::Delete, Harm::Truncate, Harm::Flip, Harm::Flip]).unwrap();
        let meta_file = random.choice([0, 0, 1, 2, 2, 2, 2, 2]).and_then(|number| META_FILES.get(number));
        // A merge may take the chosen file away.
        eventually("a file to damage", || {
            let segments = fs::read_to_string(folder.join(META_FILES[0])).ok()?.replace('-', "");
            let names = fs::read_dir(folder).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
            let in_use =
                |name: &String| name.split_once('.').is_some_and(|(id, _)| id.len() == 32 && segments.contains(id));
            let segment_files: Vec<String> = names.filter(in_use).collect();
            let name = meta_file.copied().or(random.choice(&segment_files).map(String::as_str));
            Self::to_file(folder.join(name.unwrap_or(META_FILES[0])), harm, random)
        })
    }

    pub fn to_state(folder: &Path, random: &mut Rng) -> Self {
        let harm = random.choice([Harm::Delete, Harm::Truncate, Harm::Flip]).unwrap();
        Self::to_file(folder.join(random.choice(STATE_FILES).unwrap()), harm, random).unwrap()
    }

    /// In place, so that a process that has the file mapped sees it.
    fn to_file(path: PathBuf, harm: Harm, random: &mut Rng) -> Option<Self> {
        let (file, mut bytes) = (File::options().write(true).open(&path).ok()?, fs::read(&path).ok()?);
        match harm {
            Harm::Delete => fs::remove_file(&path).ok()?,
            Harm::Truncate => {
                bytes.truncate(random.usize(..bytes.len() - 1));
                file.set_len(bytes.len() as u64).unwrap();
            }
            Harm::Flip => {
                // A digit stays a digit, so JSON stays valid.
                let positions: Vec<usize> = match path.extension().is_some_and(|extension| extension == "json") {
                    true => (0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()).collect(),
                    false => (0..bytes.len().saturating_sub(FOOTER_BYTES)).collect(),
                };
                let position = random.choice(positions).unwrap_or(0);
                bytes[position] ^= 1;
                file.write_all_at(&bytes[position..=position], position as u64).unwrap();
            }
        }
        Some(Self { harm, path, bytes })
    }

    /// Searches may not happen to touch a damaged byte, so the file itself must be gone or written anew.
    pub fn check_mended(&self) -> Result<(), String> {
        // That list only says which files to delete later. A wrong name in it leaves a stray file until the next start.
        let is_harmless = self.harm == Harm::Flip && self.path.ends_with(META_FILES[1]);
        if fs::read(&self.path).is_ok_and(|bytes| bytes == self.bytes) && self.harm != Harm::Delete && !is_harmless {
            return Err(format!("the hub has not noticed {self}"));
        }
        Ok(())
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.harm, self.path.file_name().unwrap().display())
    }
}

/// Its owner may be adding files meanwhile.
pub fn delete_folder(folder: &Path) {
    eventually("the folder to go", || fs::remove_dir_all(folder).ok());
}
