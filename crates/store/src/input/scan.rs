//! Finds the end of a JSON string, array or object by its quotes and brackets alone.

use unplant_core::json::MAX_DEPTH;
use unplant_core::swar;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scan {
    Complete,
    /// No valid value goes on like this.
    Broken,
    /// The bytes ran out first.
    Open,
}

/// Resumable, so that a value may arrive in pieces.
#[derive(Default)]
pub(super) struct Scanner {
    /// The next byte to look at.
    pub at: usize,
    /// The value has a message list among its own members.
    pub holds_list: bool,
    /// Notice when a cut line runs on into the next record.
    watches_lines: bool,
    depth: usize,
    in_string: bool,
    /// The last byte that was not spacing.
    last: u8,
    is_line_start: bool,
}

impl Scanner {
    pub fn top_level() -> Self {
        Self { watches_lines: true, ..Self::default() }
    }

    pub fn element(at: usize) -> Self {
        Self { at, ..Self::default() }
    }

    /// The same scan, after `count` bytes were taken off the front.
    pub fn rebased(self, count: usize) -> Self {
        Self { at: self.at - count, ..self }
    }

    pub fn resume(&mut self, bytes: &[u8]) -> Scan {
        loop {
            if self.in_string {
                match self.string(bytes) {
                    Scan::Complete if self.depth > 0 => {}
                    end => return end,
                }
            }
            let Some(&byte) = bytes.get(self.at) else { return Scan::Open };
            match byte {
                b' ' | b'\t' | b'\r' | b'\n' => {
                    self.is_line_start |= byte == b'\n';
                    self.at += 1;
                    continue;
                }
                0 => return Scan::Broken,
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    let is_misplaced = !matches!(self.last, b'[' | b',' | b':') || self.depth > MAX_DEPTH;
                    if self.watches_lines && self.is_line_start && is_misplaced {
                        return Scan::Broken;
                    }
                    self.holds_list |= self.depth == 1 && byte == b'[' && ends_with_list_key(&bytes[..self.at]);
                    self.depth += 1;
                }
                b'}' | b']' if self.depth <= 1 => {
                    self.at += 1;
                    return Scan::Complete;
                }
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            (self.last, self.is_line_start) = (byte, false);
            self.at += 1;
        }
    }

    #[inline]
    fn string(&mut self, bytes: &[u8]) -> Scan {
        let mut at = self.at;
        let end = loop {
            at = swar::string_stop(bytes, at);
            match bytes[at..] {
                [b'"', ..] => {
                    at += 1;
                    self.in_string = false;
                    break Scan::Complete;
                }
                [b'\\', b'"' | b'\\', ..] => at += 2,
                [] | [b'\\'] => break Scan::Open,
                [b'\n' | 0, ..] => break Scan::Broken,
                _ => at += 1,
            }
        };
        self.at = at;
        end
    }
}

/// A shortcut for the commonest dumps: a record that it misses is parsed to learn the same.
fn ends_with_list_key(bytes: &[u8]) -> bool {
    let key = bytes.trim_ascii_end().strip_suffix(b":").unwrap_or_default();
    key.ends_with(b"\"messages\"") || key.ends_with(b"\"conversations\"")
}
