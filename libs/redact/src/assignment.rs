//! A literal value given to a name that promises a secret, in a config file, a shell or code.
//!
//! Where no value follows the name directly, the modules for sentences, records and tables look further.

use std::ops::Range;

use crate::judge::{
    JUDGED_BYTES, has_letter_and_digit, is_expression, is_generated_key, is_mixed_key, is_reference, is_technical,
    looks_chosen, looks_random, looks_strong,
};
use crate::link::{Link, bare_end, link};
use crate::name::{Holds, MAX_NAME_BYTES, Name};
use crate::placeholder::is_placeholder;
use crate::scan::Hit;
use crate::text::{
    at, before, contains, ends_line, is_url_safe, is_word, quote_end, quoted, run_end, run_start, skip_padding,
    starts_line,
};
use crate::{calls, fields, prose, table};

pub(crate) fn find(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    // `pw` is too short for a keyword, so its keywords include the character after it.
    if hit.keyword.starts_with("pw") && hit.keyword != "pwd" {
        (hit.keyword, hit.end) = ("pw", hit.end - 1);
    }
    let name = Name::around(hit)?;
    if let Some((link, start)) = link(text, &name) {
        let assignment = Assignment::read(text, &name, link, start);
        if assignment.is_secret() {
            hit.others.extend(assignment.replacement());
            return Some(assignment.range);
        }
        if !assignment.is_quoted {
            hit.resume = assignment.range.end.saturating_sub(MAX_NAME_BYTES);
        }
    }
    // A signing secret's default counts as that variable's value, whatever it says.
    let link = if contains(&text[name.start..name.end], "secret") { Link::Tight } else { Link::Colon };
    let default = calls::default_after(text, &name).and_then(|start| secret_at(text, &name, link, start));
    let distant = default.or_else(|| prose::stated(text, &name)).or_else(|| fields::value_of(text, &name));
    hit.others.extend(distant);
    table::column_under(hit, &name);
    None
}

/// The value at `start`, if it is a secret when given to `name`.
pub(crate) fn secret_at(text: &[u8], name: &Name, link: Link, start: usize) -> Option<Range<usize>> {
    let assignment = Assignment::read(text, name, link, start);
    assignment.is_secret().then_some(assignment.range)
}

struct Assignment<'a> {
    text: &'a [u8],
    name: &'a Name,
    link: Link,
    range: Range<usize>,
    /// The part of `range` that is judged.
    value: &'a [u8],
    is_quoted: bool,
}

impl<'a> Assignment<'a> {
    fn read(text: &'a [u8], name: &'a Name, link: Link, start: usize) -> Self {
        // Python's `b"…"` and `r"…"`, and T-SQL's `N'…'`.
        let start = start + usize::from(matches!(text[start..], [b'b' | b'r' | b'N', b'"' | b'\'', ..]));
        let (range, is_quoted) = match quoted(text, start) {
            Some(range) => (range, true),
            None => {
                let start = quote_end(text, start).unwrap_or(start);
                (start..bare_end(text, name, link, start), false)
            }
        };
        let value = &text[range.start..range.end.min(range.start + JUDGED_BYTES)];
        Self { text, name, link, range, value, is_quoted }
    }

    /// The new value in Terraform's `"old" -> "new"`.
    fn replacement(&self) -> Option<Range<usize>> {
        let arrow = self.text[self.range.end..].starts_with(b"\" -> ");
        arrow.then(|| secret_at(self.text, self.name, self.link, self.range.end + 5)).flatten()
    }

    fn is_secret(&self) -> bool {
        let value = match self.value {
            [b'{', inner @ .., b'}'] if self.is_in_connection_string() && !inner.iter().all(|&byte| is_word(byte)) => {
                inner
            }
            value => value,
        };
        value.len() >= 4 && self.fits_name() && !is_placeholder(value) && !is_reference(value)
    }

    fn fits_name(&self) -> bool {
        let value = self.value;
        if self.name.holds == Holds::Rarely {
            return is_mixed_key(value);
        }
        // In `print("token:", x)` the quote closes a string, and what follows is code.
        if self.is_quoted && b" ,);:\\".contains(&value[0]) {
            return false;
        }
        if value.contains(&b' ') {
            return self.is_passphrase();
        }
        let is_literal = self.is_variable() || self.name.is_flag || (self.is_quoted && self.is_assigned());
        if (!self.is_quoted && (self.is_identifier() || self.is_computed())) || (!is_literal && is_technical(value)) {
            return false;
        }
        let is_short_or_listed =
            value.len() < 6 || (value.iter().any(|byte| b"/|".contains(byte)) && !is_generated_key(value));
        if self.name.may_be_folder && is_short_or_listed {
            return false;
        }
        let is_setting = self.is_variable()
            || (self.stands_alone()
                && self.link != Link::Spaced
                && !value.iter().any(|byte| b"([<".contains(byte))
                && self.name.holds == Holds::Password);
        let is_braced = self.is_in_connection_string() && value[0] == b'{';
        let is_code = !self.is_quoted && !is_braced && is_expression(value);
        if is_code && !(is_setting && has_letter_and_digit(value)) {
            return false;
        }
        if looks_random(value) {
            if !self.is_assigned() {
                return is_generated_key(value) || (self.name.holds == Holds::Password && self.is_password());
            }
            return value.len() >= 16 || self.name.holds != Holds::Perhaps;
        }
        match self.name.holds {
            Holds::Password => self.is_password(),
            Holds::Perhaps | Holds::Rarely => false,
            _ if !self.is_assigned() || value.len() < 8 || !value.is_ascii() => false,
            _ if has_letter_and_digit(value) => self.is_quoted || self.link != Link::Spaced || self.stands_alone(),
            Holds::Secret => self.is_variable() || (self.is_quoted && !self.repeats_name()),
            Holds::Token => self.is_variable(),
        }
    }

    fn is_password(&self) -> bool {
        let value = self.value;
        let has_digit = value.iter().any(u8::is_ascii_digit);
        if !self.is_assigned() {
            let lead = before(self.text, self.name.start, MAX_NAME_BYTES);
            let is_statement = self.name.is_capitals || contains(lead, "create ") || contains(lead, "alter ");
            let is_sql = self.is_quoted && self.text[self.name.end..].starts_with(b" '") && is_statement;
            // A directive such as `requirepass VALUE`, or a Latin word among Thai or Chinese.
            let is_entry = self.stands_alone() || !self.text[self.name.start].is_ascii();
            let is_number_ended =
                value.last().is_some_and(u8::is_ascii_digit) && !value.iter().any(|byte| b"-_".contains(byte));
            let is_likely = looks_strong(value) || is_entry || is_number_ended || ends_line(self.text, self.range.end);
            let is_netrc = contains(lead, "login ") && has_digit && value.len() >= 6;
            return is_sql || is_netrc || (is_likely && looks_chosen(value) && !self.is_list_item());
        }
        if self.is_quoted {
            return has_digit || (value.is_ascii() && !self.repeats_name()) || self.is_variable();
        }
        if self.is_variable() || self.is_in_connection_string() {
            return true;
        }
        if self.name.is_flag {
            // Unlike in "the --password flag is required".
            let is_plain_word = value.iter().all(u8::is_ascii_alphabetic);
            return value[0] != b'-'
                && (!is_plain_word || at(self.text, self.name.end) == b'=' || self.ends_argument());
        }
        if has_digit {
            let is_variable = value.iter().all(|&byte| is_word(byte))
                && !before(value, value.len(), 3).iter().all(u8::is_ascii_digit);
            return self.link != Link::Spaced || self.stands_alone() || !is_variable;
        }
        // `Secret` may be a type and `user_input` a variable, but `swordfish` alone on its line is neither.
        let is_name = value.iter().all(|&byte| is_word(byte)) && !value.iter().all(u8::is_ascii_lowercase);
        self.stands_alone() && self.link != Link::Spaced && !is_name && !self.repeats_name()
    }

    /// Several words are a label or a message, unless they are plainly given as the secret.
    fn is_passphrase(&self) -> bool {
        let is_plain =
            self.value[0].is_ascii_lowercase() && self.value.iter().all(|&byte| is_url_safe(byte) || byte == b' ');
        self.name.holds == Holds::Password
            && self.is_assigned()
            && (!self.is_quoted || self.is_variable() || self.name.is_flag || (is_plain && !self.repeats_name()))
    }

    /// Nothing else is on the line, as in a config file.
    fn stands_alone(&self) -> bool {
        let dotted_start =
            run_start(self.text, self.name.start, MAX_NAME_BYTES, |byte| is_url_safe(byte) || byte == b'.');
        let is_property = self.link == Link::Tight && starts_line(self.text, dotted_start);
        (is_property || starts_line(self.text, self.name.start)) && ends_line(self.text, self.range.end)
    }

    /// A bare word that code passes on, as in `password: password2,` or `token = token1;`.
    fn is_identifier(&self) -> bool {
        let Some(word) = self.value.iter().rposition(|byte| !byte.is_ascii_digit()).map(|last| &self.value[..=last])
        else {
            return false;
        };
        let is_name =
            word.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_') && self.value.len() - word.len() <= 2;
        let is_compound = word.windows(2).any(|pair| matches!(pair, [_, b'_'] | [b'a'..=b'z', b'A'..=b'Z']));
        let ends_statement = match at(self.text, self.range.end) {
            b',' | b';' => ends_line(self.text, self.range.end + 1),
            b')' => true,
            _ => self.text[self.range.end..].starts_with(b" }"),
        };
        is_name
            && !looks_random(word)
            && !self.is_variable()
            && !self.name.is_flag
            && !self.is_in_connection_string()
            && (ends_statement || self.link == Link::Spaced)
            && (self.repeats_name() || (ends_statement && is_compound))
    }

    /// After ` = `: a call, a member of some object, or a constant such as an error's number.
    fn is_computed(&self) -> bool {
        let value = self.value;
        let word_end = run_end(value, 0, value.len(), is_word);
        let is_member = word_end >= 4
            && at(value, word_end) == b'.'
            && !value[..word_end].iter().any(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase());
        let is_number = value.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-');
        self.link == Link::Spaced
            && (at(value, word_end) == b'('
                || is_member
                || (is_number && self.name.is_capitals && (value.len() < 6 || value[0] == b'-')))
    }

    /// Another field's name, as in `["password", "password2"]`.
    fn is_list_item(&self) -> bool {
        self.repeats_name() && !looks_strong(self.value) && (self.is_quoted || !self.stands_alone())
    }

    fn is_in_connection_string(&self) -> bool {
        let lead = before(self.text, self.name.start, 2 * MAX_NAME_BYTES);
        // libpq parts its settings by spaces, and a call's keyword arguments have commas between them.
        let is_libpq = || {
            !lead.ends_with(b", ") && (contains(lead, "dbname=") || contains(lead, " user=")) && !lead.ends_with(b"  ")
        };
        self.link == Link::Tight && (matches!(lead, [.., b';' | b'?' | b'&']) || (lead.ends_with(b" ") && is_libpq()))
    }

    fn is_assigned(&self) -> bool {
        self.link != Link::Loose
    }

    /// `NAME=value`, where a bare word is a literal.
    fn is_variable(&self) -> bool {
        self.name.is_capitals && self.link == Link::Tight
    }

    /// The value names a field or a header, as in `PASSWORD = "new_password"` or `api_key: "x-api-key"`.
    fn repeats_name(&self) -> bool {
        let name = &self.text[self.name.start..self.name.end];
        let words: &[&str] = match self.name.holds {
            Holds::Password => &["passw", "pwd", "required", "invalid", "must "],
            _ => &["key", "token"],
        };
        self.value.eq_ignore_ascii_case(name) || words.iter().any(|word| contains(self.value, word))
    }

    fn ends_argument(&self) -> bool {
        let end = skip_padding(self.text, self.name.end) + self.value.len();
        ends_line(self.text, end) || self.text[end..].starts_with(b" -")
    }
}
