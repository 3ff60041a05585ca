//! The audit log, for admins.

use jiff::Timestamp;
use maud::{Markup, html};
use relic_proto::api::AuditEntry;
use serde_json::Value;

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
    let details = entry.detail.as_object().into_iter().flatten().map(|(name, value)| (name, text(viewer, value)));
    html! {
        li.entry {
            p { strong { (parts::name(entry.user.as_deref().unwrap_or("The hub"))) } " " (deed(&entry.action)) }
            time.when datetime=(entry.time) title=(entry.time) { (local(viewer, entry.time)) }
            p.facts {
                @for (name, value) in details.filter(|(_, value)| !value.is_empty()) {
                    span { (name.replace('_', " ")) " " (parts::name(&value)) }
                }
                @if let Some(token) = &entry.token { span { "with token " (parts::name(token)) } }
            }
        }
    }
}

fn deed(action: &str) -> &str {
    match action {
        "token.create" => "made a token",
        "token.revoke" => "revoked a token",
        "invite" => "made an invitation",
        "join" => "joined with a machine",
        "share" => "changed sharing",
        "share.folders" => "changed the folders that a machine keeps off",
        "project.merge" => "merged projects",
        "forget" => "forgot data",
        "redact" => "redacted stored rows",
        "export" => "exported the hub",
        "import" => "imported an export",
        "embed_switch" => "switched the embedding model",
        other => other,
    }
}

fn local(viewer: &Viewer, time: Timestamp) -> String {
    time.to_zoned(viewer.zone.clone()).strftime("%-d %b %Y, %H:%M").to_string()
}

fn text(viewer: &Viewer, value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.parse().map_or_else(|_| text.clone(), |time| local(viewer, time)),
        Value::Array(items) => items.iter().map(|item| text(viewer, item)).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
