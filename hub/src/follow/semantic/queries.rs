//! The vectors of queries. Recent ones are kept, since every page of an answer needs the same.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::Semantic;

const KEPT: usize = 256;
const FAILED: &str = "the embedding engine failed";
const TOO_SLOW: &str = "the embedding endpoint does not answer in time";

/// How long a search waits for an endpoint.
#[derive(Clone, Copy, PartialEq)]
pub enum Urgency {
    /// The caller did not ask for semantic search, and the keyword hits are ready.
    Unasked,
    Asked,
}

impl Urgency {
    fn patience(self) -> Duration {
        Duration::from_secs(if self == Self::Unasked { 1 } else { 15 })
    }
}

/// A query's vector, with the index that it belongs to.
#[derive(Clone)]
pub struct Probe {
    pub vector: Arc<[f32]>,
    pub index: relic_vectors::Index,
}

pub type Recent = Mutex<VecDeque<(blake3::Hash, Arc<[f32]>)>>;

impl Semantic {
    /// Embeds a query. The error says why semantic search can't be used.
    pub async fn probe(&self, viewer: Option<i32>, text: &str, urgency: Urgency) -> Result<Probe, String> {
        let (embedder, index) = self.parts()?;
        // The cache is keyed by viewer, since a quick answer would otherwise tell what others have searched for.
        let key = blake3::hash(format!("{viewer:?} {text}").as_bytes());
        if let Some((_, vector)) = self.queries.lock().iter().find(|(known, _)| *known == key) {
            return Ok(Probe { vector: vector.clone(), index });
        }

        let patience = if self.engine.is_remote { urgency.patience() } else { Duration::MAX };
        let embedding = tokio::time::timeout(patience, embedder.embed_query(text)).await;
        let embedding =
            embedding.map_err(|_| TOO_SLOW.to_owned()).inspect_err(|_| self.engine.doubt(Some(TOO_SLOW)))?;
        let vector = embedding.map_err(|error| error.to_string()).inspect_err(|_| self.engine.doubt(Some(FAILED)))?;

        let vector = Arc::<[f32]>::from(vector);
        let mut entries = self.queries.lock();
        entries.truncate(KEPT - 1);
        entries.push_front((key, vector.clone()));
        Ok(Probe { vector, index })
    }
}
