//! Tells from a file's metadata alone whether it has changed.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;

use jiff::{SignedDuration, Timestamp};
use relic_proto::ids::Key;

/// Changes with every write, even one that puts the old modification time back.
pub fn of(metadata: &Metadata) -> Key {
    let times =
        [metadata.mtime(), metadata.mtime_nsec(), metadata.ctime(), metadata.ctime_nsec()].map(i64::to_le_bytes);
    Key::of(&[times.as_flattened(), &metadata.len().to_le_bytes(), &metadata.ino().to_le_bytes()])
}

/// The version, unless the file system's clock is coarse enough for another write to get the same times.
pub fn settled(metadata: &Metadata) -> Option<Key> {
    settled_by(metadata, Timestamp::now())
}

/// The same for a file that was looked at from `then` on.
pub fn settled_by(metadata: &Metadata, then: Timestamp) -> Option<Key> {
    is_settled(time(metadata.ctime(), metadata.ctime_nsec()), then).then(|| of(metadata))
}

pub(crate) fn is_settled(changed: Timestamp, then: Timestamp) -> bool {
    let tick = SignedDuration::from_millis(if changed.subsec_nanosecond() == 0 { 2000 } else { 20 });
    then.duration_since(changed) > tick || changed.duration_since(Timestamp::now()) > tick
}

pub fn modified(metadata: &Metadata) -> Timestamp {
    time(metadata.mtime(), metadata.mtime_nsec())
}

fn time(seconds: i64, nanoseconds: i64) -> Timestamp {
    Timestamp::new(seconds, nanoseconds.try_into().unwrap_or(0)).unwrap_or_default()
}
