//! A row's tags, such as its kind and harness, as hashes. A filter is tested once on each distinct set of tags.

use relic_proto::ids::Key;

use crate::{Document, Filter};

/// Each is hashed by its number, so a new one goes last.
#[derive(Clone, Copy)]
enum Field {
    Kind,
    Role,
    Harness,
    Tool,
    Model,
    Label,
    FileName,
    Error,
}

impl Field {
    fn tag(self, value: &str) -> u64 {
        Key::of(&[&[self as u8], value.as_bytes()]).0
    }
}

pub fn of_document(doc: &Document) -> Vec<u64> {
    let single = [
        Some(Field::Kind.tag(doc.kind.as_str())),
        Some(Field::Role.tag(doc.role.as_str())),
        Some(Field::Harness.tag(doc.harness.as_str())),
        doc.tool.map(|tool| Field::Tool.tag(&tool.to_lowercase())),
        doc.model.map(|model| Field::Model.tag(model)),
        doc.label.map(|label| Field::Label.tag(label)),
        doc.is_error.then(|| Field::Error.tag("")),
    ];
    single.into_iter().flatten().chain(doc.file_names().map(|name| Field::FileName.tag(name))).collect()
}

/// A row needs one tag of each list.
pub fn of_filter(filter: &Filter) -> Vec<Vec<u64>> {
    let mut lists: Vec<Vec<u64>> = vec![
        filter.kinds.iter().map(|kind| Field::Kind.tag(kind.as_str())).collect(),
        filter.roles.iter().map(|role| Field::Role.tag(role.as_str())).collect(),
        filter.harnesses.iter().map(|harness| Field::Harness.tag(harness.as_str())).collect(),
        filter.tools.iter().map(|tool| Field::Tool.tag(&tool.to_lowercase())).collect(),
        filter.models.iter().map(|model| Field::Model.tag(model)).collect(),
        filter.labels.iter().map(|label| Field::Label.tag(label)).collect(),
        filter.file_name.iter().map(|name| Field::FileName.tag(name)).collect(),
        filter.only_errors.then(|| Field::Error.tag("")).into_iter().collect(),
    ];
    lists.retain(|tags| !tags.is_empty());
    lists
}
