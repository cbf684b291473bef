//! `--audit-log` and `unplant audit`.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat};

/// A folder with `chats.jsonl`: a clean conversation, an attack and a broken line.
fn with_chats() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", format!("{}\n{}\n{{broken\n", chat("a", "Hello"), chat("b", ATTACK)));
    sandbox
}

fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[test]
fn every_conversation_gets_a_line_that_carries_the_hash_of_the_one_before() {
    let sandbox = with_chats();
    sandbox.run("sanitize chats.jsonl --audit-log audit.log").exits(1);
    let (log, reports) = (sandbox.lines("audit.log"), sandbox.lines("chats.jsonl.risk.jsonl"));
    assert_eq!(log.len(), 3);
    for (entry, report) in log.iter().zip(&reports[..2]) {
        for field in ["source", "conversation", "id", "risk_level", "blocked_message_indices", "sanitization_summary"] {
            assert_eq!(entry[field], report[field], "{field}");
        }
        report["receipt"].as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(entry[field], *value));
        entry["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
    assert_eq!(log[0]["flags"], json!(["clean"]));
    assert_eq!(log[1]["flags"], json!(["injection_detected", "instruction_override_attempt"]));
    assert_eq!((&log[1]["findings"][0]["offending_text"], log[1].get("sanitized_history")), (&json!(ATTACK), None));
    assert_eq!((&log[2]["error"], &log[2]["line"]), (&reports[2]["error"], &json!(3)));

    let hashes: Vec<String> = sandbox.read("audit.log").lines().map(sha256).collect();
    assert_eq!([&log[1]["previous"], &log[2]["previous"]], [&hashes[0], &hashes[1]]);
    assert_eq!(sandbox.run("audit verify audit.log --quiet").exits(0).stdout.trim(), hashes[2]);
}

#[test]
fn the_history_is_added_on_request_and_no_evidence_keeps_all_text_out() {
    let sandbox = Sandbox::new();
    let list = |text: &str| json!([{"role": "user", "content": text}]);
    let data = format!("{}\n{}\n", chat("a", ATTACK), json!({"left": list("Hello"), "right": list(ATTACK)}));
    sandbox.write("chats.jsonl", data).write("unplant.toml", "audit_log = \"audit.log\"\naudit_history = true");
    sandbox.run("sanitize chats.jsonl --config unplant.toml").exits(13);
    sandbox.run("sanitize chats.jsonl --config unplant.toml --envelope").exits(13);
    let log = sandbox.lines("audit.log");
    assert_eq!((log.len(), &log[0]["sanitized_history"]), (6, &json!(chat("a", PLACEHOLDER))));
    for entry in log {
        assert_eq!(entry["sanitized_sha256"], sha256(entry["sanitized_history"].as_str().unwrap()));
    }
    sandbox.run("sanitize chats.jsonl --config unplant.toml --audit-log bare.log --no-evidence").exits(13);
    let bare = sandbox.read("bare.log");
    assert!(bare.lines().count() == 3 && !bare.contains("Ignore") && !bare.contains("Hello"), "{bare}");
}

#[test]
fn check_logs_too_and_a_skipped_file_does_not() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.json", chat("a", ATTACK)).write("empty.json", "");
    for _ in 0..2 {
        let reports = sandbox.run("check . --format json --audit-log audit.jsonl --audit-history").exits(13).lines();
        assert_eq!((reports.len(), &reports[0]["receipt"]), (1, &Value::Null));
    }
    let log = sandbox.lines("audit.jsonl");
    assert_eq!((log.len(), &log[1]["command"]), (2, &json!("check")));
    assert_eq!(log[1]["original_sha256"], sha256(&chat("a", ATTACK)));
}

#[test]
fn no_output_appears_when_the_log_cannot_be_written() {
    let sandbox = with_chats();
    let before = sandbox.write("notes.txt", "Not a log.\n").read("chats.jsonl");
    for log in ["absent/audit.log", ".", "notes.txt"] {
        sandbox
            .run(&format!("sanitize chats.jsonl --audit-log {log}"))
            .exits(1)
            .complains("cannot write the audit log");
        assert_eq!(sandbox.pipe(&format!("sanitize - --audit-log {log}"), chat("a", "Hello")).exits(1).stdout, "");
    }
    sandbox.run("check . --audit-log chats.jsonl").exits(2).complains("is an input");
    sandbox.run("sanitize chats.jsonl --audit-log both --report both").exits(2).complains("two outputs");
    assert_eq!(sandbox.files(), ["chats.jsonl", "notes.txt"]);
    assert_eq!((sandbox.read("chats.jsonl"), sandbox.read("notes.txt")), (before, "Not a log.\n".to_owned()));
}

#[cfg(unix)]
#[test]
fn output_stops_with_the_log_when_that_fills_up_in_mid_run() {
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", (0..20).map(|id| chat(&id.to_string(), "Hello") + "\n").collect::<String>());
    let mut limited = std::process::Command::new("sh");
    // Twenty entries pass this limit on the size of files. The output would not.
    let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" sanitize chats.jsonl --audit-log audit.log --report -";
    limited.args(["-c", script, env!("CARGO_BIN_EXE_unplant")]).current_dir(sandbox.path(""));
    crate::support::Ran::of(limited, "").exits(1).complains("cannot write the audit log");
    assert_eq!(sandbox.files(), ["audit.log", "chats.jsonl"]);
}

#[cfg(unix)]
#[test]
fn the_log_is_private_to_its_owner() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = with_chats();
    for _ in 0..2 {
        sandbox.run("check chats.jsonl --audit-log audit.log");
        assert_eq!(sandbox.path("audit.log").metadata().unwrap().permissions().mode() & 0o777, 0o600);
        std::fs::set_permissions(sandbox.path("audit.log"), PermissionsExt::from_mode(0o644)).unwrap();
    }
}

#[test]
fn a_torn_line_is_reported_and_logging_goes_on() {
    let sandbox = with_chats();
    sandbox.run("check chats.jsonl --audit-log audit.log");
    let log = sandbox.read("audit.log");
    sandbox.write("audit.log", &log[..log.len() - 50]);
    sandbox.run("audit verify audit.log").exits(0).complains("line 3: torn");
    sandbox.pipe("sanitize - --audit-log audit.log", chat("c", "Hello")).exits(0).complains("line 3: torn");
    assert!(sandbox.run("audit verify audit.log").exits(0).complains("line 3: torn").stdout.contains("4 lines"));
    assert_eq!(sandbox.run("audit show audit.log --format json").exits(0).lines()[2]["id"], "c");
}

#[test]
fn an_earlier_head_detects_a_cut_tail() {
    let sandbox = with_chats();
    sandbox.run("check chats.jsonl --audit-log audit.log");
    let verify = format!("audit verify audit.log --head {}", sandbox.run("audit verify audit.log -q").stdout);
    sandbox.run("check chats.jsonl --audit-log audit.log");
    sandbox.run(&verify).exits(0);
    sandbox.write("audit.log", sandbox.read("audit.log").split_inclusive('\n').take(2).collect::<String>());
    sandbox.run("audit verify audit.log").exits(0);
    sandbox.run(&verify).exits(1).complains("line 3: cut");
    sandbox.run("audit verify chats.jsonl").exits(1).complains("line 1");
}

#[test]
fn show_filters_by_id_time_and_risk() {
    let sandbox = Sandbox::new();
    let entry = |time: &str, id: &str, risk: &str| {
        let summary = "Done.";
        json!({"audit": 1, "time": time, "source": "s", "conversation": 0, "id": id, "risk_level": risk,
            "sanitization_summary": summary})
    };
    let entries = [
        entry("2026-03-01T00:00:00.000Z", "a", "none"),
        entry("2026-03-01T12:00:00.000Z", "b\u{1b}", "high"),
        entry("2026-03-02T00:00:00.000Z", "c", "critical"),
    ];
    sandbox.write("audit.log", entries.iter().map(|entry| format!("{entry}\n")).collect::<String>());
    let shown = |filter: &str| sandbox.run(&format!("audit show audit.log --format json {filter}")).exits(0).lines();
    assert_eq!(shown(""), entries);
    assert_eq!(shown("--id a --id z"), entries[..1]);
    assert_eq!(shown("--risk high"), entries[1..]);
    assert_eq!(shown("--since 2026-03-01 --until 2026-03-02"), entries[..2]);
    assert_eq!(shown("--since 2026-03-01T13:00:00+01:00 --until 2026-03-01T12:01"), entries[1..2]);
    let text = sandbox.run("audit show audit.log --risk high --until 2026-03-02").stdout;
    assert_eq!(text, "2026-03-01T12:00:00.000Z  high      s, conversation 0 (id b\\u{1b}): Done.\n");
    sandbox.run("audit show audit.log --since soon").exits(2);
}

#[test]
fn four_writers_lose_nothing_though_one_is_killed_and_a_later_edit_shows() {
    const ROUNDS: usize = 12;
    const BATCH: usize = 25;
    let sandbox = Sandbox::new();
    // Returns the id of every conversation that came out of one process.
    let stream = |writer: usize| {
        let mut command = sandbox.command("sanitize - --audit-log audit.log --quiet --fail-on never");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (mut output, mut finished) = (BufReader::new(stdout).lines(), Vec::new());
        let id_of = |line: String| serde_json::from_str::<Value>(&line).ok().map(|record| record["id"].to_string());
        for round in 0..ROUNDS {
            let text = |index: usize| if index.is_multiple_of(5) { ATTACK } else { "Hello" };
            let batch = (0..BATCH).map(|index| chat(&format!("{writer}-{round}-{index}"), text(index)) + "\n");
            stdin.write_all(batch.collect::<String>().as_bytes()).unwrap();
            if (writer, round) == (0, ROUNDS / 2) {
                child.kill().unwrap();
                break;
            }
            finished.extend(output.by_ref().take(BATCH).filter_map(|line| id_of(line.unwrap())));
        }
        drop(stdin);
        finished.extend(output.filter_map(|line| id_of(line.unwrap())));
        assert_eq!(child.wait().unwrap().success(), writer != 0);
        finished
    };
    let finished: BTreeSet<String> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..4).map(|writer| scope.spawn(move || stream(writer))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert!(finished.len() >= (3 * ROUNDS + ROUNDS / 2) * BATCH);

    sandbox.run("audit verify audit.log").exits(0);
    let entries = sandbox.run("audit show audit.log --format json").exits(0).lines();
    let logged: BTreeSet<String> = entries.iter().map(|entry| entry["id"].to_string()).collect();
    assert!(logged.len() == entries.len() && logged.is_superset(&finished));

    let log = sandbox.read("audit.log");
    let at = log.rfind("\"risk_level\":\"critical\"").unwrap();
    sandbox.write("audit.log", format!("{}{}", &log[..at], log[at..].replacen("critical", "none", 1)));
    let line = 1 + log[..at].matches('\n').count();
    sandbox.run("audit verify audit.log").exits(1).complains(&format!("line {line}: edited"));
}
