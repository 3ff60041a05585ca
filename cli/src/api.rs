//! Asking the hub a question, for a person or for a script.

use anyhow::Context;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use relic_agent::HubClient;
use relic_proto::leniently;
use reqwest::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::output;
use crate::settings::Settings;

const NOT_UNDERSTOOD: &str = "cannot understand the hub's answer; is it a newer relic?";

/// The flag that every command that reads takes.
#[derive(clap::Args)]
pub struct Format {
    /// Print the API's own answer
    #[arg(long)]
    pub json: bool,
}

impl Format {
    /// Gets `path`, and prints the answer as JSON or hands it to `show`.
    pub async fn get_and_show<T: DeserializeOwned>(
        &self,
        settings: &Settings,
        path: &str,
        parameters: &[(&str, String)],
        show: impl FnOnce(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.show(settings.client()?.get(path, &owned(parameters)).await?, show)
    }

    /// Posts `body` to `path`, and prints the answer as JSON or hands it to `show`.
    pub async fn post_and_show<T: DeserializeOwned>(
        &self,
        settings: &Settings,
        path: &str,
        body: &impl Serialize,
        show: impl FnOnce(T) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        self.show(settings.client()?.post(path, body).await?, show)
    }

    /// The JSON is printed as it came, so that a newer hub's fields reach scripts.
    fn show<T: DeserializeOwned>(&self, json: Value, show: impl FnOnce(T) -> anyhow::Result<()>) -> anyhow::Result<()> {
        if self.json { output::print_json(&json) } else { show(parse(&json)?) }
    }
}

/// Gets `path`, and returns the answer both parsed and as it came.
pub async fn get<T: DeserializeOwned>(
    client: &HubClient,
    path: &str,
    parameters: &[(&str, String)],
) -> anyhow::Result<(T, Value)> {
    let json: Value = client.get(path, &owned(parameters)).await?;
    Ok((parse(&json)?, json))
}

/// Posts with no time limit, and returns the answer both parsed and as it came.
pub async fn post<T: DeserializeOwned>(
    client: &HubClient,
    path: &str,
    body: &impl Serialize,
) -> anyhow::Result<(T, Value)> {
    let response = client.send(client.request(Method::POST, path).json(body)).await?;
    let json: Value = response.json().await.context(NOT_UNDERSTOOD)?;
    Ok((parse(&json)?, json))
}

/// Whether the hub says that its database is damaged.
pub async fn is_damaged(client: &HubClient) -> bool {
    client.get::<Value>("/readyz", &[]).await.is_ok_and(|answer| answer["damaged"] == true)
}

/// A deletion cannot find what damage hides, and a repair brings that back from the backup.
pub async fn doubt_if_damaged(client: &HubClient, deletion: anyhow::Result<()>) -> anyhow::Result<()> {
    if !is_damaged(client).await {
        return deletion;
    }
    let doubt = "the hub's database is damaged, so this may have missed something; run it again after `relic repair`";
    deletion.context(doubt).and(Err(anyhow::anyhow!(doubt)))
}

fn parse<T: DeserializeOwned>(json: &Value) -> anyhow::Result<T> {
    leniently(|| T::deserialize(json)).context(NOT_UNDERSTOOD)
}

fn owned(parameters: &[(&str, String)]) -> Vec<(String, String)> {
    parameters.iter().map(|(name, value)| ((*name).to_owned(), value.clone())).collect()
}

/// An id as typed, fit for a URL's path.
pub fn path_segment(id: &str) -> String {
    utf8_percent_encode(id, NON_ALPHANUMERIC).to_string()
}
