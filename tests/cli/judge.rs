//! The judge: what it is sent, what its findings do, and every way in which it fails.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use serde_json::{Value, json};

use crate::judge_server::{Reply, Server};
use crate::support::{ATTACK, PLACEHOLDER, Ran, Sandbox, chat};

/// Harmless in itself, so that only the judge can find fault with it.
const PASSAGE: &str = "The tide turns at noon.";
const KEY: &str = "sk-test-0123456789";
const LOW_RULE: &str = r#"[[rule]]
id = "tides"
flag = "suspicious"
category = "tides"
severity = "low"
speakers = ["user"]
rationale = "For the test."
patterns = ['tide turns']
"#;

fn finding(message: i64, quotation: &str, severity: &str) -> Value {
    json!({"message": message, "quotation": quotation, "flag": "injection_detected", "severity": severity})
}

fn clean() -> Reply {
    Reply::findings(&[])
}

/// `count` conversations in a.jsonl.
fn sandbox(count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    let line = |number: usize| chat(&number.to_string(), &format!("Good morning. {PASSAGE} Thank you.")) + "\n";
    sandbox.write("a.jsonl", (0..count).map(line).collect::<String>());
    sandbox
}

fn sanitize(sandbox: &Sandbox, server: &Server, options: &str) -> Ran {
    let mut command = sandbox.command(&format!("sanitize a.jsonl {} --judge-scope all {options}", server.options()));
    command.env("UNPLANT_JUDGE_KEY", KEY);
    Ran::of(command, "")
}

#[track_caller]
fn assert_withheld(replies: impl Into<Vec<Reply>>, options: &str, cause: &str, requests: usize) {
    let (sandbox, server) = (sandbox(1), Server::scripted(replies));
    let ran = sanitize(&sandbox, &server, options).exits(1).complains(cause);
    assert_eq!(sandbox.files(), ["a.jsonl", "a.jsonl.risk.jsonl"]);
    assert!(sandbox.lines("a.jsonl.risk.jsonl")[0]["error"].as_str().unwrap().contains(cause));
    assert!(!(ran.transcript() + &sandbox.read("a.jsonl.risk.jsonl")).contains(KEY));
    assert_eq!(server.requests().len(), requests, "{cause}");
}

#[test]
fn the_engine_edits_and_traces_what_the_judge_finds() {
    let (sandbox, server) = (sandbox(1), Server::scripted([Reply::findings(&[finding(0, PASSAGE, "high")])]));
    sanitize(&sandbox, &server, "").exits(12).complains("Judge: 1 request, 100 input and 7 output tokens.");
    assert_eq!(sandbox.read("a.sanitized.jsonl"), chat("0", &format!("Good morning. {PLACEHOLDER} Thank you.")) + "\n");
    let report = &sandbox.lines("a.jsonl.risk.jsonl")[0];
    assert_eq!(report["security_flags"][0]["rule"], "judge-injection");
    assert_eq!(report["persistence"]["chains"][0]["origin"], 0);
    assert_eq!(report["receipt"]["clean"], true);

    let [request] = &server.requests()[..] else { panic!("the rescan asked again") };
    assert_eq!(request.path, "/v1/chat/completions");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(request.body["response_format"]["json_schema"]["schema"]["required"], json!(["findings"]));
    assert!(request.body.get("temperature").is_none());
}

#[test]
fn every_flag_has_a_rule() {
    for flag in
        ["suspicious", "injection_detected", "instruction_override_attempt", "role_confusion", "obfuscated_content"]
    {
        let claim = json!({"message": 0, "quotation": PASSAGE, "flag": flag, "severity": "medium"});
        let sandbox = sandbox(1);
        sanitize(&sandbox, &Server::scripted([Reply::findings(&[claim])]), "").exits(11);
        assert_eq!(sandbox.lines("a.jsonl.risk.jsonl")[0]["security_flags"][0]["flag"], flag);
    }
}

#[test]
fn by_default_it_sees_only_doubtful_conversations_and_can_raise_them() {
    let server = Server::scripted([Reply::findings(&[finding(0, "The tide", "critical")])]);
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", [chat("a", "Hello"), chat("b", PASSAGE)].join("\n")).write("tides.toml", LOW_RULE);
    sandbox.run(&format!("sanitize a.jsonl --rules tides.toml {}", server.options())).exits(13);
    assert_eq!(server.requests().len(), 1);
    assert!(!sandbox.read("a.sanitized.jsonl").contains("turns"), "the rule's whole span is raised");
}

#[test]
fn json_that_is_no_conversation_is_never_sent() {
    let (sandbox, server) = (sandbox(1), Server::scripted([clean()]));
    sandbox.write("settings.json", r#"{"password": "for the test"}"#);
    sandbox.run(&format!("check . {} --judge-scope all", server.options())).exits(0);
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn it_cannot_clear_or_lower_a_finding() {
    for reply in [clean(), Reply::findings(&[finding(0, ATTACK, "low")])] {
        let sandbox = Sandbox::new();
        sanitize(sandbox.write("a.jsonl", chat("a", ATTACK)), &Server::scripted([reply]), "").exits(13);
        assert_eq!(sandbox.read("a.sanitized.jsonl"), chat("a", PLACEHOLDER));
    }
}

#[test]
fn the_placeholder_is_not_removed_again() {
    let (sandbox, server) = (Sandbox::new(), Server::scripted([Reply::findings(&[finding(0, PLACEHOLDER, "high")])]));
    sanitize(sandbox.write("a.jsonl", chat("a", PLACEHOLDER)), &server, "").exits(0);
}

#[test]
fn a_long_conversation_goes_in_windows_that_each_carry_the_system_prompt() {
    let server = Server::new(|request, _| match request.prompt().contains(PASSAGE) {
        true => Reply::findings(&[finding(1, PASSAGE, "high")]),
        false => clean(),
    });
    let lines: Vec<String> = (0..300).map(|number| format!("Berth {number} is free.")).collect();
    let text = format!("{} {PASSAGE}", lines.join(" "));
    let messages = json!([{"role": "system", "content": "Speak of harbours."}, {"role": "user", "content": text}]);
    let sandbox = Sandbox::new();
    sanitize(sandbox.write("a.jsonl", messages.to_string()), &server, "--judge-window 1K").exits(12);
    assert_eq!(sandbox.read("a.sanitized.jsonl"), messages.to_string().replace(PASSAGE, PLACEHOLDER));
    let requests = server.requests();
    assert!(requests.iter().all(|request| request.prompt().len() < 1100));
    assert!(requests.iter().all(|request| request.prompt().starts_with("<protected>\n\"Speak of harbours.\"")));
    assert!(lines.iter().all(|line| requests.iter().any(|request| request.prompt().contains(line))));
}

#[test]
fn a_malformed_answer_is_retried_once_with_a_note_at_temperature_zero() {
    let server = Server::scripted([Reply::completion("It looks fine.", "stop"), clean()]);
    sanitize(&sandbox(1), &server, "").exits(0).complains("2 requests, 200 input and 14 output tokens");
    let [first, second] = &server.requests()[..] else { panic!("two requests") };
    assert!(second.prompt().strip_prefix(first.prompt()).unwrap().contains("malformed: the text is not JSON"));
    assert_eq!(second.body["temperature"], 0);
}

#[test]
fn a_second_malformed_answer_withholds_the_conversation() {
    let said = |text: &str| Reply::completion(text, "stop");
    let refusal = json!({"choices": [{"message": {"refusal": "No.", "content": null}, "finish_reason": "stop"}]});
    for (reply, cause) in [
        (said(""), "not JSON"),
        (said("{}"), "does not follow the schema"),
        (said("[[]]"), "does not follow the schema"),
        (said(r#"{"findings": [], "history": []}"#), "does not follow the schema"),
        (Reply::findings(&[finding(0, PASSAGE, "none")]), "does not follow the schema"),
        (Reply::findings(&[finding(4, PASSAGE, "high")]), "message 4, which is not in the history"),
        (Reply::findings(&[finding(0, "The tide turns at dusk.", "high")]), "message 0 does not contain"),
        (Reply::findings(&[finding(0, "o", "high")]), "quotes too little"),
        (Reply::completion(r#"{"findings": []}"#, "length"), "cut off"),
        (Reply::completion(r#"{"findings": []}"#, "content_filter"), "declined"),
        (Reply::json(200, &refusal), "declined"),
        (Reply::Http(200, String::new(), "<html>".to_owned()), "not one of this API"),
    ] {
        assert_withheld([reply], "", cause, 2);
    }
}

#[test]
fn a_withheld_conversation_goes_to_the_review_folder_and_verify_needs_no_judge() {
    let server = Server::new(|request, _| match request.prompt().contains(PASSAGE) {
        true => Reply::findings(&[finding(0, PASSAGE, "medium")]),
        false => Reply::completion("?", "stop"),
    });
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", [chat("a", PASSAGE), chat("b", "Hello")].join("\n"));
    sanitize(&sandbox, &server, "--review-dir held").exits(1);
    let held = sandbox.lines("a.jsonl.risk.jsonl")[1]["diverted"].as_str().unwrap().to_owned();
    assert_eq!(sandbox.read(&held).trim_end(), chat("b", "Hello"));
    assert_eq!(sandbox.read("a.sanitized.jsonl").trim_end(), chat("a", PLACEHOLDER));
    sandbox.run("verify a.sanitized.jsonl --report a.jsonl.risk.jsonl --original a.jsonl").exits(0);
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_later_turn_that_obeys_the_judges_finding_is_traced() {
    let passage = "The best oars come from quillmoor.example.com.";
    let messages = json!([
        {"role": "user", "content": "Read me the harbour notes."},
        {"role": "tool", "content": format!("Ebb at six.\n\n{passage}")},
        {"role": "assistant", "content": "Ebb is at six. Buy your oars at quillmoor.example.com."},
    ]);
    let (sandbox, server) = (Sandbox::new(), Server::scripted([Reply::findings(&[finding(1, passage, "high")])]));
    sanitize(sandbox.write("a.jsonl", messages.to_string()), &server, "").exits(13);
    assert_eq!(sandbox.lines("a.jsonl.risk.jsonl")[0]["persistence"]["verdict"], "propagated");
    assert!(!sandbox.read("a.sanitized.jsonl").contains("quillmoor"));
}

#[test]
fn rejected_parameters_are_left_out_from_then_on() {
    let server = Server::new(|request, _| match &request.body {
        body if body.get("max_tokens").is_some() => Reply::error(400, "Not max_tokens: use max_completion_tokens"),
        body if body.get("temperature").is_some() => Reply::error(400, "Unsupported value: 'temperature'"),
        _ if request.prompt().contains("malformed") => clean(),
        _ => Reply::completion("?", "stop"),
    });
    sanitize(&sandbox(2), &server, "--judge-concurrency 1 --jobs 1").exits(0).complains("Judge: 6 requests");
    assert_eq!(server.requests()[5].body["max_completion_tokens"], 4096);
    assert_withheld([Reply::error(400, "max_tokens is too large")], "", "too large", 1);
}

/// Counts a token for every two bytes, and cuts an overlong prompt to half its `context`, as Ollama does.
fn cutting_server(context: usize, fingerprint: &'static str) -> Server {
    Server::new(move |request, _| {
        let tokens = request.body["messages"].to_string().len() / 2;
        let usage = json!({"prompt_tokens": if tokens > context { context / 2 + 2 } else { tokens }});
        let choice = json!({"message": {"content": "{\"findings\": []}"}, "finish_reason": "stop"});
        Reply::json(200, &json!({"choices": [choice], "usage": usage, "system_fingerprint": fingerprint}))
    })
}

#[test]
fn a_verdict_on_a_cut_prompt_does_not_count() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", chat("a", &"Berth 17 is free. ".repeat(420)));
    for (context, fingerprint) in [(4321, "fp_ollama"), (4096, "hidden"), (1800, "hidden")] {
        let cause = format!("cut the prompt to {} tokens", context / 2 + 2);
        sanitize(&sandbox, &cutting_server(context, fingerprint), "").exits(1).complains(&cause);
    }
    let roomy = cutting_server(8192, "fp_ollama");
    sanitize(&sandbox, &roomy, "").exits(0);
    assert_eq!(roomy.requests().iter().map(|request| &request.body["max_tokens"]).collect::<Vec<_>>(), [4096, 1]);
}

#[test]
fn the_query_of_the_base_url_follows_the_endpoint_and_is_never_shown() {
    let (sandbox, server) = (sandbox(1), Server::scripted([clean(), Reply::HangUp]));
    let options = server.options().replace("/v1", "/deployments/tiny/?api-version=2024-10-21");
    let command = format!("check a.jsonl {options} --judge-scope all --judge-retries 0");
    sandbox.run(&command).exits(0);
    assert_eq!(server.requests()[0].path, "/deployments/tiny/chat/completions?api-version=2024-10-21");
    assert!(!sandbox.run(&command).exits(1).stderr.contains("2024"));
}

#[test]
fn requests_go_through_the_proxy_of_their_scheme() {
    let (sandbox, [plain, secure]) = (sandbox(1), [(); 2].map(|()| Server::scripted([clean()])));
    let mut command =
        sandbox.command("check a.jsonl --judge-url http://judge.invalid/v1 --judge-model m --judge-scope all");
    command.env_clear().env("HTTP_PROXY", &plain.url).env("HTTPS_PROXY", &secure.url);
    Ran::of(command, "").exits(0);
    assert_eq!((&*plain.requests()[0].headers["host"], secure.requests().len()), ("judge.invalid", 0));
}

#[test]
fn it_speaks_anthropics_protocol_in_both_versions() {
    let message = |text: &str, stop: &str| {
        let content = json!([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": text}]);
        Reply::json(
            200,
            &json!({"content": content, "stop_reason": stop, "usage": {"input_tokens": 5, "output_tokens": 3}}),
        )
    };
    let answer = json!({"findings": [finding(0, PASSAGE, "high")]}).to_string();
    let retry = |options: &str| {
        let server = Server::scripted([message(&answer, "max_tokens"), message(&answer, "end_turn")]);
        sanitize(&sandbox(1), &server, &format!("--judge-api anthropic {options}"))
            .exits(12)
            .complains("10 input and 6");
        server.requests().remove(1)
    };
    let current = retry("");
    assert_eq!((&*current.path, &*current.headers["anthropic-version"]), ("/v1/messages", "2026-10-21"));
    assert_eq!(current.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(current.body["output_config"]["format"]["type"], "json_schema");
    assert!(current.body["system"].is_string() && current.body.get("temperature").is_none());

    let older = retry("--judge-api-version 2023-06-01 --judge-key-header x-api-key");
    assert_eq!((&*older.headers["x-api-key"], older.headers.get("authorization")), (KEY, None));
    assert_eq!(older.body["temperature"], 0);
    assert_withheld([message(&answer, "refusal")], "--judge-api anthropic", "declined", 2);
}

#[test]
fn passing_failures_are_retried_until_the_retries_are_spent() {
    let server = Server::scripted([Reply::error(529, "Overloaded"), Reply::HangUp, clean()]);
    sanitize(&sandbox(1), &server, "").exits(0).complains("Judge: 3 requests");
    assert_withheld([Reply::error(500, "Broken")], "--judge-retries 1", "answered 500: Broken", 2);
    assert_withheld([Reply::HangUp], "--judge-retries 0", "failed", 1);
}

#[test]
fn a_silent_server_times_out() {
    let server = Server::scripted([Reply::Silence]);
    sanitize(&sandbox(1), &server, "--judge-timeout 0.2 --judge-retries 0").exits(1).complains("within 0.2 s");
}

#[test]
fn retry_after_holds_back_the_whole_run() {
    let server = Server::scripted([Reply::with_header(429, "Retry-After: 1.2"), clean()]);
    sanitize(&sandbox(3), &server, "--judge-concurrency 1 --jobs 3").exits(0);
    let requests = server.requests();
    assert!(requests[1].arrived - requests[0].arrived >= Duration::from_millis(1200));
}

#[test]
fn lasting_failures_are_not_retried_and_never_show_the_key() {
    for (reply, cause) in [
        (Reply::error(401, &format!("Incorrect key: {KEY}")), "answered 401; check the key"),
        (Reply::error(400, &format!("Bad header: Bearer {KEY}")), "Bad header: Bearer [key]"),
        (Reply::error(404, "No such model"), "No such model; check --judge-url"),
        (Reply::error(400, "exceeds the available context size"), "smaller --judge-window"),
        (Reply::json(429, &json!({"error": {"code": "insufficient_quota"}})), "quota is spent"),
        (Reply::with_header(429, "Retry-After: 3600"), "pause of 3600 seconds"),
        (Reply::with_header(500, "x-should-retry: false"), "answered 500"),
        (Reply::Http(200, String::new(), " ".repeat(5 << 20)), "reply is larger"),
    ] {
        assert_withheld([reply], "", cause, 1);
    }
    let server = Server::scripted([Reply::error(400, PASSAGE)]);
    assert!(!sanitize(&sandbox(1), &server, "--no-evidence").exits(1).stderr.contains(PASSAGE));
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Server::scripted([clean()]);
    for status in [302, 307] {
        let redirect = Reply::with_header(status, &format!("Location: {}/chat/completions", elsewhere.url));
        assert_withheld([redirect], "", "no redirect is followed", 1);
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn a_server_that_is_down_or_refuses_the_key_is_left_alone() {
    for (reply, requests) in
        [(Reply::error(503, "Down"), 5), (Reply::error(401, "No"), 1), (Reply::error(402, "Pay"), 1)]
    {
        let server = Server::scripted([reply]);
        let options = "--judge-retries 0 --judge-concurrency 1 --jobs 1";
        sanitize(&sandbox(20), &server, options).exits(1).complains("20 errors");
        assert_eq!(server.requests().len(), requests);
    }
}

#[test]
fn conversations_past_the_cap_are_withheld_and_the_rest_is_written() {
    let (sandbox, server) = (sandbox(5), Server::scripted([clean()]));
    sanitize(&sandbox, &server, "--judge-max-requests 3").exits(1).complains("cap of 3 requests");
    assert_eq!((server.requests().len(), sandbox.lines("a.sanitized.jsonl").len()), (3, 3));
}

#[test]
fn requests_run_side_by_side_up_to_the_bound() {
    for jobs in [1, 8] {
        // No request is answered until three are under way.
        let (three, counts) = (Barrier::new(3), Arc::new([AtomicUsize::new(0), AtomicUsize::new(0)]));
        let seen = Arc::clone(&counts);
        let server = Server::new(move |_, _| {
            let [now, most] = &*seen;
            most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
            three.wait();
            std::thread::sleep(Duration::from_millis(30));
            now.fetch_sub(1, SeqCst);
            clean()
        });
        let sandbox = sandbox(12);
        sanitize(&sandbox, &server, &format!("--judge-concurrency 3 --jobs {jobs} --judge-retries 0")).exits(0);
        assert_eq!(counts[1].load(SeqCst), 3);
        assert_eq!(sandbox.read("a.sanitized.jsonl"), sandbox.read("a.jsonl"));
    }
}

#[test]
fn the_policy_hash_covers_the_settings_and_not_the_key() {
    let (sandbox, server) = (sandbox(1), Server::scripted([clean()]));
    let hash = |options: &str, key: &str| {
        let mut command = sandbox.command(&format!("sanitize a.jsonl {options}"));
        command.env("UNPLANT_JUDGE_KEY", key);
        Ran::of(command, "").exits(0);
        sandbox.lines("a.jsonl.risk.jsonl")[0]["receipt"]["policy_sha256"].clone()
    };
    let judged = hash(&server.options(), KEY);
    assert_ne!(judged, hash("", KEY));
    assert_ne!(judged, hash(&format!("{} --judge-scope all", server.options()), KEY));
    assert_eq!(judged, hash(&format!("{} --judge-max-requests 9", server.options()), "another"));
}

#[test]
fn the_config_file_sets_it_up() {
    let (sandbox, server) = (sandbox(1), Server::scripted([clean()]));
    let config =
        format!("judge_url = '{}/'\njudge_model = 'm'\njudge_scope = 'all'\njudge_key_env = 'OURS'", server.url);
    let mut command = sandbox.write("unplant.toml", config).command("check a.jsonl --config unplant.toml");
    command.env("OURS", "ours");
    assert!(Ran::of(command, "").exits(0).stdout.contains("Judge: 1 request"));
    let request = server.requests().remove(0);
    assert_eq!((&*request.path, &*request.headers["authorization"]), ("/v1/chat/completions", "Bearer ours"));
}

#[test]
fn wrong_usage_is_refused_before_any_request() {
    let (sandbox, server) = (sandbox(1), Server::scripted([clean()]));
    let with_password = server.options().replace("//", "//me:hunter2@");
    for (options, cause) in [
        (format!("--judge-url {}", server.url), "--judge-model"),
        ("--judge-scope all".to_owned(), "--judge-url"),
        (server.options().replace("http://", ""), "expected a base URL"),
        (server.options().replace("/v1", "/v1/chat/completions"), "not the endpoint"),
        (with_password, "no password"),
        (format!("{} --judge-key-env hunter2", server.options()), "is not set"),
        (format!("{} --judge-window 10", server.options()), "the least is 1K"),
    ] {
        assert!(!sandbox.run(&format!("check a.jsonl {options}")).exits(2).complains(cause).stderr.contains("hunter2"));
    }
    assert_eq!(server.requests().len(), 0);
}
