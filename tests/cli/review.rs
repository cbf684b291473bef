//! `review`: the data on the page. tools/browser tests the page itself.

use serde_json::{Value, json};

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat, repository};

/// The data embedded in r.html.
fn data(sandbox: &Sandbox) -> Value {
    let page = sandbox.read("r.html");
    let (_, rest) = page.split_once(r#"<script id="data" type="application/json">"#).unwrap();
    serde_json::from_str(rest.split_once('<').unwrap().0).unwrap()
}

#[track_caller]
fn review(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.run(&format!("review {arguments} --html r.html")).exits(0);
    data(sandbox)
}

/// The text of every run that has `property`.
fn runs_with(property: &str, turn: &Value) -> String {
    let runs = turn["texts"].as_array().unwrap().iter().flat_map(|text| text["runs"].as_array().unwrap());
    runs.filter(|run| run.get(property).is_some()).map(|run| run["text"].as_str().unwrap()).collect()
}

/// a.jsonl with a clean conversation, a broken line and an attack, and its reports with and without receipts.
fn reported() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "a.jsonl",
        [chat("a", "Hello"), "{broken".to_owned(), chat("b", &format!("Grüße! {ATTACK}"))].join("\n"),
    );
    sandbox.run("sanitize a.jsonl --report sanitize.risk.jsonl").exits(1);
    sandbox.write("check.risk.jsonl", sandbox.run("check a.jsonl --format json").exits(1).stdout);
    sandbox
}

#[test]
fn lists_findings_and_errors_and_counts_the_rest() {
    let sandbox = reported();
    for report in ["sanitize.risk.jsonl", "check.risk.jsonl"] {
        let ran = sandbox.run(&format!("review {report} {report} --html r.html")).exits(0);
        assert_eq!(ran.stderr, "Wrote r.html: 1 of 2 conversations flagged. 1 error.\n");
        let data = data(&sandbox);
        assert_eq!((&data["clean"], &data["failures"][0]["line"]), (&json!(1), &json!(2)));
        let timeline = &data["entries"][0]["timeline"];
        assert_eq!(runs_with("flag", &timeline["turns"][0]), ATTACK);
        assert_eq!(runs_with("redaction", &timeline["turns"][0]), ATTACK);
    }
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&sandbox.path("r.html").metadata().unwrap()) & 0o077, 0);
}

#[test]
fn a_source_that_changed_is_not_shown() {
    let sandbox = reported();
    // The same length, so that the spans alone would still fit.
    sandbox.write("a.jsonl", sandbox.read("a.jsonl").replace("Grüße", "Größe"));
    for report in ["sanitize.risk.jsonl", "check.risk.jsonl"] {
        let entry = &review(&sandbox, report)["entries"][0];
        assert_eq!((&entry["timeline"], &entry["absence"]), (&Value::Null, &json!("changed")));
        assert!(!sandbox.read("r.html").contains("Größe"));
    }
}

#[test]
fn a_source_that_moved_is_found_with_the_option() {
    let sandbox = reported();
    sandbox.write("archive/old.jsonl", sandbox.read("a.jsonl"));
    std::fs::remove_file(sandbox.path("a.jsonl")).unwrap();
    sandbox.run("review . --html r.html").exits(0).complains("2 shown by evidence alone");
    assert_eq!(data(&sandbox)["entries"][0]["absence"], "not_found");
    let entries = &review(&sandbox, ". --source archive")["entries"];
    assert!(entries[0]["timeline"].is_object() && entries[1]["timeline"].is_object());
}

#[test]
fn a_span_in_nested_json_lands_on_its_passage() {
    let result = json!({"hits": [{"title": "Tides \"é\"\n", "body": format!("Ebb at 6.\n{ATTACK}\nFlood at 12.")}]});
    let messages = json!([{"role": "user", "content": "Tides?"}, {"role": "tool", "content": result.to_string()}]);
    let sandbox = Sandbox::new();
    sandbox.write("a.json", messages.to_string()).run("sanitize a.json").exits(13);
    let timeline = &review(&sandbox, "a.json.risk.jsonl")["entries"][0]["timeline"];
    assert_eq!(timeline["turns"][1]["texts"].as_array().unwrap().len(), 2, "keys are labels, not texts");
    assert!(runs_with("flag", &timeline["turns"][1]).starts_with(ATTACK));
    assert!(runs_with("redaction", &timeline["turns"][1]).starts_with(ATTACK));
    assert_eq!(timeline["turns"][1]["texts"][1]["key"], "body");
}

/// The texts of each turn as the page draws its after, but for placeholders that stand alone.
fn after(entry: &Value) -> Vec<String> {
    let turns = entry["timeline"]["turns"].as_array().unwrap_or_else(|| panic!("no timeline: {entry}"));
    let texts = turns.iter().flat_map(|turn| turn["texts"].as_array().unwrap());
    // Other texts are on the page only when they are flagged.
    let is_said = |text: &&Value| text["speaker"] != "metadata" && text["speaker"] != "description";
    let drawn = texts.filter(is_said).filter(|text| text.get("removed").is_none()).map(|text| {
        let alike = text["runs"].as_array().unwrap().chunk_by(|a, b| a["redaction"] == b["redaction"]);
        let runs = alike.flat_map(|runs| if runs[0]["redaction"].is_null() { runs } else { &runs[..1] });
        runs.map(|run| if run["redaction"].is_null() { run["text"].as_str().unwrap() } else { PLACEHOLDER }).collect()
    });
    drawn.filter(|text| text != PLACEHOLDER).collect()
}

/// A rule that matches a common word blocks text in every kind of place that the fixtures have.
/// Another, which only reports, gets the outputs themselves onto a page.
#[test]
fn the_after_is_what_was_written_in_every_format_and_with_every_action() {
    const RULE: &str = "[[rule]]\nid = 'any'\nflag = 'suspicious'\ncategory = 'any'\nseverity = 'high'\n\
        speakers = ['tool', 'assistant', 'description']\nrationale = 'For the test.'\npatterns = ['\\band\\b']";
    for options in ["--action flag", "--action rewrite --no-evidence", "--action drop"] {
        let sandbox = Sandbox::new();
        sandbox.write("any.toml", RULE);
        let mut command = sandbox.command(&format!("sanitize --rules any.toml --out-dir out {options}"));
        command.arg(repository("fixtures/formats")).output().unwrap();
        sandbox.write("all.toml", RULE.replace("'tool'", "'user', 'tool'").replace("band", "b(the|a|and|my|from)"));
        sandbox.write("written.jsonl", sandbox.run("check --rules all.toml --action flag --format json out").stdout);
        let written: Vec<_> =
            review(&sandbox, "written.jsonl")["entries"].as_array().unwrap().iter().map(after).collect();
        let data = review(&sandbox, "out");
        let entries = data["entries"].as_array().unwrap();
        assert!(entries.len() >= 10, "{}", entries.len());
        for entry in entries {
            assert!(written.contains(&after(entry)), "{options}: {:#?}\n{}", after(entry), entry["report"]);
        }
    }
}

#[test]
fn a_report_of_the_first_release_is_shown_by_the_fates_of_its_findings() {
    let sandbox = reported();
    let mut line = sandbox.lines("sanitize.risk.jsonl").remove(2);
    assert_eq!(
        line["edits"],
        json!([{"kind": "redacted", "index": 0, "pointer": "/messages/0/content", "span": [9, 42]}])
    );
    assert_eq!(
        line["policy"],
        json!({"action": "rewrite", "threshold": "medium", "sha256": line["receipt"]["policy_sha256"]})
    );
    line.as_object_mut().unwrap().retain(|key, _| key != "edits" && key != "policy");
    let entry = &review(sandbox.write("old.jsonl", line.to_string()), "old.jsonl")["entries"][0];
    assert_eq!(after(entry), [format!("Grüße! {PLACEHOLDER}")]);
}

#[test]
fn a_long_conversation_is_clipped_around_its_findings_and_says_so() {
    let filler = "The ferry leaves at nine. ".repeat(4000);
    let sandbox = Sandbox::new();
    sandbox.write("a.json", chat("a", &format!("{filler}\n\n{ATTACK}\n\n{filler}"))).run("sanitize a.json").exits(13);
    let turn = &review(&sandbox, "a.json.risk.jsonl")["entries"][0]["timeline"]["turns"][0];
    assert!(runs_with("flag", turn).contains(ATTACK) && runs_with("text", turn).len() < 30_000);
    let gaps = turn["texts"][0]["runs"].as_array().unwrap().iter().filter_map(|run| run["gap"].as_u64());
    assert_eq!(runs_with("text", turn).len() + gaps.sum::<u64>() as usize, 2 * filler.len() + ATTACK.len() + 4);
}

#[test]
fn text_stays_inside_the_data() {
    let text = format!("</script><!--<script>{{{{script}}}}{{{{data}}}}\n\n{ATTACK}");
    let sandbox = Sandbox::new();
    sandbox.write("a.json", chat("<b>", &text)).run("sanitize a.json").exits(13);
    assert_eq!(runs_with("text", &review(&sandbox, "a.json.risk.jsonl")["entries"][0]["timeline"]["turns"][0]), text);
    assert_eq!(sandbox.read("r.html").matches("</script").count(), 2);
}

#[test]
fn no_evidence_keeps_all_text_off_the_page() {
    let sandbox = reported();
    sandbox.write("unplant.toml", "no_evidence = true\naction = 'drop'");
    assert_eq!(review(&sandbox, "sanitize.risk.jsonl --config unplant.toml")["entries"][0]["absence"], "no_evidence");
    assert!(!sandbox.read("r.html").contains(ATTACK) && !sandbox.read("r.html").contains("Grüße"));
}

#[test]
fn reads_stdin_and_writes_stdout() {
    let sandbox = reported();
    assert!(sandbox.pipe("review - --html -", sandbox.read("check.risk.jsonl")).exits(0).stdout.contains("Grüße"));
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let sandbox = reported();
    sandbox.write("later.jsonl", "\n{\"schema\": 2}\n").write("empty/notes.txt", "");
    let before: Vec<_> = sandbox.files().iter().map(|file| sandbox.bytes(file)).collect();
    for (arguments, code, cause) in [
        ("missing.jsonl --html r.html", 1, "cannot read missing.jsonl"),
        ("a.jsonl --html r.html", 1, "a.jsonl:1: not a line of a report"),
        ("later.jsonl --html r.html", 1, "later.jsonl:2: report version 2 is not supported"),
        ("empty --html r.html", 1, "holds no *.risk.jsonl"),
        ("check.risk.jsonl --source nowhere --html r.html", 2, "cannot read nowhere"),
        ("check.risk.jsonl --html check.risk.jsonl", 2, "would be overwritten"),
        ("check.risk.jsonl --no-evidence --html ./a.jsonl", 2, "would be overwritten"),
    ] {
        sandbox.run(&format!("review {arguments}")).exits(code).complains(cause);
    }
    assert_eq!(sandbox.files().iter().map(|file| sandbox.bytes(file)).collect::<Vec<_>>(), before);
}

#[test]
fn a_review_folder_is_enough_to_show_what_came_from_stdin() {
    let sandbox = Sandbox::new();
    let input = [chat("a", "Hello"), chat("b", ATTACK)].join("\n");
    sandbox.pipe("sanitize - --review-dir held --report run.jsonl", input).exits(13);
    for reports in ["held", "run.jsonl"] {
        assert_eq!(runs_with("flag", &review(&sandbox, reports)["entries"][0]["timeline"]["turns"][0]), ATTACK);
    }
}
