//! What a walk reads, and what it says of the rest.

use crate::support::{ATTACK, Sandbox, chat};

fn folder(names: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for name in names {
        sandbox.write(&format!("in/{name}"), chat("c", "Hello."));
    }
    sandbox
}

/// The names that `check` reads, and what it says on stderr.
fn checked(sandbox: &Sandbox, arguments: &str) -> (String, String) {
    let ran = sandbox.run(&format!("check {arguments} --format json")).exits(0);
    let sources: Vec<String> = ran.lines().iter().map(|line| line["source"].as_str().unwrap().to_owned()).collect();
    (sources.join(" ").replace("in/", ""), ran.stderr.replace("in/", ""))
}

#[test]
fn it_takes_hidden_files_and_names_what_it_leaves_but_for_outputs() {
    let sandbox = folder(&[".cache/a.JSONL", "b.ndjson", ".git/c.json", "d.txt", "e.sanitized.json", "f.risk.jsonl"]);
    let passed_over = "2 clean.\nPassed over in/e.sanitized.json, in/f.risk.jsonl, in/d.txt.\n";
    sandbox.run("sanitize in --out-dir out").exits(0).complains(passed_over);
    let outputs: Vec<String> = sandbox.files().into_iter().filter(|name| name.starts_with("out")).collect();
    let expected =
        [".cache/a.JSONL.risk.jsonl", ".cache/a.sanitized.JSONL", "b.ndjson.risk.jsonl", "b.sanitized.ndjson"];
    assert_eq!(outputs, expected.map(|name| format!("out/{name}")));

    let before = sandbox.files();
    assert_eq!(checked(&sandbox, "in").0, ".cache/a.JSONL b.ndjson e.sanitized.json");
    assert_eq!(sandbox.files(), before);
    for _ in 0..2 {
        sandbox.run("sanitize in").exits(0).complains(passed_over);
    }
}

#[test]
fn many_are_named_briefly_and_the_likely_ones_first() {
    let sandbox = folder(&["a.json", "b", "c", "d", "e", "f", "g\u{1b}", "old\u{1b}.jsonl.1"]);
    let summary = sandbox.run("check in").exits(0).stdout;
    assert!(
        summary.ends_with("\nPassed over in/old\\u{1b}.jsonl.1, in/b, in/c, in/d, in/e and 2 more.\n"),
        "{summary}"
    );
}

#[test]
fn include_widens_it_and_exclude_narrows_it() {
    let sandbox = folder(&["a.json", "logs/b.jsonl.1", "logs/deep/c.json", "vendor/d.json"]);
    sandbox.write("unplant.toml", "include = ['*.1']\nexclude = ['vendor/', 'c.json']");
    for (options, read, passed_over) in [
        ("--include *.1 --exclude vendor", "a.json logs/b.jsonl.1 logs/deep/c.json", "vendor"),
        ("--config unplant.toml", "a.json logs/b.jsonl.1", "logs/deep/c.json, vendor"),
        ("--include *.1 --exclude logs/*", "a.json vendor/d.json", "logs/b.jsonl.1, logs/deep"),
        ("--exclude in/logs/**/*.json", "a.json vendor/d.json", "logs/b.jsonl.1, logs/deep/c.json"),
        ("in/a.json --exclude * --include *", "a.json", "logs, vendor"),
    ] {
        assert_eq!(checked(&sandbox, &format!("in {options}")), (read.into(), format!("Passed over {passed_over}.\n")));
    }
    sandbox.run("check in --exclude [a").exits(2).complains("--exclude");
}

#[test]
fn it_reads_neither_the_baseline_nor_the_outputs_of_included_files() {
    let sandbox = Sandbox::new();
    let baseline = sandbox.write("in/chat", chat("c", ATTACK)).run("check in/chat --format json").stdout;
    sandbox.write("in/accepted.jsonl", baseline);
    for _ in 0..2 {
        let ran = sandbox.run("sanitize in --include * --baseline in/accepted.jsonl").exits(0);
        assert_eq!(ran.stderr, "Sanitized 1 conversation in 1 file: 1 clean. 1 finding accepted.\n");
    }
}

#[test]
fn only_a_whole_report_or_log_goes_unread_and_it_is_named() {
    let sandbox = folder(&["a.json"]);
    sandbox.run("sanitize in --out-dir out --report in/r.jsonl --audit-log in/log.jsonl").exits(0);
    assert_eq!(checked(&sandbox, "in"), ("a.json".into(), "Passed over log.jsonl, r.jsonl.\n".into()));
    for name in ["in/r.jsonl", "in/log.jsonl"] {
        sandbox.write(name, sandbox.read(name) + &chat("c", ATTACK)).run(&format!("check {name}")).exits(13);
    }
}
