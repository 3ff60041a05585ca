//! Credentials in URLs and HTTP headers.

use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::judge::{JUDGED_BYTES, has_letter_and_digit, is_expression, is_reference, is_technical, looks_random};
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{
    at, is_bare, is_base64, is_one_of, is_url_safe, quote_end, run_end, run_start, skip_padding, starts_word,
};

const SCHEMES: &[&str] = &["basic", "bearer", "token", "bot", "apikey", "api-key", "key", "oauth", "negotiate", "ssws"];

/// `scheme://user:password@host`, or a token in the user's place.
pub(crate) fn url_password(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let is_part = |byte| (is_bare(byte) || !byte.is_ascii()) && !b"<>".contains(&byte);
    let user_end = run_end(text, hit.end, JUDGED_BYTES, |byte| is_part(byte) && !b":/?#,[".contains(&byte));
    if at(text, user_end) != b':' {
        let user = text[hit.end..user_end].split(|&byte| byte == b'@').next()?;
        let end = hit.end + user.len();
        return (end < user_end && user.len() >= 20 && looks_random(user)).then_some(hit.end..end);
    }
    let start = user_end + 1;
    let port_end = run_end(text, start, 5, |byte| byte.is_ascii_digit());
    if port_end > start && b"/?#,".contains(&at(text, port_end)) {
        return None;
    }
    // People leave `/` and `@` unescaped in passwords: the host begins at the last `@` before its path.
    let first_sign = run_end(text, start, 8 * JUDGED_BYTES, |byte| is_part(byte) && !b"@/".contains(&byte));
    let first_sign = run_end(text, first_sign, 64, |byte| is_part(byte) && !b"@:".contains(&byte));
    if at(text, first_sign) != b'@' {
        return None;
    }
    let host_end = run_end(text, first_sign, JUDGED_BYTES, |byte| is_part(byte) && !b"/?,".contains(&byte));
    let end = first_sign + memchr::memrchr(b'@', &text[first_sign..host_end])?;
    (!is_placeholder(&text[start..end])).then_some(start..end)
}

/// `Bearer TOKEN` anywhere. The word also occurs in prose, so the token must look like one.
pub(crate) fn bearer(hit: &mut Hit) -> Option<Range<usize>> {
    let start = skip_padding(hit.text, hit.end);
    if start == hit.end || !starts_word(hit.text, hit.start) {
        return None;
    }
    let range = credential(hit, start)?;
    let value = &hit.text[range.clone()];
    (looks_random(value) || (value.len() >= 12 && has_letter_and_digit(value))).then_some(range)
}

/// `Authorization: SCHEME CREDENTIAL`, also as a key in JSON or code.
pub(crate) fn authorization(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let start = header_value_start(text, hit.end)?;
    let scheme_end = run_end(text, start, 12, is_url_safe);
    let scheme = &text[start..scheme_end];
    if at(text, scheme_end) != b' ' || !is_one_of(scheme, SCHEMES) {
        return credential(hit, start).filter(|range| looks_random(&text[range.clone()]));
    }
    let range = credential(hit, skip_padding(text, scheme_end))?;
    let value = &text[range.clone()];
    let is_secret = looks_random(value) || is_user_and_password(value);
    (is_secret || (value.len() >= 6 && has_letter_and_digit(value))).then_some(range)
}

fn is_user_and_password(encoded: &[u8]) -> bool {
    let encoded = &encoded[..run_start(encoded, encoded.len(), 2, |byte| byte == b'=')];
    let mut decoded = [0; JUDGED_BYTES];
    STANDARD_NO_PAD
        .decode_slice(encoded, &mut decoded)
        .is_ok_and(|length| decoded[..length].contains(&b':') && decoded[..length].iter().all(u8::is_ascii_graphic))
}

/// The whole value of `Cookie` or `Set-Cookie`, when any cookie in it could be a credential.
pub(crate) fn cookie(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let is_flag = text[..hit.start].ends_with(b"--") || hit.keyword == " -b ";
    let start = if is_flag { after_opening_quote(text, hit.end) } else { header_value_start(text, hit.end)? };
    let mut end = start;
    let mut is_secret = false;
    let mut next = start;
    loop {
        let name_end = run_end(text, next, 64, |byte| is_url_safe(byte) || byte == b'.');
        if name_end == next || at(text, name_end) != b'=' {
            break;
        }
        end = run_end(text, name_end + 1, usize::MAX, |byte| is_bare(byte) && byte != b';');
        let value = &text[name_end + 1..end];
        is_secret |=
            (looks_random(value) || (value.len() >= 8 && has_letter_and_digit(value))) && !is_placeholder(value);
        if at(text, end) != b';' {
            break;
        }
        next = skip_padding(text, end + 1);
    }
    hit.resume = end;
    is_secret.then_some(start..end)
}

fn header_value_start(text: &[u8], name_end: usize) -> Option<usize> {
    let closed = quote_end(text, name_end);
    let index = closed.unwrap_or(name_end);
    let index = skip_padding(text, index + usize::from(at(text, index) == b']'));
    let value = match &text[index..] {
        [b'=', b'>', ..] => index + 2,
        [b':' | b'=', ..] => index + 1,
        [b',', ..] if closed.is_some() => index + 1,
        _ => return None,
    };
    Some(after_opening_quote(text, value))
}

fn after_opening_quote(text: &[u8], index: usize) -> usize {
    let index = skip_padding(text, index);
    quote_end(text, index).unwrap_or(index)
}

fn credential(hit: &mut Hit, start: usize) -> Option<Range<usize>> {
    let text = hit.text;
    let is_part = |byte| is_base64(byte) || b"-_.~%|:".contains(&byte);
    let run = run_end(text, start, usize::MAX, is_part);
    hit.resume = run;
    let value = &text[start..run.min(start + JUDGED_BYTES)];
    if is_placeholder(value)
        || is_reference(value)
        || is_expression(value)
        || is_technical(value)
        || at(text, run) == b'('
    {
        return None;
    }
    Some(start..run_start(text, run, run - start, |byte| matches!(byte, b'.' | b':')))
}
