//! Scores search on XQuAD, within and across languages, through `/search` on real hubs with the real MiniLM.

#[path = "../cli/tests/e2e/support/mod.rs"]
mod support;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Context;
use serde_json::Value;

use crate::support::{Machine, TestHub, Transcript, column, encode, uuid};

/// The passages' language, and those of the questions.
const HUBS: [(&str, &[&str]); 3] = [("en", &["en", "th", "zh"]), ("th", &["th"]), ("zh", &["zh"])];
const MODES: [&str; 4] = ["keyword", "semantic", "hybrid", ""];
/// The most that hybrid may lose to keyword within a language.
const TOLERATED_LOSS: f64 = 0.003;

fn main() -> anyhow::Result<ExitCode> {
    let source = std::env::var("RELIC_TEST_MINILM").unwrap_or_else(|_| "download".to_owned());
    println!("nDCG@10 over all questions (over the held-out half)\n");
    println!("| Questions | Passages | keyword | semantic | hybrid | no `mode` | Meaning stepped in | Goal |");
    println!("|---|---|--:|--:|--:|--:|--:|---|");
    let mut meets_goals = true;
    for (language, asked_in) in HUBS {
        let hub = hub_with(&passages(language)?, &source)?;
        for asked_in in asked_in {
            let scores = Scores::of(&hub, &passages(asked_in)?);
            let [keyword, _, hybrid, default] = scores.gains.each_ref().map(|gains| mean(gains.iter()));
            let is_met = match *asked_in {
                same if same == language => hybrid >= keyword - TOLERATED_LOSS,
                "th" => hybrid.min(default) >= 0.78,
                _ => hybrid.min(default) >= 0.83,
            };
            meets_goals &= is_met;
            // The constants of the fusion were chosen on the even-numbered questions.
            let cell =
                |gains: &Vec<f64>| format!("{:.4} ({:.4})", mean(gains.iter()), mean(gains.iter().skip(1).step_by(2)));
            let (cells, share) =
                (scores.gains.each_ref().map(cell).join(" | "), 100.0 * mean(scores.stepped_in.iter()));
            println!("| {asked_in} | {language} | {cells} | {share:.0}% | {} |", if is_met { "met" } else { "missed" });
        }
    }
    Ok(if meets_goals { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// In the same order in every language.
fn passages(language: &str) -> anyhow::Result<Vec<Value>> {
    let path = support::shared(&format!("retrieval/xquad.{language}.json")).context("XQuAD is missing")?;
    let set: Value = serde_json::from_slice(&std::fs::read(path)?)?;
    let articles = set["data"].as_array().context("this is not XQuAD")?;
    Ok(articles.iter().filter_map(|article| article["paragraphs"].as_array()).flatten().cloned().collect())
}

fn hub_with(passages: &[Value], source: &str) -> anyhow::Result<TestHub> {
    let mut host = Machine::new("hub");
    support::use_minilm(&mut host, source);
    let hub = TestHub::start_on(host, &["hub"]);
    let laptop = hub.machine("laptop");
    for (number, passage) in (0..).zip(passages) {
        laptop.write(Transcript::claude(&uuid(number)).user(passage["context"].as_str().context("no passage")?));
    }
    laptop.push();
    loop {
        let embedding = hub.get("/status")["embedding"].take();
        anyhow::ensure!(embedding["state"] != "failing", "the hub cannot embed: {}", embedding["reason"]);
        if embedding["state"] == "ready" {
            return Ok(hub);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// A number for each question.
#[derive(Default)]
struct Scores {
    gains: [Vec<f64>; MODES.len()],
    stepped_in: Vec<f64>,
}

impl Scores {
    fn of(hub: &TestHub, passages: &[Value]) -> Self {
        let mut scores = Self::default();
        for (session, passage) in (0..).map(uuid).zip(passages) {
            for question in column(&passage["qas"], "question") {
                for (mode, gains) in MODES.into_iter().zip(&mut scores.gains) {
                    let answer = hub.get(&format!("/search?q={}&limit=10&mode={mode}", encode(&question)));
                    assert!(answer["notice"].is_null(), "{answer}");
                    let rank = column(&answer["hits"], "session").iter().position(|found| *found == session);
                    gains.push(rank.map_or(0.0, |rank| 1.0 / (rank as f64 + 2.0).log2()));
                    scores.stepped_in.extend(mode.is_empty().then(|| f64::from(answer["mode"] != "keyword")));
                }
            }
        }
        scores
    }
}

fn mean<'a>(numbers: impl ExactSizeIterator<Item = &'a f64>) -> f64 {
    let count = numbers.len() as f64;
    numbers.sum::<f64>() / count
}
