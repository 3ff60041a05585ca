//! Passwords in short flags, which mean something else to other programs, and in SQL.

use std::ops::Range;

use crate::judge::is_placeholder;
use crate::scan::Hit;
use crate::text::{at, before, contains, is_bare, quote_end, quoted, run_end, skip_padding};

const MAX_COMMAND_BYTES: usize = 400;

pub(crate) fn find(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if hit.keyword == "identified by" {
        return quoted(text, skip_padding(text, hit.end)).filter(|range| !is_placeholder(&text[range.clone()]));
    }
    if &text[hit.start..hit.end] != hit.keyword.as_bytes() {
        return None;
    }
    let is_attached = at(text, hit.end) != b' ';
    let command = command_before(text, hit.start);
    let runs = |programs: &[&str]| programs.iter().any(|program| contains(command, program));
    let range = match hit.keyword {
        " -p" if is_attached && runs(&["mysql", "mariadb"]) => argument(hit)?,
        " -p" if command.ends_with(b"sshpass") || runs(&["docker login", "podman login", "az login"]) => argument(hit)?,
        " -p" if runs(&["mongosh ", "mongodump ", "mongorestore ", "registry login"]) => argument(hit)?,
        " -a " if runs(&["redis-cli", "valkey-cli"]) => argument(hit)?,
        " -u" | " --user" | " --proxy-user" if runs(&["curl"]) => {
            let pair = argument(hit)?;
            pair.start + memchr::memchr(b':', &text[pair.clone()])? + 1..pair.end
        }
        _ => return None,
    };
    // `mysql -p3306:3306` in a container's command line is a port.
    let value = &text[range.clone()];
    let is_ports = value.contains(&b':') && value.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte));
    (!is_placeholder(value) && !is_ports && !value.starts_with(b"-")).then_some(range)
}

/// The command so far: back to a pipe, `&&`, or a line break that no backslash continues.
fn command_before(text: &[u8], end: usize) -> &[u8] {
    let window = before(text, end, MAX_COMMAND_BYTES);
    let last_break = memchr::memrchr3_iter(b'\n', b'|', b'&', window).find(|&index| match window[index] {
        b'\n' => !window[..index].trim_ascii_end().ends_with(b"\\"),
        _ => at(window, index + 1) == b' ',
    });
    &window[last_break.map_or(0, |index| index + 1)..]
}

fn argument(hit: &Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let start = skip_padding(text, hit.end + usize::from(at(text, hit.end) == b'='));
    if quote_end(text, start).is_some() {
        return quoted(text, start);
    }
    Some(start..run_end(text, start, usize::MAX, is_bare))
}
