//! Lists the distinct findings in the rows of the Claude Code and Codex transcripts below a folder, secrets in clear.
//!
//! `cargo run --release -p relic-redact --example findings -- FOLDER`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use relic_extract::{Extractor, Format};
use relic_redact::Redactor;

const CONTEXT_BYTES: usize = 50;

fn main() -> io::Result<()> {
    let folder = std::env::args_os().nth(1).ok_or_else(|| io::Error::other("name a folder of transcripts"))?;
    let mut texts = Vec::new();
    read_rows(Path::new(&folder), &mut texts)?;

    let redactor = Redactor::default();
    let start = Instant::now();
    let found: Vec<_> = texts.iter().map(|text| redactor.find(text)).collect();
    let seconds = start.elapsed().as_secs_f64();

    let mut distinct = BTreeMap::new();
    for (text, findings) in texts.iter().zip(&found) {
        for finding in findings {
            let lead =
                &text[text.floor_char_boundary(finding.range.start.saturating_sub(CONTEXT_BYTES))..finding.range.start];
            distinct.entry((finding.kind, &text[finding.range.clone()])).or_insert((0, lead)).0 += 1;
        }
    }
    for ((kind, secret), (count, lead)) in &distinct {
        println!("{count}\t{kind}\t{lead:?}\t{secret:?}");
    }
    let megabytes = texts.iter().map(String::len).sum::<usize>() as f64 / 1e6;
    let total: usize = found.iter().map(Vec::len).sum();
    println!(
        "{total} findings, {} distinct, in {megabytes:.1} MB of rows, at {:.0} MB/s",
        distinct.len(),
        megabytes / seconds
    );
    Ok(())
}

fn read_rows(path: &Path, texts: &mut Vec<String>) -> io::Result<()> {
    if path.is_dir() {
        return fs::read_dir(path)?.try_for_each(|entry| read_rows(&entry?.path(), texts));
    }
    let bytes = fs::read(path)?;
    let Some(format) = Format::sniff(&path.to_string_lossy(), &bytes) else { return Ok(()) };
    let mut extractor = Extractor::new(format, Default::default());
    let mut rest = &bytes[..];
    loop {
        let extracted = extractor.read(&mut rest, usize::MAX, &mut |_| None)?;
        texts.extend(extracted.sessions.into_iter().flat_map(|part| part.rows).map(|row| row.text));
        if extracted.at_end {
            return Ok(());
        }
    }
}
