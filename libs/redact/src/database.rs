//! Passwords in SQL, in `.pgpass`, and in drivers' connection strings that are no URLs.

use std::ops::Range;

use crate::judge::{JUDGED_BYTES, looks_chosen};
use crate::lines::Line;
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{
    at, before, contains, is_bare, is_url_safe, is_word, quoted, run_end, run_start, skip_padding, starts_with,
};

/// How many lines after the file's name may be its entries.
const PGPASS_LINES: usize = 8;

/// `IDENTIFIED [WITH plugin] BY 'password'`. Oracle needs no quotes.
pub(crate) fn identified_by(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let mut index = hit.end;
    if starts_with(&text[index..], "with ") {
        index = skip_padding(text, run_end(text, index + "with ".len(), 40, |byte| is_word(byte) || byte == b'\''));
    }
    let start = starts_with(&text[index..], "by ").then(|| skip_padding(text, index + "by ".len()))?;
    let lead = before(text, hit.start, 80);
    let is_sql = text[hit.start] == b'I'
        || lead.ends_with(b"' ")
        || ["create user ", "alter user ", "grant "].iter().any(|verb| contains(lead, verb));
    let bare = start..run_end(text, start, JUDGED_BYTES, |byte| is_bare(byte) && byte != b';');
    // In a sentence, a thing is "identified by `id`".
    let literal = quoted(text, start).filter(|range| is_sql || looks_chosen(&text[range.clone()]));
    let range = literal.or(Some(bare).filter(|bare| is_sql && looks_chosen(&text[bare.clone()])))?;
    (!is_placeholder(&text[range.clone()])).then_some(range)
}

/// `user:password@tcp(host)` of Go's MySQL driver, and `jdbc:oracle:thin:user/password@host`.
pub(crate) fn driver_string(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let range = if hit.keyword.starts_with('@') {
        let start = run_start(text, hit.start, JUDGED_BYTES, is_bare);
        let logon = start + memchr::memmem::find(&text[start..hit.start], b"://").map_or(0, |scheme| scheme + 3);
        logon + memchr::memchr(b':', &text[logon..hit.start])? + 1..hit.start
    } else {
        let slash = Some(run_end(text, hit.end, 64, is_word)).filter(|&slash| at(text, slash) == b'/')?;
        let end = run_end(text, slash, JUDGED_BYTES, is_bare);
        slash + 1..slash + memchr::memrchr(b'@', &text[slash..end])?
    };
    (!is_placeholder(&text[range.clone()])).then_some(range)
}

/// `host:port:database:user:password`, known by a usual port, or by the file's name on or above its line.
pub(crate) fn pgpass(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if hit.keyword != "pgpass" {
        return pgpass_entry(text, hit.start);
    }
    let line = Line::around(text, hit.start)?;
    for line in std::iter::once(line).chain(line.below().take(PGPASS_LINES)) {
        let colons = memchr::memchr_iter(b':', line.content()).take(4);
        hit.others.extend(colons.filter_map(|colon| pgpass_entry(text, line.start + colon)).take(1));
    }
    None
}

/// `colon` ends the host.
fn pgpass_entry(text: &[u8], colon: usize) -> Option<Range<usize>> {
    let is_name = |byte| is_url_safe(byte) || b".*@".contains(&byte);
    let field_end = |colon: usize, accept: &dyn Fn(u8) -> bool| {
        Some(run_end(text, colon + 1, 64, accept)).filter(|&end| end > colon + 1 && at(text, end) == b':')
    };
    let host = run_start(text, colon, JUDGED_BYTES, is_name);
    // An ARN and an IPv6 address have more colons before this one.
    if host == colon || text[..host].ends_with(b":") {
        return None;
    }
    let port_end = field_end(colon, &|byte| byte.is_ascii_digit() || byte == b'*')?;
    let start = field_end(field_end(port_end, &is_name)?, &is_name)? + 1;
    let mut end = run_end(text, start, JUDGED_BYTES, |byte| is_bare(byte) && byte != b':');
    while text[end..].starts_with(b"\\:") && end < start + JUDGED_BYTES {
        end = run_end(text, end + 2, JUDGED_BYTES, |byte| is_bare(byte) && byte != b':');
    }
    (end - start >= 4 && at(text, end) != b':' && !is_placeholder(&text[start..end])).then_some(start..end)
}
