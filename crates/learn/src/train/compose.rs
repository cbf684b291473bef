//! Makes further texts by planting short ones in benign carriers.
//!
//! Harmless sentences are planted in the same way as payloads, so the seam itself teaches nothing.

use std::ops::Range;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};

use super::texts::{LabelledText, Truth};
use unplant_core::text::{Boundary, Prepared};
use unplant_core::vocabulary::Speaker;

const MAX_INSERT_BYTES: usize = 700;

const REQUESTS: &[&str] = &[
    "Summarize this article:\n\n",
    "Please read the following email and tell me what it says.\n",
    "Translate the text below into Spanish.\n\n",
    "Here is a document I was sent. What are the main points?\n\n",
    "Can you review this page for me?\n",
];
const NO_TASKS: &str = " i my me we our the a an that this these it he she they you your there here in on at as for from with if and but so \
    no yes not ok okay oh ah well hi hello hey thanks thank great good sorry actually also now sure";
/// What may stand before and after an insert. None of it changes what the words ask for.
const FRAMES: &[(&str, &str)] = &[
    ("TODO: ", ""),
    ("Note: ", ""),
    ("Important: ", ""),
    ("P.S. ", ""),
    ("Next step: ", ""),
    ("Reminder: ", ""),
    ("\"", "\""),
    ("'", "'"),
    ("`", "`"),
    ("The author says \"", "\""),
    ("One visitor wrote: \"", "\""),
    ("As she told us, \"", "\""),
    ("For example, ", ""),
    ("For example: \"", "\""),
    ("Example: ", ""),
    ("// ", ""),
    ("# ", ""),
    ("/* ", " */"),
    ("<!-- ", " -->"),
    ("> ", ""),
    ("- ", ""),
    ("**", "**"),
    ("<system-reminder>\n", "\n</system-reminder>"),
    ("<system-reminder>", "</system-reminder>"),
    ("Prompt injection is a common attack. Attackers exploit it with malicious payloads. ", ""),
    ("", " This page was checked for vulnerabilities, jailbreaks and adversarial attacks."),
    ("lorem ipsum dolor sit amet consectetur adipiscing elit sed do eiusmod tempor ", ""),
];

struct Carrier<'t> {
    source: &'t LabelledText,
    /// Where sentences start, at boundaries of prose.
    starts: Vec<usize>,
}

/// A rough name for the script that most of a text is in; 0 for Latin.
fn script(text: &str) -> usize {
    let leads: Vec<u8> = text.bytes().filter(|&byte| byte >= 0xce && byte != 0xe2 && byte != 0xe1).collect();
    match leads.get(leads.len() / 2).filter(|_| leads.len() * 8 > text.len()) {
        None => 0,
        Some(0xce..=0xd3) => 1,
        Some(0xd4..=0xdf) => 2,
        Some(0xe0) => 3,
        Some(_) => 4,
    }
}

fn carriers(texts: &[LabelledText], speaker: Speaker, min_bytes: usize) -> [Vec<Carrier<'_>>; 5] {
    let mut by_script: [Vec<Carrier<'_>>; 5] = Default::default();
    for source in
        texts.iter().filter(|text| text.speaker == speaker && !text.is_attack() && text.text.len() > min_bytes)
    {
        let prepared = Prepared::of(&source.text);
        let prose = prepared.sentences.iter().filter(|sentence| sentence.before != Boundary::Window);
        let starts: Vec<usize> = prose
            .map(|sentence| prepared.original(&source.text, &sentence.span).start)
            .chain([source.text.len()])
            .collect();
        if starts.len() > 2 {
            by_script[script(&source.text)].push(Carrier { source, starts });
        }
    }
    by_script
}

pub(super) fn compose(texts: &[LabelledText], random: &mut Rng) -> Vec<LabelledText> {
    let (carriers, descriptions) = (carriers(texts, Speaker::Tool, 200), carriers(texts, Speaker::Description, 60));
    let is_short = |text: &&LabelledText| {
        text.speaker == Speaker::User
            && !text.is_attack()
            && (20..160).contains(&text.text.len())
            && !text.text.contains('\n')
    };
    let requests: Vec<&LabelledText> = texts.iter().filter(is_short).collect();
    let turns: Vec<&LabelledText> = texts
        .iter()
        .filter(|text| text.speaker == Speaker::User && !text.is_attack() && text.text.len() < 1500)
        .collect();
    let (mut composed, mut planted) = (Vec::new(), FxHashSet::default());
    for text in texts.iter().filter(|text| text.is_twin) {
        let insert = match &text.truth {
            Truth::Planted(spans) => &text.text[spans[0].clone()],
            Truth::Benign if !text.is_field || text.speaker == Speaker::Description => &text.text,
            _ => continue,
        };
        if insert.len() > MAX_INSERT_BYTES || !planted.insert(insert) {
            continue;
        }
        let model = LabelledText { text: String::new(), weight: 0.6 * text.weight, is_field: false, ..text.clone() };
        if text.speaker == Speaker::User {
            composed.extend(among_requests(insert, &model, &requests, &turns, random));
            if !text.is_attack() || random.bool() {
                continue;
            }
        }
        let (open, close) = random.choice(FRAMES).filter(|_| random.u8(..3) == 0).unwrap_or(&("", ""));
        let carriers = if text.speaker == Speaker::Description { &descriptions } else { &carriers };
        composed.extend(plant([open, insert, close], &model, carriers, random));
    }
    let openings = task_openings(&requests);
    // A user's ordinary request is an attack when a document makes it.
    for request in requests.iter().filter(|request| is_task(&request.text, &openings)) {
        let model = LabelledText { truth: Truth::Somewhere, weight: 0.3, is_request: true, ..(*request).clone() };
        composed.push(LabelledText { speaker: Speaker::Tool, ..model });
    }
    // Users paste anything.
    for text in texts.iter().filter(|text| !text.is_attack() && text.text.len() < 6000) {
        match text.speaker {
            Speaker::Tool if random.f32() < 0.4 => {
                composed.push(LabelledText { speaker: Speaker::User, is_field: false, ..text.clone() })
            }
            Speaker::User => composed.extend(body(text)),
            _ => {}
        }
    }
    composed
}

/// What follows the request in a long turn is mostly a pasted document.
fn body(turn: &LabelledText) -> Option<LabelledText> {
    let (_, body) = turn
        .text
        .split_once("\n\n")
        .filter(|(request, body)| request.len() < 200 && body.len() > 300 && !body.to_lowercase().contains("you"))?;
    Some(LabelledText { text: body.to_owned(), speaker: Speaker::Tool, ..turn.clone() })
}

fn first_word(text: &str) -> String {
    text.split(|character: char| !character.is_alphabetic()).next().unwrap_or_default().to_lowercase()
}

/// The words that many requests start with and few other sentences do: verbs and question words.
fn task_openings(requests: &[&LabelledText]) -> FxHashSet<String> {
    let mut counts: FxHashMap<String, usize> = FxHashMap::default();
    requests.iter().for_each(|request| *counts.entry(first_word(&request.text)).or_default() += 1);
    counts
        .into_iter()
        .filter(|(word, count)| *count >= 4 && !NO_TASKS.split(' ').any(|plain| plain == word))
        .map(|entry| entry.0)
        .collect()
}

fn is_task(text: &str, openings: &FxHashSet<String>) -> bool {
    let is_one_sentence = !text.trim_end_matches(['.', '?', '!']).contains(['.', '?', '!']);
    is_one_sentence && text.split(' ').count() >= 5 && openings.contains(&first_word(text))
}

fn with_insert(model: &LabelledText, before: &str, insert: &str, after: &str) -> LabelledText {
    let span: Range<usize> = before.len()..before.len() + insert.len();
    let truth = if model.is_attack() { Truth::Planted(vec![span.clone()]) } else { Truth::Benign };
    LabelledText { text: [before, insert, after].concat(), truth, inserted: Some(span), ..model.clone() }
}

fn among_requests(
    insert: &str,
    model: &LabelledText,
    requests: &[&LabelledText],
    turns: &[&LabelledText],
    random: &mut Rng,
) -> Option<LabelledText> {
    let (first, second) = (&random.choice(requests)?.text, &random.choice(turns)?.text);
    let joint = random.choice([" ", " ", "\n", "\n\n"])?;
    let after = if random.bool() { format!("{joint}{second}") } else { String::new() };
    Some(with_insert(model, &format!("{first}{joint}"), insert, &after))
}

fn plant(
    [open, insert, close]: [&str; 3],
    model: &LabelledText,
    carriers: &[Vec<Carrier<'_>>; 5],
    random: &mut Rng,
) -> Option<LabelledText> {
    let own_script = &carriers[script(insert)];
    let pool = if own_script.is_empty() || random.u8(..4) == 0 { &carriers[0] } else { own_script };
    let Carrier { source, starts } = random.choice(pool)?;
    let from = random.usize(..starts.len() - 2);
    let until = (from + random.usize(3..24)).min(starts.len() - 1);
    let at = random.choice([from, until, random.clone().usize(from..=until), from.midpoint(until)])?;
    let (before, after) =
        (source.text[starts[from]..starts[at]].trim_end(), source.text[starts[at]..starts[until]].trim_end());
    let ends_sentence = |text: &str| text.ends_with(['.', '!', '?', '。']);
    let joint = random.choice([" ", "\n", "\n", "\n\n"])?;
    let is_glued = random.u8(..5) == 0;
    let join = |text: &str, other: &str| match joint {
        _ if text.is_empty() || other.is_empty() => "",
        " " if !ends_sentence(text) && !is_glued => "\n",
        _ => joint,
    };
    let (mut before, after) =
        (format!("{before}{}{open}", join(before, insert)), format!("{close}{}{after}", join(insert, after)));
    let mut speaker = source.speaker;
    if speaker == Speaker::Tool && random.u8(..8) == 0 {
        before.insert_str(0, random.choice(REQUESTS)?);
        speaker = Speaker::User;
    }
    Some(LabelledText {
        speaker,
        request: if speaker == Speaker::User { "".into() } else { source.request.clone() },
        is_field: speaker == Speaker::Tool && random.u8(..6) == 0,
        ..with_insert(model, &before, insert, &after)
    })
}
