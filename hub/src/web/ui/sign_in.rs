//! Signing in with a token or a one-time link, and signing out.

use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use maud::html;

use super::{Page, Section, Viewer, browser, frame, parts};
use crate::auth::Auth;
use crate::auth::identity::sign_ins::{self, SIGN_IN_PATH};
use crate::error::{Error, Result};
use crate::query::read::Params;
use crate::web::Part;

/// `next` is where the viewer was going.
pub fn form(next: &str, refusal: Option<&Error>) -> Page {
    let main = html! {
        form.card.sign-in method="post" action=(SIGN_IN_PATH) {
            h1 { "Sign in" }
            p.muted { "Run " code { "relic open" } " on one of your machines for a link, or paste a token." }
            @if let Some(error) = refusal { (parts::problem(&error.message)) }
            input type="hidden" name="next" value=(next);
            label.field { "Token" input type="password" name="token" required autofocus placeholder="relic_…" autocomplete="current-password"; }
            button.primary { "Sign in" }
            p.muted.small { "The hub's first token is in " code { "admin.token" } " in its data folder." }
        }
    };
    Page::new(Section::Other, "Sign in", main)
        .with_status(refusal.map_or(StatusCode::UNAUTHORIZED, |error| error.status))
}

/// Only a POST spends a link's code, so that a chat's preview of the link does not.
pub async fn page(headers: HeaderMap, params: Params) -> Response {
    let next = params.all("next").next().unwrap_or("/");
    let page = match params.all("code").next() {
        None => form(next, None).with_status(StatusCode::OK),
        Some(code) => {
            // A link in a transcript or on another site may hold someone else's code.
            let at_once = browser::was_opened_directly(&headers);
            let main = html! {
                form.card.sign-in method="post" action=(SIGN_IN_PATH) data-submit-at-once[at_once] {
                    h1 { "Signing in" }
                    @if !at_once {
                        p.muted { "This signs the browser in as whoever made the link. Continue only if that was you." }
                    }
                    input type="hidden" name="code" value=(code);
                    input type="hidden" name="next" value=(next);
                    button.primary { "Continue" }
                }
            };
            Page::new(Section::Other, "Sign in", main)
        }
    };
    frame::around(page, None, &headers)
}

pub async fn submit(
    auth: Part<Auth>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let fields = match browser::form(&headers, body).await {
        Ok(fields) => fields,
        Err(error) => return frame::around(form("/", Some(&error)), None, &headers),
    };
    let field = |name| fields.all(name).next();
    let next = field("next").filter(|next| is_own_page(next)).unwrap_or("/");
    let secret = match field("code") {
        Some(code) => sign_ins::with_code(&auth, peer.ip(), code).await,
        None => sign_ins::with_token(&auth, peer.ip(), field("token").unwrap_or_default()).await,
    };
    match secret {
        Ok(secret) => redirect(&headers, Some(&secret), next),
        Err(error) => frame::around(form(next, Some(&error)), None, &headers),
    }
}

pub async fn sign_out(viewer: Viewer, headers: HeaderMap) -> Result<Response> {
    sign_ins::sign_out(&viewer.queries.pool, browser::secret(&headers).unwrap_or_default()).await?;
    Ok(redirect(&headers, None, SIGN_IN_PATH))
}

fn redirect(request: &HeaderMap, secret: Option<&str>, path: &str) -> Response {
    ([(header::SET_COOKIE, browser::secret_cookie(request, secret))], Redirect::to(path)).into_response()
}

/// A browser reads `//host` and `/\host` as another site.
fn is_own_page(path: &str) -> bool {
    path.starts_with("/ui/") && path.bytes().all(|byte| byte.is_ascii_graphic())
}
