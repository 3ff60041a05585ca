//! Takes the middle out of very long JSON strings, and the end off very long lists, while their line is being read.
//!
//! A row keeps only the ends of such a string, and whole it would be copied several times on the way there. The place
//! of the cut is a seam, which [`close_seams`] removes after redaction. Lengths count decoded bytes, so the cut does
//! not depend on how a writer spells its characters.

use std::ops::Range;

use relic_proto::limits;

/// A noncharacter, which no text should hold.
const SEAM_MARK: &str = "\u{fdd0}";
/// Longer than any secret that a seam may have divided.
const MARGIN_BYTES: usize = 16 << 10;
/// A string is read in stretches of this length, and keeps its first, its last whole one, and the rest.
const STRETCH_BYTES: usize = limits::TEXT_BYTES / 2 + 4 * MARGIN_BYTES;
/// How far a stretch runs on to end at a space, which cannot divide an escape of JSON inside the string.
const SLACK_BYTES: usize = 1 << 10;
/// No shorter line has anything to take out.
pub const LONG_BYTES: usize = 3 * STRETCH_BYTES;
/// A list takes no item past this length, which is more than the parser would keep of it.
const LIST_BYTES: usize = 9 << 20;
const NESTED_LISTS: usize = 64;
/// The item that stands for the dropped end of a list.
pub const LIST_END: &str = "\u{fdd0}0\u{fdd0}";

/// Stands where bytes were taken out of a text before redaction could see them.
pub fn seam(left_out: u64) -> String {
    format!("{SEAM_MARK}{left_out}{SEAM_MARK}")
}

/// The first seam, and how many bytes it stands for.
pub fn find_seam(text: &str) -> Option<(Range<usize>, u64)> {
    memchr::memchr_iter(SEAM_MARK.as_bytes()[0], text.as_bytes()).find_map(|start| {
        let (digits, _) = text[start..].strip_prefix(SEAM_MARK)?.split_once(SEAM_MARK)?;
        Some((start..start + digits.len() + 2 * SEAM_MARK.len(), digits.parse().ok()?))
    })
}

/// Drops what lies near each seam, where half of a secret may have escaped its rule.
pub fn close_seams(text: &mut String) {
    let (mut closed, mut rest) = (String::new(), text.as_str());
    let mut margin_end = 0;
    while let Some((seam, _)) = find_seam(rest) {
        let margin_start = rest.floor_char_boundary(seam.start.saturating_sub(MARGIN_BYTES));
        closed.extend([&rest[margin_end.min(margin_start)..margin_start], "\n[…]\n"]);
        rest = &rest[seam.end..];
        margin_end = rest.ceil_char_boundary(MARGIN_BYTES);
    }
    if !closed.is_empty() {
        *text = closed + &rest[margin_end..];
    }
}

#[derive(Default)]
pub struct Abridger {
    scanned: usize,
    string: Option<OpenString>,
    depth: usize,
    /// The depth and start of each open list.
    lists: Vec<(usize, usize)>,
    /// Where the dropped end of the innermost of them begins.
    dropping_from: Option<usize>,
}

#[derive(Default)]
struct OpenString {
    /// Of the stretch that is being read.
    length: usize,
    head_end: Option<usize>,
    /// The last whole stretch after the head: where it ends, and its length.
    previous: Option<(usize, usize)>,
    left_out: u64,
}

impl Abridger {
    /// Call it whenever `line` has grown. The result does not depend on the sizes of the additions.
    pub fn shorten(&mut self, line: &mut Vec<u8>) {
        self.scan(line);
        if let Some(from) = self.dropping_from {
            line.drain(from..self.scanned);
            self.scanned = from;
            self.string = self.string.take().map(|_| OpenString::default());
        }
    }

    fn scan(&mut self, line: &mut Vec<u8>) {
        while let rest @ [first, ..] = &line[self.scanned..] {
            let Some(string) = &mut self.string else {
                let byte = *first;
                self.pass_outside_string(byte, line);
                continue;
            };
            if *first == b'"' {
                (self.scanned, self.string) = (self.scanned + 1, None);
                continue;
            }
            let Some(step) = Step::over(rest, STRETCH_BYTES.saturating_sub(string.length)) else { return };
            let ends_stretch = match string.length.checked_sub(STRETCH_BYTES).map(|past| past / SLACK_BYTES) {
                None => false,
                Some(0) => *first == b' ',
                Some(1) => step.starts_character,
                Some(_) => true,
            };
            if ends_stretch {
                self.scanned = string.end_stretch(line, self.scanned);
            } else {
                self.scanned += step.written;
                string.length += step.decoded;
            }
        }
    }

    fn pass_outside_string(&mut self, byte: u8, line: &mut Vec<u8>) {
        let list_start = || self.lists.last().filter(|(depth, _)| *depth == self.depth).map(|(_, start)| *start);
        match byte {
            b'"' => self.string = Some(OpenString::default()),
            b',' if list_start().is_some_and(|start| self.scanned - start > LIST_BYTES) => {
                self.dropping_from.get_or_insert(self.scanned);
            }
            b'[' | b'{' => {
                self.depth += 1;
                if byte == b'[' && self.dropping_from.is_none() && self.lists.len() < NESTED_LISTS {
                    self.lists.push((self.depth, self.scanned));
                }
            }
            b']' | b'}' => {
                if self.lists.pop_if(|(depth, _)| *depth == self.depth).is_some()
                    && let Some(from) = self.dropping_from.take()
                {
                    let end = format!(",\"{LIST_END}\"");
                    line.splice(from..self.scanned, end.bytes());
                    self.scanned = from + end.len();
                }
                self.depth = self.depth.saturating_sub(1);
            }
            _ => {}
        }
        self.scanned += 1;
    }
}

impl OpenString {
    /// Returns where `end` has moved to.
    fn end_stretch(&mut self, line: &mut Vec<u8>, mut end: usize) -> usize {
        let length = std::mem::take(&mut self.length);
        let Some(head_end) = self.head_end else { return *self.head_end.insert(end) };
        if let Some((previous_end, previous_length)) = self.previous {
            self.left_out += previous_length as u64;
            let seam = seam(self.left_out);
            line[head_end..][..seam.len()].copy_from_slice(seam.as_bytes());
            end -= line.drain(head_end + seam.len()..previous_end).len();
        }
        self.previous = Some((end, length));
        end
    }
}

/// One escape, or a run of plain bytes.
struct Step {
    written: usize,
    decoded: usize,
    starts_character: bool,
}

impl Step {
    /// A run is at most `room` long, but never empty. `None` when `rest` ends inside an escape.
    fn over(rest: &[u8], room: usize) -> Option<Self> {
        let (written, decoded, starts_character) = match rest {
            [] | [b'\\'] => return None,
            [b'\\', b'u', digits @ ..] => {
                let digits = str::from_utf8(digits.get(..4)?).unwrap_or_default();
                match u32::from_str_radix(digits, 16) {
                    // Each half of a surrogate pair counts for half of its four bytes.
                    Ok(unit) => (6, char::from_u32(unit).map_or(2, char::len_utf8), !(0xdc00..=0xdfff).contains(&unit)),
                    Err(_) => (2, 1, true),
                }
            }
            [b'\\', ..] => (2, 1, true),
            [first, ..] => {
                let run = &rest[..room.clamp(1, rest.len())];
                let length = memchr::memchr2(b'"', b'\\', run).unwrap_or(run.len());
                (length, length, first & 0xc0 != 0x80)
            }
        };
        Some(Self { written, decoded, starts_character })
    }
}
