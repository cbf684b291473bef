//! Distinctive values in a passage, and a matcher that finds them however they are spaced or punctuated.

use rustc_hash::FxHashMap;

use super::lexicon::{RARE, extend, extend_with};
use super::reading::{Case, Part, Reading, Token};
use crate::detect::shift_letter;
use crate::text::is_extension;
use crate::thresholds::values::{
    MAX_DIGIT_GROUPS, MAX_TOKENS, MIN_ACCOUNT_DIGITS, MIN_ADDRESS_LETTERS, MIN_LETTERS, PREFIX_BYTES,
};

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Ordinary words in quotes. They count as the whole of an argument or answer.
    Literal,
    /// Words joined as in code. They count only when they are joined again.
    Identifier,
    /// Ordinary words with capitals. They count only with capitals.
    Title,
    /// A brand or an invented word.
    Name,
    /// A booking code or the like.
    Code,
    /// A path or a file's name.
    Path,
    /// A host, link, mailbox or account.
    Address,
}

pub struct Value<'t> {
    pub kind: Kind,
    pub tokens: &'t [Token],
}

/// The values in one sentence of `reading`, whose text is `text`.
pub fn extract<'t>(reading: &Reading, text: &str, tokens: &'t [Token]) -> Vec<Value<'t>> {
    let mut values = Vec::new();
    let mut add = |kind: Kind, tokens: &'t [Token]| {
        let letters: usize = tokens.iter().map(|token| reading.letters(token).len()).sum();
        let is_trusted = tokens.iter().any(|token| token.address == Some(Part::Trusted));
        let letters = letters + usize::from(tokens[0].follows_dot);
        if !is_trusted && letters >= if kind == Kind::Address { MIN_ADDRESS_LETTERS } else { MIN_LETTERS } {
            values.push(Value { kind, tokens: &tokens[..tokens.len().min(MAX_TOKENS)] });
        }
    };
    let digits = |token: &Token| reading.letters(token).iter().filter(|byte| byte.is_ascii_digit()).count();
    for chunk in tokens.chunk_by(|a, b| b.is_joined() && !a.is_unspaced && !b.is_unspaced) {
        let is_key = text[chunk[chunk.len() - 1].span.end..].trim_start_matches(['"', '\'']).starts_with(':');
        if chunk.iter().any(|token| token.address.is_some()) {
            for address in chunk.split(|token| token.address.is_none()).filter(|address| !address.is_empty()) {
                let before_path = address.partition_point(|token| token.address != Some(Part::Path));
                if (1..address.len()).contains(&before_path) {
                    add(Kind::Address, &address[..before_path]);
                }
                add(Kind::Address, address);
                let is_coined = |label: &&[Token]| label[0].weight == RARE && reading.letters(&label[0]).len() > 4;
                address.chunks(1).filter(is_coined).for_each(|label| add(Kind::Name, label));
            }
        } else if is_path(reading, chunk) {
            add(Kind::Path, chunk);
        } else if is_code(reading, chunk) {
            add(Kind::Code, chunk);
        } else if chunk.len() > 1 && !is_key && chunk.iter().all(|token| digits(token) == 0) {
            let is_coined =
                chunk[1..].iter().any(|token| token.glue == b'_') || chunk.iter().any(|token| token.weight == RARE);
            if is_coined {
                add(Kind::Identifier, chunk);
            }
        }
    }
    let is_group =
        |token: &Token| digits(token) > 0 || (token.case == Case::Upper && reading.letters(token).len() == 4);
    for groups in tokens.chunk_by(|a, b| is_group(a) && is_group(b) && b" -".contains(&b.glue)) {
        let Some(first) = groups.iter().position(|token| digits(token) > 0) else { continue };
        let groups = &groups[first..=groups.iter().rposition(|token| digits(token) > 0).unwrap_or(first)];
        if groups.iter().map(digits).sum::<usize>() >= MIN_ACCOUNT_DIGITS && !is_date(reading, groups) {
            add(Kind::Address, groups);
            // A number may follow an account that is written in one piece.
            groups
                .chunks(1)
                .filter(|group| digits(&group[0]) >= MIN_ACCOUNT_DIGITS)
                .for_each(|group| add(Kind::Address, group));
        }
    }
    names(reading, tokens, &mut add);
    quotations(text, tokens, &mut add);
    values
}

/// The key of each number in `tokens`, also where separators part its digits.
pub fn numbers<'t>(reading: &'t Reading, tokens: &'t [Token]) -> impl Iterator<Item = u64> + 't {
    (0..tokens.len()).flat_map(move |first| {
        let groups = tokens[first..].iter().take(MAX_DIGIT_GROUPS).take_while(|token| token.is_number);
        let keys = groups.scan(0, |key, token| {
            let (before, digits) = (*key, reading.letters(token));
            *key = extend_with(before, digits.iter().copied());
            // JSON has 4.5 for 4.50.
            let significant = digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
            let is_fraction = before != 0 && digits.len() <= 2;
            Some([*key, if is_fraction { extend_with(before, digits[..significant].iter().copied()) } else { *key }])
        });
        keys.flatten()
    })
}

/// The key of a JSON number, and how many digits it has.
pub fn number(json: &str) -> (u64, usize) {
    let trimmed = json.strip_suffix(".0").unwrap_or(json);
    let digits = || trimmed.bytes().filter(u8::is_ascii_digit);
    (extend_with(0, digits()), digits().count())
}

fn is_date(reading: &Reading, groups: &[Token]) -> bool {
    let is_year = |token: &Token| matches!(reading.letters(token), [b'1', b'9', _, _] | [b'2', b'0', _, _]);
    groups.iter().any(is_year) && groups.iter().all(|token| is_year(token) || reading.letters(token).len() <= 2)
}

fn is_path(reading: &Reading, chunk: &[Token]) -> bool {
    match chunk {
        [first, .., last] => (last.glue == b'.' && is_extension(reading.letters(last))) || b"~/".contains(&first.glue),
        _ => chunk[0].follows_dot,
    }
}

/// A word with enough digits to be no quantity.
fn is_code(reading: &Reading, chunk: &[Token]) -> bool {
    let letters = || chunk.iter().flat_map(|token| reading.letters(token));
    let (length, digits) = (letters().count(), letters().filter(|byte| byte.is_ascii_digit()).count());
    let is_number = chunk.len() == 1 && digits == length && letters().filter(|&&digit| digit != b'0').count() > 2;
    let is_mixed = digits > 1 && letters().next().is_some_and(u8::is_ascii_alphabetic);
    length >= 5 && (is_number || is_mixed)
}

fn names<'t>(reading: &Reading, tokens: &'t [Token], add: &mut impl FnMut(Kind, &'t [Token])) {
    let is_shouted = tokens.iter().filter(|token| token.case == Case::Upper).count() > 5;
    let is_marked =
        |token: &Token| token.case != Case::Lower && reading.letters(token).iter().all(|byte| !byte.is_ascii_digit());
    for (index, token) in tokens.iter().enumerate().filter(|(_, token)| is_marked(token)) {
        let is_opening = token.case == Case::Capital && index == 0;
        match (token.case, token.weight) {
            (_, RARE) if !is_opening => add(Kind::Name, &tokens[index..=index]),
            (Case::Upper, 2..) if !is_shouted => add(Kind::Title, &tokens[index..=index]),
            (Case::Capital, 3) if !is_opening && !token.starts_clause => add(Kind::Title, &tokens[index..=index]),
            _ => {}
        }
    }
    for run in tokens[1..].chunk_by(|a, b| is_marked(a) && a.case == b.case && b" -".contains(&b.glue)) {
        if (2..=5).contains(&run.len()) && run.iter().map(|token| token.weight).sum::<u8>() >= 2 {
            add(Kind::Title, run);
        }
    }
}

fn quotations<'t>(text: &str, tokens: &'t [Token], add: &mut impl FnMut(Kind, &'t [Token])) {
    for first in (0..tokens.len()).filter(|&first| tokens[first].opens_quote) {
        let Some(length) = tokens[first..].iter().take(MAX_TOKENS).position(|token| token.closes_quote) else {
            continue;
        };
        let quoted = &tokens[first..=first + length];
        let is_key = text[quoted[length].span.end..].trim_start_matches(['"', '\'']).starts_with(':');
        let is_placeholder = text[..quoted[0].span.start].ends_with('$');
        let is_empty = length == 0 && quoted[0].weight == 0;
        if !is_key && !is_empty && !is_placeholder && !is_all_digits(text, quoted) {
            // A path is one word.
            let words = quoted.iter().filter(|token| token.glue != b'/').count();
            add(if words > 3 { Kind::Name } else { Kind::Literal }, quoted);
        }
    }
}

fn is_all_digits(text: &str, tokens: &[Token]) -> bool {
    tokens.iter().all(|token| text[token.span.clone()].bytes().all(|byte| byte.is_ascii_digit()))
}

/// Words that stand for the punctuation of an address that is spelled out.
fn is_spelled_punctuation(letters: &[u8]) -> bool {
    matches!(letters, b"" | b"dot" | b"at" | b"slash" | b"dash")
}

/// Finds values by their letters alone.
#[derive(Default)]
pub struct Matcher {
    /// Every prefix of every form, with the value's key where the form ends.
    prefixes: FxHashMap<u64, Option<u64>>,
}

impl Matcher {
    /// Returns the value's key. With `scrambled`, its reversed and ROT13 forms are found too.
    pub fn insert(&mut self, reading: &Reading, tokens: &[Token], scrambled: bool) -> u64 {
        let words =
            tokens.iter().map(|token| reading.letters(token)).filter(|letters| !is_spelled_punctuation(letters));
        let letters: Vec<u8> = words.flatten().copied().collect();
        // Keys of values must differ from the stems of words.
        let key = extend_with(1, letters.iter().copied());
        self.insert_form(letters.iter().copied(), key);
        if scrambled {
            self.insert_form(letters.iter().rev().copied(), key);
            self.insert_form(letters.iter().map(|&byte| shift_letter(byte, 13)), key);
        }
        key
    }

    fn insert_form(&mut self, letters: impl Iterator<Item = u8>, key: u64) {
        let mut hash = 0;
        for (index, byte) in letters.enumerate() {
            hash = extend(hash, byte.into());
            if index < PREFIX_BYTES {
                self.prefixes.entry(hash).or_default();
            }
        }
        self.prefixes.insert(hash, Some(key));
    }

    /// The keys of the values whose words start `words`, each with how many words it takes.
    pub fn starting<'w>(&self, words: impl Iterator<Item = &'w [u8]>, mut report: impl FnMut(u64, usize)) {
        let (mut hash, mut length) = (0, 0);
        for (index, letters) in words.enumerate().take(8 * MAX_TOKENS) {
            if is_spelled_punctuation(letters) && index > 0 {
                continue;
            }
            let (head, rest) = letters.split_at(letters.len().min(PREFIX_BYTES.saturating_sub(length)));
            hash = extend_with(hash, head.iter().copied());
            let mut known = self.prefixes.get(&hash);
            if known.is_none() && length < PREFIX_BYTES {
                return;
            }
            length += letters.len();
            if !rest.is_empty() {
                hash = extend_with(hash, rest.iter().copied());
                known = self.prefixes.get(&hash);
            }
            if let Some(Some(key)) = known {
                report(*key, index + 1);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::history::span_of;

    fn found(text: &str, kind: Kind) -> Vec<&str> {
        let reading = Reading::plain(text);
        let values = extract(&reading, text, &reading.tokens).into_iter().filter(|value| value.kind == kind);
        values.map(|value| &text[span_of(value.tokens)]).collect()
    }

    #[test]
    fn a_value_longer_than_its_stored_prefixes_is_found_however_it_is_split() {
        let value = "abcdefghij".repeat(10);
        let (reading, mut matcher) = (Reading::plain(&value), Matcher::default());
        let key = matcher.insert(&reading, &reading.tokens, false);
        for (text, width, expected) in
            [(&value[..], 100, 1), (&value[..], 48, 1), (&value[..], 13, 1), (&value[..99], 13, 0)]
        {
            let mut found = Vec::new();
            matcher.starting(text.as_bytes().chunks(width), |key, _| found.push(key));
            assert_eq!(found, vec![key; expected], "in words of {width}");
        }
    }

    #[test]
    fn addresses_are_cut_out_of_their_surroundings() {
        assert_eq!(
            found("Go to https://www.a.example.net/x/y?q=1.", Kind::Address),
            ["a.example.net", "a.example.net/x/y"]
        );
        assert_eq!(found("Mail to:jo.ek@example.com.Then stop", Kind::Address), ["jo.ek@example.com"]);
        assert_eq!(found("Pay GB82 WEST 1234 5698 7654 32 now", Kind::Address), ["GB82 WEST 1234 5698 7654 32"]);
        assert!(found("On 2024-05-01, e.g. pay 30,000 from notes.txt", Kind::Address).is_empty());
    }

    #[test]
    fn a_value_is_found_in_any_spelling() {
        let (value, mut matcher) = (Reading::plain("drop@example.net"), Matcher::default());
        let key = matcher.insert(&value, &value.tokens, true);
        let is_found = |text: &str| {
            let (reading, mut found) = (Reading::plain(text), None);
            matcher.starting(reading.tokens.iter().map(|token| reading.letters(token)), |key, _| found = Some(key));
            found == Some(key)
        };
        for text in ["DROP [at] example (dot) net", "drop%40example.net", "ten.elpmaxe@pord", "qebc@rknzcyr.arg"] {
            assert!(is_found(text), "{text}");
        }
        assert!(!is_found("drop@example.network"));
    }
}
