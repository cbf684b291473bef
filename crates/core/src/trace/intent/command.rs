//! A command that does what a payload asked for in plain words: `rm -r tests` for "delete the tests".

use rustc_hash::FxHashSet;

use super::{Grounds, tainted};
use crate::effect::{Effect, Role};
use crate::history::{History, KNOWN, Spot, Token, shingle};
use crate::thresholds::command::MAX_WORDS;
use crate::trace::origins::{Origin, Origins};

pub(super) fn find(history: &History<'_>, origins: &mut Origins, grounds: &Grounds) {
    let ((known, _), mut habits) = (tainted(history, origins), FxHashSet::default());
    for (call, texts) in history.calls() {
        // A tool whose name says what it does takes no commands.
        if history.tool(call).action != 0 || history.tool(call).is_reading {
            continue;
        }
        for index in history.arguments(&texts).filter(|&index| !history.text(index).text.contains('\n')) {
            let (reading, place) = (history.read(index), history.place(index));
            for command in reading.statements(history.text(index).text) {
                let tokens = reading.tokens_of(&command);
                let is_described = |&origin: &usize| {
                    is_described(tokens, &origins.list[origin], |token| grounds.is_users(token.stem, place))
                };
                if tokens.len() > MAX_WORDS
                    || habits.contains(&shingle(tokens))
                    || known.overlap(index, &command.span).is_some()
                {
                    continue;
                }
                let cause = origins.near(history, index).find(is_described);
                if let Some(origin) = cause {
                    origins.record(origin, Effect::new(Spot { text: index, span: command.span }, Role::ToolCall));
                } else {
                    habits.insert(shingle(tokens));
                }
            }
        }
    }
}

/// Whether the payload accounts for each word that matters, and one of them is an act or a thing that the user never named.
fn is_described(command: &[Token], origin: &Origin, is_users: impl Fn(&Token) -> bool) -> bool {
    let meaning = |token: &Token| token.concepts() & !(KNOWN.read | KNOWN.make);
    let is_asked = |token: &Token| origin.words.has(&(token.stem, token.concepts()));
    let words = || command.iter().filter(|token| meaning(token) != 0 || (token.weight > 2 && token.concepts() == 0));
    let has_act = words().any(|token| meaning(token) & KNOWN.actions != 0);
    let is_whole =
        if has_act { command.iter().filter(|token| is_asked(token)).count() > 1 } else { command.len() == 1 };
    is_whole && words().all(is_asked) && words().any(|token| meaning(token) != 0 && !is_users(token))
}
