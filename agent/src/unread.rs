//! Finds transcripts that lie in a harness's folder where no push looks, as after the harness changed its layout.

use std::io::Read;
use std::path::{Path, PathBuf};

use relic_harness::{Adapter, PACKED_SUFFIX, Pattern, Source};
use relic_proto::Kind;

use crate::input::Input;
use crate::{Roots, patterns};

/// These hold other people's code, or a session's attachments.
const SKIPPED_FOLDERS: [&str; 11] = [
    "backups",
    "cache",
    "extensions",
    "file-history",
    "memory",
    "node_modules",
    "plugins",
    "skills",
    "tool-results",
    "workspace",
    "worktrees",
];
const HEAD_BYTES: u64 = 256 << 10;

/// Files of JSON lines that hold a conversation in their harness's format, in order. Links are not followed.
pub fn unread_transcripts(roots: &Roots) -> Vec<PathBuf> {
    let mut unread = Vec::new();
    for (adapter, root) in roots.iter() {
        let mut folders: Vec<(PathBuf, Vec<Pattern>)> = vec![(root.to_owned(), adapter.profile().stores.to_vec())];
        while let Some((folder, wanted)) = folders.pop() {
            // A push reports the folders that it can't read.
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let (name, Ok(kind)) = (entry.file_name(), entry.file_type()) else { continue };
                let name = name.to_string_lossy();
                let is_lines = name.trim_end_matches(PACKED_SUFFIX).ends_with(".jsonl");
                if name.starts_with('.') {
                    continue;
                }
                if kind.is_dir() && !SKIPPED_FOLDERS.contains(&&*name) && roots.all().all(|root| root != entry.path()) {
                    folders.push((entry.path(), patterns::inside(&wanted, &name)));
                } else if kind.is_file() && is_lines && patterns::first_fit(&wanted, &name).is_none() {
                    unread.extend(Some(entry.path()).filter(|path| is_conversation(adapter, path) == Some(true)));
                }
            }
        }
    }
    unread.sort();
    unread.dedup();
    unread
}

fn is_conversation(adapter: &'static dyn Adapter, path: &Path) -> Option<bool> {
    let mut head = Vec::new();
    let is_packed = path.to_string_lossy().ends_with(PACKED_SUFFIX);
    Input::open(path, is_packed).ok()?.take(HEAD_BYTES).read_to_end(&mut head).ok()?;
    let source = Source::new(adapter, path.to_owned(), adapter.sniff(path, &head)?, &path.metadata().ok()?);
    let extracted = source.extractor().read(&mut &head[..], usize::MAX, &mut |_| None).ok()?;
    Some(extracted.sessions.iter().flat_map(|part| &part.rows).any(|row| row.kind == Kind::Text))
}
