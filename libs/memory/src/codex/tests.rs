use crate::Reader;
use crate::fixture::Case;

const CONFIG: &str = "home/.codex/config.toml";
const GIT: (&str, &str) = ("p/.git/HEAD", "");

fn case(files: &[(&str, &str)]) -> Case {
    let mut case = Case::new(Reader::Codex, files);
    case.starting_in("p/a/b");
    case
}

#[test]
fn one_file_a_folder_loads_from_the_root_down() {
    case(&[
        GIT,
        ("home/.codex/AGENTS.override.md", " \n"),
        ("home/.codex/AGENTS.md", "x"),
        ("AGENTS.md", "x"),
        ("p/AGENTS.md", "@more.md"),
        ("p/more.md", "x"),
        ("p/CLAUDE.md", "x"),
        ("p/a/AGENTS.override.md", ""),
        ("p/a/AGENTS.md", "x"),
        ("p/a/b/AGENTS.override.md", "x"),
        ("p/a/b/AGENTS.md", "x"),
        ("p/a/b/c/AGENTS.md", "x"),
    ])
    .loads("home/.codex/AGENTS.md p/AGENTS.md p/a/b/AGENTS.override.md")
    .says("AGENTS.md", "above the project's root")
    .says("p/CLAUDE.md", "does not read this name")
    .says("p/a/AGENTS.md", "hidden by")
    .says("p/a/b/AGENTS.md", "hidden by AGENTS.override.md")
    .says("p/a/b/c/AGENTS.md", "no deeper");
    case(&[("home/.codex/AGENTS.override.md", "x"), ("home/.codex/AGENTS.md", "x")])
        .loads("home/.codex/AGENTS.override.md")
        .says("home/.codex/AGENTS.md", "hidden by");
}

#[test]
fn the_config_chooses_the_root_the_names_and_the_memories() {
    for (config, expected) in [
        ("", "p/AGENTS.md p/a/b/AGENTS.md"),
        ("project_root_markers = []", "p/a/b/AGENTS.md"),
        ("project_root_markers = ['.hg']", "p/a/b/AGENTS.md"),
        ("project_doc_fallback_filenames = ['NONE.md', 'TEAM.md']", "p/AGENTS.md p/a/TEAM.md p/a/b/AGENTS.md"),
        ("project_doc_max_bytes = 0", ""),
        ("project_doc_max_bytes = 0\n[features]\nmemories = true", "home/.codex/memories/memory_summary.md"),
        ("features.memories = true", "home/.codex/memories/memory_summary.md p/AGENTS.md p/a/b/AGENTS.md"),
        ("project_doc_max_bytes = 0\nfeatures.memories = true\nmemories.version = 'v2'", ""),
        ("project_doc_max_bytes = 0\nfeatures.memories = true\nmemories.use_memories = false", ""),
    ] {
        let files = ["p/AGENTS.md", "p/a/TEAM.md", "p/a/b/AGENTS.md", "home/.codex/memories/memory_summary.md"];
        case(&[&files.map(|path| (path, "x"))[..], &[GIT, (CONFIG, config)]].concat()).loads(expected);
    }
    case(&[(CONFIG, "model = 'x'\nproject_doc_max_bytes = '9'")]).says(CONFIG, "at line 2");
    let summary = ("home/.codex/memories/memory_summary.md", &*"word ".repeat(9000));
    assert_eq!(case(&[(CONFIG, "features.memories = true"), summary]).explain().loaded[0].tokens, 2500);
}

#[test]
fn project_files_share_32_kib() {
    let kib = |count: usize| ("ก".repeat(341) + "\n").repeat(count);
    let case = case(&[
        GIT,
        ("home/.codex/AGENTS.md", &kib(40)),
        ("p/AGENTS.md", &(kib(30) + "x")),
        ("p/a/AGENTS.md", &("x".to_owned() + &kib(5))),
        ("p/a/b/AGENTS.md", "x"),
    ]);
    case.loads("home/.codex/AGENTS.md p/AGENTS.md p/a/AGENTS.md")
        .says("p/a/AGENTS.md", "instructions; cut at the 32 KiB cap (project_doc_max_bytes), so nothing from line 2 on")
        .says("p/a/b/AGENTS.md", "fill the 32 KiB cap");
    assert_eq!(case.explain().loaded.iter().map(|file| file.lines).collect::<Vec<_>>(), [40, 31, 2]);

    case.tree.write("p/.codex/config.toml", "project_doc_max_bytes = 65536");
    case.says("p/.codex/config.toml", "until you trust").says("p/a/b/AGENTS.md", "fill");
    case.tree.write(CONFIG, format!("[projects.'{}']\ntrust_level = 'trusted'", case.tree.at("p").display()));
    case.loads("home/.codex/AGENTS.md p/AGENTS.md p/a/AGENTS.md p/a/b/AGENTS.md");
}

#[test]
fn an_untrusted_project_loads_none_of_its_files() {
    let case = case(&[GIT, ("home/.codex/AGENTS.md", "x"), ("p/AGENTS.md", "x"), ("p/a/b/AGENTS.md", "x")]);
    case.tree.write(CONFIG, format!("[projects.'{}']\ntrust_level = 'untrusted'", case.tree.at("p").display()));
    case.loads("home/.codex/AGENTS.md").says("p/AGENTS.md", "untrusted");
}
