//! Runs a test again, alone, where nothing but loopback exists and no process outlives it.

use std::ffi::OsStr;
use std::process::Command;

use crate::support::is_present;

const INSIDE: &str = "RELIC_TEST_IN_NAMESPACE";

pub fn isolate(test: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        let links = Command::new("ip").args(["-oneline", "link", "show", "up"]).output().unwrap();
        let links = String::from_utf8_lossy(&links.stdout);
        assert!(links.lines().map(|link| link.contains("LOOPBACK")).eq([true]), "only loopback may be up:\n{links}");
        return test();
    }
    let can_isolate = in_namespace("true").output().is_ok_and(|ran| ran.status.success());
    if !is_present(can_isolate, "network namespaces, with `unshare` and `ip`") {
        return;
    }
    // A hook's worker may write after the test has removed its folders.
    let scratch = tempfile::tempdir().unwrap();
    let mut again = in_namespace(std::env::current_exe().unwrap());
    again.args(["--exact", std::thread::current().name().unwrap(), "--color", "never"]);
    again.env(INSIDE, "1").env("TMPDIR", scratch.path()).env_remove("RELIC_TEST_DATABASE_URL");
    let ran = again.output().unwrap();
    let output = String::from_utf8_lossy(&[ran.stdout, ran.stderr].concat()).into_owned();
    assert!(ran.status.success() && output.contains(" 1 passed;"), "{output}");
}

fn in_namespace(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("unshare");
    if !rustix::process::geteuid().is_root() {
        command.args(["--map-current-user", "--keep-caps"]);
    }
    command.args(["--net", "--pid", "--kill-child", "--mount-proc"]);
    command.args(["sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]).arg(program);
    command
}
