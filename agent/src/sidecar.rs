//! What the harnesses keep beside a transcript: titles, spawning calls and spilled tool results.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use relic_extract::{Spill, SubagentMeta};
use relic_harness::{Source, Titles};
use relic_proto::ids::Key;
use relic_proto::limits;
use relic_proto::sync::SessionPart;
use rustix::fs::{Mode, OFlags};

/// Four times what a row keeps of each end, so that redaction sees whole any secret that the cut divides.
const SPILL_END_BYTES: u64 = 2 * limits::TOOL_RESULT_BYTES as u64;

pub struct Sidecar(SubagentMeta);

impl Sidecar {
    pub fn of(source: &Source, titles: &Titles) -> Self {
        let mut meta = source.adapter.sidecar(source, titles);
        meta.title =
            meta.title.or_else(|| source.session.as_ref()?.title.clone()).map(relic_extract::text::without_nul);
        Self(meta)
    }

    /// A harness may make a title from any part of a session.
    pub fn without_title(self) -> Self {
        Self(SubagentMeta { title: None, ..self.0 })
    }

    /// A hash of the sidecar's fields, or `None` when it has none.
    pub fn key(&self) -> Option<Key> {
        let fields = [&self.0.title, &self.0.spawned_by, &self.0.parent_agent];
        let key = || Key::of(&fields.map(|field| field.as_deref().unwrap_or_default().as_bytes()));
        fields.iter().any(|field| field.is_some()).then(key)
    }

    pub fn apply(&self, part: &mut SessionPart) {
        part.title = self.0.title.clone().or(part.title.take());
        part.spawned_by = self.0.spawned_by.clone().or(part.spawned_by.take());
        if let Some(agent) = &self.0.parent_agent
            && let Some((main, _)) = part.id.split_once('.')
        {
            part.parent = Some(format!("{main}.{agent}"));
        }
    }
}

/// Both ends of the text file in `folder` that has the base name of `pointer`. Links are not followed.
pub fn read_spill(folder: &Path, pointer: &str) -> Option<Spill> {
    let name = pointer.rsplit(['/', '\\']).next()?;
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let folder = rustix::fs::open(folder, flags | OFlags::DIRECTORY, Mode::empty()).ok()?;
    let file = File::from(rustix::fs::openat(folder, name, flags, Mode::empty()).ok()?);
    let length = file.metadata().ok().filter(|metadata| metadata.is_file())?.len();
    let read = |start: u64, length: u64| {
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
    };
    let truncated = length > 2 * SPILL_END_BYTES;
    let bytes = match truncated {
        true => [read(0, SPILL_END_BYTES)?, read(length - SPILL_END_BYTES, SPILL_END_BYTES)?]
            .join(relic_extract::seam(length - 2 * SPILL_END_BYTES).as_bytes()),
        false => read(0, length)?,
    };
    let is_binary = bytes.starts_with(b"%PDF") || bytes.contains(&0) && str::from_utf8(&bytes).is_err();
    (!is_binary).then(|| Spill { text: String::from_utf8_lossy(&bytes).into_owned(), truncated })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::scan::tests::write;

    #[test]
    fn a_spill_is_read_only_from_inside_its_folder() {
        let session = tempfile::tempdir().unwrap();
        let (folder, outside) = (session.path().join("tool-results"), session.path().join("outside.txt"));
        write(folder.join("out.txt"), "inside");
        write(folder.join("photo.jpg"), b"\xff\xd8\xff\xe0\0\x10");
        write(&outside, "outside");
        symlink(&outside, folder.join("link.txt")).unwrap();
        symlink(session.path(), session.path().join("linked-folder")).unwrap();

        for pointer in ["out.txt", "/old/home/out.txt", r"C:\Users\ada\out.txt"] {
            assert_eq!(read_spill(&folder, pointer).unwrap().text, "inside");
        }
        for pointer in ["../outside.txt", outside.to_str().unwrap(), "link.txt", "..", "", "photo.jpg"] {
            assert!(read_spill(&folder, pointer).is_none(), "{pointer}");
        }
        assert!(read_spill(&session.path().join("linked-folder"), "outside.txt").is_none());
    }

    #[test]
    fn a_huge_spill_gives_its_ends() {
        let folder = tempfile::tempdir().unwrap();
        let file = File::create(folder.path().join("huge.txt")).unwrap();
        file.write_all_at(b"head", 0).unwrap();
        file.write_all_at(b"tail", 3 << 30).unwrap();
        let Spill { text, truncated } = read_spill(folder.path(), "huge.txt").unwrap();
        assert!(truncated && text.starts_with("head") && text.ends_with("tail") && text.len() < 1 << 20);
    }
}
