//! The check boxes beside the hits.

use maud::{Markup, html};
use relic_proto::api::FacetsAnswer;
use relic_proto::ids::Key;
use relic_proto::{Harness, Kind};

use crate::query::read::Params;
use crate::query::read::facets::FACETS;
use crate::web::ui::parts;

const SHOWN: usize = 6;
const MOST: usize = 100;

/// Without counts, as after an error, the chosen values still show, so that they can be taken back.
pub fn render(counts: Option<&FacetsAnswer>, params: &Params) -> Markup {
    let chosen = FACETS.iter().map(|name| params.all(name).count()).sum::<usize>();
    html! {
        details.facets open {
            summary #facet-summary data-swap { "Filters" @if chosen > 0 { " " span.badge { (chosen) } } }
            div #facets data-swap {
                @for name in FACETS {
                    @let facet = counts.and_then(|counts| counts.facets.iter().find(|facet| facet.name == name));
                    @let counted = facet.iter().flat_map(|facet| &facet.values).map(|value| (value.value.as_str(), value.rows));
                    (facet_box(name, counted.collect(), params))
                }
            }
        }
    }
}

fn facet_box<'a>(name: &'a str, mut values: Vec<(&'a str, u64)>, params: &'a Params) -> Markup {
    let is_chosen = |value: &str| params.all(name).any(|chosen| chosen == value);
    let uncounted: Vec<_> = params.all(name).filter(|chosen| values.iter().all(|(value, _)| value != chosen)).collect();
    values.extend(uncounted.into_iter().map(|value| (value, 0)));
    let (shown, rest): (Vec<_>, Vec<_>) =
        values.into_iter().enumerate().partition(|&(rank, (value, _))| rank < SHOWN || is_chosen(value));
    let option = |&(_, (value, rows)): &(usize, (&str, u64))| {
        html! {
            label.check {
                // The script finds the focused box again by its id.
                input type="checkbox" id={ "facet-" (Key::of(&[name.as_bytes(), value.as_bytes()])) } name=(name) value=(value) checked[is_chosen(value)];
                span.value { (label(name, value)) }
                span.count { @if rows > 0 { (parts::count(rows)) } }
            }
        }
    };
    html! {
        @if !shown.is_empty() {
            fieldset {
                legend { (if name == "user" { "person" } else { name }) }
                @for value in &shown { (option(value)) }
                @if !rest.is_empty() {
                    details { summary { (rest.len().min(MOST)) " more" } @for value in rest.iter().take(MOST) { (option(value)) } }
                }
            }
        }
    }
}

fn label(name: &str, value: &str) -> Markup {
    match (name, value.parse::<Harness>(), value.parse::<Kind>()) {
        ("project", ..) => parts::project(value),
        ("harness", Ok(harness), _) => html! { (relic_harness::title(harness)) },
        ("kind", _, Ok(kind)) => html! { (kind_name(kind)) },
        _ => parts::name(value),
    }
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Text => "Messages",
        Kind::Thinking => "Thinking",
        Kind::ToolCall => "Tool calls",
        Kind::ToolResult => "Tool results",
        Kind::Meta => "Titles and notes",
        Kind::Memory => "Memory files",
        Kind::Unlisted(name) => name.as_str(),
    }
}
