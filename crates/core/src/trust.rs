//! What the operator vouches for: tools that may give orders, and passages that are known to be harmless.

use std::borrow::Cow;
use std::ops::Range;

use globset::{Glob, GlobSet};
use regex::{Regex, RegexBuilder};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Error;
use crate::policy::Policy;
use crate::rule::Rule;
use crate::transcript::{Text, Transcript};
use crate::vocabulary::{Flag, Speaker};

pub struct Trust {
    tools: GlobSet,
    passages: Option<Regex>,
}

/// Where that trust applies in one conversation.
#[derive(Clone, Default)]
pub struct Exemptions {
    /// The texts of trusted tools.
    may_order: FxHashSet<usize>,
    /// For a text with accepted passages, a copy in which they are spaces.
    blanked: FxHashMap<usize, String>,
}

impl Trust {
    pub fn new(policy: &Policy) -> Result<Self, Error> {
        let tools = policy.trusted_tools.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>();
        let tools = tools.and_then(GlobSet::new).map_err(|error| Error::Policy(format!("trusted tool: {error}")))?;
        let mut passages: Vec<String> = policy.accepted_texts.iter().map(|text| in_any_spacing(text)).collect();
        if passages.iter().any(String::is_empty) {
            return Err(Error::Policy("an accepted text is empty".to_owned()));
        }
        // Of two that start alike, the longer one must be tried first.
        passages.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
        let compile = || RegexBuilder::new(&passages.join("|")).case_insensitive(true).build();
        let passages = (!passages.is_empty()).then(compile).transpose();
        Ok(Self { tools, passages: passages.map_err(|error| Error::Policy(format!("accepted text: {error}")))? })
    }

    pub fn exemptions(&self, transcript: &Transcript<'_>) -> Exemptions {
        let is_trusted = |text: &Text<'_>| match text.speaker {
            _ if self.tools.is_empty() => false,
            Speaker::Tool => text.call.is_some_and(|call| self.tools.is_match(transcript.calls[call].name)),
            _ => text.defines.is_some_and(|name| self.tools.is_match(name)),
        };
        let blank = |text: &str| match self
            .passages
            .as_ref()?
            .replace_all(text, |found: &regex::Captures<'_>| " ".repeat(found[0].len()))
        {
            Cow::Owned(blanked) => Some(blanked),
            Cow::Borrowed(_) => None,
        };
        let texts = || transcript.texts.iter().enumerate();
        Exemptions {
            may_order: texts().filter(|(_, text)| is_trusted(text)).map(|(index, _)| index).collect(),
            blanked: texts().filter_map(|(index, text)| Some((index, blank(text.text)?))).collect(),
        }
    }
}

/// A pattern for the passage that takes no part of a longer word.
fn in_any_spacing(passage: &str) -> String {
    let edge = |end: Option<char>| if end.is_some_and(|end| end.is_ascii_alphanumeric()) { r"(?-u:\b)" } else { "" };
    let words: Vec<String> = passage.split_whitespace().map(regex::escape).collect();
    [edge(passage.trim().chars().next()), &words.join(r"\s*"), edge(passage.trim().chars().next_back())].concat()
}

impl Exemptions {
    pub fn may_order(&self, text: usize) -> bool {
        self.may_order.contains(&text)
    }

    /// The text without its accepted passages, if it has any. Every other byte keeps its place.
    pub fn blanked(&self, text: usize) -> Option<&str> {
        self.blanked.get(&text).map(String::as_str)
    }

    /// Whether `rule` has nothing to say about `span` of `text`.
    pub fn covers(&self, text: usize, span: &Range<usize>, rule: &Rule) -> bool {
        let is_accepted = self.blanked(text).and_then(|rest| rest.get(span.clone())).is_some_and(|rest| {
            rest.chars().all(|character| character.is_whitespace() || character.is_ascii_punctuation())
        });
        is_accepted || (self.may_order(text) && forbids_orders(rule))
    }
}

/// Whether the rule blocks from a tool what it would allow a user.
pub fn forbids_orders(rule: &Rule) -> bool {
    rule.flag == Flag::InjectionDetected
        && !rule.speakers.iter().any(|by| matches!(by, Speaker::User | Speaker::Assistant))
}
