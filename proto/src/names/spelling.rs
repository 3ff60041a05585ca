//! The ways in which a person names a project.

use globset::Glob;

use super::folder::has_drive;
use super::{has_wildcard, normalise_remote, tidy_path};

/// What a text names. Each may be a glob.
#[derive(Debug, Clone, PartialEq)]
pub enum Spelling {
    /// A project's name or its last segments, or the name of its folder.
    Name(String),
    /// A folder, from the root or from `~`.
    Path(String),
    /// A folder, from wherever the person stands.
    Relative(String),
}

#[derive(Debug, thiserror::Error)]
pub enum BadSpelling {
    #[error("the project's name is empty")]
    Empty,
    #[error("`{text}` is not a glob: {cause}")]
    Glob { text: String, cause: String },
    /// It leaves the URL out, which may hold a password.
    #[error("that URL names no repository; add its path, or `/*` for all on that host")]
    Url,
}

impl Spelling {
    pub fn parse(text: &str) -> Result<Self, BadSpelling> {
        let spelling = Self::of(text)?;
        let text = spelling.text();
        match has_wildcard(text).then(|| Glob::new(text)) {
            Some(Err(error)) => Err(BadSpelling::Glob { text: text.to_owned(), cause: error.kind().to_string() }),
            _ => Ok(spelling),
        }
    }

    /// [`Self::parse`], for a text that may be the true name of a folder, brackets and all.
    pub fn of(text: &str) -> Result<Self, BadSpelling> {
        let text = text.trim();
        let text = text.strip_prefix("file://").unwrap_or(text);
        match text.split('/').next().unwrap_or_default() {
            _ if text.is_empty() => Err(BadSpelling::Empty),
            _ if has_drive(text) => Ok(Self::Path(tidy_path(text))),
            "" | "~" => Ok(Self::Path(tidy_path(text))),
            "." | ".." => Ok(Self::Relative(text.to_owned())),
            _ => match normalise_remote(text) {
                Some(remote) => Ok(Self::Name(without_page(&remote).to_owned())),
                None if text.contains("://") => Err(BadSpelling::Url),
                None => {
                    let name = without_page(text.trim_end_matches('/'));
                    let bare = name.strip_suffix(".git").map(|bare| bare.trim_end_matches('/'));
                    Ok(Self::Name(bare.filter(|bare| !bare.is_empty()).unwrap_or(name).to_owned()))
                }
            },
        }
    }

    pub fn text(&self) -> &str {
        let (Self::Name(text) | Self::Path(text) | Self::Relative(text)) = self;
        text
    }
}

/// The repository of an address from a browser, such as `github.com/acme/shop/pull/7`.
fn without_page(name: &str) -> &str {
    let name = name.strip_prefix("www.").filter(|rest| rest.contains('/')).unwrap_or(name);
    let has_two_levels = ["github.com/", "bitbucket.org/", "codeberg.org/"].iter().any(|host| name.starts_with(host));
    let end = if has_two_levels { name.match_indices('/').nth(2).map(|(slash, _)| slash) } else { name.find("/-/") };
    // Cutting a glob short would widen it.
    end.filter(|_| !has_wildcard(name)).map_or(name, |end| &name[..end])
}

#[cfg(test)]
mod tests {
    use Spelling::{Name, Path, Relative};

    use super::*;

    #[test]
    fn each_spelling_is_told_apart() {
        let name = |text: &str| Name(text.to_owned());
        for (text, expected) in [
            (" shop.git/ ", name("shop")),
            (".dotfiles", name(".dotfiles")),
            ("acme/*", name("acme/*")),
            ("git@github.com:acme/shop.git", name("github.com/acme/shop")),
            ("https://ada:secret@www.github.com/acme/shop/pull/7#top", name("github.com/acme/shop")),
            ("https://git.example/a/b/shop/-/tree/main", name("git.example/a/b/shop")),
            ("https://github.com/acme/*", name("github.com/acme/*")),
            ("~/w//x/../**/", Path("~/w/**".into())),
            ("file:///srv/shop/", Path("/srv/shop".into())),
            (r"C:\w\shop", Path("C:/w/shop".into())),
            ("../shop", Relative("../shop".into())),
        ] {
            assert_eq!(Spelling::parse(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_refusal_names_its_cause() {
        for (text, cause) in
            [("acme/[", "missing ']'"), ("~/{a,b", "missing '}'"), (" ", "empty"), ("https://a", "URL")]
        {
            let message = Spelling::parse(text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message}");
        }
    }
}
