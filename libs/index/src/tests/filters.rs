use relic_proto::label;

use super::*;

#[test]
fn each_filter_narrows_every_kind_of_query() {
    let text = "deploy failed";
    let files = ["/app/src/main.rs".to_owned()];
    let fixture = Fixture::new(&[
        row(0, text),
        Document { place: 1, harness: Harness::Codex, model: Some("gpt"), ..row(1, text) },
        Document { tool: Some("Bash"), is_error: true, ..output(2, text) },
        Document { kind: Kind::ToolCall, tool: Some("Edit"), label: Some(label::EDIT), files: &files, ..row(3, text) },
        Document { place: 2, ..row(4, text) },
        Document { label: Some(label::RECALL), ..row(5, text) },
    ]);
    let all = everywhere;
    let cases: &[(Filter, &[u64])] = &[
        (all(), &[0, 1, 2, 3]),
        (Filter::default(), &[]),
        (Filter { places: vec![2, u32::MAX], ..all() }, &[4]),
        (Filter { sessions: Some([Key(1), Key(4)].into()), ..all() }, &[1]),
        (Filter { sessions: Some((2..99).map(Key).collect()), ..all() }, &[2, 3]),
        (Filter { sessions: Some([].into()), ..all() }, &[]),
        (Filter { kinds: vec![Kind::ToolCall, Kind::ToolResult], ..all() }, &[2, 3]),
        (Filter { roles: vec![Role::Tool], ..all() }, &[2]),
        (Filter { harnesses: vec![Harness::Codex], ..all() }, &[1]),
        (Filter { tools: vec!["bASH".into(), "edit".into()], ..all() }, &[2, 3]),
        (Filter { tools: vec!["edit".into()], only_errors: true, ..all() }, &[]),
        (Filter { models: vec!["gpt".into()], ..all() }, &[1]),
        (Filter { labels: vec![label::EDIT.into()], ..all() }, &[3]),
        (Filter { only_errors: true, ..all() }, &[2]),
        (Filter { file_name: Some("main.rs".into()), ..all() }, &[3]),
        (Filter { since: Some(second(1)), until: Some(second(3)), ..all() }, &[1, 2]),
    ];
    for (filter, expected) in cases {
        for query in ["", "deploy", "deploy elsewhere", "\"deploy failed\" elsewhere"] {
            for &sort in Sort::ALL {
                let mut found = numbers(&fixture.hits(query, filter, Page { sort, ..PAGE }));
                found.sort_unstable();
                assert_eq!(found, *expected, "{query:?} by {sort} with {filter:?}");
            }
        }
    }
}

#[test]
fn extreme_pages_are_empty() {
    let fixture = Fixture::of_texts(&["word"]);
    for page in [Page { limit: 0, ..PAGE }, Page { offset: usize::MAX, ..PAGE }] {
        assert!(fixture.hits("word", &everywhere(), page).is_empty());
    }
}
