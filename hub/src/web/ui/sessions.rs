//! The list of sessions.

use maud::html;

use super::{Page, Section, Viewer, parts};
use crate::error::Result;
use crate::query::read::{self, Params};

const PATH: &str = "/ui/sessions";

pub async fn page(viewer: Viewer, params: Params) -> Result<Page> {
    let asked = match params.all("subagents").next() {
        Some(_) => params.clone(),
        None => params.clone().with("subagents", "false"),
    };
    let answer = read::sessions(&viewer.queries, &viewer.access, &viewer.zoned(asked)).await?;
    let projects =
        crate::query::projects::projects(&viewer.queries, &viewer.access, &Params::default()).await?.projects;
    let machines = projects.iter().flat_map(|entry| &entry.machines).map(String::as_str).collect();
    let main = html! {
        h1 { "Sessions" }
        form.toolbar action=(PATH) data-submit-on-change {
            (parts::filter("Project", "project", projects.iter().map(|entry| entry.site.project.as_str()).collect(), &params))
            (parts::filter("Person", "user", projects.iter().map(|entry| entry.user.as_str()).collect(), &params))
            (parts::filter("Machine", "machine", machines, &params))
            (parts::date_range(&params))
            noscript { button { "Apply" } }
        }
        section.card aria-label="Sessions" {
            @if answer.sessions.is_empty() {
                (parts::empty("No sessions here", "widen the filters, or run `relic push` on a machine with transcripts"))
            }
            (parts::session_list(&viewer, &answer.sessions))
        }
        (parts::pager(PATH, &params, answer.next_cursor.as_deref(), ["Newest", "Older"]))
    };
    Ok(Page::new(Section::Sessions, "Sessions", main))
}
