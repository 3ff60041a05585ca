//! A session with its folder, and its parents and subagents. Any of those may lie where the viewer may not read.

use relic_proto::api::Session;
use sqlx::PgPool;

use super::paths::Checkout;
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::Queries;
use crate::query::read::filters::Filters;
use crate::query::read::{Params, sessions};

/// Pushed data can make a loop of parents.
const MOST_ANCESTORS: usize = 16;

/// A session that the viewer may read.
pub struct Readable {
    pub key: i64,
    pub session: Session,
    parent: Option<i64>,
    folder: String,
}

impl Readable {
    pub async fn get(state: &Queries, access: &Access, key: i64) -> Result<Option<Self>> {
        let mut sql = sessions::select();
        sql.push(" AND s.id = ").push_bind(key);
        let Some((_, session)) = sessions::fetch(state, access, sql).await?.pop() else { return Ok(None) };
        let links: Option<(i32, Option<i64>)> =
            sqlx::query_as("SELECT place_id, parent_id FROM sessions WHERE id = $1")
                .bind(key)
                .fetch_optional(&state.pool)
                .await?;
        Ok(links.and_then(|(place, parent)| {
            Some(Self { key, session, parent, folder: access.readable_place(place)?.folder.clone() })
        }))
    }

    pub async fn named(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<Self> {
        let missing = || Error::not_found(format!("no session `{prefix}`"));
        let key = sessions::find(&state.pool, access, &Filters::from_params(params)?, prefix).await?;
        Self::get(state, access, key.ok_or_else(missing)?).await?.ok_or_else(missing)
    }

    pub fn checkout(&self) -> Checkout<'_> {
        Checkout(&self.folder)
    }

    /// The session that a person started, if this is a subagent and the way up is readable.
    pub async fn main_session(&self, state: &Queries, access: &Access) -> Result<Option<Self>> {
        let mut parent = self.parent;
        for _ in 0..MOST_ANCESTORS {
            let Some(key) = parent else { break };
            match Self::get(state, access, key).await? {
                Some(above) if above.session.parent.is_some() => parent = above.parent,
                main => return Ok(main),
            }
        }
        Ok(None)
    }

    /// The readable subagents, at any depth, that tried an edit, each with its folder.
    pub async fn editing_subagents(&self, pool: &PgPool, access: &Access) -> Result<Vec<(i64, String)>> {
        let found: Vec<(i64, i32)> = sqlx::query_as(
            "SELECT id, place_id FROM sessions s WHERE id = ANY ($1) AND id <> $2
               AND EXISTS (SELECT FROM rows WHERE session_id = s.id AND label = 'edit' OFFSET 0)",
        )
        .bind(sessions::with_subagents(pool, &[self.key]).await?)
        .bind(self.key)
        .fetch_all(pool)
        .await?;
        let readable = |(key, place)| Some((key, access.readable_place(place)?.folder.clone()));
        Ok(found.into_iter().filter_map(readable).collect())
    }
}
