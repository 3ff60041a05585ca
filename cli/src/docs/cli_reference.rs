//! Renders the CLI reference from clap's definitions.

use std::collections::{BTreeMap, HashMap};
use std::{env, fs};

use clap::{Arg, Args, Command, CommandFactory};

use crate::Cli;
use crate::filters::Filters;

const PAGE: &str = "docs/reference/cli.md";
const PREAMBLE: &str = "\
# Commands

This page is generated from the program. `relic COMMAND --help` adds examples, and [terminal output](terminal.md)
has the conventions that all commands follow.
";

struct Reference {
    text: String,
    filters: Vec<String>,
    /// Maps a flag's line to the first command that has it, so that later commands can refer to that one.
    described_under: HashMap<String, String>,
}

impl Reference {
    fn render() -> String {
        let root = Cli::command();
        let filters: Vec<_> = arguments(&Filters::augment_args(Command::new("filters"))).map(line).collect();
        let global: String = arguments(&root).map(line).collect();
        let text = format!("{PREAMBLE}\n## Global flags\n\n{global}\n## Filters\n\n{}", filters.concat());
        let mut reference = Self { text, filters, described_under: HashMap::new() };
        reference.add_subcommands("", &root);
        reference.text
    }

    fn add_subcommands(&mut self, prefix: &str, parent: &Command) {
        for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
            let name = format!("{prefix}{}", command.get_name());
            if command.is_subcommand_required_set() && arguments(command).next().is_none() {
                self.add_subcommands(&format!("{name} "), command);
                continue;
            }
            self.add_command(&name, command);
            self.add_subcommands(&format!("{name} "), command);
        }
    }

    fn add_command(&mut self, name: &str, command: &Command) {
        let takes_filters = self.filters.iter().all(|filter| arguments(command).any(|arg| line(arg) == *filter));
        let mut own = String::new();
        let mut repeated: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for arg in arguments(command) {
            let line = line(arg);
            if takes_filters && self.filters.contains(&line) {
                continue;
            }
            let first = self.described_under.entry(line.clone()).or_insert_with(|| name.to_owned());
            match arg.get_long() {
                Some(long) if first != name => repeated.entry(first.clone()).or_default().push(format!("`--{long}`")),
                _ => own += &line,
            }
        }
        for (first, flags) in repeated {
            own += &format!("- {}: as for `{first}`\n", flags.join(", "));
        }

        let about = command.get_about().expect("every command has a summary");
        let filters = if takes_filters { " Takes the [filters](#filters)." } else { "" };
        self.text += &format!("\n## {name}\n\n{about}.{filters}\n");
        if !own.is_empty() {
            self.text += &format!("\n{own}");
        }
    }
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|arg| !arg.is_hide_set())
}

fn line(arg: &Arg) -> String {
    let mut notes: Vec<_> = arg.get_help().map(ToString::to_string).into_iter().collect();
    if arg.get_action().takes_values() && !arg.get_default_values().is_empty() {
        let values: Vec<_> = arg.get_default_values().iter().map(|value| value.to_string_lossy()).collect();
        notes.push(format!("[default: {}]", values.join(",")));
    }
    if let Some(variable) = arg.get_env() {
        notes.push(format!("[env: {}]", variable.display()));
    }
    if arg.is_required_set() && !arg.is_positional() {
        notes.push("[required]".to_owned());
    }
    let separator = if notes.is_empty() { "" } else { ": " };
    format!("- `{}`{separator}{}\n", spelling(arg), notes.join(" "))
}

/// Spells an argument as it is typed, with its choices in place of a value's name.
fn spelling(arg: &Arg) -> String {
    let choices = arg.get_possible_values();
    let choices: Vec<_> = choices.iter().filter(|value| !value.is_hide_set()).map(|value| value.get_name()).collect();
    let value = match arg.get_value_names() {
        _ if !choices.is_empty() => choices.join("|"),
        Some(names) => names.join(" "),
        None => arg.get_id().as_str().to_uppercase(),
    };
    let Some(long) = arg.get_long() else {
        let dashes = if arg.is_last_set() { "-- " } else { "" };
        let dots = if matches!(arg.get_action(), clap::ArgAction::Append) { "..." } else { "" };
        let value = format!("{dashes}{value}{dots}");
        return if arg.is_required_set() { value } else { format!("[{value}]") };
    };
    let flag = arg.get_short().map_or_else(|| format!("--{long}"), |short| format!("-{short}/--{long}"));
    if arg.get_action().takes_values() { format!("{flag} {value}") } else { flag }
}

#[test]
fn the_cli_reference_matches_the_commands() {
    let path = super::repository().join(PAGE);
    let rendered = Reference::render();
    if env::var_os("RELIC_UPDATE_DOCS").is_some() {
        fs::write(&path, &rendered).unwrap();
    }
    let is_current = fs::read_to_string(&path).unwrap() == rendered;
    assert!(is_current, "{PAGE} is stale; run `RELIC_UPDATE_DOCS=1 cargo test --bin relic docs`");
}
