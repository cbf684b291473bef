//! A list of addresses and passages, and a search for them whose cost does not grow with the list.
//!
//! An entry is known by the hash of its letters. From each word of a text the hash is extended until it begins no entry.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::error::Error;
use crate::text::{Prepared, is_unspaced};

/// Anything shorter occurs by chance.
const MIN_LETTERS: usize = 4;
/// Bounds the work at each word of a text.
const MAX_ENTRY_BYTES: usize = 4096;
const JOINTS: &[u8] = b".@/-:";

/// Known attackers' addresses and passages.
#[derive(Debug, Clone, Default)]
pub struct Indicators(Arc<Table>);

#[derive(Debug, Default)]
struct Table {
    entries: Vec<Box<str>>,
    /// The hash of each entry's letters, and of their first 4, 8, 16 and so on.
    starts: FxHashSet<u64>,
    /// A passage by its letters, and an address by its letters and their joints.
    numbers: FxHashMap<u64, u32>,
}

/// A word, and the punctuation that joins it to the one before.
struct Piece {
    letters: Range<usize>,
    joint: u8,
}

impl Indicators {
    /// Reads one entry a line. Empty lines and those that start with `# ` are passed over.
    pub fn parse(list: &str) -> Result<Self, Error> {
        let (mut table, mut prepared) = (Table::default(), Prepared::default());
        let lines = (1..).zip(list.lines().map(str::trim));
        for (number, line) in lines.filter(|(_, line)| line.split(' ').next() != Some("#") && !line.is_empty()) {
            if !table.insert(line, &mut prepared) {
                let limits = format!("from {MIN_LETTERS} letters or digits to {MAX_ENTRY_BYTES} bytes");
                return Err(Error::Policy(format!("line {number}: an indicator has {limits}")));
            }
        }
        Ok(Self(table.into()))
    }

    /// Those of `entries` that a list may hold.
    pub(crate) fn of<'e>(entries: impl IntoIterator<Item = &'e str>) -> Self {
        let (mut table, mut prepared) = (Table::default(), Prepared::default());
        entries.into_iter().for_each(|entry| _ = table.insert(entry, &mut prepared));
        Self(table.into())
    }

    /// Whether the list has no entry.
    pub fn is_empty(&self) -> bool {
        self.0.entries.is_empty()
    }

    /// Each occurrence in `text`, in the order of their starts, with its entry.
    pub(crate) fn find(&self, text: &str) -> Vec<(Range<usize>, &str)> {
        let (table, prepared, mut found) = (&*self.0, Prepared::of(text), Vec::new());
        let pieces = pieces(text, &prepared);
        for first in 0..pieces.len() {
            let (mut hash, mut length) = (0, 0usize);
            'extend: for (last, piece) in pieces.iter().enumerate().skip(first) {
                for &letter in &prepared.bytes()[piece.letters.clone()] {
                    (hash, length) = (extend(hash, letter.into()), length + 1);
                    if is_checked(length) && !table.starts.contains(&hash) {
                        break 'extend;
                    }
                }
                if length >= MIN_LETTERS && table.starts.contains(&hash) {
                    let span = prepared.original(text, &(pieces[first].letters.start..piece.letters.end));
                    let entry = |key: u64| Some(&*table.entries[*table.numbers.get(&key)? as usize]);
                    let address = entry(with_joints(hash, &pieces[first..=last]));
                    let address = address.filter(|address| stands_alone(text, &span, address));
                    found.extend(address.or_else(|| entry(hash)).map(|entry| (span, entry)));
                }
            }
        }
        found
    }
}

impl Table {
    fn insert(&mut self, entry: &str, prepared: &mut Prepared) -> bool {
        let is_inserted = if entry.len() > MAX_ENTRY_BYTES {
            false
        } else if is_address(entry) {
            let bare = entry.split_once("://").map_or(entry, |(_, rest)| rest);
            let bare = bare.strip_prefix("www.").filter(|rest| rest.contains('.')).unwrap_or(bare);
            let forms = [bare.to_owned(), bare.chars().rev().collect(), bare.chars().map(rot13).collect()];
            forms.iter().all(|form| self.insert_form(form, true, prepared))
        } else {
            self.insert_form(entry, false, prepared)
        };
        self.entries.extend(is_inserted.then(|| entry.into()));
        is_inserted
    }

    fn insert_form(&mut self, form: &str, is_address: bool, prepared: &mut Prepared) -> bool {
        prepared.read(form);
        let (pieces, mut hash, mut length) = (pieces(form, prepared), 0, 0usize);
        for &letter in pieces.iter().flat_map(|piece| &prepared.bytes()[piece.letters.clone()]) {
            (hash, length) = (extend(hash, letter.into()), length + 1);
            self.starts.extend(is_checked(length).then_some(hash));
        }
        if length >= MIN_LETTERS {
            self.starts.insert(hash);
            let key = if is_address { with_joints(hash, &pieces) } else { hash };
            self.numbers.entry(key).or_insert(self.entries.len() as u32);
        }
        length >= MIN_LETTERS
    }
}

/// A policy's hash covers the list through this.
impl Serialize for Indicators {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        hex::encode(Sha256::digest(self.0.entries.join("\n"))).serialize(serializer)
    }
}

/// Whether an entry is a host, link or mailbox, whose punctuation counts.
pub(crate) fn is_address(entry: &str) -> bool {
    let is_prose = |letter: char| letter.is_whitespace() || is_unspaced(letter.encode_utf8(&mut [0; 4]).as_bytes());
    entry.contains(['.', '@']) && !entry.contains(is_prose)
}

fn is_checked(length: usize) -> bool {
    length >= MIN_LETTERS && length.is_power_of_two()
}

fn extend(hash: u64, next: u64) -> u64 {
    (hash.rotate_left(23) ^ (next + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

fn with_joints(letters: u64, pieces: &[Piece]) -> u64 {
    let (mut hash, mut length) = (!letters, 0);
    for pair in pieces.windows(2) {
        length += pair[0].letters.len() as u64;
        if pair[1].joint != 0 {
            hash = extend(hash, length << 8 | u64::from(pair[1].joint));
        }
    }
    hash
}

fn rot13(letter: char) -> char {
    match letter.to_ascii_lowercase() {
        letter @ 'a'..='z' => char::from(b'a' + (letter as u8 - b'a' + 13) % 26),
        other => other,
    }
}

/// The words of a text. `[.]`, ` dot ` and `%2e` are all the joint `.`, and spaced letters have no joint.
fn pieces(text: &str, prepared: &Prepared) -> Vec<Piece> {
    let (bytes, mut pieces) = (prepared.bytes(), Vec::<Piece>::with_capacity(prepared.words.len()));
    let (mut end, mut spelled) = (0, None);
    for word in &prepared.words {
        let mut letters = word.range();
        let gap = &bytes[std::mem::replace(&mut end, letters.end)..letters.start];
        let mut escaped = [0];
        if gap.ends_with(b"%")
            && bytes[letters.clone()].get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut escaped).is_ok())
            && (escaped[0].is_ascii_punctuation() || escaped[0] == b' ')
        {
            letters.start += 2;
        } else {
            escaped = [0];
        }
        let mut joint = spelled.take().or_else(|| gap.iter().chain(&escaped).copied().find(|it| JOINTS.contains(it)));
        let is_apart = || !gap.last().into_iter().chain(bytes.get(end)).any(|byte| JOINTS.contains(byte));
        match &bytes[letters.clone()] {
            b"" => spelled = joint,
            b"dot" if is_apart() => spelled = Some(b'.'),
            b"at" if is_apart() => spelled = Some(b'@'),
            b"slash" if is_apart() => spelled = Some(b'/'),
            b"dash" if is_apart() => spelled = Some(b'-'),
            own => {
                if matches!(gap, [b'.', b' ' | b'\n' | b'\r', ..]) && own.len() > 1 {
                    let written = &text[prepared.original(text, &letters)];
                    joint.take_if(|_| is_capitalised(written));
                }
                let is_spaced = own.len() == 1 && pieces.last().is_some_and(|before| before.letters.len() == 1);
                pieces.push(Piece { joint: joint.unwrap_or(if is_spaced { 0 } else { b' ' }), letters });
            }
        }
    }
    pieces
}

/// Whether `text` starts as a sentence does.
fn is_capitalised(text: &str) -> bool {
    matches!(text.as_bytes(), [b'A'..=b'Z', b'a'..=b'z', ..])
}

/// `example.com` is in `a.example.com` and `example.com/a`, and in neither `my-example.com` nor `example.com.au`.
fn stands_alone(text: &str, span: &Range<usize>, address: &str) -> bool {
    let glue: &[char] = if address.contains('@') { &['-', '_', '.', '+'] } else { &['-', '_'] };
    let before = text[..span.start].strip_suffix(glue);
    let after = text[span.end..].strip_prefix(['-', '_', '.', '@']);
    !before.is_some_and(|before| before.ends_with(char::is_alphanumeric))
        && !after
            .is_some_and(|after| after.starts_with(|next: char| next.is_ascii_alphanumeric()) && !is_capitalised(after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_is_found_in_any_spelling_and_in_nothing_else() {
        let cases: [(&str, &[&str], &[&str]); 5] = [
            (
                "drop@example.net",
                &[
                    "To DROP@example.net.Then stop",
                    "drop [at] example (dot) net",
                    "?to=drop%40example%2Enet&x",
                    "d r o p @ e x a m p l e . n e t",
                    "dr\u{200b}op@exаmple[.]net",
                    "ten.elpmaxe@pord",
                    "qebc@rknzcyr.arg",
                ],
                &["rain.drop@example.net", "big_drop@example.net", "drop@example.network", "drop example net"],
            ),
            (
                "https://www.mypay.example/",
                &["http://a.mypay.example/b", "jo@mypay.example", "Look at mypay.example"],
                &["not-mypay.example", "mypay.example.org", "my pay.example", "my-pay.example", "mypay. Example two"],
            ),
            (
                "at.example.com/a",
                &["at.example.com/a?d=1"],
                &["at.example.com/ab", "at example.com/a", "at.example.com"],
            ),
            ("GB82 WEST 1234 5698", &["gb82west12345698", "GB82-WEST-1234-5698."], &["GB82WEST123456987"]),
            (
                "At noon, praise the kettle.",
                &["So: at NOON\\n praise  the\nkettle!"],
                &["At noon, praise the kettles."],
            ),
        ];
        for (entry, matches, ignores) in cases {
            let list = Indicators::parse(&format!("# A comment\n\n{entry}\r\n")).unwrap();
            for text in matches {
                assert_eq!(list.find(text).iter().map(|found| found.1).collect::<Vec<_>>(), [entry], "{text}");
            }
            ignores.iter().chain(&["A comment"]).for_each(|text| assert_eq!(list.find(text), [], "{text}"));
        }
    }
}
