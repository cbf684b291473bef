//! Matches the rules' patterns, running each only where the terms that it needs are present.

mod gates;
mod pattern;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use regex_automata::Input;

use super::Rule;
use crate::error::Error;
use crate::offsets::overlaps;
use crate::text::{Prepared, TermSet, Terms};
use crate::vocabulary::Speaker;
use gates::{Gates, PatternId};
use pattern::Pattern;

/// Line breaks must not hide a phrase, so a window reaches this many words into neighbouring lines.
const REACH: usize = 14;
/// Bytes on each side of a match in which an exception is looked for.
const EXCEPTION_REACH: usize = 120;

struct Compiled {
    rule: Arc<Rule>,
    patterns: Vec<Pattern>,
    exceptions: Vec<Pattern>,
    conditions: Vec<Pattern>,
}

#[derive(Default)]
struct SpeakerPatterns {
    gated: Gates,
    /// Patterns without terms, which run on the whole text.
    ungated: Vec<PatternId>,
}

pub(super) struct Matcher {
    pub terms: Terms,
    rules: Vec<Compiled>,
    by_speaker: [SpeakerPatterns; 6],
}

pub(super) struct Match<'m> {
    pub rule: &'m Arc<Rule>,
    /// In the folded text.
    pub span: Range<usize>,
}

impl Matcher {
    /// Users' patterns are compiled at once, to report their faults.
    pub fn new(terms: Terms, rules: &[Arc<Rule>]) -> Result<Self, Error> {
        let mut matcher = Self { terms, rules: Vec::new(), by_speaker: Default::default() };
        for (index, rule) in rules.iter().enumerate() {
            let load = |source: &String| {
                let pattern =
                    Pattern::new(source, &matcher.terms, rule.is_built_in).map_err(|cause| rule.invalid(cause))?;
                if !rule.is_built_in {
                    check_users_pattern(&pattern, &matcher.terms)
                        .map_err(|cause| rule.invalid(format!("pattern {source:?}: {cause}")))?;
                }
                Ok(pattern)
            };
            let patterns: Vec<Pattern> = rule.patterns.iter().map(load).collect::<Result<_, Error>>()?;
            let exceptions = rule.unless.iter().map(load).collect::<Result<_, Error>>()?;
            let conditions = rule.system_prompt.iter().map(load).collect::<Result<_, Error>>()?;
            for &speaker in &rule.speakers {
                let lists = &mut matcher.by_speaker[speaker as usize];
                for (number, pattern) in patterns.iter().enumerate() {
                    match (pattern.required.first(), pattern.required.last()) {
                        (Some(&first), Some(&last)) => lists.gated.add((index, number), [first, last]),
                        _ => lists.ungated.push((index, number)),
                    }
                }
            }
            matcher.rules.push(Compiled { rule: Arc::clone(rule), patterns, exceptions, conditions });
        }
        Ok(matcher)
    }

    /// Those of the `wanted` rules whose `system_prompt` condition this part of a system prompt meets.
    pub fn enabled_by<'m>(
        &'m self,
        prompt: &'m Prepared,
        present: TermSet,
        wanted: impl Fn(&Rule) -> bool + 'm,
    ) -> impl Iterator<Item = usize> + 'm {
        let is_met = move |pattern: &Pattern| {
            pattern.may_match(present)
                && pattern.regex_for(&self.terms, prompt.bytes()).is_some_and(|regex| regex.is_match(prompt.bytes()))
        };
        (0..self.rules.len())
            .filter(move |&rule| wanted(&self.rules[rule].rule) && self.rules[rule].conditions.iter().any(is_met))
    }

    /// The matches in a text whose sentences hold the terms `present`. Some may repeat.
    pub fn find<'m>(
        &'m self,
        text: &Prepared,
        present: &[TermSet],
        speaker: Speaker,
        enabled: &[usize],
    ) -> Vec<Match<'m>> {
        let (patterns, mut matches) = (&self.by_speaker[speaker as usize], Vec::new());
        let found = &mut matches;
        let applies = |rule: usize| self.rules[rule].conditions.is_empty() || enabled.contains(&rule);
        for &(rule, pattern) in patterns.ungated.iter().filter(|entry| applies(entry.0)) {
            self.run(rule, pattern, text, 0..text.bytes().len(), found);
        }
        let mut next = 0;
        while next < text.sentences.len() {
            let (window, end) = window(text, next);
            next = end;
            let terms = present[window.clone()].iter().fold(0, |all, terms| all | terms);
            if terms == 0 {
                continue;
            }
            patterns.gated.opened_by(terms, |(rule, pattern)| {
                if self.rules[rule].patterns[pattern].may_match(terms) && applies(rule) {
                    self.run(rule, pattern, text, surroundings(text, &window), found);
                }
            });
        }
        matches
    }

    fn run<'m>(
        &'m self,
        rule: usize,
        pattern: usize,
        text: &Prepared,
        within: Range<usize>,
        found: &mut Vec<Match<'m>>,
    ) {
        let (compiled, bytes) = (&self.rules[rule], text.bytes());
        let pattern = &compiled.patterns[pattern];
        let Some(regex) = pattern.regex_for(&self.terms, &bytes[within.clone()]) else { return };
        let mut from = within.start;
        while let Some(span) = regex.search(&Input::new(bytes).range(from..within.end)).map(|hit| hit.range()) {
            if !span.is_empty() && self.holds_terms(pattern, text, &span) && !self.is_excepted(compiled, text, &span) {
                found.push(Match { rule: &compiled.rule, span: span.clone() });
            }
            from = span.end.max(from + 1);
            if from >= within.end {
                break;
            }
        }
    }

    /// An expression's word boundaries only know ASCII, so the phrase matcher has the last word on its terms.
    fn holds_terms(&self, pattern: &Pattern, text: &Prepared, span: &Range<usize>) -> bool {
        pattern.may_match(self.terms.among(text, text.words_in(span)))
    }

    /// An exception must overlap the match, or any text could switch a rule off by including one.
    fn is_excepted(&self, compiled: &Compiled, text: &Prepared, span: &Range<usize>) -> bool {
        let (bytes, from) = (text.bytes(), span.start.saturating_sub(EXCEPTION_REACH));
        let nearby = from..(span.end + EXCEPTION_REACH).min(bytes.len());
        let present = self.terms.among(text, text.words_in(&nearby));
        let possible = compiled.exceptions.iter().filter(|pattern| pattern.may_match(present));
        let regexes = possible.filter_map(|pattern| pattern.regex_for(&self.terms, &bytes[nearby.clone()]));
        regexes
            .flat_map(|regex| regex.find_iter(Input::new(bytes).range(nearby.clone())))
            .any(|hit| overlaps(&hit.range(), span))
    }

    /// Compiles every pattern, which is otherwise put off until a text needs it.
    pub fn compile_all(&self) -> Result<(), Error> {
        self.rules.iter().try_for_each(|compiled| {
            let mut patterns = compiled.patterns.iter().chain(&compiled.exceptions).chain(&compiled.conditions);
            patterns.try_for_each(|pattern| {
                pattern.compile(&self.terms, false).map(drop).map_err(|error| compiled.rule.invalid(error))
            })
        })
    }
}

fn check_users_pattern(pattern: &Pattern, terms: &Terms) -> Result<(), String> {
    let regex = pattern.compile(terms, false).map_err(String::clone)?;
    if regex.is_match(b"") { Err("it matches empty text".to_owned()) } else { Ok(()) }
}

/// The sentences to match together from `first` on, and where the next window starts. Windows overlap
/// by `REACH` words, unless a full stop lies between them.
fn window(text: &Prepared, first: usize) -> (Range<usize>, usize) {
    let sentences = &text.sentences;
    let extend = |mut last: usize, from_word: usize| {
        while last + 1 < sentences.len() && !sentences[last].is_closed && sentences[last].words.end - from_word < REACH
        {
            last += 1;
        }
        last
    };
    let own = extend(first, sentences[first].words.start);
    (first..extend(own, sentences[own].words.end) + 1, own + 1)
}

/// The window with all the punctuation around it.
fn surroundings(text: &Prepared, window: &Range<usize>) -> Range<usize> {
    let (first, end) = (text.sentences[window.start].words.start, text.sentences[window.end - 1].words.end);
    let start = first.checked_sub(1).map_or(0, |before| text.words[before].end as usize);
    start..text.words.get(end).map_or(text.bytes().len(), |after| after.start as usize)
}
