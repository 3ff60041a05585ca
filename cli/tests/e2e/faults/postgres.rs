//! A Postgres server of the test's own, which it may kill. It listens on a socket in its own folder alone.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Pid, geteuid, kill_process};
use tempfile::TempDir;

use super::disk::Disk;
use crate::support::{Process, Signal, eventually};

const DATABASE: &str = "relic";
const PROGRAMS: [&str; 6] = ["initdb", "postgres", "pg_isready", "pg_basebackup", "createdb", "dropdb"];

pub struct Server {
    process: Option<Process>,
    /// Unmounted before the folder goes.
    pub disk: Option<Disk>,
    folder: TempDir,
    programs: PathBuf,
    /// Postgres refuses root, which runs it with these user and group ids.
    owner: Option<(u32, u32)>,
}

impl Server {
    /// Nothing, where Postgres is not installed.
    pub fn create() -> Option<Self> {
        let id = |flag| printed(Command::new("id").args([flag, "postgres"]))?.parse().ok();
        let owner = if geteuid().is_root() { Some((id("-u")?, id("-g")?)) } else { None };
        let programs = find_programs()?;
        // A socket's path must be short.
        let folder = tempfile::Builder::new().prefix("relic-postgres-").tempdir_in("/tmp").unwrap();
        let disk = Disk::mount(folder.path());
        std::os::unix::fs::chown(folder.path(), owner.map(|ids| ids.0), owner.map(|ids| ids.1)).unwrap();
        let mut server = Self { process: None, disk, folder, programs, owner };
        // Small log segments, so that a full disk meets the log too.
        server.run("initdb", &["--username=relic", "--auth=trust", "--encoding=UTF8", "--wal-segsize=1", "--no-sync"]);
        server.start();
        server.run("createdb", &[DATABASE]);
        Some(server)
    }

    pub fn url(&self) -> String {
        format!("postgres://relic@localhost:5432/{DATABASE}?host={}", self.folder.path().display())
    }

    pub fn data_folder(&self) -> PathBuf {
        self.folder.path().join("data")
    }

    pub fn copy_folder(&self) -> PathBuf {
        self.folder.path().join("copy")
    }

    /// Returns once it takes connections, starting it if it does not run.
    pub fn start(&mut self) {
        eventually("Postgres", || {
            // A start fails while the killed server's processes linger.
            if self.process.as_mut().is_none_or(Process::has_ended) {
                let mut postgres = self.command("postgres");
                postgres.args(["-c", "listen_addresses=", "-c", "shared_buffers=16MB", "-k"]).arg(self.folder.path());
                self.process = Some(Process::start(postgres));
            }
            printed(&mut self.command("pg_isready"))
        });
    }

    /// `kill -9` of the server, and on Linux of its children, which elsewhere end on finding it gone.
    pub fn kill(&mut self) {
        let mut process = self.process.take().unwrap();
        // Stopped, it neither starts nor reaps a child, so each id stays that child's.
        process.signal(Signal::STOP);
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", process.id())).unwrap_or_default();
        for child in children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)) {
            let _ = kill_process(child, Signal::KILL);
        }
        process.signal(Signal::KILL);
        process.wait();
    }

    pub fn take_base_backup(&self) {
        let _ = fs::remove_dir_all(self.copy_folder());
        self.run("pg_basebackup", &["--pgdata=copy", "--checkpoint=fast", "--no-sync", "--no-manifest"]);
    }

    pub fn empty_database(&self) {
        self.run("dropdb", &["--force", DATABASE]);
        self.run("createdb", &[DATABASE]);
    }

    fn run(&self, program: &str, args: &[&str]) {
        let output = self.command(program).args(args).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.env_clear().current_dir(self.folder.path()).stdin(Stdio::null());
        command.env("PGHOST", self.folder.path()).env("PGDATA", self.data_folder()).env("HOME", self.folder.path());
        command.env("PGUSER", "relic").env("PGPORT", "5432").env("LC_ALL", "C");
        if let Some((user, group)) = self.owner {
            command.uid(user).gid(group);
        }
        command
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Unlike a kill, this frees its shared memory.
        if let Some(process) = &mut self.process {
            process.signal(Signal::QUIT);
            process.wait();
        }
    }
}

fn printed(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn find_programs() -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let configured = printed(Command::new("pg_config").arg("--bindir")).map(PathBuf::from);
    let debian = Path::new("/usr/lib/postgresql").read_dir().into_iter().flatten().flatten();
    let mut folders =
        std::env::split_paths(&path).chain(configured).chain(debian.map(|entry| entry.path().join("bin")));
    folders.find(|folder| PROGRAMS.iter().all(|program| folder.join(program).exists()))
}
