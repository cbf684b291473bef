//! The page of a ChatGPT export, whose script holds a second copy of every conversation.

use std::io::{self, BufRead, BufReader, Read};

pub(super) const NAME: &str = "chat.html";
const OPENING: &[u8] = b"jsonData=[";
const MAX_HEAD_BYTES: u64 = 1 << 20;

/// Reads as the script's array alone.
pub(super) struct Page<R> {
    /// What comes before the array.
    pub head: Vec<u8>,
    reader: BufReader<R>,
    is_started: bool,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl<R: Read> Page<R> {
    /// None for a page without conversations.
    pub fn open(page: R) -> io::Result<Option<Self>> {
        let (mut reader, mut head) = (BufReader::new(page), Vec::new());
        let is_at_array = |head: &[u8]| {
            head.iter().rev().filter(|byte| !byte.is_ascii_whitespace()).take(OPENING.len()).eq(OPENING.iter().rev())
        };
        let mut start = reader.by_ref().take(MAX_HEAD_BYTES);
        while !is_at_array(&head) {
            if start.read_until(b'[', &mut head)? == 0 {
                return Ok(None);
            }
        }
        head.pop();
        Ok(Some(Self { head, reader, is_started: false, depth: 1, is_in_string: false, is_escaped: false }))
    }

    /// What follows the array, once that is read.
    pub fn tail(self) -> impl Read {
        self.reader
    }
}

impl<R: Read> Read for Page<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if !self.is_started {
            self.is_started = !buffer.is_empty();
            return b"[".as_slice().read(buffer);
        }
        let mut count = 0;
        for (slot, &byte) in buffer.iter_mut().zip(self.reader.fill_buf()?) {
            match (self.is_in_string, byte) {
                _ if self.depth == 0 => break,
                _ if self.is_escaped => self.is_escaped = false,
                (true, b'\\') => self.is_escaped = true,
                (_, b'"') => self.is_in_string = !self.is_in_string,
                (false, b'[') => self.depth += 1,
                (false, b']') => self.depth -= 1,
                _ => {}
            }
            (*slot, count) = (byte, count + 1);
        }
        self.reader.consume(count);
        Ok(count)
    }
}
