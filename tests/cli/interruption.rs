//! Pauses, closed pipes, signals, growing files, and `--resume`.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat, gzip, wait_until};

fn spawn(sandbox: &Sandbox, arguments: &str) -> Child {
    sandbox.command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn has_partial_file(sandbox: &Sandbox) -> bool {
    sandbox.files().iter().any(|name| name.ends_with(".partial"))
}

#[test]
fn stdin_is_answered_whenever_it_pauses() {
    for jobs in [1, 3] {
        let sandbox = Sandbox::new();
        let mut child = spawn(&sandbox, &format!("sanitize - --jobs {jobs}"));
        let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let (sender, lines) = std::sync::mpsc::channel();
        std::thread::spawn(move || BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap())));
        let line = chat("a", ATTACK);
        let (start, end) = line.split_at(20);
        stdin.write_all(start.as_bytes()).unwrap();
        for _ in 0..3 {
            // The start of the next record must not hold this one back.
            stdin.write_all(format!("{end}\n{start}").as_bytes()).unwrap();
            assert_eq!(lines.recv_timeout(std::time::Duration::from_secs(60)).unwrap(), chat("a", PLACEHOLDER));
        }
        stdin.write_all(end.as_bytes()).unwrap();
        drop(stdin);
        assert_eq!(child.wait().unwrap().code(), Some(13));
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly_and_not_with_success() {
    let sandbox = Sandbox::new();
    for arguments in ["sanitize - --report r", "check - --format json", "check -"] {
        let mut child = spawn(&sandbox, arguments);
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(chat("a", "Hello.").as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr, sandbox.files()), (Some(1), vec![], vec![]), "{arguments}");
    }
}

#[cfg(unix)]
#[test]
fn a_signal_leaves_no_file_behind() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let sandbox = Sandbox::new();
        let mut child = spawn(&sandbox, "sanitize - --report r");
        let stdin = child.stdin.take();
        wait_until(|| has_partial_file(&sandbox));
        let kill = format!("kill -{signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!((child.wait().unwrap().code(), sandbox.files()), (Some(code), vec![]));
        drop(stdin);
    }
}

#[test]
fn a_file_that_changes_while_it_is_read_gets_no_output() {
    let (sandbox, line) = (Sandbox::new(), chat("a", "Hello.") + "\n");
    sandbox.write("a.jsonl", line.repeat(20_000));
    let mut file = std::fs::File::options().append(true).open(sandbox.path("a.jsonl")).unwrap();
    let mut child = spawn(&sandbox, "sanitize a.jsonl");
    while child.try_wait().unwrap().is_none() {
        file.write_all(b"\n").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    let mut stderr = String::new();
    child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    assert!(stderr.contains("changed while it was read"), "{stderr}");
    assert_eq!(sandbox.files(), ["a.jsonl", "a.jsonl.risk.jsonl"]);
}

#[test]
fn a_killed_run_that_is_resumed_equals_one_that_was_not() {
    let sandboxes = [Sandbox::new(), Sandbox::new()];
    for (sandbox, index) in sandboxes.iter().flat_map(|sandbox| (0..60).map(move |index| (sandbox, index))) {
        let line = chat(&index.to_string(), if index == 3 { ATTACK } else { "Good morning." }) + "\n";
        sandbox.write(&format!("in/{index:02}.jsonl"), line.repeat(if index == 30 { 20_000 } else { 3 }));
    }
    let [whole, killed] = &sandboxes;
    whole.run("sanitize in --out-dir out").exits(13);

    // Its last input is a pipe that stays open, so it cannot finish before it is killed.
    let mut child = spawn(killed, "sanitize in - --out-dir out --jobs 1");
    wait_until(|| killed.path("out/29.jsonl.risk.jsonl").exists());
    wait_until(|| has_partial_file(killed) || killed.path("out/30.jsonl.risk.jsonl").exists());
    child.kill().unwrap();
    child.wait().unwrap();

    killed.run("sanitize in --out-dir out --resume").exits(13).complains("files already done");
    assert_eq!(killed.files(), whole.files());
    assert!(whole.files().iter().all(|name| killed.bytes(name) == whole.bytes(name)));
}

#[test]
fn resume_redoes_a_file_after_any_change() {
    let input = format!("{}\n{}\n", chat("a", "Hello."), chat("b", ATTACK));
    type Change = fn(String) -> String;
    let changes: [(&str, Change, &str); 10] = [
        ("a.jsonl", |text| text.replace("Hello", "Hallo"), ""),
        ("a.jsonl", |text| text + &chat("c", "Hello."), ""),
        ("a.jsonl", |text| text + "\n", ""),
        ("a.sanitized.jsonl", |text| text.replace("Hello", "Hallo"), ""),
        ("a.sanitized.jsonl", |text| text + &chat("c", ATTACK), ""),
        ("a.sanitized.jsonl", |text| text.lines().next().unwrap().to_owned(), ""),
        ("a.jsonl.risk.jsonl", |text| text.lines().next().unwrap().to_owned() + "\n", ""),
        ("a.jsonl.risk.jsonl", |text| text.replace("\"detector\":\"", "\"detector\":\"old "), ""),
        ("a.jsonl", |text| text, "--action flag"),
        ("a.jsonl", |text| text, "--envelope"),
    ];
    for (name, change, options) in changes {
        let sandbox = Sandbox::new();
        sandbox.write("a.jsonl", &input).run("sanitize a.jsonl").exits(13);
        sandbox.write(name, change(sandbox.read(name)));
        let resume = format!("sanitize a.jsonl --resume {options}");
        assert!(!sandbox.run(&resume).exits(13).stderr.contains("already done"), "{name} {options}");
        sandbox.run(&resume).exits(13).complains("1 file already done");
    }
}

#[test]
fn resume_knows_every_layout_and_repeats_the_report_of_the_run() {
    let sandbox = Sandbox::new();
    let message = format!("{{\"role\":\"user\",\"content\":\"{ATTACK}\"}}");
    sandbox.write("in/array.json.gz", gzip(format!("[{}, {}]", chat("a", ATTACK), chat("b", "Hello."))));
    sandbox.write("in/log.jsonl", format!("{message}\n{message}\n"));
    sandbox.write("in/several.json", format!("{{\"old\": [{message}], \"new\": [{message}]}}"));
    for options in ["", "--envelope"] {
        let resume = format!("sanitize in --resume --report - {options}");
        let first = sandbox.run(&resume).exits(13);
        assert_eq!(sandbox.run(&resume).exits(13).complains("3 files already done").stdout, first.stdout);
    }
}
