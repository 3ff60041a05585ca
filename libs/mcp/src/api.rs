//! All that the tools need of a hub.

use std::pin::Pin;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

/// An error is a message for the agent, which says what to do.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, String>> + Send + 'a>>;

pub trait Api: Send + Sync {
    /// The answer to `GET path`, as the caller may see it. `path` is already percent-encoded.
    fn get<'a>(&'a self, path: &'a str, parameters: &'a [(String, String)]) -> Pending<'a, serde_json::Value>;
}

pub struct Question {
    path: String,
    parameters: Vec<(String, String)>,
}

impl Question {
    pub fn new(path: impl Into<String>, parameters: Vec<(String, String)>) -> Self {
        Self { path: path.into(), parameters }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.parameters.retain(|(known, _)| known != name);
        self.parameters.push((name.to_owned(), value.to_string()));
        self
    }

    pub async fn ask<T: DeserializeOwned>(&self, api: &dyn Api) -> Result<T, String> {
        let answer = api.get(&self.path, &self.parameters).await?;
        relic_proto::leniently(|| serde_json::from_value(answer)).map_err(|error| {
            format!("cannot understand the hub's answer: {error}. The hub and this relic need the same version")
        })
    }
}

/// `id` as one segment of a path.
pub fn segment(id: &str) -> Result<String, String> {
    // No encoding keeps a URL from reading these as folders.
    if matches!(id.trim(), "." | "..") {
        return Err(format!("bad `id`: `{id}` is not an id from an earlier answer"));
    }
    Ok(utf8_percent_encode(id.trim(), NON_ALPHANUMERIC).to_string())
}
