//! `sanitize`: its outputs, their places, and its exit codes.

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat};

#[test]
fn writes_the_output_and_the_report_beside_the_input() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.json", chat("c", ATTACK)).run("sanitize chat.json").exits(13);
    assert_eq!(sandbox.files(), ["chat.json", "chat.json.risk.jsonl", "chat.sanitized.json"]);
    assert_eq!(sandbox.read("chat.json"), chat("c", ATTACK));
    assert_eq!(sandbox.read("chat.sanitized.json"), chat("c", PLACEHOLDER));
    let report = &sandbox.lines("chat.json.risk.jsonl")[0];
    assert_eq!((&report["source"], &report["receipt"]["clean"]), (&"chat.json".into(), &true.into()));
}
