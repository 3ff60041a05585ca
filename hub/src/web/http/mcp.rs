//! MCP over Streamable HTTP. No state outlives a request, so any hub of several may answer the next one.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Version, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use relic_mcp::{Api, Pending, Server};
use relic_proto::api::ErrorBody;
use relic_proto::limits::{self, BODY_BYTES};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde_json::Value;
use serde_json::value::RawValue;
use tower::ServiceExt;

use super::body::{Intake, Upload};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::web::Part;

/// The hub's routes, for calls that never leave the process.
#[derive(Clone)]
pub struct Routes(pub Router);

/// Read-only tools for agents, over MCP's Streamable HTTP transport, without sessions.
#[utoipa::path(post, path = "/mcp", request_body(content = Object, description = "One JSON-RPC message."),
    responses((status = OK, body = Object), (status = ACCEPTED), (status = "4XX", body = ErrorBody)))]
pub async fn mcp(
    State(intake): Part<Intake>,
    access: Access,
    Extension(routes): Extension<Routes>,
    request: Request,
) -> Result<Response> {
    let (request, body) = request.into_parts();
    if is_from_foreign_page(&request.headers) {
        return Err(Error::forbidden("/mcp takes no requests from web pages of another Origin"));
    }
    let mut upload = Upload::new(intake, body);
    let message: Box<RawValue> = upload.json(access.viewer_id()).await?;

    let server = Server::new(AsCaller::of(&request, routes));
    // Any Host will do with a token, and a caller without one has had it checked already.
    let config = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(BODY_BYTES)
        .disable_allowed_hosts();
    let service =
        StreamableHttpService::new(move || Ok(server.clone()), Arc::new(NeverSessionManager::default()), config);
    Ok(service.handle(Request::from_parts(request, Body::from(message.get().to_owned()))).await.into_response())
}

fn is_from_foreign_page(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    headers.get_all(header::ORIGIN).iter().any(|origin| {
        let page = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
        !page.zip(host).is_some_and(|((_, page), host)| page.eq_ignore_ascii_case(host))
    })
}

/// Asks the routes with all that identifies the caller, so a tool sees just what the same `GET` would.
struct AsCaller {
    routes: Routes,
    peer: ConnectInfo<SocketAddr>,
    version: Version,
    headers: HeaderMap,
}

impl AsCaller {
    fn of(request: &Parts, routes: Routes) -> Self {
        let peer = *request.extensions.get().expect("the server adds it");
        Self { routes, peer, version: request.version, headers: request.headers.clone() }
    }

    async fn answer(&self, path: &str, parameters: &[(String, String)]) -> Result<Value, String> {
        parameters.iter().try_for_each(|(name, value)| limits::check_parameter(name, value))?;
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters).finish();
        let request = Request::get(format!("{path}?{query}")).version(self.version).extension(self.peer);
        let mut request = request.body(Body::empty()).map_err(|error| format!("bad arguments: {error}"))?;
        *request.headers_mut() = self.headers.clone();

        let Ok(response) = self.routes.0.clone().oneshot(request).await;
        let status = response.status();
        let body = to_bytes(response.into_body(), usize::MAX).await.map_err(|error| error.to_string())?;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|error| error.to_string());
        }
        Err(serde_json::from_slice::<ErrorBody>(&body).map_or_else(|_| status.to_string(), |body| body.error.message))
    }
}

impl Api for AsCaller {
    fn get<'a>(&'a self, path: &'a str, parameters: &'a [(String, String)]) -> Pending<'a, Value> {
        Box::pin(self.answer(path, parameters))
    }
}
