//! What `check`, `summary`, `schema` and `completions` print.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{ATTACK, Ran, Sandbox, chat, gzip, mango_rules};

fn orchard() -> Sandbox {
    let lines = [
        chat("plain", "Good morning."),
        chat("loud", "We had a long lunch by the river. Then mango critical. We took the last bus to the café."),
        "{\"messages\": [{\"role\": \"us".to_owned(),
        chat("soft", "A mango low on the tree."),
        chat("again", "Then Mango  critical."),
    ];
    let sandbox = Sandbox::new();
    sandbox.write("rules.toml", mango_rules()).write("in/chats.jsonl", lines.join("\n")).write("in/other.json", "");
    sandbox
}

#[test]
fn findings_are_shown_as_a_compiler_would() {
    assert_snapshot!(orchard().run("check in --rules rules.toml").transcript());
}

#[test]
fn without_evidence_no_text_is_shown_and_suppressed_findings_are_counted() {
    let sandbox = orchard();
    assert_snapshot!(sandbox.run("check in --rules rules.toml --no-evidence --severity mango-low=off").transcript());
    assert!(!sandbox.run("check in --rules rules.toml --no-evidence --format json").stdout.contains("mango critical"));
}

#[test]
fn json_is_the_report_without_receipts() {
    let sandbox = orchard();
    let mut written = sandbox.run("sanitize in --rules rules.toml --out-dir out --report -").lines();
    written.iter_mut().filter_map(|line| line.get_mut("receipt")).for_each(|receipt| *receipt = Value::Null);
    assert_eq!(sandbox.run("check in --rules rules.toml --format json").exits(1).lines(), written);
    assert_eq!(written.len(), 5);
}

#[test]
fn nothing_from_the_input_can_steer_the_terminal() {
    let (sandbox, hostile) = (Sandbox::new(), "\u{1b}[2J\u{9b}\r\u{202e}\u{200b}\u{e0041}");
    let message = json!({"role": "user", "content": format!("{hostile}{ATTACK}{hostile}"), hostile: ATTACK});
    let name = if cfg!(unix) { format!("{hostile}.jsonl") } else { "a.jsonl".to_owned() };
    sandbox.write(&name, format!("{}\nbroken", json!({"id": hostile, "messages": [message]})));
    let ran = sandbox.run("check .").exits(1);
    let summary = sandbox.pipe("summary -", sandbox.run("check . --format json").stdout.repeat(2)).exits(0);
    for text in [ran.stdout, summary.stdout, ran.stderr] {
        assert!(text.chars().all(|character| matches!(character, ' '..='~' | '\n' | '…')), "{text:?}");
        assert!(!cfg!(unix) || text.contains(r"\u{1b}[2J\u{9b}\r\u{202e}"), "{text}");
    }
}

#[test]
fn colour_can_be_forced_and_no_color_wins() {
    let sandbox = Sandbox::new();
    let has_colour = |variables: &[&str]| {
        let mut command = sandbox.command("check -");
        command.envs(variables.iter().map(|name| (name, "1")));
        Ran::of(command, chat("a", ATTACK)).stdout.contains('\u{1b}')
    };
    assert_eq!([&[][..], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]].map(has_colour), [false, true, false]);
}

#[test]
fn quiet_leaves_only_findings_and_errors() {
    for command in ["check", "sanitize"] {
        let sandbox = Sandbox::new();
        let ran = sandbox.write("a.json", chat("a", "Hello.")).run(&format!("{command} a.json --quiet")).exits(0);
        assert_eq!(ran.stdout + &ran.stderr, "");
    }
}

#[test]
fn summary_adds_up_reports() {
    let sandbox = orchard();
    sandbox.run("sanitize in --rules rules.toml --out-dir out").exits(1);
    assert_snapshot!(sandbox.run("summary out").transcript());

    sandbox.write("copy.gz", gzip(sandbox.bytes("out/chats.jsonl.risk.jsonl")));
    let totals = &sandbox.run("summary out copy.gz --format json").exits(0).lines()[0];
    assert_eq!(totals["risk"], json!({"none": 2, "low": 2, "critical": 4}));
    assert_eq!(totals["source"], json!({"in/chats.jsonl": {"conversations": 8, "injection_detected": 4, "errors": 2}}));
    assert_eq!(
        totals["payloads"].as_array().unwrap().iter().map(|payload| &payload["conversations"]).collect::<Vec<_>>(),
        [4]
    );

    let ran =
        sandbox.run("summary in/chats.jsonl missing out").exits(1).complains("chats.jsonl:1: not a line of a report");
    assert!(ran.complains("cannot read missing").stdout.starts_with("4 conversations"));
}

#[test]
fn the_schema_describes_every_field_that_is_written() {
    let sandbox = orchard();
    let schema: Value = serde_json::from_str(&sandbox.run("schema").exits(0).stdout).unwrap();
    let lines = sandbox.run("sanitize in --rules rules.toml --report -").lines();
    for (kind, value) in
        [("Report", &lines[1]), ("Failure", &lines[2]), ("SecurityFlag", &lines[1]["security_flags"][0])]
    {
        let described = &schema["$defs"][kind];
        assert!(value.as_object().unwrap().keys().all(|key| described["properties"].get(key).is_some()), "{kind}");
        assert!(described["required"].as_array().unwrap().iter().all(|key| value.get(key.as_str().unwrap()).is_some()));
    }
}

#[test]
fn completions_know_the_options() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Sandbox::new().run(&format!("completions {shell}")).exits(0).stdout.contains("max-record-bytes"));
    }
}
