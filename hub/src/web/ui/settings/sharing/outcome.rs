//! What a change of sharing would do, and what it did.

use maud::{Markup, html};
use relic_proto::api::{LevelChange, ShareAnswer};
use relic_proto::ids::Key;
use relic_proto::sharing::Sharing;

use crate::auth::sharing::Change;
use crate::web::ui::{Viewer, parts};

/// The field that carries the [`key`] of the preview that the viewer saw.
pub const CONFIRM: &str = "confirm";

/// Whether the change would open something that the viewer did not pick from the list.
pub fn needs_a_look(change: &Change, answer: &ShareAnswer) -> bool {
    let opens_unpicked = answer.changes.iter().any(|step| step.opens() && !is_picked(change, step));
    let is_one_row = matches!(change, Change::Set(request) if !request.sites.is_empty());
    opens_unpicked || answer.lifts_off && !is_one_row
}

/// Whether a mark beside the changed field says it all.
pub fn is_plain(change: &Change, answer: &ShareAnswer) -> bool {
    matches!(change, Change::Set(request) if request.project.is_none())
        && answer.changes.iter().all(|step| is_picked(change, step))
        && answer.caveats().is_empty()
}

fn is_picked(change: &Change, step: &LevelChange) -> bool {
    matches!(change, Change::Set(request) if request.sites.contains(&step.site))
}

/// Changes with the projects that would open, so that a confirmation opens only what was shown.
pub fn key(answer: &ShareAnswer) -> String {
    let opened: Vec<_> = answer.changes.iter().filter(|step| step.opens()).map(|step| (&step.site, step.to)).collect();
    Key::of(&[serde_json::json!(opened).to_string().as_bytes()]).to_string()
}

pub fn preview(viewer: &Viewer, action: &str, change: &Change, answer: &ShareAnswer) -> Markup {
    let fields = ["site", "default", "pattern", "sharing", "remove"];
    let opened = answer.changes.iter().filter(|step| step.opens()).count() as u64;
    html! {
        form.card.confirm method="post" action=(action) {
            header {
                h2 { @if opened == 0 { "This lifts an off" } @else { "This opens " (parts::counted(opened, "project")) } }
                span.muted { "Nothing has changed yet" }
            }
            (changes(answer))
            div.body {
                (viewer.proof())
                @for (name, value) in viewer.form.pairs().filter(|(name, _)| fields.contains(name)) {
                    input type="hidden" name=(name) value=(value);
                }
                input type="hidden" name=(CONFIRM) value=(key(answer));
                @if answer.lifts_off {
                    p { "Work that your machines held back for it may be sent at their next push. The hub cannot list that work." }
                }
                @for caveat in answer.caveats() { (parts::notice(&caveat)) }
                div.toolbar {
                    button.primary { @if matches!(change, Change::Remove(_)) { "Remove the rule" } @else { "Apply" } }
                    a.button.quiet href=(action) { "Cancel" }
                }
            }
        }
    }
}

pub fn report(list: &str, change: &Change, answer: &ShareAnswer) -> Markup {
    let (title, level) = match change {
        Change::Set(request) => ("Saved", Some(request.sharing)),
        Change::Remove(_) => ("The rule is removed", None),
    };
    html! {
        section.card role="status" {
            header { h2 { (title) } @if let Some(pattern) = &answer.pattern { code { (parts::name(pattern)) } } }
            (changes(answer))
            div.body {
                @match (&answer.pattern, answer.projects.len() as u64, level) {
                    (Some(_), 0, Some(Sharing::Off)) => p.notice.bad {
                        "It fits no project that the hub knows, so as far as the hub can tell it keeps nothing off today. "
                        "It applies to any work that fits it from now on."
                    }
                    (Some(_), 0, _) => p { "It fits no project on the hub yet." }
                    (Some(_), count, _) => p { "It fits " (parts::counted(count, "project")) "." }
                    _ => p { (parts::counted(answer.changes.len() as u64, "change")) " of level." }
                }
                @for caveat in answer.caveats() { (parts::notice(&caveat)) }
                div.toolbar { a.button href=(list) { "Back to your projects" } }
            }
        }
    }
}

fn changes(answer: &ShareAnswer) -> Markup {
    html! {
        @if !answer.changes.is_empty() {
            ul.list aria-label="Changes" { @for step in &answer.changes { li { (parts::name(&step.to_string())) } } }
        }
    }
}
