use std::fs;

use super::seal::Head;
use super::*;

fn append(path: &std::path::Path, numbers: std::ops::Range<usize>) {
    let entries: String = numbers.map(|number| format!("\"n\":{number}\n")).collect();
    Log::open(path, drop).unwrap().append(entries.as_bytes()).unwrap();
}

fn written(count: usize) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    append(file.path(), 0..count);
    fs::read(file.path()).unwrap()
}

fn lines(log: &[u8]) -> Vec<Vec<u8>> {
    log.split_inclusive(|&byte| byte == b'\n').map(<[u8]>::to_vec).collect()
}

fn inspected(log: &[u8], head: Option<[u8; 32]>) -> Inspection {
    inspect(lines(log).into_iter().map(Ok), head).unwrap()
}

/// The line and the first word of the fault after `change` to a log of five lines.
fn fault(change: impl FnOnce(&mut Vec<Vec<u8>>)) -> String {
    let mut log = lines(&written(5));
    change(&mut log);
    let (line, cause) = inspected(&log.concat(), None).fault.expect("the change went unnoticed");
    format!("{line} {}", cause.split(':').next().unwrap())
}

#[test]
fn a_change_to_any_byte_names_its_line() {
    let log = written(3);
    assert_eq!(inspected(&log, None).fault, None);
    for at in 0..log.len() - 1 {
        let mut changed = log.clone();
        changed[at] ^= 1;
        let line = 1 + log[..at].iter().filter(|&&byte| byte == b'\n').count() as u64;
        assert_eq!(inspected(&changed, None).fault.map(|fault| fault.0), Some(line), "byte {at}");
    }
}

#[test]
fn each_kind_of_tampering_is_named() {
    assert_eq!(fault(|log| drop(log.remove(0))), "1 removed");
    assert_eq!(fault(|log| drop(log.drain(2..4))), "3 removed");
    assert_eq!(fault(|log| log.swap(1, 3)), "2 reordered");
    assert_eq!(fault(|log| log.swap(3, 4)), "4 reordered");
    assert_eq!(fault(|log| log.insert(2, log[1].clone())), "3 inserted");
    assert_eq!(fault(|log| log.push(log[0].clone())), "6 inserted");
    assert_eq!(fault(|log| log.insert(2, b"{}\n".to_vec())), "3 inserted");
    assert_eq!(fault(|log| log.push(b"a note".to_vec())), "6 edited");
}

#[test]
fn a_line_that_was_sealed_anew_is_given_away_by_the_next() {
    let reseal = |log: &mut Vec<Vec<u8>>| {
        let mut forged = Vec::new();
        Head::of(log[1].trim_ascii_end()).extend(b"", &[b"{\"audit\":1"], &mut forged).unwrap();
        log[2] = forged;
    };
    assert_eq!(fault(reseal), "3 edited");
}

#[test]
fn an_earlier_head_shows_a_cut_tail_and_allows_growth() {
    let log = lines(&written(5));
    let head = Some(inspected(&log[..3].concat(), None).head);
    assert_eq!(inspected(&log.concat(), head).fault, None);
    assert_eq!(inspected(&log[..2].concat(), head).fault.unwrap().0, 3);
}

#[test]
fn logging_goes_on_after_a_crash_at_any_byte_even_during_recovery() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut log = written(1);
    fs::write(file.path(), [&log[..], &log[..30]].concat()).unwrap();
    append(file.path(), 1..2);
    log = fs::read(file.path()).unwrap();
    assert_eq!(inspected(&log, None).torn, [2]);

    for cut in 0..=log.len() {
        assert_eq!(inspected(&log[..cut], None).fault, None, "cut at {cut}");
        fs::write(file.path(), &log[..cut]).unwrap();
        append(file.path(), 7..8);
        let resumed = fs::read(file.path()).unwrap();
        let inspection = inspected(&resumed, None);
        assert!(resumed.starts_with(&log[..cut]), "cut at {cut}");
        assert_eq!((inspection.fault, inspection.lines), (None, lines(&resumed).len() as u64), "cut at {cut}");
        let last: serde_json::Value = serde_json::from_slice(lines(&resumed).last().unwrap()).unwrap();
        assert_eq!(last["n"], 7);
    }
}

#[test]
fn a_later_writer_does_not_pass_an_edited_last_line_as_torn() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let log = String::from_utf8(written(2)).unwrap().replace("\"n\":1", "\"n\":9");
    for edited in [log.as_str(), log.trim_end()] {
        fs::write(file.path(), edited).unwrap();
        append(file.path(), 2..3);
        assert_eq!(inspected(&fs::read(file.path()).unwrap(), None).fault.unwrap().0, 2);
    }
}
