//! What a user's machine may lack: the public data in `../shared`, and programs. CI must have them all.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Machine;

/// A path under `../shared`. Where it is absent, the test says so and should return.
pub fn shared(path: &str) -> Option<PathBuf> {
    let full = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared").join(path);
    is_present(full.exists(), &format!("../shared/{path}")).then_some(full)
}

/// Where the program is absent, the test says so and should go on without it.
pub fn has_program(name: &str) -> bool {
    is_present(Command::new(name).arg("--version").output().is_ok(), name)
}

/// Makes the real sample transcripts this machine's own.
#[must_use = "without the samples the test should return"]
pub fn unpack_samples(machine: &Machine) -> Option<()> {
    unpack_home(machine, "home")
}

/// Unpacks `samples/NAME.tar.xz` into this machine's home folder.
#[must_use = "without the samples the test should return"]
pub fn unpack_home(machine: &Machine, name: &str) -> Option<()> {
    let archive = shared(&format!("samples/{name}.tar.xz"))?;
    // macOS's tar unpacks xz by itself.
    (has_program("tar") && (cfg!(target_os = "macos") || has_program("xz"))).then_some(())?;
    let status = machine.program("tar").arg("-xf").arg(archive).arg("--strip-components=1").status().unwrap();
    assert!(status.success(), "tar could not unpack the samples");
    Some(())
}

/// Where `what` was not found, the test says so and should return.
pub fn is_present(found: bool, what: &str) -> bool {
    if !found {
        assert!(!std::env::var("CI").is_ok_and(|value| value == "true"), "{what} is missing, and CI may not skip");
        // The test runner would swallow `eprintln!`.
        let _ = writeln!(std::io::stderr(), "skipped a check that needs {what}");
    }
    found
}

/// A Python that can import `module`. Where there is none, the test says so and should go on without it.
pub fn python_with(module: &str) -> Option<&'static str> {
    let import = format!("import {module}");
    let has_module =
        |python: &&str| Command::new(python).args(["-c", &import]).output().is_ok_and(|ran| ran.status.success());
    // The system's packages are only for the system's Python.
    let python = ["/usr/bin/python3", "python3"].into_iter().find(has_module);
    is_present(python.is_some(), &format!("Python with {module}"));
    python
}

/// Gives `input` to a script that prints JSON, for a parser that is not ours. Without `module`, the test says so.
#[track_caller]
pub fn python(module: &str, script: &str, input: &str) -> Option<serde_json::Value> {
    let imports = format!("import json, sys, {module}\n");
    let python = python_with(module)?;
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    let ran = Command::new(python).args(["-c", &(imports + script)]).stdin(file.reopen().unwrap()).output().unwrap();
    assert!(ran.status.success(), "{}\n{input}", String::from_utf8_lossy(&ran.stderr));
    Some(serde_json::from_slice(&ran.stdout).unwrap())
}
