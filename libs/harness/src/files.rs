//! Reads the small files that lie around a transcript.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use relic_extract::json::Json;
use relic_proto::limits;

/// A file's text. It stops just past the longest line that is read, so that a longer one is still reported.
pub fn text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limits::LINE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes)).into_owned())
}

/// What `pick` finds in a JSON file. A missing or damaged file has nothing.
pub fn field<T>(path: &Path, pick: impl FnOnce(&Json) -> Option<T>) -> Option<T> {
    pick(&Json::parse(&relic_extract::replace_lone_surrogates(&text(path).ok()?)).ok()?)
}

/// A folder's entries that are not hidden, by name. A missing folder has none.
pub fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        listing => {
            for entry in listing? {
                let entry = entry?;
                paths.extend((!entry.file_name().as_encoded_bytes().starts_with(b".")).then(|| entry.path()));
            }
        }
    }
    paths.sort_unstable();
    Ok(paths)
}
