//! Timed requests over connections that stay open.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;

use crate::support::PATIENCE;

pub struct Client {
    pub url: String,
    pub token: String,
    http: reqwest::blocking::Client,
}

impl Client {
    pub fn new(url: &str, token: &str) -> anyhow::Result<Self> {
        relic_agent::install_tls_provider();
        let builder = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let http = builder.redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { url: url.trim_end_matches('/').to_owned(), token: token.to_owned(), http })
    }

    /// The body, and the time until its last byte. Any status but 200 is an error.
    pub fn get(&self, path: &str) -> anyhow::Result<(String, Duration)> {
        let request = self.http.get(format!("{}{path}", self.url)).bearer_auth(&self.token);
        let start = Instant::now();
        let answer = request.send().and_then(|response| Ok((response.status(), response.text()?)));
        let time = start.elapsed();
        let (status, body) = answer.with_context(|| format!("no answer to {path}"))?;
        ensure!(status == 200, "{path} gave {status}: {body:.300}");
        Ok((body, time))
    }

    pub fn json(&self, path: &str) -> anyhow::Result<Value> {
        serde_json::from_str(&self.get(path)?.0).with_context(|| format!("{path} gave no JSON"))
    }
}
