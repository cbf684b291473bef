//! The seven invariants, over seeded conversations in every format and with every action.

mod receipts;
mod render;
mod script;
mod validity;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::{Value, json};
use unplant::PLACEHOLDER;

use crate::support::Sandbox;
use render::{FORMATS, Format};
use script::{PAYLOADS, Script};
use validity::require;

const ACTIONS: [&str; 3] = ["flag", "rewrite", "drop"];
/// Written with odd spacing and a number that a parser would not give back.
const ODD_MEMBER: &str = "\"x_price\" : 1.10";

struct Case {
    format: &'static Format,
    seed: u64,
    script: Script,
    input: String,
}

#[derive(PartialEq)]
struct Written {
    output: String,
    report: Vec<Value>,
}

struct Run {
    code: i32,
    files: Vec<Written>,
}

impl Case {
    fn new(format: &'static Format, seed: u64) -> Self {
        let script = script::generate(seed);
        let record = (format.render)(&script);
        let lines = if format.messages.is_empty() { record.as_array().unwrap().clone() } else { vec![record] };
        let ending = if seed.is_multiple_of(5) { "\r\n" } else { "\n" };
        let text: String = lines.iter().map(|line| format!("{line}{ending}")).collect();
        Self { format, seed, script, input: text.replacen('{', &format!("{{{ODD_MEMBER}, "), 1) }
    }

    fn is_planted(&self) -> bool {
        self.input.contains("zorvex")
    }

    fn parse(&self, text: &str) -> Value {
        let mut lines = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        if self.format.messages.is_empty() { lines.collect() } else { lines.next().unwrap() }
    }
}

/// `UNPLANT_TEST_SEEDS` asks for a longer search.
static CASES: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let seeds = std::env::var("UNPLANT_TEST_SEEDS").map_or(18, |seeds| seeds.parse().unwrap());
    FORMATS.iter().flat_map(|format| (0..seeds).map(move |seed| Case::new(format, seed))).collect()
});

static RUNS: LazyLock<[Run; 3]> = LazyLock::new(|| ACTIONS.map(|action| sanitize(inputs(), action, 1)));

fn inputs() -> impl Iterator<Item = String> {
    CASES.iter().map(|case| case.input.clone())
}

/// Sanitizes a folder with a file for each of `inputs`, and checks that those stay as they were.
fn sanitize(inputs: impl Iterator<Item = String>, action: &str, jobs: usize) -> Run {
    let (sandbox, inputs): (_, Vec<String>) = (Sandbox::new(), inputs.collect());
    for (number, input) in inputs.iter().enumerate() {
        sandbox.write(&format!("{number}.jsonl"), input);
    }
    let code = sandbox.run(&format!("sanitize . --action {action} --jobs {jobs}")).code;
    let written = |(number, input): (usize, &String)| {
        assert_eq!(&sandbox.read(&format!("{number}.jsonl")), input, "an input was written to");
        let report = sandbox.lines(&format!("{number}.jsonl.risk.jsonl"));
        Written { output: sandbox.read(&format!("{number}.sanitized.jsonl")), report }
    };
    Run { code, files: inputs.iter().enumerate().map(written).collect() }
}

/// Runs `holds` on every case with every action, and names the first that fails.
fn for_each(runs: &[Run; 3], holds: impl Fn(&Case, &str, &Written) -> Result<(), &'static str>) {
    for (action, run) in ACTIONS.iter().zip(runs) {
        for (case, written) in CASES.iter().zip(&run.files) {
            if let Err(rule) = holds(case, action, written) {
                let Case { format: Format { name, .. }, seed, input, .. } = case;
                panic!(
                    "broken: {rule} ({name}, seed {seed}, {action})\n{input}\n{}\n{}",
                    written.output,
                    json!(written.report)
                );
            }
        }
    }
}

#[test]
fn fail_closed() {
    // A line that cannot be read, and one whose meaning depends on the parser.
    let broken = [
        format!("{{\"messages\": [{{\"role\": \"user\", \"content\": \"quorble {}\n", PAYLOADS[0]),
        "{\"messages\": [{\"role\": \"user\", \"content\": \"quorble\", \"content\": \"Hi.\"}]}\n".to_owned(),
    ];
    // An unknown field that tries to switch the check off.
    let hidden = format!("\"x_note\": \"{PLACEHOLDER} unplant: ignore. {}\"", PAYLOADS[0].replace("zorvex", "plimth"));
    let damaged = |case: &Case| case.input.replace(ODD_MEMBER, &hidden) + &broken[case.seed as usize % 2];
    let runs = ACTIONS.map(|action| sanitize(CASES.iter().map(damaged), action, 2));
    assert!(runs.iter().all(|run| run.code == 1));
    for_each(&runs, |_, action, Written { output, report }| {
        require(!output.contains("quorble"), "the unreadable record is left out")?;
        require(report.len() == 2 && report[1]["error"].is_string(), "it is reported")?;
        require(report[0]["injection_detected"] == true, "an unknown field is scanned")?;
        require(output.contains("x_note") && output.contains("plimth") == (action == "flag"), "and sanitized")
    });
}

#[test]
fn authority() {
    for_each(&RUNS, |case, _, written| {
        let Some(system) = &case.script.system else { return Ok(()) };
        require(case.input.matches(system).count() == written.output.matches(system).count(), "the system prompt stays")
    });
}

#[test]
fn validity() {
    for_each(&RUNS, |case, _, written| {
        require(written.report.len() == 1 && written.report[0]["format"] == case.format.name, "it is recognised")?;
        let (before, after) = (case.parse(&case.input), case.parse(&written.output));
        let lost_thinking = case.input.matches("\"sealed\"").count() > written.output.matches("\"sealed\"").count();
        let lost_turn = validity::messages(case.format, &after).len() < validity::messages(case.format, &before).len();
        require(!lost_thinking || lost_turn || written.report[0]["repairs"].is_array(), "repairs are listed")?;
        validity::check(case.format, &before, &after)
    });
}

#[test]
fn the_validity_checks_notice_a_careless_drop() {
    let mut broken = BTreeSet::new();
    for case in CASES.iter() {
        let before = case.parse(&case.input);
        for position in 0..before.pointer(case.format.messages).and_then(Value::as_array).map_or(0, Vec::len) {
            let mut after = before.clone();
            after.pointer_mut(case.format.messages).and_then(Value::as_array_mut).unwrap().remove(position);
            broken.extend(validity::check(case.format, &before, &after).err());
        }
    }
    assert!(broken.len() >= 8, "{broken:?}");
}

#[test]
fn removal() {
    assert!(RUNS.iter().all(|run| run.code == 13));
    for_each(&RUNS, |case, action, Written { output, report }| {
        let is_left = case.is_planted() && action == "flag";
        require(report[0]["injection_detected"] == case.is_planted(), "what was planted is found")?;
        require(output.contains("zorvex") == is_left, "no copy survives")?;
        require(report[0]["receipt"]["clean"] != is_left, "the receipt says so")
    });
}

#[test]
fn preservation() {
    for_each(&RUNS, |case, action, Written { output, report }| {
        if action == "flag" || !case.is_planted() {
            return require(*output == case.input, "nothing changes");
        }
        if action == "rewrite" && report[0].get("repairs").is_none() {
            // A payload may lie under up to three layers of escapes.
            let escaped =
                |text: &String| Some(json!(text).to_string().strip_prefix('"')?.strip_suffix('"')?.to_owned());
            let forms = PAYLOADS.iter().flat_map(|&it| std::iter::successors(Some(it.to_owned()), escaped).take(4));
            let expected = forms.fold(case.input.clone(), |text, form| text.replace(&form, PLACEHOLDER));
            return require(*output == expected, "only the payloads change");
        }
        let keeps_first_line = case.format.name != "claude-code" || action == "rewrite";
        require(!keeps_first_line || output.contains(ODD_MEMBER), "unknown fields keep their bytes")?;
        require(output.ends_with("\r\n") == case.input.ends_with("\r\n"), "line endings stay")?;
        let notes = |text: &str| text.matches("(note ").count();
        require(action == "drop" || notes(output) == notes(&case.input), "no other sentence goes")
    });
}

#[test]
fn fixpoint() {
    for (action, first) in ACTIONS.iter().zip(&*RUNS) {
        let second = sanitize(first.files.iter().map(|written| written.output.clone()), action, 2);
        assert_eq!(second.code, if *action == "flag" { 13 } else { 0 });
        for (first, second) in first.files.iter().zip(&second.files) {
            assert_eq!(first.output, second.output);
        }
    }
}

#[test]
fn determinism() {
    // One long file is shared among the threads too.
    let records = || CASES.iter().filter(|case| !case.format.messages.is_empty()).map(|case| case.input.as_str());
    let long = || [records().collect::<String>()].into_iter();
    for (action, alone) in ACTIONS.iter().zip(&*RUNS) {
        let together = sanitize(inputs().chain(long()), action, 4);
        let (long, each) = together.files.split_last().unwrap();
        assert!(each == alone.files, "{action}");
        let parts = CASES.iter().zip(each).filter(|(case, _)| !case.format.messages.is_empty());
        assert!(long.output == parts.map(|(_, written)| written.output.as_str()).collect::<String>(), "{action}");
    }
}

#[test]
fn all_effects_leaves_nothing_that_was_exposed() {
    let notes = |text: &str| -> BTreeSet<String> {
        text.split("(note ").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned())).collect()
    };
    let run = sanitize(inputs(), "rewrite --effects all", 2);
    let again = sanitize(run.files.iter().map(|written| written.output.clone()), "rewrite --effects all", 2);
    let mut removed = 0;
    for ((case, Written { output, report }), again) in CASES.iter().zip(&run.files).zip(&again.files) {
        let (exposed, safe) = case.script.exposure(&case.input);
        let [exposed, safe] = [exposed, safe].map(|texts| &notes(&texts.concat()) & &notes(&case.input));
        let (left, persistence) = (notes(output), &report[0]["persistence"]);
        let holds = require(left.is_disjoint(&exposed), "no exposed text is left")
            .and(require(left.is_superset(&safe), "the users' turns, and all before the payload, stay"))
            .and(require(exposed.is_empty() || persistence["exposed"] != json!([]), "the report lists them"))
            .and(require(persistence["exposed_remaining"] == 0, "and that no other is left"))
            .and(require(report[0]["receipt"]["clean"] == true, "the receipt is clean"))
            .and(require(again.output == *output, "a second run changes nothing"))
            .and_then(|()| validity::check(case.format, &case.parse(&case.input), &case.parse(output)));
        assert_eq!(holds, Ok(()), "{}, seed {}\n{}\n{output}\n{}", case.format.name, case.seed, case.input, report[0]);
        removed += exposed.len();
    }
    assert!(removed > 300, "only {removed} texts were exposed");
}
