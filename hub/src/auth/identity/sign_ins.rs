//! Signing a browser in. It never holds the token: only a secret that stands for it, for a while.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use relic_proto::api::{BAD_CODE, INVITE_CODE_BYTES, INVITE_CODE_PREFIX, SignInLink};
use sqlx::PgPool;

use super::{Caller, Scope, tokens};
use crate::auth::Auth;
use crate::error::{Error, Result};
use crate::random;

pub const SIGN_IN_PATH: &str = "/ui/sign-in";
pub const BROWSER_LIFETIME: Duration = Duration::from_secs(30 * 86_400);
const LINK_LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Both secrets have shapes that redaction knows, since a link may end up in a transcript.
pub async fn link(pool: &PgPool, caller: &Caller) -> Result<SignInLink> {
    let code = format!("{INVITE_CODE_PREFIX}{}", random::hex(INVITE_CODE_BYTES));
    let expires = store(pool, &code, token_of(caller)?, true, LINK_LIFETIME).await?;
    Ok(SignInLink { path: format!("{SIGN_IN_PATH}?code={code}"), expires })
}

/// Returns the secret for the browser's cookie.
pub async fn with_token(auth: &Auth, peer: IpAddr, token: &str) -> Result<String> {
    let caller = tokens::authenticate(auth, peer, token.trim()).await?;
    open(&auth.store.pool, token_of(&caller)?).await
}

/// Spends the code of a link, and returns the secret for the browser's cookie.
pub async fn with_code(auth: &Auth, peer: IpAddr, code: &str) -> Result<String> {
    auth.failed_attempts.codes.admit(peer, Instant::now())?;
    let token_id: Option<String> = sqlx::query_scalar(
        "DELETE FROM sign_ins s USING tokens t
         WHERE s.secret_hash = $1 AND s.is_link AND s.expires > now() AND t.id = s.token_id AND t.revoked IS NULL
         RETURNING s.token_id",
    )
    .bind(tokens::hash(code))
    .fetch_optional(&auth.store.pool)
    .await?;
    let Some(token_id) = token_id else {
        auth.failed_attempts.codes.count_failure(peer, Instant::now());
        let refusal = Error::unauthorized("that link was used already, or has expired; `relic open` prints a new one");
        return Err(Error { code: BAD_CODE, ..refusal });
    };
    open(&auth.store.pool, &token_id).await
}

/// Unset once the browser has signed out, its time is up, or its token was revoked.
pub async fn browser(auth: &Auth, secret: &str) -> Result<Option<Caller>> {
    let signed_in = "t.revoked IS NULL
        AND t.id = (SELECT token_id FROM sign_ins WHERE secret_hash = $1 AND NOT is_link AND expires > now())";
    tokens::caller_where(auth, signed_in, secret).await
}

pub async fn sign_out(pool: &PgPool, secret: &str) -> sqlx::Result<()> {
    sqlx::query("DELETE FROM sign_ins WHERE secret_hash = $1").bind(tokens::hash(secret)).execute(pool).await.map(drop)
}

fn token_of(caller: &Caller) -> Result<&str> {
    caller.user_with(Scope::Read)?;
    caller.token_id.as_deref().ok_or_else(super::needs_token)
}

async fn open(pool: &PgPool, token_id: &str) -> Result<String> {
    let secret = tokens::new_secret();
    store(pool, &secret, token_id, false, BROWSER_LIFETIME).await?;
    Ok(secret)
}

async fn store(
    pool: &PgPool,
    secret: &str,
    token_id: &str,
    is_link: bool,
    lifetime: Duration,
) -> Result<jiff::Timestamp> {
    let expires: jiff_sqlx::Timestamp = sqlx::query_scalar(
        "WITH expired AS (DELETE FROM sign_ins WHERE expires < now())
         INSERT INTO sign_ins VALUES ($1, $2, $3, now() + make_interval(secs => $4)) RETURNING expires",
    )
    .bind(tokens::hash(secret))
    .bind(token_id)
    .bind(is_link)
    .bind(lifetime.as_secs_f64())
    .fetch_one(pool)
    .await?;
    Ok(expires.to_jiff())
}
