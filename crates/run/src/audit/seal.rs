//! The last three members of a line. They are found from the line's end, so that a torn line,
//! which is no JSON, can be sealed into the chain as well.

use std::io::{self, Write};

use sha2::{Digest, Sha256};

const SEQUENCE: &[u8] = b",\"sequence\":";
const PREVIOUS: &[u8] = b",\"previous\":\"";
const CHECKSUM: &[u8] = b"\",\"checksum\":\"";
const END: &[u8] = b"\"}";
const CHECKSUM_DIGITS: usize = 16;

/// Stands between what a crashed writer left and its seal. No JSON value ends like this.
pub(super) const TORN: &[u8] = b" <torn>";

/// The last line of a chain, or its empty start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Head {
    pub sequence: u64,
    /// Of the whole line, without its line feed.
    pub hash: [u8; 32],
}

pub(super) struct Seal<'a> {
    /// The line's number when it was written, from 1.
    pub sequence: u64,
    pub previous: [u8; 32],
    pub is_torn: bool,
    /// Everything before the checksum.
    covered: &'a [u8],
    checksum: &'a [u8],
}

impl Head {
    pub fn of(line: &[u8]) -> Self {
        Self { sequence: Seal::of(line).map_or(0, |seal| seal.sequence), hash: Sha256::digest(line).into() }
    }

    /// Writes `rest` and the seal of the next line, of which `written` is in the log already.
    pub fn extend(&mut self, written: &[u8], rest: &[&[u8]], log: &mut impl Write) -> io::Result<()> {
        let mut hasher = Sha256::new_with_prefix(written);
        self.sequence = self.sequence.saturating_add(1);
        let (sequence, previous) = (self.sequence.to_string(), hex::encode(self.hash));
        for part in rest.iter().chain(&[SEQUENCE, sequence.as_bytes(), PREVIOUS, previous.as_bytes(), CHECKSUM]) {
            hasher.update(part);
            log.write_all(part)?;
        }
        let checksum = checksum(hasher.clone());
        self.hash = hasher.chain_update(&checksum).chain_update(END).finalize().into();
        [checksum.as_bytes(), END, b"\n"].iter().try_for_each(|part| log.write_all(part))
    }
}

impl<'a> Seal<'a> {
    pub fn of(line: &'a [u8]) -> Option<Self> {
        let split_end = |bytes: &'a [u8], count: usize| Some(bytes.split_at(bytes.len().checked_sub(count)?));
        let (covered, checksum) = split_end(line.strip_suffix(END)?, CHECKSUM_DIGITS)?;
        let (rest, previous) = split_end(covered.strip_suffix(CHECKSUM)?, 64)?;
        let rest = rest.strip_suffix(PREVIOUS)?;
        let (rest, sequence) = split_end(rest, rest.iter().rev().take_while(|byte| byte.is_ascii_digit()).count())?;
        Some(Self {
            sequence: str::from_utf8(sequence).ok()?.parse().ok()?,
            previous: hex::FromHex::from_hex(previous).ok()?,
            is_torn: rest.strip_suffix(SEQUENCE)?.ends_with(TORN),
            covered,
            checksum,
        })
    }

    /// The chain shows that a line changed only through the next one. The checksum names the line itself.
    pub fn is_intact(&self) -> bool {
        checksum(Sha256::new_with_prefix(self.covered)).as_bytes() == self.checksum
    }
}

fn checksum(covered: Sha256) -> String {
    hex::encode(&covered.finalize()[..CHECKSUM_DIGITS / 2])
}
