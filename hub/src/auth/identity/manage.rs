//! Creating, listing and revoking tokens.

use relic_proto::api::{IssuedToken, NewToken, TokenInfo, TokensAnswer};
use relic_proto::limits::NAME_BYTES;
use serde_json::json;
use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, PgPool, Row};

use super::tokens::IS_LAST_ADMIN;
use super::{Caller, Scope, tokens, users};
use crate::auth::audit;
use crate::error::{Error, Result};
use crate::store::Store;

pub async fn create(pool: &PgPool, caller: &Caller, request: NewToken) -> Result<IssuedToken> {
    caller.user_with(Scope::Admin)?;
    let mut scopes = request.scopes.unwrap_or_else(|| Scope::DEFAULT.to_vec());
    scopes.sort();
    scopes.dedup();
    if scopes.is_empty() {
        return Err(Error::bad_request(format!("`scopes` needs one or more of: {}", Scope::NAMES.join(", "))));
    }
    let label = request.label.as_deref().map(|label| checked_label("label", label)).transpose()?;

    let mut transaction = pool.begin().await?;
    let (user, is_new_user) = users::find_or_create(&mut transaction, &request.user).await?;
    let issued = tokens::issue(&mut transaction, user.id, &scopes, label).await?;
    let detail = json!({"id": issued.id, "user": user.name, "scopes": scopes, "label": label});
    audit::record(&mut *transaction, Some(caller), "token.create", detail).await?;
    transaction.commit().await?;
    Ok(IssuedToken { token: issued.secret, id: issued.id, user: user.name, is_new_user, scopes })
}

/// Everyone's for an admin, and otherwise the caller's own.
pub async fn list(pool: &PgPool, caller: &Caller) -> Result<TokensAnswer> {
    let viewer = caller.token_user()?;
    let rows = sqlx::query(AssertSqlSafe(format!(
        "SELECT t.*, u.name, t.revoked IS NULL AND {IS_LAST_ADMIN} AS is_last_admin
         FROM tokens t JOIN users u ON u.id = t.user_id WHERE $1 OR t.user_id = $2 ORDER BY u.name, t.created, t.id"
    )))
    .bind(caller.is_admin())
    .bind(viewer.id)
    .fetch_all(pool)
    .await?;
    let tokens = rows.iter().map(|row| decode(row, caller)).collect::<sqlx::Result<_>>()?;
    Ok(TokensAnswer { viewer: viewer.name.clone(), tokens })
}

/// Revoking a token again changes nothing. With a person's last token go the invitations into their account.
pub async fn revoke(store: &Store, caller: &Caller, id: &str) -> Result<TokenInfo> {
    let revoker = caller.user_with(caller.revoking_scope())?;
    let mut transaction = store.begin_despite_export().await?;
    // All of the person's tokens are locked, or two revocations at once would each see the other's token in force.
    sqlx::query("SELECT FROM tokens WHERE user_id = (SELECT user_id FROM tokens WHERE id = $1) ORDER BY id FOR UPDATE")
        .bind(id)
        .execute(&mut *transaction)
        .await?;
    let row = sqlx::query(AssertSqlSafe(format!(
        "SELECT t.*, u.name, {IS_LAST_ADMIN} AS is_last_admin FROM tokens t JOIN users u ON u.id = t.user_id
         WHERE t.id = $1 AND ($2 OR t.user_id = $3)"
    )))
    .bind(id)
    .bind(caller.is_admin())
    .bind(revoker.id)
    .fetch_optional(&mut *transaction)
    .await?;
    // The id is not repeated, since it may be a secret that was pasted in its place.
    let row = row.ok_or_else(|| Error::not_found("no token has that id; `relic token list` shows the ids"))?;
    let mut token = decode(&row, caller)?;
    if token.revoked.is_none() {
        let revoked: jiff_sqlx::Timestamp =
            sqlx::query_scalar("UPDATE tokens SET revoked = now() WHERE id = $1 RETURNING revoked")
                .bind(id)
                .fetch_one(&mut *transaction)
                .await?;
        token.revoked = Some(revoked.to_jiff());
        sqlx::query(
            "DELETE FROM invites WHERE user_name = $1 AND NOT EXISTS (
                 SELECT FROM tokens t JOIN users u ON u.id = t.user_id WHERE u.name = $1 AND t.revoked IS NULL)",
        )
        .bind(&token.user)
        .execute(&mut *transaction)
        .await?;
        let detail = json!({"id": token.id, "user": token.user, "label": token.label});
        audit::record(&mut *transaction, Some(caller), "token.revoke", detail).await?;
        transaction.commit().await?;
    }
    Ok(token)
}

pub(super) fn checked_label<'a>(field: &str, label: &'a str) -> Result<&'a str> {
    let label = label.trim();
    if label.is_empty() || label.len() > NAME_BYTES || label.contains(char::is_control) {
        return Err(Error::bad_request(format!("`{field}` must be one line of 1 to {NAME_BYTES} bytes")));
    }
    Ok(label)
}

fn decode(row: &PgRow, caller: &Caller) -> sqlx::Result<TokenInfo> {
    let time = |column| row.try_get::<Option<jiff_sqlx::Timestamp>, _>(column).map(|time| Some(time?.to_jiff()));
    let id: String = row.try_get("id")?;
    Ok(TokenInfo {
        is_current: caller.token_id.as_ref() == Some(&id),
        id,
        user: row.try_get("name")?,
        label: row.try_get("label")?,
        scopes: row.try_get("scopes")?,
        created: row.try_get::<jiff_sqlx::Timestamp, _>("created")?.to_jiff(),
        last_used: time("last_used")?,
        revoked: time("revoked")?,
        is_last_admin: row.try_get("is_last_admin")?,
    })
}
