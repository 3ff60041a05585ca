//! Checks the relative links of the README and `docs/`.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            pages.extend(pages_under(&path));
        } else if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

/// Gives each heading's anchor as GitHub spells it.
fn anchors(markdown: &str) -> Vec<String> {
    let mut anchors = Vec::new();
    let mut heading = String::new();
    for event in Parser::new(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    if anchor.is_empty() {
        return target.exists();
    }
    fs::read_to_string(target).is_ok_and(|markdown| anchors(&markdown).iter().any(|known| known == anchor))
}

fn broken_links(page: &Path) -> Vec<String> {
    Parser::new_ext(&fs::read_to_string(page).unwrap(), Options::ENABLE_TABLES)
        .filter_map(|event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url.into_string()),
            _ => None,
        })
        .filter(|link| !link.contains("://") && !resolves(page, link))
        .collect()
}

#[test]
fn every_relative_link_and_anchor_resolves() {
    let mut pages = pages_under(&super::repository().join("docs"));
    pages.push(super::repository().join("README.md"));
    let mut broken: Vec<_> = pages.iter().map(|page| (page, broken_links(page))).collect();
    broken.retain(|(_, links)| !links.is_empty());
    assert!(broken.is_empty(), "these links lead nowhere: {broken:#?}");
}

#[test]
fn a_missing_page_or_heading_is_a_broken_link() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("a.md");
    fs::write(&page, "# The `a.md` page\n[1](#the-amd-page) [2](a.md) [3](a.md#gone) [4](b.md)").unwrap();
    assert_eq!(broken_links(&page), ["a.md#gone", "b.md"]);
}
