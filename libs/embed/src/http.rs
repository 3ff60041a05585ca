//! What the endpoint's client and the downloader share.

use std::net::IpAddr;
use std::time::Duration;

use reqwest::header::{HeaderValue, RETRY_AFTER};
use reqwest::{Client, Response, StatusCode, Url};

use crate::Error;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 500 });

pub fn parse_url(text: &str) -> Option<Url> {
    Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn without_secrets(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// It follows no redirect, so a key goes only where its caller sends it. A proxy can read plain HTTP, so one that
/// `carries_text` of users goes through the system's proxy only with TLS.
pub fn client(url: &Url, carries_text: bool) -> Result<Client, Error> {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let mut builder = Client::builder()
        .user_agent(concat!("relic/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_readable = carries_text && url.scheme() == "http";
    if is_readable || host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| Error::Setting(format!("cannot set up TLS: {}", cause(error))))
}

/// `None` for a secret that is unset or blank.
pub fn bearer(secret: Option<&str>, name: &str) -> Result<Option<HeaderValue>, Error> {
    let Some(secret) = secret.map(str::trim).filter(|secret| !secret.is_empty()) else { return Ok(None) };
    let mut value = HeaderValue::try_from(format!("Bearer {secret}"))
        .map_err(|_| Error::Setting(format!("{name} holds control characters")))?;
    value.set_sensitive(true);
    Ok(Some(value))
}

/// Without the URL, whose query may hold a secret.
pub fn cause(error: reqwest::Error) -> String {
    if error.is_timeout() {
        return "it did not answer in time".to_owned();
    }
    anyhow::Error::new(error.without_url()).root_cause().to_string()
}

pub fn may_pass(status: StatusCode) -> bool {
    status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
}

pub fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}

/// How long to keep trying.
#[derive(Clone, Copy)]
pub struct Patience {
    pub attempts: u32,
    /// For an answer, or for the next bytes of a download.
    pub timeout: Duration,
    pub longest_pause: Duration,
}

impl Patience {
    /// Waits before the next attempt, or returns false if there is to be none.
    pub async fn pause(self, failures: u32, retry_after: Option<Duration>) -> bool {
        let pause = retry_after.unwrap_or(FIRST_PAUSE * 2u32.pow(failures - 1));
        let goes_on = failures < self.attempts && pause <= self.longest_pause;
        if goes_on {
            tokio::time::sleep(pause).await;
        }
        goes_on
    }
}
