//! A laptop whose every request is recorded, whose owner shares by default, and a teammate who reads.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Gateway, Machine, TestHub, Transcript, column, sorted, uuid};

pub struct Watched {
    pub laptop: Machine,
    /// The owner's other machine, from which rules are set without passing the gateway.
    pub desk: Machine,
    teammate: Machine,
    pub teammates_token: String,
    gateway: Gateway,
    pub hub: TestHub,
}

impl Watched {
    pub fn start() -> Self {
        Self::on(TestHub::start())
    }

    pub fn on(hub: TestHub) -> Self {
        let (owner, gateway) = (hub.token_for("olga", "read,push"), Gateway::before(hub.address()));
        let (mut laptop, desk) = (hub.machine_with(&owner, "laptop"), hub.machine_with(&owner, "desk"));
        laptop.set("RELIC_URL", &gateway.url);
        desk.ok(&["share", "--default", "team"]);
        let teammates_token = hub.token_for("tom", "read");
        Self { laptop, desk, teammate: hub.machine_with(&teammates_token, "toms"), teammates_token, gateway, hub }
    }

    /// A path in the laptop's home folder, as a harness would record it.
    pub fn path(&self, name: &str) -> String {
        self.laptop.home().canonicalize().unwrap().join(name).components().as_path().display().to_string()
    }

    pub fn folder(&self, name: &str) -> String {
        self.laptop.folder(name)
    }

    /// A real repository with one commit of the files that its folder holds, and the remote `acme/REMOTE`.
    pub fn repository(&self, name: &str, remote: Option<&str>) -> String {
        let folder = self.folder(name);
        self.git(name, "init -b main");
        if let Some(remote) = remote {
            self.git(name, &format!("remote add origin git@git.example:acme/{remote}"));
        }
        self.git(name, "add -f .");
        self.git(name, "commit --allow-empty -m first");
        folder
    }

    pub fn git(&self, folder: &str, line: &str) {
        let mut git = self.laptop.program("git");
        git.current_dir(self.path(folder)).env("GIT_CONFIG_NOSYSTEM", "1");
        let output = git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(line.split(' ')).output();
        assert!(output.as_ref().unwrap().status.success(), "{line}: {output:?}");
    }

    /// Lists these folders of the home folder in the config.
    pub fn keep_off(&self, folders: &[&str]) {
        let globs: Vec<_> = folders.iter().map(|folder| format!("~/{folder}")).collect();
        self.laptop.write_config(format!("[sharing]\noff = {globs:?}\n"));
    }

    /// A Claude Code session of one prompt.
    pub fn work(&self, number: u32, cwd: &str, word: &str) -> PathBuf {
        self.laptop.write(Transcript::claude(&uuid(number)).cwd(cwd).user(&said(word)))
    }

    /// Writes a Claude Code session where it stays when its working folder changes.
    pub fn write(&self, transcript: &Transcript) -> PathBuf {
        self.laptop.write_file(format!(".claude/projects/p/{}.jsonl", transcript.id), transcript.jsonl())
    }

    /// Pushes, and returns all that the laptop has sent since the last call.
    #[track_caller]
    pub fn push(&self) -> String {
        self.laptop.push();
        self.wire()
    }

    pub fn wire(&self) -> String {
        self.gateway.take_requests().into_iter().map(|request| request.body).collect()
    }

    pub fn seen_by_teammate(&self) -> Vec<String> {
        found_by(&self.teammate)
    }

    pub fn seen_by_owner(&self) -> Vec<String> {
        found_by(&self.desk)
    }
}

/// A text that a search for `otter` finds.
pub fn said(word: &str) -> String {
    format!("otter {word}")
}

fn found_by(reader: &Machine) -> Vec<String> {
    let snippets = column(&reader.json(&["search", "otter", "--limit", "100"])["hits"], "snippet");
    let mut words = sorted(snippets.iter().map(|snippet| snippet.replace("otter ", "")).collect());
    words.dedup();
    words
}

#[track_caller]
pub fn assert_lacks(wire: &str, parts: &[&str]) {
    for part in parts {
        assert!(!wire.contains(part), "{part} was sent in:\n{wire}");
    }
}

/// A rollout whose header also has the fields of `more`.
pub fn rollout(number: u32, cwd: &str, time: &str, more: Value) -> Transcript {
    let mut header = json!({"id": uuid(number), "timestamp": time, "cwd": cwd, "source": "cli"});
    header.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let mut rollout = Transcript::codex(&uuid(number));
    rollout.cwd(cwd).at(time).line(json!({"timestamp": time, "type": "session_meta", "payload": header}));
    rollout
}

/// The lines of a Claude Code session, as `/branch` copies them into a fork.
pub fn fork_of(original: &Transcript, number: u32) -> Transcript {
    let mut fork = original.clone();
    fork.id = uuid(number);
    for line in &mut fork.lines {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["forkedFrom"] = json!({"sessionId": original.id, "messageUuid": record["uuid"]});
        record["sessionId"] = json!(fork.id);
        *line = record.to_string();
    }
    fork
}

/// A line of Claude Code's prompt history.
pub fn prompt(session: &str, cwd: impl AsRef<Path>, word: &str) -> String {
    let (text, time) = (said(word), 1_768_471_900_000_u64);
    format!("{}\n", json!({"display": text, "timestamp": time, "project": cwd.as_ref(), "sessionId": session}))
}
