//! Secrets in code that no `=` gives to their name: a default for a variable, and an argument of a known function.

use std::ops::Range;

use crate::judge::looks_chosen;
use crate::name::Name;
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{
    at, before, contains, ends_with, is_word, quote_end, quoted, run_end, run_start, skip_padding, starts_with,
};

/// What comes between a variable and its default, in JavaScript, Python, Ruby, PHP, Kotlin, Rust and Java.
#[rustfmt::skip]
const FALLBACKS: &[&str] =
    &["||", "??", "?:", "or ", "{", ".unwrap_or(", ".unwrap_or_else(|_|", ".unwrap_or_else(||", ".orElse("];
/// The endings of functions that take a setting's name and then its value or default.
const SETTINGS: &[&str] = &["env", "get", "fetch", "define", "default", "config", "property", "put", "set", "var"];

/// Functions that take a password or a signing key, and which argument that is.
#[rustfmt::skip]
const LOGINS: [(&str, usize); 17] = [
    ("new PDO(", 3), ("mysqli(", 3), ("mysqli_connect(", 3), ("getConnection(", 3), ("PlainAuth(", 3),
    ("BasicAuth(", 2),
    ("basic_auth(", 2), ("Credential(", 2), ("Credentials(", 2), ("auth=(", 2), (".auth(", 2), (".login(", 2),
    ("Sequelize(", 3), ("jwt.sign(", 2), ("jwt.verify(", 2), ("jwt.encode(", 2), ("jwt.decode(", 2),
];

pub(crate) const NAMES: [&str; LOGINS.len()] = {
    let mut names = [""; LOGINS.len()];
    let mut index = 0;
    while index < names.len() {
        names[index] = LOGINS[index].0;
        index += 1;
    }
    names
};

/// Where the literal begins in `process.env.NAME || "…"`, `getenv("NAME", "…")` or `name: env.OTHER ?? "…"`.
pub(crate) fn default_after(text: &[u8], name: &Name) -> Option<usize> {
    let closed = quote_end(text, name.end);
    let index = skip_padding(text, closed.unwrap_or(name.end));
    let start = match at(text, index) {
        b',' if closed.is_some() && !name.may_be_folder => {
            let start = skip_padding(text, index + 1);
            labelled_default(text, start).or(is_setting(text, name).then_some(start))?
        }
        b':' | b'=' => {
            let start = skip_padding(text, index + 1);
            let end = run_end(text, start, 80, |byte| is_word(byte) || b".:([\"'".contains(&byte));
            let call = run_end(text, start, 32, |byte| !b"(,\n".contains(&byte));
            let declared = (at(text, call) == b'(').then(|| labelled_default(text, call + 1)).flatten();
            declared.or(fallback(text, end).filter(|_| contains(&text[start..end], "env")))?
        }
        _ if name.is_capitals => fallback(text, index)?,
        _ => return None,
    };
    quote_end(text, start).map(|_| start)
}

fn labelled_default(text: &[u8], index: usize) -> Option<usize> {
    ["default=", "default: "].iter().find(|label| starts_with(&text[index..], label)).map(|label| index + label.len())
}

fn fallback(text: &[u8], index: usize) -> Option<usize> {
    let index = run_end(text, index, 24, |byte| b")]! \n".contains(&byte));
    let operator = FALLBACKS.iter().find(|operator| text[index..].starts_with(operator.as_bytes()))?;
    let start = run_end(text, index + operator.len(), 24, |byte| byte.is_ascii_whitespace());
    // In a sentence, "or" joins two names in backticks.
    (*operator != "or " || at(text, start) != b'`').then_some(start)
}

fn is_setting(text: &[u8], name: &Name) -> bool {
    let quote = run_start(text, name.start, 40, |byte| is_word(byte) || byte == b'.');
    let call = text[..run_start(text, quote, 4, |byte| b"\"'\\".contains(&byte))].strip_suffix(b"(");
    call.is_some_and(|function| SETTINGS.iter().any(|ending| ends_with(function, ending)))
}

/// `setPassword(`, `withApiKey(`, a builder's `.password(`, or a wrapper such as SQL's `PASSWORD(`.
pub(crate) fn is_setter(text: &[u8], name: &Name) -> bool {
    let word = &text[name.start..name.end];
    let is_bare_name =
        ["password", "apikey", "api_key", "clientsecret"].iter().any(|bare| word.eq_ignore_ascii_case(bare.as_bytes()));
    starts_with(word, "set")
        || starts_with(word, "with")
        || (is_bare_name && (name.is_capitals || before(text, name.start, 1) == b"."))
}

pub(crate) fn password_argument(hit: &mut Hit) -> Option<Range<usize>> {
    let text = &hit.text[..hit.text.len().min(hit.end + 512)];
    let &(_, number) = LOGINS.iter().find(|(name, _)| *name == hit.keyword)?;
    let skip_space = |index| run_end(text, index, 64, |byte| byte.is_ascii_whitespace());
    let mut index = skip_space(hit.end);
    for _ in 1..number {
        let end = match quoted(text, index) {
            Some(literal) => quote_end(text, literal.end)?,
            None => run_end(text, index, 64, |byte| is_word(byte) || b"$.".contains(&byte)),
        };
        index = (at(text, end) == b',').then(|| skip_space(end + 1))?;
    }
    let range = quoted(text, index)?;
    let value = &text[range.clone()];
    // Functions called `login` and `auth` take other things too.
    let is_password =
        looks_chosen(value) || (!hit.keyword.starts_with('.') && !hit.keyword.starts_with("Cred") && value.len() >= 4);
    (is_password && !is_placeholder(value)).then_some(range)
}
