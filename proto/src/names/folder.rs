//! Comparing folders by their paths alone, however the system spells them. Links are for the agent to follow.

use globset::{GlobBuilder, GlobMatcher};

use super::{fold, has_wildcard, is_within};

/// macOS reaches each of these folders by a second path.
const MACOS_ALIASES: [(&str, &str); 4] =
    [("/system/volumes/data", ""), ("/private/tmp", "/tmp"), ("/private/var", "/var"), ("/private/etc", "/etc")];

/// A folder in the forms in which it is compared: in lower case, composed, and without `.` and `..`.
#[derive(Debug)]
pub struct ComparedFolder {
    key: String,
    /// With the prefix that macOS adds, if it was given so.
    longer: Option<String>,
    /// As `~/…`, if it lies in the home folder.
    in_home: Option<String>,
    holds_home: bool,
}

impl ComparedFolder {
    /// Without `homes`, the home folder is taken to lie where the systems put it.
    pub fn new(path: &str, homes: &[String]) -> Self {
        let given = fold(&tidy_path(path));
        let key = without_alias(&given);
        let homes: Vec<String> = match homes {
            [] => usual_home(&key).into_iter().collect(),
            homes => homes.iter().map(|home| without_alias(&fold(&tidy_path(home)))).collect(),
        };
        let around = homes.iter().find(|home| is_within(&key, home));
        Self {
            in_home: around.map(|home| tidy_path(&format!("~/{}", &key[home.len()..]))),
            holds_home: ["/", "/home", "/users"].contains(&key.as_str())
                || homes.iter().any(|home| is_within(home, &key)),
            longer: (given != key).then_some(given),
            key,
        }
    }

    /// Equal for two spellings of one folder.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// Whether it is the home folder, or lies above it.
    pub fn holds_home(&self) -> bool {
        self.holds_home
    }

    /// The folder and those around it, in every form.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.forms().flat_map(ancestors)
    }

    /// The folder and those around it, as far as they lie below the home folder.
    pub(super) fn named_ancestors(&self) -> impl Iterator<Item = &str> {
        let path = self.in_home.as_deref().map_or(self.key.as_str(), |path| &path[1..]);
        ancestors(path.trim_start_matches('/')).filter(|path| !path.is_empty())
    }

    pub fn forms(&self) -> impl Iterator<Item = &str> {
        [&self.key].into_iter().chain(&self.longer).chain(&self.in_home).map(String::as_str)
    }
}

/// A path, or a glob of paths, that may start with `~`. One that fits a folder fits all that lies in it.
#[derive(Debug, Clone)]
pub struct FolderPattern {
    /// A folder's own name may hold a `[` or `*`, so the text is tried as it is too.
    literal: String,
    glob: Option<GlobMatcher>,
}

impl FolderPattern {
    pub fn new(pattern: &str) -> Self {
        let pattern = without_alias(&fold(&tidy_path(pattern)));
        // `clients/**` alone would miss `clients` itself.
        let literal = Some(pattern.trim_end_matches("/**")).filter(|rest| !rest.is_empty()).unwrap_or("/").to_owned();
        let glob = has_wildcard(&literal).then(|| GlobBuilder::new(&literal).literal_separator(true).build().ok());
        Self { glob: glob.flatten().map(|glob| glob.compile_matcher()), literal }
    }

    pub fn fits(&self, folder: &ComparedFolder) -> bool {
        folder
            .ancestors()
            .any(|path| path == self.literal || self.glob.as_ref().is_some_and(|glob| glob.is_match(path)))
    }

    /// Whether it is the path of `folder` itself.
    pub fn is(&self, folder: &ComparedFolder) -> bool {
        folder.forms().any(|path| path == self.literal)
    }
}

/// Without `.`, `..` and doubled or trailing slashes. A Windows path gets forward slashes.
pub fn tidy_path(path: &str) -> String {
    let path = if has_drive(path) { path.replace('\\', "/") } else { path.to_owned() };
    let root = if path.starts_with('/') { "/" } else { "" };
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !["", "."].contains(part)) {
        match (part, parts.last()) {
            ("..", Some(last)) if !["..", "~", "**"].contains(last) => parts.truncate(parts.len() - 1),
            ("..", None) if !root.is_empty() => {}
            _ => parts.push(part),
        }
    }
    format!("{root}{}", parts.join("/"))
}

pub(super) fn has_drive(path: &str) -> bool {
    matches!(path.as_bytes(), [b'a'..=b'z' | b'A'..=b'Z', b':', b'/' | b'\\', ..])
}

fn without_alias(folded: &str) -> String {
    let mut path = folded.to_owned();
    for (longer, shorter) in MACOS_ALIASES {
        if is_within(&path, longer) && path.len() + shorter.len() > longer.len() {
            path.replace_range(..longer.len(), shorter);
        }
    }
    path
}

fn usual_home(key: &str) -> Option<String> {
    match key.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["", "root", ..] => Some("/root".to_owned()),
        [drive, top @ ("home" | "users"), user, ..] => Some(format!("{drive}/{top}/{user}")),
        _ => None,
    }
}

fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    [path].into_iter().chain(path.rmatch_indices('/').map(|(slash, _)| &path[..slash.max(1)]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fits(pattern: &str, folder: &str) -> bool {
        FolderPattern::new(pattern).fits(&ComparedFolder::new(folder, &[]))
    }

    #[test]
    fn one_folder_is_one_folder_however_it_is_spelt() {
        for (one, other) in [
            ("/tmp/tax", "/private/tmp/tax"),
            ("/Users/ada/tax", "/System/Volumes/Data/Users/ada/tax"),
            ("/w/Steuererkl\u{e4}rung", "/W/STEUERERKLA\u{308}RUNG"),
            ("/w/tax", "/w/./shop/..//tax/"),
            (r"C:\Users\ada\tax", "c:/users/ada/tax"),
        ] {
            assert!(fits(one, other) && fits(other, one), "{one} and {other}");
            assert!(fits(one, &format!("{other}/2026")) && !fits(one, &format!("{other}/../taxi")), "{one}");
        }
    }

    #[test]
    fn a_tilde_is_the_home_folder_that_the_machine_told_or_else_the_usual_one() {
        assert!(fits("~/w/**", "/Users/ada/w") && fits("~/w/*", "/home/ada/w/shop/src") && fits("~", "/root/x"));
        assert!(!fits("~/w/**", "/srv/ada/w") && !fits("~/w/*", "/home/ada/w"));
        let told = |folder| FolderPattern::new("~/w").fits(&ComparedFolder::new(folder, &["/srv/ada/".to_owned()]));
        assert!(told("/srv/ada/w/shop") && !told("/home/ada/w"));
    }

    #[test]
    fn a_folder_may_have_a_wildcard_in_its_name() {
        assert!(fits("/w/[id]", "/w/[id]/src") && fits("/w/a[", "/w/a[") && fits("/**", "/w"));
    }
}
