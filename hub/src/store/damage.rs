//! Reads around damage, and remembers what was found until a repair.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;
use parking_lot::Mutex;
use relic_proto::api::DamageStatus;
use relic_proto::ids::Key;
use serde::{Deserialize, Serialize};
use sqlx::PgPool;
use tokio::sync::Notify;

pub use crate::error::is_damage;

/// Stands for damage that a request met, until a check has placed it.
pub const UNPLACED: &str = "unknown";

/// `None` in place of a failure that is damage.
pub fn unless_damaged<T>(outcome: sqlx::Result<T>) -> sqlx::Result<Option<T>> {
    match outcome {
        Err(error) if is_damage(&error) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Reads `items`, and halves them wherever that meets damage. Returns each part's result, and the unreadable items.
pub async fn around<'a, K: Clone, T, Read: Future<Output = sqlx::Result<T>>>(
    items: &'a [K],
    read: impl Fn(&'a [K]) -> Read,
) -> sqlx::Result<(Vec<T>, Vec<K>)> {
    let (mut found, mut skipped, mut waiting) = (Vec::new(), Vec::new(), vec![items]);
    while let Some(part) = waiting.pop() {
        match unless_damaged(read(part).await)? {
            Some(result) => found.push(result),
            None if part.len() <= 1 => skipped.extend_from_slice(part),
            None => waiting.extend([&part[part.len() / 2..], &part[..part.len() / 2]]),
        }
    }
    Ok((found, skipped))
}

/// Each of `sessions` as `USER HARNESS:ID`, or by its key where its record cannot be read.
pub async fn names(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Vec<String>> {
    let read = |ids: &[i64]| {
        let sql =
            "SELECT s.id, u.name || ' ' || harness || ':' || s.name FROM sessions s JOIN users u ON u.id = user_id
                   WHERE s.id = ANY ($1)";
        sqlx::query_as::<_, (i64, String)>(sql).bind(ids.to_vec()).fetch_all(pool)
    };
    let known: std::collections::HashMap<i64, String> = around(sessions, read).await?.0.into_iter().flatten().collect();
    Ok(sessions.iter().map(|id| known.get(id).cloned().unwrap_or_else(|| Key::from_signed(*id).to_string())).collect())
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings {
    pub sessions: BTreeSet<i64>,
    /// Tables and indexes.
    pub parts: BTreeSet<String>,
    /// When everything was last read, or else when this record began.
    pub checked: Option<Timestamp>,
}

/// What is known to be damaged. It is kept in a file, since the database may take no writes.
pub struct Damage {
    file: PathBuf,
    findings: Mutex<Findings>,
    /// Tells the background check that something new was met.
    pub suspected: Notify,
}

impl Damage {
    pub fn load(data_dir: &Path) -> Self {
        let file = data_dir.join("damage.json");
        let findings = fs::read(&file).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default();
        Self { file, findings: Mutex::new(findings), suspected: Notify::new() }
    }

    pub fn findings(&self) -> Findings {
        self.findings.lock().clone()
    }

    pub fn status(&self) -> Option<DamageStatus> {
        let found = self.findings.lock();
        let (sessions, parts) = (found.sessions.len() as u64, found.parts.len() as u64);
        (sessions + parts > 0).then_some(DamageStatus { sessions, parts })
    }

    pub fn note_sessions(&self, sessions: impl IntoIterator<Item = i64>) {
        self.note(|found| found.sessions.extend(sessions));
    }

    pub fn note_part(&self, name: &str) {
        self.note(|found| _ = found.parts.insert(name.to_owned()));
    }

    pub fn note_unplaced(&self) {
        if self.status().is_none() {
            self.note_part(UNPLACED);
        }
    }

    fn note(&self, add: impl FnOnce(&mut Findings)) {
        let mut found = self.findings.lock();
        let before = found.sessions.len() + found.parts.len();
        add(&mut found);
        if found.sessions.len() + found.parts.len() > before {
            tracing::error!("the database is damaged. {}", DamageStatus::REMEDY);
            self.save(&found);
            self.suspected.notify_one();
        }
    }

    /// For the result of a check of everything.
    pub fn replace(&self, findings: Findings) {
        let mut found = self.findings.lock();
        *found = findings;
        self.save(&found);
    }

    fn save(&self, findings: &Findings) {
        let written =
            serde_json::to_vec(findings).map_err(io::Error::from).and_then(|bytes| fs::write(&self.file, bytes));
        if let Err(error) = written {
            tracing::warn!("cannot write {}: {error}", self.file.display());
        }
    }
}
