//! Reads what the JavaScript of an `exec` call will do, without running it.

use std::str::Chars;

use crate::recall;

const SHELL_CALLS: [&str; 2] = ["tools.exec_command", "tools.shell_command"];
const COMMAND_KEYS: [&str; 2] = ["cmd", "command"];
const PROCESS_KEY: &str = "session_id";
/// Around a single tool call, this much code only passes arguments and prints the result.
const PLUMBING_BYTES: usize = 240;

#[derive(Default)]
pub struct Script {
    /// The shell commands that it spells out.
    pub commands: Vec<String>,
    /// Whole patches, or the lines that name files in a patch that is joined from pieces.
    pub patches: Vec<String>,
    /// It runs commands that it builds itself.
    pub computes_commands: bool,
    /// The running process that it asks for more output.
    pub polled: Option<i64>,
    pub asks_relic: bool,
    /// It does nothing but make one tool call.
    pub is_one_call: bool,
}

impl Script {
    pub fn parse(source: &str) -> Self {
        let mut script = Self { asks_relic: source.contains("tools.mcp__relic"), ..Self::default() };
        // The source without its comments and the contents of its strings.
        let mut code = String::new();
        let mut rest = source.chars();
        while let Some(character) = rest.next() {
            match character {
                '/' if rest.as_str().starts_with('/') => rest = after(&rest, "\n"),
                '/' if rest.as_str().starts_with('*') => rest = after(&rest, "*/"),
                '"' | '\'' | '`' => script.take_literal(character, &mut rest, &mut code),
                _ if character.is_whitespace() => {}
                _ => code.push(character),
            }
        }
        let shell_calls: usize = SHELL_CALLS.iter().map(|call| code.matches(call).count()).sum();
        script.commands.retain(|_| shell_calls > 0);
        script.computes_commands = shell_calls > script.commands.len();
        script.is_one_call = code.matches("tools.").count() == 1 && code.len() <= PLUMBING_BYTES;
        script.polled = polled_process(&code);
        script
    }

    fn take_literal(&mut self, quote: char, rest: &mut Chars, code: &mut String) {
        let is_raw = code.ends_with("String.raw");
        let literal = literal(quote, is_raw, rest);
        let before = code.trim_end_matches("String.raw").strip_suffix([':', '=']).unwrap_or_default();
        let name = before.rsplit(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap_or_default();
        let name = ["const", "let"].iter().find_map(|keyword| name.strip_prefix(keyword)).unwrap_or(name);
        let is_partial = rest.as_str().trim_start().starts_with(['+', '.']) || (quote == '`' && literal.contains("${"));
        let is_command = COMMAND_KEYS.contains(&name) && !is_partial;

        self.asks_relic |= recall::runs_relic(&literal);
        let is_key = COMMAND_KEYS.contains(&literal.as_str()) || literal == PROCESS_KEY;
        code.push_str(if is_key { &literal } else { "\"\"" });
        if is_command {
            self.commands.push(literal);
        } else if literal.trim_start().starts_with("*** ") {
            self.patches.push(literal.trim_start().to_owned());
        }
    }
}

fn after<'a>(rest: &Chars<'a>, end: &str) -> Chars<'a> {
    rest.as_str().split_once(end).map_or("", |(_, after)| after).chars()
}

fn polled_process(code: &str) -> Option<i64> {
    let (_, arguments) = code.split_once("tools.write_stdin")?;
    let value = arguments.split_once(PROCESS_KEY)?.1.strip_prefix(':')?;
    value.split(|digit: char| !digit.is_ascii_digit()).next()?.parse().ok()
}

/// Reads up to the closing quote. Only a template spans lines, so a quote in a regular expression spoils one line.
fn literal(quote: char, is_raw: bool, rest: &mut Chars) -> String {
    let mut literal = String::new();
    while let Some(character) = rest.next().filter(|&next| next != quote && (next != '\n' || quote == '`')) {
        match character {
            '\\' if is_raw => literal.extend(['\\'].into_iter().chain(rest.next())),
            '\\' => literal.extend(unescape(rest)),
            _ => literal.push(character),
        }
    }
    literal
}

/// `rest` begins after a backslash.
fn unescape(rest: &mut Chars) -> Option<char> {
    let escape = rest.next()?;
    let text = rest.as_str();
    let (digits, after) = match escape {
        'n' => return Some('\n'),
        't' => return Some('\t'),
        'r' => return Some('\r'),
        '\n' => return None,
        'x' => text.split_at_checked(2)?,
        'u' if text.starts_with('{') => text[1..text.floor_char_boundary(8)].split_once('}').map(|(digits, _)| {
            let braces = 2;
            (digits, &text[digits.len() + braces..])
        })?,
        'u' => text.split_at_checked(4)?,
        _ => return Some(escape),
    };
    let unit = u32::from_str_radix(digits, 16).ok()?;
    *rest = after.chars();
    let pair = || {
        let (low, after) = after.strip_prefix("\\u")?.split_at_checked(4)?;
        let units = [u16::try_from(unit).ok()?, u16::from_str_radix(low, 16).ok()?];
        Some((char::decode_utf16(units).next()?.ok()?, after))
    };
    char::from_u32(unit).or_else(|| {
        let (character, after) = pair().unwrap_or((char::REPLACEMENT_CHARACTER, after));
        *rest = after.chars();
        Some(character)
    })
}
