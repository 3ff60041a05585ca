//! Memory files: the list by project, one file, and how its versions differ.

mod file;
mod history;
mod list;

use maud::{Markup, html};
use relic_proto::api::MemoryFile;
use relic_proto::ids::Key;
use relic_proto::memory::MemoryScope;

pub use self::file::{content, difference};
pub use self::list::page;

const PATH: &str = "/ui/memory";

/// The page of a file, a copy or a version.
fn url(id: Key) -> String {
    format!("{PATH}/{id}")
}

fn scope_name(scope: MemoryScope) -> &'static str {
    match scope {
        MemoryScope::User => "User instructions",
        MemoryScope::Project => "Project instructions",
        MemoryScope::Local => "Local instructions",
        MemoryScope::Auto => "Auto memory",
        MemoryScope::Memories => "Memories",
        MemoryScope::Unlisted(name) => name.as_str(),
    }
}

/// Whether two machines hold different text, rather than one lacking the file.
fn has_rival_copies(file: &MemoryFile) -> bool {
    file.current.as_ref().is_some_and(|current| file.present_copies().any(|copy| copy.latest.hash != current.hash))
}

fn state_badge(file: &MemoryFile) -> Markup {
    html! {
        @if file.current.is_none() { span.badge { "Deleted" } }
        @else if has_rival_copies(file) { span.badge.warn { "Differs" } }
        @else if file.differs { span.badge { "Not everywhere" } }
    }
}
