//! What handlers take from a request: who is asking, and for what.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRef, FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use relic_proto::limits::QUERY_PARAMETERS;

use super::older_clients;
use crate::auth::Auth;
use crate::auth::access::Access;
use crate::auth::identity::{self, Caller};
use crate::error::{Error, Result};
use crate::query::read::Params;

impl<S: Sync> FromRequestParts<S> for Caller
where
    Arc<Auth>: FromRef<S>,
{
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let auth = &Arc::<Auth>::from_ref(state);
        let ConnectInfo(peer) = *request.extensions.get::<ConnectInfo<SocketAddr>>().expect("the server adds it");
        if !request.headers.contains_key(header::AUTHORIZATION) {
            return identity::trusted_caller(auth, peer.ip(), request).await;
        }
        identity::authenticate(auth, peer.ip(), bearer(&request.headers).ok_or_else(identity::needs_token)?).await
    }
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, secret) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| secret.trim())
}

impl<S: Sync> FromRequestParts<S> for Access
where
    Arc<Auth>: FromRef<S>,
{
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        let caller = Caller::from_request_parts(request, state).await?;
        older_clients::narrow(Self::of(&Arc::<Auth>::from_ref(state).store, &caller).await?, request).await
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self> {
        let query = request.uri.query().unwrap_or_default();
        // The number of parameters is limited, since each may cost a glob or a look-up.
        if form_urlencoded::parse(query.as_bytes()).count() > QUERY_PARAMETERS {
            return Err(Error::bad_request(format!("a request takes at most {QUERY_PARAMETERS} parameters")));
        }
        Ok(Self::from_query_string(query))
    }
}

/// The `{id}` of a route.
pub struct Id(pub String);

impl<S: Send + Sync> FromRequestParts<S> for Id {
    type Rejection = Error;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self> {
        match Path::<String>::from_request_parts(request, state).await {
            Ok(Path(id)) if !id.contains('\0') => Ok(Self(id)),
            _ => Err(Error::bad_request("the id in the path is not text")),
        }
    }
}
