//! The start hook. The harness adds what it prints to the new session's context.

use relic_proto::api::BriefAnswer;

use super::{Task, block_on};
use crate::output::{self, PLAIN, Text};
use crate::settings::Settings;

pub fn print(settings: &Settings, cwd: &str, session: Option<String>) -> anyhow::Result<()> {
    let (config, client) = (settings.agent_config()?, settings.client()?);
    let brief = block_on(async {
        let Some(project) = relic_agent::project_unless_off(&config, &client, cwd).await? else { return Ok(None) };
        let query = [("project".to_owned(), project), ("except".to_owned(), session.unwrap_or_default())];
        Ok(client.get::<BriefAnswer>("/brief", &query).await?.text)
    })?;
    if let Some(brief) = brief {
        output::print(Text::new().block(PLAIN, brief.trim_end()).end_line())?;
    }
    Task::Brief.clear_failure(&settings.folders);
    Ok(())
}
