//! Removes what a terminal would obey rather than show.

use std::fmt::Write;

use relic_proto::ansi::Sequence;
use relic_proto::shell::is_hazard;

/// `text` without escape sequences, control characters and bidi controls. Line feeds and tabs stay.
pub fn clean(text: &str) -> String {
    visible(text).map(|(_, character)| character).collect()
}

/// [`clean`], on one line: each run of white space becomes one space.
pub fn clean_line(text: &str) -> String {
    clean(text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The characters that [`clean`] keeps, each with its code-point position in `text`.
pub fn visible(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut sequence_end = 0;
    text.char_indices().enumerate().filter_map(move |(position, (at, character))| match character {
        _ if at < sequence_end => None,
        '\x1b' => {
            // An unfinished sequence hides nothing: without its escape it is plain text.
            let sequence = Sequence::opening(&text[at..]);
            sequence_end = at + if sequence.is_finished { sequence.text.len() } else { 1 };
            None
        }
        '\r' if text[at..].starts_with("\r\n") => None,
        '\r' | '\u{2028}' | '\u{2029}' => Some((position, '\n')),
        '\n' | '\t' => Some((position, character)),
        _ => (!is_hazard(character)).then_some((position, character)),
    })
}

/// Writes the hazards that JSON allows raw as `\u` escapes. Compact JSON has them only in strings, so the value stays.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len() + 1);
    for character in json.chars() {
        if is_hazard(character) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sequences_go_and_text_stays() {
        for (raw, shown) in [
            ("\x1b[1;31mred\x1b[0m", "red"),
            ("a\x1b]0;title\x07b", "ab"),
            ("\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\", "link"),
            ("a\x1b(Bb\x1bcc", "abc"),
            ("a\x1b]never ends\nb", "a]never ends\nb"),
            ("cut \x1b[3", "cut [3"),
            ("a\x1b", "a"),
            ("a\u{9b}2Jb\x08\0\x7f", "a2Jb"),
            ("safe\u{202e}txt.exe\u{2066}", "safetxt.exe"),
            ("10%\r20%\r\n\tdone", "10%\n20%\n\tdone"),
            ("น้ำ 数据 👩‍💻", "น้ำ 数据 👩‍💻"),
        ] {
            assert_eq!(clean(raw), shown, "{raw:?}");
        }
        assert_eq!(clean_line(" a\n\n b\t\x1b[0m"), "a b");
    }

    #[test]
    fn json_keeps_its_value() {
        let text = "a\x1b\u{9b}\u{202e}ก\x7f";
        let escaped = escape_json(&serde_json::to_string(text).unwrap());
        assert_eq!(escaped, r#""a\u001b\u009b\u202eก\u007f""#);
        assert_eq!(serde_json::from_str::<String>(&escaped).unwrap(), text);
    }
}
