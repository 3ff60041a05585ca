//! relic's half of `bench/embed.py`: embeds the rows in a JSON file, and prints the vectors and the times as JSON.

use std::time::Instant;

use anyhow::Context;
use relic_embed::{Embedder, Settings};
use serde_json::json;

const QUERIES: usize = 21;
const QUERY_WORDS: usize = 10;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    // `cargo bench` adds `--bench`.
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let [model, rows, threads] = arguments.as_slice() else {
        eprintln!("skipped: run bench/embed.py, as docs/figures.md says");
        return Ok(());
    };
    let rows = std::fs::read(rows).with_context(|| format!("cannot read {rows}"))?;
    let rows: Vec<String> = serde_json::from_slice(&rows)?;
    let settings = Settings { folder: Some(model.into()), threads: Some(threads.parse()?), ..Settings::default() };

    let clock = Clock::start();
    let embedder = Embedder::open(&settings, |_| {}).await?;
    let load = clock.stop();

    let chunks: Vec<&str> = rows.iter().flat_map(|row| embedder.chunks(row).into_iter().map(|at| &row[at])).collect();
    let clock = Clock::start();
    let vectors: Result<Vec<_>, _> = embedder.embed_documents(&chunks).await?.into_iter().collect();
    let documents = clock.stop();

    let queries = rows.iter().take(QUERIES).map(|row| row.split_whitespace().take(QUERY_WORDS).collect::<Vec<_>>());
    let queries: Vec<String> = queries.map(|words| words.join(" ")).collect();
    let mut query_seconds = Vec::new();
    for query in &queries {
        let start = Instant::now();
        embedder.embed_query(query).await?;
        query_seconds.push(start.elapsed().as_secs_f64());
    }
    let report = json!({
        "chunks": chunks, "vectors": vectors?, "queries": queries, "query_seconds": query_seconds,
        "load": load, "documents": documents, "peak_megabytes": peak_megabytes(),
    });
    println!("{report}");
    Ok(())
}

struct Clock {
    wall: Instant,
    cpu: f64,
}

impl Clock {
    fn start() -> Self {
        Self { wall: Instant::now(), cpu: cpu_seconds() }
    }

    fn stop(self) -> serde_json::Value {
        json!({ "wall": self.wall.elapsed().as_secs_f64(), "cpu": cpu_seconds() - self.cpu })
    }
}

/// User and system time of all threads. Zero where there is no `/proc`.
fn cpu_seconds() -> f64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap_or_default();
    let after_name = stat.rsplit(')').next().unwrap_or_default();
    after_name.split_whitespace().skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0
}

fn peak_megabytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes: u64 = status.split("VmHWM:").nth(1)?.split_whitespace().next()?.parse().ok()?;
    Some(kibibytes * 1024 / 1_000_000)
}
