//! Finds the one file that an id or a path names.

use std::collections::HashSet;

use relic_proto::api::{MemoryFile, MemoryVersion};
use relic_proto::ids::{Key, RowId};
use relic_proto::memory::{self, SESSION_PREFIX, SHORT_DIGITS};
use sqlx::Row;

use super::{Shelf, versions};
use crate::error::{Error, Result};
use crate::store::read::{ROWS, push_between};

const MOST_LISTED: usize = 20;

pub struct Found {
    pub file: MemoryFile,
    /// Set when the id was that of a version, a copy or a section.
    pub version: Option<MemoryVersion>,
}

/// Chooses among several files that a path fits.
#[derive(Default)]
pub struct Preference {
    pub viewer: Option<String>,
    /// The projects that the caller works in, if it said.
    pub projects: Option<HashSet<String>>,
}

impl Preference {
    /// The file with the lowest rank wins.
    fn rank(&self, file: &MemoryFile, path: &str) -> impl Ord + use<> {
        let distance = match (&self.projects, &file.project) {
            (Some(near), Some(project)) if !near.contains(project) => 2,
            (Some(_), None) => 1,
            _ => 0,
        };
        let is_anothers = self.viewer.as_ref().is_some_and(|viewer| *viewer != file.user);
        (distance, file.path != path, is_anothers, file.current.is_none())
    }
}

impl Shelf {
    pub async fn find(&self, name: &str, preference: &Preference) -> Result<Found> {
        let digits = name.strip_prefix(SESSION_PREFIX).unwrap_or(name);
        let mut found = self.by_part(digits).await?;
        if found.is_empty() {
            let path = name.trim_start_matches("./");
            let has_id = |file: &MemoryFile| {
                id_range(digits).is_some_and(|(low, high)| (low..=high).contains(&file.id.signed()))
            };
            let mut files = self.files(&[]).await?;
            files.retain(|file| has_id(file) || file.path == path || file.path.ends_with(&format!("/{path}")));
            let best = files.iter().map(|file| preference.rank(file, path)).min();
            files.retain(|file| Some(preference.rank(file, path)) == best);
            found.extend(files.into_iter().map(|file| Found { file, version: None }));
        }
        if found.len() > 1 {
            let mut listed: Vec<String> = found.iter().take(MOST_LISTED).map(describe).collect();
            listed.extend((found.len() > MOST_LISTED).then(|| format!("and {} more", found.len() - MOST_LISTED)));
            return Err(Error::ambiguous(format!(
                "`{name}` fits several memory files; give an id: {}",
                listed.join(", ")
            )));
        }
        found.pop().ok_or_else(|| Error::not_found(format!("no memory file `{name}`; `relic memory list` shows them")))
    }

    /// The files that have a version, a copy or a section whose id begins with `digits`.
    async fn by_part(&self, digits: &str) -> sqlx::Result<Vec<Found>> {
        let Ok(rows) = RowId::with_prefix(digits) else { return Ok(Vec::new()) };
        let (first, last) = rows.into_inner();
        let (low, high) = id_range(digits).unzip();
        let mut sql = versions::select(", c.path");
        sql.push(" JOIN (SELECT copy_id, number FROM memory_versions WHERE true");
        push_between(&mut sql, "id", low, high);
        sql.push(" UNION SELECT id, latest FROM memory_copies WHERE true");
        push_between(&mut sql, "id", low, high);
        sql.push(" UNION SELECT id, latest FROM memory_copies c WHERE true");
        push_between(&mut sql, "id", first.session.signed(), last.session.signed());
        sql.push(format_args!(" AND EXISTS (SELECT FROM {ROWS} r WHERE session_id = c.id"));
        push_between(&mut sql, "key", first.record.signed(), last.record.signed());
        sql.push(")) named USING (copy_id, number)");
        let fitting = self.visible.fetch(sql, |row, place| Ok((row.try_get("path")?, versions::decode(row, place)?)));

        let mut found = Vec::new();
        for (path, version) in fitting.await? {
            let holds_it = |file: &MemoryFile| file.copies.iter().any(|copy| copy.id == version.copy);
            let file = self.files(&[path]).await?.into_iter().find(holds_it);
            found.extend(file.map(|file| Found { file, version: Some(version) }));
        }
        Ok(found)
    }
}

fn describe(Found { file, version }: &Found) -> String {
    let id = version.as_ref().map_or_else(|| memory::short_id(file.id), |version| version.id.to_string());
    let project = file.project.as_ref().map(|project| format!(" in {project}")).unwrap_or_default();
    format!("{id} ({} {} of {}{project})", file.scope, file.path, file.user)
}

/// The lowest and highest ids that begin with `digits`. They share their sign, so signed order will do.
pub fn id_range(digits: &str) -> Option<(i64, i64)> {
    let is_id = (SHORT_DIGITS..=16).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    let parse = |padded: String| u64::from_str_radix(&padded, 16).ok().map(|id| Key(id).signed());
    is_id.then(|| parse(format!("{digits:0<16}")).zip(parse(format!("{digits:f<16}"))))?
}
