//! The files that cost an agent the most memory.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::ensure;
use relic_proto::limits::LINE_BYTES;
use serde_json::json;

use crate::Push;
use crate::measure::disk_bytes_without;
use crate::support::{Machine, TestHub, Transcript, uuid};

/// Stands in a transcript for the filler.
const GAP: &str = "FILLER";
const LONGEST: usize = LINE_BYTES - 4096;
const ESCAPED: &str = r#"fn main() {\n\tprintln!(\"\u0e01\ud83c\udf89\");\n}\n"#;

type Case = fn(&Folder) -> io::Result<()>;

const CASES: [(&str, Case); 9] = [
    ("a 60 MB prompt beside a 300 MB line", |folder| {
        folder.write(1, |file| file.user(GAP).user(GAP), "plain words ", &[60_000_000, 300_000_000])
    }),
    ("64 MiB lines of escapes, 2 in each of 2 files", |folder| {
        folder.write(2, |file| file.user(GAP).shell("cat", GAP, 0), ESCAPED, &[LONGEST; 2])?;
        let mut rollout = Transcript::codex(&uuid(3));
        folder.fill(rollout.user(GAP).shell("cat", GAP, 0), ESCAPED.as_bytes(), &[LONGEST; 2])
    }),
    ("a 64 MiB edit of empty lines", |folder| {
        let input = json!({"file_path": "/a", "content": GAP});
        folder.write(4, |file| file.tool("Write", input, "done", false), r"\n", &[LONGEST])
    }),
    ("a damaged 64 MiB line", |folder| {
        folder.fill(Transcript::claude(&uuid(5)).user(GAP), b"\xff \x01 \\ud83c ", &[LONGEST])
    }),
    ("64 MiB lines of 1 MB blocks, 2 in each of 2 files", |folder| {
        let block = format!(r#"{}"}},{{"type":"text","text":""#, ESCAPED.repeat(20_000));
        folder.write(6, |file| blocks(blocks(file)), &block, &[LONGEST; 2])?;
        folder.write(7, |file| blocks(blocks(file)), &block, &[LONGEST; 2])
    }),
    ("a 64 MiB line of 2 million blocks", |folder| {
        folder.write(8, blocks, r#"a word"},{"type":"text","text":""#, &[LONGEST])
    }),
    ("a 64 MiB picture", |folder| {
        let picture = json!({"type": "image", "source": {"media_type": "image/png", "data": GAP}});
        let line = json!({"type": "user", "message": {"content": [picture]}});
        folder.write(9, |file| file.line(line), "QUJD", &[LONGEST])
    }),
    ("100 spilled results of 1 GB", |folder| {
        let mut transcript = Transcript::claude(&uuid(10));
        let spill = folder.0.join(transcript.path()).with_extension("").join("tool-results/out.txt");
        fs::create_dir_all(spill.with_file_name(""))?;
        // Sparse, past its head.
        fs::write(&spill, "plain words ".repeat(100_000))?;
        File::options().write(true).open(&spill)?.set_len(1_000_000_000)?;
        for _ in 0..100 {
            transcript.shell("make", "<persisted-output>\nFull output saved to: out.txt\n", 0);
        }
        folder.fill(&mut transcript, b" ", &[])
    }),
    ("100,000 short lines without a time", |folder| {
        let line = r#"{"type":"user","message":{"content":"FILLER"}}"#;
        let joint = "hello\"}}\n{\"type\":\"user\",\"message\":{\"content\":\"";
        folder.write(11, |file| file.line(line), joint, &[100_000 * joint.len()])
    }),
];

pub fn measure() -> anyhow::Result<()> {
    let hub = TestHub::start();
    for (what, write) in CASES {
        let laptop = hub.machine("laptop");
        write(&Folder(&laptop.home()))?;
        let push = Push::run(&laptop)?;
        let whole = disk_bytes_without(&laptop.home(), &["tool-results"]);
        ensure!(push.count("bytes_read") == whole && push.count("rows_added") > 0, "{what}: {}", push.summary);
        push.report_memory(what);
    }
    Ok(())
}

pub fn write_all(laptop: &Machine) -> io::Result<()> {
    CASES.iter().try_for_each(|(_, write)| write(&Folder(&laptop.home())))
}

fn blocks(file: &mut Transcript) -> &mut Transcript {
    let uuid = format!("blocks-{}", file.lines.len());
    file.line(json!({"type": "user", "uuid": uuid, "message": {"content": [{"type": "text", "text": GAP}]}}))
}

/// A home folder.
struct Folder<'a>(&'a Path);

impl Folder<'_> {
    fn write(
        &self,
        session: u32,
        build: impl FnOnce(&mut Transcript) -> &mut Transcript,
        filler: &str,
        lengths: &[usize],
    ) -> io::Result<()> {
        self.fill(build(&mut Transcript::claude(&uuid(session))), filler.as_bytes(), lengths)
    }

    /// Writes `filler` into each gap as often as fits that gap's length.
    fn fill(&self, transcript: &mut Transcript, filler: &[u8], lengths: &[usize]) -> io::Result<()> {
        let path = self.0.join(transcript.path());
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = BufWriter::new(File::create(path)?);
        let text = transcript.assistant("the end").jsonl();
        assert_eq!(text.matches(GAP).count(), lengths.len());
        for (piece, length) in text.split(GAP).zip(lengths.iter().chain([&0])) {
            file.write_all(piece.as_bytes())?;
            (0..length / filler.len()).try_for_each(|_| file.write_all(filler))?;
        }
        file.flush()
    }
}
