//! Closes the stored sessions that read or edited a file in a folder that is now off.
//!
//! An agent does the same from its transcripts, but only at its next push, and only while the harness keeps them.

use std::collections::HashMap;

use relic_proto::names::ComparedFolder;
use relic_proto::sharing::{Policy, Sharing};

use super::{log_move, settle};
use crate::store::catalog::{self, Catalog, Place};
use crate::store::changes::Changes;
use crate::store::{Store, users};

/// Searches wait for the embedded database's one connection, so each transaction is short.
const SESSIONS_A_STEP: i64 = 50;

/// One user's rules, with the folders that the hub knows on each of their machines.
struct Folders<'a> {
    policy: Policy,
    /// By machine and [`ComparedFolder::key`].
    are_off: HashMap<(i32, String), bool>,
    catalog: &'a Catalog,
}

impl<'a> Folders<'a> {
    fn new(catalog: &'a Catalog, user_id: i32) -> Self {
        let mut are_off = HashMap::new();
        for place in catalog.places.values().filter(|place| !place.folder.is_empty()) {
            let folder = ComparedFolder::new(&place.folder, &place.homes);
            // A project in the home folder does not hold all that is below it.
            if !folder.holds_home() {
                *are_off.entry((place.machine_id, folder.key().to_owned())).or_default() |=
                    place.sharing == Sharing::Off;
            }
        }
        Self { policy: catalog.choices_of(Some(user_id)).policy(), are_off, catalog }
    }

    /// `place` is the session's. A file belongs to the nearest project around it.
    fn is_off(&self, place: &Place, file: &str) -> bool {
        let path = ComparedFolder::new(file, &place.homes);
        let nearest = path.ancestors().find_map(|folder| self.are_off.get(&(place.machine_id, folder.to_owned())));
        nearest == Some(&true) || self.policy.off_folder(&place.machine_uid, file).is_some()
    }

    fn any_off(&self, place: i32, files: &[String]) -> bool {
        // A session of an off project is private as it is, and opens with that project.
        let place = self.catalog.places.get(&place).filter(|place| place.sharing != Sharing::Off);
        place.is_some_and(|place| files.iter().any(|file| self.is_off(place, file)))
    }
}

/// Checks the sessions of each user whose `off` rules have changed. Returns whether any session moved.
pub async fn check_stored(store: &Store) -> sqlx::Result<bool> {
    let owners: Vec<(i32, Option<i64>)> =
        sqlx::query_as("SELECT id, off_list FROM users WHERE has_unchecked_visits").fetch_all(&store.pool).await?;
    let mut any_moved = false;
    for (user_id, rules) in owners {
        any_moved |= check_owner(store, user_id, rules).await?;
    }
    Ok(any_moved)
}

/// `rules` is the user's `off_list`. A change of it ends this check, since that change brings its own.
async fn check_owner(store: &Store, user_id: i32, rules: Option<i64>) -> sqlx::Result<bool> {
    let catalog = Catalog::load(&mut *store.pool.acquire().await?, Some(user_id)).await?;
    let folders = Folders::new(&catalog, user_id);
    let (mut after, mut any_moved) = (None, false);
    loop {
        let mut transaction = store.pool.begin().await?;
        users::lock_owner(&mut transaction, user_id).await?;
        let page: Vec<(i64, i32, bool, Vec<String>)> = sqlx::query_as(
            "SELECT id, coalesce(own_place, place_id), visited_off,
                    ARRAY(SELECT DISTINCT unnest(files) FROM rows WHERE session_id = s.id AND $4::bigint IS NOT NULL)
             FROM sessions s WHERE user_id = $1 AND ($2::bigint IS NULL OR id > $2) AND has_transcript
               AND (visited_off OR $4::bigint IS NOT NULL)
               AND (SELECT off_list IS NOT DISTINCT FROM $4 FROM users WHERE id = $1) ORDER BY id LIMIT $3",
        )
        .bind(user_id)
        .bind(after)
        .bind(SESSIONS_A_STEP)
        .bind(rules)
        .fetch_all(&mut *transaction)
        .await?;
        let Some(&(last, ..)) = page.last() else {
            let done =
                "UPDATE users SET has_unchecked_visits = false WHERE id = $1 AND off_list IS NOT DISTINCT FROM $2";
            sqlx::query(done).bind(user_id).bind(rules).execute(&mut *transaction).await?;
            return transaction.commit().await.map(|()| any_moved);
        };
        after = Some(last);

        let differing = page.iter().filter(|(_, place, was_off, files)| folders.any_off(*place, files) != *was_off);
        let changed: Vec<i64> = differing.map(|session| session.0).collect();
        let mut changes = Changes::default();
        if !changed.is_empty() {
            let update = sqlx::query("UPDATE sessions SET visited_off = NOT visited_off WHERE id = ANY ($1)");
            update.bind(&changed).execute(&mut *transaction).await?;
            let moved: Vec<i64> = settle(&mut transaction, &changed).await?.moved.iter().map(|&(id, _)| id).collect();
            log_move(&mut transaction, &moved, &mut changes).await?;
            catalog::mark_changed(&mut transaction).await?;
            any_moved |= !moved.is_empty();
        }
        store.commit(transaction, changes).await?;
    }
}
