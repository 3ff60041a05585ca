//! Edits JSON in place, so that every byte outside the edit stays as it was.
//!
//! A path is a list of keys, in which an array's items go by their numbers.

use anyhow::{Context, ensure};
use jsonc_parser::cst::{CstInputValue, CstNode, CstRootNode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

/// Stands in for `\u` in the tree. Claude Code writes half an emoji as `\ud83d`, which the parser would refuse.
const MASK: &str = "\\/\u{fdd0}";

pub struct Json(CstRootNode);

impl Json {
    /// Blank text counts as an empty object.
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        if !text.trim().is_empty() {
            serde_json::from_str::<IgnoredAny>(text).context("it is not JSON")?;
        }
        Self::parse_loosely(text)
    }

    /// Also takes comments, trailing commas and bare keys.
    pub fn parse_loosely(text: &str) -> anyhow::Result<Self> {
        let text = if text.trim().is_empty() { "{}\n" } else { text };
        ensure!(!text.contains(MASK), "it holds the noncharacter U+FDD0");
        let root = CstRootNode::parse(&text.replace("\\u", MASK), &Default::default()).context("it is not JSON")?;
        ensure!(root.object_value().is_some(), "it is not a JSON object");
        Ok(Self(root))
    }

    pub fn text(&self) -> String {
        unmasked(&self.0)
    }

    pub fn has(&self, path: &[&str]) -> bool {
        self.find(path).is_some()
    }

    /// Returns `None` for a value of another type too.
    pub fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        jsonc_parser::parse_to_serde_value(&unmasked(&self.find(path)?), &Default::default()).ok()
    }

    pub fn names(&self, path: &[&str]) -> Vec<String> {
        self.find(path).iter().flat_map(children).map(|(name, _)| name).collect()
    }

    /// Sets a member of an object, and makes the objects on the way that are missing.
    pub fn set(&mut self, path: &[&str], value: &Value) -> anyhow::Result<()> {
        let (key, parent) = path.split_last().context("the root cannot be set")?;
        let Some(node) = self.find(parent) else { return self.set(parent, &json!({*key: value})) };
        let object = node.as_object().with_context(|| format!("`{}` is not an object", parent.join(".")))?;
        if let Some(member) = self.find(path).and_then(|old| old.parent()?.as_object_prop()) {
            if self.get::<Value>(path).as_ref() != Some(value) {
                member.set_value(input(value));
            }
        } else if let Some(line) = extended_line(&node, &format!("{}: {value}", json!(key))) {
            object.replace_with(line);
            *self = Self::parse(&self.text())?;
        } else {
            object.append(key, input(value));
        }
        Ok(())
    }

    /// Adds to an array, which is made if it is missing.
    pub fn push(&mut self, path: &[&str], value: &Value) -> anyhow::Result<()> {
        let Some(node) = self.find(path) else { return self.set(path, &json!([value])) };
        let array = node.as_array().with_context(|| format!("`{}` is not a list", path.join(".")))?;
        if let Some(line) = extended_line(&node, &value.to_string()) {
            array.replace_with(line);
            *self = Self::parse(&self.text())?;
        } else {
            array.append(input(value));
        }
        Ok(())
    }

    pub fn remove(&mut self, path: &[&str]) {
        let Some(node) = self.find(path) else { return };
        let node = node.parent().and_then(|parent| parent.as_object_prop()).map_or(node, CstNode::from);
        // The library keeps the space after a first item's comma, which would then follow the bracket.
        let container = node.parent().filter(|_| node.child_index() == 1);
        node.remove();
        if let Some(space) = container.and_then(|container| container.child_at_index(1)?.as_whitespace()) {
            space.remove();
        }
    }

    pub fn remove_if_empty(&mut self, path: &[&str]) {
        if self.names(path).is_empty() {
            self.remove(path);
        }
    }

    /// Of two equal keys the last counts, as in JavaScript.
    fn find(&self, path: &[&str]) -> Option<CstNode> {
        let child = |node, key: &&str| Some(children(&node).into_iter().rfind(|(name, _)| name == key)?.1);
        path.iter().try_fold(self.0.value()?, child)
    }
}

fn unmasked(node: &impl ToString) -> String {
    node.to_string().replace(MASK, "\\u")
}

/// The values in an object or array, each with its key or number.
fn children(node: &CstNode) -> Vec<(String, CstNode)> {
    let members = node.as_object().into_iter().flat_map(|object| object.properties()).filter_map(|member| {
        let name = serde_json::from_str(&unmasked(&CstNode::from(member.name()?))).unwrap_or_default();
        Some((name, member.value()?))
    });
    let items = node.as_array().into_iter().flat_map(|array| array.elements()).enumerate();
    members.chain(items.map(|(index, item)| (index.to_string(), item))).collect()
}

/// A one-line object or array with `child` added. The library would spread it over lines, which `--undo` can't reverse.
fn extended_line(container: &CstNode, child: &str) -> Option<CstInputValue> {
    let text = container.to_string();
    let (head, tail) = text.split_at(text[..text.len() - 1].trim_end().len());
    // A number is the one input that the library writes verbatim.
    (head.len() > 1 && !text.contains('\n')).then(|| CstInputValue::Number(format!("{head}, {child}{tail}")))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => CstInputValue::Object(members.iter().map(|(k, v)| (k.clone(), input(v))).collect()),
        Value::String(text) => text.into(),
        scalar => CstInputValue::Number(scalar.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_addition_follows_the_layout_and_its_removal_restores_every_byte() {
        for (before, after) in [
            ("{}\n", "{\n  \"a\": {\n    \"b\": 1\n  }\n}\n"),
            (r#"{"n":1.50,"\ud83d":"\ud83d"}"#, r#"{"n":1.50,"\ud83d":"\ud83d", "a": {"b":1}}"#),
            ("{\r\n\t\"n\": 1e400\r\n}", "{\r\n\t\"n\": 1e400,\r\n\t\"a\": {\r\n\t\t\"b\": 1\r\n\t}\r\n}"),
            ("{\n    \"a\": {\"z\": []}\n}", "{\n    \"a\": {\"z\": [], \"b\": 1}\n}"),
        ] {
            let mut json = Json::parse(before).unwrap();
            json.set(&["a", "b"], &json!(1)).unwrap();
            assert_eq!(json.text(), after);
            json.remove(&["a", "b"]);
            json.remove_if_empty(&["a"]);
            assert_eq!(json.text(), before);
        }
    }

    #[test]
    fn an_item_pushed_and_removed_leaves_every_byte() {
        for before in [r#"{"a": [ 1 ], "b": "\\u\u00e9"}"#, r#"{"a": []}"#, "{\n \"a\": [\n  1\n ]\n}\n"] {
            let mut json = Json::parse(before).unwrap();
            json.push(&["a"], &json!({"b": "\\u"})).unwrap();
            let last = json.names(&["a"]).pop().unwrap();
            assert_eq!(json.get::<String>(&["a", &last, "b"]).unwrap(), "\\u");
            json.remove(&["a", &last]);
            assert_eq!(json.text(), before);
        }
    }

    #[test]
    fn any_item_of_a_list_can_go() {
        for (index, left) in [("0", "[2, 3]"), ("1", "[1, 3]"), ("2", "[1, 2]"), ("3", "[1, 2, 3]")] {
            let mut json = Json::parse(r#"{"a": [1, 2, 3]}"#).unwrap();
            json.remove(&["a", index]);
            assert_eq!(json.text(), format!(r#"{{"a": {left}}}"#));
        }
    }
}
