//! `relic usage`

use clap::builder::{PossibleValuesParser, TypedValueParser};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use relic_proto::api::{Usage, UsageAnswer, UsageBy};

use crate::api::Format;
use crate::filters::Filters;
use crate::output::{self, FAINT, PLAIN, Table, Text, count};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  relic usage --since 7d
  relic usage --by project --since 2026-01-01 --until 2026-01-31
  relic usage --by model --csv > usage.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to total by. Days are those of this machine's time zone
    #[arg(long, default_value = "day")]
    #[arg(value_parser = PossibleValuesParser::new(UsageBy::NAMES).try_map(|name| name.parse::<UsageBy>()))]
    by: UsageBy,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let mut parameters = args.filters.parameters();
    parameters.extend([("by", args.by.to_string()), ("tz", local_zone())]);
    let show = |answer: UsageAnswer| {
        let mut text = Text::new();
        if args.csv {
            text.block(PLAIN, &answer.to_csv(args.by));
        } else {
            write_table(&mut text, args.by, &answer);
        }
        Ok(output::print(&text)?)
    };
    args.format.get_and_show(settings, "/usage", &parameters, show).await
}

/// This machine's time zone by name, which covers summer time, or else its present offset.
fn local_zone() -> String {
    let zone = TimeZone::system();
    let offset = || Timestamp::now().to_zoned(zone.clone()).strftime("%:z").to_string();
    zone.iana_name().map_or_else(offset, str::to_owned)
}

fn write_table(text: &mut Text, by: UsageBy, answer: &UsageAnswer) {
    if answer.groups.is_empty() {
        text.push(PLAIN, "No tokens were used in what the filters let through.").end_line();
        return;
    }
    let heading = by.as_str().to_uppercase();
    let headings = [heading.as_str(), "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "HIT RATE", "COST"];
    let mut table = Table::new(headings).right(&headings[1..]);
    let groups = answer.groups.iter().map(|group| match by {
        UsageBy::Session => (output::short_session(&group.key), &group.usage),
        _ => (group.key.as_str(), &group.usage),
    });
    for (key, usage) in groups.chain([("total", &answer.total)]) {
        let [input, produced, read, written] =
            [usage.input, usage.output, usage.cache_read, usage.cache_write].map(count);
        table.row([key, &input, &produced, &read, &written, &hit_rate(usage), &usage.cost_text()]);
    }
    table.write_to(text);

    text.end_line()
        .push(FAINT, format!("At API list prices of {}; a subscription bills otherwise.", answer.prices_as_of));
    text.end_line();
    if !answer.total.unpriced_models.is_empty() {
        let models = answer.total.unpriced_models.join(", ");
        text.push(PLAIN, format!("Unpriced, and left out of costs marked +: {models}.")).end_line();
        text.push(PLAIN, "Run `relic prices update`, or add them under [prices] in the hub's config.toml.").end_line();
    }
}

fn hit_rate(usage: &Usage) -> String {
    usage.cache_hit_rate.map_or("-".to_owned(), |rate| format!("{:.1}%", rate * 100.0))
}
