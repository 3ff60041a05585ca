//! The hub's database, a server or the embedded one, with its two backups: a copy of its files, and an export.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::postgres::Server;
use crate::support::{Machine, Signal, TestHub};

const EXPORT: &str = "export.zst";

pub struct Database {
    /// Unset for the embedded database.
    pub server: Option<Server>,
}

impl Database {
    /// The server that `RELIC_TEST_DATABASE_URL` names is not ours to kill, so that only asks for one of our own.
    pub fn for_hub(host: &mut Machine) -> Self {
        let wants_server = std::env::var("RELIC_TEST_DATABASE_URL").is_ok_and(|url| !url.is_empty());
        let server = wants_server.then(Server::create).flatten();
        if let Some(server) = &server {
            host.set("RELIC_DATABASE_URL", server.url());
        } else if wants_server {
            assert!(!std::env::var("CI").is_ok_and(|value| value == "true"), "initdb is missing, and CI may not skip");
            super::say("skipped the faults of a server, which need initdb; the embedded database takes its place");
        }
        Self { server }
    }

    pub fn copy(&self, hub: &mut TestHub) {
        if let Some(server) = &self.server {
            return server.take_base_backup();
        }
        // As a snapshot of the file system would see it.
        hub.process.signal(Signal::STOP);
        replace(&embedded_copy(hub), &embedded_folder(hub));
        hub.process.signal(Signal::CONT);
    }

    /// The index stays as it is, ahead of the database. A server's hub runs on.
    pub fn restore_copy(&mut self, hub: &mut TestHub) {
        if let Some(server) = &mut self.server {
            server.kill();
            replace(&server.data_folder(), &server.copy_folder());
            return server.start();
        }
        hub.kill();
        replace(&embedded_folder(hub), &embedded_copy(hub));
        hub.restart();
    }

    pub fn export(&self, hub: &TestHub) {
        hub.host.ok(&["export", EXPORT]);
    }

    pub fn restore_export(&self, hub: &mut TestHub) {
        hub.kill();
        match &self.server {
            Some(server) => server.empty_database(),
            None => fs::remove_dir_all(embedded_folder(hub)).unwrap(),
        }
        hub.host.ok(&["import", EXPORT]);
        hub.restart();
    }
}

fn embedded_folder(hub: &TestHub) -> PathBuf {
    hub.data_dir().join("postgres")
}

fn embedded_copy(hub: &TestHub) -> PathBuf {
    hub.host.relic_home().join("postgres-copy")
}

/// Keeps owners and modes.
fn replace(folder: &Path, with: &Path) {
    if folder.exists() {
        super::damage::delete_folder(folder);
    }
    assert!(Command::new("cp").arg("-a").arg(with).arg(folder).status().unwrap().success());
}
