//! Tokens, cost and cache hit rate over time.

use jiff::civil::Date;
use maud::{Markup, html};
use relic_proto::api::Usage;

use super::period::{Step, Timeline};
use crate::web::ui::chart::{Chart, Column};
use crate::web::ui::parts::{self, compact};

fn columns(timeline: &Timeline, today: Date, values: fn(&Usage) -> Vec<f64>) -> Vec<Column> {
    let column = |(&start, usage)| Column { label: timeline.step.label(start, today), values: values(usage) };
    timeline.steps.iter().map(column).collect()
}

pub fn tokens(timeline: &Timeline, today: Date) -> Markup {
    let values = |usage: &Usage| {
        [usage.cache_read, usage.cache_write, usage.input, usage.output].map(|tokens| tokens as f64).to_vec()
    };
    let chart = Chart {
        description: &format!("Tokens a {}", timeline.step),
        series: &["Cache read", "Cache write", "Input", "Output"],
        columns: &columns(timeline, today, values),
        format: compact,
    };
    chart.render()
}

pub fn cost(timeline: &Timeline, today: Date, total: &Usage) -> Markup {
    let mut columns = columns(timeline, today, |usage| vec![usage.cost_usd]);
    for (column, usage) in columns.iter_mut().zip(timeline.steps.values()) {
        if !usage.unpriced_models.is_empty() {
            column.label += "*";
        }
    }
    let description = &format!("Cost a {}", timeline.step);
    let chart = match total.known_cost() {
        Some(_) => Chart { description, series: &["Cost"], columns: &columns, format: dollars }.render(),
        None => parts::empty(
            "No prices",
            "none of these models has one. Run `relic prices update`, or add theirs to the hub's `config.toml`",
        ),
    };
    let body = html! {
        (chart)
        @if total.known_cost().is_some() && !total.unpriced_models.is_empty() {
            p.footnote { "* The true cost is higher: models without a price are left out." }
        }
    };
    card("cost", "Cost", timeline.step, &body)
}

pub fn cache(timeline: &Timeline, today: Date) -> Markup {
    let chart = Chart {
        description: &format!("Cache hit rate by {}", timeline.step),
        series: &["Cache hit rate"],
        columns: &columns(timeline, today, |usage| vec![usage.cache_hit_rate.unwrap_or_default() * 100.0]),
        format: |percent| format!("{}%", compact(percent)),
    };
    card("cache", "Cache hit rate", timeline.step, &chart.render())
}

fn card(id: &str, title: &str, step: Step, body: &Markup) -> Markup {
    html! {
        section.card.(id) aria-labelledby=(id) {
            header { h2 id=(id) { (title) } span.muted { "By " (step) } }
            (body)
        }
    }
}

fn dollars(cost: f64) -> String {
    match cost {
        0.0 => "$0".to_owned(),
        ..0.0001 => "<$0.0001".to_owned(),
        ..0.1 => format!("${cost:.4}").trim_end_matches('0').to_owned(),
        ..1000.0 => format!("${cost:.2}").trim_end_matches(".00").to_owned(),
        _ => format!("${}", compact(cost)),
    }
}
