//! `relic forget`

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use relic_agent::HubClient;
use relic_proto::api::{
    ExpireAnswer, ExpireRequest, ForgetAnswer, ForgetRequest, ForgottenRow, forgotten_amount, skipped_sentence,
    still_in_sentence,
};

use crate::api;
use crate::consent::Consent;
use crate::filters::instant;
use crate::output::{self, FAINT, ID, PLAIN, STRONG, Table, Text, counted};
use crate::settings::Settings;

const TITLE_COLUMNS: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// With --project: every project that the name fits
    #[arg(long)]
    all: bool,
    /// Also the rows that may quote it, such as a summary
    #[arg(long)]
    quotes: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Target {
    /// One row with its copies, by the id that a search shows
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    row: Option<String>,
    /// A session, with its subagents, history prompts and the copies in its forks
    #[arg(long, value_name = "ID", value_parser = NonEmptyStringValueParser::new())]
    session: Option<String>,
    /// All your sessions and memory files in a project
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    project: Option<String>,
    /// All your sessions and memory files from a machine
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    machine: Option<String>,
    /// A memory file, by its id or path: every version, from every machine
    #[arg(long, value_name = "FILE", value_parser = NonEmptyStringValueParser::new())]
    memory: Option<String>,
    /// Your sessions that ended before a local date (2026-01-31), a time, or an age (90d)
    #[arg(long, value_name = "WHEN", value_parser = instant)]
    before: Option<Timestamp>,
    /// For admins: everyone's sessions that are past the hub's retention, when it waits to be confirmed
    #[arg(long)]
    expired: bool,
}

pub async fn run(Args { target, all, quotes, consent }: Args, settings: &Settings) -> anyhow::Result<()> {
    let Target { row, session, project, machine, memory, before, expired } = target;
    if expired {
        return expire(&consent, settings).await;
    }
    let request = ForgetRequest {
        row,
        session,
        project: project.map(|name| crate::naming::for_hub(&name, settings)).transpose()?,
        all,
        machine,
        memory,
        before: before.map(|time| time.to_string()),
        quotes,
        confirm: None,
    };
    let client = settings.client()?;
    api::doubt_if_damaged(&client, forget(&client, request, before, &consent).await).await
}

async fn forget(
    client: &HubClient,
    mut request: ForgetRequest,
    before: Option<Timestamp>,
    consent: &Consent,
) -> anyhow::Result<()> {
    let (preview, json): (ForgetAnswer, _) = api::post(client, "/forget", &request).await?;
    if !consent.json {
        output::print(&describe(&preview, before))?;
    }
    // An empty project still has its name to lose.
    let is_empty = preview.sessions + preview.rows == 0 && before.is_some();
    if is_empty || !consent.is_given("Delete this for good?")? {
        return consent.print_json(&json);
    }

    request.confirm = Some(preview.plan);
    let (done, json): (ForgetAnswer, _) = api::post(client, "/forget", &request).await?;
    output::note(format!("Forgot {}. The files on your machines were not touched.", amount(&done)));
    if !done.purged {
        output::note("The hub is still clearing its index files. No search shows the rows meanwhile.");
    }
    still_in_sentence(&done.still_in).into_iter().for_each(output::note);
    consent.print_json(&json)?;
    skipped_sentence(&done.skipped).map_or(Ok(()), |skipped| Err(anyhow::anyhow!(skipped)))
}

async fn expire(consent: &Consent, settings: &Settings) -> anyhow::Result<()> {
    let client = settings.client()?;
    let (preview, json): (ExpireAnswer, _) = api::post(&client, "/retention", &ExpireRequest::default()).await?;
    let (sessions, stored) = (counted(preview.sessions, "session"), output::count(preview.stored_sessions));
    let (now, before) = (output::local_time(preview.now), output::local_time(preview.before));
    output::note(format!(
        "By the hub's clock it is {now}. To forget, from before {before}: {sessions} of {stored}, of all users."
    ));
    if !consent.is_given("Delete these for good?")? {
        return consent.print_json(&json);
    }
    let (done, json): (ExpireAnswer, _) =
        api::post(&client, "/retention", &ExpireRequest { confirm: Some(preview.before) }).await?;
    output::note(format!("Forgot {}. Retention runs by itself again.", counted(done.sessions, "session")));
    consent.print_json(&json)
}

fn amount(answer: &ForgetAnswer) -> String {
    forgotten_amount(answer.sessions, answer.rows, answer.memory_files)
}

fn describe(preview: &ForgetAnswer, before: Option<Timestamp>) -> Text {
    let mut text = Text::new();
    match before.map(output::local_time) {
        Some(time) if preview.sessions == 0 => text.push(PLAIN, format!("None of your sessions ended before {time}.")),
        Some(time) => text.push(STRONG, format!("To forget, from before {time}: {}", amount(preview))),
        None => text.push(STRONG, format!("To forget: {}", amount(preview))),
    };
    text.end_line();
    if !preview.latest_sessions.is_empty() {
        let mut table = Table::new(["SESSION", "ENDED", "PROJECT", "MACHINE", "TITLE"]);
        for session in &preview.latest_sessions {
            let ended = session.ended.map(output::local_time).unwrap_or_default();
            let title = output::fit(session.title.as_deref().unwrap_or_default(), TITLE_COLUMNS);
            table.row([output::short_session(&session.id), &ended, &session.project, &session.machine, &title]);
        }
        table.write_to(&mut text);
        let unlisted = preview.sessions.saturating_sub(preview.latest_sessions.len() as u64);
        if unlisted > 0 {
            text.push(FAINT, format!("and {}", counted(unlisted, "older session"))).end_line();
        }
    }
    if !preview.memory.is_empty() {
        let mut table = Table::new(["MEMORY FILE", "SCOPE", "PROJECT", "MACHINE", "VERSIONS"]);
        for file in &preview.memory {
            let project = file.project.as_deref().unwrap_or_default();
            table.row([&file.path, file.scope.as_str(), project, &file.machine, &output::count(file.versions)]);
        }
        table.write_to(&mut text);
        let unlisted = preview.memory_files.saturating_sub(preview.memory.len() as u64);
        if unlisted > 0 {
            text.push(FAINT, format!("and {}", counted(unlisted, "more memory file"))).end_line();
        }
    }
    if preview.sessions > 0 && !preview.single_rows.is_empty() {
        text.end_line().push(STRONG, "Other sessions lose their copies:").end_line();
    }
    // Another session is named in full, since the user may want to forget it too.
    let name: fn(&str) -> &str = if preview.sessions > 0 { |id| id } else { output::short_session };
    list_rows(&mut text, &preview.single_rows, preview.single_row_count, name);
    describe_what_stays(&mut text, preview);
    if let Some(skipped) = skipped_sentence(&preview.skipped) {
        text.end_line().push(STRONG, skipped).end_line();
    }
    text
}

fn list_rows(text: &mut Text, rows: &[ForgottenRow], count: u64, name: fn(&str) -> &str) {
    for row in rows {
        text.push(ID, row.id.short()).push(FAINT, format!("  {}  ", name(&row.session)));
        text.push(PLAIN, &row.excerpt).end_line();
    }
    let unlisted = count.saturating_sub(rows.len() as u64);
    if unlisted > 0 && !rows.is_empty() {
        text.push(FAINT, format!("and {}", counted(unlisted, "more row"))).end_line();
    }
}

fn describe_what_stays(text: &mut Text, preview: &ForgetAnswer) {
    if !preview.forks.is_empty() {
        text.end_line().push(STRONG, ForgetAnswer::KEEPERS).end_line();
    }
    for fork in &preview.forks {
        let copies = format!("  {}, such as {}", counted(fork.copies, "row"), fork.row.short());
        text.push(ID, &fork.session).push(PLAIN, copies).end_line();
    }
    if preview.quote_count > 0 {
        text.end_line().push(STRONG, ForgetAnswer::QUOTES).end_line();
        list_rows(text, &preview.quotes, preview.quote_count, output::short_session);
        let remedy =
            format!("Add --quotes to forget {} more, or name one with --row.", counted(preview.quote_count, "row"));
        text.push(FAINT, remedy).end_line();
    }
    if !preview.rules.is_empty() {
        text.end_line().push(STRONG, ForgetAnswer::RULES).end_line();
    }
    for kept in &preview.rules {
        text.push(PLAIN, format!("{}  {}", kept.rule, kept.sharing)).end_line();
    }
}
