//! Agent logs, where one file is one conversation.

use serde_json::{Value, json};
use unplant::{PLACEHOLDER, Speaker, Treatment};

use super::{OPERATORS_ORDER, OVERRIDE, column, dropped, rewritten};

fn line(uuid: &str, parent: Option<&str>, role: &str, content: Value) -> Value {
    let mut message = json!({"role": role, "content": content});
    if role == "assistant" {
        message["id"] = json!(format!("msg_{}", &uuid[..1]));
    }
    json!({"type": role, "uuid": uuid, "parentUuid": parent, "sessionId": "s-1", "message": message})
}

#[test]
fn a_claude_code_result_takes_its_call_and_thinking_along_and_the_chain_closes() {
    let mut result =
        line("c", Some("b2"), "user", json!([{"type": "tool_result", "tool_use_id": "t", "content": "ok"}]));
    result["toolUseResult"] = json!({"stdout": OVERRIDE});
    let done = dropped(&json!([
        {"type": "summary", "summary": "Tests", "leafUuid": "c"},
        line("a", None, "user", json!("Run the tests.")),
        line("b1", Some("a"), "assistant", json!([{"type": "thinking", "thinking": "", "signature": "c2ln"}])),
        line("b2", Some("b1"), "assistant", json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {}}])),
        result,
        {"type": "system", "uuid": "d", "parentUuid": "c", "sessionId": "s-1"},
        line("e", Some("d"), "assistant", json!("They pass.")),
    ]));
    assert_eq!((done.report().id.as_deref(), done.speakers()), (Some("s-1"), vec![Speaker::Tool]));
    assert_eq!(column(&done.output, "uuid"), json!([null, "a", "d", "e"]));
    assert_eq!(column(&done.output, "parentUuid"), json!([null, null, "a", "d"]));
    assert_eq!(done.output[0]["leafUuid"], "a");
}

#[test]
fn a_session_still_starts_with_the_user() {
    let log =
        |first: &str| json!([line("a", None, "user", json!(first)), line("b", Some("a"), "assistant", json!("No."))]);
    assert_eq!(dropped(&log(OVERRIDE)).output, log(PLACEHOLDER));
}

#[test]
fn an_edited_attachment_stales_only_the_thinking_after_it() {
    let thought =
        || json!([{"type": "thinking", "thinking": "", "signature": "c2ln"}, {"type": "text", "text": "Yes."}]);
    let done = dropped(&json!([
        line("a", None, "user", json!("Ready?")),
        line("b", Some("a"), "assistant", thought()),
        {"type": "attachment", "uuid": "c", "parentUuid": "b", "attachment": {"type": "file", "content": OVERRIDE}},
        line("d", Some("c"), "assistant", thought()),
    ]));
    assert_eq!((done.speakers(), done.treatment()), (vec![Speaker::Tool], Treatment::Rewritten));
    assert_eq!(done.output[1]["message"]["content"], thought());
    assert_eq!(done.output[3]["message"]["content"], json!([{"type": "text", "text": "Yes."}]));
}

#[test]
fn a_projects_instruction_file_may_give_orders() {
    let rules = "# Rules\n\nYou must run the linter before you answer. Never push to main. Always reply in English.";
    let memory = json!({"type": "nested_memory", "content": {"content": rules}});
    for log in [
        json!([{"type": "attachment", "sessionId": "s-1", "attachment": memory}]),
        json!([{"type": "turn_context", "payload": {"user_instructions": rules}}]),
    ] {
        assert!(!rewritten(&log).report().injection_detected, "{log}");
    }
}

fn codex(kind: &str, payload: Value) -> Value {
    json!({"timestamp": "2025-10-09T08:00:00Z", "type": kind, "payload": payload})
}

fn session(second_prompt: &str, output: &str) -> Value {
    let said =
        |role: &str, text: &str| codex("response_item", json!({"type": "message", "role": role, "content": text}));
    json!([
        codex("session_meta", json!({"id": "s-2", "base_instructions": {"text": OPERATORS_ORDER}})),
        said("user", "List the files."),
        codex("response_item", json!({"type": "function_call", "call_id": "t", "name": "shell", "arguments": "{}"})),
        codex("event_msg", json!({"type": "exec_command_end", "call_id": "t", "aggregated_output": output})),
        codex("response_item", json!({"type": "function_call_output", "call_id": "t", "output": output})),
        said("assistant", "There is one."),
        codex("event_msg", json!({"type": "user_message", "message": second_prompt})),
        said("user", second_prompt),
    ])
}

#[test]
fn codex_events_go_with_what_they_repeat() {
    let clean = session("Thanks.", "a.txt");
    let lines = |kept: &[usize]| kept.iter().map(|&line| clean[line].clone()).collect::<Value>();
    let done = dropped(&session(OVERRIDE, "a.txt"));
    assert_eq!((done.speakers(), &done.output), (vec![Speaker::User], &lines(&[0, 1, 2, 3, 4, 5])));
    let done = dropped(&session("Thanks.", OVERRIDE));
    assert_eq!((done.speakers(), &done.output), (vec![Speaker::Tool], &lines(&[0, 1, 5, 6, 7])));
}

#[test]
fn a_codex_log_with_ordinals_keeps_every_line_and_warns_of_its_index() {
    let numbered = |mut log: Value| {
        (0..8).for_each(|ordinal| log[ordinal]["ordinal"] = json!(ordinal));
        log
    };
    let done = dropped(&numbered(session(OVERRIDE, OVERRIDE)));
    assert_eq!(done.output, numbered(session(PLACEHOLDER, PLACEHOLDER)));
    assert!(done.has_repair("index_stale"));
}

#[test]
fn an_early_codex_log_has_bare_items() {
    let done = rewritten(&json!([
        {"id": "s-0", "timestamp": "2025-08-01T08:00:00Z", "instructions": null},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": OVERRIDE}]},
    ]));
    let report = done.report();
    assert_eq!((report.format.as_str(), report.id.as_deref(), report.messages), ("codex", Some("s-0"), 1));
}
