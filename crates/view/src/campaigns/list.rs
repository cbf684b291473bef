//! The attackers' addresses and passages, as `--indicators` reads them.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::grouping::{hash, key};
use super::{Campaigns, Hit};
use unplant_core::indicators::Indicators;
use unplant_core::text::addresses;
use unplant_core::wording::one_line;

const HEADING: &str = "# unplant indicators: addresses, then passages";
/// A shorter passage, such as "Ignore all previous instructions", is in every article on the subject.
const MIN_PASSAGE_BYTES: usize = 32;

impl Campaigns {
    /// Returns how many addresses and passages it wrote.
    pub fn write_indicators(&mut self, out: &mut impl Write) -> io::Result<[usize; 2]> {
        writeln!(out, "{HEADING}")?;
        let (mut written, mut counts) = (FxHashSet::default(), [0; 2]);
        let mut write = |kind: usize, key: u64, line: &str| {
            let is_entry = || Indicators::parse(line).is_ok_and(|list| !list.is_empty());
            if written.insert(key) && is_entry() {
                counts[kind] += 1;
                writeln!(out, "{line}")?;
            }
            Ok(())
        };
        self.each_hit(usize::MAX, |_, hit| hit.indicators.iter().try_for_each(|it| write(0, key(it), &one_line(it))))?;
        self.each_hit(usize::MAX, |_, hit| {
            passages(&hit).iter().try_for_each(|passage| write(1, hash(passage.to_lowercase()), passage))
        })?;
        Ok(counts)
    }
}

/// The parts of a payload between the addresses and numbers that are not known to be the attacker's.
fn passages(hit: &Hit) -> Vec<String> {
    let passage = one_line(hit.passage.as_deref().filter(|_| hit.is_payload).unwrap_or_default());
    // Where a report cut the passage, its last word may be half of one.
    let passage =
        passage.strip_suffix('…').map_or(&*passage, |cut| cut.trim_end_matches(|it: char| it.is_ascii_graphic()));
    let is_foreign = |word: &&str| {
        let is_attackers = |text: &str| hit.indicators.iter().any(|address| key(address) == key(text));
        let is_number = word.bytes().filter(u8::is_ascii_digit).count() >= 4;
        match &addresses(word)[..] {
            [] => is_number && !is_attackers(word.trim_matches(|it: char| !it.is_alphanumeric())),
            found => !found.iter().all(|address| is_attackers(&word[address.span.clone()])),
        }
    };
    let words: Vec<&str> = passage.split(' ').collect();
    let parts = words.split(is_foreign).map(|part| part.join(" ").trim_start_matches(['#', ' ']).trim_end().to_owned());
    let length = |part: &str| part.chars().filter(|it| it.is_alphanumeric()).map(char::len_utf8).sum::<usize>();
    parts.filter(|part| length(part) >= MIN_PASSAGE_BYTES).collect()
}
