//! What relic makes of the transcripts that the real harnesses write, and what they make of its MCP server.

use serde_json::json;

use super::client::Client;
use super::lab::Lab;
use super::model::say;
use super::with_each;
use crate::support::{Process, Transcript, assert_contains, column, uuid};

const ERROR: &str = "AssertionError: the total is wrong";

fn go_on(lab: &Lab, session: &str, prompt: &str) {
    lab.turn(&[if lab.client == Client::Claude { "--resume" } else { "resume" }, session, prompt]);
}

with_each!(a_failure_an_edit_and_a_pass: claude = Claude, codex = Codex, opencode = OpenCode, gemini = Gemini);
fn a_failure_an_edit_and_a_pass(lab: &mut Lab) {
    let _hub = lab.start_hub();
    let cart = lab.laptop.write_file("shop/cart.py", "total = 1\n");
    lab.laptop.write_file("shop/check.sh", format!("grep 'total = 2' cart.py || {{ echo '{ERROR}'; exit 3; }}"));
    let check = vec![lab.client.shell("sh check.sh")];
    let edit = lab.client.edit(&cart, "total = 1", "total = 2");
    lab.model.on("mend the cart", [check.clone(), edit, check, vec![say("It adds up now.")]].concat());
    lab.turn(&["mend the cart"]);

    let session = lab.push_session();
    assert_eq!(lab.said(&session, "user"), ["mend the cart"]);
    assert_eq!(lab.said(&session, "assistant"), ["It adds up now."]);
    let fix = lab.laptop.json(&["fix", ERROR])["fixes"][0].take();
    assert_eq!([&fix["command"]["text"], &fix["passed"]["text"]], ["sh check.sh"; 2], "{fix}");
    assert_contains(fix["error"]["text"].as_str().unwrap(), ERROR);
    assert_eq!(fix["steps"][0]["files"], json!(["cart.py"]), "{fix}");
    assert_eq!([&fix["session"]["harness"], &fix["session"]["project"]], [lab.client.name(), "shop"]);
    let blame = lab.laptop.json(&["blame", cart.to_str().unwrap()]);
    assert_eq!(blame["sessions"][0]["turns"][0]["prompt"]["text"], "mend the cart", "{blame}");
    lab.assert_usage_is_the_models();
    assert_eq!(lab.laptop.json(&["push"])["rows_added"], 0);
}

with_each!(mcp_answers_and_its_answer_is_not_stored: claude = Claude, codex = Codex, opencode = OpenCode, gemini = Gemini);
fn mcp_answers_and_its_answer_is_not_stored(lab: &mut Lab) {
    let hub = lab.start_hub();
    let desk = hub.machine("desk");
    desk.write(Transcript::claude(&uuid(1)).user("the pelican eats mackerel"));
    desk.push();
    lab.laptop.ok(&["setup", lab.client.name()]);
    lab.model.on("look it up", [lab.client.search_with_relic("pelican"), say("Found it.")]);
    lab.turn(&["look it up"]);

    assert_contains(&lab.model.last_request(), "eats mackerel");
    lab.laptop.push();
    assert_eq!(column(&lab.hits("\"look it up\""), "harness"), [lab.client.name()]);
    assert_eq!(column(&lab.hits("mackerel"), "session"), [uuid(1)]);
}

with_each!(the_system_prompt_is_not_stored: claude = Claude, codex = Codex);
fn the_system_prompt_is_not_stored(lab: &mut Lab) {
    let _hub = lab.start_hub();
    lab.turn(&["hello"]);
    let rows = lab.laptop.json(&["session", &lab.push_session()])["rows"].take();
    let stored = column(&rows, "text").concat().len();
    assert!(stored * 20 < lab.model.last_request().len(), "{rows:#}");
}

with_each!(a_subagent_has_only_its_own_work: claude = Claude, codex = Codex);
fn a_subagent_has_only_its_own_work(lab: &mut Lab) {
    let _hub = lab.start_hub();
    let steps = [vec![lab.client.shell("echo heron")], lab.client.delegate("count the crates"), vec![say("Done.")]];
    lab.model.on("take stock", steps.concat());
    lab.model.on("count the crates", [say("Eleven.")]);
    lab.turn(&["take stock"]);

    let parent = lab.push_session();
    let subagents = lab.laptop.json(&["session", &parent, "--tree"])["subagents"].take();
    assert_eq!(subagents.as_array().unwrap().len(), 1);
    let child = subagents[0]["session"]["id"].as_str().unwrap();
    assert_eq!([lab.said(&parent, "user"), lab.said(&parent, "assistant")], [["take stock"], ["Done."]]);
    assert_eq!(lab.said(child, "assistant"), ["Eleven."]);
    assert!(!lab.said(child, "user").contains(&"take stock".to_owned()));
    assert_eq!(subagents[0]["session"]["rows"]["tool_call"], 0);
    lab.assert_usage_is_the_models();
}

with_each!(a_fork_doubles_neither_hits_nor_tokens: claude = Claude, codex = Codex);
fn a_fork_doubles_neither_hits_nor_tokens(lab: &mut Lab) {
    let _hub = lab.start_hub();
    lab.turn(&["pelican"]);
    let original = lab.push_session();
    match lab.client {
        Client::Claude => lab.turn(&["--fork-session", "--resume", &original, "heron"]),
        _ => lab.turn(&["fork", &original, "heron"]),
    };
    assert_contains(&lab.model.last_request(), "pelican");

    lab.laptop.push();
    let [pelicans, herons] = ["pelican", "heron"].map(|word| column(&lab.hits(word), "session"));
    assert!(pelicans.len() == 1 && herons.len() == 1 && herons[0] != original, "{pelicans:?} {herons:?}");
    assert_eq!(lab.laptop.json(&["session", &original])["session"]["replies"], 1);
    lab.assert_usage_is_the_models();
}

with_each!(a_compaction_is_no_prompt_and_its_tokens_count: claude = Claude, codex = Codex);
fn a_compaction_is_no_prompt_and_its_tokens_count(lab: &mut Lab) {
    let _hub = lab.start_hub();
    // Codex compacts by itself when the context is nearly full.
    lab.model.on("fill the context", [json!({"say": "Full.", "input_tokens": 255_000})]);
    lab.turn(&["fill the context"]);
    let session = lab.push_session();
    lab.model.on("go on", [say("Going on.")]);
    if lab.client == Client::Claude {
        go_on(lab, &session, "/compact");
    }
    go_on(lab, &session, "go on");

    assert_eq!(lab.push_session(), session);
    let mut prompts = lab.said(&session, "user");
    prompts.retain(|prompt| prompt != "/compact");
    assert_eq!(prompts, ["fill the context", "go on"]);
    assert_eq!(lab.said(&session, "assistant"), ["Full.", "Going on."]);
    assert_contains(lab.laptop.json(&["recap", &session])["summary"]["text"].as_str().unwrap(), "Noted.");
    lab.assert_usage_is_the_models();
}

with_each!(the_resume_line_reopens_the_session: claude = Claude, codex = Codex);
fn the_resume_line_reopens_the_session(lab: &mut Lab) {
    let _hub = lab.start_hub();
    lab.turn(&["pelican"]);
    let session = lab.push_session();
    let line = lab.laptop.json(&["resume", &session])["command"].as_str().unwrap().to_owned();
    // The line itself would open the terminal interface.
    let line = line.replace("codex resume", "codex exec resume").replace("claude --resume", "claude --print --resume");
    let mut shell = lab.laptop.program("sh");
    shell.args(["-c", &format!("{line} heron")]);
    let outcome = Process::start(shell).wait();
    assert_eq!(outcome.code, Some(0), "{line}\n{outcome:?}");

    assert_contains(&lab.model.last_request(), "pelican");
    assert_eq!(lab.said(&lab.push_session(), "user"), ["pelican", "heron"]);
}
