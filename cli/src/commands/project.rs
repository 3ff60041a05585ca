//! `relic project`

use jiff::Timestamp;
use relic_proto::api::{MergeRequest, ProjectEntry, ProjectsAnswer, ShareAnswer};
use relic_proto::sharing::Sharing;

use crate::api::Format;
use crate::output::{self, FAINT, PLAIN, Table, Text, count};
use crate::settings::Settings;

const EXAMPLES: &str = "\
Examples:
  relic project list
  relic project merge shop-old acme/shop";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Command {
    /// Your projects with their sharing, and those that teammates share
    List {
        /// Only this person's
        #[arg(long, value_name = "NAME")]
        user: Option<String>,
        #[command(flatten)]
        format: Format,
    },
    /// Join two of your projects that are one. The stricter sharing level wins
    Merge {
        /// A project's name or folder
        from: String,
        /// The project whose name stays
        into: String,
        /// Take every project that FROM fits, where there are several
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        format: Format,
    },
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    match command {
        Command::List { user, format } => {
            let parameters: Vec<_> = user.into_iter().map(|user| ("user", user)).collect();
            format
                .get_and_show(settings, "/projects", &parameters, |answer| Ok(output::print(&listing(&answer))?))
                .await
        }
        Command::Merge { from, into, all, format } => {
            let show = |answer: ShareAnswer| {
                let mut text = Text::new();
                write_projects(&mut text, &answer.projects);
                Ok(output::print(&text)?)
            };
            format.post_and_show(settings, "/projects/merge", &MergeRequest { from, into, all }, show).await
        }
    }
}

pub fn meaning(level: Sharing) -> &'static str {
    match level {
        Sharing::Team => "teammates read the sessions",
        Sharing::Stats => "teammates see only token counts",
        Sharing::Private => "only you read the sessions",
        Sharing::Off => "nothing leaves your machines",
        Sharing::Unlisted(_) => "a level that only a newer relic knows",
    }
}

fn listing(answer: &ProjectsAnswer) -> Text {
    let mut text = Text::new();
    if answer.projects.is_empty() {
        text.push(PLAIN, "No projects yet. `relic push` sends this machine's.").end_line();
    } else {
        write_projects(&mut text, &answer.projects);
    }
    if answer.viewer.is_some() {
        let patterns =
            answer.patterns.iter().map(|rule| format!("; those that fit {} are {}", rule.pattern, rule.sharing));
        let line = format!("Your new projects are {}{}.", answer.default, patterns.collect::<String>());
        text.end_line().push(FAINT, line).end_line();
    }
    text
}

pub fn write_projects(text: &mut Text, projects: &[ProjectEntry]) {
    let now = Timestamp::now();
    let mut table = Table::new(["PROJECT", "USER", "SHARING", "SESSIONS", "ACTIVE", "WHERE"]).right(&["SESSIONS"]);
    for entry in projects {
        let active = entry.last_active.map_or("-".to_owned(), |time| output::ago(time, now));
        let folder = entry.site.folder.as_ref().map_or("", |folder| &folder.path);
        let place = format!("{} {folder}", entry.machines.join(", "));
        table.row([&entry.site.project, &entry.user, entry.sharing.as_str(), &count(entry.sessions), &active, &place]);
    }
    table.write_to(text);
    for folder in projects.iter().flat_map(|entry| &entry.withheld) {
        text.push(FAINT, format!("{folder} stays private: `[sharing] off` in its machine's config fits it."))
            .end_line();
    }
}
