//! `relic memory list`

use clap::builder::NonEmptyStringValueParser;
use relic_proto::api::MemoryFilesAnswer;
use relic_proto::limits;
use relic_proto::memory::short_id;

use super::stored::{self, Filters};
use crate::api::Format;
use crate::filters::{end_of, start_of};
use crate::here::{self, Here};
use crate::output::{self, Table};
use crate::settings::Settings;

const PROJECT_COLUMNS: usize = 24;

const EXAMPLES: &str = "\
Examples:
  relic memory list --here                This project's, from every machine
  relic memory list --scope auto --since 7d
  relic memory list --differs --machine laptop --machine desk
  relic memory list 'rules/*' --json | jq -r '.files[].id'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only files with this path, its last segments, or a glob
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    path: Option<String>,
    /// Only files that are not the same on all machines
    #[arg(long)]
    differs: bool,
    /// Also files that no machine has any longer
    #[arg(long)]
    deleted: bool,
    /// Changed from a local date (2026-01-31), a time, or an age (12h, 7d)
    #[arg(long, value_name = "WHEN", value_parser = start_of)]
    since: Option<String>,
    /// Last changed up to a time, an age, or the end of a local date
    #[arg(long, value_name = "WHEN", value_parser = end_of)]
    until: Option<String>,
    /// How many files to list [default: 200]
    #[arg(long, short = 'n', value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=limits::PAGE_ITEMS as u64))]
    limit: Option<u64>,
    /// Go on from an earlier page
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    #[command(flatten)]
    here: Here,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let project = args.here.project(settings)?;
    let options = [
        ("project", project.clone()),
        ("path", args.path),
        ("differs", args.differs.then(|| true.to_string())),
        ("deleted", args.deleted.then(|| true.to_string())),
        ("since", args.since),
        ("until", args.until),
        ("limit", args.limit.map(|limit| limit.to_string())),
        ("cursor", args.cursor),
    ];
    let mut parameters = args.filters.parameters();
    parameters.extend(options.into_iter().filter_map(|(name, value)| Some((name, value?))));
    let nothing =
        here::nothing_found(if args.differs { "differing memory files" } else { "memory files" }, project.as_deref());
    args.format.get_and_show(settings, "/memory", &parameters, |answer| show(&answer, &nothing)).await
}

/// `nothing` is what to say of an empty list.
pub fn show(answer: &MemoryFilesAnswer, nothing: &str) -> anyhow::Result<()> {
    if answer.files.is_empty() {
        output::note(nothing);
        return Ok(());
    }
    let mut table = Table::new(["FILE", "PROJECT", "SCOPE", "PATH", "LINES", "CHANGED", "MACHINES"]).right(&["LINES"]);
    for file in &answer.files {
        let Some(version) = file.current.as_ref().or(file.copies.first().map(|copy| &copy.latest)) else { continue };
        // Its last segment is enough for --project.
        let project = file.project.as_ref().and_then(|project| project.rsplit('/').next());
        table.row([
            &short_id(file.id),
            &project.map_or_else(|| format!("({})", file.harness), |project| output::fit(project, PROJECT_COLUMNS)),
            file.scope.as_str(),
            &file.path,
            &output::count(version.lines),
            &output::local_time(version.modified),
            &stored::spread(file, answer.viewer.as_deref()),
        ]);
    }
    table.print()?;
    output::note_next_page(answer.next_cursor.as_deref());
    Ok(())
}
