//! Markdown tables, printed a row at a time so that a run that is cut off has told its figures.

use std::fmt::Display;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub fn heading(columns: &[&str]) {
    println!("\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[impl Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}

/// Begins a table of [`target_row`]s.
pub fn target_heading(title: &str) {
    heading(&[title, "Measured", "Target", "Result", "Note"]);
}

/// Returns whether the target is met. `unit` follows both numbers.
pub fn target_row(what: &str, value: f64, unit: &str, target: Target, note: &str) -> bool {
    let (goal, is_met) = match target {
        Target::AtMost(limit) => (format!("at most {limit} {unit}"), value <= limit),
        Target::AtLeast(floor) => (format!("at least {floor} {unit}"), value >= floor),
        Target::None => (String::new(), true),
    };
    let result = match target {
        Target::None => "",
        _ if is_met => "met",
        _ => "MISSED",
    };
    let decimals = if value < 10.0 { 2 } else { 1 };
    row(&[&format!("{what:<44}"), &format!("{value:>8.decimals$} {unit}"), &goal, result, note]);
    is_met
}
