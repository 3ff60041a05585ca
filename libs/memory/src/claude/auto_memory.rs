//! The notes that Claude Code writes for itself: where they lie, and how much of their index it reads.

use std::path::{Path, PathBuf};

use icu_normalizer::ComposingNormalizerBorrowed;

use crate::git::Checkout;
use crate::{ClaudeSettings, Environment, disk};

pub const INDEX_FILE: &str = "MEMORY.md";
const INDEX_LINES: usize = 200;
/// Claude Code counts UTF-16 units, though it speaks of "25KB".
const INDEX_UNITS: usize = 25_000;
const NAME_UNITS: usize = 200;

/// The auto memory folder of a session that starts in `project_dir`. It need not exist, nor auto memory be on.
pub fn auto_memory_dir(env: &Environment, project_dir: &Path) -> PathBuf {
    if let Some((folder, _)) = ClaudeSettings::load(env, project_dir).auto_memory_directory() {
        return folder;
    }
    let name = chosen_name(env).map_or_else(|| project_folder_name(&auto_memory_root(env, project_dir)), str::to_owned);
    env.claude.join("projects").join(name).join("memory")
}

/// The folder that auto memory is named after: the main checkout, for all its subfolders and worktrees.
pub fn auto_memory_root(env: &Environment, project_dir: &Path) -> PathBuf {
    let dir = disk::real(project_dir);
    Checkout::around(env, &dir).map_or(dir, |checkout| checkout.main_root().to_owned())
}

/// Claude Code takes it only together with a config folder.
fn chosen_name(env: &Environment) -> Option<&str> {
    let name = env.variable("CLAUDE_CONFIG_DIR").and(env.variable("CLAUDE_CODE_PROJECT_DIR_NAME"))?;
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)).then_some(name)
}

/// A folder's name under `projects/`: a dash for each UTF-16 unit but ASCII letters and digits, and a hash for the
/// end of a long one.
pub fn project_folder_name(folder: &Path) -> String {
    let path = folder.to_string_lossy();
    let units: Vec<u16> = ComposingNormalizerBorrowed::new_nfc().normalize(&path).encode_utf16().collect();
    let spell = |&unit: &u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = units.iter().take(NAME_UNITS).map(spell).collect();
    if units.len() <= NAME_UNITS {
        return name;
    }
    let hash = units.iter().fold(0_i32, |hash, &unit| hash.wrapping_mul(31).wrapping_add(unit.into())).unsigned_abs();
    let places = (0..=hash.max(1).ilog(36)).rev();
    let base36: String = places.filter_map(|place| char::from_digit(hash / 36_u32.pow(place) % 36, 36)).collect();
    format!("{name}-{base36}")
}

/// The start of the index that is loaded, and the limit that ended it early.
pub(crate) fn loaded_part(index: &str) -> (&str, Option<&'static str>) {
    let index = index.trim_end();
    let head = index.match_indices('\n').nth(INDEX_LINES - 1).map_or(index, |(end, _)| &index[..=end]);
    let mut units = 0;
    let Some((limit, _)) = head.trim_end().char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > INDEX_UNITS
    }) else {
        return (head, (head.len() < index.len()).then_some("200 lines"));
    };
    let within = &head[..limit];
    (within.rfind('\n').map_or(within, |end| &within[..=end]), Some("25,000 characters"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::Tree;

    #[test]
    fn a_path_is_spelt_as_claude_code_spells_it() {
        let name = |path: &str| project_folder_name(Path::new(path));
        assert_eq!(name("/Users/ada/my_app.v2"), "-Users-ada-my-app-v2");
        assert_eq!(name("/cafe\u{301}/ไทย/🦀"), "-caf--------");
        assert_eq!(name(&format!("/{}", "a".repeat(250))), format!("-{}-feo44x", "a".repeat(199)));
    }

    #[test]
    fn subfolders_and_worktrees_share_a_folder_unless_another_is_chosen() {
        let tree = Tree::new(&[
            ("shop/.git/worktrees/fix/commondir", "../..\n"),
            ("shop/src/main.rs", ""),
            ("shop/lib/.git", "gitdir: ../.git/modules/lib\n"),
            ("fix/.git", "gitdir: ../shop/.git/worktrees/fix\n"),
            ("link", "-> shop"),
            ("moved/.claude/settings.json", r#"{"autoMemoryDirectory": "/elsewhere"}"#),
            ("moved/.claude/settings.local.json", r#"{"autoMemoryDirectory": "~/notes/"}"#),
            ("relative/.claude/settings.json", r#"{"autoMemoryDirectory": "notes"}"#),
            ("whole/.claude/settings.json", r#"{"autoMemoryDirectory": "~/"}"#),
        ]);
        let mut env = tree.env();
        let named = |name: &str| tree.at(&format!("home/.claude/projects/{name}/memory"));
        let after = |folder: &str| named(&project_folder_name(&tree.at(folder)));
        for (dir, expected) in [
            ("shop/src", after("shop")),
            ("fix", after("shop")),
            ("link/src", after("shop")),
            ("shop/lib", after("shop/lib")),
            ("gone", after("gone")),
            ("moved", tree.at("home/notes")),
            ("relative", after("relative")),
            ("whole", after("whole")),
        ] {
            assert_eq!(auto_memory_dir(&env, &tree.at(dir)), expected, "{dir}");
        }
        for (variable, value, expected) in [
            ("CLAUDE_CODE_PROJECT_DIR_NAME", "work", after("shop")),
            ("CLAUDE_CONFIG_DIR", "~/.claude", named("work")),
            ("CLAUDE_CODE_PROJECT_DIR_NAME", "../work", after("shop")),
        ] {
            env.variables.insert(variable.into(), value.into());
            assert_eq!(auto_memory_dir(&env, &tree.at("shop")), expected, "{variable}={value}");
        }
    }
}
