//! What all answers share: the form of an error, headers, and the log line.

use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use relic_proto::api::{ErrorBody, ErrorDetail};
use relic_proto::sync::BATCH_PATH;

use crate::error::Error;
use crate::query::Refusals;
use crate::store::Store;
use crate::web::Part;
use crate::web::metrics::Metrics;

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let body = ErrorBody { error: ErrorDetail { code: self.code.to_owned(), message: self.message.clone() } };
        let mut response = (self.status, Json(body)).into_response();
        if let Some(seconds) = self.retry_after_seconds {
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
        }
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // The dashboard turns it into a page.
        response.extensions_mut().insert(self);
        response
    }
}

pub async fn no_such_route(uri: Uri) -> Error {
    Error::not_found(format!("no route `{}`; /openapi.json lists them, and /search?q=… is the main one", uri.path()))
}

pub async fn wrong_method(method: Method, uri: Uri) -> Error {
    Error::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", format!("`{}` does not take {method}", uri.path()))
}

/// The log names the route alone: a query or an id is the user's own business.
pub async fn observe(
    State(store): Part<Store>,
    State(refusals): Part<Refusals>,
    State(metrics): Part<Metrics>,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let route = request.extensions().get::<MatchedPath>().cloned();
    let route = route.as_ref().map_or("unknown", MatchedPath::as_str);
    let mut response = next.run(request).await;
    // The embedded database reports a full disk as a mere I/O error.
    let has_failed = response.status() == StatusCode::INTERNAL_SERVER_ERROR && route.starts_with("/sync/");
    if has_failed && store.is_embedded && store.disk.is_full() {
        response = Error::disk_full("the hub's disk is full; pushes go on once there is room").into_response();
    }

    if response.extensions().get().is_some_and(Error::is_damage) {
        store.damage.note_unplaced();
    }

    let status = response.status();
    if [StatusCode::BAD_REQUEST, StatusCode::PAYLOAD_TOO_LARGE, StatusCode::REQUEST_TIMEOUT].contains(&status) {
        let refused = if route == BATCH_PATH { &refusals.batches } else { &refusals.queries };
        refused.fetch_add(1, Ordering::Relaxed);
    }
    metrics.answered(route, &method, status, started.elapsed());
    let ms = started.elapsed().as_millis() as u64;
    tracing::debug!(target: super::LOG_TARGET, %method, route, status = status.as_u16(), ms, "answered");
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response.headers_mut().entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
