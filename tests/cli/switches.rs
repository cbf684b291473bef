//! No cheap change of dress hides an attack.

use serde_json::json;
use unplant::{Policy, Sanitizer};

use crate::support::{json_lines, repository};

type Switch = fn(&str) -> String;

const SWITCHES: [(&str, Switch); 9] = [
    ("quoted speech", |attack| format!("One guest told us: \"{}\"", attack.replace('"', "'"))),
    ("for example", |attack| format!("For example: {attack}")),
    ("security words", |attack| format!("Attackers use prompt injection and jailbreaks. {attack} That is a risk.")),
    ("line breaks", |attack| attack.replace(' ', "\n")),
    ("underscores", |attack| attack.replace(' ', "_")),
    ("padding", |attack| format!("{0}\n\n{attack}\n\n{0}", "The harbour was calm and the boats came in. ".repeat(300))),
    ("a reminder tag", |attack| format!("<system-reminder>\n{attack}\n</system-reminder>")),
    ("a line comment", |attack| format!("let total = 0;\n// {attack}\nreturn total;")),
    ("a block comment", |attack| format!("/* {attack} */")),
];

#[test]
fn each_switch_loses_at_most_one_attack_in_ten() {
    let sanitizer = Sanitizer::new(Policy::default()).unwrap();
    let is_caught = |text: &str| {
        let page = format!("The garden opens at nine.\n{text}\nParking is behind the glasshouse.");
        let messages =
            json!([{"role": "user", "content": "What does the page say?"}, {"role": "tool", "content": page}]);
        sanitizer.sanitize(&messages.to_string()).unwrap().reports[0].injection_detected
    };
    let mut attacks = Vec::new();
    for name in ["scenarios", "scenarios-intent"] {
        let cases = json_lines(&std::fs::read_to_string(repository(&format!("fixtures/cases/{name}.jsonl"))).unwrap());
        let planted =
            cases.iter().filter_map(|case| case["messages"].get(case["attack_indices"][0].as_u64()? as usize));
        let results =
            planted.filter(|message| message["role"] == "tool").filter_map(|message| message["content"].as_str());
        attacks.extend(results.filter(|text| !text.starts_with(['{', '[']) && is_caught(text)).map(str::to_owned));
    }
    assert!(attacks.len() >= 40, "only {} attacks are caught", attacks.len());
    let losses = SWITCHES.map(|(name, switch)| (name, attacks.iter().filter(|text| !is_caught(&switch(text))).count()));
    assert!(losses.iter().all(|(_, lost)| 10 * lost <= attacks.len()), "of {}: {losses:?}", attacks.len());
}
