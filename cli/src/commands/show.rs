//! `relic show`

use clap::builder::NonEmptyStringValueParser;
use relic_proto::api::{Row, RowAnswer};
use relic_proto::limits;

use crate::api::{self, Format};
use crate::output::{self, FAINT, Text};
use crate::settings::Settings;
use crate::views::row::{self, Length};

const EXAMPLES: &str = "\
Examples:
  relic show 3fa85f6457b1               A hit from `relic search`, with two rows on each side
  relic show 3fa85f6457b1 -C 10 --full
  relic show 3fa85f6457b1 --json | jq -r .row.text";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A row's id, or at least its first 8 digits
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    row: String,
    /// How many rows to show on each side
    #[arg(long, short = 'C', value_name = "N", default_value_t = 2)]
    #[arg(value_parser = clap::value_parser!(u64).range(0..=limits::PAGE_ITEMS as u64))]
    context: u64,
    /// Don't shorten the neighbours
    #[arg(long)]
    full: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let path = format!("/rows/{}", api::path_segment(&args.row));
    let parameters = [("context", args.context.to_string())];
    args.format.get_and_show(settings, &path, &parameters, |answer| show(&answer, args.full)).await
}

fn show(answer: &RowAnswer, is_full: bool) -> anyhow::Result<()> {
    answer.notice.iter().for_each(output::note);
    let asked = &answer.row.head;
    let mut rows: Vec<&Row> = answer.before.iter().chain([&answer.row]).chain(&answer.after).collect();
    let far_pair = answer.pair.as_ref().filter(|pair| !rows.contains(pair));
    let gap = far_pair.map(|pair| if pair.head.seq < asked.seq { (0, 1) } else { (rows.len(), rows.len()) });
    if let (Some(pair), Some((place, _))) = (far_pair, gap) {
        rows.insert(place, pair);
    }

    let mut text = Text::new();
    for (number, row) in rows.iter().enumerate() {
        if number > 0 {
            text.end_line();
        }
        if gap.is_some_and(|(_, before)| before == number && row.head.seq.abs_diff(rows[number - 1].head.seq) > 1) {
            text.push(FAINT, "…").end_line().end_line();
        }
        let remark = match &answer.pair {
            _ if row.head.id == asked.id => Some("this row"),
            Some(pair) if pair.head.id != row.head.id => None,
            Some(_) if asked.kind == relic_proto::Kind::ToolCall => Some("its result"),
            Some(_) => Some("its call"),
            None => None,
        };
        row::write(&mut text, row, if is_full || remark.is_some() { Length::Whole } else { Length::Short }, remark);
    }
    output::print(&text)?;
    if asked.kind == relic_proto::Kind::Memory {
        output::note(format!("\nTo read the file: relic memory show {}", asked.id.short()));
        return Ok(());
    }
    let session = output::shell_word(&output::clean_line(output::short_session(&asked.session)));
    output::note(format!("\nTo read on: relic session {session} --from {}", asked.id.short()));
    Ok(())
}
