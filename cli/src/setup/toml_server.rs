//! The MCP server's entry in a TOML settings file.

use std::path::Path;

use anyhow::{Context, anyhow};
use diffy::{DiffOptions, Line};
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::launch::carried;
use super::{Action, Change, Edit, Goal, Launch, SERVER};

const SERVERS: &str = "mcp_servers";

pub fn plan(file: &Path, launch: &Launch, goal: Goal) -> anyhow::Result<Edit> {
    Edit::plan(file, |text, changes| {
        let (text, action) = edit(text, launch, goal)?;
        changes.extend(action.map(|action| Change { entry: format!("{SERVERS}.{SERVER}"), action }));
        Ok(text)
    })
}

fn edit(text: &str, launch: &Launch, goal: Goal) -> anyhow::Result<(String, Option<Action>)> {
    let mut document = parse(text)?;
    let before = document.to_string();
    let entry = document.get(SERVERS).and_then(|servers| servers.get(SERVER));
    let is_ours = entry.map(|entry| {
        let first_argument = entry.get("args").and_then(|arguments| arguments.get(0));
        launch.is_our_server(entry.get("command").and_then(Item::as_str), first_argument.and_then(Item::as_str))
    });
    let action = match (goal, is_ours) {
        (Goal::RemoveBrief, _) => return Ok((text.to_owned(), None)),
        (_, Some(false)) => return Ok((text.to_owned(), Some(Action::Leave))),
        (Goal::Install { .. }, None) => {
            let mut table = Table::new();
            fill(&mut table, launch)?;
            // A table at the end separates no comment from its subject. It cannot follow servers written inline.
            let gap = if text.trim().is_empty() { "" } else { "\n" };
            let appended: String = text.lines().flat_map(|line| [line, "\n"]).collect();
            let appended = format!("{appended}{gap}[{SERVERS}.{SERVER}]\n{table}");
            let is_list = document.get(SERVERS).is_some_and(Item::is_array_of_tables);
            if !is_list && parse(&appended).is_ok() {
                return Ok((merge(text, &appended), Some(Action::Add(launch.line("mcp")))));
            }
            servers(&mut document)?.insert(SERVER, toml_edit::value(table.into_inline_table()));
            Action::Add(launch.line("mcp"))
        }
        (Goal::Install { .. }, Some(true)) => {
            let entry = servers(&mut document)?.get_mut(SERVER).and_then(Item::as_table_like_mut);
            fill(entry.expect("it has a command"), launch)?;
            Action::Update(launch.line("mcp"))
        }
        (_, Some(true)) => {
            servers(&mut document)?.remove(SERVER);
            Action::Remove
        }
        (_, None) => return Ok((text.to_owned(), None)),
    };
    let after = document.to_string();
    Ok((merge(text, &after), (after != before).then_some(action)))
}

/// The parser's own message quotes the line, which may hold a secret.
pub fn parse(text: &str) -> anyhow::Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let line = crate::files::line_number(text.as_bytes(), error.span().map_or(0, |span| span.start));
        anyhow!("it is not TOML: {} at line {line}", error.message().trim())
    })
}

fn servers(document: &mut DocumentMut) -> anyhow::Result<&mut dyn TableLike> {
    document.get_mut(SERVERS).and_then(Item::as_table_like_mut).with_context(|| format!("`{SERVERS}` is not a table"))
}

/// Keeps the fields, flags and variables that the user added.
fn fill(entry: &mut dyn TableLike, launch: &Launch) -> anyhow::Result<()> {
    set(entry, "command", launch.program.as_str().into());
    if !launch.flags.is_empty() || !entry.contains_key("args") {
        set(entry, "args", Array::from_iter(launch.server_arguments()).into());
    }
    if !launch.variables.is_empty() && !entry.contains_key("env") {
        set(entry, "env", InlineTable::new().into());
    }
    if let Some(variables) = entry.get_mut("env") {
        let variables = variables.as_table_like_mut().context("the `env` of our entry is not a table")?;
        for name in carried() {
            match launch.variables.get(name) {
                Some(value) => set(variables, name, value.into()),
                None => drop(variables.remove(name)),
            }
        }
    }
    // Codex hides from a server the variables that are not named.
    if launch.has_token && !entry.contains_key("env_vars") {
        set(entry, "env_vars", Array::from_iter(["RELIC_TOKEN"]).into());
    }
    Ok(())
}

/// Keeps the spelling of an equal string, and a comment beside the value.
fn set(table: &mut dyn TableLike, key: &str, mut value: Value) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) if old.is_str() && old.as_str() == value.as_str() => {}
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => drop(table.insert(key, Item::Value(value))),
    }
}

/// `edited`, with what `toml_edit` loses put back: the line endings, and the comments around a removed entry.
fn merge(original: &str, edited: &str) -> String {
    let newline = if original.contains("\r\n") { "\r\n" } else { "\n" };
    let plain = |text: &str| text.lines().flat_map(|line| [line, "\n"]).collect::<String>();
    let (old, new) = (plain(original), plain(edited));
    let patch = DiffOptions::new().set_context_len(old.len() + new.len()).create_patch(&old, &new);
    let Some(whole) = patch.hunks().first() else { return original.to_owned() };
    let (mut merged, mut originals) = (String::new(), original.split_inclusive('\n'));
    for line in whole.lines() {
        let kept = match line {
            Line::Context(_) => originals.next().map(str::to_owned),
            Line::Delete(text) => originals.next().filter(|_| text.trim_start().starts_with('#')).map(str::to_owned),
            Line::Insert(text) => Some(text.replace('\n', newline)),
        };
        if kept.is_some() && !merged.is_empty() && !merged.ends_with('\n') {
            merged.push_str(newline);
        }
        merged.extend(kept);
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_joins_any_spelling_of_the_table_and_leaves_no_trace() {
        let launch = Launch { program: "/a b/relic".into(), ..Launch::default() };
        for before in [
            "",
            "# only a comment\n",
            "n = 0x10\r\ns = '''\r\na\nb'''\r\n\r\n[mcp_servers.x]\r\ncommand = 'x' # why\r\n# args = []\r\n",
            "mcp_servers.x.command = 'x'\n[tui]\n",
            "mcp_servers = {}\n",
        ] {
            let (after, _) = edit(before, &launch, Goal::Install { brief: false }).unwrap();
            assert_eq!(parse(&after).unwrap()[SERVERS][SERVER]["command"].as_str(), Some("/a b/relic"));
            assert!(edit(&after, &launch, Goal::Install { brief: false }).unwrap().1.is_none());
            assert_eq!(edit(&after, &launch, Goal::Remove).unwrap().0, before);
        }
        for before in ["mcp_servers = 1\n", "[[mcp_servers]]\n"] {
            assert!(edit(before, &launch, Goal::Install { brief: false }).is_err());
        }
    }
}
