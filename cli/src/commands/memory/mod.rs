//! `relic memory`: the harnesses' written memory, on this disk and in the hub.

mod diff;
mod explain;
mod lint;
mod list;
mod log;
mod pull;
mod show;
mod stored;
mod suggest;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use relic_memory::Environment;

use crate::settings::{self, Settings};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the memory files that the hub holds, and the machines that have each
    List(list::Args),
    /// Print a memory file, or an older version of it
    Show(show::Args),
    /// List a memory file's versions on every machine
    Log(log::Args),
    /// Compare two machines' copies of a memory file, or two versions
    Diff(diff::Args),
    /// Show what a harness loads in a folder, and why it leaves the rest, with no hub
    Explain(explain::Args),
    /// Check a project's memory files, with no hub
    Lint(lint::Args),
    /// Merge your auto memory of a project from your other machines into this one's
    Pull(pull::Args),
    /// Draft rules from failures that recur and notes that have lasted; it edits nothing
    Suggest(suggest::Args),
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    match command {
        Command::List(args) => list::run(args, settings).await,
        Command::Show(args) => show::run(args, settings).await,
        Command::Log(args) => log::run(args, settings).await,
        Command::Diff(args) => diff::run(args, settings).await,
        Command::Explain(args) => explain::run(&args),
        Command::Pull(args) => pull::run(args, settings).await,
        Command::Suggest(args) => suggest::run(args, settings).await,
        Command::Lint(args) => lint::run(&args, settings),
    }
}

fn environment() -> anyhow::Result<Environment> {
    Ok(Environment::of_process(settings::home()?))
}

/// A `DIR` argument as a harness started there would see it: absolute, with links followed.
fn existing_folder(dir: &Path) -> anyhow::Result<PathBuf> {
    let found = fs::canonicalize(settings::absolute_path(dir)?);
    let found = found.with_context(|| format!("cannot open the folder {}", dir.display()))?;
    ensure!(found.is_dir(), "{} is not a folder: name the folder that holds it", dir.display());
    Ok(found)
}
