use unicode_segmentation::UnicodeSegmentation;

use super::*;

/// The snippet with its highlights in brackets.
fn marked(query: &str, text: &str, max_chars: usize) -> String {
    let snippet = Query::parse(query, &[]).snippet(text, max_chars);
    let mut characters: Vec<char> = snippet.text.chars().collect();
    for &[start, end] in snippet.highlights.iter().rev() {
        characters.insert(end, ']');
        characters.insert(start, '[');
    }
    characters.into_iter().collect()
}

#[test]
fn shows_plain_text_with_the_matches_marked() {
    assert_eq!(marked("fail", " \x1b[31mtests\x1b[0m\n\t FAILED\0\u{202e}!", 80), "tests [FAILED] !");
    assert_eq!(marked("invoice not:header", "parseInvoiceHeader", 80), "parse[Invoice]Header");
    assert_eq!(marked("ฐานข้อมูล", "ย้ายฐานข้อมูลใหม่", 80), "ย้าย[ฐานข้อมูล]ใหม่");
    assert_eq!(marked("ตา", "ตาราง ตา", 80), "ตาราง [ตา]");
    assert_eq!(marked("数据库", "迁移数据库到", 80), "迁移[数据库]到");
    assert_eq!(marked("absent", "one two three four", 12), "one two…");
}

#[test]
fn picks_the_window_with_the_most_of_the_query() {
    let filler = "pool and so on ".repeat(3000);
    let text = format!("{filler}then the connection pool ran dry for good {filler}");
    assert_eq!(marked("connection pool", &text, 36), "…the [connection] [pool] ran dry for…");
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_snippet_is_plain_whole_and_within_bounds(
        text in awkward_text(80), query in awkward_text(6), max_chars in 0..60_usize
    ) {
        let query = Query::parse(&query, &[]);
        let snippet = query.snippet(&text, max_chars);
        let length = snippet.text.chars().count();
        prop_assert!(length <= max_chars);
        prop_assert!(!snippet.text.contains(char::is_control) && !snippet.text.contains("  "));
        let edges = snippet.highlights.concat();
        prop_assert!(edges.is_sorted_by(|left, right| left < right) && edges.iter().all(|&edge| edge <= length));

        let line = query.snippet(&text, usize::MAX).text;
        let shown = snippet.text.trim_matches('…');
        let boundaries: Vec<_> = line.grapheme_indices(true).map(|(start, _)| start).chain([line.len()]).collect();
        let is_whole = |&start: &usize| line[start..].starts_with(shown) && boundaries.contains(&(start + shown.len()));
        prop_assert!(boundaries.iter().any(is_whole));
    }
}
