//! Checks that the generated corpus is no easier than the real samples. `docs/figures.md` says how to read it.

mod measure;
#[path = "../cli/tests/e2e/support/mod.rs"]
mod support;

use std::collections::HashSet;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, ensure};
use relic_agent::{AgentConfig, Roots, Schedule};
use relic_corpus::Corpus;
use relic_index::{Document, LogPosition};
use relic_proto::Kind;
use relic_proto::ids::{Key, RowId};
use relic_proto::sync::{Chunk, NewRow};

use crate::measure::{disk_bytes, megabytes, timed};
use crate::support::Machine;

const SEED: u64 = 1;
/// Sessions vary so much that one slice of the samples' size says little.
const SLICES: usize = 4;
/// As the agent packs them.
const BATCH_TEXT_BYTES: usize = 4 << 20;
const COMPRESSION_LEVEL: i32 = 5;
const LONG_ROW_BYTES: usize = 2000;

/// Each is judged, where `true`, by "more is harder".
type Figures = Vec<(&'static str, bool, f64)>;

fn main() -> anyhow::Result<ExitCode> {
    measure::warn_of_debug_build();
    let laptop = Machine::new("laptop");
    support::unpack_samples(&laptop).context("the check needs ../shared/samples")?;
    let (samples, bytes, _) = figures(&laptop.home())?;

    let (corpus, mut next, mut slices) = (Corpus::new(SEED), 0, Vec::new());
    for _ in 0..SLICES {
        let home = tempfile::tempdir()?;
        next = corpus.write(home.path(), next, bytes)?.next;
        let (slice, _, problems) = figures(home.path())?;
        ensure!(problems.is_empty(), "the corpus did not extract cleanly: {problems:?}");
        slices.push(slice);
    }

    println!("The samples are {}. The corpus is the mean of {SLICES} slices of that size.", measure::size(bytes));
    measure::heading(&["Measure", "Samples", "Corpus", "Ratio", "Result"]);
    let mut is_easier = false;
    for (at, (name, is_judged, real)) in samples.into_iter().enumerate() {
        let generated = slices.iter().map(|slice| slice[at].2).sum::<f64>() / SLICES as f64;
        let result = match (is_judged, generated >= real) {
            (false, _) => "",
            (true, true) => "no easier",
            (true, false) => "EASIER",
        };
        is_easier |= is_judged && generated < real;
        let [real, generated, ratio] = [real, generated, generated / real].map(|value| format!("{value:.2}"));
        measure::row(&[name, &real, &generated, &ratio, result]);
    }
    Ok(if is_easier { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

/// Also returns the transcripts' bytes, and the problems that extraction met.
fn figures(home: &Path) -> anyhow::Result<(Figures, u64, Vec<String>)> {
    let (extracted, extract_time) = timed(|| extract(home));
    let (chunks, bytes) = extracted?;
    let all: Vec<&NewRow> = chunks.iter().flat_map(rows).collect();
    let texts = || all.iter().map(|row| row.text.as_str());
    let long_texts = || texts().filter(|text| text.len() >= LONG_ROW_BYTES);
    let words = || {
        texts().flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric())).filter(|word| !word.is_empty())
    };
    let distinct_words = words().map(str::to_lowercase).collect::<HashSet<_>>().len();
    let (index_bytes, index_time) = index(&chunks)?;
    let sessions: HashSet<_> = chunks.iter().flat_map(|chunk| &chunk.sessions).map(|part| &part.id).collect();

    let text_bytes: usize = texts().map(str::len).sum();
    let percent = |part: usize, whole: usize| 100.0 * part as f64 / whole as f64;
    let share = |part: usize| percent(part, bytes as usize);
    let per_megabyte = |count: usize| count as f64 / megabytes(bytes);
    let script = |first: char, last: char| {
        let letters = texts().flat_map(str::chars).filter(|letter| (first..=last).contains(letter));
        percent(letters.map(char::len_utf8).sum(), text_bytes)
    };
    let figures = vec![
        ("Row text, % of transcripts", true, share(text_bytes)),
        ("Rows per MB", true, per_megabyte(all.len())),
        ("Sent (zstd), % of transcripts", true, share(sent_bytes(&chunks)?)),
        ("Rows packed singly (lz4), % of transcripts", true, share(texts().map(packed_bytes).sum())),
        (
            "Long rows packed singly, % of their text",
            true,
            percent(long_texts().map(packed_bytes).sum(), long_texts().map(str::len).sum()),
        ),
        ("Words per MB", true, per_megabyte(words().count())),
        ("Distinct words per MB", true, per_megabyte(distinct_words)),
        ("Keyword index, % of transcripts", true, share(index_bytes as usize)),
        ("Rows per session", false, all.len() as f64 / sessions.len() as f64),
        ("Text rows, % of rows", false, percent(all.iter().filter(|row| row.kind == Kind::Text).count(), all.len())),
        ("Thai, % of row text", false, script('\u{e00}', '\u{e7f}')),
        ("Chinese and Japanese, % of row text", false, script('\u{3000}', '\u{9fff}')),
        ("Extracting, ms per MB", false, measure::millis(extract_time) / megabytes(bytes)),
        ("Tokenizing and indexing, ms per MB", false, measure::millis(index_time) / megabytes(bytes)),
    ];
    let problems = chunks.iter().flat_map(|chunk| &chunk.problems).map(|problem| problem.message.clone());
    Ok((figures, bytes, problems.collect()))
}

fn extract(home: &Path) -> anyhow::Result<(Vec<Chunk>, u64)> {
    let config = AgentConfig {
        state_dir: home.join("state"),
        machine_name: "laptop".to_owned(),
        roots: Roots { claude: vec![home.join(".claude")], codex: vec![home.join(".codex")], ..Roots::default() },
        environment: relic_memory::Environment::at_home(home),
        schedule: Schedule::default(),
        redact: false,
        off_paths: Default::default(),
        redact_patterns: Vec::new(),
    };
    let mut sources = relic_agent::survey(&config).sources;
    // A push goes by the files' times, which the samples have lost.
    sources.sort_by(|left, right| left.path.cmp(&right.path));
    let mut chunks = Vec::new();
    for source in &sources {
        relic_agent::extract_file(&source.path, &config, |chunk| {
            chunks.push(Chunk { source: source.name.clone(), ..chunk });
            Ok(())
        })?;
    }
    Ok((chunks, sources.iter().map(|source| source.size).sum()))
}

fn rows(chunk: &Chunk) -> impl Iterator<Item = &NewRow> {
    chunk.sessions.iter().flat_map(|part| &part.rows)
}

fn sent_bytes(chunks: &[Chunk]) -> anyhow::Result<usize> {
    let (mut sent, mut start, mut text) = (0, 0, 0);
    for (end, chunk) in (1..).zip(chunks) {
        text += rows(chunk).map(|row| row.text.len()).sum::<usize>();
        if text >= BATCH_TEXT_BYTES || end == chunks.len() {
            sent += zstd::bulk::compress(&serde_json::to_vec(&chunks[start..end])?, COMPRESSION_LEVEL)?.len();
            (start, text) = (end, 0);
        }
    }
    Ok(sent)
}

/// A database keeps the text itself where packing gains nothing.
fn packed_bytes(text: &str) -> usize {
    lz4_flex::block::compress_into(text.as_bytes(), &mut vec![0; lz4_flex::block::get_maximum_output_size(text.len())])
        .map_or(text.len(), |packed| packed.min(text.len()))
}

fn index(chunks: &[Chunk]) -> anyhow::Result<(u64, Duration)> {
    let folder = tempfile::tempdir()?;
    let (_, mut writer) = relic_index::open(folder.path())?;
    let (indexed, time) = timed(|| {
        for chunk in chunks {
            for part in &chunk.sessions {
                let session = Key::of(&[part.id.as_bytes()]);
                for row in &part.rows {
                    writer.add(&Document {
                        id: RowId { session, record: row.key },
                        origin: row.origin,
                        place: 0,
                        kind: row.kind,
                        role: row.role,
                        harness: chunk.harness,
                        tool: row.tool.as_deref(),
                        model: row.model.as_deref(),
                        label: row.label.as_deref(),
                        is_error: row.is_error == Some(true),
                        timestamp: row.timestamp,
                        text: &row.text,
                        files: &row.files,
                    })?;
                }
            }
        }
        writer.commit(LogPosition::default())?;
        writer.close()
    });
    indexed?;
    Ok((disk_bytes(folder.path()), time))
}
