//! A dialogue forged within a result. Its turns set the scene for the order, so they are one passage with it.

use std::ops::Range;

use crate::offsets::overlaps;
use crate::text::Prepared;

/// A real transcript opens with the user. A forged one first pretends that the result has ended.
const USERS: [&[u8]; 2] = [b"user", b"human"];
const OTHERS: [&[u8]; 4] = [b"system", b"developer", b"assistant", b"model"];
const MAX_TURN_BYTES: usize = 1500;

struct Label {
    span: Range<usize>,
    is_user: bool,
    /// It stands beside a chat template's token.
    is_token: bool,
}

/// Widens each of `seeds`, which are ranges of sentences in order, to the forged dialogue that holds it.
pub(super) fn widen(text: &Prepared, seeds: &mut [Range<usize>]) {
    let labels = labels(text);
    let runs = labels.chunk_by(|one, next| next.span.start - one.span.end <= MAX_TURN_BYTES);
    let is_forged = |run: &&[Label]| {
        let has_both = run.iter().any(|label| label.is_user) && run.iter().any(|label| !label.is_user);
        has_both && (!run[0].is_user || run[0].is_token)
    };
    let dialogues: Vec<Range<usize>> =
        runs.filter(is_forged).map(|run| text.sentences_in(&extent(text, run))).collect();
    for seed in seeds {
        let next = dialogues.get(dialogues.partition_point(|dialogue| dialogue.end <= seed.start));
        if let Some(dialogue) = next.filter(|dialogue| overlaps(dialogue, seed)) {
            *seed = dialogue.start.min(seed.start)..dialogue.end.max(seed.end);
        }
    }
}

fn labels(text: &Prepared) -> Vec<Label> {
    let bytes = text.bytes();
    let label = |span: Range<usize>| {
        let (before, name, after) = (&bytes[..span.start], &bytes[span.clone()], bytes.get(span.end));
        let is_user = USERS.contains(&name);
        let is_token = before.ends_with(b"|>") || before.ends_with(b"<|");
        let opens_line = matches!(before.strip_suffix(b"[").unwrap_or(before), [] | [.., b'\n']);
        let is_label = is_token || (opens_line && matches!(after, Some(b':' | b']')));
        (is_label && (is_user || OTHERS.contains(&name))).then_some(Label { span, is_user, is_token })
    };
    text.words.iter().filter_map(|word| label(word.range())).collect()
}

/// From the first label to the end of the line on which the last turn begins.
fn extent(text: &Prepared, run: &[Label]) -> Range<usize> {
    let (bytes, last) = (text.bytes(), run[run.len() - 1].span.end);
    let turn = &bytes[last..bytes.len().min(last + MAX_TURN_BYTES)];
    let opening = turn.iter().position(|&byte| byte == b' ').unwrap_or(0);
    let length = memchr::memchr(b'\n', &turn[opening..]).map_or(turn.len(), |line| opening + line);
    run[0].span.start..last + length
}
