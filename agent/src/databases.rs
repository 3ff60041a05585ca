//! Turns each database that a scan found into one source for each of its sessions.

use std::collections::HashMap;
use std::io;

use relic_harness::{Layout, Source, StoredSession};

use crate::cache::Cache;
use crate::scan::Scan;

/// This bound also ends a chain of parents that loops.
const DEEPEST_SUBAGENT: usize = 64;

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
    let by_id: HashMap<_, _> = sessions.iter().map(|session| (&session.id, session)).collect();
    let parent = |session: &&StoredSession| by_id.get(session.parent.as_ref()?).copied();
    let source = |session| {
        let above = std::iter::successors(parent(&session), parent).take(DEEPEST_SUBAGENT);
        let parent_folders = above.filter_map(|parent| parent.cwd.clone()).collect();
        database.of_session(StoredSession { parent_folders, ..session.clone() })
    };
    Ok(sessions.iter().map(source).collect())
}
