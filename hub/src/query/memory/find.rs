//! Finds the one file that an id or a path names.

use std::collections::HashSet;

use relic_proto::api::{MemoryFile, MemoryVersion};
use relic_proto::ids::{Key, RowId};
use relic_proto::memory::{self, SESSION_PREFIX, SHORT_DIGITS};
use sqlx::{PgPool, Row};

use super::files::{self, Shelf};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::read::Params;
use crate::query::read::filters::Filters;

const MOST_LISTED: usize = 20;

pub const NEAR: (&str, &str) =
    ("near", "The caller's project. Of several files with one path, its file wins, and then the user-level one.");

pub struct Found {
    pub file: MemoryFile,
    /// Set when the id was that of a version, a copy or a section.
    pub version: Option<MemoryVersion>,
}

/// What settles it when a path fits several files.
#[derive(Default)]
pub struct Preference {
    viewer: Option<String>,
    projects: Option<HashSet<String>>,
}

impl Preference {
    fn of(access: &Access, params: &Params) -> Result<Self> {
        let mut projects = None;
        if let Some(near) = params.one("near")? {
            let places = Filters::from_params(&Params::default().with("project", near))?.places(access);
            let places = places.into_iter().filter_map(|id| access.readable_place(id));
            projects = Some(places.map(|place| place.project.clone()).collect());
        }
        Ok(Self { viewer: access.viewer_name(), projects })
    }

    /// The lowest wins.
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

/// Among the files that the viewer may read.
pub async fn readable(pool: &PgPool, access: &Access, name: &str, params: &Params) -> Result<Found> {
    on(pool, &Shelf::of(access, params)?, name, &Preference::of(access, params)?).await
}

pub async fn on(pool: &PgPool, shelf: &Shelf<'_>, name: &str, preference: &Preference) -> Result<Found> {
    let digits = name.strip_prefix(SESSION_PREFIX).unwrap_or(name);
    let mut found = by_part(pool, shelf, digits).await?;
    if found.is_empty() {
        let path = name.trim_start_matches("./");
        let has_id =
            |file: &MemoryFile| id_range(digits).is_some_and(|(low, high)| (low..=high).contains(&file.id.signed()));
        let mut files = shelf.files(pool, &[]).await?;
        files.retain(|file| has_id(file) || file.path == path || file.path.ends_with(&format!("/{path}")));
        let best = files.iter().map(|file| preference.rank(file, path)).min();
        files.retain(|file| Some(preference.rank(file, path)) == best);
        found.extend(files.into_iter().map(|file| Found { file, version: None }));
    }
    if found.len() > 1 {
        let mut listed: Vec<String> = found.iter().take(MOST_LISTED).map(describe).collect();
        listed.extend((found.len() > MOST_LISTED).then(|| format!("and {} more", found.len() - MOST_LISTED)));
        return Err(Error::ambiguous(format!("`{name}` fits several memory files; give an id: {}", listed.join(", "))));
    }
    found.pop().ok_or_else(|| Error::not_found(format!("no memory file `{name}`; `relic memory list` shows them")))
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

/// By the id of a version, a copy or a section.
async fn by_part(pool: &PgPool, shelf: &Shelf<'_>, digits: &str) -> Result<Vec<Found>> {
    let Ok(rows) = RowId::with_prefix(digits) else { return Ok(Vec::new()) };
    let (low, high) = id_range(digits).unzip();
    let fitting = sqlx::query(
        "SELECT c.path, v.id, v.copy_id FROM (
             SELECT copy_id, number FROM memory_versions WHERE id BETWEEN $1 AND $2
             UNION SELECT id, latest FROM memory_copies WHERE id BETWEEN $1 AND $2
             UNION SELECT id, latest FROM memory_copies c WHERE id BETWEEN $3 AND $4
                     AND EXISTS (SELECT FROM rows WHERE session_id = c.id AND key BETWEEN $5 AND $6)) named
         JOIN memory_versions v USING (copy_id, number) JOIN memory_copies c ON c.id = v.copy_id
         JOIN sessions s ON s.id = c.id WHERE s.place_id = ANY ($7)",
    )
    .bind(low)
    .bind(high)
    .bind(rows.start().session.signed())
    .bind(rows.end().session.signed())
    .bind(rows.start().record.signed())
    .bind(rows.end().record.signed())
    .bind(shelf.place_ids())
    .fetch_all(pool)
    .await?;

    let mut found = Vec::new();
    for row in fitting {
        let (id, copy): (i64, i64) = (row.try_get("id")?, row.try_get("copy_id")?);
        let files = shelf.files(pool, &[row.try_get("path")?]).await?;
        for file in files.into_iter().filter(|file| file.copies.iter().any(|own| own.id.signed() == copy)) {
            let versions = files::versions_of(pool, &file, |sql| {
                sql.push(" AND v.id = ").push_bind(id);
            });
            let version = versions.await?.pop();
            found.push(Found { file, version });
        }
    }
    Ok(found)
}
