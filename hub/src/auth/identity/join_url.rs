//! The URL that an invitation names, or why no other machine could use one yet.

use std::net::IpAddr;

use axum::http::{StatusCode, Uri};

use crate::HubConfig;
use crate::error::{Error, Result};

pub struct JoinUrl {
    pub text: String,
    /// Plain HTTP beyond loopback.
    pub is_exposed: bool,
}

/// A URL that the inviter gives is believed, since a proxy or tunnel may stand before the hub.
pub fn choose(config: &HubConfig, given: Option<String>, allow_http: bool) -> Result<JoinUrl> {
    let text = given.map_or_else(|| from_listener(config), Ok)?;
    let uri = text.parse::<Uri>().unwrap_or_default();
    let (Some(scheme @ ("http" | "https")), Some(host)) = (uri.scheme_str(), uri.host()) else {
        return Err(Error::bad_request("`url` must be a URL such as https://hub.example.com:7373"));
    };
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    let is_loopback = host == "localhost" || address.is_ok_and(|address| address.to_canonical().is_loopback());
    let is_exposed = scheme == "http" && !is_loopback;
    if is_exposed && !allow_http {
        return Err(unreachable(format!(
            "{text} is plain HTTP, so tokens and transcripts would cross the network in the clear. Start the hub \
             with --tls-cert and --tls-key; or, on a network that encrypts for you such as a tailnet, \
             run `relic invite --allow-http`"
        )));
    }
    Ok(JoinUrl { text, is_exposed })
}

fn from_listener(config: &HubConfig) -> Result<String> {
    let (listen, port) = (config.listen, config.listen.port());
    if listen.ip().is_loopback() {
        let encrypted =
            if config.tls.is_some() { "" } else { " --tls-cert FILE --tls-key FILE (a tailnet needs no TLS)" };
        return Err(unreachable(format!(
            "this hub listens only on {listen}, which no other machine can reach. Start it with \
             --listen 0.0.0.0:{port}{encrypted}; or, if a proxy or tunnel leads to it, run `relic invite --url URL`"
        )));
    }
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    Ok(match config.hosts.first() {
        Some(host) => format!("{scheme}://{host}:{port}"),
        None if listen.ip().is_unspecified() => {
            format!("{scheme}://{}:{port}", rustix::system::uname().nodename().to_string_lossy())
        }
        None => format!("{scheme}://{listen}"),
    })
}

fn unreachable(message: String) -> Error {
    Error::new(StatusCode::CONFLICT, "unreachable", message)
}
