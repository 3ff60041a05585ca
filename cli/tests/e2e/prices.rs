//! What replies cost: spellings, surcharges, and `relic prices update`.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{Machine, TestHub, Transcript, assert_contains, shared, uuid};

fn hub_with_case(name: &str) -> Option<TestHub> {
    let (case, hub) = (shared(&format!("cases/{name}"))?, TestHub::start());
    hub.host.ok(&["push", "--from", case.to_str().unwrap(), "--machine", "case"]);
    Some(hub)
}

fn cost(hub: &TestHub, filters: &str) -> Value {
    hub.get(&format!("/usage?{filters}"))["total"]["cost_usd"].take()
}

/// A hub with one session, whose one reply has this model and usage.
fn hub_with_reply(model: &str, usage: Value) -> TestHub {
    let hub = TestHub::start();
    let message = json!({"id": "msg_1", "role": "assistant", "model": model, "usage": usage, "content": "done"});
    let reply = json!({"type": "assistant", "uuid": uuid(9), "timestamp": "2026-01-15T10:00:00Z", "message": message});
    hub.host.write(Transcript::claude(&uuid(1)).user("go").line(reply));
    hub.host.push();
    hub
}

fn nova_list(dollars_a_token: f64) -> String {
    let nova = json!({"mode": "chat", "input_cost_per_token": dollars_a_token, "output_cost_per_token": 0.0,
        "input_cost_per_token_above_200k_tokens": 2.0 * dollars_a_token});
    json!({"nova-1": nova, "painter": {"mode": "image_generation"}, "sample_spec": {"mode": "one of: chat"}})
        .to_string()
}

#[test]
fn a_gateways_spelling_of_a_model_has_its_price() {
    let Some(hub) = hub_with_case("model-spellings") else { return };
    for (model, dollars) in [("claude-opus-4.7", 5.0), ("anthropic/claude-sonnet-4.6", 3.0), ("claude-haiku-4.5", 1.0)]
    {
        // Each has 50,000 input tokens.
        assert_eq!(cost(&hub, &format!("model={model}")), dollars / 20.0, "{model}");
    }
    assert_eq!(hub.get("/usage")["total"]["unpriced_models"], json!([]));
}

#[test]
fn a_codex_turn_at_the_priority_tier_costs_double() {
    let Some(hub) = hub_with_case("codex-fast-tier") else { return };
    assert_eq!(cost(&hub, ""), 0.75);
}

#[test]
fn fast_mode_a_region_and_web_searches_are_charged() {
    let usage = json!({"input_tokens": 100_000, "output_tokens": 20_000, "speed": "fast", "inference_geo": "us",
        "server_tool_use": {"web_search_requests": 3}});
    assert_eq!(cost(&hub_with_reply("claude-opus-5", usage), ""), 2.23);
}

#[test]
fn only_a_prompt_past_the_models_limit_costs_more() {
    let hub = TestHub::start();
    let mut session = Transcript::claude(&uuid(1));
    session.model("gpt-5.4").user("go").reply("at", [272_000, 0, 0]).reply("past", [200_000, 10_000, 72_001]);
    hub.host.write(&session);
    hub.host.push();
    // 0.68 at the standard rate; then 1 of input, 0.225 of output and 0.0360005 of cache reads.
    assert_eq!(cost(&hub, "by=model"), 1.9410005);
    assert_eq!(hub.get("/usage?by=model")["groups"].as_array().unwrap().len(), 1);
}

#[test]
fn an_update_from_a_file_prices_old_sessions_at_once_and_lasts() {
    let mut hub = hub_with_reply("nova-1", json!({"input_tokens": 1_000_000, "output_tokens": 0}));
    assert_eq!(hub.get("/usage")["total"]["unpriced_models"], json!(["nova-1"]));
    for (dollars_a_token, expected) in [(1e-6, 2.0), (4e-6, 8.0)] {
        hub.host.write_file("prices.json", format!("\u{feff}{}", nova_list(dollars_a_token)));
        assert_contains(&hub.host.ok(&["prices", "update", "prices.json"]).stderr, "1 model ");
        assert_eq!(cost(&hub, ""), expected);
    }
    hub.restart();
    assert_eq!(hub.get(&format!("/sessions/{}", uuid(1)))["session"]["cost_usd"], 8.0);
}

#[test]
fn an_update_from_an_address_sends_no_token_there() {
    let hub = hub_with_reply("nova-1", json!({"input_tokens": 1000, "output_tokens": 0}));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/prices.json", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut client, list) = (listener.accept().unwrap().0, nova_list(1e-3));
        let head: String =
            BufReader::new(&client).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        write!(client, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{list}", list.len()).unwrap();
        head
    });
    hub.host.ok(&["prices", "update", &url]);
    assert!(!server.join().unwrap().contains(&hub.token));
    assert_eq!(cost(&hub, ""), 1.0);
}

#[test]
fn a_file_that_is_no_price_list_is_refused_with_the_cause() {
    let machine = Machine::new("laptop");
    for (content, cause) in [("<html>", "line 1"), (r#"{"name": "shop"}"#, "no entry has `input_cost_per_token`")] {
        machine.write_file("prices.json", content);
        assert_contains(&machine.fails(1, &["prices", "update", "prices.json"]), cause);
    }
}
