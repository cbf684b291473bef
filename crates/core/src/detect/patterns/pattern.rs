//! A rule's pattern: a regular expression over folded text, with terms and gaps.

use std::sync::OnceLock;

use regex_automata::meta::{self, Regex};
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::util::syntax;

use crate::text::{Folded, TermSet, Terms, phrases};

/// What a space stands for: white space, and the punctuation of emphasis and lists.
const SEPARATOR: &str = r#"(?-u:[\x00-\x20*`~\\/,'"+-]+)"#;

pub struct Pattern {
    source: String,
    /// A text can only match when it holds a term from each of these sets.
    pub(super) required: Vec<TermSet>,
    /// Built-in patterns need no Unicode classes, and compile much faster without.
    is_built_in: bool,
    /// Punctuation that every match holds.
    marks: Vec<u8>,
    /// For any text, and without the phrases that ASCII text cannot hold.
    compiled: [OnceLock<Result<Regex, String>>; 2],
}

enum Piece<'p> {
    Terms(&'p str),
    /// At most this many words.
    Gap(usize),
    Separator,
    /// A backslash and this character, outside any class.
    Escape(char),
    /// With whether it lies in a character class.
    Character(char, bool),
}

impl Pattern {
    /// Fails on an unknown term. The expression is compiled when it is first needed.
    pub fn new(source: &str, terms: &Terms, is_built_in: bool) -> Result<Self, String> {
        let pieces = pieces(source);
        let (mut required, mut marks, mut depth, mut has_alternatives) = (Vec::new(), Vec::new(), 0, false);
        for (index, piece) in pieces.iter().enumerate() {
            let is_optional = matches!(pieces.get(index + 1), Some(Piece::Character('?' | '*' | '{', false)));
            match *piece {
                Piece::Character(mark @ ('<' | '>' | ':'), false) | Piece::Escape(mark @ ('[' | '|'))
                    if depth == 0 && !is_optional =>
                {
                    marks.push(mark as u8)
                }
                Piece::Character('(', false) => depth += 1,
                Piece::Character(')', false) => depth -= 1,
                Piece::Character('|', false) => has_alternatives |= depth == 0,
                Piece::Terms(names) => {
                    if let Some(unknown) = names.split('|').find(|name| terms.bit(name) == 0) {
                        return Err(format!("unknown term {unknown:?}"));
                    }
                    if depth == 0 && !is_optional {
                        required.push(names.split('|').fold(0, |set, name| set | terms.bit(name)));
                    }
                }
                _ => {}
            }
        }
        if has_alternatives {
            required.clear();
            marks.clear();
        }
        Ok(Self { source: source.to_owned(), required, is_built_in, marks, compiled: Default::default() })
    }

    #[inline]
    pub fn may_match(&self, present: TermSet) -> bool {
        self.required.iter().all(|set| set & present != 0)
    }

    pub fn compile(&self, terms: &Terms, ascii_only: bool) -> Result<&Regex, &String> {
        let build = || {
            let syntax = syntax::Config::new()
                .utf8(false)
                .multi_line(true)
                .unicode(!self.is_built_in)
                .case_insensitive(!self.is_built_in);
            // The terms are the prefilter where there are any, and building another would cost more than it saves.
            let engines = meta::Config::new().auto_prefilter(self.required.is_empty()).onepass(false).dfa(false);
            let engines = engines.utf8_empty(false).which_captures(WhichCaptures::Implicit);
            let built =
                Regex::builder().syntax(syntax).configure(engines).build(&expand(&self.source, terms, ascii_only));
            built.map_err(|error| match error.syntax_error() {
                // The full message quotes the expanded expression; its last line is the cause.
                Some(cause) => cause.to_string().lines().last().unwrap_or_default().replace("error: ", ""),
                None => "it is too large".to_owned(),
            })
        };
        self.compiled[usize::from(ascii_only)].get_or_init(build).as_ref()
    }

    /// The expression to search `text` with; none when it lacks punctuation that a match needs.
    pub fn regex_for(&self, terms: &Terms, text: &[u8]) -> Option<&Regex> {
        let compile = || {
            self.compile(terms, text.is_ascii())
                .expect("users' patterns are compiled on loading, and built-in ones by the tests")
        };
        self.marks.iter().all(|&mark| memchr::memchr(mark, text).is_some()).then(compile)
    }
}

fn pieces(source: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut rest, mut class_depth) = (Vec::new(), source, 0usize);
    while let Some(character) = rest.chars().next() {
        let term = rest.strip_prefix("{{").and_then(|tail| tail.split_once("}}"));
        let gap = rest
            .strip_prefix(" ~")
            .and_then(|tail| tail.split_once(' '))
            .and_then(|(count, tail)| Some((count.parse().ok()?, tail)));
        rest = &rest[character.len_utf8()..];
        let piece = match (character, term, gap) {
            ('\\', ..) => {
                let escaped = rest.chars().next().unwrap_or('\\');
                rest = rest.get(escaped.len_utf8()..).unwrap_or_default();
                pieces.extend((class_depth > 0).then_some(Piece::Character('\\', true)));
                if class_depth > 0 { Piece::Character(escaped, true) } else { Piece::Escape(escaped) }
            }
            ('[' | ']', ..) => {
                class_depth = if character == '[' { class_depth + 1 } else { class_depth.saturating_sub(1) };
                Piece::Character(character, true)
            }
            _ if class_depth > 0 => Piece::Character(character, true),
            (_, Some((names, tail)), _) => {
                rest = tail;
                Piece::Terms(names)
            }
            (_, _, Some((count, tail))) => {
                rest = tail;
                Piece::Gap(count)
            }
            (' ' | '_', ..) => Piece::Separator,
            _ => Piece::Character(character, false),
        };
        pieces.push(piece);
    }
    pieces
}

fn expand(source: &str, terms: &Terms, ascii_only: bool) -> String {
    let expand_piece = |piece: Piece<'_>| match piece {
        Piece::Terms(names) => alternation(names.split('|').flat_map(|name| phrases(terms.list(name))), ascii_only),
        Piece::Escape(character) => format!("\\{character}"),
        Piece::Gap(words) => {
            let unspaced = format!(r"(?:[\xe0\xe3-\xe9][\x80-\xbf]{{2}}|[ ,]){{0,{}}}?", 3 * words + 1);
            format!(r"(?-u:{SEPARATOR}(?:[^\x00-\x20.!?;]+{SEPARATOR}){{0,{words}}}?|{unspaced})")
        }
        Piece::Separator => SEPARATOR.to_owned(),
        Piece::Character(character, false) if !character.is_ascii() => literal(character.encode_utf8(&mut [0; 4])),
        Piece::Character(character, _) => character.to_string(),
    };
    pieces(source).into_iter().map(expand_piece).collect()
}

/// An expression for `text` as it reads after folding.
fn literal(text: &str) -> String {
    let folded = String::from_utf8_lossy(Folded::of(text).bytes()).into_owned();
    folded.split([' ', '-', '\'']).map(regex::escape).collect::<Vec<_>>().join(SEPARATOR)
}

fn alternation<'p>(phrases: impl Iterator<Item = (&'p str, bool)>, ascii_only: bool) -> String {
    let mut phrases: Vec<(String, bool)> = phrases.map(|(phrase, is_stem)| (literal(phrase), is_stem)).collect();
    if ascii_only && phrases.iter().any(|(phrase, _)| phrase.is_ascii()) {
        phrases.retain(|(phrase, _)| phrase.is_ascii());
    }
    // The first alternative that fits wins, so the longer of two goes first.
    phrases.sort_by(|a, b| b.cmp(a));
    let boundary =
        |edge: Option<u8>| if edge.is_some_and(|byte| byte.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" };
    let mut groups: std::collections::BTreeMap<(&str, &str), Vec<String>> = Default::default();
    for (phrase, is_stem) in phrases {
        let end = if is_stem { r"(?-u:[a-z\x80-\xff]*)" } else { boundary(phrase.bytes().last()) };
        groups.entry((boundary(phrase.bytes().next()), end)).or_default().push(phrase);
    }
    let groups = groups.iter().map(|((start, end), phrases)| format!("{start}(?:{}){end}", phrases.join("|")));
    format!("(?-i:{})", groups.collect::<Vec<_>>().join("|"))
}
