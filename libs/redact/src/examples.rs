//! Made-up secrets for tests. They are generated, so that no key-shaped literal sits in the source.

use crate::rules;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Example {
    pub kind: &'static str,
    /// Gives exactly one finding, of this kind.
    pub text: String,
    /// The part of `text` that must not survive. No two examples share one.
    pub secret: String,
}

/// One example for each built-in rule, the same on every call.
pub fn examples() -> Vec<Example> {
    rules::all()
        .zip(1..)
        .map(|(rule, seed)| {
            let marked = expand(rule.example, seed);
            let secret = marked.split(['«', '»']).nth(1).expect("every example marks its secret").to_owned();
            Example { kind: rule.kind, text: marked.replace(['«', '»'], ""), secret }
        })
        .collect()
}

/// Fills `{a20}` with 20 letters and digits; `h` is for hex, `u` for capitals and digits, `d` for digits.
pub(crate) fn expand(template: &str, mut seed: u64) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let Some((alphabet, length, rest)) = parse_slot(piece) else {
            text.extend(["{", piece]);
            continue;
        };
        for _ in 0..length {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            text.push(char::from(alphabet[(seed >> 33) as usize % alphabet.len()]));
        }
        text.push_str(rest);
    }
    text
}

fn parse_slot(piece: &str) -> Option<(&'static [u8], usize, &str)> {
    const CHARACTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789abcdefghijklmnopqrstuvwxyz";
    let (slot, rest) = piece.split_once('}')?;
    let (name, length) = slot.split_at_checked(1)?;
    let alphabet = match name {
        "a" => CHARACTERS,
        "u" => &CHARACTERS[..36],
        "d" => &CHARACTERS[26..36],
        "h" => &CHARACTERS[26..42],
        _ => return None,
    };
    Some((alphabet, length.parse().ok()?, rest))
}
