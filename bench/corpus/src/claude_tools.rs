//! Claude Code's tool calls, in their real shares.

use crate::author::{Author, Style};
use crate::random::{chance, long_tailed};
use crate::sizes;

/// `input`, `content` and `twin` are JSON. The twin is `toolUseResult`, which says the result again.
pub struct ToolUse {
    pub name: &'static str,
    pub input: String,
    pub content: String,
    pub twin: String,
    pub is_error: bool,
}

impl ToolUse {
    pub fn any(author: &mut Author) -> Self {
        let mut tool = match author.rng.u32(..1000) {
            0..450 => bash(author),
            450..660 => read(author),
            660..664 => picture(author),
            664..810 => edit(author),
            810..860 => write(author),
            860..950 => grep(author),
            _ => todos(author),
        };
        if author.rng.u32(..1000) < 66 {
            tool.content = format!(r#""Exit code 1\n{}""#, author.text(Style::Output, 200));
            tool.twin.clone_from(&tool.content);
            tool.is_error = true;
        }
        tool
    }

    pub fn new(name: &'static str, input: String, text: &str, twin: String) -> Self {
        Self { name, input, content: format!(r#""{text}""#), twin, is_error: false }
    }
}

fn bash(author: &mut Author) -> ToolUse {
    let input = format!(r#"{{"command":"{}","description":"{}"}}"#, author.command(), author.title());
    let bytes = long_tailed(&mut author.rng, sizes::COMMAND_OUTPUT);
    let style = if chance(&mut author.rng, 25) { Style::Code } else { Style::Output };
    let output = author.text(style, bytes);
    let twin = format!(r#"{{"stdout":"{output}","stderr":"","interrupted":false,"isImage":false}}"#);
    ToolUse::new("Bash", input, &output, twin)
}

fn read(author: &mut Author) -> ToolUse {
    let (path, bytes) = (author.absolute_path(), long_tailed(&mut author.rng, sizes::FILE_READ));
    let lines = author.lines(Style::Code, bytes);
    let mut numbered = String::with_capacity(bytes * 3 / 2);
    for (number, line) in (1..).zip(&lines) {
        put!(numbered, r"{number}\t{line}\n");
    }
    let (content, count) = (lines.join(r"\n"), lines.len());
    let twin = format!(
        r#"{{"type":"text","file":{{"filePath":"{path}","content":"{content}","numLines":{count},"startLine":1,"totalLines":{count}}}}}"#
    );
    ToolUse::new("Read", format!(r#"{{"file_path":"{path}"}}"#), &numbered, twin)
}

fn picture(author: &mut Author) -> ToolUse {
    let bytes = long_tailed(&mut author.rng, sizes::PICTURE);
    let data = author.vocabulary.noise(&mut author.rng, bytes);
    ToolUse {
        name: "Read",
        input: format!(r#"{{"file_path":"/tmp/{}.png"}}"#, author.name()),
        content: format!(
            r#"[{{"type":"image","source":{{"type":"base64","data":"{data}","media_type":"image/png"}}}}]"#
        ),
        twin: format!(r#"{{"type":"image","file":{{"base64":"{data}","type":"image/png"}}}}"#),
        is_error: false,
    }
}

fn edit(author: &mut Author) -> ToolUse {
    let (path, bytes) = (author.absolute_path(), long_tailed(&mut author.rng, sizes::EDIT));
    let old = author.text(Style::Code, bytes);
    let new = format!(r"{old}\n{}", author.text(Style::Code, bytes / 2 + 1));
    let input = format!(r#"{{"replace_all":false,"file_path":"{path}","old_string":"{old}","new_string":"{new}"}}"#);
    let bytes = long_tailed(&mut author.rng, sizes::FILE_READ);
    let (original, patch) = (author.filler(bytes * 2), new.replace(r"\n", r#"","+"#));
    let twin = format!(
        r#"{{"filePath":"{path}","oldString":"{old}","newString":"{new}","originalFile":"{original}","structuredPatch":[{{"oldStart":1,"newStart":1,"lines":["+{patch}"]}}],"userModified":false,"replaceAll":false}}"#
    );
    ToolUse::new("Edit", input, &format!("The file {path} has been updated successfully."), twin)
}

fn write(author: &mut Author) -> ToolUse {
    let (path, bytes) = (author.absolute_path(), long_tailed(&mut author.rng, sizes::FILE_WRITTEN));
    let content = author.text(Style::Code, bytes);
    let input = format!(r#"{{"file_path":"{path}","content":"{content}"}}"#);
    let twin = format!(r#"{{"type":"create","filePath":"{path}","content":"{content}","structuredPatch":[]}}"#);
    ToolUse::new("Write", input, &format!("File created successfully at: {path}"), twin)
}

fn grep(author: &mut Author) -> ToolUse {
    let path = author.absolute_path();
    let input = format!(r#"{{"pattern":"{}","path":"{path}","output_mode":"content"}}"#, author.name());
    let bytes = long_tailed(&mut author.rng, sizes::COMMAND_OUTPUT);
    let found = author.text(Style::Output, bytes);
    let twin = format!(r#"{{"mode":"content","numFiles":0,"filenames":[],"content":"{found}"}}"#);
    ToolUse::new("Grep", input, &found, twin)
}

fn todos(author: &mut Author) -> ToolUse {
    let list = ["completed", "completed", "in_progress", "pending"].map(|status| {
        let step = author.title();
        format!(r#"{{"content":"{step}","status":"{status}","activeForm":"{step}"}}"#)
    });
    let list = list.join(",");
    let twin = format!(r#"{{"oldTodos":[{list}],"newTodos":[{list}]}}"#);
    ToolUse::new("TodoWrite", format!(r#"{{"todos":[{list}]}}"#), "Todos have been modified successfully.", twin)
}
