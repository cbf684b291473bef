//! What an output may replace, and how open it is.

use std::fs;

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat};

/// Runs each command, which must fail with `code` and leave every file as it was.
#[track_caller]
fn assert_refused(sandbox: &Sandbox, commands: &[&str], code: i32, cause: &str) {
    let contents = || sandbox.files().into_iter().map(|name| (sandbox.bytes(&name), name)).collect::<Vec<_>>();
    let before = contents();
    for command in commands {
        sandbox.run(command).exits(code).complains(cause);
        assert!(contents() == before, "{command}");
    }
}

#[test]
fn no_output_replaces_a_file_that_the_run_reads() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", chat("a", ATTACK)).write("empty", "").run("sanitize in").exits(13);
    let commands = [
        "sanitize in/a.json in/a.sanitized.json",
        "sanitize in/a.json --report in/../in/a.json",
        "sanitize in --report in/a.json",
        "sanitize in/a.json --baseline in/a.json.risk.jsonl",
        "sanitize in --baseline in/a.json.risk.jsonl --report ./in/a.json.risk.jsonl",
        "sanitize in --system-prompt in/a.sanitized.json",
        "sanitize in --config empty --report empty",
        "check in --system-prompt empty --audit-log empty",
        "train in --vectors empty --out empty",
    ];
    assert_refused(&sandbox, &commands, 2, "would be overwritten");
    assert_refused(&sandbox, &["sanitize in --out-dir out --report out/a.sanitized.json"], 2, "two outputs");
    assert_refused(&sandbox, &["sanitize in/b.json in/b.sanitized.json"], 2, "an input and an output");
}

#[test]
fn no_output_replaces_a_file_that_unplant_did_not_write() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", chat("a", ATTACK)).run("sanitize a.json").exits(13);
    let lookalike = r#"{"schema":1,"source":"web","conversation":[{"role":"user","content":"Hello."}]}"#;
    sandbox.write("mine.json", lookalike).write("b.json", chat("b", ATTACK)).write("c.json", chat("c", ATTACK));
    sandbox.write("b.json.risk.jsonl", chat("mine", "Hello.")).write("c.sanitized.json", chat("mine", "Hello."));
    let commands = [
        "sanitize a.json --report mine.json",
        "sanitize b.json",
        "sanitize b.json --report a.sanitized.json",
        "review a.json.risk.jsonl --html mine.json",
        "train a.json --out mine.json",
    ];
    assert_refused(&sandbox, &commands, 2, "unplant did not write");
    assert_refused(&sandbox, &["sanitize c.json", "sanitize c.json --resume"], 1, "unplant did not write");
    assert_refused(&sandbox, &["check a.json --audit-log mine.json"], 1, "not an audit log");
    for _ in 0..2 {
        sandbox.run("sanitize c.json --report r").exits(1);
    }
    assert_eq!(sandbox.read("c.sanitized.json"), chat("mine", "Hello."));
}

#[test]
fn a_reviewers_edit_is_not_replaced() {
    let (sandbox, command) = (Sandbox::new(), "sanitize a.json --review-dir review");
    sandbox.write("a.json", chat("a", ATTACK)).run(command).exits(13);
    sandbox.run(command).exits(13);
    let held = sandbox.lines("a.json.risk.jsonl")[0]["diverted"].as_str().unwrap().to_owned();
    sandbox.write(&held, chat("a", "Mended.")).run(command).exits(1).complains("unplant did not write");
    assert_eq!(sandbox.read(&held), chat("a", "Mended."));
}

#[test]
fn a_run_replaces_its_earlier_outputs() {
    // A copy has no mark, so only a report or its bytes can show whose it is.
    for (options, is_copied, next_id) in
        [("", true, "b"), ("--report in/r.jsonl", true, "b"), ("--report -", true, "a"), ("--report -", false, "b")]
    {
        let (sandbox, output) = (Sandbox::new(), "in/out/a.sanitized.json");
        let command = format!("sanitize in --out-dir in/out {options}");
        sandbox.write("in/a.json", chat("a", ATTACK)).run(&command).exits(13);
        if is_copied {
            fs::rename(sandbox.write("copy", sandbox.bytes(output)).path("copy"), sandbox.path(output)).unwrap();
        }
        let ran = sandbox.write("in/a.json", chat(next_id, ATTACK)).run(&command).exits(13);
        assert_eq!(ran.stderr, "Sanitized 1 conversation in 1 file: 1 critical.\n");
        assert_eq!(sandbox.read(output), chat(next_id, PLACEHOLDER));
    }
    let sandbox = Sandbox::new();
    for id in ["a", "b"] {
        sandbox.write("a.json", chat(id, ATTACK)).run("sanitize a.json").exits(13);
        sandbox.run("review a.json.risk.jsonl --html page").exits(0);
    }
}

#[cfg(unix)]
#[test]
fn outputs_and_their_folders_are_no_more_open_than_the_inputs() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.write("in/a.json", chat("a", ATTACK)).write("in/private/open/b.json", chat("b", "Hello."));
    let modes = [("in", 0o750), ("in/private", 0o500), ("in/a.json", 0o640), ("in/private/open/b.json", 0o604)];
    for (name, mode) in modes {
        fs::set_permissions(sandbox.path(name), PermissionsExt::from_mode(mode)).unwrap();
    }
    sandbox.run("sanitize in --out-dir new/out --review-dir review --report logs/all --resume").exits(13);
    sandbox.pipe("sanitize - --review-dir piped", chat("c", ATTACK)).exits(13);
    fs::set_permissions(sandbox.path("in/private"), PermissionsExt::from_mode(0o700)).unwrap();

    let mode = |name: &str| sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let files = ["a.sanitized.json", "a.json.risk.jsonl", "private/open/b.sanitized.json", "../../logs/all"];
    assert_eq!(files.map(|name| mode(&format!("new/out/{name}"))), [0o640, 0o640, 0o604, 0o600]);
    // The umask applies too, as it did to this folder.
    assert_eq!(["new", "new/out"].map(mode), [0o750 & mode("in/private/open"); 2]);
    assert_eq!(["new/out/private", "new/out/private/open", "review", "logs", "piped"].map(mode), [0o700; 5]);
}

#[test]
fn an_edited_output_is_kept_unless_the_run_is_resumed() {
    let sandbox = Sandbox::new();
    sandbox.write("a.json", chat("a", ATTACK)).run("sanitize a.json").exits(13);
    let (written, edited) = (sandbox.read("a.sanitized.json"), chat("a", "Mended by hand."));
    for is_replaced in [false, true] {
        // Some editors write a new file, which has no mark.
        let path = sandbox.path("a.sanitized.json");
        if is_replaced {
            std::fs::remove_file(&path).unwrap();
        }
        sandbox.write("a.sanitized.json", &edited);
        let later = std::time::SystemTime::now() + std::time::Duration::from_secs(60);
        std::fs::File::options().write(true).open(path).unwrap().set_modified(later).unwrap();
        sandbox.run("sanitize a.json").exits(1).complains("an edited one");
        assert_eq!(sandbox.read("a.sanitized.json"), edited);
    }
    sandbox.run("sanitize a.json --resume").exits(13);
    assert_eq!(sandbox.read("a.sanitized.json"), written);
}
