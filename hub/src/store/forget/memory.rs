//! Forgetting the copies of memory files, with every version.

use std::sync::Arc;

use relic_proto::api::ForgottenMemory;
use relic_proto::ids::Key;
use sqlx::{PgConnection, PgPool, Row};

use super::plan::Plan;
use crate::error::Result;
use crate::store::catalog::Catalog;
use crate::store::changes::Changes;
use crate::store::database::Columns;
use crate::store::read::Visible;
use crate::store::read::memory::{Preference, Shelf};

/// Where forgotten text is kept from coming back.
#[derive(Clone, Copy)]
enum Reach {
    Project,
    Machine,
}

fn tombstone(user_id: i32, reach: Reach, name: &str, content: Key) -> i64 {
    Key::of(&[&user_id.to_be_bytes(), &[reach as u8], name.as_bytes(), &content.0.to_be_bytes()]).signed()
}

/// Whether a new copy with this content must be dropped. Call it under the owner's lock.
pub async fn is_forgotten(
    connection: &mut PgConnection,
    user_id: i32,
    project: &str,
    machine: &str,
    content: Key,
) -> sqlx::Result<bool> {
    sqlx::query_scalar("SELECT EXISTS (SELECT FROM forgotten_memory WHERE id IN ($1, $2))")
        .bind(tombstone(user_id, Reach::Project, project, content))
        .bind(tombstone(user_id, Reach::Machine, machine, content))
        .fetch_one(connection)
        .await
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
    let contents: Vec<(String, String, i64)> = sqlx::query_as(
        "SELECT DISTINCT p.project, m.name, unnest(ARRAY[v.hash, v.pushed_hash])
         FROM memory_versions v JOIN sessions s ON s.id = v.copy_id JOIN places p ON p.id = s.place_id
         JOIN machines m ON m.id = p.machine_id WHERE v.copy_id = ANY ($1) AND v.hash IS NOT NULL",
    )
    .bind(copies)
    .fetch_all(&mut *connection)
    .await?;
    let tombstones = contents.iter().map(|(project, machine, content)| {
        let (reach, name) = if plan.is_of_a_machine { (Reach::Machine, machine) } else { (Reach::Project, project) };
        tombstone(plan.user_id, reach, name, Key::from_signed(*content))
    });
    let deleted: Vec<(i64, i32)> = sqlx::query_as(
        "WITH buried AS (INSERT INTO forgotten_memory SELECT unnest($2::bigint[]) ON CONFLICT DO NOTHING),
              versions AS (DELETE FROM memory_versions WHERE copy_id = ANY ($1)),
              copies AS (DELETE FROM memory_copies WHERE id = ANY ($1)),
              sections AS (DELETE FROM rows WHERE session_id = ANY ($1))
         DELETE FROM sessions WHERE id = ANY ($1) RETURNING id, place_id",
    )
    .bind(copies)
    .bind(tombstones.collect::<Vec<_>>())
    .fetch_all(connection)
    .await?;
    deleted.iter().for_each(|&(copy, _)| changes.erase_session(Key::from_signed(copy)));
    Ok(deleted.into_iter().map(|(_, place)| place).collect())
}
