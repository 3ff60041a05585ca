//! Turns text into unit vectors, in process or through an endpoint. It reads no environment and keeps no vectors.

mod chunk;
mod endpoint;
mod http;
#[cfg(feature = "local-model")]
mod local;
mod settings;
#[cfg(test)]
mod tests;

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::endpoint::Endpoint;
pub use crate::settings::{Engine, Settings};

/// Of length 1, so that a dot product is a cosine.
pub type Vector = Vec<f32>;

/// The messages are for users, and hold no key or token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// Trying again will not help until someone changes a setting or a file.
    #[error("{0}")]
    Setting(String),
    /// The network or the endpoint failed. It may work later.
    #[error("{0}")]
    Unavailable(String),
}

/// Why the engine, though it works, gives one text no vector. Asking again will not help.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// How far the download of a model has come, over all its files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// An open engine. Share it in an `Arc`.
pub struct Embedder {
    backend: Backend,
    model_id: String,
    dimensions: usize,
}

enum Backend {
    Endpoint(Endpoint),
    #[cfg(feature = "local-model")]
    Local(local::Local),
}

impl Embedder {
    /// Downloads, checks and loads a local model, or asks an endpoint for one vector. `Engine::Off` is an error.
    /// `on_progress` is called only while downloading. If the future is dropped, the next call resumes the download.
    pub async fn open(settings: &Settings, on_progress: impl Fn(Progress) + Send + Sync) -> Result<Self, Error> {
        match &settings.engine {
            Engine::Off => Err(Error::Setting("search by meaning is off".to_owned())),
            Engine::Endpoint(url) => Endpoint::open(url, settings).await,
            #[cfg(feature = "local-model")]
            Engine::MiniLm => local::open(&local::MINILM, settings, &on_progress).await,
            #[cfg(feature = "local-model")]
            Engine::EmbeddingGemma => local::open(&local::EMBEDDING_GEMMA, settings, &on_progress).await,
            #[cfg(not(feature = "local-model"))]
            engine => {
                drop(on_progress);
                Err(Error::Setting(format!(
                    "this build of relic cannot run {engine}, as it lacks the local-model feature; \
                     set RELIC_EMBED to the URL of an endpoint, or to off"
                )))
            }
        }
    }

    /// Such as `minilm@3f2a9c0d51b7`. It changes with the model's files, or with an endpoint's model name, prefixes
    /// and dimensions, but not with where the files or the endpoint are.
    pub fn model_id(&self) -> &str {
        &self.model_id
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions
    }

    /// The overlapping pieces of `text` to embed, in order, as byte ranges on character boundaries. Blank text has
    /// none, and no text has more than [`MAX_CHUNKS`]: the rest of it is not read. It computes for up to some tens of
    /// milliseconds, so call it off the async threads.
    pub fn chunks(&self, text: &str) -> Vec<Range<usize>> {
        match &self.backend {
            Backend::Endpoint(_) => endpoint::chunks(text),
            #[cfg(feature = "local-model")]
            Backend::Local(local) => local.chunks(text),
        }
    }

    /// Never waits behind documents. A query longer than the model takes is cut.
    pub async fn embed_query(&self, query: &str) -> Result<Vector, Error> {
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.embed_query(query).await,
            #[cfg(feature = "local-model")]
            Backend::Local(local) => local.embed_query(query).await,
        }
    }

    /// One answer for each chunk, in order. Any number will do; 64 or more keep the engine busy. In process the work
    /// runs at low priority, and stops soon after the future is dropped.
    pub async fn embed_documents(&self, chunks: &[impl AsRef<str>]) -> Result<Vec<Result<Vector, Refused>>, Error> {
        let chunks: Vec<&str> = chunks.iter().map(AsRef::as_ref).collect();
        match &self.backend {
            Backend::Endpoint(endpoint) => endpoint.embed_documents(&chunks).await,
            #[cfg(feature = "local-model")]
            Backend::Local(local) => local.embed_documents(&chunks).await,
        }
    }
}

/// The most chunks that one text gives.
pub const MAX_CHUNKS: usize = 64;

/// `facts` is all that the vectors depend on.
fn model_id(name: &str, facts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for fact in facts {
        hasher.update(fact);
        hasher.update([0]);
    }
    format!("{name}@{}", hex::encode(&hasher.finalize()[..6]))
}

fn to_unit_length(mut vector: Vec<f32>) -> Result<Vector, Refused> {
    let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    if !length.is_normal() {
        return Err(Refused("the vector is all zeros, or holds a value that is not a number".to_owned()));
    }
    vector.iter_mut().for_each(|value| *value = (f64::from(*value) / length) as f32);
    Ok(vector)
}
