//! Reads memory files.
//!
//! Each copy of a file is kept as a session with no times, whose rows are its sections. The index, access and the
//! places' sharing thus serve it as they do transcripts, and no list of sessions shows it.

mod files;
mod find;
mod versions;

pub use files::Shelf;
pub use find::{Found, Preference, id_range};
