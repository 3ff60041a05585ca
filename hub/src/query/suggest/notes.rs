//! Auto memory that has stayed the same, and that the project's instruction files lack.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use relic_proto::api::{Excerpt, MemoryFile, StableNote};
use relic_proto::memory::MemoryScope;

use crate::auth::access::Access;
use crate::error::Result;
use crate::query::memory::shelf;
use crate::query::read::Params;

/// Characters in a shingle. Shingles need no word breaks, so they serve Thai and Chinese too.
const SHINGLE: usize = 6;
/// A note is there already when the instruction files hold this share of its shingles.
const HELD: f64 = 0.7;

pub async fn stable(access: &Access, params: &Params, stable_by: Timestamp) -> Result<Vec<StableNote>> {
    let files = shelf(access, params)?.files(&[]).await?;
    let by_current_copy: HashMap<i64, &MemoryFile> =
        files.iter().filter_map(|file| Some((file.current.as_ref()?.copy.signed(), file))).collect();
    let sections = access.sections(by_current_copy.keys().copied().collect()).await?;

    let (mut known, mut notes) = (HashSet::new(), Vec::new());
    for Excerpt { row, timestamp: unchanged_since, text } in sections {
        let file = by_current_copy[&row.session.signed()];
        if file.scope != MemoryScope::Auto {
            known.extend(shingles(&text));
        } else if unchanged_since <= stable_by {
            let text = without_front_matter(&text).to_owned();
            notes.push(StableNote { file: file.id, path: file.path.clone(), row, text, unchanged_since });
        }
    }
    notes.retain(|note| {
        let prose = note.text.lines().filter(|line| !is_heading_or_pointer(line)).collect::<Vec<_>>().join("\n");
        let own = shingles(&prose);
        let is_new = (own.intersection(&known).count() as f64) < HELD * own.len() as f64;
        if is_new {
            known.extend(own);
        }
        is_new
    });
    Ok(notes)
}

fn without_front_matter(text: &str) -> &str {
    text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).map_or(text, |(_, body)| body.trim())
}

/// `MEMORY.md` is mostly an index of the other files.
fn is_heading_or_pointer(line: &str) -> bool {
    line.starts_with('#') || line.trim_start_matches(['-', '*', ' ']).starts_with('[') && line.contains(".md)")
}

fn shingles(text: &str) -> HashSet<[char; SHINGLE]> {
    let letters: Vec<char> = text.to_lowercase().chars().filter(|letter| letter.is_alphanumeric()).collect();
    letters.array_windows().copied().collect()
}
