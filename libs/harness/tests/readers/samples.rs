//! What the real programs wrote, with counts that were worked out independently.

use std::process::Command;

use relic_harness::Host;
use relic_proto::sync::NewRow;
use relic_proto::{Kind, Role};
use serde_json::{Value, json};

use super::*;

fn counts(archive: &Archive, sources: &[Source]) -> Value {
    let all_rows = || archive.sessions.values().flat_map(|session| &session.rows);
    let rows = |fits: fn(&NewRow) -> bool| all_rows().filter(|row| fits(row)).count();
    let tokens = |count: fn(&Reply) -> u64| archive.replies().into_values().map(count).sum::<u64>();
    // The known counts take a subagent for a session only where it has a transcript of its own.
    let own_id = |source| extract(source, &bytes_of(source)).sessions.pop().map(|part| part.id);
    json!({
        "sessions": sources.iter().filter_map(own_id).collect::<std::collections::BTreeSet<_>>().len(),
        "prompts": rows(|row| (row.kind, row.role) == (Kind::Text, Role::User)),
        "tool_calls": rows(|row| row.kind == Kind::ToolCall),
        "input": tokens(|reply| reply.input),
        "output": tokens(|reply| reply.output),
        "cache_read": tokens(|reply| reply.cache_read),
        "cache_write": tokens(|reply| reply.cache_write_5m + reply.cache_write_1h),
        "replies": archive.replies().len(),
    })
}

fn check(name: &str) {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    let Ok(known) = fs::read_to_string(samples.join("others.json")) else {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "{} is missing", samples.display());
        return eprintln!("skipped: {} is missing", samples.display());
    };
    let (known, folder): (Value, _) = (known.parse().unwrap(), tempfile::tempdir().unwrap());
    let unpack =
        Command::new("tar").arg("-xf").arg(samples.join(format!("{name}.tar.xz"))).current_dir(&folder).status();
    assert!(unpack.unwrap().success());

    let (host, mut wrong) = (Host { home: folder.path().join(name), ..Host::default() }, Vec::new());
    for adapter in relic_harness::ALL {
        let Some(known) = known[name].get(adapter.profile().name.as_str()) else { continue };
        let sources: Vec<_> = adapter.roots(&host).iter().flat_map(|root| sources(*adapter, root)).collect();
        let counted = counts(&Archive::of(&sources), &sources);
        if counted != *known {
            wrong.push(format!("{adapter:?} gives {counted}\ninstead of {known}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn real_sessions_give_their_known_counts() {
    check("others");
}

#[test]
fn the_newest_releases_give_the_counts_of_their_mock_model() {
    check("mocked");
}
