//! `verify`: what passes, and how each kind of damage is named.

use serde_json::json;

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat, gzip, mango_rules, repository};

const VERIFY: &str = "verify chats.sanitized.jsonl --report chats.jsonl.risk.jsonl";

/// A folder in which `chats.jsonl`, with the conversations a to e, has been sanitized.
fn sanitized(options: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let line = |id| chat(id, if id == "c" { ATTACK } else { "Hello" }) + "\n";
    sandbox.write("chats.jsonl", ["a", "b", "c", "d", "e"].map(line).concat());
    sandbox.run(&format!("sanitize chats.jsonl --fail-on never {options}")).exits(0);
    sandbox
}

fn change_lines(sandbox: &Sandbox, name: &str, change: impl FnOnce(&mut Vec<String>)) {
    let mut lines: Vec<String> = sandbox.read(name).lines().map(str::to_owned).collect();
    change(&mut lines);
    sandbox.write(name, lines.join("\n") + "\n");
}

fn problems_after(change: impl FnOnce(&mut Vec<String>)) -> String {
    let sandbox = sanitized("");
    change_lines(&sandbox, "chats.sanitized.jsonl", change);
    sandbox.run(&format!("{VERIFY} --quiet")).exits(1).stdout.replace("chats.sanitized.jsonl", "")
}

#[test]
fn an_untouched_output_passes() {
    let ran = sanitized("").run(&format!("{VERIFY} --original chats.jsonl")).exits(0);
    assert_eq!((&*ran.stdout, &*ran.stderr), ("Verified 5 conversations in 1 file.\n", ""));
}

#[test]
fn the_record_that_was_altered_added_moved_or_lost_is_named() {
    let altered = problems_after(|lines| lines[1] = chat("b", "Goodbye"));
    assert_eq!(altered, ":2: altered: conversation 1 (id b) does not match its receipt\n");
    let added = problems_after(|lines| lines.insert(3, chat("x", "Hello")));
    assert_eq!(added, ":4: added: a record (id x) has no receipt for this place\n");
    assert_eq!(problems_after(|lines| lines.rotate_left(1)), ":5: moved: conversation 0 (id a) is not in its place\n");
    assert_eq!(problems_after(|lines| drop(lines.remove(3))), ": lost: conversation 3 (id d) is not in the file\n");
    assert!(problems_after(|lines| lines[4].truncate(20)).starts_with(":5: altered: conversation 4 (id e)"));
    assert_eq!(problems_after(Vec::clear).matches("lost").count(), 5);
}

#[test]
fn a_changed_original_and_a_thinned_report_are_noticed() {
    let sandbox = sanitized("");
    change_lines(&sandbox, "chats.jsonl", |lines| lines[0] = chat("a", "Goodbye"));
    let problems = sandbox.run(&format!("{VERIFY} --original chats.jsonl -q")).exits(1).stdout;
    assert_eq!(problems, "chats.jsonl:1: altered: conversation 0 (id a) does not match its receipt\n");

    for name in ["chats.sanitized.jsonl", "chats.jsonl.risk.jsonl"] {
        change_lines(&sandbox, name, |lines| drop(lines.remove(1)));
    }
    assert!(
        sandbox.run(VERIFY).exits(1).stdout.contains("lost: the report goes on with conversation 2 where 1 is due")
    );
}

#[test]
fn a_fresh_scan_does_not_take_the_receipt_at_its_word() {
    for options in ["--action flag", "--action flag --envelope"] {
        let sandbox = sanitized(options);
        let forged = sandbox.read("chats.jsonl.risk.jsonl").replace("\"clean\":false", "\"clean\":true");
        let problems = sandbox.write("chats.jsonl.risk.jsonl", forged).run(VERIFY).exits(1).stdout;
        assert!(
            problems.starts_with("chats.sanitized.jsonl:3: unclean: conversation 2 (id c): a fresh scan"),
            "{problems}"
        );
    }
    let sandbox = sanitized("");
    let unclean = sandbox.read("chats.jsonl.risk.jsonl").replacen("\"clean\":true", "\"clean\":false", 1);
    assert!(sandbox.write("chats.jsonl.risk.jsonl", unclean).run(VERIFY).exits(1).stdout.contains(":1: unclean"));
}

#[test]
fn every_format_verifies_with_every_kind_of_output() {
    let sandbox = Sandbox::new();
    let fixtures = repository("fixtures/formats");
    let files: Vec<_> =
        walkdir::WalkDir::new(&fixtures).into_iter().flatten().filter(|file| file.path().is_file()).collect();
    for file in &files {
        let name = file.path().strip_prefix(&fixtures).unwrap().to_str().unwrap();
        sandbox.write(&format!("in/{name}"), std::fs::read(file.path()).unwrap());
    }
    // A rule that finds something to remove in nearly every fixture.
    let rule = "[[rule]]\nid = 'asks'\nflag = 'injection_detected'\ncategory = 'test'\nseverity = 'high'\n\
        speakers = ['user']\nrationale = 'Any question.'\npatterns = ['(?i)\\b(how|what|which|when|is) ']";
    sandbox.write("rule.toml", rule);
    let runs = [
        ("", ""),
        ("--rules rule.toml", ""),
        ("--rules rule.toml --action drop", ""),
        ("--rules rule.toml", "--envelope"),
        ("--rules rule.toml --review-dir review", ""),
    ];
    for (index, (policy, output)) in runs.into_iter().enumerate() {
        sandbox.run(&format!("sanitize in --out-dir {index} --report r --fail-on never {policy} {output}")).exits(0);
        let flagged = sandbox.lines("r").iter().filter(|report| report["injection_detected"] == true).count();
        assert!(policy.is_empty() || flagged > files.len() / 2, "{flagged}");
        let summary = sandbox.run(&format!("verify {index} --report r --original in {policy}")).exits(0).stdout;
        assert!(summary.contains(&format!("in {} files", files.len())), "{summary}");
    }
}

#[test]
fn archives_verify_and_a_cut_one_does_not() {
    let data = format!("{}\n{}\n", chat("a", ATTACK), chat("b", "Hello"));
    for (kind, bytes) in [("gz", gzip(&data)), ("zst", zstd::encode_all(data.as_bytes(), 0).unwrap())] {
        let (sandbox, input, output) = (Sandbox::new(), format!("a.jsonl.{kind}"), format!("a.sanitized.jsonl.{kind}"));
        sandbox.write(&input, bytes).run(&format!("sanitize {input} --report r")).exits(13);
        let verify = format!("verify {output} --report r --original {input}");
        sandbox.run(&verify).exits(0);
        let whole = sandbox.bytes(&output);
        assert!(sandbox.write(&output, &whole[..whole.len() - 3]).run(&verify).exits(1).stdout.contains("unreadable"));
    }
}

#[test]
fn a_record_with_several_conversations_is_covered_in_and_between_them() {
    let list = |text: &str| json!([{"role": "user", "content": text}]);
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", json!({"owner": "Ana", "left": list("Hello"), "right": list(ATTACK)}).to_string());
    sandbox.run("sanitize chats.jsonl").exits(13);
    sandbox.run(&format!("{VERIFY} --original chats.jsonl")).exits(0);
    let output = sandbox.read("chats.sanitized.jsonl");
    let after =
        |old, new| sandbox.write("chats.sanitized.jsonl", output.replace(old, new)).run(&format!("{VERIFY} -q")).stdout;
    assert_eq!(
        after(PLACEHOLDER, "Hi"),
        "chats.sanitized.jsonl:1: altered: conversation 1 does not match its receipt\n"
    );
    assert_eq!(
        after("Ana", "Bo"),
        "chats.sanitized.jsonl:1: altered: conversation 0 lies in a record that has changed\n"
    );
}

#[test]
fn records_that_were_left_out_or_not_selected_are_accounted_for() {
    let sandbox = sanitized("--id b --id d");
    sandbox.run(&format!("{VERIFY} --original chats.jsonl")).exits(0);

    let message = json!({"role": "user", "content": "Hello"});
    let twice = r#"{"messages": [{"role": "user", "role": "tool", "content": "Hi"}]}"#;
    let inputs = [
        format!("{}\n{{broken\n{twice}\n", chat("a", "Hello")),
        format!("[{twice},{},{twice}]", chat("a", "Hello")),
        format!("{message}\nnot JSON\n{message}\n\u{0}\u{0}{{\"cut\n"),
    ];
    for input in inputs {
        sandbox.write("chats.jsonl", input).run("sanitize chats.jsonl").exits(1);
        let summary = sandbox.run(&format!("{VERIFY} --original chats.jsonl")).exits(0).stdout;
        assert_eq!(summary, "Verified 1 conversation in 1 file. 2 records left out.\n");
    }
    sandbox.write("chats.jsonl", format!("[{},", chat("a", "Hello"))).run("sanitize chats.jsonl").exits(1);
    assert!(sandbox.run(VERIFY).exits(1).stdout.contains("failed: the input was not sanitized to its end"));
}

#[test]
fn envelopes_verify_when_the_input_needed_hints() {
    let sandbox = Sandbox::new();
    sandbox.write("chats.jsonl", json!({"data": {"log": [{"role": "customer", "content": ATTACK}]}}).to_string());
    let hints = "--messages-pointer /data/log --role-map customer=user";
    sandbox.run(&format!("sanitize chats.jsonl --envelope {hints}")).exits(13);
    sandbox.run(&format!("{VERIFY} --original chats.jsonl {hints}")).exits(0);
}

#[test]
fn an_envelope_of_a_log_is_scanned_as_its_speakers_wrote_it() {
    // Only a user may say this, and in an envelope it also stands in a member that no chat format knows.
    let rule = mango_rules().replace("\"user\", \"tool\"", "\"tool\", \"metadata\"");
    let message = json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "mango high"}]});
    let sandbox = Sandbox::new();
    sandbox
        .write("rules.toml", rule)
        .write("chats.jsonl", json!({"type": "response_item", "payload": message}).to_string());
    sandbox.run("sanitize chats.jsonl --envelope --rules rules.toml").exits(0);
    sandbox.run(&format!("{VERIFY} --rules rules.toml")).exits(0);
    let forged = sandbox.read("chats.sanitized.jsonl").replacen("mango high", ATTACK, 1);
    assert!(sandbox.write("chats.sanitized.jsonl", forged).run(VERIFY).exits(1).stdout.contains("a fresh scan finds"));
}

#[test]
fn a_file_finds_its_part_of_a_report_on_several() {
    let sandbox = Sandbox::new();
    for name in ["a", "sub/a", "sub/b"] {
        sandbox.write(&format!("in/{name}.jsonl"), chat(name, ATTACK) + "\n");
    }
    sandbox.run("sanitize in --out-dir out --report r").exits(13);
    let outputs = ["a", "sub/a", "sub/b"].map(|name| format!("out/{name}.sanitized.jsonl"));
    outputs.iter().for_each(|output| drop(sandbox.run(&format!("verify {output} --report r")).exits(0)));
    let contents = outputs.each_ref().map(|output| sandbox.read(output));
    sandbox.pipe("verify - --report r", &contents[1]).exits(0);
    sandbox.pipe("verify - --report r", contents.concat()).exits(0);
    sandbox.pipe("verify - --report r --source in/a.jsonl", &contents[1]).exits(1);
    sandbox.pipe("verify - --report r --source z.jsonl", &contents[1]).exits(1).complains("no line with the source");

    sandbox.write(&outputs[0], &contents[1]).run(&format!("verify {} --report r", outputs[0])).exits(1);
    sandbox.write(&outputs[0], &contents[0]);
    std::fs::rename(sandbox.path(&outputs[2]), sandbox.path("out/c.sanitized.jsonl")).unwrap();
    let expected = "out/c.sanitized.jsonl: added: the report does not cover this file\n\
        out: lost: there is no output for in/sub/b.jsonl\n";
    assert_eq!(sandbox.run("verify out --report r --original in -q").exits(1).stdout, expected);
}

#[test]
fn a_folder_verifies_with_any_file_name_and_with_an_input_that_gave_no_output() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.txt", chat("a", ATTACK)).write("broken.jsonl", "{broken\n");
    sandbox.run("sanitize chat.txt broken.jsonl --report r").exits(1);
    let summary = sandbox.run("verify . --report r --original .").exits(0).stdout;
    assert_eq!(summary, "Verified 1 conversation in 1 file. 1 record left out.\n");
}

#[test]
fn a_report_without_receipts_proves_nothing() {
    let sandbox = sanitized("");
    sandbox.write("chats.jsonl.risk.jsonl", sandbox.run("check chats.jsonl --format json").stdout);
    sandbox.run(VERIFY).exits(1).complains("no receipt");
    assert_eq!(sandbox.write("chats.jsonl.risk.jsonl", "").run(VERIFY).exits(1).stdout.matches("added").count(), 5);
}
