//! Opens the embedding engine in the background, and knows whether it works.

use std::sync::Arc;
use std::time::Duration;

use relic_embed::{Embedder, Progress, Settings};
use relic_vectors::DIMENSIONS;
use tokio::sync::{Notify, watch};

use super::retry::Retry;

const LONGEST_PAUSE_BETWEEN_OPENINGS: Duration = Duration::from_secs(120);
const LONGEST_PAUSE_BETWEEN_PROBES: Duration = Duration::from_secs(30);
/// An endpoint's error may quote what it was sent, so the causes that users see come from this text alone.
const PROBE: &str = "is the engine working?";

#[derive(Clone)]
pub enum Phase {
    Off,
    Loading,
    Downloading(Progress),
    /// The engine could not be opened, for this reason.
    Unopened(String),
    Open {
        embedder: Arc<Embedder>,
        /// Why the engine is failing. While this is set, searches do not wait for the engine.
        trouble: Option<String>,
    },
}

pub struct Engine {
    phase: watch::Sender<Phase>,
    doubted: Notify,
    pub is_remote: bool,
}

impl Engine {
    pub fn new(settings: &Settings) -> Self {
        let phase = if settings.engine == relic_embed::Engine::Off { Phase::Off } else { Phase::Loading };
        let is_remote = matches!(settings.engine, relic_embed::Engine::Endpoint(_));
        Self { phase: watch::Sender::new(phase), doubted: Notify::new(), is_remote }
    }

    pub fn phase(&self) -> Phase {
        self.phase.borrow().clone()
    }

    /// The engine if it works, or else why not.
    pub fn ready(&self) -> Result<Arc<Embedder>, String> {
        match self.phase() {
            Phase::Off => Err("it is off on this hub".to_owned()),
            Phase::Loading => Err("the model is loading".to_owned()),
            Phase::Downloading(progress) => Err(format!("the model is downloading ({}%)", percent(progress))),
            Phase::Unopened(cause) | Phase::Open { trouble: Some(cause), .. } => Err(cause),
            Phase::Open { embedder, trouble: None } => Ok(embedder),
        }
    }

    /// Opens the engine, and retries until that succeeds.
    pub async fn open(&self, settings: &Settings) -> Arc<Embedder> {
        let mut retry = Retry::new("start search by meaning", LONGEST_PAUSE_BETWEEN_OPENINGS);
        loop {
            let cause = match Embedder::open(settings, |progress| self.downloaded(settings, progress)).await {
                Ok(embedder) if DIMENSIONS.contains(&embedder.dimensions()) => {
                    let embedder = Arc::new(embedder);
                    tracing::info!(model = embedder.model_id(), "the embedding model is ready");
                    self.phase.send_replace(Phase::Open { embedder: embedder.clone(), trouble: None });
                    return embedder;
                }
                Ok(embedder) => relic_vectors::Error::UnsupportedDimensions(embedder.dimensions()).to_string(),
                Err(error) => error.to_string(),
            };
            let pause = retry.failed(&cause);
            self.phase.send_replace(Phase::Unopened(cause));
            tokio::time::sleep(pause).await;
        }
    }

    fn downloaded(&self, settings: &Settings, progress: Progress) {
        let is_whole = progress.done_bytes >= progress.total_bytes;
        let before = self.phase.send_replace(if is_whole { Phase::Loading } else { Phase::Downloading(progress) });
        let is_logged = matches!(before, Phase::Downloading(before) if percent(before) / 10 == percent(progress) / 10);
        if !is_logged && !is_whole {
            let (engine, megabytes) = (&settings.engine, progress.total_bytes / 1_000_000);
            tracing::info!("downloading {engine} for search by meaning: {}% of {megabytes} MB", percent(progress));
        }
    }

    /// Asks for a probe of the engine. With `trouble`, searches go without the engine until a probe passes.
    pub fn doubt(&self, trouble: Option<&str>) {
        if let Some(trouble) = trouble {
            self.set_trouble(Some(trouble.to_owned()));
        }
        self.doubted.notify_one();
    }

    /// After each doubt, probes the engine until it answers. It never returns.
    pub async fn watch_over(&self, embedder: &Embedder) {
        let mut retry = Retry::new("use the embedding engine", LONGEST_PAUSE_BETWEEN_PROBES);
        loop {
            self.doubted.notified().await;
            while let Err(error) = embedder.embed_query(PROBE).await {
                self.set_trouble(Some(error.to_string()));
                tokio::time::sleep(retry.failed(error)).await;
            }
            retry.succeeded();
            self.set_trouble(None);
        }
    }

    fn set_trouble(&self, found: Option<String>) {
        self.phase.send_modify(|phase| {
            if let Phase::Open { trouble, .. } = phase {
                *trouble = found;
            }
        });
    }
}

fn percent(progress: Progress) -> u64 {
    progress.done_bytes * 100 / progress.total_bytes.max(1)
}
