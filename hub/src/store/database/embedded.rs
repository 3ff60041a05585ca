//! Postgres inside this process.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Context;
use oliphaunt_pgwire_server::{DatabaseStorage, OliphauntServer, ServerListen};
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tempfile::TempDir;

/// macOS allows 104 bytes for a socket's path, of which the socket's own name takes 14.
const LONGEST_SOCKET_FOLDER: usize = 88;
const PORT_IN_SOCKET_NAME: u16 = 5432;

pub struct Embedded {
    /// The lock only makes the server `Sync`.
    server: Mutex<OliphauntServer>,
    _short_folder: Option<TempDir>,
}

impl Embedded {
    /// The caller holds the hub's lock on `data_dir`.
    pub fn start(data_dir: &Path) -> anyhow::Result<(Self, PgConnectOptions)> {
        let data_dir = std::path::absolute(data_dir)?;
        let (socket_folder, short_folder) = socket_folder(&data_dir).context("cannot make the database's socket")?;
        let storage = super::embedded_folder(&data_dir);
        let server = OliphauntServer::builder()
            .storage(DatabaseStorage::Directory(storage.clone()))
            .listen(ServerListen::unix_port(&socket_folder, PORT_IN_SOCKET_NAME))
            // ANALYZE reads 300 times as many pages, while all else waits.
            .startup_guc("default_statistics_target", "20")
            .start()
            // Each of the error's causes repeats it.
            .map_err(|error| anyhow::anyhow!("{}: {error}", storage.display()))?;
        let options = PgConnectOptions::new_without_pgpass()
            .socket(&socket_folder)
            .port(PORT_IN_SOCKET_NAME)
            .username("postgres")
            .database("postgres")
            .ssl_mode(PgSslMode::Disable);
        Ok((Self { server: Mutex::new(server), _short_folder: short_folder }, options))
    }

    pub fn stop(self) -> anyhow::Result<()> {
        let mut server = self.server.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner());
        server.close().context("the embedded database did not close cleanly")
    }
}

/// The database trusts whoever reaches its socket, so the folder is private.
fn socket_folder(data_dir: &Path) -> std::io::Result<(PathBuf, Option<TempDir>)> {
    let folder = data_dir.join("run");
    if folder.as_os_str().len() > LONGEST_SOCKET_FOLDER || folder.to_str().is_none() {
        let private = fs::Permissions::from_mode(0o700);
        let short = tempfile::Builder::new().prefix("relic-").permissions(private).tempdir_in("/tmp")?;
        return Ok((short.path().to_owned(), Some(short)));
    }
    // A crash leaves the socket behind.
    if folder.exists() {
        fs::remove_dir_all(&folder)?;
    }
    DirBuilder::new().mode(0o700).create(&folder)?;
    Ok((folder, None))
}
