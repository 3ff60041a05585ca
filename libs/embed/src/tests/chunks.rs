use std::ops::Range;

use crate::MAX_CHUNKS;
use crate::chunk::{Chunking, guess_tokens};

#[test]
fn chunks_overlap_and_reach_the_end() {
    let cut = |text: &'static str| -> Vec<&str> {
        Chunking { length: 4, overlap: 1 }.cut(text, guess_tokens).into_iter().map(|range| &text[range]).collect()
    };
    assert_eq!(cut(" \n\u{3000}"), [""; 0]);
    assert_eq!(cut("\n a b c d \n"), ["a b c d"]);
    assert_eq!(cut("a b c d e f g h"), ["a b c d", "d e f g", "g h"]);
    assert_eq!(cut("迁移失败了因为索引是在"), ["迁移失败了因为索", "为索引是在"]);
}

#[test]
fn an_endpoints_chunks_are_sound() {
    check_on_hard_texts(crate::endpoint::chunks);
}

/// Chunks leave no gap, and a huge text is not read to its end.
pub fn check_on_hard_texts(chunks: impl Fn(&str) -> Vec<Range<usize>>) {
    for unit in ["word ", "a", "ดัชนี", "索引，", "🦀x", "e\u{301}ﬁ① ", "\u{0}\u{200b}b ", "<s> "] {
        for bytes in [10, 3000, 1 << 20] {
            let text = format!("\n {}", unit.repeat(bytes / unit.len() + 1));
            let chunks = chunks(&text);
            assert!((1..=MAX_CHUNKS).contains(&chunks.len()), "{unit:?}: {} chunks", chunks.len());
            let mut covered = 0;
            for chunk in chunks {
                assert!(!text[chunk.clone()].trim().is_empty());
                assert!(text[covered.min(chunk.start)..chunk.start].trim().is_empty(), "{unit:?}: a gap");
                covered = chunk.end;
            }
            assert!(if bytes <= 3000 { covered == text.trim_end().len() } else { covered < 1 << 17 }, "{unit:?}");
        }
    }
}
