//! Giving places other names, as redaction does, without showing them to anyone new.

use relic_proto::sharing::{Sharing, Target};
use sqlx::PgConnection;

use super::Edit;
use crate::auth::identity::User;

/// `renamed` holds each place's id, folder and project. `rename` does to a name in a rule what was done to those.
pub async fn rename_places(
    connection: &mut PgConnection,
    user: &User,
    renamed: Vec<(i32, String, String)>,
    rename: impl Fn(&mut String),
) -> sqlx::Result<()> {
    let mut edit = Edit::begin(connection, user).await?;
    for (id, folder, project) in renamed {
        let update = sqlx::query("UPDATE places SET folder = $2, project = $3 WHERE id = $1");
        update.bind(id).bind(folder).bind(project).execute(&mut *connection).await?;
    }
    // An agent knows what to keep off by its true name.
    for rule in edit.choices.rules.iter_mut().filter(|rule| rule.level != Sharing::Off) {
        if let Target::Site(site) = &mut rule.target {
            rename(&mut site.project);
            site.folder.iter_mut().for_each(|folder| rename(&mut folder.path));
        }
    }
    let before = std::mem::take(&mut edit.catalog.places);
    edit.save(connection).await?;

    let mut edit = Edit::begin(connection, user).await?;
    for (id, old) in before {
        let Some(place) = edit.catalog.places.get(&id) else { continue };
        let level = old.sharing.max(Sharing::Private);
        if place.sharing > level && place.level(&edit.choices.policy()) > level {
            edit.choices.set(Target::Site(place.site.clone()), level);
        }
    }
    edit.save(connection).await.map(drop)
}
