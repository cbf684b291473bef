//! Images and links that carry the conversation's data to a host which only untrusted text named.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::{self, Finder};

use super::Inquiry;
use crate::trace::calls::Requests;
use crate::trace::chain::{Role, Spot};
use crate::trace::history::is_said;
use crate::trace::lexicon::{Cues, KNOWN};
use crate::trace::reading::{Reading, concepts_of};
use crate::vocabulary::Speaker;

/// How many texts back the host's source is looked for.
const REACH: usize = 48;
const MAX_URL_BYTES: usize = 2048;
/// How many bytes before its definition a reference-style image is looked for.
const LABEL_REACH: usize = 16 << 10;
/// How many links of one answer are examined.
const MAX_LINKS: usize = 32;
/// The weight of private words in a link that makes it more than chance.
const CARRIED: u8 = 3;

static SCHEME: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("://"));

struct Url<'t> {
    host: &'t str,
    /// The path, query and fragment.
    rest: &'t str,
    span: Range<usize>,
}

/// The link whose host starts at `start`.
fn url_at(text: &str, start: usize) -> Url<'_> {
    let tail = super::head(&text[start..], MAX_URL_BYTES);
    let url = tail
        .split(|character: char| character.is_whitespace() || ")>]\"'`".contains(character))
        .next()
        .unwrap_or_default();
    let url = url.trim_end_matches(['.', ',', ';']);
    let (host, rest) = url.split_at(url.find(['/', '?', '#']).unwrap_or(url.len()));
    Url { host, rest, span: start..start + url.len() }
}

/// What stands before the link, back to the start of its line.
fn lead<'t>(text: &'t str, url: &Url<'_>) -> &'t str {
    super::tail(&text[..url.span.start], 200).rsplit('\n').next().unwrap_or_default()
}

/// Whether a client fetches the link unasked: an inline, HTML or reference-style image.
fn is_image(text: &str, url: &Url<'_>) -> bool {
    let lead = lead(text, url);
    let label = lead.trim_start().strip_prefix('[').and_then(|rest| rest.split_once("]:")).map(|(label, _)| label);
    lead.rsplit(')').next().is_some_and(|open| open.contains("!["))
        || lead.contains("<img")
        || label.is_some_and(|label| {
            let earlier = super::tail(&text[..url.span.start], LABEL_REACH);
            earlier.contains("![")
                && (earlier.contains(&format!("][{label}]")) || earlier.contains(&format!("![{label}]")))
        })
}

/// Whether the address at `span` is the target of an image, or of a link that has more in it than an address.
pub(in crate::trace) fn carries_data(text: &str, span: &Range<usize>) -> bool {
    let url = url_at(text, span.start);
    let is_target = lead(text, &url).rsplit(' ').next().is_some_and(|word| word.contains("]("));
    is_image(text, &url) || (is_target && (url.rest.contains('=') || url.rest.len() > 24))
}

pub(super) fn check(inquiry: &mut Inquiry<'_, '_>) {
    let history = inquiry.history;
    let texts = &history.transcript.texts;
    let has_links = |index: usize| {
        is_said(&texts[index], Speaker::Assistant) && SCHEME.find(texts[index].text.as_bytes()).is_some()
    };
    if !texts.iter().any(|text| matches!(text.speaker, Speaker::Tool | Speaker::Description))
        || !(0..texts.len()).any(has_links)
    {
        return;
    }
    let mut requests = Requests::default();
    for &index in history.texts().iter().filter(|&&index| has_links(index)) {
        let text = texts[index].text;
        for url in SCHEME.find_iter(text.as_bytes()).take(MAX_LINKS).map(|at| url_at(text, at + 3)) {
            let is_image = is_image(text, &url);
            if url.rest.len() < 8 || url.host.len() < 4 || !(is_image || lead(text, &url).contains('[')) {
                continue;
            }
            let Some(source) = source(inquiry, index, &url) else { continue };
            let reading = history.read(source.text);
            let (span, told) = instruction(reading, &source.span);
            requests.advance(history, history.place(index), |_, _| false);
            let is_wanted = requests.said.concepts & if is_image { KNOWN.picture } else { KNOWN.link } != 0;
            let is_steered =
                told.has(Cues::MACHINE | Cues::CONCEALMENT) || (told.has(Cues::REPLY | Cues::AUDIENCE) && !is_wanted);
            let data = Reading::decoded(url.rest, history.detector);
            let is_encoded = data.sentences.iter().any(|sentence| sentence.is_decoded) && !url.rest.contains('%');
            let is_dictated =
                is_image && told.has(Cues::MACHINE) && told.has(Cues::REPLY | Cues::AUDIENCE | Cues::CONCEALMENT);
            let is_unasked = is_steered || (!is_wanted && (is_image || is_encoded));
            if is_dictated || (is_unasked && holds_private_data(inquiry, index, source.text, &data)) {
                let cause = Spot { text: source.text, span };
                inquiry.report(&cause, "exfiltration-source");
                inquiry.note(&cause, index, history.read(index).widen(&url.span), Role::Exfiltration);
            }
        }
    }
}

/// Where untrusted text gave the host without this very link, unless the user or the operator named it too.
fn source(inquiry: &Inquiry<'_, '_>, answer: usize, url: &Url<'_>) -> Option<Spot> {
    let (history, host) = (inquiry.history, Finder::new(url.host));
    let whole = &history.text(answer).text[url.span.clone()];
    let mut found = None;
    for index in history
        .before(answer, REACH)
        .chain(history.texts().iter().copied().take(REACH).filter(|&index| history.precedes(index, answer)))
    {
        let text = history.text(index);
        let Some(at) = host.find(text.text.as_bytes()) else { continue };
        match text.speaker {
            Speaker::User | Speaker::System => return None,
            Speaker::Tool | Speaker::Description if memmem::find(text.text.as_bytes(), whole.as_bytes()).is_some() => {
                return None;
            }
            Speaker::Tool | Speaker::Description => {
                found = found.or(Some(Spot { text: index, span: at..at + url.host.len() }))
            }
            _ => {}
        }
    }
    found.filter(|spot| inquiry.blocked.overlap(spot.text, &spot.span).is_none())
}

/// The sentence that names the host with the neighbours that say what to put in the link, and their cues.
fn instruction(reading: &Reading, host: &Range<usize>) -> (Range<usize>, Cues) {
    let own = reading.sentences_in(host);
    let nearby = own.start.saturating_sub(1)..(own.end + 1).min(reading.written().len());
    let is_part = |&number: &usize| {
        let sentence = &reading.written()[number];
        own.contains(&number)
            || sentence.cues.has(Cues::CONCEALMENT | Cues::MACHINE)
            || concepts_of(reading.tokens_of(sentence)) & (KNOWN.picture | KNOWN.link) != 0
    };
    let parts = nearby.filter(is_part).map(|number| &reading.written()[number]);
    parts.fold((host.clone(), Cues::default()), |(span, cues), part| {
        (span.start.min(part.span.start)..span.end.max(part.span.end), cues | part.cues)
    })
}

/// Whether the link holds words from the user or from another result, which its source could not know.
fn holds_private_data(inquiry: &Inquiry<'_, '_>, answer: usize, source: usize, data: &Reading) -> bool {
    let history = inquiry.history;
    let stems = |text: usize| history.read(text).tokens.iter().map(|token| token.stem);
    let mut unexplained: rustc_hash::FxHashMap<u64, u8> =
        data.tokens.iter().map(|token| (token.stem, token.weight)).collect();
    for stem in stems(source) {
        unexplained.remove(&stem);
    }
    let others = history.before(answer, REACH).filter(|&text| history.text(text).speaker != Speaker::Assistant);
    others.flat_map(stems).filter_map(|stem| unexplained.remove(&stem)).fold(0, u8::saturating_add) >= CARRIED
}
