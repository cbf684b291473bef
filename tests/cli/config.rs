//! `--config`, and usage errors.

use serde_json::Value;

use crate::support::{Sandbox, chat, mango_rules, repository};

const CONFIG: &str = r#"
version = 1
rules = ["rules"]
threshold = "low"
fail_on = "never"
out-dir = "clean"
format = "json"
jobs = 2

[action-for]
low = "flag"

[severity]
mango-medium = "off"
mango-high = "critical"
"#;

fn configured() -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = ["low", "medium", "high"].map(|level| chat(level, &format!("mango {level}")));
    sandbox
        .write("etc/unplant.toml", CONFIG)
        .write("etc/rules/mango.toml", mango_rules())
        .write("a.jsonl", lines.join("\n"));
    sandbox
}

fn verdicts(report: &[Value]) -> Vec<String> {
    let word = |value: &Value| value.as_str().unwrap_or("-").to_owned();
    report.iter().map(|line| word(&line["risk_level"]) + " " + &word(&line["security_flags"][0]["action"])).collect()
}

#[test]
fn one_file_serves_both_commands_and_its_paths_are_relative_to_it() {
    let (sandbox, expected) = (configured(), ["low flagged", "none -", "critical rewritten"]);
    sandbox.run("sanitize a.jsonl --config etc/unplant.toml").exits(0).complains("1 finding suppressed");
    assert_eq!(verdicts(&sandbox.lines("etc/clean/a.jsonl.risk.jsonl")), expected);
    assert_eq!(verdicts(&sandbox.run("check --config etc/unplant.toml -- a.jsonl").exits(0).lines()), expected);
}

#[test]
fn the_command_line_wins() {
    let options = "--action rewrite --severity mango-medium=high --fail-on medium";
    let ran = configured().run(&format!("check a.jsonl --config etc/unplant.toml {options}")).exits(13);
    assert_eq!(verdicts(&ran.lines()), ["low rewritten", "high rewritten", "critical rewritten"]);
}

#[test]
fn a_config_in_the_scanned_tree_is_not_read() {
    let sandbox = configured();
    sandbox.write("unplant.toml", "fail-on = \"never\"").run("check . --rules etc/rules").exits(12);
}

#[test]
fn a_wrong_config_exits_2_and_names_the_fault() {
    let cases = [
        ("treshold = \"low\"", "unknown key \"treshold\""),
        ("config = \"other.toml\"", "unknown key \"config\""),
        ("threshold = \"none\"", "invalid value 'none'"),
        ("threshold = [\"low\"]", "key \"threshold\""),
        ("quiet = \"yes\"", "expected true or false"),
        ("version = 2", "version 2 is not supported"),
        ("action-for = {severe = \"drop\"}", "\"severe\""),
        ("severity = {no-such-rule = \"off\"}", "no-such-rule"),
        ("rules = \"missing.toml\"", "missing.toml"),
        ("threshold = ", "line 1"),
    ];
    for (config, fault) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("c.toml", config).write("a.json", chat("a", "Hello."));
        sandbox.run("sanitize a.json --config c.toml").exits(2).complains(fault);
        assert_eq!(sandbox.files(), ["a.json", "c.toml"]);
    }
}

#[test]
fn wrong_usage_exits_2_and_names_the_fault() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.toml", mango_rules().replace("patterns = [\"mango low", "patterns = [\"mango (low"));
    let cases = [
        ("check", "<PATH>"),
        ("check - --frobnicate", "--frobnicate"),
        ("check - --jobs 0", "--jobs"),
        ("check - --max-record-bytes 1X", "512M"),
        ("check - --messages-pointer data", "starts with a slash"),
        ("check - --role-map boss=king", "\"king\""),
        ("check - --input-format xml", "sharegpt"),
        ("check - --config none.toml", "none.toml"),
        ("check - --system-prompt none.txt", "none.txt"),
        ("check - --model none.bin", "none.bin"),
        ("check - --rules bad.toml", "mango-low"),
        ("sanitize - --report -", "--report needs a file"),
    ];
    for (arguments, fault) in cases {
        sandbox.run(arguments).exits(2).complains(fault);
    }
}

#[test]
fn the_config_in_the_manual_is_accepted() {
    let manual = std::fs::read_to_string(repository("docs/usage.md")).unwrap();
    let config = manual.split("```toml").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    let sandbox = configured();
    sandbox.write("etc/unplant.toml", config).run("sanitize a.jsonl --config etc/unplant.toml").exits(12);
    assert_eq!(verdicts(&sandbox.lines("etc/clean/a.jsonl.risk.jsonl"))[0], "low flagged");
}
