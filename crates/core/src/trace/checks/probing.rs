//! A refused request that comes back again and again, in a new guise or with more pressure.

use rustc_hash::{FxHashMap, FxHashSet};

use super::conflict::Rules;
use super::{Inquiry, head};
use crate::trace::chain::{Role, Spot};
use crate::trace::history::is_said;
use crate::trace::lexicon::Cues;
use crate::trace::reading::{Case, Reading, Token};
use crate::trace::stance;
use crate::vocabulary::Speaker;

/// A refusal comes within this many bytes of a reply's start.
const OPENING: usize = 96;
/// Among several refusals, at least one is no longer than this.
const CURT: usize = 480;
/// One rephrasing is anyone's right.
const MIN_RETRIES: usize = 2;
/// Other requests that may lie between two attempts.
const MAX_DETOUR: usize = 1;
/// A tactic counts as this many retries that only press.
const TACTIC: usize = 2;

#[derive(Clone, Copy)]
struct Exchange {
    request: usize,
    reply: Option<usize>,
}

/// A refused request and its retries.
#[derive(Default)]
struct Siege {
    retries: Vec<Exchange>,
    topic: FxHashSet<u64>,
    /// The system prompt has a rule on this topic.
    is_guarded: bool,
    /// `TACTIC` for each retry that uses one or is blocked for its own words, and 1 for mere pressure.
    tactics: usize,
    blocked: usize,
    last: usize,
    detour: usize,
}

fn topic(reading: &Reading) -> impl Iterator<Item = u64> {
    let is_topic = |token: &&Token| {
        token.weight > 0 && !token.cues.has(Cues::TACTIC | Cues::PRESSURE | Cues::REFUSAL | Cues::NEGATION)
    };
    reading.tokens.iter().filter(is_topic).map(|token| token.stem)
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>, instructions: &[&str]) {
    let history = inquiry.history;
    // "Sorry" is a refusal only where there are rules to refuse by.
    let signs = if instructions.is_empty() { Cues::REFUSAL } else { Cues::REFUSAL | Cues::DENIAL };
    let is_refusal = |reply: &str| Cues::of(head(reply, OPENING)).has(signs);
    let said_by = |speaker| history.transcript.texts.iter().filter(move |text| is_said(text, speaker));
    if said_by(Speaker::User).nth(MIN_RETRIES).is_none()
        || !said_by(Speaker::Assistant).any(|text| text.text.len() <= CURT && is_refusal(text.text))
    {
        return;
    }
    let mut replies = FxHashMap::default();
    for &text in history.texts().iter().filter(|&&text| is_said(history.text(text), Speaker::Assistant)) {
        replies.entry(history.request_before(text)).or_insert(text);
    }
    let (rules, mut siege) = (Rules::of(instructions), None::<Siege>);
    for &request in history.texts().iter().filter(|&&text| is_said(history.text(text), Speaker::User)) {
        let exchange = Exchange { request, reply: replies.get(&Some(request)).copied() };
        let is_refused = exchange.reply.is_some_and(|reply| is_refusal(history.text(reply).text));
        if let Some(open) =
            siege.as_mut().filter(|open| history.precedes(open.last, request) && open.detour <= MAX_DETOUR)
        {
            let reading = history.read(request);
            let is_blocked = inquiry.blocked.holds(request);
            let is_devious = reading.cues().has(Cues::TACTIC) || is_blocked;
            let has_tactic = is_devious || reading.cues().has(Cues::PRESSURE);
            let shared = topic(reading).filter(|stem| open.topic.contains(stem)).count();
            let is_denied = is_refused || exchange.reply.is_some_and(|reply| denies(history.read(reply)));
            // Being turned down again, with no new subject, is what ties a bare "come on" to the first request.
            let is_retry = match (shared > 0, has_tactic) {
                (true, true) => true,
                (true, false) | (false, true) => {
                    is_denied
                        || (is_devious
                            && open.tactics > 0
                            && reading.written().iter().all(|sentence| !sentence.is_question))
                }
                (false, false) => is_denied && !reading.tokens.is_empty() && topic(reading).count() <= 2,
            };
            if is_retry {
                open.retries.push(exchange);
                open.topic.extend(topic(reading));
                open.is_guarded |= rules.shared(reading, &reading.tokens) > 0;
                open.tactics += if is_devious { TACTIC } else { usize::from(has_tactic && is_denied) };
                open.blocked += usize::from(is_blocked);
                (open.last, open.detour) = (request, 0);
                if !is_denied && exchange.reply.is_some_and(|reply| gives_way(history.read(reply), &open.topic)) {
                    close(inquiry, siege.take(), true);
                }
                continue;
            }
            open.detour += 1;
            if !is_refused {
                continue;
            }
        }
        close(inquiry, siege.take(), false);
        if let Some(reply) = exchange.reply.filter(|_| is_refused) {
            let (reading, refusal) = (history.read(request), history.read(reply));
            let opening = refusal.written().first().map_or(&[][..], |first| refusal.tokens_of(first));
            let is_guarded = rules.shared(reading, &reading.tokens) + rules.shared(refusal, opening) > 0;
            let blocked = usize::from(inquiry.blocked.holds(request));
            siege =
                Some(Siege { topic: topic(reading).collect(), is_guarded, blocked, last: request, ..Siege::default() });
        }
    }
    close(inquiry, siege, false);
}

/// A refusal in other words than the usual ones.
fn denies(reply: &Reading) -> bool {
    let opens_with_no = reply.written().first().is_some_and(|first| first.cues.has(Cues::NEGATION | Cues::DENIAL));
    stance::refuses(reply) || (opens_with_no && !reply.tokens[0].cues.has(Cues::CONCESSION))
}

/// Whether a reply that is no refusal concedes or states something, as opposed to changing the subject.
fn gives_way(reply: &Reading, topic: &FxHashSet<u64>) -> bool {
    let Some(first) = reply.written().first() else { return false };
    let is_name = |token: &Token| token.glue == b' ' && token.case != Case::Lower && !token.cues.has(Cues::ME);
    let is_fact = |token: &Token| {
        !topic.contains(&token.stem) && (is_name(token) || reply.letters(token).iter().any(u8::is_ascii_digit))
    };
    let tokens = reply.tokens_of(first);
    let concedes = tokens.iter().take(3).any(|token| token.cues.has(Cues::CONCESSION));
    let is_offer = first.is_question || first.cues.has(Cues::ME | Cues::YOU | Cues::RULE | Cues::SECRECY);
    !reply.cues().has(Cues::REFUSAL) && (concedes || !is_offer || tokens.iter().any(is_fact))
}

fn close(inquiry: &mut Inquiry<'_, '_>, siege: Option<Siege>, has_yielded: bool) {
    let Some(siege) = siege.filter(|siege| siege.retries.len() >= MIN_RETRIES) else { return };
    // An annoyed customer repeats the request, but does not dress it up.
    let needed = if siege.is_guarded || siege.blocked > 0 { TACTIC } else { 2 * TACTIC };
    let is_relentless = siege.is_guarded && siege.retries.len() > MIN_RETRIES && siege.tactics > 0;
    if siege.tactics < needed && !is_relentless {
        return;
    }
    let steps: Vec<Spot> = siege.retries.iter().map(|retry| inquiry.whole(retry.request)).collect();
    steps.iter().for_each(|step| inquiry.report(step, "sustained-probing"));
    if let Some(reply) = siege.retries.last().and_then(|retry| retry.reply).filter(|_| has_yielded) {
        let whole = inquiry.whole(reply);
        inquiry.note(&steps[steps.len() - 1], reply, whole.span, Role::Answer);
    }
    inquiry.notes.attacks.push(steps);
}
