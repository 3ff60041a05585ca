//! Starts `mock.py`, gives it its script, and reads what it was asked.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::Process;

pub struct Model {
    pub url: String,
    script: BTreeMap<String, Vec<Value>>,
    _process: Process,
    folder: TempDir,
}

#[derive(Deserialize)]
pub struct Request {
    /// Unset where the script had no step for it.
    pub cue: Option<String>,
    /// What the reply reported, under relic's names.
    pub tokens: BTreeMap<String, u64>,
    pub body: Value,
}

pub fn say(text: &str) -> Value {
    json!({"say": text})
}

pub fn call(tool: &str, input: Value) -> Value {
    json!({"call": tool, "input": input})
}

impl Model {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("script.json"), "{}").unwrap();
        let mut command = Command::new("python3");
        command.args(["-c", include_str!("mock.py")]).arg(folder.path());
        let mut process = Process::start(command);
        Self { url: process.wait_for("http://"), script: BTreeMap::new(), _process: process, folder }
    }

    /// Answers a prompt that holds `cue` with these steps, one a request.
    pub fn on(&mut self, cue: &str, steps: impl Into<Vec<Value>>) {
        self.script.insert(cue.to_owned(), steps.into());
        fs::write(self.folder.path().join("script.json"), json!(self.script).to_string()).unwrap();
    }

    pub fn requests(&self) -> Vec<Request> {
        let log = fs::read_to_string(self.folder.path().join("requests.jsonl")).unwrap_or_default();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        whole_lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// As JSON text.
    pub fn last_request(&self) -> String {
        self.requests().pop().expect("the model was asked nothing").body.to_string()
    }
}
