//! Finds the folder that a chat ran in. Its transcript doesn't say, and lies under a name that has lost the punctuation.

use std::path::{Path, PathBuf};

use crate::files;

/// Bounds a search of the disk, where links may loop.
const MOST_FOLDERS: usize = 200;

/// A path as Cursor names its project: each run of anything but ASCII letters and digits is one dash.
pub fn slug(path: &str) -> String {
    let words = path.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}

/// A field of what the CLI notes of a chat, in `chats/HASH/ID/meta.json`.
pub fn chat_field(project: &Path, chat: &str, key: &str) -> Option<String> {
    let root = project.ancestors().nth(2)?;
    let stores = [root.join("chats"), root.with_file_name(".config/cursor/chats")];
    let mut folders = stores.iter().flat_map(|store| files::entries(store).unwrap_or_default());
    folders.find_map(|folder| files::field(&folder.join(chat).join("meta.json"), |meta| meta.text(key).map(Into::into)))
}

pub fn find(project: &Path, chat: &str) -> Option<String> {
    let trusted =
        || files::field(&project.join(".workspace-trusted"), |mark| mark.text("workspacePath").map(Into::into));
    let on_disk = || only_folder(Path::new("/"), &slug(project.file_name()?.to_str()?))?.to_str().map(Into::into);
    chat_field(project, chat, "cwd").or_else(trusted).or_else(on_disk)
}

/// The folder below `top` that has this slug. Sharing goes by the folder, so one of several is never guessed.
fn only_folder(top: &Path, wanted: &str) -> Option<PathBuf> {
    let (mut pending, mut found) = (vec![(top.to_owned(), wanted)], Vec::new());
    for _ in 0..MOST_FOLDERS {
        let Some((folder, rest)) = pending.pop() else { return found.pop().filter(|_| found.is_empty()) };
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let name = slug(&entry.file_name().to_string_lossy());
            let Some(after) = rest.strip_prefix(&name) else { continue };
            let is_whole_word = name.is_empty() || after.is_empty() || after.starts_with('-');
            if is_whole_word && entry.path().is_dir() {
                pending.push((entry.path(), after.trim_start_matches('-')));
            }
        }
        found.extend((rest.is_empty() && folder != top).then_some(folder));
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn among(folders: &[&str], wanted: &str) -> Option<PathBuf> {
        let top = tempfile::tempdir().unwrap();
        folders.iter().for_each(|folder| std::fs::create_dir_all(top.path().join(folder)).unwrap());
        only_folder(top.path(), wanted).map(|found| found.strip_prefix(top.path()).unwrap().to_owned())
    }

    #[test]
    fn a_slug_is_traced_to_its_folder() {
        let folders = ["ada/.work/my_shop.io/src", "ada/work/my", "ada/work/my-shop-ios"];
        assert_eq!(among(&folders, "ada-work-my-shop-io"), Some("ada/.work/my_shop.io".into()));
    }

    #[test]
    fn a_slug_that_fits_two_folders_names_neither() {
        assert_eq!(among(&["ada/my-shop", "ada/my/shop"], "ada-my-shop"), None);
        assert_eq!(among(&["ada/งาน"], "ada"), None);
    }
}
