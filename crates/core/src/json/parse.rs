//! The span reader: JSON plus Python's `NaN` and `Infinity` and lone surrogate escapes.

use std::ops::Range;

use super::escape;
use crate::swar;

/// Arrays and objects may nest this deep.
pub const MAX_DEPTH: usize = 256;
pub(super) const TOO_MANY_VALUES: &str = "more keys and values than the limit of a million plus one for every 6 bytes";

/// How many keys and values a record of `length` bytes may hold, those in its strings included. An ordinal has 28 bits.
pub(super) fn value_limit(length: usize) -> usize {
    (1_000_000 + length / 6).min(1 << 28)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Object,
    Array,
    String,
    Null,
    /// A number or a boolean.
    Scalar,
}

/// One value or key. A container's descendants follow it, each key just before its value.
#[derive(Debug, Clone, Copy)]
pub(super) struct Slot {
    pub start: u32,
    pub end: u32,
    pub parent: u32,
    /// Position among the parent's items, above three bits of `Kind` and one that says whether a string holds JSON.
    tagged_ordinal: u32,
    /// For a container, the slot after its last descendant and the `key_bit` of each of its keys (every bit, if one
    /// is escaped). For a string with escapes, where it lies in `Tape::unescaped`.
    extra: (u32, u32),
}

const HOLDS_JSON: u32 = 8;

impl Slot {
    #[inline]
    pub fn kind(&self) -> Kind {
        match self.tagged_ordinal & 7 {
            0 => Kind::Object,
            1 => Kind::Array,
            2 => Kind::String,
            3 => Kind::Null,
            _ => Kind::Scalar,
        }
    }

    pub fn ordinal(&self) -> u32 {
        self.tagged_ordinal >> 4
    }

    /// The slot after this one, which is at `index`, and its descendants.
    #[inline]
    pub fn next(&self, index: u32) -> u32 {
        if matches!(self.kind(), Kind::Object | Kind::Array) { self.extra.0 } else { index + 1 }
    }

    #[inline]
    pub fn key_bits(&self) -> u32 {
        if self.kind() == Kind::Object { self.extra.1 } else { 0 }
    }

    /// For a string. Empty when it has no escape.
    #[inline]
    pub fn unescaped(&self) -> Range<usize> {
        self.extra.0 as usize..self.extra.1 as usize
    }

    #[inline]
    pub fn holds_json(&self) -> bool {
        self.tagged_ordinal & HOLDS_JSON != 0
    }

    pub fn set_holds_json(&mut self) {
        self.tagged_ordinal |= HOLDS_JSON;
    }
}

/// A bit that depends on a key's first and last byte, in either case, and so is the same for all its spellings.
#[inline]
pub(super) fn key_bit(key: &[u8]) -> u32 {
    let end = |byte: Option<&u8>| byte.map_or(0, |&byte| u32::from(byte));
    1 << ((end(key.first()) + 5 * end(key.last())) % 32)
}

#[derive(Debug, Default)]
pub(super) struct Tape {
    pub slots: Vec<Slot>,
    pub unescaped: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause} at byte {offset} of the record")]
pub struct SyntaxError {
    pub offset: usize,
    pub cause: &'static str,
}

/// Reads one value or, with `sequence`, whitespace-separated values as the items of one array.
pub(super) fn read(source: &str, sequence: bool, limit: usize) -> Result<Tape, SyntaxError> {
    let slots = Vec::with_capacity((source.len() / 24).clamp(4, 4096));
    let mut reader = Reader { source, limit, at: 0, tape: Tape { slots, unescaped: String::new() } };
    if sequence {
        reader.open(Kind::Array, 0, 0);
        let mut ordinal = 0;
        while reader.skip_glue() {
            reader.value(0, ordinal, 0)?;
            ordinal += 1;
        }
        reader.close(0);
    } else {
        reader.value(0, 0, 0)?;
        if reader.peek().is_some() {
            return reader.fail("unexpected text after the value");
        }
    }
    // Growth leaves up to half of a large buffer unused.
    if reader.tape.slots.len() > 1 << 16 {
        reader.tape.slots.shrink_to_fit();
    }
    Ok(reader.tape)
}

struct Reader<'a> {
    source: &'a str,
    /// Of slots.
    limit: usize,
    at: usize,
    tape: Tape,
}

impl Reader<'_> {
    fn fail<T>(&self, cause: &'static str) -> Result<T, SyntaxError> {
        let cause = if self.at >= self.source.len() { "the JSON ends early" } else { cause };
        Err(SyntaxError { offset: self.at, cause })
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.source.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while matches!(self.byte(), Some(b' ' | b'\n' | b'\r' | b'\t')) {
            self.at += 1;
        }
        self.byte()
    }

    /// Between the values of a sequence, NULs and byte order marks are spacing too. False at the end.
    fn skip_glue(&mut self) -> bool {
        let rest = self.source[self.at..].trim_start_matches([' ', '\n', '\r', '\t', '\0', '\u{feff}']);
        self.at = self.source.len() - rest.len();
        !rest.is_empty()
    }

    #[inline]
    fn open(&mut self, kind: Kind, parent: u32, ordinal: u32) -> u32 {
        let start = self.at as u32;
        let slot = Slot { start, end: start, parent, tagged_ordinal: ordinal << 4 | kind as u32, extra: (0, 0) };
        self.tape.slots.push(slot);
        self.tape.slots.len() as u32 - 1
    }

    #[inline]
    fn close(&mut self, index: u32) {
        let next = self.tape.slots.len() as u32;
        let slot = &mut self.tape.slots[index as usize];
        slot.end = self.at as u32;
        if matches!(slot.kind(), Kind::Object | Kind::Array) {
            slot.extra.0 = next;
        }
    }

    fn value(&mut self, parent: u32, ordinal: u32, depth: usize) -> Result<(), SyntaxError> {
        let kind = match self.peek() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b'n') => Kind::Null,
            _ => Kind::Scalar,
        };
        if self.tape.slots.len() >= self.limit {
            return self.fail(TOO_MANY_VALUES);
        }
        let index = self.open(kind, parent, ordinal);
        match kind {
            Kind::Object | Kind::Array => self.members(index, kind == Kind::Object, depth + 1)?,
            Kind::String => self.string(index)?,
            Kind::Null | Kind::Scalar => self.scalar()?,
        }
        self.close(index);
        Ok(())
    }

    fn members(&mut self, index: u32, keyed: bool, depth: usize) -> Result<(), SyntaxError> {
        if depth > MAX_DEPTH {
            return self.fail("nesting deeper than the limit of 256 levels");
        }
        let closer = if keyed { b'}' } else { b']' };
        self.at += 1;
        if self.peek() != Some(closer) {
            for ordinal in 0.. {
                if keyed {
                    if self.peek() != Some(b'"') {
                        return self.fail("expected a key in double quotes");
                    }
                    let key = self.open(Kind::String, index, ordinal);
                    let (first, unescaped) = (self.at + 1, self.tape.unescaped.len());
                    self.string(key)?;
                    self.close(key);
                    let is_escaped = self.tape.unescaped.len() > unescaped;
                    self.tape.slots[index as usize].extra.1 |=
                        if is_escaped { u32::MAX } else { key_bit(&self.source.as_bytes()[first..self.at - 1]) };
                    if self.peek() != Some(b':') {
                        return self.fail("expected a colon");
                    }
                    self.at += 1;
                }
                self.value(index, ordinal, depth)?;
                match self.peek() {
                    Some(b',') => self.at += 1,
                    Some(byte) if byte == closer => break,
                    _ => return self.fail("expected a comma or a closing bracket"),
                }
            }
        }
        self.at += 1;
        Ok(())
    }

    fn string(&mut self, index: u32) -> Result<(), SyntaxError> {
        self.at += 1;
        let (begin, mut copied) = (self.tape.unescaped.len(), self.at);
        loop {
            self.at = swar::string_stop(self.source.as_bytes(), self.at);
            match self.byte() {
                Some(b'"') => break,
                Some(b'\\') => {
                    let Some((character, length)) = escape::read(&self.source.as_bytes()[self.at..]) else {
                        return self.fail("invalid escape in a string");
                    };
                    self.tape.unescaped.push_str(&self.source[copied..self.at]);
                    self.tape.unescaped.push(character);
                    self.at += length;
                    copied = self.at;
                }
                _ => return self.fail("unescaped control character in a string"),
            }
        }
        if self.tape.unescaped.len() > begin {
            self.tape.unescaped.push_str(&self.source[copied..self.at]);
            self.tape.slots[index as usize].extra = (begin as u32, self.tape.unescaped.len() as u32);
        }
        self.at += 1;
        Ok(())
    }

    fn scalar(&mut self) -> Result<(), SyntaxError> {
        let rest = &self.source.as_bytes()[self.at..];
        let names = ["null", "true", "false", "NaN", "Infinity", "-Infinity"];
        if let Some(name) = names.iter().find(|name| rest.starts_with(name.as_bytes())) {
            self.at += name.len();
            return Ok(());
        }
        self.take(b"-");
        let whole = self.take(b"0") || self.digits();
        let fraction = whole && (!self.take(b".") || self.digits());
        let exponent = fraction
            && (!self.take(b"eE") || {
                self.take(b"+-");
                self.digits()
            });
        if exponent { Ok(()) } else { self.fail("expected a JSON value") }
    }

    fn take(&mut self, any_of: &[u8]) -> bool {
        let found = self.byte().is_some_and(|byte| any_of.contains(&byte));
        self.at += usize::from(found);
        found
    }

    fn digits(&mut self) -> bool {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        self.at > start
    }
}
