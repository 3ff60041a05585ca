//! The code keeps the shape that `docs/architecture.md` gives it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each may import only those before it.
const HUB_MODULES: [&str; 10] =
    ["random", "config", "error", "store", "auth", "follow", "write", "query", "web", "app"];

/// Each top-level module of a crate, with the modules that it imports.
type Imports = BTreeMap<String, BTreeSet<String>>;

fn source_folder(package: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(package).join("src")
}

/// The code of a module that lies `depth` below the crate's root, without its tests.
fn code_of(path: &Path, depth: usize) -> String {
    match fs::read_dir(path) {
        Ok(entries) => {
            let paths = entries.map(|entry| entry.unwrap().path());
            paths.map(|path| code_of(&path, depth + usize::from(!path.ends_with("mod.rs")))).collect()
        }
        Err(_) if path.ends_with("tests.rs") || path.extension().is_none_or(|it| it != "rs") => String::new(),
        Err(_) => {
            let code = fs::read_to_string(path).unwrap();
            code.split("#[cfg(test)]\nmod tests {").next().unwrap().replace(&"super::".repeat(depth), "crate::")
        }
    }
}

fn modules(package: &str) -> BTreeMap<String, String> {
    let paths = fs::read_dir(source_folder(package)).unwrap().map(|entry| entry.unwrap().path());
    let mut modules = BTreeMap::<_, String>::new();
    for path in paths.filter(|path| !path.ends_with("lib.rs")) {
        *modules.entry(path.file_stem().unwrap().to_str().unwrap().to_owned()).or_default() += &code_of(&path, 1);
    }
    modules
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|character: char| !character.is_alphanumeric() && character != '_').filter(|word| !word.is_empty())
}

/// The first word of each path that follows `crate::`.
fn imported_names(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.filter_map(|path| words(path).next())
}

/// A name that `lib.rs` exports counts as the module that it comes from.
fn imports(package: &str) -> Imports {
    let root = fs::read_to_string(source_folder(package).join("lib.rs")).unwrap();
    let exports = root.split("pub use ").skip(1).filter_map(|rest| rest.split(';').next()?.split_once("::"));
    let origins: BTreeMap<_, _> =
        exports.flat_map(|(module, names)| words(names).map(move |name| (name, module))).collect();
    let modules = modules(package);
    let imports_of = |(module, code): (&String, &String)| {
        let used = imported_names(code).map(|name| match origins.get(name) {
            Some(origin) if !modules.contains_key(name) => origin,
            _ => name,
        });
        let used = used.filter(|used| used != module && modules.contains_key(*used));
        (module.clone(), used.map(str::to_owned).collect())
    };
    modules.iter().map(imports_of).collect()
}

/// The modules that are in a circle, or import one.
fn tangled(mut imports: Imports) -> Vec<String> {
    while let Some((leaf, _)) = imports.iter().find(|(_, used)| !used.iter().any(|name| imports.contains_key(name))) {
        imports.remove(&leaf.clone());
    }
    imports.into_keys().collect()
}

#[test]
fn each_module_of_the_hub_imports_only_the_layers_below_it() {
    let imports = imports("hub");
    assert_eq!(BTreeSet::from_iter(imports.keys().map(String::as_str)), BTreeSet::from(HUB_MODULES));
    assert!(imports["web"].contains("query"), "no imports were read");
    for (layer, module) in HUB_MODULES.iter().enumerate() {
        let above: Vec<_> = imports[*module].iter().filter(|used| !HUB_MODULES[..layer].contains(&&***used)).collect();
        assert!(above.is_empty(), "{module} imports {above:?}");
    }
}

#[test]
fn only_the_store_has_sql_on_rows_and_sessions() {
    let has_sql = |code: &str| {
        let words: Vec<_> = words(code).collect();
        words.windows(2).any(|pair| matches!(pair, ["FROM" | "JOIN" | "INTO" | "UPDATE", "rows" | "sessions"]))
    };
    let with_sql = modules("hub").into_iter().filter(|(_, code)| has_sql(code)).map(|(module, _)| module);
    assert_eq!(Vec::from_iter(with_sql), ["store"]);
}

#[test]
fn the_agents_modules_form_no_circle() {
    assert_eq!(tangled(imports("agent")), [""; 0]);
}

#[test]
fn an_import_that_closes_a_circle_is_found() {
    let mut imports = imports("agent");
    imports.get_mut("config").unwrap().insert("pass".into());
    assert!(tangled(imports).contains(&"pass".to_owned()));
}
