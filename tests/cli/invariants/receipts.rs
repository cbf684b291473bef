//! `verify` passes whatever `sanitize` wrote, and names every file that was tampered with.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{ACTIONS, CASES, Case, validity};
use crate::support::{Sandbox, chat, gunzip, gzip};

/// The name and text of a file for each format and layout.
fn layouts(random: &mut Rng) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for cases in CASES.chunk_by(|a, b| a.format.name == b.format.name) {
        let is_log = cases[0].format.messages.is_empty();
        for layout in ["one", "lines", "glued", "indented", "array", "mixed", "wrapped", "marked", "rows", "table"] {
            let chosen: Vec<&Case> = random.choose_multiple(cases, if layout == "one" { 1 } else { 2 });
            let texts: Vec<&str> = chosen.iter().map(|case| case.input.as_str()).collect();
            let values: Vec<_> = chosen.iter().map(|case| case.parse(&case.input)).collect();
            let text = match layout {
                "glued" if !is_log => texts.iter().map(|text| text.trim_end()).collect(),
                "indented" => values.iter().map(|value| format!("{value:#}\n")).collect(),
                "array" => format!("{:#}", json!(values)),
                "mixed" => {
                    [texts[0], "{\"export\": 2}\n{broken\n", &random.choice(&*CASES).unwrap().input, texts[1]].concat()
                }
                "wrapped" => json!({"owner": "Ana", "old": values[0], "new": values[1]}).to_string(),
                "rows" => rows(&chosen, random).iter().map(|row| format!("{row}\n")).collect(),
                "table" => json!(rows(&chosen, random)).to_string(),
                "marked" => format!("\u{feff}{}\0\0", texts.join("\n \n")),
                _ => texts.concat(),
            };
            let ending = if random.u8(..4) == 0 { "jsonl.gz" } else { "jsonl" };
            files.push((format!("{}-{layout}.{ending}", cases[0].format.name), text));
        }
    }
    files
}

/// The messages of `cases`, each with its conversation's id, taking turns at random.
fn rows(cases: &[&Case], random: &mut Rng) -> Vec<Value> {
    let mut rows = Vec::new();
    for case in cases {
        let mut place = 0;
        for message in validity::messages(case.format, &case.parse(&case.input)) {
            place = random.usize(place..=rows.len());
            rows.insert(place, message.clone());
            rows[place]["conversation_id"] = case.seed.into();
            place += 1;
        }
    }
    rows
}

fn write(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write(name, if name.ends_with(".gz") { gzip(text) } else { text.into() });
}

/// Changes, adds or removes something other than the spacing between records.
fn tamper(text: &str, random: &mut Rng) -> String {
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let filled: Vec<usize> = (0..lines.len()).filter(|&line| lines[line].contains('"')).collect();
    let (Some(&line), Some(&last)) = (random.choice(&filled), filled.last()) else { return chat("x", "Hello.") };
    let at = random.choice(text.match_indices(|it: char| it.is_ascii_lowercase()).collect::<Vec<_>>()).unwrap().0;
    match random.u8(..7) {
        0 => return [&text[..at], "Q", &text[at + 1..]].concat(),
        1 => return [&text[..at], &text[at + 1..]].concat(),
        2 => return text[..at].to_owned(),
        3 => return format!("{text}\n{}", chat("x", "Hello.")),
        4 => drop(lines.remove(line)),
        5 if lines[line].trim() != lines[last].trim() => lines.swap(line, last),
        _ => lines.insert(line, lines[line]),
    }
    lines.concat()
}

fn problems(sandbox: &Sandbox, arguments: &str) -> String {
    let ran = sandbox.run(&format!("verify {arguments} --quiet"));
    assert_eq!((ran.code, &*ran.stderr), (i32::from(!ran.stdout.is_empty()), ""), "{arguments}");
    ran.stdout
}

#[test]
fn verify_passes_every_output_and_no_tampered_one() {
    let (sandbox, random) = (Sandbox::new(), &mut Rng::with_seed(CASES.len() as u64));
    let files = layouts(random);
    files.iter().for_each(|(name, text)| write(&sandbox, &format!("in/{name}"), text));
    let mut faults = Vec::new();
    for (run, action) in ACTIONS.iter().cycle().take(7).enumerate() {
        let output = ["", "--envelope", "--review-dir review"][run / 3];
        let options = format!("--report {run}.report --action {action}");
        sandbox.run(&format!("sanitize in --out-dir {run} {options} {output}")).exits(1);
        let arguments = format!("{run} {options} --review-dir review");
        let found = problems(&sandbox, &format!("{arguments} --original in"));
        // What is only flagged or cannot be edited stays, and the fresh scan must agree with the receipts on that.
        let reports = sandbox.lines(&format!("{run}.report"));
        let unclean = reports.iter().filter(|line| line["receipt"]["clean"] == false && line["diverted"].is_null());
        let mut unclean: Vec<_> =
            unclean.map(|line| line["source"].as_str().unwrap()[3..].replace(".j", ".sanitized.j")).collect();
        for problem in found.lines() {
            match unclean.iter().position(|name| problem.contains(name) && problem.contains(": unclean: ")) {
                Some(index) => drop(unclean.remove(index)),
                None => faults.push(format!("{action} {output}: {problem}")),
            }
        }
        faults.extend(unclean.iter().map(|name| format!("{action} {output}: {name} passes though it is unclean")));

        let outputs: Vec<_> = sandbox.files().into_iter().filter(|name| name.starts_with(&format!("{run}/"))).collect();
        assert_eq!(outputs.len(), files.len());
        for name in &outputs {
            let text = if name.ends_with(".gz") { gunzip(&sandbox.bytes(name)) } else { sandbox.read(name) };
            write(&sandbox, name, &tamper(&text, random));
        }
        let found = problems(&sandbox, &arguments);
        let is_named =
            |name: &String| found.lines().any(|line| line.starts_with(name) && !line.contains(": unclean: "));
        faults.extend(
            outputs.iter().filter(|name| !is_named(name)).map(|name| format!("{name} passes though it was changed")),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
