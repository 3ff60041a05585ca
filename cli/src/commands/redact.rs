//! `relic redact`

use relic_agent::HubClient;
use relic_proto::api::{RedactAnswer, RedactRequest};

use super::WrongUsage;
use crate::api;
use crate::consent::Consent;
use crate::output::{self, PLAIN, Table, Text, counted};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A regular expression to remove, besides the built-in rules and the patterns in config.toml; may be repeated
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Vec<String>,
    /// Keep what the built-in rules of this kind find, such as `password`; may be repeated
    #[arg(long, value_name = "KIND")]
    skip: Vec<String>,
    #[command(flatten)]
    consent: Consent,
}

pub async fn run(Args { pattern, skip, consent }: Args, settings: &Settings) -> anyhow::Result<()> {
    let mut redactor = relic_redact::Redactor::new(&pattern).map_err(|error| WrongUsage(error.to_string()))?;
    skip.iter().try_for_each(|kind| redactor.skip(kind)).map_err(|error| WrongUsage(error.to_string()))?;
    let request = RedactRequest { patterns: [settings.redact_patterns(), pattern].concat(), skip, apply: false };
    let client = settings.client()?;
    api::doubt_if_damaged(&client, redact(&client, request, &consent).await).await
}

async fn redact(client: &HubClient, mut request: RedactRequest, consent: &Consent) -> anyhow::Result<()> {
    let (preview, json): (RedactAnswer, _) = api::post(client, "/redact", &request).await?;
    if !consent.json {
        let line = if preview.secrets.is_empty() {
            "The hub holds nothing of yours that the rules or patterns match.".to_owned()
        } else {
            format!("To redact: {}", amount(&preview))
        };
        output::print(Text::new().push(PLAIN, line).end_line())?;
        print_examples(&preview)?;
    }
    if preview.secrets.is_empty() || !consent.is_given("Remove these from the hub for good?")? {
        return consent.print_json(&json);
    }

    request.apply = true;
    let (done, json): (RedactAnswer, _) = api::post(client, "/redact", &request).await?;
    output::note(format!("Redacted {}.", amount(&done)));
    if !done.purged {
        output::note("The hub is still clearing its index files.");
    }
    relic_proto::api::still_in_sentence(&done.still_in).into_iter().for_each(output::note);
    consent.print_json(&json)
}

fn print_examples(preview: &RedactAnswer) -> std::io::Result<()> {
    if preview.examples.is_empty() {
        return Ok(());
    }
    let mut examples: Vec<_> = preview.examples.iter().collect();
    examples.sort_by_key(|example| &example.kind);
    let mut table = Table::new(["KIND", "ROW", "AFTER THE TEXT"]);
    for example in examples {
        table.row([&example.kind, &example.row.to_string(), &example.after]);
    }
    table.print()?;
    output::note("These are the first of each kind. `relic show ROW` prints a row, and `--skip KIND` keeps a kind.");
    Ok(())
}

fn amount(answer: &RedactAnswer) -> String {
    let kinds: Vec<_> =
        answer.secrets.iter().map(|(kind, count)| format!("{} {kind}", output::count(*count))).collect();
    let secrets = counted(answer.secrets.values().sum(), "secret");
    format!("{secrets} ({}), changing {}", kinds.join(", "), counted(answer.rows, "row"))
}
