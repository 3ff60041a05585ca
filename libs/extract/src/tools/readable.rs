//! Writes a tool's JSON as plain lines, so that it reads and searches like the text that it holds.

use crate::abridge;
use crate::json::Json;

/// `name: value` lines. An object that holds a single string is just that string.
pub fn render(value: &Json) -> String {
    if let [(_, Json::String(only))] = value.fields() {
        return only.to_string();
    }
    let mut text = String::new();
    write(value, 0, false, &mut text);
    text.trim().to_owned()
}

/// `after_dash` keeps a list item's first line beside its dash.
fn write(value: &Json, depth: usize, mut after_dash: bool, text: &mut String) {
    let mut new_line = |text: &mut String| {
        if !std::mem::take(&mut after_dash) {
            text.truncate(text.trim_end_matches(' ').len());
            text.push('\n');
            text.extend(std::iter::repeat_n("  ", depth));
        }
    };
    match value {
        Json::Null => {}
        Json::Bool(flag) => text.push_str(if *flag { "true" } else { "false" }),
        Json::Number(number) => text.push_str(&number.to_string()),
        Json::String(string) => text.push_str(string),
        Json::Skipped(_) => text.push('…'),
        Json::Array(items) => {
            for item in items {
                new_line(text);
                text.push_str("- ");
                write(item, depth + 1, true, text);
            }
        }
        Json::Object(fields) => {
            for (name, field) in fields.iter().filter(|(_, field)| !matches!(field, Json::Null)) {
                new_line(text);
                text.push_str(name);
                text.push_str(": ");
                write(field, depth + 1, false, text);
            }
        }
    }
}

/// A to-do list or plan, as `[status] step` lines.
pub fn checklist(steps: &Json, text_key: &str) -> Option<String> {
    let line = |step: &Json| Some(format!("[{}] {}", step.text("status")?, step.text(text_key)?));
    let lines = steps.items().iter().map(line).collect::<Option<Vec<_>>>()?;
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The text of a result's content: a string, or blocks. Pictures and documents leave only a note.
pub fn content(content: &Json) -> String {
    let mut text = String::new();
    for block in content.blocks() {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        match block.as_str().or(block.get("text").as_str()).or(block.text("tool_name")) {
            Some(part) => text.push_str(part),
            None => text.push_str(&media_note(block).unwrap_or_else(|| render(block))),
        }
    }
    text
}

/// Names a picture, recording or document by its type and size.
pub fn media_note(block: &Json) -> Option<String> {
    let kind = block.kind().trim_start_matches("input_");
    if !matches!(kind, "image" | "document" | "audio" | "file") {
        return None;
    }
    let source = block.get("source");
    Some(match (source.text("media_type"), source.get("data")) {
        (Some(media_type), Json::Skipped(base64)) => {
            // Counted so that the size is the same when a writer escapes the slashes.
            let kept = base64.len() - memchr::memchr_iter(b'\\', base64.as_bytes()).count();
            let (seam, left_out) = abridge::find_seam(base64).unwrap_or_default();
            let digits = ((kept - seam.len()) as u64).saturating_add(left_out);
            format!("[{kind}: {media_type}, {} KB]", (digits.saturating_mul(3) / 4).div_ceil(1000))
        }
        _ => format!("[{kind}]"),
    })
}
