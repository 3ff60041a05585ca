//! Where a line of a Claude Code transcript went, besides its working folder and its rows' files.

use crate::json::Json;
use crate::text;
use crate::trace::Trace;

pub fn read(line: &Json, trace: &mut Trace, cwd: Option<&str>) {
    // A file that was mentioned with `@`, or whose instructions were loaded.
    trace.visit_arguments(line.get("attachment"), cwd);
    if let Some(folder) = line.text("relocatedCwd") {
        trace.visit(folder, cwd);
    }
    let worktree = line.get("worktreeSession");
    if let (Some(folder), Some(origin)) = (worktree.text("worktreePath"), worktree.text("originalCwd")) {
        trace.worktrees.push((text::path(folder), text::path(origin)));
    }
    for block in line.get("message").get("content").blocks() {
        trace.visit_input(block.get("input"), cwd);
        if let Some(file) = block.as_str().or(block.text("text")).and_then(selected_file) {
            trace.visit(file, cwd);
        }
    }
}

/// An editor adds `The user selected the lines 1 to 9 from FILE:` and those lines to a prompt.
fn selected_file(prompt: &str) -> Option<&str> {
    let heading = text::element(prompt, "ide_selection")?.trim_start().lines().next()?;
    heading.split_once(" from ")?.1.strip_suffix(':')
}
