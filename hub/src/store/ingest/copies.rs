//! Adds versions to the copies of one machine, within one transaction.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use relic_proto::Kind;
use relic_proto::ids::Key;
use relic_proto::memory::{self, MemoryScope, NO_PROJECT, PushedFile, SESSION_PREFIX};
use relic_proto::sync::{Project, ProjectBasis, Redaction};
use sqlx::PgConnection;

use super::machines::Machine;
use super::places::{self, Places};
use crate::error::Result;
use crate::store::catalog;
use crate::store::changes::Changes;
use crate::store::forget;
use crate::store::redact::RULES;
use crate::store::sections;
use crate::store::users::User;

pub struct Copies<'a> {
    connection: &'a mut PgConnection,
    owner: &'a User,
    machine: &'a Machine,
    machine_name: &'a str,
    redaction: Redaction,
    places: Places,
    changes: Changes,
    /// Unset until the first file asks.
    has_tombstones: Option<bool>,
}

/// A stored copy, with its latest version.
#[derive(sqlx::FromRow)]
struct Stored {
    id: i64,
    is_deleted: bool,
    /// It holds the pushed content. For an import, it ever did.
    is_repeat: bool,
    /// Its latest version was modified after the pushed file.
    is_newer: bool,
}

impl<'a> Copies<'a> {
    pub fn new(
        connection: &'a mut PgConnection,
        owner: &'a User,
        machine: &'a Machine,
        machine_name: &'a str,
        redaction: Redaction,
    ) -> Self {
        let (places, changes) = (Places::default(), Changes::default());
        Self { connection, owner, machine, machine_name, redaction, places, changes, has_tombstones: None }
    }

    pub async fn finish(self) -> sqlx::Result<Changes> {
        if self.places.added_any {
            catalog::mark_changed(self.connection).await?;
        }
        Ok(self.changes)
    }

    /// Returns whether anything changed.
    pub async fn store(&mut self, file: &PushedFile) -> Result<bool> {
        let is_import = self.machine.is_import;
        let PushedFile { harness, scope, folder, path, .. } = file;
        let slot = self.machine.source_id(&format!("memory\0{is_import}\0{harness}\0{scope}\0{folder}\0{path}"));
        let Some(content) = &file.content else {
            let stored = self.copies_in(slot, None, file.modified).await?;
            return self.delete(&stored, None, file.modified).await;
        };
        let project = self.project_of(file).await?;
        let content = self.without_forgotten(file, &project, content).await?;
        let stored = self.copies_in(slot, content.as_deref().map(memory::content_hash), file.modified).await?;
        let Some(content) = content else { return self.delete(&stored, None, file.modified).await };

        let id = Key::of(&[b"memory", &slot.to_be_bytes(), project.name.as_bytes(), &[file.personal.into()]]).signed();
        // The folder now belongs to another project or to several, and so may be shared differently.
        let has_moved = self.delete(&stored, Some(id), Timestamp::now()).await?;
        let known = stored.iter().find(|copy| copy.id == id);
        if known.is_some_and(|copy| copy.is_repeat) {
            return Ok(has_moved);
        }
        if known.is_none() {
            self.add_copy(id, slot, file, &project).await?;
        }
        let is_latest = !(is_import && known.is_some_and(|copy| copy.is_newer));
        self.add_version(id, Some(&content), file.modified, is_latest).await?;
        self.settle_rivals(self.file_key(file, &project), id).await?;
        sections::renew(self.connection, id, &mut self.changes).await?;
        Ok(true)
    }

    async fn without_forgotten(
        &mut self,
        file: &PushedFile,
        project: &Project,
        content: &str,
    ) -> sqlx::Result<Option<String>> {
        if self.has_tombstones.is_none() {
            self.has_tombstones = Some(forget::memory::any_is_forgotten(self.connection).await?);
        }
        if self.has_tombstones == Some(false) {
            return Ok(Some(content.to_owned()));
        }
        let file = forget::memory::File {
            user_id: self.owner.id,
            project: &project.name,
            machine: self.machine_name,
            harness: file.harness.as_str(),
            folder: &file.folder,
            path: &file.path,
        };
        file.without_forgotten(self.connection, content).await
    }

    fn file_key(&self, file: &PushedFile, project: &Project) -> i64 {
        let names = [&self.owner.name, &project.name, file.harness.as_str(), file.scope.as_str(), &file.path];
        Key::of(&names.map(str::as_bytes)).signed()
    }

    async fn copies_in(&mut self, slot: i64, hash: Option<Key>, modified: Timestamp) -> sqlx::Result<Vec<Stored>> {
        sqlx::query_as(
            "SELECT c.id, v.hash IS NULL AS is_deleted, v.modified > $3 AS is_newer, EXISTS (
                 SELECT FROM memory_versions WHERE copy_id = c.id AND (c.imported OR number = c.latest)
                   AND $2 IN (hash, pushed_hash)) AS is_repeat
             FROM memory_copies c, LATERAL (
                 SELECT hash, modified FROM memory_versions WHERE copy_id = c.id AND number = c.latest LIMIT 1) v
             WHERE c.slot = $1 AND (SELECT user_id FROM sessions WHERE id = c.id) = $4",
        )
        .bind(slot)
        .bind(hash.map(Key::signed))
        .bind(modified.to_sqlx())
        .bind(self.owner.id)
        .fetch_all(&mut *self.connection)
        .await
    }

    /// An import only adds. Returns whether any of `copies` was still there.
    async fn delete(&mut self, copies: &[Stored], except: Option<i64>, time: Timestamp) -> Result<bool> {
        let goes = |copy: &&Stored| !copy.is_deleted && Some(copy.id) != except && !self.machine.is_import;
        let going: Vec<i64> = copies.iter().filter(goes).map(|copy| copy.id).collect();
        for &id in &going {
            self.add_version(id, None, time, true).await?;
            sections::renew(self.connection, id, &mut self.changes).await?;
        }
        Ok(!going.is_empty())
    }

    async fn project_of(&mut self, file: &PushedFile) -> sqlx::Result<Project> {
        match file.project.clone().filter(|_| file.scope.has_project()) {
            Some(project) => places::settled(self.connection, self.owner, self.machine, cwd(file), project).await,
            None => Ok(Project { name: NO_PROJECT.to_owned(), basis: ProjectBasis::Folder, root: None }),
        }
    }

    async fn add_copy(&mut self, id: i64, slot: i64, file: &PushedFile, project: &Project) -> sqlx::Result<()> {
        let folder = if file.scope.has_project() { project.root.as_deref().unwrap_or(cwd(file)) } else { "" };
        let is_personal = file.personal || is_personal(file.scope, &file.path);
        let place = self.places.find_or_add(self.connection, self.machine, folder, project, is_personal).await?;
        sqlx::query(
            "WITH copy AS (INSERT INTO memory_copies VALUES ($1, $9, $14, $10, $11, $6, $12, false, 0))
             INSERT INTO sessions (id, user_id, place_id, harness, name, given_title, cwd, rules, row_counts, spawned,
                                   has_transcript, title_rank, title_seq, last_uuid_seq, has_leaf_titles)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $13, '{}', true, 0, 0, 0, false)",
        )
        .bind(id)
        .bind(self.owner.id)
        .bind(place)
        .bind(file.harness.as_str())
        .bind(format!("{SESSION_PREFIX}{}", Key::from_signed(id)))
        .bind(&file.path)
        .bind(folder_kept_off_by(file))
        .bind((!self.redaction.off).then_some(RULES))
        .bind(slot)
        .bind(file.scope.as_str())
        .bind(&file.folder)
        .bind(self.machine.is_import)
        .bind([0_i64; Kind::ALL.len()])
        .bind(self.file_key(file, project))
        .execute(&mut *self.connection)
        .await
        .map(drop)
    }

    async fn add_version(
        &mut self,
        copy: i64,
        content: Option<&str>,
        modified: Timestamp,
        is_latest: bool,
    ) -> sqlx::Result<()> {
        let last = sqlx::query_scalar("SELECT coalesce(max(number), 0) FROM memory_versions WHERE copy_id = $1");
        let last: i32 = last.bind(copy).fetch_one(&mut *self.connection).await?;
        let number = last + 1;
        let id = Key::of(&[&copy.to_be_bytes(), &number.to_be_bytes(), &modified.as_microsecond().to_be_bytes()]);
        // As for a transcript, redaction wins: once it is on, the versions that came without it are outdated.
        sqlx::query(
            "WITH moved AS (UPDATE memory_copies SET latest = $3, superseded = superseded AND imported
                            WHERE id = $2 AND $8),
                  outdated AS (UPDATE sessions SET rules = 0 WHERE id = $2 AND rules IS NULL AND $9)
             INSERT INTO memory_versions (id, copy_id, number, modified, lines, hash, pushed_hash, content)
             VALUES ($1, $2, $3, $4, $5, $6, $6, $7)",
        )
        .bind(id.signed())
        .bind(copy)
        .bind(number)
        .bind(modified.to_sqlx())
        .bind(content.map_or(0, |content| content.lines().count() as i64))
        .bind(content.map(|content| memory::content_hash(content).signed()))
        .bind(content)
        .bind(is_latest)
        .bind(!self.redaction.off)
        .execute(&mut *self.connection)
        .await
        .map(drop)
    }

    /// Leaves one of any two copies that cannot both stand for `file`, now that the copy `id` has a new version.
    async fn settle_rivals(&mut self, file: i64, id: i64) -> Result<()> {
        let standing: Vec<Rival> = sqlx::query_as(
            "SELECT c.id, c.imported, c.folder, v.hash, (extract(epoch FROM v.modified) * 1e6)::bigint AS modified,
                    (SELECT name FROM machines WHERE id = (SELECT machine_id FROM places WHERE id =
                        (SELECT place_id FROM sessions WHERE id = c.id))) AS machine
             FROM memory_copies c, LATERAL (
                 SELECT hash, modified FROM memory_versions WHERE copy_id = c.id AND number = c.latest LIMIT 1) v
             WHERE c.file = $1 AND NOT c.superseded",
        )
        .bind(file)
        .fetch_all(&mut *self.connection)
        .await?;
        let Some(new) = standing.iter().find(|copy| copy.id == id) else { return Ok(()) };
        let others = standing.iter().filter(|copy| copy.id != id);
        for loser in others.filter_map(|old| new.loser_against(old)).collect::<BTreeSet<_>>() {
            let supersede = sqlx::query("UPDATE memory_copies SET superseded = true WHERE id = $1");
            supersede.bind(loser).execute(&mut *self.connection).await?;
            sections::renew(self.connection, loser, &mut self.changes).await?;
        }
        Ok(())
    }
}

/// A copy that stands for its file, with its latest version.
#[derive(sqlx::FromRow)]
struct Rival {
    id: i64,
    imported: bool,
    machine: String,
    folder: String,
    hash: Option<i64>,
    modified: i64,
}

impl Rival {
    /// An import gives way to a machine's own copy and to a newer import. A machine that lost its id comes back as a
    /// namesake with the same text in the same folder, and its old copy gives way to that.
    fn loser_against(&self, old: &Self) -> Option<i64> {
        let is_twin = (&self.machine, &self.folder, self.hash) == (&old.machine, &old.folder, old.hash);
        if self.imported && (!old.imported || old.modified > self.modified) {
            return Some(self.id);
        }
        (old.imported || is_twin).then_some(old.id)
    }
}

fn cwd(file: &PushedFile) -> &str {
    file.cwd.as_deref().filter(|cwd| !cwd.is_empty()).unwrap_or(&file.folder)
}

/// The folder to hold against the machine's `[sharing] off` globs, as a session's working folder is.
fn folder_kept_off_by(file: &PushedFile) -> Option<String> {
    match (file.scope, file.path.rsplit_once('/')) {
        (MemoryScope::Project, Some((inner, _))) => Some(format!("{}/{inner}", file.folder.trim_end_matches('/'))),
        (MemoryScope::Project, None) => Some(file.folder.clone()),
        (MemoryScope::Auto, _) => Some(cwd(file).to_owned()),
        _ => None,
    }
}

/// Whether a memory file goes to a personal place. Its name counts too, whatever scope an agent gave it.
fn is_personal(scope: MemoryScope, path: &str) -> bool {
    scope.is_personal() || path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("CLAUDE.local.md"))
}
