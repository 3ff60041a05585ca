//! Changing who sees a user's projects. What a level lets through is decided in `access`.

mod change;
pub mod list;
mod merge;
mod off_list;
mod remove;
mod rename;
mod share;

use relic_proto::sharing::{Choices, Rule, Sharing};
use sqlx::PgConnection;
use sqlx::types::Json;

pub use self::change::{Change, change, change_if};
pub use self::merge::merge;
pub use self::off_list::{inherit, off_list, withhold};
pub use self::rename::rename_places;
use crate::auth::identity::User;
use crate::random;
use crate::store::catalog::{self, Catalog};
use crate::store::users;

/// A change to one user's choices, which holds their lock until the transaction ends.
struct Edit {
    user_id: i32,
    choices: Choices,
    off_before: Vec<Rule>,
    /// The user's own places, as they were before the change.
    catalog: Catalog,
}

impl Edit {
    async fn begin(connection: &mut PgConnection, user: &User) -> sqlx::Result<Self> {
        users::lock_owner(connection, user.id).await?;
        let catalog = Catalog::load(connection, Some(user.id)).await?;
        let choices = catalog.choices_of(Some(user.id));
        Ok(Self { user_id: user.id, off_before: off_rules(&choices), choices, catalog })
    }

    /// Returns the user's places as they now stand.
    async fn save(mut self, connection: &mut PgConnection) -> sqlx::Result<Catalog> {
        self.choices.disks.clear();
        sqlx::query("UPDATE users SET sharing = $2, off_list = $3, has_unchecked_visits = has_unchecked_visits OR $4 WHERE id = $1")
            .bind(self.user_id)
            .bind(Json(&self.choices))
            .bind(self.choices.keeps_anything_off().then(random::number))
.bind(off_rules(&self.choices) != self.off_before)
            .execute(&mut *connection)
            .await?;
        let catalog = Catalog::load(connection, Some(self.user_id)).await?;
        catalog::mark_changed(connection).await?;
        Ok(catalog)
    }
}

fn off_rules(choices: &Choices) -> Vec<Rule> {
    choices.rules.iter().filter(|rule| rule.level == Sharing::Off).cloned().collect()
}
