//! Forgetting the copies of memory files, with every version.

use std::collections::HashSet;
use std::sync::Arc;

use relic_proto::api::ForgottenMemory;
use relic_proto::ids::Key;
use relic_proto::memory::content_hash;
use sqlx::{FromRow, PgConnection, PgPool, Row};

use super::plan::Plan;
use crate::error::Result;
use crate::store::catalog::Catalog;
use crate::store::changes::Changes;
use crate::store::database::Columns;
use crate::store::read::Visible;
use crate::store::read::memory::{Preference, Shelf};

/// Relic 0.1's tombstones name only whole files. One is still known with this many lines appended, if it had this size.
const MOST_APPENDED_LINES: usize = 100;
const SHORTEST_START_BYTES: usize = 20;

/// Where forgotten text is kept from coming back.
#[derive(Clone, Copy)]
enum Reach {
    Project,
    Machine,
}

fn tombstone(user_id: i32, reach: Reach, name: &str, content: Key) -> i64 {
    Key::of(&[&user_id.to_be_bytes(), &[reach as u8], name.as_bytes(), &content.0.to_be_bytes()]).signed()
}

/// What makes a copy the same file as one that was forgotten.
#[derive(sqlx::FromRow)]
pub struct File<'a> {
    pub user_id: i32,
    pub project: &'a str,
    pub machine: &'a str,
    pub harness: &'a str,
    pub folder: &'a str,
    pub path: &'a str,
}

impl File<'_> {
    fn whole(&self, reach: Reach, content: Key) -> i64 {
        let name = match reach {
            Reach::Project => self.project,
            Reach::Machine => self.machine,
        };
        tombstone(self.user_id, reach, name, content)
    }

    /// A file is known by its project, and by its spot on the disk should the project be renamed. Blank lines, rules and
    /// fences say nothing and have no tombstone.
    fn line(&self, reach: Reach, line: &str) -> Vec<i64> {
        let line = line.trim_start_matches('\u{feff}').trim();
        let spots: &[[&str; 2]] = match reach {
            _ if line.starts_with("```") || !line.contains(char::is_alphanumeric) => &[],
            Reach::Project => &[[self.project, self.harness], ["", self.folder]],
            Reach::Machine => &[[self.machine, self.folder]],
        };
        let named = |&[_, inner]: &[&str; 2]| Key::of(&[inner, self.path, line].map(str::as_bytes));
        spots.iter().map(|spot| tombstone(self.user_id, reach, spot[0], named(spot))).collect()
    }

    /// `content` without what was forgotten of this file, or nothing if that was all. Call it under the owner's lock.
    pub async fn without_forgotten(
        &self,
        connection: &mut PgConnection,
        content: &str,
    ) -> sqlx::Result<Option<String>> {
        let lines: Vec<&str> = content.split_inclusive('\n').collect();
        // The content as it may have been before lines were appended, by its number of lines.
        let mut starts = vec![(lines.len(), content)];
        for (count, line) in lines.iter().enumerate().rev().take(MOST_APPENDED_LINES) {
            let longer = starts[starts.len() - 1].1;
            starts.push((count, &longer[..longer.len() - line.len()]));
        }
        starts.retain(|&(count, start)| count == lines.len() || start.len() >= SHORTEST_START_BYTES);
        let mut hashes: Vec<(usize, Key)> = starts.iter().map(|&(count, start)| (count, content_hash(start))).collect();
        hashes.extend(starts[1..].iter().map(|&(count, start)| (count, content_hash(start.trim_end()))));

        let reaches = [Reach::Project, Reach::Machine];
        let of_starts = hashes.iter().flat_map(|&(_, hash)| reaches.map(|reach| self.whole(reach, hash)));
        let of_lines = lines.iter().flat_map(|line| reaches.map(|reach| self.line(reach, line))).flatten();
        let found = sqlx::query_scalar("SELECT id FROM forgotten_memory WHERE id = ANY ($1)");
        let found = found.bind(of_starts.chain(of_lines).collect::<Vec<_>>()).fetch_all(&mut *connection).await?;
        let found: HashSet<i64> = found.into_iter().collect();
        if found.is_empty() {
            return Ok(Some(content.to_owned()));
        }

        let (mut is_kept, mut learnt) = (vec![true; lines.len()], Vec::new());
        for reach in reaches {
            let known = hashes.iter().filter(|&&(_, hash)| found.contains(&self.whole(reach, hash)));
            let forgotten_start = known.map(|&(count, _)| count).max().unwrap_or_default();
            for (number, line) in lines.iter().enumerate() {
                let tombstones = self.line(reach, line);
                if number < forgotten_start || tombstones.iter().any(|id| found.contains(id)) {
                    is_kept[number] = false;
                    // The file may have a new project or folder, by which it is known from now on.
                    learnt.extend(tombstones);
                }
            }
        }
        add_tombstones(connection, learnt).await?;
        let kept: String = lines.iter().zip(is_kept).filter(|(_, is_kept)| *is_kept).map(|(line, _)| *line).collect();
        let says_something = kept.lines().any(|line| !self.line(Reach::Machine, line).is_empty());
        Ok(says_something.then_some(kept))
    }
}

pub async fn any_is_forgotten(connection: &mut PgConnection) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM forgotten_memory)").fetch_one(connection).await
}

async fn add_tombstones(connection: &mut PgConnection, ids: Vec<i64>) -> sqlx::Result<()> {
    let insert = sqlx::query("INSERT INTO forgotten_memory SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING");
    insert.bind(ids).execute(connection).await.map(drop)
}

/// Every copy of the one file that `name` fits in the owner's places. A file that changed its project, scope or
/// harness left its earlier versions in a deleted copy at the same spot on the disk, which goes too.
pub async fn copies_of(pool: &PgPool, catalog: &Arc<Catalog>, user_id: i32, name: &str) -> Result<Vec<i64>> {
    #[expect(clippy::disallowed_methods, reason = "the owner is authenticated, and needs no `read` scope to forget")]
    let visible = Visible::to(Some(user_id), catalog.clone(), pool.clone()).only_places(|it| it.user_id == user_id);
    let found = Shelf { visible, scopes: Vec::new() }.find(name, &Preference::default()).await?;
    let mut copies: Vec<i64> = found.file.copies.iter().map(|copy| copy.id.signed()).collect();
    let former: Vec<i64> = sqlx::query_scalar(
        "WITH located AS (
             SELECT c.id, c.folder, p.machine_id, v.hash IS NULL AS is_deleted FROM memory_copies c
             JOIN memory_versions v ON v.copy_id = c.id AND v.number = c.latest
             JOIN sessions s ON s.id = c.id JOIN places p ON p.id = s.place_id WHERE c.path = $2)
         SELECT DISTINCT former.id FROM located named JOIN located former USING (machine_id, folder)
         WHERE named.id = ANY ($1) AND former.id <> ALL ($1) AND former.is_deleted",
    )
    .bind(&copies)
    .bind(&found.file.path)
    .fetch_all(pool)
    .await?;
    copies.extend(former);
    Ok(copies)
}

/// Those of `sessions` that stand for a copy, in order.
pub async fn copies_among(pool: &PgPool, sessions: &[i64]) -> sqlx::Result<Vec<i64>> {
    let query = sqlx::query_scalar("SELECT id FROM memory_copies WHERE id = ANY ($1) ORDER BY id");
    query.bind(sessions).fetch_all(pool).await
}

pub async fn list(pool: &PgPool, catalog: &Catalog, plan: &Plan, most: usize) -> sqlx::Result<Vec<ForgottenMemory>> {
    let found = sqlx::query(
        "SELECT c.path, c.scope, s.place_id, (SELECT count(*) FROM memory_versions WHERE copy_id = c.id) AS versions
         FROM memory_copies c JOIN sessions s USING (id) WHERE id = ANY ($1) ORDER BY c.path, s.place_id LIMIT $2",
    )
    .bind(&plan.memory)
    .bind(most as i64)
    .fetch_all(pool)
    .await?;
    let decode = |row: &sqlx::postgres::PgRow| {
        let place = catalog.places.get(&row.try_get("place_id")?);
        Ok(ForgottenMemory {
            path: row.try_get("path")?,
            scope: row.named("scope")?,
            project: place.filter(|place| place.has_project()).map(|place| place.project.clone()),
            machine: place.map(|place| place.machine.clone()).unwrap_or_default(),
            versions: row.count("versions")?,
        })
    };
    found.iter().map(decode).collect()
}

/// Returns the places that the copies were in.
pub async fn erase(
    connection: &mut PgConnection,
    plan: &Plan,
    copies: &[i64],
    changes: &mut Changes,
) -> sqlx::Result<Vec<i32>> {
    let reach = if plan.is_of_a_machine { Reach::Machine } else { Reach::Project };
    let found = sqlx::query(
        "SELECT s.user_id, p.project, m.name AS machine, s.harness, c.folder, c.path,
                ARRAY(SELECT unnest(ARRAY[hash, pushed_hash]) FROM memory_versions
                      WHERE copy_id = c.id AND hash IS NOT NULL) AS hashes,
                ARRAY(SELECT DISTINCT string_to_table(content, E'\\n') FROM memory_versions WHERE copy_id = c.id) AS lines
         FROM memory_copies c JOIN sessions s USING (id) JOIN places p ON p.id = s.place_id
         JOIN machines m ON m.id = p.machine_id WHERE c.id = ANY ($1)",
    )
    .bind(copies)
    .fetch_all(&mut *connection)
    .await?;
    let mut tombstones = Vec::new();
    for row in &found {
        let file = File::from_row(row)?;
        let (hashes, lines): (Vec<i64>, Vec<String>) = (row.try_get("hashes")?, row.try_get("lines")?);
        tombstones.extend(hashes.into_iter().map(|hash| file.whole(reach, Key::from_signed(hash))));
        tombstones.extend(lines.iter().flat_map(|line| file.line(reach, line)));
    }
    add_tombstones(connection, tombstones).await?;
    let deleted: Vec<(i64, i32)> = sqlx::query_as(
        "WITH versions AS (DELETE FROM memory_versions WHERE copy_id = ANY ($1)),
              copies AS (DELETE FROM memory_copies WHERE id = ANY ($1)),
              sections AS (DELETE FROM rows WHERE session_id = ANY ($1))
         DELETE FROM sessions WHERE id = ANY ($1) RETURNING id, place_id",
    )
    .bind(copies)
    .fetch_all(connection)
    .await?;
    deleted.iter().for_each(|&(copy, _)| changes.erase_session(Key::from_signed(copy)));
    Ok(deleted.into_iter().map(|(_, place)| place).collect())
}
