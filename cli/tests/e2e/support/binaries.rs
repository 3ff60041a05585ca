//! The two builds of relic that a machine can run: today's, and the released one.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::shared::is_present;
use super::{has_program, shared};

const RELEASE: &str = "relic-c8ae4d5";

/// `RELIC_TEST_BINARY` names another build of relic to run in its place.
pub fn todays_binary() -> PathBuf {
    let other = std::env::var_os("RELIC_TEST_BINARY").map(|path| std::path::absolute(path).unwrap());
    other.unwrap_or_else(|| env!("CARGO_BIN_EXE_relic").into())
}

/// Version 0.1.0. Where it is absent or cannot run, the test says so and should return.
pub fn released_binary() -> Option<&'static Path> {
    static UNPACKED: OnceLock<PathBuf> = OnceLock::new();
    let can_run = cfg!(all(target_os = "linux", target_arch = "x86_64"));
    is_present(can_run, "x86-64 Linux for the released binary").then_some(())?;
    let archive = shared(&format!("released/{RELEASE}.xz"))?;
    has_program("xz").then(|| UNPACKED.get_or_init(|| unpack(&archive)).as_path())
}

/// The binary appears by a rename, so another test process never runs half of it.
fn unpack(archive: &Path) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(RELEASE);
    let binary = folder.join("relic");
    if !binary.exists() {
        fs::create_dir_all(&folder).unwrap();
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        let [packed, unpacked] = ["relic.xz", "relic"].map(|name| scratch.path().join(name));
        // xz opens its own output: a handle of ours could leak into another test's child and keep the file busy.
        fs::copy(archive, &packed).unwrap();
        assert!(Command::new("xz").arg("-d").arg(packed).status().unwrap().success(), "xz could not unpack {RELEASE}");
        fs::set_permissions(&unpacked, fs::Permissions::from_mode(0o755)).unwrap();
        fs::rename(unpacked, &binary).unwrap();
    }
    binary
}
