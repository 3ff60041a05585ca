//! Today's extractors correct what the release stored, and bring back nothing that it forgot or redacted.

use serde_json::json;

use super::hub_running;
use crate::fidelity::{failures, lay_out, only_session};
use crate::support::{Machine, TestHub, Transcript, column, encode, released_binary, todays_binary, uuid};

/// A released hub, to which a released agent has pushed what `write` put on its machine.
struct Released {
    hub: TestHub,
    laptop: Machine,
}

impl Released {
    fn with(write: impl FnOnce(&Machine) -> Option<()>) -> Option<Self> {
        let released = released_binary()?;
        let hub = hub_running(released);
        let mut laptop = hub.machine("laptop");
        write(&laptop)?;
        laptop.install(released).push();
        Some(Self { hub, laptop })
    }

    fn case(name: &str) -> Option<Self> {
        Self::with(|laptop| lay_out(laptop, name))
    }

    fn upgrade_agent(&mut self) {
        self.laptop.install(&todays_binary()).push();
    }

    fn upgrade(&mut self) {
        self.hub.host.install(&todays_binary());
        self.hub.restart();
        self.upgrade_agent();
    }

    fn forget(&self, word: &str) {
        self.laptop.ok(&["forget", "--yes", "--row", &column(&self.hub.hits(word), "id")[0]]);
    }

    fn redact(&self, pattern: &str) {
        self.laptop.ok(&["redact", "--yes", "--pattern", pattern]);
    }

    fn rows(&self, field: &str) -> Vec<String> {
        let of_session = |id: &String| column(&self.hub.get(&format!("/sessions/{}", encode(id)))["rows"], field);
        column(&self.hub.get("/sessions")["sessions"], "id").iter().flat_map(of_session).collect()
    }

    #[track_caller]
    fn assert_holds_none_of(&self, words: &[&str]) {
        let texts = self.rows("text").join("\n");
        assert!(!texts.is_empty() && !words.iter().any(|word| texts.contains(word)), "{texts}");
    }
}

#[test]
fn a_stored_session_is_corrected_under_its_row_ids() {
    let Some(mut released) = Released::case("codex-code-mode") else { return };
    let ids = released.rows("id");
    released.upgrade();
    assert_eq!(released.rows("id"), ids);
    let recap = released.hub.get(&format!("/sessions/{}/recap", only_session(&released.hub)));
    assert_eq!(failures(&recap).as_array().unwrap().len(), 2);
    released.assert_holds_none_of(&["chunk_id"]);
}

#[test]
fn a_scripts_output_stays_forgotten_and_redacted_on_either_hub() {
    for upgrade in [Released::upgrade, Released::upgrade_agent] {
        let Some(mut released) = Released::case("codex-code-mode") else { return };
        released.forget("test_pool");
        released.redact("wombat");
        upgrade(&mut released);
        assert!(released.rows("text").contains(&"cargo build".to_owned()), "the file was read again");
        released.assert_holds_none_of(&["test_pool", "wombat"]);
    }
}

#[test]
fn words_that_move_from_a_result_to_a_prompt_stay_forgotten_and_redacted() {
    let released = Released::with(|laptop| {
        let mut transcript = Transcript::claude(&uuid(1));
        for word in ["heron", "wombat", "ibis"] {
            let said = format!("The user doesn't want to proceed with this tool use. So the user said:\nask {word}");
            transcript.tool("Bash", json!({"command": "make"}), &said, true);
        }
        laptop.write(&transcript);
        Some(())
    });
    let Some(mut released) = released else { return };
    released.forget("heron");
    released.redact("wombat");
    released.upgrade();
    released.assert_holds_none_of(&["heron", "wombat"]);
    assert_eq!(column(&released.hub.hits("ibis"), "role"), ["user"]);
}

#[test]
fn a_stored_set_aside_copy_joins_its_session() {
    let Some(mut released) = Released::case("set-aside") else { return };
    assert_eq!(released.rows("text").len(), 2);
    released.upgrade();
    assert_eq!(released.rows("text"), ["pool timed out\n\nwhy?"]);
    assert_eq!((only_session(&released.hub).len(), &released.hub.get("/status")["sessions"]), (36, &json!(1)));
}

#[test]
fn what_only_a_set_aside_copy_held_stays_forgotten_and_redacted() {
    for remove in [Released::forget, Released::redact] {
        let released = Released::with(|laptop| {
            let mut transcript = Transcript::claude(&uuid(1));
            let path = laptop.write(transcript.user("hello"));
            laptop.write_file(path.with_extension("orphaned-1-a.jsonl"), transcript.user("ask wombat").jsonl());
            Some(())
        });
        let Some(mut released) = released else { return };
        remove(&released, "wombat");
        released.upgrade();
        released.assert_holds_none_of(&["wombat"]);
    }
}

#[test]
fn a_gateways_replies_are_counted_anew_and_once() {
    let Some(mut released) = Released::case("gateway-message-id") else { return };
    released.upgrade();
    assert_eq!(released.hub.get("/usage")["total"]["input"], 21_000);
}

#[test]
fn a_stored_import_leaves_the_index() {
    let Some(mut released) = Released::case("codex-import") else { return };
    released.upgrade();
    assert_eq!(column(&released.hub.hits("mulberry"), "harness"), ["claude"]);
}

#[test]
fn a_stored_worktree_joins_its_shared_project_and_stays_private() {
    let Some(mut released) = Released::case("worktrees") else { return };
    let checkout = released.laptop.home().join("code/shop");
    released.laptop.ok(&["share", "shop", "team", "--folder", checkout.to_str().unwrap()]);
    let token = released.hub.token_for("grace", "read");
    let seen = |hub: &TestHub| column(&hub.get_as(Some(&token), "/sessions").ok()["sessions"], "id");
    let before = seen(&released.hub);
    released.upgrade();
    assert_eq!((before.len(), seen(&released.hub)), (1, before.clone()));
    assert_eq!(column(&released.hub.get("/projects")["projects"], "project"), ["shop"]);
}
