//! The `paths:` in a rule's front matter.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde_yaml_ng::Value;

use crate::markdown::{FrontMatter, front_matter};

/// Claude Code's limit on what a rule's braces expand to.
const MAX_PATTERNS: usize = 1000;

pub struct Scope {
    pub globs: Vec<String>,
    matcher: Gitignore,
}

/// Claude Code loads such a rule as if it had no `paths:`.
#[derive(Debug, thiserror::Error)]
#[error("its front matter {cause}")]
pub struct BrokenFrontMatter {
    pub line: usize,
    cause: String,
}

impl Scope {
    /// `None` for a rule that is always loaded.
    pub fn of(text: &str) -> Result<Option<Self>, BrokenFrontMatter> {
        let broken = |line, cause: &str| BrokenFrontMatter { line, cause: cause.to_owned() };
        let is_scope = |found| matches!(found, FrontMatter::Closed { yaml, .. } if yaml.contains("paths:"));
        let yaml = match front_matter(text) {
            FrontMatter::Closed { yaml, .. } => yaml,
            FrontMatter::Unclosed if text.contains("\npaths:") => return Err(broken(1, "has no closing ---")),
            FrontMatter::Absent if is_scope(front_matter(text.trim_start())) => {
                return Err(broken(1, "does not start at the very top"));
            }
            FrontMatter::Unclosed | FrontMatter::Absent => return Ok(None),
        };
        // The empty line stands for the `---`, so that errors count lines as the file does.
        let parse = |yaml: &str| serde_yaml_ng::from_str::<Value>(&format!("\n{yaml}"));
        let fields = parse(yaml).or_else(|_| parse(&repaired(yaml))).map_err(|error| {
            broken(error.location().map_or(1, |at| at.line()), &format!("is not valid YAML ({error})"))
        })?;
        let not_globs = || broken(line_of(text, "paths"), "has a paths: that is neither a glob nor a list of globs");
        let values = match &fields["paths"] {
            Value::Null => return Ok(None),
            Value::Sequence(values) => values.as_slice(),
            value => std::slice::from_ref(value),
        };
        let values: Vec<&str> = values.iter().map(Value::as_str).collect::<Option<_>>().ok_or_else(not_globs)?;
        let globs = values.into_iter().flat_map(split_at_commas).map(str::trim).filter(|glob| !glob.is_empty());
        let globs: Vec<String> = globs.map(str::to_owned).collect();
        Ok(globs.iter().any(|glob| glob != "**").then(|| Self::new(globs)))
    }

    /// Claude Code matches as `.gitignore` does, so `*.md` matches at any depth. A bad glob matches nothing.
    pub fn new(globs: Vec<String>) -> Self {
        let mut builder = GitignoreBuilder::new("");
        for pattern in globs.iter().flat_map(|glob| expand_braces(glob)).take(MAX_PATTERNS) {
            let _ = builder.add_line(None, &pattern);
        }
        Self { globs, matcher: builder.build().unwrap_or_else(|_| Gitignore::empty()) }
    }

    /// For a file's path from the folder that holds the rule's `.claude`.
    pub fn matches(&self, file: &Path) -> bool {
        self.matcher.matched_path_or_any_parents(file, false).is_ignore()
    }
}

/// The first line that holds `needle`.
pub fn line_of(text: &str, needle: &str) -> usize {
    text.lines().position(|line| line.contains(needle)).map_or(1, |index| index + 1)
}

/// Claude Code's second try at what is not YAML, such as `paths: **/*.ts`: it quotes values and turns tabs into spaces.
fn repaired(yaml: &str) -> String {
    let quote = |line: &str| {
        let (key, value) = line.split_once(": ").map(|(key, value)| (key, value.trim()))?;
        let is_plain_key = key.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
        let is_list = serde_yaml_ng::from_str::<Vec<Value>>(value).is_ok();
        let is_bare = !value.is_empty() && !is_list && !value.starts_with(['"', '\'', '|', '>', '#']);
        (is_plain_key && is_bare).then(|| format!("{key}: '{}'", value.replace('\'', "''")))
    };
    let indent = |line: &str| {
        let rest = line.trim_start_matches('\t');
        "  ".repeat(line.len() - rest.len()) + rest
    };
    yaml.lines().map(|line| quote(line).unwrap_or_else(|| indent(line)) + "\n").collect()
}

/// At the commas outside braces.
fn split_at_commas(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    text.split(move |character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && depth == 0
    })
}

fn expand_braces(glob: &str) -> Vec<String> {
    let (mut expanded, mut pending) = (Vec::new(), vec![glob.to_owned()]);
    while expanded.len() < MAX_PATTERNS
        && let Some(glob) = pending.pop()
    {
        let innermost = glob.split_once('}').and_then(|(head, tail)| Some((head.rsplit_once('{')?, tail)));
        match innermost {
            Some(((head, choices), tail)) => {
                pending.extend(
                    choices.rsplit(',').take(MAX_PATTERNS).map(|choice| format!("{head}{}{tail}", choice.trim())),
                );
            }
            None => expanded.push(glob),
        }
    }
    expanded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_paths_matches_what_it_says() {
        let files = ["a.md", "docs/b.md", "src/c.ts", "src/ui/d.tsx", "lib/e.ts"];
        for (yaml, expected) in [
            ("paths:\n  - \"src/**/*.{ts,tsx}\"\n  - docs/** # prose", "docs/b.md src/c.ts src/ui/d.tsx"),
            ("paths: ['src/*', \"/*.md\"]", "a.md src/c.ts src/ui/d.tsx"),
            ("paths: src/*.ts", "src/c.ts"),
            ("paths: **/*.ts", "src/c.ts lib/e.ts"),
            ("description: Note: UI\npaths: {src,lib}/**/*.ts, docs/*.md", "docs/b.md src/c.ts lib/e.ts"),
            ("paths: '{lib,src/{ui,api}}/*.ts{,x}'", "src/ui/d.tsx lib/e.ts"),
            ("paths: '*.md'", "a.md docs/b.md"),
            ("paths: ['*.md', '!docs/*']", "a.md"),
            ("paths: 'src/[z-a'", ""),
            ("paths: []", "always"),
            ("paths: '**'", "always"),
            ("globs: src/**", "always"),
            ("", "always"),
            ("paths: [src", ""),
            ("paths:\n\t- src/*.ts", "src/c.ts"),
            ("note: a: b\npaths: [src/*.ts]", "src/c.ts"),
            ("paths:\n  - **/*.ts", "3 its front matter is not valid YAML"),
            ("name: x\npaths: 7", "3 its front matter has a paths: that is neither a glob nor a list of globs"),
        ] {
            let outcome = match Scope::of(&format!("---\n{yaml}\n---\nRule\n")) {
                Ok(Some(scope)) => {
                    files.into_iter().filter(|file| scope.matches(Path::new(file))).collect::<Vec<_>>().join(" ")
                }
                Ok(None) => "always".to_owned(),
                Err(broken) => format!("{} {broken}", broken.line).split(" (").next().unwrap().to_owned(),
            };
            assert_eq!(outcome, expected, "{yaml}");
        }
        assert_eq!(expand_braces(&"{a,b}".repeat(64)).len(), MAX_PATTERNS);
    }
}
