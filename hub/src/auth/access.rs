//! Turns an authenticated caller into what they may read. Every read starts from an [`Access`].

use std::ops::Deref;

use relic_proto::Harness;

use crate::auth::identity::{Caller, Scope};
use crate::error::Result;
use crate::store::Store;
use crate::store::read::Visible;

/// A caller who has the `read` scope, and all that is visible to them.
pub struct Access {
    viewer_name: Option<String>,
    visible: Visible,
}

impl Access {
    pub async fn of(store: &Store, caller: &Caller) -> Result<Self> {
        caller.require(Scope::Read)?;
        let catalog = store.catalog.at(&store.pool, caller.catalog_version).await?;
        #[expect(clippy::disallowed_methods, reason = "this is where a caller becomes a viewer")]
        let visible = Visible::to(caller.user_id(), catalog, store.pool.clone());
        Ok(Self { viewer_name: caller.user.as_ref().map(|user| user.name.clone()), visible })
    }

    pub fn only_harnesses(self, harnesses: &[Harness]) -> Self {
        Self { visible: self.visible.only_harnesses(harnesses), ..self }
    }

    pub fn viewer_name(&self) -> Option<String> {
        self.viewer_name.clone()
    }
}

impl Deref for Access {
    type Target = Visible;

    fn deref(&self) -> &Visible {
        &self.visible
    }
}
