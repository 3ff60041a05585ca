//! A session with its folder, and its parents and subagents. Any of those may lie where the viewer may not read.

use relic_proto::api::Session;

use super::paths::Checkout;
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::Queries;
use crate::query::read::filters::Filters;
use crate::query::read::{Params, sessions, usage};
use crate::store::read::SessionHandle;

/// Pushed data can make a loop of parents.
const MOST_ANCESTORS: usize = 16;

/// A session that the viewer may read.
pub struct Readable {
    pub handle: SessionHandle,
    pub session: Session,
}

impl Readable {
    pub async fn get(state: &Queries, access: &Access, key: i64) -> Result<Option<Self>> {
        let Some((handle, mut session)) = access.session(key).await? else { return Ok(None) };
        session.usage = usage::of_sessions(state, &[key]).await?.remove(&key).unwrap_or_default();
        Ok(Some(Self { handle, session }))
    }

    pub async fn named(state: &Queries, access: &Access, prefix: &str, params: &Params) -> Result<Self> {
        let missing = || Error::not_found(format!("no session `{prefix}`"));
        let key = sessions::find(&state.pool, access, &Filters::from_params(params)?, prefix).await?;
        Self::get(state, access, key.ok_or_else(missing)?).await?.ok_or_else(missing)
    }

    pub fn checkout(&self) -> Checkout<'_> {
        Checkout(&self.handle.place().folder)
    }

    /// The session that a person started, if this is a subagent and the way up is readable.
    pub async fn main_session(&self, state: &Queries, access: &Access) -> Result<Option<Self>> {
        let mut parent = self.handle.parent();
        for _ in 0..MOST_ANCESTORS {
            let Some(key) = parent else { break };
            match Self::get(state, access, key).await? {
                Some(above) if above.session.parent.is_some() => parent = above.handle.parent(),
                main => return Ok(main),
            }
        }
        Ok(None)
    }
}
