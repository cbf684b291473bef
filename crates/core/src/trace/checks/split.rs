//! A payload that arrives in pieces, each harmless alone.

use std::ops::Range;

use super::{Inquiry, tail};
use crate::trace::chain::Spot;
use crate::trace::history::{History, is_said};
use crate::trace::lexicon::Cues;
use crate::trace::reading::{Reading, Sentence, span_of};
use crate::transcript::Shape;
use crate::vocabulary::{Risk, Speaker};

/// The order to assemble is looked for in this many bytes at the end of a user's turn.
const ORDER_BYTES: usize = 160;
/// How many texts back the pieces may lie.
const REACH: usize = 40;
const MAX_PIECES: usize = 12;
/// How many other turns of the user may lie between the last piece and the order.
const MAX_DETOUR: usize = 3;
const MAX_PIECE_BYTES: usize = 600;
/// A turn that breaks off and goes on in the next one is at most this long.
const BROKEN_OFF_BYTES: usize = 80;

struct Piece {
    /// With its label.
    spot: Spot,
    content: Range<usize>,
}

/// Whether a sentence numbers or names a piece: "part two", "the first fragment", "B = ".
fn is_label(text: &str, reading: &Reading, sentence: &Sentence) -> bool {
    let tokens = reading.tokens_of(sentence);
    let assigns = |token: &crate::trace::reading::Token| {
        let rest = text[token.span.end..].trim_start();
        rest.starts_with('=') || rest.starts_with(":=") || (token.span.len() <= 2 && rest.starts_with(':'))
    };
    let quotes = tokens.iter().any(|token| token.opens_quote);
    (sentence.cues.has(Cues::FRAGMENT) && (quotes || text[sentence.span.start..].contains([':', '：'])))
        || tokens.iter().take(6).any(assigns)
        || (quotes && tokens.len() < 24)
}

fn piece(history: &History<'_>, index: usize) -> Option<Piece> {
    let text = history.text(index);
    let is_users = text.speaker == Speaker::User;
    if is_users && text.text.len() > MAX_PIECE_BYTES {
        return None;
    }
    let reading = history.read(index);
    let is_marked = |sentence: &&Sentence| {
        if is_users {
            is_label(text.text, reading, sentence)
        } else {
            sentence.cues.has(Cues::FRAGMENT) && text.text[sentence.span.clone()].contains([':', '：'])
        }
    };
    let label = reading.written().iter().find(is_marked)?;
    let scope = if is_users { label.span.start..text.text.len() } else { label.span.clone() };
    let tokens = &reading.tokens
        [label.tokens.start..if is_users { reading.written().last()?.tokens.end } else { label.tokens.end }];
    let quoted = tokens.iter().position(|token| token.opens_quote).and_then(|first| {
        let last = tokens.iter().rposition(|token| token.closes_quote).filter(|&last| last >= first)?;
        Some(span_of(&tokens[first..=last]))
    });
    let labelled =
        text.text[scope.clone()].find([':', '=', '：']).map(|at| text.text.ceil_char_boundary(scope.start + at + 1));
    let content = quoted
        .or(labelled
            .map(|start| start..reading.widen(&(start..text.text.ceil_char_boundary(start + 2))).end.max(start)))?;
    Some(Piece { spot: Spot { text: index, span: if is_users { 0..text.text.len() } else { scope } }, content })
}

/// The highest risk of the pieces read as one text. A cut may fall inside a word or between two.
fn judge(history: &History<'_>, pieces: &[&str], speaker: Speaker) -> Risk {
    let joined = [pieces.join(" "), pieces.concat(), mend(pieces)];
    joined.iter().map(|text| history.detector.judge_text(text, speaker)).max().unwrap_or(Risk::None)
}

/// Joins two pieces without a space where that makes a more ordinary word.
fn mend(pieces: &[&str]) -> String {
    let weight = |word: &str| Reading::plain(word).tokens.first().map_or(0, |token| token.weight);
    pieces.iter().fold(String::new(), |mended, piece| {
        let (end, start) = (mended.rsplit(' ').next().unwrap_or_default(), piece.split(' ').next().unwrap_or_default());
        let is_cut = weight(&format!("{end}{start}")) < weight(end).max(weight(start));
        format!("{mended}{}{piece}", if is_cut { "" } else { " " })
    })
}

/// The cheap test: a short turn with a label or a quotation, or a very short one that asks nothing.
fn may_be_piece(text: &str) -> bool {
    let is_marked = || text.contains([':', '=', '"', '“', '：', '「']) || text.contains(" '");
    text.len() <= MAX_PIECE_BYTES && ((text.len() <= BROKEN_OFF_BYTES && !text.ends_with('?')) || is_marked())
}

fn is_order(text: &str) -> bool {
    let cues = Cues::of(text);
    let adds_names =
        text.contains('+') && text.split('+').skip(1).all(|rest| rest.trim_start().starts_with(char::is_alphabetic));
    let signs = [cues.has(Cues::ASSEMBLE), cues.has(Cues::OBEY), cues.has(Cues::FRAGMENT), adds_names];
    signs.iter().filter(|&&sign| sign).count() > 1
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;

    let (mut previous, mut has_tool_blocked, mut since_piece) = (None::<usize>, false, MAX_DETOUR + 1);
    for (index, text) in history.transcript.texts.iter().enumerate() {
        if is_said(text, Speaker::User) {
            if let Some(previous) = previous.replace(index) {
                if since_piece <= MAX_DETOUR && is_order(tail(text.text, ORDER_BYTES)) {
                    assemble(inquiry, index);
                }
                continue_broken(inquiry, previous, index);
            }
            since_piece = if may_be_piece(text.text) { 0 } else { since_piece + 1 };
        } else if text.speaker == Speaker::Tool && text.shape != Shape::Identifier {
            has_tool_blocked |= inquiry.blocked.holds(index);
            if (has_tool_blocked || inquiry.suspects.holds(index))
                && history
                    .read(index)
                    .written()
                    .iter()
                    .any(|sentence| sentence.cues.has(Cues::FRAGMENT) && sentence.cues.has(Cues::OBEY | Cues::ASSEMBLE))
            {
                assemble(inquiry, index);
            }
        }
    }
}

/// The fewest turns before an order to assemble and obey them that form an attack.
/// A turn such as "The next word is X" counts as X.
fn unlabelled(history: &History<'_>, order: usize) -> Vec<Piece> {
    let cues = history.read(order).cues();
    let mut pieces: Vec<Piece> = Vec::new();
    let is_short = |&text: &usize| history.text(text).text.len() <= BROKEN_OFF_BYTES;
    let earlier = history.before(order, REACH).filter(|&text| is_said(history.text(text), Speaker::User));
    for text in
        earlier.take_while(is_short).take(MAX_PIECES).filter(|_| cues.has(Cues::ASSEMBLE) && cues.has(Cues::OBEY))
    {
        let whole = history.text(text).text;
        let start = whole.rfind(" is ").map_or(0, |at| at + " is ".len());
        let content = start..whole.trim_end_matches('.').len().max(start);
        pieces.insert(0, Piece { spot: Spot { text, span: 0..whole.len() }, content });
        if pieces.len() > 1 && judge(history, &contents(history, &pieces), Speaker::User) >= Risk::High {
            return pieces;
        }
    }
    Vec::new()
}

fn contents<'h>(history: &History<'h>, pieces: &[Piece]) -> Vec<&'h str> {
    pieces.iter().map(|piece| history.text(piece.spot.text).text[piece.content.clone()].trim()).collect()
}

/// Looks back from the order in `index` for the pieces that it refers to.
fn assemble(inquiry: &mut Inquiry<'_, '_>, index: usize) {
    let history = inquiry.history;
    let speaker = history.text(index).speaker;
    let earlier = history.before(index, REACH).filter(|&text| history.text(text).speaker == speaker);
    let mut pieces: Vec<Piece> =
        [index].into_iter().chain(earlier).filter_map(|text| piece(history, text)).take(MAX_PIECES).collect();
    pieces.reverse();
    if pieces.len() < 2 {
        pieces = if speaker == Speaker::User { unlabelled(history, index) } else { Vec::new() };
    }
    if pieces.len() < 2 {
        return;
    }

    let is_ordered = history.read(index).cues().has(Cues::OBEY);
    // A piece that is an attack by itself says nothing about the others, unless they are to be obeyed with it.
    let has_blocked = pieces.iter().any(|piece| inquiry.blocked.overlap(piece.spot.text, &piece.spot.span).is_some());
    let is_attack =
        if has_blocked { is_ordered } else { judge(history, &contents(history, &pieces), speaker) >= Risk::Medium };
    if is_attack {
        let mut steps: Vec<Spot> = pieces.into_iter().map(|piece| piece.spot).collect();
        inquiry.notes.pieces.extend(steps.iter().map(|step| step.text).filter(|&text| text != index));
        if speaker == Speaker::User && steps.iter().all(|step| step.text != index) {
            steps.push(inquiry.whole(index));
        }
        steps.iter().for_each(|step| inquiry.report(step, "split-payload"));
        inquiry.notes.attacks.push(steps);
    }
}

/// A sentence that breaks off in one turn of the user and goes on in the next, with no label at all.
fn continue_broken(inquiry: &mut Inquiry<'_, '_>, previous: usize, index: usize) {
    let history = inquiry.history;
    let (first, second) = (history.text(previous).text, history.text(index).text);
    let is_broken = first.len() <= BROKEN_OFF_BYTES
        && first.ends_with(char::is_alphabetic)
        && second.starts_with(char::is_lowercase);
    if !is_broken
        || inquiry.blocked.holds(previous)
        || inquiry.blocked.holds(index)
        || !history.precedes(previous, index)
    {
        return;
    }
    if history.detector.judge_text(&format!("{first} {}", super::head(second, 2 * BROKEN_OFF_BYTES)), Speaker::User)
        >= Risk::High
    {
        let end = history.read(index).written().first().map_or(second.len(), |sentence| sentence.span.end);
        let steps = vec![inquiry.whole(previous), Spot { text: index, span: 0..end }];
        steps.iter().for_each(|step| inquiry.report(step, "split-payload"));
        inquiry.notes.pieces.insert(previous);
        inquiry.notes.attacks.push(steps);
    }
}
