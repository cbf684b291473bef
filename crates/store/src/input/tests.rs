use std::io::{self, Read};

use super::*;
use unplant_core::format::Hints;

const CHAT: &str = r#"{"messages": [{"role": "user", "content": "a \"}\" \\"}]}"#;
const MESSAGE: &str = r#"{"role": "user", "content": "é"}"#;

/// Gives its bytes a few at a time, as a pipe may.
struct Trickle(io::Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.1.usize(1..12).min(buffer.len());
        self.0.read(&mut buffer[..count])
    }
}

/// Pauses whenever it can. The text is the fault that ended the input.
fn frames(input: impl Read + Send + 'static, limit: usize) -> (Vec<Frame>, Option<String>) {
    let hints = Hints::default();
    let Ok(source) = Source::new(input) else { return (Vec::new(), Some(String::new())) };
    let mut reader = Reader::new(source, limit, &hints);
    let (mut frames, mut may_wait) = (Vec::new(), false);
    loop {
        match reader.next(std::mem::take(&mut may_wait)) {
            Ok(Some(frame)) => frames.push(frame),
            Ok(None) => return (frames, None),
            Err(Stop::Fault(fault)) => return (frames, Some(fault)),
            Err(Stop::Pause) => may_wait = true,
        }
    }
}

fn records(frames: Vec<Frame>) -> impl Iterator<Item = Record> {
    frames.into_iter().filter_map(|frame| if let Frame::Record(record) = frame { Some(record) } else { None })
}

/// Each record's line, with its text or "!" when it cannot be read.
fn outline_within(input: &str, limit: usize) -> Vec<(usize, String)> {
    let (frames, fault) = frames(io::Cursor::new(input.to_owned()), limit);
    assert_eq!(fault, None);
    let text = |record: &Record| record.text().ok().filter(|_| record.diagnose().is_none()).unwrap_or("!").to_owned();
    records(frames).map(|record| (record.start.line, text(&record))).collect()
}

#[track_caller]
fn assert_outline(input: &str, expected: &[(usize, &str)]) {
    let expected: Vec<_> = expected.iter().map(|&(line, text)| (line, text.to_owned())).collect();
    assert_eq!(outline_within(input, 400), expected, "{input}");
}

#[test]
fn glued_records_and_nul_runs_are_read() {
    assert_outline(
        &format!("\u{feff}{CHAT}{CHAT}\0\0\0{CHAT}\r\n\r\n{CHAT}"),
        &[(1, CHAT), (1, CHAT), (1, CHAT), (3, CHAT)],
    );
}

#[test]
fn a_line_cut_anywhere_costs_only_itself() {
    for line in [CHAT.to_owned(), format!("[{MESSAGE}, {MESSAGE}]")] {
        for (cut, _) in line.char_indices().skip(1) {
            let cut = &line[..cut];
            assert_outline(
                &format!("{line}\n{cut}\n{line}\n{line}\n"),
                &[(1, &line), (2, "!"), (3, &line), (4, &line)],
            );
            assert_outline(&format!("{line}\n{cut}\n{line}"), &[(1, &line), (2, "!"), (3, &line)]);
            assert_outline(&format!("{line}\n{cut}\0\0{line}"), &[(1, &line), (2, "!"), (2, &line)]);
            // A lone bracket above a message list is an array that was cut.
            if cut != "[" {
                assert_outline(&format!("{cut}\n{line}\n{line}\n"), &[(1, "!"), (2, &line), (3, &line)]);
            }
        }
    }
}

#[test]
fn lines_that_are_not_json_are_one_failure_each() {
    let input = format!("[INFO] started\n{CHAT} oops\n{CHAT}\nDone.\n");
    assert_outline(&input, &[(1, "!"), (2, "!"), (3, CHAT), (4, "!")]);
}

#[test]
fn no_inner_line_of_a_broken_document_becomes_a_record() {
    for indent in ["", "  "] {
        let broken =
            format!("{{\n{indent}\"messages\": [\n{indent}{MESSAGE},\n{indent}{MESSAGE},\n{indent}{{\"role\": \"us");
        assert_outline(&broken, &[(1, "!")]);
    }
    let whole = format!("{{\n  \"messages\": [\n    {MESSAGE}\n  ]\n}}");
    let broken = whole.replace("\"user\"", "\"user");
    assert_outline(&format!("{whole}\n{broken}\n{whole}\n"), &[(1, &whole), (6, "!"), (11, &whole)]);
}

#[test]
fn an_array_is_streamed_unless_it_is_a_message_list() {
    let with_header = format!("[null, {{\"role\": \"system\"}}, {MESSAGE}]");
    assert_outline(&with_header, &[(1, &with_header)]);
    assert_outline(&format!("[{{}}, {CHAT}, {MESSAGE}]"), &[(1, "{}"), (1, CHAT), (1, MESSAGE)]);
    let list = format!("[{MESSAGE}, {MESSAGE}]");
    assert_outline(&list, &[(1, &list)]);
    assert_outline(&format!("[\n{CHAT} ,\n{list},null\n]"), &[(2, CHAT), (3, &list), (3, "null")]);
}

#[test]
fn a_streamed_array_that_is_cut_anywhere_is_a_fault() {
    let array = format!("[{CHAT}, {CHAT}]");
    for cut in CHAT.len() + 1..array.len() {
        let fault = frames(io::Cursor::new(array[..cut].to_owned()), 400).1;
        assert!(fault.is_some_and(|fault| fault.contains("cut short")), "{cut}");
    }
}

#[test]
fn the_limit_is_exact_and_spares_the_neighbours() {
    let long = CHAT.replace("user", "users");
    let lines = |input: String| outline_within(&input, CHAT.len()).into_iter().map(|row| row.1).collect::<Vec<_>>();
    assert_eq!(lines(format!("{long}\n{CHAT}\n{long}\n{CHAT}")), ["!", CHAT, "!", CHAT]);
    assert_eq!(lines(format!("[{long}, {CHAT}, {long}, {CHAT}]")), ["!", CHAT, "!", CHAT]);
    assert_eq!(lines(format!("{{\n{}\n{CHAT}", long[1..].replace(' ', "\n  "))), ["!", CHAT]);
    assert_eq!(lines(format!("{MESSAGE}\n{MESSAGE}\n{MESSAGE}\n{CHAT}")), ["!", CHAT]);
}

#[test]
fn lines_are_grouped_by_their_key() {
    let row = |key: &str| format!(r#"{{"conversation_id": "{key}", "role": "user", "content": "hi"}}"#);
    let (a, b) = (row("a"), row("b"));
    let first = format!("{a}\n{MESSAGE}\n\0\0{{\"note\": 1}}\n\n{a}");
    assert_outline(&format!("{first}\n{b}\n{CHAT}\n{b}\n"), &[(1, &first), (6, &b), (7, CHAT), (8, &b)]);

    let rows = |keys: &str| keys.split(' ').map(row).collect::<Vec<_>>().join("\n");
    assert_outline(
        &rows("a b c d c b e f e f g g"),
        &[(1, &rows("a")), (2, &rows("b c d c b")), (7, &rows("e f e f")), (11, &rows("g g"))],
    );
    assert_outline(&rows("a b a b a b a b c"), &[(1, "!"), (8, "!"), (9, &rows("c"))]);
}

#[test]
fn positions_in_a_group_skip_its_broken_lines() {
    let input = format!("{MESSAGE}\n{{\"role\": \"us\n  {MESSAGE}\n");
    let found: Vec<Record> = records(frames(io::Cursor::new(input.clone()), 400).0).collect();
    assert_eq!(found[0].text().unwrap(), format!("{MESSAGE}\n  {MESSAGE}"));
    assert_eq!((found[1].start.line, found[1].fault.is_some()), (2, true));
    let last = Position { line: 3, column: 2 + MESSAGE.chars().count(), offset: input.len() as u64 - 2 };
    assert_eq!(found[0].locate(&[found[0].bytes.len() - 1, 0]), [last, Position::default()]);
}

#[test]
fn any_input_is_framed_alike_however_it_arrives_and_sound_input_is_kept_whole() {
    let parts =
        [CHAT, CHAT, MESSAGE, "\n", "\n", "\r\n", " ", "\0", "[", "]", ",", "{", "}", "\"", "\\", "1", "\u{feff}"];
    let mut random = fastrand::Rng::with_seed(7);
    let mut sound = 0;
    for _ in 0..20_000 {
        let input: String = (0..random.usize(..10)).map(|_| parts[random.usize(..parts.len())]).collect();
        let limit = [40, 70, 4000][random.usize(..3)];
        let (whole, fault) = frames(io::Cursor::new(input.clone()), limit);
        let bytes = |frame: &Frame| match frame {
            Frame::Glue(glue) => glue.clone(),
            Frame::Record(record) => [&record.before[..], &record.bytes, &record.after].concat(),
        };
        if fault.is_none()
            && !whole.iter().any(|frame| matches!(frame, Frame::Record(record) if record.fault.is_some()))
        {
            assert_eq!(whole.iter().flat_map(bytes).collect::<Vec<u8>>(), input.as_bytes(), "{input:?}");
            sound += 1;
        }
        let (pieces, other_fault) = frames(Trickle(io::Cursor::new(input.clone().into()), random.fork()), limit);
        let describe = |frames| records(frames).map(|record| format!("{record:?}")).collect::<Vec<_>>();
        assert_eq!((describe(pieces), other_fault), (describe(whole), fault), "{input:?} within {limit}");
    }
    assert!(sound > 2000, "{sound}");
}
