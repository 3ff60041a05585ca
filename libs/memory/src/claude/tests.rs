use serde_json::json;

use crate::fixture::{Case, utf16le};
use crate::{MAX_FILE_BYTES, Reader};

const USER_SETTINGS: &str = "home/.claude/settings.json";
const NOTES: (&str, &str) = (USER_SETTINGS, r#"{"autoMemoryDirectory": "~/notes"}"#);

fn case(files: &[(&str, &str)]) -> Case {
    Case::new(Reader::Claude, files)
}

/// Each file holds its own name, so that none is a copy of another.
fn named(paths: &str) -> Case {
    case(&paths.split_whitespace().map(|path| (path, path)).collect::<Vec<_>>())
}

#[test]
fn files_load_broadest_first() {
    let order = "etc/CLAUDE.md etc/managed-settings.json home/.claude/CLAUDE.md home/.claude/rules/git.md
        CLAUDE.md CLAUDE.local.md p/CLAUDE.md p/.claude/CLAUDE.md p/.claude/rules/a/b.md p/.claude/rules/c.md
        p/CLAUDE.local.md home/notes/MEMORY.md";
    let case =
        named(&format!("{order} home/notes/topic.md p/api/CLAUDE.md p/.claude/rules/d.txt p/AGENTS.override.md"));
    case.tree.write("etc/managed-settings.json", r#"{"claudeMd": "Be safe."}"#);
    case.tree.write(NOTES.0, NOTES.1);
    case.tree.write("p/.claude/settings.json", r#"{"claudeMd": "Only the managed one counts."}"#);
    case.loads(order)
        .says("home/notes/topic.md", "on demand")
        .says("p/api/CLAUDE.md", "waits until a file in api/ is read")
        .says("p/AGENTS.override.md", "only Codex");
}

#[test]
fn imports_follow_their_importer_for_four_hops() {
    case(&[
        ("p/CLAUDE.md", "@d/1.md @~/mine.md\n@gone.md `@code.md` @types/node @alice\nSee @stop.md。 @./d @logo.svg"),
        ("p/d/1.md", "@2.md"),
        ("p/d/2.md", "@./3.md\n@../CLAUDE.md"),
        ("p/d/3.md", "@4.md"),
        ("p/d/4.md", "@5.md"),
        ("p/d/5.md", "x"),
        ("p/code.md", "x"),
        ("p/stop.md", "x"),
        ("p/logo.svg", "x"),
        ("home/mine.md", "@../p/d/1.md"),
    ])
    .loads("p/CLAUDE.md p/d/1.md p/d/2.md p/d/3.md p/d/4.md home/mine.md")
    .says("p/d/2.md", "imported by d/1.md:1")
    .says("p/d/5.md", "four hops")
    .says("p/CLAUDE.md", "imported by d/2.md:2, but the import is circular")
    .says("p/gone.md", "imported by CLAUDE.md:2, but there is no such file")
    .says("p/stop.md", "punctuation")
    .says("p/logo.svg", "imports no .svg file")
    .says("p/d", "it is a folder");
}

#[test]
fn only_a_projects_import_from_outside_needs_approval() {
    let case = case(&[
        ("home/.claude/CLAUDE.md", "@~/a.md"),
        ("p/CLAUDE.md", "@~/b.md"),
        ("home/a.md", "x"),
        ("home/b.md", "x"),
    ]);
    let before = "home/.claude/CLAUDE.md home/a.md p/CLAUDE.md";
    case.loads(&format!("{before} home/b.md")).says("home/b.md", "asks for approval");
    for (is_approved, rest) in [(true, "home/b.md"), (false, "")] {
        let answer = json!({
            "hasClaudeMdExternalIncludesApproved": is_approved,
            "hasClaudeMdExternalIncludesWarningShown": true,
        });
        case.tree
            .write("home/.claude.json", json!({"projects": {case.tree.at("p").to_str().unwrap(): answer}}).to_string());
        case.loads(&format!("{before} {rest}"));
    }
    case.says("home/b.md", "declined");
}

#[test]
fn a_rule_linked_from_outside_needs_approval() {
    let case = case(&[("p/.claude/rules/a.md", "-> ../../../home/a.md"), ("home/a.md", "x")]);
    case.says("p/.claude/rules/a.md", "asks for approval");
}

#[test]
fn the_repositorys_local_settings_hold_in_a_subfolder() {
    let excludes = ("p/.claude/settings.local.json", r#"{"claudeMdExcludes": ["**/a/CLAUDE.md"]}"#);
    case(&[("p/.git/HEAD", ""), excludes, ("p/CLAUDE.md", "x"), ("p/a/CLAUDE.md", "y")])
        .starting_in("p/a")
        .loads("p/CLAUDE.md");
}

#[test]
fn reading_a_file_brings_in_its_folders_and_rules() {
    let mut case = case(&[
        ("home/.claude/rules/docs.md", "---\npaths: docs/**\n---\nx"),
        ("p/.claude/rules/broken.md", "---\npaths:\n  - [src\n---\nx"),
        ("p/.claude/rules/ui.md", "---\npaths:\n  - \"src/**/*.{ts,tsx}\"\n---\n@../../style.md"),
        ("p/style.md", "x"),
        ("p/src/CLAUDE.md", "x"),
        ("p/src/.claude/rules/deep.md", "---\npaths: ui/*\n---\nx"),
        ("p/src/ui/CLAUDE.local.md", "x"),
        ("p/src/api/CLAUDE.md", "x"),
    ]);
    case.says("p/.claude/rules/ui.md", "waits until").says("p/.claude/rules/broken.md", "not valid YAML");
    for (file, expected) in [
        ("src/ui/a.tsx", "p/src/CLAUDE.md p/src/ui/CLAUDE.local.md p/.claude/rules/ui.md p/src/.claude/rules/deep.md"),
        ("src/a.rs", "p/src/CLAUDE.md"),
        ("./docs/new.md", "home/.claude/rules/docs.md"),
        ("../src/a.ts", ""),
    ] {
        case.reading(file).loads(&format!("p/.claude/rules/broken.md p/style.md {expected}"));
    }
    case.reading("src/a.ts").set("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1").loads("p/.claude/rules/broken.md p/style.md");
}

#[test]
fn excludes_merge_across_layers_and_spare_managed_files() {
    let case =
        named("etc/CLAUDE.md CLAUDE.md p/CLAUDE.md p/.claude/rules/a.md p/.claude/rules/team/b.md p/CLAUDE.local.md");
    case.tree.write("link", "-> p");
    for (file, globs) in [
        (USER_SETTINGS, json!(["**/etc/CLAUDE.md", case.tree.at("CLAUDE.md")])),
        ("p/.claude/settings.json", json!(["**/team/**", "CLAUDE.md", "[z-a"])),
        ("etc/managed-settings.d/10.json", json!([case.tree.at("link/*.local.md")])),
    ] {
        case.tree.write(file, json!({"claudeMdExcludes": globs}).to_string());
    }
    case.loads("etc/CLAUDE.md p/CLAUDE.md p/.claude/rules/a.md")
        .says("p/.claude/rules/team/b.md", "excluded by claudeMdExcludes in .claude/settings.json: **/team/**")
        .says("p/.claude/settings.json", "`[z-a` in claudeMdExcludes is not applied");
}

#[test]
fn the_index_is_cut_at_200_lines_or_25_000_characters() {
    for (text, lines, cut_line) in [
        ("note\n".repeat(200) + "\n\n", 200, None),
        ("note\r\n".repeat(201), 200, Some(201)),
        ("<!--\nx\n-->\n".to_owned() + &"note\n".repeat(201), 200, Some(204)),
        (("ก".repeat(333) + "\n").repeat(30), 30, None),
        (("🦀".repeat(499) + "ก\n").repeat(30), 25, Some(26)),
        ("ก".repeat(25_001), 1, Some(1)),
    ] {
        let found = case(&[NOTES, ("home/notes/MEMORY.md", &text)]).explain();
        assert_eq!((found.loaded[0].lines, found.loaded[0].cut.as_ref().map(|cut| cut.line)), (lines, cut_line));
    }
}

#[test]
fn settings_and_variables_switch_files_off() {
    let (all, off) = ("p/CLAUDE.md home/notes/MEMORY.md", r#"{"autoMemoryEnabled": false}"#);
    let disable = "CLAUDE_CODE_DISABLE_AUTO_MEMORY";
    for (project, local, (variable, value), expected, why) in [
        (off, "{}", ("", ""), "p/CLAUDE.md", "autoMemoryEnabled is false in .claude/settings.json"),
        (off, r#"{"autoMemoryEnabled": true}"#, ("", ""), all, "auto memory"),
        (off, "{}", (disable, "0"), all, "auto memory"),
        ("{}", "{}", (disable, "true"), "p/CLAUDE.md", disable),
        (r#"{"env": {"CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1"}}"#, "{}", (disable, "0"), "p/CLAUDE.md", disable),
        ("{}", "{}", ("CLAUDE_CODE_DISABLE_CLAUDE_MDS", "1"), "", "CLAUDE_CODE_DISABLE_CLAUDE_MDS is set"),
        ("{}", "{}", ("CLAUDE_CODE_SIMPLE", "1"), "", "CLAUDE_CODE_SIMPLE is set"),
    ] {
        let mut case = named(all);
        for (path, text) in [NOTES, ("p/.claude/settings.json", project), ("p/.claude/settings.local.json", local)] {
            case.tree.write(path, text);
        }
        case.set(variable, value).loads(expected).says("home/notes/MEMORY.md", why);
    }
}

#[test]
fn settings_that_cannot_be_applied_say_why() {
    for (text, why) in [
        ("{\n\"autoMemoryEnabled\": false,\n}", "not JSON (trailing comma at line 3"),
        ("[]", "not a JSON object"),
        (r#"{"autoMemoryEnabled": "false"}"#, "must be true or false"),
    ] {
        case(&[(USER_SETTINGS, text)]).says(USER_SETTINGS, why);
    }
}

#[test]
fn agents_md_is_the_fallback() {
    let agents = "AGENTS.md p/AGENTS.md p/.claude/AGENTS.md";
    named(agents).loads(agents);
    for hider in ["CLAUDE.md", "p/.claude/CLAUDE.md", "p/CLAUDE.local.md"] {
        named(&format!("{hider} {agents}")).loads(hider).says("p/AGENTS.md", "hidden by");
    }
    case(&[("p/CLAUDE.md", "<!-- to do -->\n"), ("p/AGENTS.md", "x")]).loads("p/AGENTS.md");
    let excludes = (USER_SETTINGS, r#"{"claudeMdExcludes": ["**/CLAUDE.md"]}"#);
    case(&[excludes, ("p/CLAUDE.md", "y"), ("p/AGENTS.md", "x")]).loads("p/AGENTS.md");
    let harmless = "etc/CLAUDE.md home/.claude/CLAUDE.md home/p/.claude/rules/a.md home/p/AGENTS.md";
    named(harmless).starting_in("home/p").loads(harmless);
    named("p/a/AGENTS.md p/a/b/AGENTS.md p/a/b/CLAUDE.md").reading("a/b/c.rs").loads("p/a/AGENTS.md p/a/b/CLAUDE.md");
    case(&[("p/CLAUDE.md", "@AGENTS.md"), ("p/AGENTS.md", "x")]).loads("p/CLAUDE.md p/AGENTS.md");
    case(&[("p/CLAUDE.md", "-> AGENTS.md"), ("p/AGENTS.md", "x")]).loads("p/CLAUDE.md");
}

#[test]
fn instruction_files_is_read_from_user_and_managed_settings() {
    let (managed, project) = ("etc/managed-settings.json", "p/.claude/settings.json");
    for (file, mode, files, expected) in [
        (USER_SETTINGS, "claude-md", "p/AGENTS.md", ""),
        (project, "claude-md", "p/AGENTS.md", "p/AGENTS.md"),
        (USER_SETTINGS, "unknown", "p/AGENTS.md", "p/AGENTS.md"),
        (USER_SETTINGS, "claude-md-and-agents-md", "p/AGENTS.md p/CLAUDE.md", "p/CLAUDE.md p/AGENTS.md"),
        (managed, "managed-only", "etc/CLAUDE.md home/.claude/CLAUDE.md p/CLAUDE.md", "etc/CLAUDE.md"),
    ] {
        let case = named(files);
        let options = json!({"pluginConfigs": {"agents-md@builtin": {"options": {"instructionFiles": mode}}}});
        case.tree.write(file, options.to_string());
        case.loads(expected);
        let found = case.explain();
        assert_eq!(found.loaded.len() + found.skipped.len(), files.split(' ').count(), "{found:#?}");
    }
}

#[test]
fn a_worktree_inside_its_repository_does_not_load_files_twice() {
    let mut case = named("p/CLAUDE.md p/CLAUDE.local.md p/.claude/worktrees/fix/CLAUDE.md");
    case.tree.write("p/.git/worktrees/fix/commondir", "../..");
    case.tree.write("p/.claude/worktrees/fix/.git", "gitdir: ../../../.git/worktrees/fix");
    case.starting_in("p/.claude/worktrees/fix")
        .loads("p/CLAUDE.local.md p/.claude/worktrees/fix/CLAUDE.md")
        .says("p/CLAUDE.md", "main checkout");
}

#[test]
fn odd_files_are_read_rightly_or_explained() {
    let case = case(&[
        ("p/CLAUDE.md", "---\nname: x\n---\none\n<!-- a\nnote -->\n```\n<!-- kept -->\n```\n"),
        ("p/CLAUDE.local.md", " \n"),
        ("p/.claude/rules/late.md", "\n---\npaths: src/**\n---\nx"),
        ("p/.claude/rules/nul.md", "x\ny\0"),
        ("p/.claude/rules/bom.md", "\u{feff}---\r\npaths: src/**\r\n---\r\nx\r\n"),
        ("p/.claude/rules/link.md", "-> nowhere"),
        ("p/.claude/rules/loop", "-> ."),
        ("p/.claude/rules/open.md", "---\npaths: src/**\nx\n"),
        ("p/.claude/CLAUDE.md", &"x".repeat(MAX_FILE_BYTES as usize + 1)),
    ]);
    case.tree.write("p/.claude/rules/wide.md", utf16le("x\r\n"));
    let rules = ["late", "nul", "open", "wide"].map(|name| format!("p/.claude/rules/{name}.md"));
    case.loads(&format!("p/CLAUDE.md {}", rules.join(" ")))
        .says("p/.claude/rules/late.md", "very top")
        .says("p/.claude/rules/nul.md", "line 2 holds a NUL")
        .says("p/CLAUDE.local.md", "empty")
        .says("p/.claude/CLAUDE.md", "larger than 4 MiB")
        .says("p/.claude/rules/bom.md", "waits until")
        .says("p/.claude/rules/link.md", "link to nothing")
        .says("p/.claude/rules/open.md", "no closing ---")
        .says("p/.claude/rules/wide.md", "UTF-16");
    assert_eq!(case.explain().loaded[0].lines, 4);
}
