//! `relic memory explain`: what a harness loads in a folder.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use relic_memory::{Environment, Explanation, Reader, real_path};

use crate::output::{self, PLAIN, STRONG, Table, Text, count, counted};
use crate::settings;

const EXAMPLES: &str = "\
Examples:
  relic memory explain                         What Claude Code loads here
  relic memory explain --file src/api/pay.ts   The same, once it has read that file
  relic memory explain ~/shop --harness codex --json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder that the harness starts in
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Whose loading rules to follow
    #[arg(long, default_value = "claude")]
    #[arg(value_parser = PossibleValuesParser::new(["claude", "codex", "peri"]).try_map(|name| name.parse::<Reader>()))]
    harness: Reader,
    /// A file in DIR that Claude Code then reads, which brings in rules with `paths:` and subfolders' files
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let (env, dir) = (super::environment()?, super::existing_folder(&args.dir)?);
    let reader = args.harness;
    let file = args.file.as_deref().map(|file| locate(file, &dir)).transpose()?;
    if file.is_some() && reader != Reader::Claude {
        output::note(format!("--file changes nothing: {} loads everything when it starts.", reader.name()));
    } else if file.as_ref().is_some_and(|file| !file.starts_with(&dir) && !real_path(file).starts_with(&dir)) {
        output::note(format!("--file lies outside {}, so it brings in none of that folder's files.", dir.display()));
    }
    let found = relic_memory::explain(&env, reader, &dir, file.as_deref());
    for file in found.skipped.iter().filter(|file| file.is_broken_settings()) {
        output::note(output::clean_line(&format!("warning: {}: {}", env.show(&file.path, &dir), file.reason)));
    }
    if args.json { output::print_json(&found) } else { Ok(output::print(&describe(&found, reader, &env, &dir))?) }
}

/// A relative path starts at `dir`, unless it leads into `dir` only from the current folder, as a shell completes it.
fn locate(file: &Path, dir: &Path) -> anyhow::Result<PathBuf> {
    let (from_dir, from_here) = (dir.join(file), settings::absolute_path(file)?);
    let is_completed = !from_dir.exists() && from_here.exists() && real_path(&from_here).starts_with(dir);
    Ok(if is_completed || file.starts_with("~") { from_here } else { from_dir })
}

fn describe(found: &Explanation, reader: Reader, env: &Environment, dir: &Path) -> Text {
    let mut text = Text::new();
    if found.loaded.is_empty() {
        text.push(STRONG, format!("{} loads nothing here.", reader.name())).end_line();
    } else {
        let (lines, tokens) = found.loaded.iter().fold((0, 0), |sum, file| (sum.0 + file.lines, sum.1 + file.tokens));
        let [files, lines, tokens] = [(found.loaded.len(), "file"), (lines, "line"), (tokens, "token")]
            .map(|(number, noun)| counted(number as u64, noun));
        text.push(STRONG, format!("{} loads {files}", reader.name()));
        text.push(PLAIN, format!(": {lines}, about {tokens}")).end_line().end_line();
        let mut table = Table::new(["LOADED", "LINES", "TOKENS", "WHY"]).right(&["LINES", "TOKENS"]);
        for file in &found.loaded {
            table.row([
                &env.show(&file.path, dir),
                &count(file.lines as u64),
                &count(file.tokens as u64),
                &file.reason,
            ]);
        }
        table.write_to(&mut text);
    }
    if !found.skipped.is_empty() {
        let mut table = Table::new(["LEFT OUT", "WHY"]);
        found.skipped.iter().for_each(|file| table.row([&env.show(&file.path, dir), &file.reason]));
        table.write_to(text.end_line());
    }
    text
}
