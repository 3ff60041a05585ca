//! Real transcripts, with token totals that were worked out independently.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::*;

fn transcripts(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let paths = paths.into_iter().flat_map(|path| if path.is_dir() { transcripts(&path) } else { vec![path] });
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl")).collect()
}

#[test]
fn the_samples_give_their_known_usage_whole_or_in_pieces() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    let Ok(expected) = fs::read(samples.join("usage.json")) else {
        assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "{} is missing", samples.display());
        return eprintln!("skipped: {} is missing", samples.display());
    };
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let home = tempfile::tempdir().unwrap();
    let unpack = Command::new("tar").arg("-xf").arg(samples.join("home.tar.xz")).current_dir(&home).status();
    assert!(unpack.unwrap().success());

    for harness in ["claude", "codex"] {
        let mut parts = Vec::new();
        for (index, path) in transcripts(&home.path().join(format!("home/.{harness}"))).iter().enumerate() {
            let bytes = fs::read(path).unwrap();
            let format = Format::sniff(path.to_str().unwrap(), &bytes).unwrap();
            if index % 8 == 0 {
                pieces::check_pieces(&format, &bytes, &mut fastrand::Rng::with_seed(index as u64));
            }
            let extracted = extract(format, &bytes);
            assert!(extracted.problems.iter().all(|it| !it.message.contains("unknown")), "{:?}", extracted.problems);
            parts.extend(extracted.sessions);
        }
        let known =
            ["input", "output", "cache_read", "cache_write"].map(|key| expected[harness][key].as_u64().unwrap());
        assert_eq!(totals(&parts), known, "{harness}");
    }
}
