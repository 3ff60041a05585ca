//! `relic memory log`

use relic_proto::api::{MemoryFile, MemoryVersion, MemoryVersionsAnswer};
use relic_proto::limits;
use relic_proto::memory::short_id;

use super::stored::{self, Filters};
use crate::api::Format;
use crate::output::{self, STRONG, Table, Text};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  relic memory log CLAUDE.md              Its versions on every machine, the last pushed first
  relic memory log MEMORY.md --machine laptop -n 5";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A path or its last segments, or an id
    #[arg(value_parser = stored::file_name)]
    file: String,
    /// How many versions to list
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=limits::PAGE_ITEMS as u64))]
    limit: u64,
    /// Go on from an earlier page
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let mut parameters = args.filters.parameters_from_here(settings)?;
    parameters.push(("limit", args.limit.to_string()));
    parameters.extend(args.cursor.map(|cursor| ("cursor", cursor)));
    let route = stored::route(&args.file, "/versions");
    args.format.get_and_show(settings, &route, &parameters, |answer| show(&answer)).await
}

fn show(MemoryVersionsAnswer { file, versions, next_cursor, viewer }: &MemoryVersionsAnswer) -> anyhow::Result<()> {
    let mut table = Table::new(["VERSION", "CHANGED", "MACHINE", "LINES", "CONTENT", "NOTE"]).right(&["LINES"]);
    for version in versions {
        table.row([
            &short_id(version.id),
            &output::local_time(version.modified),
            &stored::machine(file, version, viewer.as_deref()),
            &version.hash.map(|_| output::count(version.lines)).unwrap_or_default(),
            // Too short to be taken for an id.
            &version.hash.map(|hash| format!("#{:.4}", hash.to_string())).unwrap_or_default(),
            &note(file, version),
        ]);
    }
    let mut text = Text::new();
    text.push(STRONG, stored::heading(file)).end_line();
    table.write_to(&mut text);
    output::print(&text)?;
    output::note_next_page(next_cursor.as_deref());
    Ok(())
}

/// Its state, and its folder where the machine has several copies, as with worktrees.
fn note(file: &MemoryFile, version: &MemoryVersion) -> String {
    let state = match &file.current {
        _ if version.is_deletion() => "deleted",
        Some(current) if current.id == version.id => "current",
        _ if file.present_copies().any(|copy| copy.latest.id == version.id) => "still there",
        _ => "",
    };
    let on_its_machine = || file.copies.iter().filter(|copy| copy.machine == version.machine);
    let own = on_its_machine().find(|copy| copy.id == version.copy);
    match own.filter(|own| on_its_machine().any(|copy| copy.folder != own.folder)) {
        Some(copy) => format!("{state} in {}", copy.folder),
        None => state.to_owned(),
    }
}
