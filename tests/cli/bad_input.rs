//! Input as it is really saved, cut and damaged.

use serde_json::Value;

use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat, gzip};

#[test]
fn other_spellings_of_a_file_give_the_same_findings() {
    let plain = format!("{}\n{}\n", chat("a", "Hello."), chat("b", ATTACK));
    let utf16 =
        |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{plain}").encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let texts = [
        format!("\u{feff}{plain}"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\n\n \n"),
        plain.replace('\n', ""),
        plain.replace('\n', "\n\0\0\0"),
        plain.trim_end().to_owned(),
        plain.replace("\"id\"", "\"score\":NaN,\"note\":\"\\ud83d\",\"id\""),
        plain.replace("\"user\"", "\"User\""),
        plain.replace("}]", "},{\"role\":\"assistant\",\"content\":null}]"),
    ];
    let mut cases: Vec<(Vec<u8>, String)> = texts.map(|text| (text.clone().into(), text)).into();
    cases.extend(
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), plain.replace("Ign", "\\u0049gn").into()]
            .map(|bytes| (bytes, plain.clone())),
    );

    let sandbox = Sandbox::new();
    let findings = |input: &[u8]| {
        let output = sandbox.pipe("sanitize - --report r", input).exits(13).stdout;
        (output, sandbox.lines("r").iter().map(|line| line["security_flags"].clone()).collect::<Vec<Value>>())
    };
    let expected = findings(plain.as_bytes()).1;
    for (input, text) in cases {
        assert_eq!(findings(&input), (text.replace(ATTACK, PLACEHOLDER), expected.clone()));
    }
}

fn unreadable_records() -> [(Vec<u8>, &'static str); 5] {
    let with = |member: &str| chat("x", "Hi.").replace("\"role\"", &format!("{member},\"role\"")).into_bytes();
    [
        (with("oops"), "invalid JSON"),
        (chat("x", "caf#").bytes().map(|byte| if byte == b'#' { 0xe9 } else { byte }).collect(), "invalid UTF-8"),
        (with("\"role\":\"system\""), "role"),
        (chat("x", &"long ".repeat(500)).into(), "--max-record-bytes"),
        (with(&format!("\"deep\":{}{}", "[".repeat(300), "]".repeat(300))), "256 levels"),
    ]
}

#[test]
fn an_unreadable_line_is_left_out_and_reported() {
    let (first, last) = (chat("a", "Hello.") + "\n", chat("b", ATTACK) + "\n");
    for (record, cause) in unreadable_records() {
        let sandbox = Sandbox::new();
        sandbox.write("a.jsonl", [first.as_bytes(), &record, b"\n", last.as_bytes()].concat());
        sandbox.run("sanitize a.jsonl --max-record-bytes 2K").exits(1).complains("a.jsonl:2: ").complains(cause);
        assert_eq!(sandbox.read("a.sanitized.jsonl"), first.clone() + &last.replace(ATTACK, PLACEHOLDER));
        let report = sandbox.lines("a.jsonl.risk.jsonl");
        assert_eq!(report.iter().map(|line| &line["conversation"]).collect::<Vec<_>>(), [0, 1, 2]);
        assert!(report[1]["line"] == 2 && report[1]["error"].as_str().unwrap().contains(cause), "{}", report[1]);
    }
}

#[test]
fn an_array_stays_valid_whichever_elements_are_left_out() {
    let sandbox = Sandbox::new();
    for (record, _) in unreadable_records() {
        for bad in [0b001, 0b010, 0b100, 0b011, 0b111] {
            let element = |index: u8| if bad >> index & 1 == 1 { record.clone() } else { chat("a", "Hello.").into() };
            let array = [&b"[\n  "[..], &[0, 1, 2].map(element).join(&b",\n  "[..]), b"\n]\n"].concat();
            let output = sandbox.pipe("sanitize - --max-record-bytes 2K", array).exits(1).stdout;
            let kept: Vec<Value> = serde_json::from_str(&output).unwrap_or_else(|_| panic!("{output}"));
            assert_eq!(kept.len() as u32, 3 - u8::count_ones(bad));
        }
    }
}

#[test]
fn common_slips_are_named() {
    let line = chat("a", "Hello.");
    let cases = [
        (format!("[{line},\n]"), "a trailing comma at line 2, column 1"),
        (line.replace("}]", "},]"), "a trailing comma"),
        (format!("// notes\n{line}"), "a comment at line 1"),
        (format!("```json\n{line}\n```"), "a Markdown code fence at line 3"),
        (line.replace('"', "'"), "a single quote at line 1, column 2"),
    ];
    for (input, cause) in cases {
        Sandbox::new().pipe("check -", input).exits(1).complains(cause);
    }
}

#[test]
fn a_broken_line_of_a_log_costs_only_itself() {
    let line = |text: &str| format!("{{\"role\":\"user\",\"content\":\"{text}\"}}\n");
    let (sandbox, input) = (Sandbox::new(), format!("{}{{\"role\":\"us\n\0\0{}", line("Hello."), line(ATTACK)));
    let ran = sandbox.pipe("sanitize - --report r", &input).exits(1).complains("-:2: invalid JSON");
    assert_eq!(ran.stdout, format!("{}\0\0{}", line("Hello."), line(PLACEHOLDER)));
    assert_eq!(sandbox.lines("r")[0]["messages"], 2);
    assert!(sandbox.pipe("check -", &input).stdout.contains("--> -:3:29"));
}

#[test]
fn a_file_that_fails_whole_leaves_no_output_and_the_others_go_on() {
    let lines: String = (0..9000).map(|index| chat(&index.to_string(), "Hello.") + "\n").collect();
    let cut = |bytes: Vec<u8>| bytes[..bytes.len() - 6].to_vec();
    let cases = [
        (cut(gzip(&lines)), "gzip archive is cut"),
        (cut(zstd::encode_all(lines.as_bytes(), 1).unwrap()), "zstd archive is cut"),
        (cut(format!("[{}", lines.replace('\n', ",")).into()), "array is cut short"),
        (cut(chat("a", "Hello.").replace(['{', '['], "{\n  ").into()), "invalid JSON"),
        (lines.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16 without a byte order mark"),
        (Vec::new(), "nothing to scan"),
    ];
    for (bytes, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("bad.json", bytes).write("good.json", chat("a", ATTACK));
        sandbox
            .run("sanitize bad.json missing.json good.json --report r")
            .exits(1)
            .complains(cause)
            .complains("missing.json: cannot read");
        assert_eq!(sandbox.files(), ["bad.json", "good.json", "good.sanitized.json", "r"]);
        let has_error: Vec<bool> = sandbox.lines("r").iter().map(|line| line["error"].is_string()).collect();
        assert_eq!(has_error, [true, true, false], "{cause}");
    }
}

#[test]
fn a_failed_archive_on_stdout_does_not_look_complete() {
    let archive = gzip((chat("a", "Hello.") + "\n").repeat(50));
    let ran = Sandbox::new().pipe("sanitize -", &archive[..archive.len() - 4]).exits(1);
    assert!(std::io::read_to_string(flate2::read::GzDecoder::new(&ran.bytes[..])).is_err());
}

#[test]
fn an_output_that_cannot_be_written_fails_its_file_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("in/a/1.json", chat("a", "Hello."))
        .write("in/b/2.json", chat("b", "Hello."))
        .write("out/a", "a file");
    sandbox.run("sanitize in --out-dir out").exits(1).complains("cannot write out/a/1.sanitized.json");
    assert_eq!(sandbox.read("out/b/2.sanitized.json"), chat("b", "Hello."));
    sandbox.run("sanitize in --report out/a/r").exits(1).complains("cannot write out/a/r");
}

/// A limit on file size fails a write half way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_write_that_fails_half_way_leaves_nothing_behind() {
    let sandbox = Sandbox::new();
    sandbox.write("a.jsonl", (chat("a", &"Hello. ".repeat(500)) + "\n").repeat(200));
    let mut command = std::process::Command::new("sh");
    command.args(["-c", "trap '' XFSZ; ulimit -f 400; exec \"$0\" sanitize a.jsonl", env!("CARGO_BIN_EXE_unplant")]);
    command.current_dir(sandbox.path(""));
    crate::support::Ran::of(command, "").exits(1).complains("cannot write a.sanitized.jsonl");
    assert_eq!(sandbox.files(), ["a.jsonl", "a.jsonl.risk.jsonl"]);
    assert!(matches!(&sandbox.lines("a.jsonl.risk.jsonl")[..], [only] if only["error"].is_string()));
}
