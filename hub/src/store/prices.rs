//! The price list from `relic prices update`, which all hubs of a database share.

use std::sync::Arc;

use relic_proto::prices::{PriceList, Prices};
use sqlx::types::Json;
use sqlx::{PgConnection, PgPool};
use tokio::sync::Mutex;

use crate::random;

pub struct PriceCache {
    configured: Arc<Prices>,
    /// With the id of the stored list.
    updated: Mutex<Option<(i64, Arc<Prices>)>>,
}

impl PriceCache {
    pub fn new(configured: Prices) -> Self {
        Self { configured: Arc::new(configured), updated: Mutex::default() }
    }

    /// The list itself is fetched only when it has changed.
    pub async fn current(&self, pool: &PgPool) -> sqlx::Result<Arc<Prices>> {
        let cached = self.updated.lock().await.clone();
        let stored: Option<(i64, String, Option<Json<PriceList>>)> =
            sqlx::query_as("SELECT id, as_of, CASE WHEN id IS DISTINCT FROM $1 THEN list::json END FROM price_lists")
                .bind(cached.as_ref().map(|(id, _)| id))
                .fetch_optional(pool)
                .await?;
        Ok(match (stored, cached) {
            (Some((id, as_of, Some(Json(list)))), _) => {
                let prices = Arc::new(self.configured.updated(list, as_of));
                *self.updated.lock().await = Some((id, prices.clone()));
                prices
            }
            (Some(_), Some((_, prices))) => prices,
            _ => self.configured.clone(),
        })
    }
}

/// Call it in a transaction.
pub async fn replace(connection: &mut PgConnection, list: &PriceList, as_of: &str) -> sqlx::Result<()> {
    sqlx::query("LOCK price_lists IN EXCLUSIVE MODE").execute(&mut *connection).await?;
    sqlx::query("WITH earlier AS (DELETE FROM price_lists) INSERT INTO price_lists VALUES ($1, $2, $3)")
        .bind(random::number())
        .bind(as_of)
        .bind(serde_json::to_string(list).expect("a price list is plain data"))
        .execute(connection)
        .await
        .map(drop)
}
