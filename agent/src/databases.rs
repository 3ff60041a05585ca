//! Turns each database that a scan found into one source for each of its sessions.

use std::io;

use relic_harness::{Layout, Source};

use crate::cache::Cache;
use crate::scan::Scan;

/// Replaces the databases with their sessions. A database that has not changed since all its sessions were pushed is
/// not even opened. Returns how many sessions those have.
pub fn list_changed(scan: &mut Scan, cache: &mut Cache) -> u64 {
    let mut unlisted = 0;
    for database in scan.sources.extract_if(.., |source| source.layout == Layout::Database).collect::<Vec<_>>() {
        if cache.is_pushed(&database) {
            unlisted += cache.sessions_in(&database);
            continue;
        }
        match sessions(&database) {
            Ok(sessions) => {
                cache.record_database(&database, &sessions);
                scan.sources.extend(sessions);
            }
            Err(error) => scan.failed(&database.path, &error),
        }
    }
    unlisted
}

pub fn sessions(database: &Source) -> io::Result<Vec<Source>> {
    let list = || database.adapter.sessions(&database.path);
    let sessions =
        list().or_else(|error| if error.kind() == io::ErrorKind::ResourceBusy { list() } else { Err(error) })?;
    Ok(sessions.into_iter().map(|session| database.of_session(session)).collect())
}
