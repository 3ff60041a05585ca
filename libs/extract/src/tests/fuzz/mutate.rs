//! Changes valid records: in their structure, which reaches the readers, and in their bytes, which reaches the repairs.
//!
//! The tests of `relic-harness` include this file too.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;
use relic_proto::limits::{FILES_PER_ROW, NAME_BYTES, PATH_BYTES};
use serde_json::{Value, json};

use super::Extracted;

const AWKWARD_TEXT: [&str; 24] = [
    "\0", "\n", "\r\n", " ", "é", "ก", "😀", "\u{2028}", "\u{feff}", "\u{a0}", "\x1b[", "\\", "\"", "'", "<", ">",
    "</", "..", "/", "$(", "<<", "\\ud83d", "{\"", "-",
];
const AWKWARD_BYTES: [&[u8]; 18] = [
    b"\0",
    b"\n",
    b"\r",
    b"\xff",
    b"\xff\xfe",
    b"\xe0\xb8",
    b"\xef\xbb\xbf",
    b"\\ud83d",
    b"\\udc00",
    b"\\u0000",
    b"\\u",
    b"\\",
    b"\"",
    b"{",
    b"}",
    b"[",
    b",",
    b"e999",
];

pub struct Mutator {
    /// The string literals of this crate, so that each key, tag and prefix that a reader knows gets tried.
    words: Vec<String>,
}

impl Mutator {
    pub fn new() -> Self {
        let (mut words, mut paths) = (Vec::new(), vec![Path::new(env!("CARGO_MANIFEST_DIR")).join("src")]);
        while let Some(path) = paths.pop() {
            if path.is_dir() && !path.ends_with("tests") {
                paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                let source = fs::read_to_string(path).unwrap();
                let literals = source.lines().flat_map(|line| line.split('"').skip(1).step_by(2));
                words.extend(literals.map(|literal| literal.replace("\\n", "\n")));
            }
        }
        words.sort();
        words.dedup();
        Self { words }
    }

    fn word(&self, random: &mut Rng) -> String {
        random.choice(&self.words).unwrap().clone()
    }

    /// Changes one place in `value`, perhaps to a part of `donor`.
    pub fn change_value(&self, value: &mut Value, donor: &Value, random: &mut Rng) {
        let goes_deeper = random.u8(..8) > 0;
        match value {
            Value::Object(fields) if goes_deeper && !fields.is_empty() => {
                // The content is in the larger fields.
                let nested = fields.values().position(|field| field.is_object() || field.is_array());
                let at = nested.filter(|_| random.bool()).unwrap_or_else(|| random.usize(..fields.len()));
                self.change_value(fields.values_mut().nth(at).unwrap(), donor, random);
            }
            Value::Array(items) if goes_deeper && !items.is_empty() => {
                let at = random.usize(..items.len());
                self.change_value(&mut items[at], donor, random);
            }
            Value::String(text) if goes_deeper => match serde_json::from_str::<Value>(text) {
                Ok(mut inner) if inner.is_object() && random.bool() => {
                    self.change_value(&mut inner, donor, random);
                    *text = inner.to_string();
                }
                _ => self.change_text(text, random),
            },
            Value::Object(fields) if random.bool() => {
                fields.insert(self.word(random), self.any_value(donor, random));
            }
            Value::Array(items) if random.bool() => {
                let count = random.usize(..300).min(30_000 / json!(items).to_string().len());
                *items = items.iter().cycle().take(count).cloned().collect();
            }
            _ => *value = self.any_value(donor, random),
        }
    }

    fn any_value(&self, mut donor: &Value, random: &mut Rng) -> Value {
        match random.u8(..8) {
            0 => random.choice([json!(null), json!(true), json!(""), json!([]), json!({})]).unwrap(),
            1 | 2 => random
                .choice([
                    json!(0),
                    json!(-1),
                    json!(0.5),
                    json!(1e300),
                    json!(u64::MAX),
                    json!(i64::MAX),
                    json!(i64::MIN),
                ])
                .unwrap(),
            3 => (0..random.usize(..140)).fold(json!("deep"), |inner, _| json!([inner])),
            4 => self.word(random).into(),
            _ => loop {
                let parts: Vec<_> = match donor {
                    Value::Object(fields) => fields.values().collect(),
                    Value::Array(items) => items.iter().collect(),
                    _ => Vec::new(),
                };
                match random.choice(parts).filter(|_| random.u8(..4) > 0) {
                    Some(part) => donor = part,
                    None => break donor.clone(),
                }
            },
        }
    }

    pub fn change_text(&self, text: &mut String, random: &mut Rng) {
        let start = text.floor_char_boundary(if random.u8(..4) == 0 { 0 } else { random.usize(..=text.len()) });
        let end = text.floor_char_boundary(start + random.usize(..12));
        let awkward = random.choice(AWKWARD_TEXT).unwrap();
        match random.u8(..12) {
            0 => text.truncate(start),
            1 => text.replace_range(start..end, ""),
            2 => *text = self.word(random),
            3 => text.insert_str(start, &self.word(random)),
            4 => *text = format!("<{0}>{1}</{0}>{2}", self.word(random), &text[..start], &text[start..]),
            5 => text.insert_str(start, &text[start..end].repeat(1 << random.u8(..10))),
            6 => text.insert_str(start, &awkward.repeat(1 << random.u8(..13))),
            7 => text.replace_range(start..text.ceil_char_boundary(start + awkward.len()), awkward),
            _ => text.insert_str(start, awkward),
        }
    }
}

pub fn change_bytes(bytes: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=bytes.len());
    let end = bytes.len().min(start + random.usize(..40));
    match random.u8(..6) {
        0 => drop(bytes.drain(start..end)),
        1 => drop(bytes.splice(start..start, bytes[start..end].to_vec())),
        2 if start < end => bytes[start] ^= 1 << random.u8(..8),
        // A record is cut short, or joined to the next.
        3 => {
            let line_end = memchr::memchr(b'\n', &bytes[start..]).map_or(bytes.len(), |length| start + length + 1);
            bytes.drain(if random.bool() { start } else { line_end.saturating_sub(1) }..line_end);
        }
        _ => drop(bytes.splice(start..start, random.choice(AWKWARD_BYTES).unwrap().iter().copied())),
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a whole number")))
}

/// Each round has a seed of its own, so that it can be run alone.
pub fn fuzz(round: impl Fn(&Mutator, &mut Rng)) {
    let (mutator, first) = (Mutator::new(), setting("RELIC_FUZZ_SEED", 0));
    for seed in (0..setting("RELIC_FUZZ_ROUNDS", 50)).map(|round| first.wrapping_add(round)) {
        let outcome = catch_unwind(AssertUnwindSafe(|| round(&mutator, &mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "to repeat this, set RELIC_FUZZ_SEED={seed} RELIC_FUZZ_ROUNDS=1");
    }
}

/// Some of the lines of `valid`, mostly in their order, and changed.
pub fn records(valid: &str, mutator: &Mutator, random: &mut Rng) -> Vec<Value> {
    let lines: Vec<_> = valid.lines().cycle().take(valid.lines().count().max(30)).collect();
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    let mut records = Vec::new();
    for line in &lines[random.usize(..lines.len()) * random.usize(..2)..] {
        let other = random.choice(&lines).unwrap();
        let mut record = match random.u8(..8) {
            0..4 => continue,
            4 => parse(other),
            _ => parse(line),
        };
        for _ in 0..random.u8(..4) {
            mutator.change_value(&mut record, &parse(other), random);
        }
        records.push(record);
    }
    records
}

pub fn damaged(mut bytes: Vec<u8>, random: &mut Rng) -> Vec<u8> {
    for _ in 0..random.u8(..8).saturating_sub(3) {
        change_bytes(&mut bytes, random);
    }
    bytes
}

/// What the hub needs of anything that it is sent.
pub fn check_fit(extracted: &Extracted) {
    let fits = |text: &String, limit: usize| assert!(text.len() <= limit && !text.contains('\0'), "{text:?}");
    // Subagents' rows may lie between their parent's.
    let in_order = extracted.sessions.iter().filter(|part| extracted.sessions.len() == 1 || part.parent.is_none());
    let seqs: Vec<_> = in_order.flat_map(|part| &part.rows).map(|row| row.seq).collect();
    assert!(seqs.is_sorted_by(|left, right| left < right) && seqs.last() < Some(&(1 << 53)));
    extracted.remote.iter().for_each(|remote| fits(remote, PATH_BYTES));
    for part in &extracted.sessions {
        assert!(!part.id.is_empty());
        let names = [&part.parent, &part.forked_from, &part.branch].into_iter().flatten().chain([&part.id]);
        names
            .chain(part.spawned.iter().flat_map(|(child, call)| [child, call]))
            .for_each(|name| fits(name, NAME_BYTES));
        part.cwd.iter().for_each(|path| fits(path, PATH_BYTES));
        for row in &part.rows {
            assert!(!row.text.contains('\0') && row.files.len() <= FILES_PER_ROW, "{row:?}");
            assert!(row.timestamp.as_second() > 0 && row.timestamp.subsec_nanosecond() % 1000 == 0, "{row:?}");
            let names = [&row.label, &row.tool, &row.call_id, &row.model, &row.uuid, &row.parent_uuid];
            names.into_iter().flatten().for_each(|name| fits(name, NAME_BYTES));
            row.files.iter().for_each(|path| fits(path, PATH_BYTES));
        }
        for reply in &part.replies {
            reply.model.iter().for_each(|name| fits(name, NAME_BYTES));
            let counts = [reply.input, reply.output, reply.cache_read, reply.cache_write_5m, reply.cache_write_1h];
            assert!(counts.iter().all(|count| *count < 1 << 53), "{reply:?}");
        }
    }
}
