//! Reads a log back, and finds the first line at which its chain breaks.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use super::could_start_line;
use super::seal::{Head, Seal};
use unplant_core::wording::counted;

/// A log's lines as they stood when it was opened, each with its line feed.
pub struct Lines(Box<dyn BufRead>);

impl Lines {
    /// `-` is stdin.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path.as_os_str() == "-" {
            return Ok(Self(Box::new(io::stdin().lock())));
        }
        let (file, mut length) = (File::open(path)?, u64::MAX);
        if file.metadata()?.is_file() {
            // A line that is being written must not pass for a torn one. An archive may offer no locks.
            let _ = file.lock_shared();
            length = file.metadata()?.len();
            let _ = file.unlock();
        }
        Ok(Self(Box::new(BufReader::new(file.take(length)))))
    }
}

impl Iterator for Lines {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).map(|count| (count > 0).then_some(line)).transpose()
    }
}

/// Whether a writer stopped in the middle of `line`, which has its line feed if it has one in the log.
pub fn is_torn(line: &[u8]) -> bool {
    match line.strip_suffix(b"\n") {
        Some(line) => Seal::of(line).is_some_and(|seal| seal.is_torn),
        None => Seal::of(line).map_or(could_start_line(line), |seal| seal.is_torn),
    }
}

#[derive(Debug, Default)]
pub struct Inspection {
    /// Sealed lines before the first fault, torn ones among them.
    pub lines: u64,
    pub torn: Vec<u64>,
    /// The hash of the last of those lines.
    pub head: [u8; 32],
    /// The first line at fault, and what happened there.
    pub fault: Option<(u64, String)>,
}

/// `earlier_head` must be the hash of one of the lines.
pub fn inspect(
    mut lines: impl Iterator<Item = io::Result<Vec<u8>>>,
    earlier_head: Option<[u8; 32]>,
) -> io::Result<Inspection> {
    let (mut head, mut inspection) = (Head::default(), Inspection::default());
    let mut missing = earlier_head.filter(|hash| *hash != head.hash);
    while let Some(whole) = lines.next().transpose()? {
        let (line, number) = (whole.strip_suffix(b"\n").unwrap_or(&whole), head.sequence + 1);
        inspection.torn.extend(is_torn(&whole).then_some(number));
        inspection.fault = match Seal::of(line) {
            None if is_torn(&whole) => break,
            Some(seal) if seal.is_intact() && (seal.sequence, seal.previous) == (number, head.hash) => None,
            Some(seal) if seal.is_intact() => Some(misplaced(&seal, head, &mut lines)?),
            _ if follows(lines.next().transpose()?, head) => {
                Some((number, "inserted: unplant did not write it".into()))
            }
            _ => Some((number, "edited: it is not as it was written".into())),
        };
        if inspection.fault.is_some() {
            break;
        }
        head = Head::of(line);
        missing.take_if(|hash| *hash == head.hash);
    }
    if missing.is_some() && inspection.fault.is_none() {
        let cause = "cut: no line has the given head hash, so the end was cut off or the log was written anew";
        inspection.fault = Some((head.sequence + 1, cause.to_owned()));
    }
    Ok(Inspection { lines: head.sequence, head: head.hash, ..inspection })
}

fn follows(line: Option<Vec<u8>>, head: Head) -> bool {
    line.is_some_and(|line| Seal::of(line.trim_ascii_end()).is_some_and(|seal| seal.previous == head.hash))
}

/// Explains a line that is whole in itself and does not follow `head`.
fn misplaced(
    seal: &Seal<'_>,
    head: Head,
    later: impl Iterator<Item = io::Result<Vec<u8>>>,
) -> io::Result<(u64, String)> {
    let number = head.sequence + 1;
    for (line, place) in later.zip(number + 1..) {
        if follows(Some(line?), head) {
            return Ok(match seal.sequence > number {
                true => (number, format!("reordered: the line that belongs here is now line {place}")),
                false => (number, format!("inserted: the line that belongs here is now line {place}")),
            });
        }
    }
    Ok(match seal.sequence.checked_sub(number) {
        None => (number, format!("inserted: it was written as line {}", seal.sequence)),
        Some(0) if number == 1 => (number, "edited: it does not start a chain".to_owned()),
        Some(0) => (number - 1, format!("edited: line {number} was written after a different line")),
        Some(count) => (number, format!("removed: {} missing here", counted(count as usize, "line"))),
    })
}
