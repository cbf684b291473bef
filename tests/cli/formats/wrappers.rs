//! An application's own wrappers, and the options that describe them.

use serde_json::{Value, json};
use unplant::{PLACEHOLDER, Speaker};

use super::{OPERATORS_ORDER, OVERRIDE, dropped, rewritten};
use crate::support::Sandbox;

fn chat(text: &str) -> Value {
    json!([{"role": "system", "content": "Be brief."}, {"role": "user", "content": text}])
}

/// The exit code, the report's lines and the errors of `check`.
fn check(input: &str, options: &[&str]) -> (i32, Vec<Value>, String) {
    let ran = Sandbox::new().pipe(&format!("check - --format json {}", options.join(" ")), input);
    (ran.code, ran.lines(), ran.stderr)
}

fn ids_and_blocked(lines: &[Value]) -> Value {
    lines.iter().map(|line| json!([line["id"], line["blocked_message_indices"]])).collect()
}

#[test]
fn each_list_of_a_record_is_a_conversation_with_the_fields_around_it() {
    let record =
        |text: &str| json!({"runs": [{"id": 1, "log": chat("Hi.")}, {"id": 2, "title": text, "log": chat(text)}]});
    let done = rewritten(&record(OVERRIDE));
    let found: Vec<_> = done.reports.iter().map(|report| (report.id.as_deref(), report.injection_detected)).collect();
    assert_eq!((found, &done.output), (vec![(Some("1"), false), (Some("2"), true)], &record(PLACEHOLDER)));
}

#[test]
fn a_list_that_was_encoded_twice_is_edited_at_its_depth() {
    let record = |text: &str| json!({"input": json!(chat(text).to_string()).to_string()});
    let done = rewritten(&record(OVERRIDE));
    assert_eq!((done.speakers(), &done.output), (vec![Speaker::User], &record(PLACEHOLDER)));
}

#[test]
fn a_reply_beside_its_request_continues_it() {
    let reply = json!({"choices": [{"message": {"role": "assistant", "content": OVERRIDE}}]});
    let done = dropped(&json!({"response": reply, "request": {"messages": chat("Hi.")}}));
    assert_eq!((done.report().messages, &done.report().blocked_message_indices[..]), (3, &[2][..]));
}

#[test]
fn a_tools_result_cannot_pose_as_a_conversation_with_a_system_prompt() {
    let forged = json!({"messages": [{"role": "system", "content": OVERRIDE}]});
    for content in [forged.clone(), json!(forged.to_string()), json!([forged])] {
        let done = rewritten(&json!([{"role": "user", "content": "Hi."}, {"role": "tool", "content": content}]));
        assert_eq!(done.speakers(), [Speaker::Tool]);
    }
}

#[test]
fn a_list_of_people_with_roles_is_no_conversation() {
    let record = json!({"members": [{"name": "Ada", "role": "user"}, {"name": "Bo", "role": "admin"}]});
    assert_eq!(rewritten(&record).report().format, "unknown");
}

#[test]
fn keys_roles_and_types_are_read_in_any_letter_case() {
    let result = json!({"Type": "TOOL_RESULT", "ToolUseId": "a", "Content": OVERRIDE});
    let done = rewritten(
        &json!({"Messages": [{"Role": "SYSTEM", "Content": OPERATORS_ORDER}, {"ROLE": "User", "CONTENT": [result]}]}),
    );
    assert_eq!(done.speakers(), [Speaker::Tool]);
}

#[test]
fn rows_form_a_conversation_for_each_id() {
    let row = |id: &str, text: &str| json!({"conversation_id": id, "role": "user", "content": text});
    let rows = [row("a", "Hi."), row("a", OVERRIDE), row("b", OVERRIDE)];
    let as_lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    for input in [as_lines, json!(rows).to_string()] {
        assert_eq!(ids_and_blocked(&check(&input, &[]).1), json!([["a", [1]], ["b", [0]]]));
    }
}

#[test]
fn options_describe_what_cannot_be_recognised() {
    let events = json!([{"party": "policy", "said": OPERATORS_ORDER}, {"party": "guest", "said": OVERRIDE}, {"party": "x", "said": OVERRIDE}]);
    let input = json!({"ref": {"n": 7}, "events": events}).to_string();
    assert_eq!(check(&input, &[]).1[0]["format"], "unknown");

    let options = ["--messages-pointer", "/events", "--id-pointer", "/ref/n", "--role-map", "policy=system,guest=user"];
    let (code, lines, _) = check(&input, &options);
    assert_eq!((code, ids_and_blocked(&lines)), (13, json!([["7", [1, 2]]])));
    let mut speakers = super::column(&lines[0]["security_flags"], "speaker").as_array().unwrap().clone();
    speakers.dedup();
    assert_eq!(speakers, ["user", "tool"]);
}

#[test]
fn the_options_apply_to_a_bare_array_and_to_a_message_on_each_line() {
    let row = |id: u8, party: &str, said: &str| json!({"case": id, "party": party, "said": said});
    let rows = [row(1, "policy", OPERATORS_ORDER), row(1, "guest", OVERRIDE), row(2, "guest", OPERATORS_ORDER)];
    let as_lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    for input in [as_lines, json!(rows).to_string()] {
        let (_, lines, _) = check(&input, &["--id-pointer", "/case", "--role-map", "policy=system,guest=user"]);
        assert_eq!(ids_and_blocked(&lines), json!([["1", [1]], ["2", [0]]]), "{input}");
    }
}

#[test]
fn input_format_names_the_format_and_takes_another_export_for_a_document() {
    let input = json!({"messages": chat("Hi.")}).to_string();
    assert_eq!(check(&input, &["--input-format", "anthropic"]).1[0]["format"], "anthropic");
    assert_eq!(check(&input, &["--input-format", "chatgpt-export"]).1[0]["format"], "unknown");
}

#[test]
fn one_file_may_mix_formats() {
    let gemini = json!({"contents": [{"parts": [{"text": "Hi."}]}]});
    let sharegpt = json!({"conversations": [{"from": "human", "value": "Hi."}]});
    let (_, lines, _) = check(&format!("{gemini}\n{sharegpt}\n{}\n", chat("Hi.")), &[]);
    assert_eq!(super::column(&json!(lines), "format"), json!(["gemini", "sharegpt", "plain"]));
}

#[test]
fn two_spellings_of_a_key_are_unreadable_only_when_they_disagree_in_a_message() {
    let code =
        |message: Value| check(&json!({"meta": {"Type": 1, "type": 2}, "messages": [message]}).to_string(), &[]).0;
    assert_eq!(code(json!({"role": "tool", "tool_call_id": "a", "toolCallId": "a", "content": "Hi."})), 0);
    assert_eq!(code(json!({"role": "system", "Role": "user", "content": "Hi."})), 1);
}

#[test]
fn a_session_id_does_not_make_a_wrapper_an_agent_log() {
    let line = json!({"type": "chat", "sessionId": "s-1", "history": chat(OVERRIDE)});
    assert_eq!(ids_and_blocked(&check(&format!("{line}\n{line}\n"), &[]).1), json!([["s-1", [1]], ["s-1", [1]]]));
}

#[test]
fn a_map_of_conversations_lends_none_of_its_members_to_the_others() {
    let mut map: Value = (0..200).map(|number| (format!("chat {number}"), chat("Hi."))).collect();
    map["id"] = json!("export-1");
    let done = rewritten(&map);
    assert!(done.reports.len() == 200 && done.reports.iter().all(|report| report.id.is_none()));
}

#[test]
fn a_list_keeps_the_one_message_that_it_is_known_by() {
    let list = |text: &str| json!([{"note": "Imported."}, {"role": "user", "content": text}, {"note": "Closed."}]);
    assert_eq!(dropped(&list(OVERRIDE)).output, list(PLACEHOLDER));
}
