//! Bearer tokens. Only their hashes are stored.

use std::net::IpAddr;
use std::time::Instant;

use relic_proto::api::ADMIN_RECOVERY;
use sqlx::{PgConnection, PgPool, Row};

use super::{Caller, Scope, User};
use crate::auth::Auth;
use crate::error::{Error, Result};
use crate::random;

/// Whether the token `t` has the `admin` scope, and no other token in force has.
pub const IS_LAST_ADMIN: &str = "('admin' = ANY (t.scopes) AND NOT EXISTS (
    SELECT FROM tokens other WHERE other.id <> t.id AND other.revoked IS NULL AND 'admin' = ANY (other.scopes)))";

pub struct Issued {
    pub id: String,
    /// It can't be had again.
    pub secret: String,
}

/// A token has 192 random bits, so a fast hash protects it as well as a slow one would.
pub fn hash(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}

pub fn new_secret() -> String {
    format!("relic_{}", random::hex(24))
}

pub async fn issue(
    connection: &mut PgConnection,
    user_id: i32,
    scopes: &[Scope],
    label: Option<&str>,
) -> sqlx::Result<Issued> {
    let (id, secret) = (random::hex(6), new_secret());
    sqlx::query("INSERT INTO tokens (id, user_id, secret_hash, scopes, label) VALUES ($1, $2, $3, $4, $5)")
        .bind(&id)
        .bind(user_id)
        .bind(hash(&secret))
        .bind(scopes.iter().map(|scope| scope.as_str()).collect::<Vec<_>>())
        .bind(label)
        .execute(connection)
        .await?;
    Ok(Issued { id, secret })
}

/// Asks the database every time, so that a revocation holds at once on every hub.
/// A good token is never held back by its address's failures, since a whole team may share a proxy.
pub async fn authenticate(auth: &Auth, peer: IpAddr, secret: &str) -> Result<Caller> {
    let Some(caller) = caller_where(auth, "t.secret_hash = $1", secret).await? else {
        auth.failed_attempts.tokens.admit(peer, Instant::now())?;
        auth.failed_attempts.tokens.count_failure(peer, Instant::now());
        return Err(Error::unauthorized(
            "this hub does not know that token; `relic invite` on the hub gives a new one",
        ));
    };
    Ok(caller)
}

/// The holder of the token `t` that fits `condition`, in which `$1` is the hash of `secret`.
pub async fn caller_where(auth: &Auth, condition: &'static str, secret: &str) -> Result<Option<Caller>> {
    let sql = format!(
        "SELECT t.id, t.scopes, t.revoked IS NOT NULL AS is_revoked, t.user_id, u.name, hub.catalog_version,
                coalesce(t.last_used < now() - interval '5 minutes', true) AS is_use_news
         FROM tokens t JOIN users u ON u.id = t.user_id, hub WHERE {condition}"
    );
    let row = sqlx::query(sqlx::AssertSqlSafe(sql)).bind(hash(secret)).fetch_optional(&auth.store.pool).await?;
    let Some(row) = row else { return Ok(None) };
    let id: String = row.try_get("id")?;
    if row.try_get("is_revoked")? {
        check_in_force(&auth.store.pool, &id).await?;
    }
    if row.try_get("is_use_news")? {
        note_use(auth, &id).await;
    }
    let scopes: Vec<String> = row.try_get("scopes")?;
    Ok(Some(Caller {
        user: Some(User { id: row.try_get("user_id")?, name: row.try_get("name")? }),
        scopes: scopes.iter().filter_map(|scope| scope.parse().ok()).collect(),
        token_id: Some(id),
        catalog_version: row.try_get("catalog_version")?,
    }))
}

/// Fails once the token is revoked, and says how to get another.
pub async fn check_in_force(pool: &PgPool, id: &str) -> Result<()> {
    let sql = format!("SELECT {IS_LAST_ADMIN} FROM tokens t WHERE t.id = $1 AND t.revoked IS NOT NULL");
    match sqlx::query_scalar::<_, bool>(sqlx::AssertSqlSafe(sql)).bind(id).fetch_optional(pool).await? {
        Some(true) => {
            Err(Error::unauthorized(format!("that token was revoked, and no admin is left. {ADMIN_RECOVERY}")))
        }
        Some(false) => Err(Error::unauthorized("that token was revoked; `relic invite` on the hub gives a new one")),
        None => Ok(()),
    }
}

/// A request neither waits for a locked row nor fails for a full disk on this account.
async fn note_use(auth: &Auth, id: &str) {
    let update = sqlx::query(
        "UPDATE tokens SET last_used = now() WHERE id = (SELECT id FROM tokens WHERE id = $1 FOR UPDATE SKIP LOCKED)",
    );
    if let Err(error) = update.bind(id).execute(&auth.store.pool).await {
        tracing::debug!("cannot record a token's use: {error}");
    }
}
