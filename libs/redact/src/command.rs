//! Secrets that a command is given by a short flag, by position, or on its standard input.

use std::ops::Range;

use crate::judge::{is_generated_key, is_reference, looks_chosen};
use crate::placeholder::is_placeholder;
use crate::programs::{PROGRAMS, Program, Takes};
use crate::scan::Hit;
use crate::shell::Words;
use crate::text::{at, before, contains, is_one_of, is_url_safe, quote_end, run_end, starts_word};

const MAX_COMMAND_BYTES: usize = 200;
/// What follows a flag in a sentence about it.
const PROSE: &[&str] = &["and", "flag", "for", "option", "the", "with", "to", "or", "is", "if", "in"];
/// A command that holds one of these reads a secret from its standard input.
#[rustfmt::skip]
const READERS: &[&str] = &[
    "-password-stdin", "--with-token", "--with-api-key", "--passphrase-fd", "passwd", "kinit", "cryptsetup",
    "secret create", "secret set", "secret put", "secrets create", "secrets versions add", "vault login", "pass stdin",
];

pub(crate) fn argument(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    if !hit.is_exact() || !(hit.keyword.starts_with(['-', '>']) || starts_word(text, hit.start)) {
        return None;
    }
    let name_end = if hit.keyword.ends_with(' ') {
        hit.end
    } else {
        run_end(text, hit.end, 16, |byte| is_url_safe(byte) || byte == b'.')
    };
    let program = PROGRAMS.iter().find(|program| program.name == hit.keyword)?;
    let mut words: Vec<_> = Words::after(text, name_end).collect();
    if matches!(program.takes, Takes::LastWith(_)) {
        let is_redirection = |word: &Range<usize>| matches!(text[word.clone()], [b'<' | b'>', ..] | [_, b'>', ..]);
        words.truncate(words.iter().position(is_redirection).unwrap_or(words.len()));
    }
    let secrets = secrets_among(text, program, &words);
    hit.others.extend(secrets.into_iter().filter(|range| is_literal(&text[range.clone()])));
    None
}

fn secrets_among(text: &[u8], program: &Program, words: &[Range<usize>]) -> Vec<Range<usize>> {
    let is_flag = |word: &&Range<usize>| at(text, word.start) == b'-';
    let after = |range: Range<usize>, separator: u8| {
        let start = range.start + memchr::memchr(separator, &text[range.clone()])? + 1;
        Some(quote_end(&text[..range.end], start).unwrap_or(start)..range.end)
    };
    let values = |flags: &'static [&str]| {
        (0..words.len())
            .filter_map(move |index| flags.iter().find_map(|flag| flag_value(text, program, flag, &words[index..])))
    };
    match program.takes {
        // Whatever follows the first is the command that `sshpass` runs.
        Takes::Flag(_) if program.name == "sshpass" => flag_value(text, program, "-p", words).into_iter().collect(),
        Takes::Flag(flags) => values(flags).filter(|value| !is_one_of(&text[value.clone()], PROSE)).collect(),
        Takes::FlagWith(flags, mark) => {
            values(flags).filter(|_| words.iter().any(|word| contains(&text[word.clone()], mark))).collect()
        }
        Takes::Joined(flag) => words.chunks(1).filter_map(|word| flag_value(text, program, flag, word)).collect(),
        Takes::Pair(flags, separator) => {
            let is_user = |pair: &Range<usize>| separator == b'=' && text[pair.clone()].starts_with(b"user");
            let secret = |pair: Range<usize>| match after(pair.clone(), separator)? {
                // Some APIs take their key in the user's place.
                password if password.is_empty() => {
                    Some(pair.start..pair.end - 1).filter(|user| is_generated_key(&text[user.clone()]))
                }
                password => Some(password),
            };
            values(flags).filter(|pair| !is_user(pair)).filter_map(secret).collect()
        }
        Takes::Argument(number) => {
            let argument = words.iter().filter(|word| !is_flag(word)).nth(number - 1);
            // Words after the program's name may be a sentence.
            let is_secret =
                |word: &&Range<usize>| looks_chosen(&text[(*word).clone()]) || b"\"'".contains(&text[word.start - 1]);
            argument.filter(is_secret).cloned().into_iter().collect()
        }
        Takes::LastWith(letter) => {
            let has_letter = words.iter().filter(is_flag).any(|word| text[word.clone()].contains(&letter));
            words.last().filter(|_| has_letter && words.len() >= 3).cloned().into_iter().collect()
        }
        Takes::Logon => {
            let logon = words.iter().find(|word| !is_flag(word)).and_then(|word| after(word.clone(), b'/'));
            let until_host = |rest: Range<usize>| {
                rest.start..memchr::memrchr(b'@', &text[rest.clone()]).map_or(rest.end, |sign| rest.start + sign)
            };
            logon.map(until_host).into_iter().collect()
        }
    }
}

/// The value of `flag`, if that is the first of `words`: joined to it, after `=`, or the next word.
fn flag_value(text: &[u8], program: &Program, flag: &str, words: &[Range<usize>]) -> Option<Range<usize>> {
    let word = words.first()?.clone();
    let rest = match (flag.as_bytes(), &text[word.clone()]) {
        ([b'-', letter], [b'-', cluster @ ..]) => {
            let switches = run_end(cluster, 0, cluster.len(), |byte| program.switches.as_bytes().contains(&byte));
            cluster[switches..].strip_prefix(&[*letter])?
        }
        (flag @ [.., b'a'..=b'z'], word) => word.strip_prefix(flag).filter(|rest| matches!(rest, [] | [b'=', ..]))?,
        (flag, word) => word.strip_prefix(flag)?,
    };
    if rest.is_empty() {
        return words.get(1).cloned();
    }
    let start = word.end - rest.len() + usize::from(rest[0] == b'=');
    Some(quote_end(&text[..word.end], start).unwrap_or(start)..word.end)
}

fn is_literal(value: &[u8]) -> bool {
    // `-p 3306:3306` in a container's command line is a port.
    let is_ports =
        value.contains(&b':') && value.iter().all(|byte| byte.is_ascii_digit() || b":./tcpud".contains(byte));
    value.len() >= 2 && !is_ports && value[0] != b'-' && !is_placeholder(value) && !is_reference(value)
}

/// `-p` of any other program, when it was also given a user and the value looks like a password.
pub(crate) fn after_user(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let value = Words::after(text, hit.end).next().filter(|value| looks_chosen(&text[value.clone()]))?;
    let command = command_before(text, hit.start);
    let names_user = |flag: &str| {
        memchr::memmem::find(command, flag.as_bytes()).is_some_and(|found| at(command, found + flag.len()) != b'-')
    };
    [" -u ", " -U ", " --user ", " --username "].into_iter().any(names_user).then_some(value)
}

/// `echo SECRET | COMMAND` and `COMMAND <<< SECRET`, when the command reads a secret.
pub(crate) fn input(hit: &mut Hit) -> Option<Range<usize>> {
    let text = hit.text;
    let (mut value, command) = if hit.keyword == "<<<" {
        (Words::after(text, hit.end).next()?, command_before(text, hit.start))
    } else {
        let near = &text[hit.end..text.len().min(hit.end + 4 * MAX_COMMAND_BYTES)];
        memchr::memchr2(b'|', b'\n', near).filter(|&index| near[index] == b'|' || near[..index].ends_with(b"\\"))?;
        let mut words = Words::after(text, hit.end);
        let value = words.by_ref().take(4).last()?;
        let start = (at(text, words.index) == b'|').then_some(words.index + 1)?;
        let start = run_end(text, start, 16, |byte| b" \\\n".contains(&byte));
        (value, &text[start..run_end(text, start, MAX_COMMAND_BYTES, |byte| !b"|;&\n".contains(&byte))])
    };
    if contains(command, "chpasswd") {
        value.start += memchr::memchr(b':', &text[value.clone()])? + 1;
    }
    let secret = &text[value.clone()];
    let is_stored = contains(command, " env add ") && is_generated_key(secret);
    ((reads_secret(command) || is_stored) && secret.len() >= 4 && is_literal(secret)).then_some(value)
}

fn reads_secret(command: &[u8]) -> bool {
    let mut sudo_flags =
        command.split(|&byte| byte == b' ').skip_while(|word| !word.ends_with(b"sudo")).skip(1).take(4);
    let asks_for_stdin = |word: &[u8]| {
        word == b"--stdin" || matches!(word, [b'-', letters @ ..] if letters.contains(&b'S') && letters.len() <= 3)
    };
    sudo_flags.any(asks_for_stdin)
        || (READERS.iter().any(|reader| contains(command, reader))
            && !contains(command, "/passwd")
            && !contains(command, ".htpasswd"))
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
