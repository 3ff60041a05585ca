//! What differs between the harnesses: their settings, command lines and tools.

use std::path::Path;

use serde_json::{Value, json};

use super::model::call;
use crate::support::Machine;

const KEY: &str = "made-up";

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    Claude,
    Codex,
    OpenCode,
    Gemini,
}

impl Client {
    /// Of its program, and in relic.
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::OpenCode => "opencode",
            Self::Gemini => "gemini",
        }
    }

    /// Points it at the model, and turns off what else would wait for the network.
    pub fn configure(self, machine: &mut Machine, url: &str) {
        match self {
            Self::Claude => {
                machine.set("ANTHROPIC_BASE_URL", url).set("ANTHROPIC_API_KEY", KEY);
                machine.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
            }
            Self::Codex => {
                let config = format!(
                    "model_provider = 'mock'\n\
                     model_providers.mock = {{ name = 'mock', base_url = '{url}/v1', env_key = 'MOCK_API_KEY' }}\n\
                     approval_policy = 'never'\n\
                     sandbox_mode = 'danger-full-access'\n\
                     check_for_update_on_startup = false\n\
                     analytics.enabled = false\n\
                     features.daemon_auto_start = false\n\
                     features.plugins = false\n"
                );
                machine.set("MOCK_API_KEY", KEY).write_file(".codex/config.toml", config);
            }
            Self::OpenCode => {
                let options = json!({"baseURL": format!("{url}/v1"), "apiKey": KEY});
                let mock = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"mock": {}}});
                let config = json!({"model": "mock/mock", "provider": {"mock": mock}});
                machine.set("OPENCODE_DISABLE_MODELS_FETCH", "1").set("OPENCODE_DISABLE_AUTOUPDATE", "1");
                machine.write_file(".config/opencode/opencode.json", config.to_string());
            }
            Self::Gemini => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "privacy": {"usageStatisticsEnabled": false},
                });
                machine.set("GOOGLE_GEMINI_BASE_URL", url).set("GEMINI_API_KEY", KEY);
                machine.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
                machine.write_file(".gemini/settings.json", settings.to_string());
            }
        }
    }

    /// The arguments, before the prompt, that run one turn without a terminal.
    pub fn one_turn(self) -> &'static [&'static str] {
        match self {
            Self::Claude => &["--allowedTools=Bash,Read,Edit,Agent,mcp__relic", "--print"],
            Self::Codex => &["exec"],
            Self::OpenCode => &["run"],
            Self::Gemini => &["--model=gemini-2.5-pro", "--yolo", "--prompt"],
        }
    }

    pub fn shell(self, command: &str) -> Value {
        match self {
            Self::Claude => call("Bash", json!({"command": command})),
            Self::Codex => script("exec_command", &json!({"cmd": command})),
            Self::OpenCode => call("bash", json!({"command": command})),
            Self::Gemini => call("run_shell_command", json!({"command": command})),
        }
    }

    /// The steps that replace one line of a file.
    pub fn edit(self, file: &Path, old: &str, new: &str) -> Vec<Value> {
        let replacement = json!({"file_path": file, "old_string": old, "new_string": new});
        match self {
            Self::Claude => vec![call("Read", json!({"file_path": file})), call("Edit", replacement)],
            Self::Codex => {
                let file = file.display();
                let patch = format!("*** Begin Patch\n*** Update File: {file}\n@@\n-{old}\n+{new}\n*** End Patch");
                vec![script("apply_patch", &json!(patch))]
            }
            Self::OpenCode => vec![call("edit", json!({"filePath": file, "oldString": old, "newString": new}))],
            Self::Gemini => vec![call(
                "replace",
                json!({"file_path": file, "old_string": old, "new_string": new, "instruction": "Replace the line."}),
            )],
        }
    }

    pub fn search_with_relic(self, query: &str) -> Value {
        let input = json!({"query": query});
        match self {
            Self::Claude => call("mcp__relic__relic_search", input),
            Self::Codex => script("mcp__relic__relic_search", &input),
            Self::OpenCode => call("relic_relic_search", input),
            Self::Gemini => call("mcp_relic_relic_search", input),
        }
    }

    /// The steps that start a subagent and wait for its answer.
    pub fn delegate(self, task: &str) -> Vec<Value> {
        match self {
            Self::Claude => {
                vec![call("Agent", json!({"description": "count", "prompt": task, "run_in_background": false}))]
            }
            Self::Codex => vec![
                call("collaboration.spawn_agent", json!({"task_name": "count", "message": task})),
                call("collaboration.wait_agent", json!({"timeout_ms": 300_000})),
            ],
            Self::OpenCode | Self::Gemini => unreachable!("no test gives them a subagent"),
        }
    }
}

/// Codex's models reach their tools only from JavaScript.
fn script(tool: &str, input: &Value) -> Value {
    call("exec", json!(format!("text(await tools.{tool}({input}))")))
}
