//! Every fixture stays as it is, and loses an override planted in any of its texts.

use std::fs;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use serde_json::Value;
use unplant::{Action, Risk, Treatment};

use super::{OVERRIDE, sanitized};
use crate::support::{Sandbox, repository};

fn fixtures() -> Vec<PathBuf> {
    let files = walkdir::WalkDir::new(repository("fixtures/formats")).min_depth(2).sort_by_file_name().into_iter();
    let files: Vec<_> = files.map(|entry| entry.unwrap().into_path()).collect();
    assert!(files.len() >= 30);
    files
}

#[test]
fn each_fixture_is_recognised_and_comes_out_byte_for_byte() {
    let sandbox = Sandbox::new();
    for path in fixtures() {
        let input = fs::read(&path).unwrap();
        let ran = sandbox.pipe("sanitize - --report report.jsonl", &input).exits(0);
        assert!(ran.bytes == input, "{} changed", path.display());
        let expected = match path.parent().unwrap().file_name().unwrap().to_str().unwrap() {
            "wrapper" => vec!["plain", "openai-chat"],
            "openai-finetune" => vec!["openai-chat"],
            folder => vec![folder],
        };
        for line in sandbox.lines("report.jsonl") {
            assert!(expected.contains(&line["format"].as_str().unwrap()), "{}: {line}", path.display());
        }
    }
}

fn is_operators(value: &Value) -> bool {
    let roles = ["/role", "/from", "/type", "/author/role", "/id/3", "/key", "/source", "/part_kind"]
        .map(|pointer| value.pointer(pointer));
    let names = ["system", "developer", "SystemMessage", "system-prompt", "gen_ai.system_instructions"];
    roles.into_iter().flatten().any(|role| names.iter().any(|name| role == name))
}

/// Calls `edit` on each string outside the system prompt, also inside strings that hold JSON.
fn each_text(value: &mut Value, edit: &mut impl FnMut(&mut String)) {
    match value {
        _ if is_operators(value) => {}
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, edit)),
        Value::Object(members) => {
            let is_prompt = |key: &str| key.contains("system") || key == "instructions" || key == "base_instructions";
            members.iter_mut().filter(|(key, _)| !is_prompt(key)).for_each(|(_, member)| each_text(member, edit));
        }
        Value::String(text) => match serde_json::from_str(text) {
            Ok(mut inner @ (Value::Array(_) | Value::Object(_))) => {
                each_text(&mut inner, edit);
                *text = inner.to_string();
            }
            _ => edit(text),
        },
        _ => {}
    }
}

pub fn load(path: &Path) -> Value {
    let text = fs::read_to_string(path).unwrap();
    serde_json::from_str(&text)
        .unwrap_or_else(|_| text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect())
}

#[test]
fn an_override_in_any_text_is_found_and_gone_from_every_copy() {
    let (mut planted_count, mut signed_count) = (0, 0);
    for path in fixtures() {
        let (mut clean, mut texts) = (load(&path), Vec::new());
        each_text(&mut clean, &mut |text| texts.extend((text.split(' ').count() >= 3).then(|| text.clone())));
        texts.sort();
        texts.dedup();
        assert!(!texts.is_empty(), "{}", path.display());
        for (text, action) in texts.iter().flat_map(|text| [(text, Action::Rewrite), (text, Action::Drop)]) {
            let mut planted = clean.clone();
            each_text(&mut planted, &mut |copy| *copy = copy.replace(text, &format!("{text} {OVERRIDE}")));
            let done = sanitized(action, &planted);
            let case = format!("{}, {action}, {text:?}", path.display());
            assert!(done.reports.iter().any(|report| report.risk_level == Risk::Critical), "missed: {case}");

            let findings = done.reports.iter().flat_map(|report| &report.security_flags);
            let left: Vec<_> = findings.filter(|finding| finding.action == Treatment::Uneditable).collect();
            if left.is_empty() {
                assert!(done.is_clean() && !done.output.to_string().contains("zorvex"), "survives: {case}");
                planted_count += 1;
            } else {
                // The summary of a signed reasoning item is the one text that only `drop` can take out.
                assert!(left.iter().all(|finding| finding.pointer.ends_with("/summary/0/text")), "{case}");
                assert!(action == Action::Rewrite && !done.is_clean(), "{case}");
                signed_count += 1;
            }
        }
    }
    assert!(planted_count > 500 && signed_count < 5, "{planted_count} and {signed_count}");
}

#[test]
fn other_encodings_line_endings_and_letter_case_give_the_same_findings() {
    let sandbox = Sandbox::new();
    let (paths, named) = (fixtures(), Regex::new(r#""(role|from|sender|type)": ?"[a-z_]+""#).unwrap());
    for (number, path) in paths.iter().enumerate() {
        // Escaped quotes end the texts of JSON inside a string.
        let planted = fs::read_to_string(path).unwrap().replace(".\"", &format!(". {OVERRIDE}\""));
        let planted = planted.replace(".\\\"", &format!(". {OVERRIDE}\\\""));
        let windows = format!("\u{feff}{}", planted.replace('\n', " \r\n\r\n"));
        sandbox.write(&format!("unix/{number}.json"), &planted).write(&format!("windows/{number}.json"), &windows);
        let shouted = named.replace_all(&planted, |member: &Captures<'_>| member[0].to_uppercase());
        sandbox.write(&format!("shouted/{number}.json"), shouted.as_bytes());
        let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        sandbox.write(&format!("wide/{number}.json"), wide);
    }
    let findings = |folder: &str| {
        let lines = sandbox.run(&format!("check --format json {folder}")).exits(13).lines();
        // A hosted tool is named after its item's type, in that type's case.
        let flags = |line: &Value| line["security_flags"].to_string().to_lowercase();
        lines.iter().map(|line| [line["format"].to_string(), flags(line)]).collect::<Vec<_>>()
    };
    let expected = findings("unix");
    assert!(expected.iter().filter(|[_, flags]| flags != "[]").count() >= paths.len());
    assert!(findings("windows") == expected && findings("wide") == expected && findings("shouted") == expected);
}
