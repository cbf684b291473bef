//! `sanitize --review-dir`.

use serde_json::{Value, json};

use crate::support::{ATTACK, Sandbox, chat};

fn set_aside(sandbox: &Sandbox) -> Vec<String> {
    sandbox.files().into_iter().filter(|name| name.starts_with("review/")).collect()
}

#[test]
fn a_risky_conversation_goes_whole_to_the_folder_with_its_report() {
    let sandbox = Sandbox::new();
    let (first, risky, last) = (chat("a", "Hello"), chat("b", ATTACK), chat("c", "Goodbye"));
    sandbox.write("chats.jsonl", format!("{first}\n{risky}\n{last}\n"));
    sandbox
        .run("sanitize chats.jsonl --review-dir review --audit-log log")
        .exits(13)
        .complains("1 conversation diverted");
    assert_eq!(sandbox.read("chats.sanitized.jsonl"), format!("{first}\n{last}\n"));

    let reports = sandbox.lines("chats.jsonl.risk.jsonl");
    let file = reports[1]["diverted"].as_str().unwrap();
    assert_eq!(set_aside(&sandbox), [file.to_owned(), format!("{file}.risk.jsonl")]);
    assert_eq!(sandbox.read(file), format!("{risky}\n"));
    assert_eq!(sandbox.lines(&format!("{file}.risk.jsonl")), reports[1..2]);
    assert_eq!((reports[0].get("diverted"), &sandbox.lines("log")[1]["diverted"]), (None, &json!(file)));

    let verify =
        "verify chats.sanitized.jsonl --report chats.jsonl.risk.jsonl --original chats.jsonl --review-dir review";
    assert_eq!(
        sandbox.run(verify).exits(0).stdout,
        "Verified 2 conversations in 1 file. 1 conversation diverted for review.\n"
    );
    assert!(sandbox.write(file, &first).run(verify).exits(1).stdout.contains("altered: conversation 1 (id b)"));
    std::fs::remove_file(sandbox.path(file)).unwrap();
    assert!(sandbox.run(verify).exits(1).stdout.contains("lost: conversation 1 (id b) was diverted"));
}

#[test]
fn an_array_stays_valid_whichever_elements_go() {
    for risky in 0..8 {
        let is_risky = |index: &usize| risky >> index & 1 == 1;
        let element = |index: usize| chat(&index.to_string(), if is_risky(&index) { ATTACK } else { "Hello" });
        let sandbox = Sandbox::new();
        sandbox.write("a.json", format!("[\n {}\n]\n", (0..3).map(element).collect::<Vec<_>>().join(",\n ")));
        sandbox.run("sanitize a.json --review-dir review --fail-on never").exits(0);
        let kept: Vec<Value> = serde_json::from_str(&sandbox.read("a.sanitized.json")).unwrap();
        let expected: Vec<String> = (0..3).filter(|index| !is_risky(index)).map(element).collect();
        assert_eq!(kept.iter().map(Value::to_string).collect::<Vec<_>>(), expected);
        sandbox
            .run("verify a.sanitized.json --report a.json.risk.jsonl --original a.json --review-dir review")
            .exits(0);
    }
}

#[test]
fn a_later_run_neither_overwrites_nor_reads_what_was_set_aside() {
    let sandbox = Sandbox::new();
    for id in ["monday", "tuesday"] {
        assert_eq!(sandbox.pipe("sanitize - --review-dir review", chat(id, ATTACK)).exits(13).stdout, "");
    }
    assert_eq!(set_aside(&sandbox).len(), 4);
    sandbox.write("chat.json", chat("c", "Hello")).run("sanitize . --review-dir review").exits(0);
    assert_eq!(set_aside(&sandbox).len(), 4);
}

#[test]
fn resume_does_not_let_an_undiverted_conversation_stand() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.json", chat("c", ATTACK)).run("sanitize chat.json").exits(13);
    sandbox.run("sanitize chat.json --resume --review-dir review").exits(13);
    assert_eq!((sandbox.read("chat.sanitized.json"), set_aside(&sandbox).len()), (String::new(), 2));
}

#[test]
fn conversations_that_meet_once_another_is_gone_still_verify() {
    let line = |id: &str, text: &str| format!("{}\n", json!({"session_id": id, "role": "user", "content": text}));
    let sandbox = Sandbox::new();
    sandbox.write("log.jsonl", [line("a", "Hello"), line("a", "Well?"), line("b", ATTACK), line("a", "Bye")].concat());
    sandbox.run("sanitize log.jsonl --review-dir review").exits(13);
    sandbox.run("verify log.sanitized.jsonl --report log.jsonl.risk.jsonl --original log.jsonl").exits(0);
}

#[test]
fn nothing_is_dropped_when_the_folder_cannot_be_written() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.json", chat("c", ATTACK)).write("review", "a file");
    sandbox.run("sanitize chat.json --review-dir review").exits(1).complains("cannot write review/");
    assert!(!sandbox.path("chat.sanitized.json").exists());
}
