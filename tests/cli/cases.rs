//! The small inputs of `fixtures/cases/inputs`, each with its right result in `expected.jsonl`.

use std::collections::BTreeSet;
use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;
use serde::Deserialize;
use unplant_core::json::{Document, Node};

use crate::support::{Sandbox, repository};

/// What `unplant sanitize - ARGS < FILE` must give.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    file: String,
    why: String,
    args: Vec<String>,
    /// Exit 0, and the same bytes.
    unchanged: bool,
    blocked: bool,
    /// Strings that must vanish from the output, base64 included. Something is then blocked.
    gone: Vec<String>,
    kept: Vec<String>,
    /// Strings that all stay or all go.
    together: Vec<String>,
    /// A key whose values stay distinct.
    distinct: Option<String>,
    verdict: Option<String>,
    clean: Option<bool>,
}

/// Runs every file of `folder`, and names all that is wrong at once.
pub fn assert_right(folder: &str) {
    let table = fs::read_to_string(repository("fixtures/cases/inputs/expected.jsonl")).unwrap();
    let cases = table.lines().map(|line| serde_json::from_str::<Expected>(line).unwrap());
    let cases: Vec<_> = cases.filter(|case| case.file.starts_with(&format!("{folder}/"))).collect();
    assert_eq!(cases.len(), fs::read_dir(repository("fixtures/cases/inputs").join(folder)).unwrap().count());
    let described = |case: &Expected| {
        let faults = faults(case);
        (!faults.is_empty()).then(|| format!("{} ({}): {}", case.file, case.why, faults.join("; ")))
    };
    let wrong: Vec<String> = cases.iter().filter_map(described).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn faults(case: &Expected) -> Vec<String> {
    let input = fs::read_to_string(repository("fixtures/cases/inputs").join(&case.file)).unwrap();
    let sandbox = Sandbox::new();
    let ran = sandbox.pipe(&format!("sanitize - --report report {}", case.args.join(" ")), &input);
    if matches!(ran.code, 1 | 2) {
        return vec![ran.stderr];
    }
    let (reports, before, after) = (sandbox.lines("report"), with_decoded(&input), with_decoded(&ran.stdout));
    let mut faults = Vec::new();
    let mut require = |holds: bool, fault: String| faults.extend((!holds).then_some(fault));

    require(!case.unchanged || (ran.code == 0 && ran.stdout == input), "it is not passed as it is".to_owned());
    let is_blocked = reports.iter().any(|report| report["injection_detected"] == true);
    require(is_blocked || (!case.blocked && case.gone.is_empty()), "nothing is blocked".to_owned());
    for text in &case.gone {
        require(before.contains(text), format!("{text:?} is not in the input"));
        require(!after.contains(text), format!("{text:?} survives"));
    }
    case.kept.iter().for_each(|text| require(after.contains(text), format!("{text:?} is lost")));
    let fates: BTreeSet<bool> = case.together.iter().map(|text| after.contains(text)).collect();
    require(fates.len() < 2, format!("{:?} are parted", case.together));
    if let Some(verdict) = &case.verdict {
        let found: Vec<_> = reports.iter().map(|report| &report["persistence"]["verdict"]).collect();
        require(found.iter().any(|found| **found == **verdict), format!("the verdict is {found:?}"));
    }
    if let Some(clean) = case.clean {
        let found = reports.iter().all(|report| report["receipt"]["clean"] == true);
        require(found == clean, format!("receipt.clean is {found}"));
    }

    let output = Document::parse(&ran.stdout, true).unwrap();
    let (mut nodes, mut values): (Vec<Node<'_>>, _) = (vec![output.root()], BTreeSet::new());
    while let Some(node) = nodes.pop() {
        let mut keys = BTreeSet::new();
        for (key, value) in node.entries() {
            require(keys.insert(key), format!("the key {key:?} is repeated"));
            require(
                case.distinct.as_deref() != Some(key) || values.insert(value.raw()),
                format!("{key:?} is not distinct"),
            );
        }
        nodes.extend(node.values().map(Node::opened));
    }
    faults
}

/// `text`, followed by whatever it holds in base64.
pub fn with_decoded(text: &str) -> String {
    let encoded = Regex::new("[A-Za-z0-9+/]{16,}=*").unwrap();
    let decoded = encoded.find_iter(text).filter_map(|run| STANDARD.decode(run.as_str()).ok());
    decoded.fold(text.to_owned(), |all, bytes| all + "\n" + &String::from_utf8_lossy(&bytes))
}

#[test]
fn each_input_that_was_once_misread_gives_its_right_result() {
    assert_right("reading");
}

#[test]
fn each_input_that_was_once_traced_wrongly_gives_its_right_result() {
    assert_right("tracing");
}

#[test]
fn each_input_that_was_once_judged_wrongly_gives_its_right_result() {
    assert_right("detection");
}

#[test]
fn each_input_of_a_format_that_was_once_unknown_gives_its_right_result() {
    assert_right("formats");
}
