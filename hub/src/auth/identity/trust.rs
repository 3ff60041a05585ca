//! Reading without a token, from a trusted network.

use std::net::IpAddr;

use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Version, header};

use super::{Caller, Scope, User, needs_token};
use crate::Trust;
use crate::auth::Auth;
use crate::error::{Error, Result};

/// Headers by which a proxy says that the request is someone else's.
const FORWARDING_HEADERS: &[&str] =
    &["forwarded", "via", "x-real-ip", "x-client-ip", "true-client-ip", "cf-connecting-ip", "tailscale-user-login"];

pub async fn trusted_caller(auth: &Auth, peer: IpAddr, request: &Parts) -> Result<Caller> {
    if is_proxied(request) || !names_this_machine(request, &auth.config.hosts) {
        return Err(needs_token());
    }
    let peer = peer.to_canonical();
    let user = match &auth.config.trust {
        Trust::SoleUserOnLoopback if peer.is_loopback() => {
            Some(sole_loopback_user(auth).await?.ok_or_else(needs_token)?)
        }
        Trust::Networks(networks) => {
            let holding_peer = networks.iter().filter(|trusted| trusted.network.contains(&peer));
            match &holding_peer.max_by_key(|trusted| trusted.network.prefix_len()).ok_or_else(needs_token)?.user {
                Some(name) => Some(named_user(auth, name).await?),
                None => None,
            }
        }
        _ => return Err(needs_token()),
    };
    let catalog_version = sqlx::query_scalar("SELECT catalog_version FROM hub").fetch_one(&auth.store.pool).await?;
    Ok(Caller { user, scopes: vec![Scope::Read], token_id: None, catalog_version })
}

pub async fn sole_loopback_user(auth: &Auth) -> Result<Option<User>> {
    if auth.config.trust != Trust::SoleUserOnLoopback || !auth.config.listen.ip().is_loopback() {
        return Ok(None);
    }
    let mut users: Vec<User> = sqlx::query_as("SELECT id, name FROM users LIMIT 2").fetch_all(&auth.store.pool).await?;
    Ok(users.pop().filter(|_| users.is_empty()))
}

async fn named_user(auth: &Auth, name: &str) -> Result<User> {
    let user = sqlx::query_as("SELECT id, name FROM users WHERE name = $1").bind(name).fetch_optional(&auth.store.pool);
    user.await?.ok_or_else(|| {
        Error::unauthorized(format!("this network is trusted as `{name}`, but the hub has no such user; mend --trust"))
    })
}

/// nginx, by default, adds no header but speaks HTTP/1.0.
fn is_proxied(request: &Parts) -> bool {
    let is_forwarding = |name: &str| name.starts_with("x-forwarded") || FORWARDING_HEADERS.contains(&name);
    request.version < Version::HTTP_11 || request.headers.keys().any(|name| is_forwarding(name.as_str()))
}

/// A web page can point a name of its own at this address, and would then read as the trusted network.
fn names_this_machine(request: &Parts, hosts: &[String]) -> bool {
    let authority = request.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let Some(authority) = authority else { return false };
    let host = authority.host().trim_matches(['[', ']']).trim_end_matches('.');

    let system = rustix::system::uname();
    let full_name = system.nodename().to_string_lossy();
    let short_name = full_name.split('.').next().unwrap_or_default();
    let mut own_names = ["localhost", &full_name, short_name].into_iter().chain(hosts.iter().map(String::as_str));
    host.parse::<IpAddr>().is_ok() || own_names.any(|name| name.eq_ignore_ascii_case(host))
}
