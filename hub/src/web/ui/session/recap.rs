//! A session's recap, with links to the rows that it quotes.

use maud::{Markup, html};
use relic_proto::api::{Ending, Excerpt, Recap};
use relic_proto::ids::{Key, RowId};
use relic_proto::quote;

use super::row_url;
use crate::web::ui::{markdown, parts};

const LINE_CHARS: usize = 200;

pub fn in_a_line(recap: &Recap) -> String {
    let counts = [
        (recap.prompts.len(), recap.prompts_omitted, "prompt"),
        (recap.files.len(), recap.files_omitted, "changed file"),
        (recap.failures.len(), recap.failures_omitted, "failed command"),
    ];
    let counts = counts.into_iter().filter(|&(shown, ..)| shown > 0);
    let counts = counts.map(|(shown, omitted, noun)| parts::counted(shown as u64 + u64::from(omitted), noun));
    let ending = (recap.ending != Ending::Unknown).then(|| format!("ended {}", recap.ending.in_words()));
    counts.chain(ending).collect::<Vec<_>>().join(" · ")
}

pub fn render(recap: &Recap) -> Markup {
    let session = &recap.session;
    let key = Key::of_session(&session.user, session.harness, &session.id);
    // A file's last edit may be a subagent's.
    let link = |row: RowId, text: Markup| {
        html! {
            @if row.session == key { a href=(row_url(session, row)) { (text) } } @else { (text) }
        }
    };
    let line = |excerpt: &Excerpt| link(excerpt.row, parts::name(&quote::line(&excerpt.text, LINE_CHARS)));
    let more = |omitted: u32| html! { @if omitted > 0 { li.muted { "and " (parts::count(omitted.into())) " more" } } };
    html! {
        dl.recap {
            @if !recap.prompts.is_empty() {
                dt { "Asked" }
                dd { ul { @for prompt in &recap.prompts { li { (line(prompt)) } } (more(recap.prompts_omitted)) } }
            }
            @if !recap.files.is_empty() {
                dt { "Changed" }
                dd {
                    ul {
                        @for file in &recap.files {
                            li {
                                span.mono { (link(file.row, parts::name(&file.path))) } " "
                                span.muted { (parts::counted(file.edits.into(), "edit")) }
                            }
                        }
                        (more(recap.files_omitted))
                    }
                }
            }
            @if !recap.failures.is_empty() {
                dt { "Failed" }
                dd {
                    ul {
                        @for failure in &recap.failures {
                            li {
                                span.mono { (line(&failure.command)) } " "
                                @match (&failure.passed, &failure.variant) {
                                    (Some(_), _) => span.badge.good { "passed later" },
                                    (None, Some(_)) => span.badge.warn { "passed in another form" },
                                    (None, None) => span.badge.bad { "never passed" },
                                }
                                p.mono.muted { (parts::name(&quote::line(&failure.error.text, LINE_CHARS))) }
                            }
                        }
                        (more(recap.failures_omitted))
                    }
                }
            }
            @for (label, excerpt) in [("Summary", &recap.summary), ("To do", &recap.plan), ("Last answer", &recap.last_answer)] {
                @if let Some(excerpt) = excerpt {
                    dt { (link(excerpt.row, html! { (label) })) }
                    dd { (markdown::render_with_line_breaks(&excerpt.text)) }
                }
            }
            dt { "Ended" }
            dd { (recap.ending.in_words()) @if let Some(stop) = &recap.stopped_at { ": " span.mono { (line(stop)) } } }
        }
    }
}
