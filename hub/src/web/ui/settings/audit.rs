//! The audit log, for admins.

use maud::{Markup, html};
use relic_proto::api::AuditEntry;

use super::AUDIT;
use crate::auth::identity::Scope;
use crate::error::Result;
use crate::query::audit;
use crate::query::read::Params;
use crate::web::ui::{Page, Viewer, parts};

pub async fn page(viewer: Viewer, params: Params) -> Result<Page> {
    if let Some(refusal) = AUDIT.refusal(&viewer, Scope::Admin) {
        return Ok(refusal);
    }
    let answer = audit::list(&viewer.queries.pool, &viewer.caller, &params).await?;
    let content = html! {
        section.card aria-labelledby="audit" {
            header { h2 #audit { "Audit log" } span.muted { "It names only projects that are shared with the team" } }
            @if answer.entries.is_empty() {
                (parts::empty("No entries", "changes to sharing and tokens, deletions and exports will appear here"))
            }
            ol.list { @for entry in &answer.entries { (item(&viewer, entry)) } }
        }
        (parts::pager(AUDIT.path, &params, answer.next_cursor.as_deref(), ["Newest", "Older"]))
    };
    Ok(AUDIT.page(&viewer, &content))
}

fn item(viewer: &Viewer, entry: &AuditEntry) -> Markup {
    let local = entry.time.to_zoned(viewer.zone.clone());
    html! {
        li.entry {
            p { (entry.sentence()) }
            time.when datetime=(entry.time) title=(entry.time) { (local.strftime("%-d %b %Y, %H:%M")) }
            @if let Some(token) = &entry.token { p.facts { span { "with token " (parts::name(token)) } } }
        }
    }
}
