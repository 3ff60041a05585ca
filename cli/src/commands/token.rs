//! `relic token`

use anyhow::bail;
use jiff::Timestamp;
use relic_proto::api::{ADMIN_RECOVERY, IssuedToken, NewToken, Scope, TokenInfo, TokensAnswer};

use super::WrongUsage;
use crate::api::Format;
use crate::output::{self, PLAIN, Table, Text};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  relic token create --user grace --scope read --label dashboard
  relic token list
  relic token revoke 3f2b8c1e5a6d";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Command {
    /// Print a new token, for admins. `relic invite` is the way to add a machine
    Create {
        /// Whose token it is. A new name makes a user, who can never be renamed
        #[arg(long, value_name = "NAME")]
        user: String,
        /// Any of read, push and admin [default: read,push]
        #[arg(long, value_name = "SCOPE,…", value_delimiter = ',')]
        scope: Option<Vec<Scope>>,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// List your tokens, or as an admin everyone's
    List(Format),
    /// End a token at once, with the invitations that it made
    Revoke {
        /// As `relic token list` shows it
        id: String,
    },
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    match command {
        Command::Create { user, scope, label, format } => {
            create(NewToken { user, scopes: scope, label }, &format, settings).await
        }
        Command::List(format) => format.get_and_show(settings, "/tokens", &[], show).await,
        Command::Revoke { id } => revoke(id.trim(), settings).await,
    }
}

async fn create(request: NewToken, format: &Format, settings: &Settings) -> anyhow::Result<()> {
    let issued: IssuedToken = settings.client()?.post("/tokens", &request).await?;
    if format.json {
        return output::print_json(&issued);
    }
    let whose = if issued.is_new_user { "the new user " } else { "" };
    output::note(format!("Made token {} for {whose}{}. It is shown only this once.", issued.id, issued.user));
    Ok(output::print(Text::new().push(PLAIN, issued.token).end_line())?)
}

fn show(answer: TokensAnswer) -> anyhow::Result<()> {
    let now = Timestamp::now();
    let mut table = Table::new(["ID", "USER", "LABEL", "SCOPES", "CREATED", "LAST USED", "STATE"]);
    for token in &answer.tokens {
        let state = match token.revoked {
            Some(time) => format!("revoked {}", output::local_time(time)),
            None if token.is_current => "active, in use here".to_owned(),
            None => "active".to_owned(),
        };
        table.row([
            &token.id,
            &token.user,
            token.label.as_deref().unwrap_or("-"),
            &token.scopes.join(","),
            &output::local_time(token.created),
            &token.last_used.map_or("never".to_owned(), |time| output::ago(time, now)),
            &state,
        ]);
    }
    Ok(table.print()?)
}

async fn revoke(id: &str, settings: &Settings) -> anyhow::Result<()> {
    check_id(id, "give the token's id, as `relic token list` shows it")?;
    let token: TokenInfo = settings.client()?.delete(&format!("/tokens/{id}")).await?;
    let label = token.label.as_ref().map(|label| format!(" ({label})")).unwrap_or_default();
    output::note(format!("Token {} of {}{label} is revoked.", token.id, token.user));
    if token.is_last_admin {
        output::note(format!("It was the last admin token. {ADMIN_RECOVERY}."));
    } else if token.label.as_deref() == Some("admin.token") {
        output::note("A hub whose admin.token is revoked writes a new one when it next starts.");
    } else if token.is_current {
        output::note("It was this machine's own. To come back, `relic join` with a new invitation.");
    }
    Ok(())
}

/// Keeps a pasted secret out of the URL, which proxies log.
pub fn check_id(id: &str, remedy: &str) -> anyhow::Result<()> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        bail!(WrongUsage(remedy.into()));
    }
    Ok(())
}
