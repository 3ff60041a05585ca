//! Who sees what. Every read starts from an [`Access`], and nothing else decides.

use std::sync::Arc;

use relic_proto::memory::MemoryScope;
use relic_proto::sharing::{Choices, Sharing};

use crate::auth::identity::{Caller, Scope, User};
use crate::error::Result;
use crate::store::Store;
use crate::store::catalog::{Catalog, Place};

/// Whether a memory file goes to a personal place. Its name counts too, whatever scope an agent gave it.
pub fn is_personal(scope: MemoryScope, path: &str) -> bool {
    scope.is_personal() || path.rsplit('/').next().is_some_and(|name| name.eq_ignore_ascii_case("CLAUDE.local.md"))
}

pub struct Access {
    viewer: Option<User>,
    catalog: Arc<Catalog>,
}

impl Access {
    pub async fn of(store: &Store, caller: &Caller) -> Result<Self> {
        caller.require(Scope::Read)?;
        let catalog = store.catalog.at(&store.pool, caller.catalog_version).await?;
        Ok(Self { viewer: caller.user.clone(), catalog })
    }

    pub fn viewer_name(&self) -> Option<String> {
        self.viewer.as_ref().map(|user| user.name.clone())
    }

    pub fn viewer_id(&self) -> Option<i32> {
        self.viewer.as_ref().map(|user| user.id)
    }

    pub fn viewer_choices(&self) -> Choices {
        self.catalog.choices_of(self.viewer_id())
    }

    /// Being an admin makes no difference.
    fn level(&self, place: &Place) -> Sharing {
        match (self.viewer_id() == Some(place.user_id), place.withheld || place.personal) {
            (true, _) => Sharing::Team,
            (false, true) => Sharing::Private,
            (false, false) => place.sharing,
        }
    }

    fn may_read(&self, place: &Place) -> bool {
        self.level(place) == Sharing::Team
    }

    /// The places of which the viewer may know the owner and the token counts, and nothing else.
    pub fn only_counted(&self) -> impl Iterator<Item = (i32, &str)> {
        let places = self.catalog.places.values().filter(|place| self.level(place) == Sharing::Stats);
        places.map(|place| (place.id, place.user.as_str()))
    }

    /// The places whose sessions the viewer may read.
    pub fn readable(&self) -> impl Iterator<Item = &Place> {
        self.catalog.places.values().filter(|place| self.may_read(place))
    }

    pub fn readable_ids(&self) -> Vec<i32> {
        self.readable().map(|place| place.id).collect()
    }

    pub fn readable_place(&self, id: i32) -> Option<&Place> {
        self.catalog.places.get(&id).filter(|place| self.may_read(place))
    }
}
