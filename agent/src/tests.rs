//! The agent's modules import each other without a circle.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

type Imports = BTreeMap<String, BTreeSet<String>>;

/// The first word of each path that follows `crate::`.
fn imported_names(code: &str) -> Vec<&str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next()).collect()
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}

/// The code of a file or folder, without its tests.
fn code_of(path: &Path) -> String {
    match fs::read_dir(path) {
        _ if path.ends_with("tests.rs") => String::new(),
        Ok(entries) => entries.map(|entry| code_of(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap().split("#[cfg(test)]").next().unwrap().to_owned(),
    }
}

/// A name that `lib.rs` exports counts as the module that it comes from.
fn imports() -> Imports {
    let exports = include_str!("lib.rs").split("pub use ").skip(1).filter_map(|line| line.split_once("::"));
    let origins: BTreeMap<_, _> =
        exports.flat_map(|(module, names)| words(names).map(move |name| (name, module))).collect();
    let mut imports = Imports::new();
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let (module, code) = (path.file_stem().unwrap().to_str().unwrap(), code_of(&path));
        let used = imported_names(&code).into_iter().map(|name| origins.get(name).copied().unwrap_or(name));
        imports.entry(module.to_owned()).or_default().extend(used.filter(|used| *used != module).map(str::to_owned));
    }
    imports
}

/// The modules that are in a circle, or import one.
fn tangled(mut imports: Imports) -> Vec<String> {
    while let Some((leaf, _)) = imports.iter().find(|(_, used)| !used.iter().any(|name| imports.contains_key(name))) {
        imports.remove(&leaf.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn no_modules_form_a_circle() {
    assert_eq!(tangled(imports()), [""; 0]);
}

#[test]
fn an_import_that_closes_a_circle_is_found() {
    let mut imports = imports();
    imports.get_mut("config").unwrap().insert("pass".into());
    assert!(tangled(imports).contains(&"pass".to_owned()));
}
