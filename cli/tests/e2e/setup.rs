//! `relic setup`, on scratch machines.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{Machine, Process, assert_contains};

const SERVERS: &str = "{\n  \"big\": 12345678901234567890123,\n  \"cut\": \"\\ud83d\",\n  \"mcpServers\": {\n    \
    \"jira\": {\"command\": \"jira\", \"env\": {\"KEY\": \"hunter2\"}}\n  },\n  \"cost\": 1.50\n}";
const SETTINGS: &str = "{\r\n\t\"hooks\": {\r\n\t\t\"Stop\": [\r\n\t\t\t{\"hooks\": [{\"type\": \"command\", \
    \"command\": \"relic hook Stop; say done\"}]}\r\n\t\t]\r\n\t},\r\n\t\"model\": \"opus\"\r\n}\r\n";

/// A copy of the binary in `folder` of the machine's home.
pub fn install_relic(machine: &Machine, folder: &str) -> PathBuf {
    let program = machine.home().join(folder).join("relic");
    fs::create_dir_all(program.parent().unwrap()).unwrap();
    let built = env!("CARGO_BIN_EXE_relic");
    // A file that this process wrote may be "busy" while another test forks.
    if fs::hard_link(built, &program).is_err() {
        assert!(machine.program("cp").arg(built).arg(&program).status().unwrap().success());
    }
    program
}

/// What it printed, without the machine's own paths.
pub fn setup(machine: &Machine, program: &Path, args: &[&str]) -> String {
    let mut command = machine.program(program);
    command.arg("setup").args(args);
    let outcome = Process::start(command).wait();
    assert_eq!(outcome.code, Some(0), "{outcome:?}");
    let home = machine.home();
    let roots = [home.canonicalize().unwrap(), home].map(|home| home.parent().unwrap().display().to_string());
    roots.iter().fold(outcome.stdout + &outcome.stderr, |text, root| text.replace(root, ""))
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn claude_gains_only_our_entries_and_loses_only_those() {
    let mut machine = Machine::new("laptop");
    for variable in ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "RELIC_MACHINE"] {
        machine.unset(variable);
    }
    let servers = machine.write_file(".claude.json", SERVERS);
    let settings = machine.write_file("dotfiles/settings.json", SETTINGS);
    fs::set_permissions(&settings, fs::Permissions::from_mode(0o640)).unwrap();
    fs::create_dir(machine.claude_dir()).unwrap();
    symlink("../dotfiles/settings.json", machine.claude_dir().join("settings.json")).unwrap();
    let relic = install_relic(&machine, "my bin");

    assert_snapshot!(setup(&machine, &relic, &["claude", "--dry-run"]), @r"
    /home/.claude.json
      add    mcpServers.relic: RELIC_HOME=/relic '/home/my bin/relic' mcp
    /home/.claude/settings.json
      add    hooks.Stop: RELIC_HOME=/relic '/home/my bin/relic' hook Stop || exit 1
      add    hooks.StopFailure: RELIC_HOME=/relic '/home/my bin/relic' hook StopFailure || exit 1
      add    hooks.Interrupt: RELIC_HOME=/relic '/home/my bin/relic' hook Interrupt || exit 1
      add    hooks.SubagentStop: RELIC_HOME=/relic '/home/my bin/relic' hook SubagentStop || exit 1
      add    hooks.SessionEnd: RELIC_HOME=/relic '/home/my bin/relic' hook SessionEnd || exit 1
    Nothing was written, as this is a dry run.
    ");
    assert_eq!([read(&servers), read(&settings)], [SERVERS, SETTINGS]);

    assert_contains(&setup(&machine, &relic, &["claude", "--brief", "--token", "s3cret"]), "token was not written");
    assert!(!(read(&servers) + &read(&settings)).contains("s3cret"));
    assert!(read(&settings).split_inclusive('\n').all(|line| line.ends_with("\r\n") && !line.starts_with(' ')));
    assert_eq!(fs::metadata(&settings).unwrap().permissions().mode() & 0o777, 0o640);
    let written: Value = serde_json::from_str(&read(&servers).replace("\\ud83d", "")).unwrap();
    let server = json!({"type": "stdio", "command": relic.canonicalize().unwrap(), "args": ["mcp"],
                        "env": {"RELIC_HOME": machine.relic_home()}});
    assert_eq!(written["mcpServers"]["relic"], server);
    assert_snapshot!(setup(&machine, &relic, &["claude"]), @"Nothing to change.");

    fs::write(&servers, read(&servers).replace("\"RELIC_HOME\"", "\"RELIC_TOKEN\": \"mine\", \"RELIC_HOME\"")).unwrap();
    let moved = install_relic(&machine, "opt");
    fs::remove_file(relic).unwrap();
    assert_contains(&machine.run(&["doctor"]).stdout, "my bin/relic, which is gone");
    assert_snapshot!(setup(&machine, &moved, &["claude"]), @r"
    /home/.claude.json
      update mcpServers.relic: RELIC_HOME=/relic /home/opt/relic mcp
    /home/.claude/settings.json
      update hooks.Stop: RELIC_HOME=/relic /home/opt/relic hook Stop || exit 1
      update hooks.StopFailure: RELIC_HOME=/relic /home/opt/relic hook StopFailure || exit 1
      update hooks.Interrupt: RELIC_HOME=/relic /home/opt/relic hook Interrupt || exit 1
      update hooks.SubagentStop: RELIC_HOME=/relic /home/opt/relic hook SubagentStop || exit 1
      update hooks.SessionEnd: RELIC_HOME=/relic /home/opt/relic hook SessionEnd || exit 1
      update hooks.SessionStart: RELIC_HOME=/relic /home/opt/relic hook SessionStart || exit 1
    Done. Restart Claude Code to apply it.
    ");
    assert_contains(&read(&servers), "\"RELIC_TOKEN\": \"mine\"");

    assert_snapshot!(setup(&machine, &moved, &["claude", "--undo", "--brief"]), @r"
    /home/.claude/settings.json
      remove hooks.SessionStart
    Done. Restart Claude Code to apply it.
    ");
    assert_snapshot!(setup(&machine, &moved, &["claude", "--undo"]), @r"
    /home/.claude.json
      remove mcpServers.relic
    /home/.claude/settings.json
      remove hooks.Stop
      remove hooks.StopFailure
      remove hooks.Interrupt
      remove hooks.SubagentStop
      remove hooks.SessionEnd
    Done. Restart Claude Code to apply it.
    ");
    assert_eq!([read(&servers), read(&settings)], [SERVERS, SETTINGS]);
    assert!(machine.claude_dir().join("settings.json").is_symlink());
}

#[test]
fn codex_gains_the_server_and_keeps_its_comments() {
    const CONFIG: &str =
        "\u{feff}# mine\r\nn = 1_000\r\n\r\n[mcp_servers.jira]\r\nkey = 'hunter2' # old\r\n# url = 1\r\n";
    let mut machine = Machine::new("laptop");
    machine.unset("CLAUDE_CONFIG_DIR").unset("RELIC_MACHINE").set("RELIC_TOKEN", "s3cret");
    let config = machine.write_file(".codex/config.toml", CONFIG);
    let relic = install_relic(&machine, "bin");
    assert_snapshot!(setup(&machine, &relic, &["codex"]), @r"
    /home/.codex/config.toml
      add    mcp_servers.relic: CODEX_HOME=/home/.codex RELIC_HOME=/relic /home/bin/relic mcp
    /home/.codex/hooks.json
      add    hooks.Stop: CODEX_HOME=/home/.codex RELIC_HOME=/relic /home/bin/relic hook Stop || exit 1
      add    hooks.Interrupt: CODEX_HOME=/home/.codex RELIC_HOME=/relic /home/bin/relic hook Interrupt || exit 1
      add    hooks.SubagentStop: CODEX_HOME=/home/.codex RELIC_HOME=/relic /home/bin/relic hook SubagentStop || exit 1
      add    hooks.SessionEnd: CODEX_HOME=/home/.codex RELIC_HOME=/relic /home/bin/relic hook SessionEnd || exit 1
    Done. Restart Codex to apply it.
    Codex runs a hook only once you trust it: start Codex and enter /hooks.
    The token was not written. Start Codex with RELIC_TOKEN set, or save one with `relic join`.
    ");
    assert!(read(&config).starts_with(CONFIG) && !read(&config).contains("s3cret"));
    assert_contains(&setup(&machine, &relic, &["codex"]), "Nothing to change.");

    let moved = install_relic(&machine, "it's \"new\" \\");
    assert_contains(&setup(&machine, &moved, &["codex"]), "update mcp_servers.relic");
    let written: toml::Table = read(&config).parse().unwrap();
    let server = &written["mcp_servers"]["relic"];
    assert_eq!(server["command"].as_str(), moved.canonicalize().unwrap().to_str());
    assert_eq!([server["args"][0].as_str(), server["env_vars"][0].as_str()], [Some("mcp"), Some("RELIC_TOKEN")]);

    setup(&machine, &relic, &["codex", "--undo"]);
    assert_eq!(read(&config), CONFIG);
}

#[test]
fn codex_loses_the_brief_alone_and_then_only_our_hooks() {
    let machine = Machine::new("laptop");
    let hooks = machine.write_file(".codex/hooks.json", SETTINGS);
    assert_contains(&machine.ok(&["setup", "codex", "--brief"]).stdout, "add    hooks.SessionStart");
    let removed = machine.ok(&["setup", "codex", "--undo", "--brief"]).stdout;
    assert_eq!(removed, format!("{}\n  remove hooks.SessionStart\n", hooks.display()));
    machine.ok(&["setup", "codex", "--undo"]);
    assert_eq!(read(&hooks), SETTINGS);
}

#[test]
fn what_is_not_ours_or_cannot_be_read_is_left_alone() {
    let machine = Machine::new("laptop");
    let servers = machine.claude_dir().join(".claude.json");
    machine.ok(&["setup", "claude", "--undo"]);
    assert!(!machine.claude_dir().exists());
    for (harness, file, contents, cause) in [
        ("claude", ".claude/settings.json", "{\n\"key\": \"hunter2\",}", "at line 2"),
        ("claude", ".claude/settings.json", "[]", "not a JSON object"),
        ("claude", ".claude/settings.json", r#"{"hooks": {"Stop": "hunter2"}}"#, "`hooks.Stop` is not a list"),
        ("claude", ".claude/settings.json", "{\0}\0", "UTF-16"),
        ("codex", ".codex/hooks.json", "[]", "not a JSON object"),
        ("codex", ".codex/config.toml", "\nkey = \"hunter2", "at line 2"),
    ] {
        let path = machine.write_file(file, contents);
        let error = machine.fails(1, &["setup", harness]);
        assert!(error.contains(cause) && error.contains(file) && !error.contains("hunter2"), "{error}");
        assert!(read(path) == contents && !servers.exists());
    }

    fs::remove_file(machine.claude_dir().join("settings.json")).unwrap();
    let theirs = r#"{"mcpServers": {"relic": {"type": "http", "url": "https://hub.example/mcp"}}}"#;
    fs::write(&servers, theirs).unwrap();
    for args in [&["setup", "claude"][..], &["setup", "claude", "--undo"]] {
        assert_contains(&machine.ok(args).stdout, "leave  mcpServers.relic");
        assert_eq!(read(&servers), theirs);
    }
}

#[test]
fn settings_with_comments_gain_the_server_and_keep_them() {
    let machine = Machine::new("laptop");
    let file = machine.write_file(".openclaw/openclaw.json", "{\n  // Mine.\n  theme: 'dark',\n}\n");
    machine.ok(&["setup", "openclaw"]);
    let text = read(&file);
    assert!(text.contains("// Mine.\n  theme: 'dark',") && text.contains("\"relic\""), "{text}");
    machine.ok(&["setup", "openclaw", "--undo"]);
    assert_eq!(read(file), "{\n  // Mine.\n  theme: 'dark',\n}\n");
}
