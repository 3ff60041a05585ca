//! Word boundaries from ICU's dictionaries.

use std::ops::Range;
use std::sync::LazyLock;

use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};

static SEGMENTER: LazyLock<WordSegmenterBorrowed<'static>> =
    LazyLock::new(|| WordSegmenter::new_dictionary(Default::default()));

/// The segmenter gets a long run in pieces, which bounds its work for each word.
const WINDOW_BYTES: usize = 768;
/// How far a second attempt looks: 16 Thai characters.
const RETRY_BYTES: usize = 48;
const THAI_CHARACTER_BYTES: usize = 3;

/// The byte at which each word of `run` ends.
pub fn word_ends(run: &str) -> Vec<usize> {
    let mut ends = Vec::new();
    let mut start = 0;
    while start < run.len() {
        let window = start..run.floor_char_boundary(start + WINDOW_BYTES);
        let mut found = segment(run, window.clone());
        mend_thai(run, start, &mut found);
        // The window may end inside a word, so its last words are left to the next.
        if window.end < run.len() {
            found.truncate(1 + found.partition_point(|&end| end < start + WINDOW_BYTES * 3 / 4));
        }
        ends.extend(found);
        start = ends.last().copied().unwrap_or(run.len());
    }
    ends
}

/// The ends of the words in `run[bytes]`, the last of which is `bytes.end`.
fn segment(run: &str, bytes: Range<usize>) -> Vec<usize> {
    let boundaries = SEGMENTER.segment_str(&run[bytes.clone()]).map(|boundary| bytes.start + boundary);
    boundaries.filter(|&end| bytes.start < end && end < bytes.end).chain([bytes.end]).collect()
}

/// ICU takes the longest word and never looks back, so ตา|ของ comes out as ตาขอ|ง. Where it leaves such a scrap,
/// this tries a shorter word.
fn mend_thai(run: &str, mut start: usize, ends: &mut Vec<usize>) {
    let mut index = 0;
    while index + 1 < ends.len() {
        if is_thai_scrap(&run[ends[index]..ends[index + 1]])
            && let Some(better) = shorter_start(run, start, &ends[index..])
        {
            let replaced = ends[index..].partition_point(|end| Some(end) <= better.last());
            ends.splice(index..index + replaced, better);
        }
        start = ends[index];
        index += 1;
    }
}

/// Word ends that begin with a shorter word at `start`, leave no scrap, and rejoin `ends` past its first.
fn shorter_start(run: &str, start: usize, ends: &[usize]) -> Option<Vec<usize>> {
    let cuts = (start + 2 * THAI_CHARACTER_BYTES..ends[0].min(start + RETRY_BYTES)).rev();
    cuts.filter(|&cut| run.is_char_boundary(cut) && !run[cut..].starts_with(is_thai_dependent)).find_map(|cut| {
        if run[..cut].ends_with(is_thai_leading_vowel) || segment(run, start..cut).len() > 1 {
            return None;
        }
        let mut better = vec![cut];
        for end in segment(run, cut..run.floor_char_boundary(cut + RETRY_BYTES)) {
            if is_thai_scrap(&run[*better.last()?..end]) {
                return None;
            }
            better.push(end);
            if ends[1..].binary_search(&end).is_ok() {
                return Some(better);
            }
        }
        None
    })
}

fn is_thai_scrap(word: &str) -> bool {
    word.starts_with(is_thai_dependent)
        || word.ends_with(is_thai_leading_vowel)
        || (word.len() == THAI_CHARACTER_BYTES && word.starts_with(is_thai))
}

fn is_thai(character: char) -> bool {
    ('\u{e01}'..='\u{e4e}').contains(&character)
}

/// A vowel or mark that follows a consonant, and so begins no word.
fn is_thai_dependent(character: char) -> bool {
    matches!(character, '\u{e30}'..='\u{e3a}' | '\u{e45}' | '\u{e47}'..='\u{e4e}')
}

fn is_thai_leading_vowel(character: char) -> bool {
    ('เ'..='ไ').contains(&character)
}
