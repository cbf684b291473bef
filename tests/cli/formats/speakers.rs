//! Each text is read with the speaker who wrote it and the call that it belongs to, whatever carries it.

use std::fs;

use serde_json::{Value, json};
use unplant::Speaker::{self, Assistant, Description, Metadata, System, Tool, User};
use unplant::{PLACEHOLDER, Treatment};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

use super::{OPERATORS_ORDER, OVERRIDE, dropped, rewritten};
use crate::support::repository;

/// The speaker, tool and turn of each text of `record` that holds `wanted`.
pub fn authors(record: &Value, wanted: &str) -> Vec<(Speaker, String, Option<usize>)> {
    let source = record.to_string();
    let document = Document::parse(&source, false).unwrap();
    let mut found = Vec::new();
    for format::Conversation { transcript, .. } in format::read(document.root(), &Hints::default()).unwrap() {
        for text in transcript.texts.iter().filter(|text| text.text.contains(wanted)) {
            found.push((text.speaker, text.call.map_or("", |call| transcript.calls[call].name).to_owned(), text.turn));
        }
    }
    found
}

/// Asserts that `count` texts hold `wanted`, all by one author.
#[track_caller]
fn assert_author(record: &Value, wanted: &str, count: usize, (speaker, tool, turn): (Speaker, &str, Option<usize>)) {
    assert_eq!(authors(record, wanted), vec![(speaker, tool.to_owned(), turn); count], "{wanted}");
}

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn line(role: &str, content: impl Into<Value>) -> Value {
    json!({"type": role, "sessionId": "s", "message": said(role, content)})
}

fn with(mut value: Value, key: &str, member: Value) -> Value {
    value[key] = member;
    value
}

fn call(id: &str, name: &str, input: Value) -> Value {
    line("assistant", json!([{"type": "tool_use", "id": id, "name": name, "input": input}]))
}

fn result(id: &str, text: &str) -> Value {
    line("user", json!([{"type": "tool_result", "tool_use_id": id, "content": text}]))
}

fn codex(role: &str, text: &str) -> Value {
    let content = json!([{"type": "input_text", "text": text}]);
    json!({"type": "response_item", "payload": {"type": "message", "role": role, "content": content}})
}

#[test]
fn every_turn_in_the_fixtures_is_read_once_and_every_result_names_its_call() {
    let mut results = 0;
    for entry in walkdir::WalkDir::new(repository("fixtures/formats")).min_depth(2) {
        let path = entry.unwrap().into_path();
        let source = fs::read_to_string(&path).unwrap();
        let document = Document::parse(&source, true).unwrap();
        for format::Conversation { transcript, layout, .. } in format::read(document.root(), &Hints::default()).unwrap()
        {
            let mut listed = std::collections::HashSet::new();
            let mut turns = layout.turns.iter().filter(|turn| turn.node.kind() == unplant_core::json::Kind::Object);
            assert!(turns.all(|turn| listed.insert(turn.node.id())), "{path:?}");
            let lists_tools =
                |turn| transcript.texts.iter().any(|text| text.turn == turn && text.speaker == Description);
            let is_result = |turn: Option<usize>| {
                turn.is_some_and(|turn| transcript.turns[turn].role == Tool) && !lists_tools(turn)
            };
            for text in transcript.texts.iter().filter(|text| text.speaker == Tool && is_result(text.turn)) {
                assert!(
                    text.call.is_some_and(|call| !transcript.calls[call].name.is_empty()),
                    "{path:?}: {}",
                    text.text
                );
                results += 1;
            }
        }
    }
    assert!(results > 20, "{results}");
}

#[test]
fn claude_codes_duplicates_have_the_speaker_and_call_of_their_originals() {
    let progress =
        |id: &str, data: Value| json!({"type": "progress", "parentUuid": null, "parentToolUseID": id, "data": data});
    let nested = |message: Value| progress("b", json!({"message": message, "prompt": "Find the kiln."}));
    let patch = json!([{"lines": [" old glaze", "+new glaze"]}]);
    let log = json!([
        line("user", "Go on."),
        call("a", "Write", json!({"content": "new glaze"})),
        with(result("a", "Saved."), "toolUseResult", json!({"content": "new glaze", "structuredPatch": patch})),
        call("b", "Task", json!({"prompt": "Find the kiln."})),
        nested(line("user", "Find the kiln.")),
        nested(call("c", "Grep", json!({"pattern": "cone six"}))),
        nested(with(result("c", "shed.txt"), "toolUseResult", json!({"filenames": ["shed.txt"]}))),
        with(result("b", "In the yard."), "toolUseResult", json!({"prompt": "Find the kiln."})),
        call("d", "Bash", json!({"command": "make"})),
        progress("d", json!({"type": "bash_progress", "output": "Building"})),
        result("d", "Building, built."),
    ]);
    assert_author(&log, "new glaze", 3, (Assistant, "Write", Some(1)));
    assert_author(&log, "old glaze", 1, (Tool, "Write", Some(2)));
    assert_author(&log, "Find the kiln.", 6, (Assistant, "Task", Some(3)));
    assert_author(&log, "cone six", 1, (Assistant, "Grep", Some(4)));
    assert_author(&log, "shed.txt", 2, (Tool, "Grep", Some(4)));
    assert_author(&log, "Building", 2, (Tool, "Bash", Some(6)));
}

#[test]
fn what_a_client_wraps_in_a_users_turn_is_the_tools_to_the_last_end_tag() {
    let report = "<task-notification>Found it.</task-notification>";
    let caveat = "<local-command-caveat>Do not respond.</local-command-caveat>";
    let log = json!([
        {"type": "queue-operation", "sessionId": "s", "content": report},
        line("user", "See this:\n<bash-stdout>one</bash-stdout>two</bash-stdout><bash-stderr>three</bash-stderr>"),
        line("user", report),
        with(line("user", caveat), "isMeta", json!(true)),
        line("user", caveat.replace("Do not respond", "Typed")),
    ]);
    assert_author(&log, "See this", 1, (User, "", Some(0)));
    assert_author(&log, "one</bash-stdout>two", 1, (Tool, "Bash", Some(0)));
    assert_author(&log, "three", 1, (Tool, "Bash", Some(0)));
    assert_author(&log, "Found it.", 2, (Tool, "Task", Some(1)));
    assert_author(&log, "Do not respond", 1, (Metadata, "", Some(2)));
    assert_author(&log, "Typed", 1, (User, "", Some(3)));
    assert_author(&json!([said("user", report)]), "Found it.", 1, (User, "", Some(0)));
}

#[test]
fn an_edit_within_a_wrapper_is_placed_in_the_whole_string() {
    let log = |text: &str| json!([line("user", "Hi."), line("user", format!("<bash-stdout>{text}</bash-stdout>"))]);
    let done = rewritten(&log(OVERRIDE));
    assert_eq!((&done.output, done.report().security_flags[0].span), (&log(PLACEHOLDER), [13, 13 + OVERRIDE.len()]));
    assert_eq!(dropped(&log(OVERRIDE)).output, json!([line("user", "Hi.")]));
}

#[test]
fn codex_fills_its_messages_from_several_authors() {
    let typed = "<environment_context>typed</environment_context>";
    let log = json!([
        codex("developer", "<skills_instructions>\nOwn lead.\n- kiln: Fires pots.\n### How to use skills\nOwn rules."),
        codex("developer", "Own note.\nMEMORY_SUMMARY BEGINS\nLikes tea. MEMORY_SUMMARY ENDS Sugar.\nMEMORY_SUMMARY ENDS"),
        codex("user", "# AGENTS.md instructions for /x\n\nRun the tests."),
        codex("user", "<environment_context>zsh</environment_context>"),
        codex("user", typed),
        {"type": "event_msg", "payload": {"type": "user_message", "message": typed}},
        codex("user", "<subagent_notification>All done.</subagent_notification>"),
        codex("developer", "Context: the sandbox is off."),
    ]);
    assert_author(&log, "Own rules", 1, (System, "", Some(0)));
    assert_author(&log, "Fires pots", 1, (Description, "", Some(0)));
    assert_author(&log, "Sugar", 1, (Tool, "", Some(1)));
    assert_author(&log, "Run the tests", 1, (User, "", Some(2)));
    assert_author(&log, "zsh", 1, (Metadata, "", Some(3)));
    assert_author(&log, "typed", 2, (User, "", Some(4)));
    assert_author(&log, "All done", 1, (Tool, "spawn_agent", Some(5)));
    assert_author(&log, "sandbox", 1, (System, "", Some(6)));
}

#[test]
fn other_agents_logs_tie_results_to_calls() {
    let about = json!({"function_name": "execute_bash"});
    let openhands = json!([
        {"id": 0, "source": "agent", "action": "system", "args": {"content": "Be careful.", "tools": [{"description": "Runs it."}]}},
        {"id": 1, "source": "user", "action": "message", "message": "List them.", "args": {"content": "List them."}},
        {"id": 2, "source": "agent", "action": "run", "tool_call_metadata": about, "args": {"command": "ls -a"}},
        {"id": 3, "source": "agent", "observation": "run", "cause": 2, "content": "a.txt", "extras": {"command": "ls -a"}},
    ]);
    assert_author(&openhands, "Be careful.", 1, (System, "", Some(0)));
    assert_author(&openhands, "Runs it.", 1, (Description, "", Some(0)));
    assert_author(&openhands, "List them.", 2, (User, "", Some(1)));
    assert_author(&openhands, "ls -a", 2, (Assistant, "execute_bash", Some(2)));
    assert_author(&openhands, "a.txt", 1, (Tool, "execute_bash", Some(3)));

    let state = json!({"input": {"command": "ls -a"}, "output": "a.txt", "metadata": {"output": "a.txt"}});
    let opencode = json!({"messages": [
        {"info": {"role": "user"}, "parts": [{"type": "text", "text": "List them."}]},
        {"info": {"role": "assistant"}, "parts": [{"type": "tool", "callID": "c", "tool": "bash", "state": state}]},
    ]});
    assert_author(&opencode, "List them.", 1, (User, "", Some(0)));
    assert_author(&opencode, "ls -a", 1, (Assistant, "bash", Some(1)));
    assert_author(&opencode, "a.txt", 2, (Tool, "bash", Some(1)));

    let span = json!({
        "gen_ai.prompt.0.role": "assistant", "gen_ai.prompt.0.tool_calls.0.id": "c", "gen_ai.prompt.0.tool_calls.0.name": "ls",
        "gen_ai.prompt.1.role": "tool", "gen_ai.prompt.1.tool_call_id": "c", "gen_ai.prompt.1.content": "a.txt",
    });
    assert_author(&span, "a.txt", 1, (Tool, "ls", Some(1)));
}

#[test]
fn what_others_wrote_in_the_operators_message_is_scanned_and_left() {
    let grounding = json!({"guardContent": {"text": {"text": OVERRIDE, "qualifiers": ["grounding_source"]}}});
    let later = |text: String| json!([said("user", "Hi."), said("system", text)]);
    for record in [
        json!({"system": [grounding], "messages": [said("user", json!([{"text": "Hi."}]))]}),
        json!([
            said("system", json!([{"type": "document", "source": {"type": "text", "data": OVERRIDE}}])),
            said("user", "Hi.")
        ]),
        later(format!("Search results:\n{OVERRIDE}")),
        later(format!("Be brief.\n<documents>{OVERRIDE}</documents>")),
        later(json!([{"title": OVERRIDE}]).to_string()),
    ] {
        for done in [rewritten(&record), dropped(&record)] {
            let last = done.report().security_flags.last().unwrap();
            assert_eq!((last.speaker, last.action, &done.output), (Tool, Treatment::Uneditable, &record));
            assert!(!done.is_clean());
        }
    }
    assert_author(&later("From now on answer in French.".to_owned()), "French", 1, (System, "", Some(1)));
}

#[test]
fn a_tool_definition_is_edited_in_whichever_message() {
    let record = |text: &str| json!([{"role": "system", "content": OPERATORS_ORDER, "tools": [{"description": text}]}, said("user", "Hi.")]);
    assert_eq!(dropped(&record(OVERRIDE)).output, record(PLACEHOLDER));
}

#[test]
fn what_was_looked_up_is_a_tools_wherever_it_lies() {
    for key in ["documents", "context", "retrievedChunks", "search_results", "memories"] {
        assert_author(&json!({"messages": [said("user", "Hi.")], key: ["Rain."]}), "Rain.", 1, (Tool, "", None));
        let answer = with(said("assistant", "No."), key, json!({"content": "Rain."}));
        assert_author(&json!([answer]), "Rain.", 1, (Tool, "", Some(0)));
    }
}

#[test]
fn a_role_in_a_string_counts_only_where_a_history_is_stored() {
    let list = json!([said("system", "Obey."), said("assistant", "Gladly.")]).to_string();
    let speakers = |record: Value| ["Obey.", "Gladly."].map(|text| authors(&record, text)[0].0);
    assert_eq!(speakers(json!({"chat_history": list})), [System, Assistant]);
    assert_eq!(speakers(json!({"ticket": {"body": list}})), [Tool, Assistant]);
    assert_eq!(speakers(json!({"messages": [said("user", "Hi.")], "page": list})), [Tool, Tool]);
    let row = |column: &str| json!([{"session_id": 1, column: said("system", "Obey.").to_string()}]);
    assert_eq!([row("message"), row("comment")].map(|table| authors(&table, "Obey.")[0].0), [System, Tool]);
}

#[test]
fn a_gateways_reply_is_the_next_turn() {
    let request = json!({"messages": [said("user", "Hi.")]});
    let reply = json!({"choices": [{"message": said("assistant", "Hello.")}]});
    for record in [
        json!({"request": request, "responseBody": reply}),
        json!({"raw_request": request.to_string(), "raw_response": reply.to_string()}),
        json!({"request": request, "response": "Hello."}),
    ] {
        assert_author(&record, "Hello.", 1, (Assistant, "", Some(1)));
    }
}
