//! Reading memory files. `ingest::memory` stores them.
//!
//! Each copy of a file is kept as a session with no times, whose rows are its sections. The index, access and the
//! places' sharing thus serve it as they do transcripts, and no list of sessions shows it.

mod diff;
pub mod files;
pub mod find;
mod read;

pub use self::diff::{DiffParams, diff};
pub use self::read::{FileParams, FilesParams, VersionsParams, file, list, versions};
