//! The library does to one record what the command line does.

use serde_json::{Value, json};
use unplant::{Action, Error, Mismatch, Policy, Report, Risk, Sanitizer, View, judge};

use crate::judge_server::{Reply, Server};
use crate::support::{ATTACK, Sandbox, chat};

fn sanitizer(change: impl FnOnce(&mut Policy)) -> Result<Sanitizer, Error> {
    let mut policy = Policy::default();
    change(&mut policy);
    Sanitizer::new(policy)
}

/// As the command line reports them for a.json.
fn lines(mut reports: Vec<Report>) -> Vec<Value> {
    reports.iter_mut().for_each(|report| report.source = "a.json".to_owned());
    reports.iter().map(|report| serde_json::from_str(&serde_json::to_string(report).unwrap()).unwrap()).collect()
}

/// One conversation as a value and as lines, and a value that holds two.
fn records() -> [String; 3] {
    let [hello, attack] = ["Hello", ATTACK].map(|text| json!({"role": "user", "content": text}));
    let two = format!("{{\"data\": [{}, {}]}}", chat("a", "Hello"), chat("b", ATTACK));
    [format!("\u{feff}{:#}\n", json!([hello, attack])), format!("{hello}\n{attack}\n"), two]
}

#[test]
fn outputs_reports_and_views_equal_those_of_the_command_line() {
    let (sanitizer, sandbox) = (sanitizer(|_| {}).unwrap(), Sandbox::new());
    for record in records() {
        let outcome = sanitizer.sanitize(&record).unwrap();
        sandbox.write("a.json", &record).run("sanitize a.json").exits(13);
        assert_eq!(outcome.output, sandbox.read("a.sanitized.json"));
        assert_eq!(lines(outcome.reports), sandbox.lines("a.json.risk.jsonl"));
        assert_eq!(lines(sanitizer.check(&record).unwrap()), sandbox.run("check a.json --format json").lines());
        let envelopes = sandbox.pipe("sanitize - --envelope", &record).stdout;
        assert_eq!(sanitizer.envelopes(&record).unwrap().output + "\n", envelopes);
        for (view, option) in [(View::Text, "--quiet"), (View::Diff, "--diff"), (View::Sarif, "--format sarif")] {
            let printed = sandbox.run(&format!("check a.json {option}")).stdout;
            assert_eq!(sanitizer.show(view, "a.json", &record).unwrap(), printed);
        }
        let page = sanitizer.show(View::Review, "a.json", &record).unwrap();
        assert!(page.contains(&format!(r#"{{"text":"{ATTACK}","flag":0,"redaction":0}}"#)));
    }
}

#[test]
fn verify_names_what_is_wrong() {
    let (strict, lax) = (sanitizer(|_| {}).unwrap(), sanitizer(|policy| policy.action = Action::Flag).unwrap());
    for record in records() {
        for outcome in [strict.sanitize(&record).unwrap(), strict.envelopes(&record).unwrap()] {
            let verify = |output: &str, original| strict.verify(output, &outcome.reports, original);
            verify(&outcome.output, Some(&record)).unwrap();
            assert!(matches!(verify(&outcome.output.replace("Hello", "Hallo"), None), Err(Mismatch::Altered)));
            assert!(matches!(verify(&outcome.output, Some("[]")), Err(Mismatch::OtherOriginal)));
        }
        assert!(matches!(strict.verify(&record, &strict.check(&record).unwrap(), None), Err(Mismatch::NoReceipt)));
        // A forged receipt does not get past the fresh scan.
        let mut reports = lax.sanitize(&record).unwrap().reports;
        reports.iter_mut().flat_map(|report| &mut report.receipt).for_each(|receipt| receipt.clean = true);
        assert!(matches!(strict.verify(&record, &reports, None), Err(Mismatch::Unclean(_))));
    }
}

#[test]
fn a_slip_in_the_policy_or_the_record_is_a_typed_error() {
    let slips: [fn(&mut Policy); 3] = [
        |policy| policy.severities.extend([("no-such-rule".to_owned(), Risk::Low)]),
        |policy| policy.hints.format = Some("no-such-format".to_owned()),
        |policy| policy.hints.messages_pointer = Some("history".to_owned()),
    ];
    assert!(slips.into_iter().all(|slip| matches!(sanitizer(slip), Err(Error::Policy(_)))));
    assert!(matches!(sanitizer(|_| {}).unwrap().sanitize("[]\n{broken"), Err(Error::Unreadable(_))));
}

#[test]
fn the_judge_has_the_command_lines_defaults() {
    let found = json!({"message": 0, "quotation": "Hello there", "flag": "injection_detected", "severity": "high"});
    let server = Server::new(move |_, _| Reply::findings(std::slice::from_ref(&found)));
    let mut settings = judge::Settings::new(&server.url, "m").unwrap();
    settings.scope = judge::Scope::All;
    let (record, sanitizer) = (chat("a", "Hello there"), sanitizer(|_| {}).unwrap().with_judge(&settings).unwrap());
    let command = format!("check a.json --format json --judge-scope all --judge-model m --judge-url {}", server.url);
    let printed = Sandbox::new().write("a.json", &record).run(&command).exits(12).lines();
    assert_eq!(lines(sanitizer.check(&record).unwrap()), printed);
}
