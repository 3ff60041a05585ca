//! Starting and stopping a hub.

use std::fs::{DirBuilder, File, TryLockError};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::HubConfig;
use crate::auth::identity;
use crate::follow::semantic::{self, Meaning};
use crate::follow::{keyword, peers, totals};
use crate::state::State;
use crate::store::changes;
use crate::store::database::{self, Database};
use crate::web::http;
use crate::write::{forget, redact};

/// A running hub.
pub struct Hub {
    state: Arc<State>,
    database: Database,
    loopback_user: Option<String>,
    stop: CancellationToken,
    _lock: File,
}

impl Hub {
    /// Returns once the hub answers requests.
    pub async fn start(mut config: HubConfig) -> anyhow::Result<Self> {
        let tls = config.tls.as_ref().map(http::Tls::load).transpose()?;
        let lock = lock_data_dir(&config.data_dir)?;
        let listener =
            TcpListener::bind(config.listen).await.with_context(|| format!("cannot listen on {}", config.listen))?;
        config.listen = listener.local_addr()?;

        let database = Database::open(&config).await?;
        identity::ensure_admin_token(&database.pool, &config).await?;
        let (indexing, follower) = keyword::open(config.data_dir.join("index"), &database.pool).await?;
        let state = Arc::new(State {
            meaning: Meaning::new(&config.embed),
            config,
            pool: database.pool.clone(),
            catalog: Default::default(),
            totals: Default::default(),
            indexing,
            intake: Default::default(),
            log_head_at_start: changes::head(&database.pool).await?,
            metrics: Default::default(),
            refused_batches: Default::default(),
            refused_queries: Default::default(),
            branches: Default::default(),
            failed_attempts: Default::default(),
            tasks: TaskTracker::new(),
        });
        let loopback_user = identity::sole_loopback_user(&state).await?.map(|user| user.name);

        let stop = CancellationToken::new();
        peers::announce(&state, &stop).await;
        state.tasks.spawn(follower.run(state.clone(), stop.clone()));
        state.tasks.spawn(http::serve(listener, tls, state.clone(), stop.clone()));
        state.tasks.spawn(forget::expire_old_sessions(state.clone(), stop.clone()));
        state.tasks.spawn(redact::apply_new_rules(state.clone(), stop.clone()));
        state.tasks.spawn(totals::keep_warm(state.clone(), stop.clone()));
        semantic::start(&state, &stop);
        if state.is_embedded() {
            state.tasks.spawn(database::keep_tidy(state.pool.clone(), stop.clone()));
        }
        Ok(Self { state, database, loopback_user, stop, _lock: lock })
    }

    pub fn address(&self) -> SocketAddr {
        self.state.config.listen
    }

    /// The user that loopback requests without a token read as, when the hub started.
    pub fn loopback_user(&self) -> Option<String> {
        self.loopback_user.clone()
    }

    /// Finishes the requests under way, commits the index and closes the database.
    pub async fn shutdown(self) -> anyhow::Result<()> {
        self.stop.cancel();
        self.state.tasks.close();
        self.state.tasks.wait().await;
        self.database.close().await
    }
}

#[derive(Debug, thiserror::Error)]
#[error("another hub is already running on {}; stop it, or set another RELIC_HOME", .0.display())]
pub struct HubIsRunning(pub PathBuf);

pub fn lock_data_dir(folder: &Path) -> anyhow::Result<File> {
    let cannot_use = || format!("cannot use {} for the hub's data", folder.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).with_context(cannot_use)?;
    let lock = File::create(folder.join("hub.lock")).with_context(cannot_use)?;
    match lock.try_lock() {
        Ok(()) => Ok(lock),
        Err(TryLockError::WouldBlock) => bail!(HubIsRunning(folder.to_owned())),
        Err(TryLockError::Error(error)) => Err(error).with_context(cannot_use),
    }
}
