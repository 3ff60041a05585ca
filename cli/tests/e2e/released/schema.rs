//! Reads an OpenAPI document, or a list of MCP tools, as an [`Interface`].

use serde_json::{Value, json};

use super::interface::{Interface, Item, breaks, child};

pub fn of_openapi(document: &Value) -> Interface {
    let mut reader = Reader { document, interface: Interface::new() };
    for (route, methods) in fields(&document["paths"]) {
        for (method, operation) in fields(methods) {
            reader.operation(&[format!("{} {route}", method.to_uppercase())], operation);
        }
    }
    reader.interface
}

pub fn of_tools(list: &Value) -> Interface {
    let mut reader = Reader { document: list, interface: Interface::new() };
    for tool in items(&list["tools"]) {
        reader.schema(&[text(&tool["name"])], &tool["inputSchema"], false);
    }
    reader.interface
}

struct Reader<'a> {
    document: &'a Value,
    interface: Interface,
}

impl Reader<'_> {
    fn operation(&mut self, path: &[String], operation: &Value) {
        self.item(path, false);
        for parameter in items(&operation["parameters"]) {
            let path = child(path, format!("{} {}", text(&parameter["in"]), text(&parameter["name"])));
            self.schema(&path, &parameter["schema"], false);
            self.item(&path, false).is_required = parameter["required"] == true;
        }
        for (media_type, body) in fields(&operation["requestBody"]["content"]) {
            let path = child(path, format!("body {media_type}"));
            self.schema(&path, &body["schema"], false);
            self.item(&path, false).is_required = operation["requestBody"]["required"] == true;
        }
        for (status, response) in fields(&operation["responses"]) {
            let path = child(path, status);
            self.item(&path, true);
            for (media_type, body) in fields(&response["content"]) {
                self.schema(&child(&path, media_type), &body["schema"], true);
            }
        }
    }

    /// References are followed and parts are merged, so a schema may be renamed or split.
    fn schema(&mut self, path: &[String], schema: &Value, is_output: bool) {
        let item = self.item(path, is_output);
        item.types.extend(items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str).map(str::to_owned));
        // The release's document spells `tool_call` as `ToolCall`, which no answer ever did.
        item.values.extend(items(&schema["enum"]).map(|value| text(value).replace('_', "").to_lowercase()));

        let document = self.document;
        let target = schema["$ref"].as_str().map(|reference| document.pointer(&reference[1..]).expect(reference));
        for part in ["allOf", "oneOf", "anyOf"].into_iter().flat_map(|list| items(&schema[list])).chain(target) {
            self.schema(path, part, is_output);
        }
        for (name, property) in fields(&schema["properties"]) {
            let path = child(path, name);
            self.schema(&path, property, is_output);
            self.item(&path, is_output).is_required |= items(&schema["required"]).any(|required| required == name);
        }
        for (keyword, name) in [("items", "[]"), ("additionalProperties", "*")] {
            if schema[keyword].is_object() {
                self.schema(&child(path, name), &schema[keyword], is_output);
            }
        }
    }

    fn item(&mut self, path: &[String], is_output: bool) -> &mut Item {
        self.interface.entry(path.to_vec()).or_insert_with(|| Item { is_output, ..Item::default() })
    }
}

fn fields(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// What breaks when `from` becomes `to` in the JSON text of a document.
fn doctored(read: fn(&Value) -> Interface, document: &Value, from: &str, to: &str) -> String {
    let changed: Value = serde_json::from_str(&document.to_string().replace(from, to)).unwrap();
    assert_ne!(&changed, document, "the document lacks {from}");
    breaks(&read(document), &read(&changed)).join("; ")
}

#[test]
fn each_break_of_an_openapi_document_is_found() {
    let request = json!({"type": "object", "required": [], "properties": {"label": {"type": "string"}}});
    let document = json!({
        "paths": {"/a": {"post": {
            "parameters": [{"name": "q", "in": "query", "required": false, "schema": {"type": "string"}}],
            "requestBody": {"content": {"json": {"schema": request}}},
            "responses": {"200": {"content": {"json": {"schema": {"allOf": [{"$ref": "#/schemas/Row"}]}}}}},
        }}},
        "schemas": {"Row": {"type": "object", "required": ["seq"], "properties": {
            "seq": {"type": "integer"},
            "kinds": {"type": "array", "items": {"type": "string", "enum": ["text", "meta"]}},
        }}},
    });
    for (from, to, expected) in [
        (r#""/a""#, r#""/b""#, "POST /a is gone"),
        (r#""post""#, r#""put""#, "POST /a is gone"),
        (r#""q""#, r#""query""#, "POST /a query q is gone"),
        ("false", "true", "POST /a query q is newly required"),
        (r#""label""#, r#""name""#, "POST /a body json label is gone"),
        (r#"[],"properties":{"#, r#"["id"],"properties":{"id":{},"#, "POST /a body json id is newly required"),
        (r#""kinds""#, r#""sorts""#, "POST /a 200 json kinds is gone"),
        (r#"["seq"]"#, "[]", "POST /a 200 json seq may be absent"),
        (r#""integer""#, r#"["integer","null"]"#, "POST /a 200 json seq has another type"),
        (r#","meta""#, "", "POST /a 200 json kinds [] lost the value meta"),
        (r#","enum":["text","meta"]"#, "", ""),
        (r#""meta""#, r#""meta","memory""#, ""),
        (r#"[],"properties":{"#, r#"[],"properties":{"id":{},"#, ""),
        ("Row", "Line", ""),
    ] {
        assert_eq!(doctored(of_openapi, &document, from, to), expected, "{from} to {to}");
    }
}

#[test]
fn each_break_of_a_tool_list_is_found() {
    let arguments = json!({"type": "object", "required": [], "properties": {"id": {"type": "string"}}});
    let list = json!({"tools": [{"name": "show", "inputSchema": arguments}]});
    for (from, to, expected) in [
        ("show", "read", "show is gone"),
        (r#""id""#, r#""row""#, "show id is gone"),
        ("[]", r#"["id"]"#, "show id is newly required"),
        ("string", "integer", "show id has another type"),
    ] {
        assert_eq!(doctored(of_tools, &list, from, to), expected, "{from} to {to}");
    }
}
