//! The release's config keys, variables and hidden flags are still read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::machine_running;
use crate::support::{
    Machine, MockEndpoint, Transcript, assert_contains, released_binary, sorted, todays_binary, uuid,
};

/// Every key of the release, with a value that it takes.
const KEYS: &[(&str, &str)] = &[
    ("url", "'https://hub.example'"),
    ("token", "'secret'"),
    ("ca_file", "'ca.pem'"),
    ("allow_http", "true"),
    ("machine", "'laptop'"),
    ("schedule", "'*/10 9-18 * * 1-5'"),
    ("roots.claude", "['~/other/.claude']"),
    ("roots.codex", "['~/other/.codex']"),
    ("redact.enabled", "true"),
    ("redact.patterns", "['acme_[0-9a-f]{32}']"),
    ("sharing.off", "['~/clients/**']"),
    ("hub.listen", "'127.0.0.1:0'"),
    ("hub.tls_cert", "'hub.pem'"),
    ("hub.tls_key", "'hub.key'"),
    ("hub.trust", "'127.0.0.1=ada'"),
    ("hub.hosts", "['hub']"),
    ("hub.database_url", "'postgres://relic@db.example/relic'"),
    ("hub.min_free_disk", "'5 GB'"),
    ("hub.retention", "'365d'"),
    ("embed.engine", "'embeddinggemma'"),
    ("embed.model", "'small'"),
    ("embed.api_key_variable", "'MY_KEY'"),
    ("embed.query_prefix", "'query: '"),
    ("embed.document_prefix", "'passage: '"),
    ("embed.folder", "'model'"),
    ("embed.threads", "2"),
    ("embed.on_battery", "true"),
    ("prices.my-model.input", "3"),
    ("prices.my-model.output", "15"),
    ("prices.my-model.cache_read", "0.3"),
    ("prices.my-model.cache_write", "3.75"),
    ("prices.my-model.cache_write_1h", "6"),
];

/// A config file with every key. The key `spoiled` gets a value of a type that no key takes.
fn config(spoiled: &str) -> String {
    KEYS.iter().map(|&(key, value)| format!("{key} = {}\n", if key == spoiled { "[[true]]" } else { value })).collect()
}

/// The keys at or under `key`, as the release lists them when it meets an unknown one.
fn keys_under(released: &Machine, key: &str) -> Vec<String> {
    let prefix = match key {
        "" => String::new(),
        "prices" => "prices.my-model.".to_owned(),
        table => format!("{table}."),
    };
    released.write_config(format!("{prefix}unheard_of = 1"));
    let complaint = released.run(&["scan"]).stderr;
    let Some((_, names)) = complaint.split_once("unknown key `unheard_of`, expected") else {
        return vec![key.to_owned()];
    };
    names.split('`').skip(1).step_by(2).flat_map(|name| keys_under(released, &format!("{prefix}{name}"))).collect()
}

/// Writes a transcript of each harness under `~/other`.
fn write_elsewhere(machine: &Machine) {
    for mut transcript in [Transcript::claude(&uuid(1)), Transcript::codex(&uuid(2))] {
        machine.write_file(machine.home().join("other").join(transcript.path()), transcript.user("hello").jsonl());
    }
}

#[test]
fn every_config_key_of_the_release_is_still_read() {
    let Some(released) = released_binary() else { return };
    let mut machine = machine_running(released);
    assert_eq!(sorted(keys_under(&machine, "")), sorted(KEYS.iter().map(|(key, _)| *key).collect()));
    write_elsewhere(&machine);

    for binary in [released, &todays_binary()] {
        machine.install(binary).write_config(config(""));
        assert_eq!(machine.ok(&["scan"]).stdout.lines().count(), 2);
        // A key that was only ignored would take any value.
        for (key, _) in KEYS {
            machine.write_config(config(key));
            assert_contains(&machine.fails(1, &["scan"]), key.rsplit('.').next().unwrap());
        }
    }
}

#[test]
fn a_bad_value_in_each_variable_of_the_release_is_still_noticed() {
    let Some(released) = released_binary() else { return };
    let no_hub = MockEndpoint::start();
    // `import` reads a hub's settings and serves nothing.
    let (of_client, of_hub): (&[&str], &[&str]) = (&["push"], &["import", "empty"]);
    let client_variables = ["RELIC_URL", "RELIC_TOKEN", "RELIC_MACHINE", "RELIC_LOG", "RELIC_LOG_FORMAT"];
    let hub_variables = [
        "RELIC_DATABASE_URL",
        "RELIC_TLS_CERT",
        "RELIC_TLS_KEY",
        "RELIC_EMBED",
        "RELIC_EMBED_MODEL",
        "RELIC_EMBED_API_KEY",
        "HF_ENDPOINT",
        "HF_TOKEN",
    ];
    for binary in [released, &todays_binary()] {
        for (args, variables) in [(of_client, &client_variables[..]), (of_hub, &hub_variables[..])] {
            for variable in variables {
                let mut machine = machine_running(binary);
                machine.write_config(format!("url = '{}'", no_hub.url));
                machine.write_file("empty", "");
                let complaint = machine.set(variable, OsStr::from_bytes(b"\xff")).fails(1, args);
                // Half of a TLS pair is met with the name of the other half.
                assert_contains(&complaint, if variable.starts_with("RELIC_TLS") { "RELIC_TLS" } else { variable });
            }
        }
    }
}

#[test]
fn the_folder_variables_of_the_release_still_name_folders() {
    let Some(released) = released_binary() else { return };
    for binary in [released, &todays_binary()] {
        let mut machine = machine_running(binary);
        write_elsewhere(&machine);
        let other = machine.home().join("other");
        machine.set("CLAUDE_CONFIG_DIR", other.join(".claude")).set("CODEX_HOME", other.join(".codex"));
        assert_eq!(machine.ok(&["scan"]).stdout.lines().count(), 2);

        machine
            .set("RELIC_CLAUDE_MANAGED_DIR", other.join("policy"))
            .write_file("other/policy/CLAUDE.md", "Be kind.\n");
        assert_contains(&machine.ok(&["memory", "explain"]).stdout, "policy/CLAUDE.md");
        machine.set("RELIC_HOME", &other).write_file("other/config.toml", "not TOML");
        assert_contains(&machine.fails(1, &["scan"]), "other/config.toml");
    }
}

#[test]
fn the_flags_that_the_releases_help_hides_are_still_taken() {
    let Some(released) = released_binary() else { return };
    for binary in [released, &todays_binary()] {
        let machine = machine_running(binary);
        let file = machine.write(Transcript::claude(&uuid(1)).user("a heron"));
        assert_contains(&machine.ok(&["scan", "--json", "--ca-file", "ca.pem"]).stdout, &uuid(1));
        assert_contains(&machine.ok(&["extract", "--json", file.to_str().unwrap()]).stdout, "a heron");
    }
}
