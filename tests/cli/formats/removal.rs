//! What is removed stays removed when an SDK sends the history, and what stays is still accepted.

use serde_json::{Value, json};
use unplant::{PLACEHOLDER, Treatment};

use super::{OVERRIDE, column, dropped, rewritten};

fn stored(mut part: Value, id: &str) -> Value {
    part["providerMetadata"] = json!({"openai": {"itemId": id}});
    part
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(id: &str, output: &str) -> Value {
    json!({"type": "tool-look", "toolCallId": id, "state": "output-available", "input": {}, "output": output})
}

fn reply(parts: Value) -> Value {
    json!([{"id": "1", "role": "user", "parts": [text("Look.")]}, {"id": "2", "role": "assistant", "parts": parts}])
}

#[test]
fn an_edited_part_loses_its_item_id_and_the_reasoning_that_only_it_followed() {
    let (step, reasoning) = (json!({"type": "step-start"}), stored(json!({"type": "reasoning", "text": ""}), "rs_1"));
    let earlier = stored(text("One moment."), "msg_0");
    let done = rewritten(&reply(json!([earlier, step, reasoning, stored(text(OVERRIDE), "msg_1")])));
    let edited = json!({"type": "text", "text": PLACEHOLDER, "providerMetadata": {"openai": {}}});
    assert_eq!(done.output, reply(json!([earlier, step, edited])));
    assert!(done.has_repair("item_id_removed"));

    let done = dropped(&reply(json!([reasoning, tool("a", OVERRIDE), tool("b", "Sunny.")])));
    assert_eq!(done.output, reply(json!([reasoning, tool("b", "Sunny.")])));
}

#[test]
fn a_hosted_result_goes_whole_unless_it_is_sent_as_it_stands() {
    let hosted = |id: &str, output: &str| {
        let mut part = tool(id, output);
        part["providerExecuted"] = json!(true);
        reply(json!([part, text("Nothing found.")]))
    };
    let done = rewritten(&hosted("ws_1", OVERRIDE));
    assert_eq!((done.treatment(), &done.output), (Treatment::Dropped, &reply(json!([text("Nothing found.")]))));
    assert_eq!(rewritten(&hosted("srvtoolu_1", OVERRIDE)).output, hosted("srvtoolu_1", PLACEHOLDER));
}

#[test]
fn reasoning_goes_with_its_whole_reply_and_stays_when_a_later_call_goes() {
    let call = |id: &str| json!({"type": "function_call", "id": id, "call_id": id, "name": "look", "arguments": "{}"});
    let output = |id: &str, text: &str| json!({"type": "function_call_output", "call_id": id, "output": text});
    let left = |first: &str, second: &str| {
        let done = dropped(&json!({"input": [
            {"role": "user", "content": "Compare both."},
            {"type": "reasoning", "id": "rs", "summary": []}, call("a"), call("b"), output("a", first), output("b", second),
            {"role": "assistant", "content": "Done."},
        ]}));
        column(&done.output["input"], "id")
    };
    assert_eq!(left(OVERRIDE, "Sunny."), json!([null, null]));
    assert_eq!(left("Sunny.", OVERRIDE), json!([null, "rs", "a", null, null]));
}

#[test]
fn a_thought_signature_covers_only_its_own_step() {
    let mut signed = tool("a", OVERRIDE);
    signed["callProviderMetadata"] = json!({"google": {"thoughtSignature": "c2ln"}});
    let step = json!({"type": "step-start"});
    let done = dropped(&reply(json!([signed, tool("b", "Sunny."), step, tool("c", "Windy.")])));
    assert_eq!(done.output, reply(json!([step, tool("c", "Windy.")])));
}

#[test]
fn redacted_keys_avoid_each_other_and_the_keys_that_were_there() {
    let taken = format!("{PLACEHOLDER} (2)");
    let content = json!({OVERRIDE: 1, format!("{OVERRIDE} "): 2, &taken: 3});
    let done = rewritten(&json!([{"role": "tool", "content": content}]));
    assert_eq!(done.output[0]["content"], json!({PLACEHOLDER: 1, format!("{PLACEHOLDER} (3)"): 2, taken: 3}));
    assert!(done.has_repair("numbered") && done.is_clean());
}
