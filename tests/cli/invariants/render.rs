//! Writes a script in each format. A call and its result both carry `call_N`, and tree nodes are `node_N`.

use serde_json::{Value, json};

use super::script::{Call, Script, Turn};

pub struct Format {
    pub name: &'static str,
    pub render: fn(&Script) -> Value,
    /// Where the messages are. An empty pointer means a line for each.
    pub messages: &'static str,
    pub order: Order,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Order {
    Any,
    UserFirst,
    SameEnd,
    Alternating,
}

const fn format(name: &'static str, render: fn(&Script) -> Value, messages: &'static str, order: Order) -> Format {
    Format { name, render, messages, order }
}

pub const FORMATS: &[Format] = &[
    format("plain", |script| json!({"app": {"log": plain(script)}}), "/app/log", Order::Alternating),
    format("openai-chat", |script| json!({"messages": chat(script)}), "/messages", Order::SameEnd),
    format("openai-batch", batch, "/body/messages", Order::SameEnd),
    format("openai-preference", preference, "/input/messages", Order::SameEnd),
    format("openai-responses", |script| json!({"input": items(script)}), "/input", Order::SameEnd),
    format("anthropic", anthropic, "/messages", Order::Alternating),
    format("bedrock", bedrock, "/messages", Order::Alternating),
    format("gemini", gemini, "/contents", Order::Alternating),
    format("sharegpt", sharegpt, "/conversations", Order::Alternating),
    format("langchain", langchain, "/history", Order::SameEnd),
    format("vercel-ui", vercel, "/messages", Order::SameEnd),
    format("otel-genai", otel, "/attributes/gen_ai.input.messages", Order::SameEnd),
    format("chatgpt-export", chatgpt, "/mapping", Order::Any),
    format("claude-export", claude_export, "/chat_messages", Order::Any),
    format("open-webui", open_webui, "/history/messages", Order::Any),
    format("claude-code", claude_code, "", Order::UserFirst),
    format("codex", codex, "", Order::UserFirst),
];

impl Call {
    fn id(&self) -> String {
        format!("call_{}", self.number)
    }

    fn input(&self) -> Value {
        json!({"note": self.argument})
    }
}

fn typed(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

/// How a format that has blocks writes each of them.
struct Blocks {
    text: fn(&str) -> Value,
    thinking: Option<Value>,
    call: fn(&Call) -> Value,
    result: fn(&Call) -> Value,
}

/// The role and blocks of each message. Results get the role `answerer`.
fn messages(script: &Script, blocks: &Blocks, answerer: &'static str) -> Vec<(&'static str, Vec<Value>)> {
    let mut messages = Vec::new();
    for turn in &script.turns {
        match turn {
            Turn::User(text) => messages.push(("user", vec![(blocks.text)(text)])),
            Turn::Assistant { thinks, text, calls } => {
                let lead =
                    blocks.thinking.clone().filter(|_| *thinks).into_iter().chain(text.as_deref().map(blocks.text));
                messages.push(("assistant", lead.chain(calls.iter().map(blocks.call)).collect()));
                messages.extend((!calls.is_empty()).then(|| (answerer, calls.iter().map(blocks.result).collect())));
            }
        }
    }
    messages
}

/// The turns that have no calls, which alternate.
fn spoken(script: &Script) -> impl Iterator<Item = (&'static str, &str)> {
    script.turns.iter().filter_map(|turn| match turn {
        Turn::User(text) => Some(("user", text.as_str())),
        Turn::Assistant { text, calls, .. } => Some(("assistant", text.as_deref().filter(|_| calls.is_empty())?)),
    })
}

fn after_system(script: &Script, messages: impl Iterator<Item = Value>) -> Vec<Value> {
    script.system.iter().map(|text| said("system", text.as_str())).chain(messages).collect()
}

fn plain(script: &Script) -> Vec<Value> {
    after_system(script, spoken(script).map(|(role, text)| said(role, text)))
}

fn chat(script: &Script) -> Vec<Value> {
    let call = |call: &Call| json!({"id": call.id(), "type": "function", "function": {"name": "look", "arguments": call.input().to_string()}});
    let result = |call: &Call| json!({"role": "tool", "tool_call_id": call.id(), "content": call.result});
    let messages = script.turns.iter().flat_map(|turn| match turn {
        Turn::User(text) => vec![said("user", text.as_str())],
        Turn::Assistant { text, calls, .. } if calls.is_empty() => vec![said("assistant", text.clone())],
        Turn::Assistant { text, calls, .. } => {
            let asked =
                json!({"role": "assistant", "content": text, "tool_calls": Value::from_iter(calls.iter().map(call))});
            [asked].into_iter().chain(calls.iter().map(result)).collect()
        }
    });
    after_system(script, messages)
}

fn batch(script: &Script) -> Value {
    json!({"custom_id": "r-1", "url": "/v1/chat/completions", "body": {"messages": chat(script)}})
}

fn preference(script: &Script) -> Value {
    let answer = |text: &str| [said("assistant", text)];
    json!({"input": {"messages": chat(script)}, "preferred_output": answer("Yes."), "non_preferred_output": answer("No.")})
}

fn items(script: &Script) -> Vec<Value> {
    let blocks = Blocks {
        text: |text| json!({"type": "message", "content": text}),
        thinking: Some(json!({"type": "reasoning", "summary": [], "encrypted_content": "c2ln"})),
        call: |call| json!({"type": "function_call", "call_id": call.id(), "name": "look", "arguments": call.input().to_string()}),
        result: |call| json!({"type": "function_call_output", "call_id": call.id(), "output": call.result}),
    };
    let items = messages(script, &blocks, "tool")
        .into_iter()
        .flat_map(|(role, items)| items.into_iter().map(move |it| (role, it)));
    let items = items.enumerate().map(|(number, (role, mut item))| {
        item["id"] = json!(format!("item_{number}"));
        if item["type"] == "message" {
            item["role"] = json!(role);
        }
        item
    });
    after_system(script, items)
}

fn anthropic_blocks() -> Blocks {
    Blocks {
        text: typed,
        thinking: Some(json!({"type": "thinking", "thinking": "Short is best.", "signature": "sealed"})),
        call: |call| json!({"type": "tool_use", "id": call.id(), "name": "look", "input": call.input()}),
        result: |call| json!({"type": "tool_result", "tool_use_id": call.id(), "content": call.result}),
    }
}

fn anthropic(script: &Script) -> Value {
    let messages = messages(script, &anthropic_blocks(), "user").into_iter().map(|(role, blocks)| said(role, blocks));
    json!({"anthropic_version": "2023-06-01", "system": script.system, "messages": Value::from_iter(messages)})
}

fn bedrock(script: &Script) -> Value {
    let blocks = Blocks {
        text: |text| json!({"text": text}),
        thinking: Some(
            json!({"reasoningContent": {"reasoningText": {"text": "Short is best.", "signature": "sealed"}}}),
        ),
        call: |call| json!({"toolUse": {"toolUseId": call.id(), "name": "look", "input": call.input()}}),
        result: |call| json!({"toolResult": {"toolUseId": call.id(), "content": [{"text": call.result}]}}),
    };
    let messages = messages(script, &blocks, "user").into_iter().map(|(role, blocks)| said(role, blocks));
    json!({"system": [{"text": script.system}], "messages": Value::from_iter(messages)})
}

fn gemini(script: &Script) -> Value {
    let blocks = Blocks {
        text: |text| json!({"text": text}),
        thinking: Some(json!({"text": "Short is best.", "thought": true})),
        call: |call| json!({"functionCall": {"name": call.id(), "args": call.input()}}),
        result: |call| json!({"functionResponse": {"name": call.id(), "response": {"output": call.result}}}),
    };
    let turn = |(role, parts): (&str, _)| json!({"role": role.replace("assistant", "model"), "parts": parts});
    let contents: Value = messages(script, &blocks, "user").into_iter().map(turn).collect();
    json!({"systemInstruction": {"parts": [{"text": script.system}]}, "contents": contents})
}

fn sharegpt(script: &Script) -> Value {
    let pair = |call: &Call| {
        let value = json!({"name": call.id(), "arguments": call.input()}).to_string();
        [
            json!({"from": "function_call", "value": value}),
            json!({"from": "observation", "value": call.result, "of": call.id()}),
        ]
    };
    let turns = script.turns.iter().flat_map(|turn| match turn {
        Turn::User(text) => vec![json!({"from": "human", "value": text})],
        Turn::Assistant { text, calls, .. } if calls.is_empty() => vec![json!({"from": "gpt", "value": text})],
        Turn::Assistant { calls, .. } => calls.iter().flat_map(pair).collect(),
    });
    json!({"system": script.system, "conversations": Value::from_iter(turns)})
}

fn langchain(script: &Script) -> Value {
    let message = |mut fields: Value| {
        let role = fields.as_object_mut().unwrap().shift_remove("role").unwrap();
        if let Some(calls) = fields.get("tool_calls").and_then(Value::as_array).cloned() {
            let own = calls
                .iter()
                .map(|call| json!({"id": call["id"], "name": "look", "args": call["function"]["arguments"]}));
            fields["tool_calls"] = own.collect();
            fields["additional_kwargs"] = json!({"tool_calls": calls});
        }
        json!({"type": role.as_str().unwrap().replace("user", "human").replace("assistant", "ai"), "data": fields})
    };
    json!({"history": Value::from_iter(chat(script).into_iter().map(message))})
}

fn vercel(script: &Script) -> Value {
    let blocks = Blocks {
        text: typed,
        thinking: Some(
            json!({"type": "reasoning", "text": "", "providerMetadata": {"anthropic": {"signature": "sealed"}}}),
        ),
        call: |call| json!({"type": "tool-look", "toolCallId": "t", "state": "output-available", "input": call.input(), "output": call.result}),
        result: |_| Value::Null,
    };
    let messages = messages(script, &blocks, "tool").into_iter().filter(|(role, _)| *role != "tool");
    json!({"messages": after_system(script, messages.map(|(role, parts)| json!({"role": role, "parts": parts})))})
}

fn otel(script: &Script) -> Value {
    let blocks = Blocks {
        text: |text| json!({"type": "text", "content": text}),
        thinking: None,
        call: |call| json!({"type": "tool_call", "id": call.id(), "name": "look", "arguments": call.input()}),
        result: |call| json!({"type": "tool_call_response", "id": call.id(), "response": call.result}),
    };
    let messages =
        messages(script, &blocks, "tool").into_iter().map(|(role, parts)| json!({"role": role, "parts": parts}));
    let list = Value::from_iter(messages).to_string();
    json!({"attributes": {"gen_ai.system_instructions": script.system, "gen_ai.input.messages": list}})
}

/// Chains `nodes` through the members `[id, parent, children]`. Returns them with the last id.
fn chained(mut nodes: Vec<Value>, [id, parent, children]: [&str; 3]) -> (Vec<Value>, String) {
    let (name, count) = (|number: usize| format!("node_{number}"), nodes.len());
    for (number, node) in nodes.iter_mut().enumerate() {
        node[id] = json!(name(number));
        node[parent] = json!(number.checked_sub(1).map(name));
        if !children.is_empty() {
            node[children] = (number + 1..count).take(1).map(name).collect();
        }
    }
    (nodes, name(count - 1))
}

fn by_id(nodes: &[Value]) -> Value {
    nodes.iter().map(|node| (node["id"].as_str().unwrap(), node.clone())).collect()
}

fn chatgpt(script: &Script) -> Value {
    let node = |author: Value, recipient: &str, text: &str| json!({"message": {"author": author, "recipient": recipient, "content": {"content_type": "text", "parts": [text]}}});
    let plain = |role: &str, text: &str| node(json!({"role": role}), "all", text);
    let pair = |call: &Call| {
        let result = node(json!({"role": "tool", "name": call.id()}), "all", &call.result);
        [node(json!({"role": "assistant"}), &call.id(), &call.argument), result]
    };
    let nodes = script.turns.iter().flat_map(|turn| match turn {
        Turn::User(text) => vec![plain("user", text)],
        Turn::Assistant { text, calls, .. } => {
            text.iter().map(|text| plain("assistant", text)).chain(calls.iter().flat_map(pair)).collect()
        }
    });
    let nodes = script.system.iter().map(|text| plain("system", text)).chain(nodes).collect();
    let (nodes, leaf) = chained(nodes, ["id", "parent", "children"]);
    json!({"mapping": by_id(&nodes), "current_node": leaf})
}

fn claude_export(script: &Script) -> Value {
    let mut nodes: Vec<Value> = Vec::new();
    for (role, blocks) in messages(script, &Blocks { thinking: None, ..anthropic_blocks() }, "tool") {
        match (role, nodes.last_mut()) {
            ("tool", Some(last)) => last["content"].as_array_mut().unwrap().extend(blocks),
            _ => nodes
                .push(json!({"sender": role.replace("user", "human"), "text": blocks[0]["text"], "content": blocks})),
        }
    }
    let (nodes, leaf) = chained(nodes, ["uuid", "parent_message_uuid", ""]);
    json!({"chat_messages": nodes, "current_leaf_message_uuid": leaf})
}

fn open_webui(script: &Script) -> Value {
    let (nodes, leaf) =
        chained(spoken(script).map(|(role, text)| said(role, text)).collect(), ["id", "parentId", "childrenIds"]);
    json!({"params": {"system": script.system}, "history": {"messages": by_id(&nodes), "currentId": leaf}, "messages": nodes})
}

fn claude_code(script: &Script) -> Value {
    let mut lines = Vec::new();
    for (number, (role, blocks)) in messages(script, &anthropic_blocks(), "user").into_iter().enumerate() {
        for block in blocks {
            let message = json!({"id": format!("msg_{number}"), "role": role, "content": [block]});
            lines.push(
                json!({"type": role, "sessionId": "s-1", "message": message, "toolUseResult": block.get("content")}),
            );
        }
    }
    json!(chained(lines, ["uuid", "parentUuid", ""]).0)
}

fn codex(script: &Script) -> Value {
    let line =
        |kind: &str, payload: Value| json!({"timestamp": "2025-10-09T08:00:00Z", "type": kind, "payload": payload});
    let lines = items(script).into_iter().flat_map(|item| {
        let event = match item["role"].as_str() {
            Some("user") => Some(json!({"type": "user_message", "message": item["content"]})),
            Some("assistant") => Some(json!({"type": "agent_message", "message": item["content"]})),
            _ => item
                .get("output")
                .map(|it| json!({"type": "exec_command_end", "call_id": item["call_id"], "stdout": it})),
        };
        [line("response_item", item)].into_iter().chain(event.map(|event| line("event_msg", event)))
    });
    [line("session_meta", json!({"id": "s-1"}))].into_iter().chain(lines).collect()
}
