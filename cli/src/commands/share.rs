//! `relic share`

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use relic_agent::{AgentConfig, ClientError};
use relic_proto::api::{ShareAnswer, ShareRequest};
use relic_proto::names::NamePattern;
use relic_proto::sharing::{Folder, ProjectKey, Sharing};

use super::project::{meaning, write_projects};
use crate::api::Format;
use crate::output::{self, PLAIN, Text};
use crate::settings::Settings;

const NOT_FOUND: u16 = 404;

const AFTER_HELP: &str = "\
Levels:
  team     teammates read it
  stats    teammates see only its token counts
  private  only you read it
  off      it never leaves your machines; what is stored already turns private

Examples:
  relic share acme/shop team
  relic share 'github.com/client/*' off
  relic share api team --machine laptop
  relic share --default stats";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A project's name, its last path segments, or a glob, which also fits projects yet to come
    #[arg(required_unless_present = "default")]
    project: Option<String>,
    #[arg(required_unless_present = "default", value_parser = level_parser())]
    level: Option<Sharing>,
    /// Set the level for new projects
    #[arg(long, value_name = "LEVEL", value_parser = level_parser())]
    #[arg(conflicts_with_all = ["project", "all", "machine", "folder"])]
    default: Option<Sharing>,
    /// Every project of that name, where there are several
    #[arg(long)]
    all: bool,
    /// Only the project of that name on this machine
    #[arg(long, value_name = "NAME")]
    machine: Option<String>,
    /// Only the project of that name in this folder
    #[arg(long, value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

fn level_parser() -> impl TypedValueParser<Value = Sharing> {
    PossibleValuesParser::new(Sharing::NAMES.iter().rev().copied()).try_map(|name| name.parse::<Sharing>())
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let (client, config) = (settings.client()?, settings.agent_config()?);
    let here = std::env::current_dir().ok().map(|path| path.to_string_lossy().into_owned());
    let machine_id = relic_agent::machine_id(&config)?;
    let folder = args.folder.map(std::path::absolute).transpose()?;
    let request = ShareRequest {
        sharing: args.default.or(args.level).expect("clap asks for one"),
        project: args.project,
        sites: Vec::new(),
        default: args.default.is_some(),
        all: args.all,
        machine: args.machine,
        folder: folder.map(|folder| folder.components().as_path().to_string_lossy().into_owned()),
        here: here.filter(|path| !config.off_paths.fits(path)).map(|path| Folder { machine_id, path }),
    };
    let answer: serde_json::Value = match client.post("/sharing", &request).await {
        Err(error @ ClientError::Api { status: NOT_FOUND, .. }) => {
            let sites = unpushed_sites(&request, &config)?;
            if sites.is_empty() {
                return Err(error.into());
            }
            client.post("/sharing", &ShareRequest { sharing: request.sharing, sites, ..Default::default() }).await?
        }
        answer => answer?,
    };
    if args.format.json {
        return output::print_json(&answer);
    }
    Ok(output::print(&describe(&request, &relic_proto::leniently(|| serde_json::from_value(answer))?))?)
}

/// The projects on this machine that the request names, which the hub has not seen.
fn unpushed_sites(request: &ShareRequest, config: &AgentConfig) -> anyhow::Result<Vec<ProjectKey>> {
    let name = request.project.as_deref().unwrap_or_default();
    if request.machine.as_ref().is_some_and(|machine| !machine.eq_ignore_ascii_case(&config.machine_name)) {
        return Ok(Vec::new());
    }
    let pattern = NamePattern::new(name);
    let path = |site: &ProjectKey| site.folder.as_ref().map(|folder| folder.path.clone());
    let mut sites: Vec<ProjectKey> = relic_agent::local_projects(config)?.into_iter().map(|local| local.site).collect();
    sites.retain(|site| pattern.matches(&site.project) || path(site).as_deref() == Some(name));
    sites.retain(|site| request.folder.is_none() || path(site) == request.folder);
    if sites.len() > 1 && !request.all {
        let names: Vec<String> = sites.iter().map(|site| path(site).unwrap_or_else(|| site.project.clone())).collect();
        anyhow::bail!("`{name}` fits several projects: {}. Give one of these, or --all", names.join(", "));
    }
    Ok(sites)
}

fn describe(request: &ShareRequest, answer: &ShareAnswer) -> Text {
    let level = request.sharing;
    let mut text = Text::new();
    let Some(name) = &request.project else {
        text.push(PLAIN, format!("New projects are {level}: {}. Others keep their level.", meaning(level))).end_line();
        return text;
    };
    if answer.projects.is_empty() {
        text.push(PLAIN, format!("No project on the hub fits `{name}` yet.")).end_line();
    } else {
        write_projects(&mut text, &answer.projects);
    }
    if NamePattern::new(name).is_glob() || level == Sharing::Off && answer.projects.is_empty() {
        text.push(PLAIN, format!("New projects that fit it will be {level}.")).end_line();
    }
    if answer.projects.iter().any(|project| project.sharing != level) {
        text.push(PLAIN, "A glob does not lift an `off` that was given by name; name that project.").end_line();
    }
    text.push(PLAIN, format!("{level}: {}.", meaning(level))).end_line();
    if level == Sharing::Off && answer.projects.iter().any(|project| project.sessions > 0) {
        text.push(PLAIN, "What is stored already is now private. `relic forget --project` deletes it.").end_line();
    }
    text
}
