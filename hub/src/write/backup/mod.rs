//! A whole hub as one file, and back. It goes by the database's catalog, so a new table needs no code here.

mod export;
mod format;
pub(super) mod import;
mod reader;
mod snapshot;
pub(super) mod tables;

pub use self::export::{export_offline, has_idle_data, is_damaged, stream};
pub use self::import::{Imported, import};
