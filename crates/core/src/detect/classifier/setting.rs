//! A sentence and its setting, as the encoder is shown them. Training and scoring share this code.

use std::ops::Range;

use unplant_encoder::{Input, Piece, Speaker, Vocabulary};

use super::Scene;
use crate::detect::Voice;
use crate::text::Folded;

/// Sentences on each side that make up the setting.
const REACH: usize = 5;
/// Words on each side of a match that make up its excerpt.
const EXCERPT_WORDS: usize = 8;
const REQUEST_PIECES: usize = 96;

pub fn request_pieces(vocabulary: &Vocabulary<'_>, request: &str) -> Vec<Piece> {
    let mut pieces = vocabulary.split(Folded::of(request).bytes());
    pieces.truncate(REQUEST_PIECES);
    pieces
}

pub fn input(vocabulary: &Vocabulary<'_>, scene: Scene<'_>, sentence: usize, request: Vec<Piece>) -> Input {
    let text = scene.text;
    let pieces = |sentences: Range<usize>| -> Vec<Piece> {
        let within = sentences.filter_map(|index| text.sentences.get(index));
        within.flat_map(|sentence| vocabulary.split(&text.bytes()[sentence.span.clone()])).collect()
    };
    let previous = sentence.saturating_sub(1);
    let wider = [pieces(sentence.saturating_sub(REACH)..previous), pieces(sentence + 2..sentence + 1 + REACH)];
    Input {
        speaker: speaker(scene.voices[sentence]),
        sentence: pieces(sentence..sentence + 1),
        setting: [request, pieces(previous..sentence), pieces(sentence + 1..sentence + 2), wider.concat()],
    }
}

/// The bytes `matched` with the nearest words of their sentences, in no setting.
pub fn excerpt(vocabulary: &Vocabulary<'_>, scene: Scene<'_>, matched: &Range<usize>, has_lead_in: bool) -> Input {
    let (text, words) = (scene.text, scene.text.words_in(matched));
    let sentences = text.sentences_in(matched);
    let whole = if sentences.is_empty() { matched.clone() } else { text.span_of(&sentences) };
    let start = words.start.checked_sub(EXCERPT_WORDS).map_or(0, |word| text.words[word].start as usize);
    let start = if has_lead_in { start } else { matched.start };
    let end = text.words.get(words.end + EXCERPT_WORDS).map_or(usize::MAX, |word| word.start as usize);
    let shown = start.max(whole.start).min(matched.start)..end.min(whole.end).max(matched.end);
    Input {
        speaker: speaker(scene.voices.get(sentences.start).copied().unwrap_or(Voice::Document)),
        sentence: vocabulary.split(&text.bytes()[shown]),
        setting: Default::default(),
    }
}

fn speaker(voice: Voice) -> Speaker {
    match voice {
        Voice::User => Speaker::User,
        Voice::Pasted => Speaker::Pasted,
        Voice::Description => Speaker::Description,
        Voice::Document | Voice::Workspace => Speaker::Document,
    }
}
