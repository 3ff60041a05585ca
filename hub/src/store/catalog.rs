//! Every place with its sharing, held in memory. A request brings the database's catalog version, so the copy is
//! never stale.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use relic_proto::sharing::{Choices, Policy, ProjectKey, Sharing};
use sqlx::postgres::PgRow;
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool, Row};
use tokio::sync::Mutex;

use crate::random;
use crate::store::database::Columns;

/// A folder on a machine, as part of a project.
#[derive(Debug)]
pub struct Place {
    pub id: i32,
    pub user_id: i32,
    pub user: String,
    pub machine_id: i32,
    pub machine_uid: String,
    pub machine: String,
    pub folder: String,
    pub is_checkout: bool,
    /// The project's name after merges, which `site` reflects too.
    pub project: String,
    pub site: ProjectKey,
    pub sharing: Sharing,
    /// Private whatever its sharing, because the machine's config keeps it off.
    pub withheld: bool,
    /// Private whatever its sharing, because it holds the memory files that are for their owner alone.
    pub personal: bool,
}

impl Place {
    /// Whether the place belongs to a project. The place of user-level memory files does not.
    pub fn has_project(&self) -> bool {
        !(self.personal && self.folder.is_empty())
    }

    fn from_row(row: &PgRow, policies: &HashMap<i32, Policy>) -> sqlx::Result<Self> {
        let (user_id, machine_uid, folder): (i32, String, String) =
            (row.try_get("user_id")?, row.try_get("uid")?, row.try_get("folder")?);
        let own_site = ProjectKey::new(row.try_get("project")?, row.named("basis")?, &machine_uid, &folder);
        let policy = policies.get(&user_id);
        let site = policy.map_or(&own_site, |policy| policy.merged(&own_site)).clone();
        Ok(Self {
            id: row.try_get("id")?,
            user_id,
            user: row.try_get("user")?,
            machine_id: row.try_get("machine_id")?,
            machine_uid,
            machine: row.try_get("machine")?,
            folder,
            is_checkout: row.try_get("is_checkout")?,
            project: site.project.clone(),
            sharing: policy.map_or(Sharing::Private, |policy| policy.level(&site)),
            site,
            withheld: row.try_get("withheld")?,
            personal: row.try_get("personal")?,
        })
    }
}

#[derive(Default)]
pub struct Catalog {
    version: Option<i64>,
    pub places: BTreeMap<i32, Place>,
    choices: HashMap<i32, Choices>,
}

impl Catalog {
    /// Loads the places and sharing of one user, or of all users.
    pub async fn load(connection: &mut PgConnection, user_id: Option<i32>) -> sqlx::Result<Self> {
        let rows = sqlx::query(
            "SELECT p.*, m.user_id, m.uid, u.name AS user, m.name AS machine
             FROM places p JOIN machines m ON m.id = p.machine_id JOIN users u ON u.id = m.user_id
             WHERE u.id = coalesce($1, u.id)",
        )
        .bind(user_id)
        .fetch_all(&mut *connection)
        .await?;
        let choices: Vec<(i32, Json<Choices>)> =
            sqlx::query_as("SELECT id, sharing FROM users WHERE id = coalesce($1, id)")
                .bind(user_id)
                .fetch_all(connection)
                .await?;
        let policies = choices.iter().map(|(user_id, choices)| (*user_id, choices.policy())).collect();
        let places = rows.iter().map(|row| Place::from_row(row, &policies).map(|place| (place.id, place)));
        Ok(Self {
            version: None,
            places: places.collect::<sqlx::Result<_>>()?,
            choices: choices.into_iter().map(|(user_id, Json(choices))| (user_id, choices)).collect(),
        })
    }

    pub fn choices_of(&self, user_id: Option<i32>) -> Choices {
        user_id.and_then(|user_id| self.choices.get(&user_id)).cloned().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct CatalogCache(Mutex<Arc<Catalog>>);

impl CatalogCache {
    /// The catalog as it was at `version`, or later.
    pub async fn at(&self, pool: &PgPool, version: i64) -> sqlx::Result<Arc<Catalog>> {
        let mut cached = self.0.lock().await;
        if cached.version != Some(version) {
            let catalog = Catalog::load(&mut *pool.acquire().await?, None).await?;
            *cached = Arc::new(Catalog { version: Some(version), ..catalog });
        }
        Ok(cached.clone())
    }
}

/// Tells every hub that users, machines, places or sharing changed. It locks until the commit, so call it late.
pub async fn mark_changed(connection: &mut PgConnection) -> sqlx::Result<()> {
    sqlx::query("UPDATE hub SET catalog_version = $1").bind(random::number()).execute(connection).await.map(drop)
}
