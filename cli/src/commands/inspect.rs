//! `relic inspect`: the make-up of one local transcript.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use relic_agent::AgentConfig;
use relic_proto::api::{Outline, TreeRow};
use relic_proto::ids::Key;
use relic_proto::outline::outline;
use relic_proto::sync::{Chunk, NewRow, Reply};
use relic_proto::{Harness, Kind};
use serde::Serialize;

use crate::output::{self, FAINT, ID, PLAIN, STRONG, TROUBLE, Table, Text, count, counted};
use crate::settings::Settings;
use crate::views::tree;

const EXAMPLES: &str = "\
Examples:
  relic inspect ~/.claude/projects/-home-ada-shop/3f2b8c1e-5a6d-4e7f-8a9b-0c1d2e3f4a5b.jsonl
  relic inspect rollout.jsonl --json | jq .line_types";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A harness's transcript, plain or .zst, or its database
    file: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    harness: Option<Harness>,
    line_types: BTreeMap<String, u64>,
    /// By model.
    tokens: BTreeMap<String, Tokens>,
    /// One, except in a prompt history.
    sessions: Vec<SessionReport>,
    problems: BTreeMap<String, u64>,
}

#[derive(Serialize)]
struct SessionReport {
    id: String,
    rows: BTreeMap<Kind, u64>,
    #[serde(flatten)]
    outline: Outline,
}

#[derive(Default, Serialize)]
struct Tokens {
    replies: u64,
    input: u64,
    output: u64,
    cache_read: u64,
    cache_write: u64,
}

impl Tokens {
    fn add(&mut self, reply: &Reply) {
        self.replies += 1;
        self.input = self.input.saturating_add(reply.input);
        self.output = self.output.saturating_add(reply.output);
        self.cache_read = self.cache_read.saturating_add(reply.cache_read);
        self.cache_write = self.cache_write.saturating_add(reply.cache_write_5m).saturating_add(reply.cache_write_1h);
    }
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let config = settings.agent_settings()?;
    let report = tokio::task::spawn_blocking(move || read(&args.file, &config)).await??;
    if args.json { output::print_json(&report) } else { show(&report) }
}

fn read(file: &Path, config: &AgentConfig) -> anyhow::Result<Report> {
    let mut gathered = Gathered::default();
    let line_types = relic_agent::extract_file(file, config, |chunk| {
        gathered.add(chunk);
        Ok(())
    })?;
    let is_readable = !line_types.is_empty() || gathered.problems.is_empty();
    ensure!(is_readable, "cannot read {}: a transcript has one JSON object on each line", file.display());

    let mut tokens: BTreeMap<String, Tokens> = BTreeMap::new();
    for reply in gathered.replies.values() {
        tokens.entry(reply.model.clone().unwrap_or_else(|| "unknown".to_owned())).or_default().add(reply);
    }
    let sessions = gathered.rows.into_iter().map(|(id, (_, rows))| {
        let mut by_kind = BTreeMap::new();
        rows.iter().for_each(|row| *by_kind.entry(row.kind).or_default() += 1);
        SessionReport { id, rows: by_kind, outline: outline(&rows) }
    });
    let sessions = sessions.collect();
    Ok(Report { harness: gathered.harness, line_types, tokens, sessions, problems: gathered.problems })
}

/// Merges what a file repeats, as the hub does.
#[derive(Default)]
struct Gathered {
    harness: Option<Harness>,
    rows: BTreeMap<String, (HashSet<Key>, Vec<TreeRow>)>,
    replies: HashMap<Key, Reply>,
    problems: BTreeMap<String, u64>,
}

impl Gathered {
    fn add(&mut self, chunk: Chunk) {
        self.harness = Some(chunk.harness);
        for part in chunk.sessions {
            let (seen, rows) = self.rows.entry(part.id).or_default();
            rows.extend(part.rows.into_iter().filter(|row| seen.insert(row.key)).map(tree_row));
            for reply in part.replies {
                if self.replies.get(&reply.key).is_none_or(|kept| reply.output >= kept.output) {
                    self.replies.insert(reply.key, reply);
                }
            }
        }
        for problem in chunk.problems {
            *self.problems.entry(problem.message).or_default() += u64::from(problem.count);
        }
    }
}

fn tree_row(row: NewRow) -> TreeRow {
    let NewRow { seq, kind, role, timestamp, label, uuid, parent_uuid, text, .. } = row;
    let text = text.chars().take(TreeRow::TEXT_CHARS).collect();
    TreeRow { id: None, seq, kind, role, timestamp, label, uuid, parent_uuid, text }
}

fn show(report: &Report) -> anyhow::Result<()> {
    let Some(harness) = report.harness else {
        output::note("The file holds no whole line.");
        return Ok(());
    };
    let mut text = Text::new();
    let mut line_types: Vec<_> = report.line_types.iter().collect();
    line_types.sort_by_key(|&(_, lines)| Reverse(lines));
    let mut table = Table::new(["LINE TYPE", "LINES"]).right(&["LINES"]);
    line_types.into_iter().for_each(|(name, lines)| table.row([name, &count(*lines)]));
    table.write_to(&mut text);

    if !report.tokens.is_empty() {
        let headings = ["MODEL", "REPLIES", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE"];
        let mut table = Table::new(headings).right(&headings[1..]);
        for (model, tokens) in &report.tokens {
            let [replies, input, output, read, written] =
                [tokens.replies, tokens.input, tokens.output, tokens.cache_read, tokens.cache_write].map(count);
            table.row([model, &replies, &input, &output, &read, &written]);
        }
        table.write_to(text.end_line());
    }

    for session in &report.sessions {
        let by_kind: Vec<String> = session.rows.iter().map(|(kind, rows)| format!("{} {kind}", count(*rows))).collect();
        text.end_line().push(STRONG, format!("{harness} session ")).push(ID, &session.id).end_line();
        text.push(PLAIN, counted(session.rows.values().sum(), "row"));
        if !by_kind.is_empty() {
            text.push(FAINT, format!(" ({})", by_kind.join(", ")));
        }
        tree::write(text.end_line(), &session.id, &session.outline, &[]);
    }

    if !report.problems.is_empty() {
        text.end_line().push(TROUBLE, counted(report.problems.values().sum(), "problem")).end_line();
        for message in report.problems.keys() {
            text.push(PLAIN, format!("  {message}")).end_line();
        }
    }
    Ok(output::print(&text)?)
}
