use std::process::Command;

use super::*;
use crate::fixture::{Tree, utf16le};

const GIT: (&str, &str) = ("p/.git/HEAD", "");

fn report(tree: &Tree) -> Report {
    lint(&tree.env(), &tree.at("p"), &Redactor::default())
}

/// Each finding as `path:line check`, with `!` for an error and `~` where it is not the project's.
fn findings(tree: &Tree) -> Vec<String> {
    let describe = |finding: &Finding| {
        assert!(!finding.remedy.is_empty());
        let (name, check) = (tree.name(&finding.path), <&str>::from(finding.check));
        let error = if finding.severity == Severity::Error { "!" } else { "" };
        format!("{name}:{} {check}{error}{}", finding.line, if finding.in_project { "" } else { "~" })
    };
    report(tree).findings.iter().map(describe).collect()
}

#[track_caller]
fn check(files: &[(&str, &str)], expected: &[&str]) {
    let tree = Tree::new(&[&[GIT], files].concat());
    assert_eq!(findings(&tree), expected, "{:#?}", report(&tree));
}

#[test]
fn long_files_and_text_past_a_cut() {
    let (full, over) = ("x\n".repeat(200), "x\n".repeat(201));
    check(&[("p/CLAUDE.md", &full), ("p/api/CLAUDE.md", &over)], &["p/api/CLAUDE.md:201 too-long"]);
    check(&[("p/CLAUDE.md", "-> AGENTS.md"), ("p/AGENTS.md", &over)], &["p/AGENTS.md:201 too-long"]);
    let settings = ("home/.claude/settings.json", r#"{"autoMemoryDirectory": "~/notes"}"#);
    check(
        &[settings, ("home/notes/MEMORY.md", &over), ("home/notes/a.md", &over)],
        &["home/notes/MEMORY.md:201 past-cut!~"],
    );
    let large = ("# ".to_owned() + &"x".repeat(1021) + "\n").repeat(20);
    let chain = [("p/AGENTS.md", &*large), ("p/a/AGENTS.md", &large), ("p/a/b/AGENTS.md", "x")];
    check(&chain, &["p/a/AGENTS.md:13 past-cut!", "p/a/b/AGENTS.md:1 past-cut!"]);
    check(&[&chain[..], &[("p/.codex/config.toml", "project_doc_max_bytes = 65536")]].concat(), &[]);
}

#[test]
fn imports_that_do_not_load() {
    for (text, expected) in [
        ("x\n@docs/gone.md", &["p/CLAUDE.md:2 broken-import!"][..]),
        ("@../gone", &["p/CLAUDE.md:1 broken-import!"]),
        ("See @5.md, then go on.", &[]),
        ("See @5.md。", &["p/CLAUDE.md:1 broken-import!"]),
        ("@logo.svg", &["p/CLAUDE.md:1 broken-import!"]),
        ("<!-- @import gone.md -->", &["p/CLAUDE.md:1 broken-import!"]),
        ("@~/personal.md\n@made/api.md", &["p/CLAUDE.md:1 broken-import", "p/CLAUDE.md:2 broken-import"]),
        ("@loop.md", &["p/loop.md:1 circular-import!"]),
        ("@1.md", &["p/4.md:1 deep-import!"]),
        ("@1.md @5.md", &[]),
        ("@types/node @alice, ada@example.com @/lib/db @vue/cli.js @v1.2 @app.route @docs/*.md `@gone.md`", &[]),
        ("```\n<!-- @import gone.md -->\n```\n<!-- @import \"[TOC]\" -->", &[]),
    ] {
        let chain =
            [("p/1.md", "@2.md"), ("p/2.md", "@3.md"), ("p/3.md", "@4.md"), ("p/4.md", "@5.md"), ("p/5.md", "x")];
        let rest = [("p/CLAUDE.md", text), ("p/loop.md", "@CLAUDE.md"), ("p/.gitignore", "made/"), ("p/logo.svg", "x")];
        check(&[&chain[..], &rest].concat(), expected);
    }
    let scoped = ("p/.claude/rules/a.md", "---\npaths: '*.md'\n---\n@gone.md");
    check(&[scoped], &["p/.claude/rules/a.md:4 broken-import!"]);
    let excludes = ("p/.claude/settings.json", r#"{"claudeMdExcludes": ["**/vendor/**"]}"#);
    check(&[excludes, ("p/vendor/CLAUDE.md", "@gone.md"), ("p/node_modules/a/CLAUDE.md", "@gone.md")], &[]);
}

#[test]
fn paths_that_match_nothing_or_cannot_be_read() {
    check(
        &[
            ("p/src/a.ts", ""),
            ("p/.gitignore", "dist/"),
            ("p/.claude/rules/a.md", "---\npaths:\n  - src/*.{ts,tsx}\n  - lib/**\n  - dist/**\n  - ./src/*\n---\nx"),
            ("p/.claude/rules/b.md", "---\npaths:\n  - *.ts\n---\nx"),
            ("p/src/.claude/rules/c.md", "---\npaths: /a.ts\n---\nx"),
            ("home/.claude/rules/go.md", "---\npaths: '*.go'\n---\nx"),
        ],
        &[
            "p/.claude/rules/a.md:4 unmatched-paths",
            "p/.claude/rules/a.md:6 unmatched-paths",
            "p/.claude/rules/b.md:3 front-matter!",
        ],
    );
}

#[test]
fn a_rule_is_repeated_only_among_files_that_load_together() {
    let rule = "- Always run the tests before a commit.\n";
    let scoped = format!("---\npaths: '*.md'\n---\n{rule}");
    let reworded = "# Git\n\nAlways run the **tests**\nbefore a commit";
    check(&[("p/CLAUDE.md", rule), ("p/api/CLAUDE.md", reworded)], &["p/api/CLAUDE.md:3 duplicate-rule"]);
    check(&[("home/.claude/CLAUDE.md", rule), ("p/CLAUDE.md", rule)], &["p/CLAUDE.md:1 duplicate-rule~"]);
    let passage = "- ห้ามแก้ไฟล์ที่สร้างอัตโนมัติ\n- Never push to main\n";
    check(&[("p/CLAUDE.md", passage), ("p/.claude/rules/a.md", passage)], &["p/.claude/rules/a.md:1 duplicate-rule"]);
    check(&[("p/a/CLAUDE.md", rule), ("p/b/CLAUDE.md", rule)], &[]);
    check(&[("p/.claude/rules/a.md", &scoped), ("p/.claude/rules/b.md", &scoped)], &[]);
    let frame = "# How to run the tests\nRun it like this:\n```\ncargo test --all --locked\n```\n- Rust\n";
    check(&[("p/CLAUDE.md", frame), ("p/a/CLAUDE.md", frame)], &[]);
}

#[test]
fn a_file_hides_another_unless_its_text_gets_through() {
    let agents = ("p/AGENTS.md", "shared");
    check(&[agents, ("p/CLAUDE.md", "own")], &["p/AGENTS.md:1 hidden-file", "p/CLAUDE.md:1 hidden-file"]);
    check(&[agents, ("p/AGENTS.override.md", "")], &["p/AGENTS.override.md:1 hidden-file"]);
    check(&[agents, ("p/CLAUDE.local.md", "x"), ("p/.gitignore", "*.local.md")], &["p/CLAUDE.local.md:1 hidden-file"]);
    for text in ["@AGENTS.md\nown", "-> AGENTS.md", "shared\r\n"] {
        check(&[agents, ("p/CLAUDE.md", text)], &[]);
    }
}

#[test]
fn steps_are_a_workflow_and_numbered_rules_are_not() {
    for (text, expected) in [
        ("# Notes\n1. Bump the version\n2. Run `make`\n3. Tag it\n4. Tell the team", &["p/CLAUDE.md:2 workflow"][..]),
        ("# Releasing\n\n1. `make`\n1. `make dist`\n1. `make sign`\n1. `make upload`", &["p/CLAUDE.md:3 workflow"]),
        ("## Step 1: a\n## Step 2: b\n**Step 3** c\n\nStep 4. d", &["p/CLAUDE.md:1 workflow"]),
        ("# Releasing\n1. Bump the version\n2. Run `make`\n3. Tag it", &[]),
        ("# Workflow\n1. Never force-push\n2. Always rebase\n3. Prefer small commits\n4. Write tests", &[]),
        ("# Layers\n1. HTTP\n2. Access\n3. Search\n4. Storage", &[]),
        ("```\n1. Run a\n2. Run b\n3. Run c\n4. Run d\n```", &[]),
    ] {
        check(&[("p/CLAUDE.md", text)], expected);
    }
}

#[test]
fn a_secret_is_found_in_any_encoding_and_never_repeated() {
    let token = format!("ghp_{}", "Zx81Qw7LmN3bVc5Rt9Yk2Hs4Jd6Fg0PaUeWi");
    let tree = Tree::new(&[GIT, ("p/CLAUDE.md", &format!("@keys.md\n@./{token}"))]);
    tree.write("p/keys.md", utf16le(&format!("# Keys\r\n{token}\r\n")));
    tree.write("p/.claude/rules/old.md", b"x\ncaf\xe9");
    tree.write("p/.claude/settings.json", "{\n,}");
    let expected = [
        "p/.claude/rules/old.md:2 unreadable!",
        "p/.claude/settings.json:2 settings",
        "p/CLAUDE.md:2 secret!",
        "p/CLAUDE.md:2 broken-import!",
        "p/keys.md:1 unreadable!",
        "p/keys.md:2 secret!",
    ];
    assert_eq!(findings(&tree), expected);
    assert!(!serde_json::to_string(&report(&tree)).unwrap().contains(&token[4..]));
    let link = |host: &str| format!("![](https://{host}/gh/a/b/graph/badge.svg?token=7Qw2LmN3bV)\n");
    check(&[("p/CLAUDE.md", &(link("codecov.io") + &link("ci.acme.dev")))], &["p/CLAUDE.md:2 secret!"]);
}

#[test]
fn a_local_file_must_be_ignored_and_untracked() {
    let (local, fault) = (("p/api/CLAUDE.local.md", "x"), ["p/api/CLAUDE.local.md:1 local-not-ignored!"]);
    check(&[local], &fault);
    check(&[local, ("p/.gitignore", "/CLAUDE.local.md")], &fault);
    check(&[local, ("p/.gitignore", "*.md"), ("p/api/.gitignore", "!CLAUDE*")], &fault);
    for list in ["p/.gitignore", "p/api/.gitignore", "p/.git/info/exclude", "home/.config/git/ignore"] {
        check(&[local, (list, "\u{feff}CLAUDE.local.md\r\n")], &[]);
    }
    check(&[local, ("home/.gitconfig", "[core]\n\texcludesFile = ~/list"), ("home/list", "*.local.md")], &[]);

    let tree = Tree::new(&[local]);
    assert_eq!(findings(&tree), [""; 0], "outside a repository");
    tree.write("p/.gitignore", "CLAUDE.local.md");
    for args in [&["init", "-q"][..], &["add", "--force", "."]] {
        let mut git = Command::new("git");
        git.args(args).current_dir(tree.at("p")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        assert!(git.env("HOME", tree.at("home")).env("GIT_CONFIG_NOSYSTEM", "1").status().unwrap().success());
    }
    assert_eq!(findings(&tree), fault);
}

#[test]
fn a_comment_allows_a_check_in_its_section() {
    let text =
        "# A\n<!-- relic-lint-allow: too-long, broken-import -->\n@a.md\n# B\n@b.md\n".to_owned() + &"x\n".repeat(200);
    check(&[("p/CLAUDE.md", &text)], &["p/CLAUDE.md:5 broken-import!"]);
}
