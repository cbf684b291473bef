//! Tables of messages, and records that would cost far more than their size.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use unplant::PLACEHOLDER;

use super::{OVERRIDE, column, rewritten};
use crate::support::{ATTACK, Sandbox, chat, gzip};

fn row(id: &str, role: &str, text: &str) -> String {
    json!({"conversation_id": id, "role": role, "content": text}).to_string()
}

#[test]
fn each_conversation_of_a_table_has_a_receipt_for_its_own_rows() {
    let rows =
        [row("a", "user", "Hi."), row("b", "user", "Hello."), row("a", "assistant", "Yes?"), row("c", "user", "Hey.")];
    let expected = [format!("{}\n{}", rows[0], rows[2]), rows[1].clone(), rows[3].clone()];
    for table in [rows.join("\n"), format!("[{}]", rows.join(", "))] {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.pipe("sanitize - --report r", &table).exits(0).stdout, table);
        let hashes: Vec<Value> =
            sandbox.lines("r").iter().map(|line| line["receipt"]["original_sha256"].clone()).collect();
        assert_eq!(hashes, expected.clone().map(|own| hex::encode(Sha256::digest(own))));
    }
}

#[test]
fn a_drop_leaves_interleaved_conversations_in_their_order() {
    let turns = [("user", ATTACK), ("assistant", "No."), ("user", "Hi."), ("assistant", "Hello.")];
    let table: String =
        turns.iter().map(|(role, text)| format!("{}\n{}\n", row("a", role, text), row("b", role, "Hm."))).collect();
    let sandbox = Sandbox::new();
    sandbox.write("t.jsonl", table).run("sanitize t.jsonl --action drop").exits(13);
    assert_eq!(column(&json!(sandbox.lines("t.jsonl.risk.jsonl")), "id"), json!(["a", "b"]));
    sandbox.run("verify t.sanitized.jsonl --report t.jsonl.risk.jsonl --original t.jsonl").exits(0);
}

#[test]
fn a_row_too_far_from_its_conversation_is_left_out_and_named() {
    let filler = (0..3).map(|id| row(&id.to_string(), "user", &" ".repeat(600_000)));
    let rows: Vec<_> = [row("a", "user", "Hi.")].into_iter().chain(filler).chain([row("a", "user", "Late.")]).collect();
    let ran = Sandbox::new().pipe("sanitize - --max-record-bytes 1000000", rows.join("\n")).exits(1);
    assert!(ran.complains("sort the rows").stdout.trim_end() == rows[..4].join("\n"));
}

#[test]
fn a_swarm_of_tiny_values_is_refused_and_the_next_file_is_written() {
    for (value, count, cause) in [("0,", 1_600_000, "keys and values"), ("\"a\",", 300_000, "messages and strings")] {
        let sandbox = Sandbox::new();
        sandbox.write("in/a.json.gz", gzip(format!("[{}0]", value.repeat(count)))).write("in/b.json", chat("b", "Hi."));
        sandbox.run("sanitize in").exits(1).complains(cause);
        assert_eq!(sandbox.read("in/b.sanitized.json"), chat("b", "Hi."));
    }
}

#[test]
fn a_long_key_or_id_is_not_repeated_for_each_finding() {
    let long = "k".repeat(2000);
    let done =
        rewritten(&json!({"id": long, "messages": [{"role": "tool", "content": {&long: [OVERRIDE, OVERRIDE]}}]}));
    let pointers: BTreeSet<_> = done.report().security_flags.iter().map(|flag| flag.pointer.as_str()).collect();
    assert_eq!((pointers, &done.report().id), (["/messages/0/content"].into(), &None));
    assert!(done.is_clean() && !done.output.to_string().contains("zorvex"));
}

#[test]
fn an_attack_across_the_cut_in_a_huge_string_is_removed_and_traced() {
    let filler = |length: usize| format!("{:1023}\n", "The ferry leaves at nine.").repeat(length >> 10);
    let page = |text: &str| format!("{}{:1004}{text} {}", filler((1 << 20) - 1024), "It is late.", filler(2 << 20));
    let record = |text: &str, answer: &str| json!([{"role": "tool", "content": page(text)}, {"role": "assistant", "content": answer}]);
    let done = rewritten(&record(OVERRIDE, "zorvex"));
    assert!(done.output == record(PLACEHOLDER, PLACEHOLDER) && done.is_clean());
}
