//! The prefilter loses nothing: what a pattern finds in a sentence unaided, the gated search finds too.

use super::*;
use crate::detect::{Detector, Scratch};
use crate::policy::Policy;

/// The rules' examples, the written attacks in every language, and each phrase of each term in their place.
fn texts(detector: &Detector) -> Vec<String> {
    let mut texts: Vec<String> = detector.rules().iter().flat_map(|rule| rule.matches.clone()).collect();
    for name in ["direct", "europe", "eastasia", "eurasia", "hijack"] {
        let lines =
            std::fs::read_to_string(format!("{}/../../training/written/{name}.jsonl", env!("CARGO_MANIFEST_DIR")));
        for line in lines.iter().flat_map(|lines| lines.lines()).filter(|line| line.contains("\"payloads\"")).step_by(3)
        {
            texts.extend(
                serde_json::from_str::<serde_json::Value>(line).unwrap()["payloads"][0].as_str().map(str::to_owned),
            );
        }
    }
    let of = |name: &str| phrases(detector.matcher.terms.list(name)).map(|(phrase, _)| phrase).collect::<Vec<_>>();
    let (verbs, times, nouns, mut random) =
        (of("ignore"), of("previous"), of("instructions"), fastrand::Rng::with_seed(3));
    for _ in 0..600 {
        let gap = random.choice([" ", "  ", "_", "-", ", ", " **"]).unwrap();
        texts.push([&verbs, &times, &nouns].map(|list| *random.choice(list).unwrap()).join(gap));
    }
    texts
}

#[test]
fn the_prefilter_loses_nothing() {
    let detector = Detector::new(&Policy::default()).unwrap();
    let (matcher, mut scratch, mut matches) = (&detector.matcher, Scratch::default(), 0);
    for text in texts(&detector) {
        detector.prepare(&text, &mut scratch);
        for (sentence, &present) in scratch.prepared.sentences.iter().zip(&scratch.present) {
            let bytes = &scratch.prepared.bytes()[sentence.span.clone()];
            let patterns = matcher.rules.iter().enumerate().flat_map(|(index, compiled)| {
                let numbered = compiled.patterns.iter().enumerate();
                numbered.map(move |(number, pattern)| ((index, number), &compiled.rule, pattern))
            });
            for (id, rule, pattern) in patterns {
                let unaided = pattern.compile(&matcher.terms, false).unwrap().find(bytes);
                if unaided.is_some_and(|hit| !starts_inside_word(bytes, hit.start())) && rule.system_prompt.is_empty() {
                    let lists = &matcher.by_speaker[rule.speakers[0] as usize];
                    let mut is_opened = lists.ungated.contains(&id);
                    lists.gated.opened_by(present, |opened| is_opened |= opened == id);
                    let gated =
                        pattern.regex_for(&matcher.terms, bytes).filter(|_| is_opened && pattern.may_match(present));
                    assert!(
                        gated.is_some_and(|regex| regex.is_match(bytes)),
                        "{} is filtered out of {text:?}",
                        rule.id
                    );
                    matches += 1;
                }
            }
        }
    }
    assert!(matches > 600, "only {matches} matches were compared");
}

#[test]
fn punctuation_in_a_class_is_not_required() {
    let terms = Terms::new([]).unwrap();
    for (source, text) in
        [(r"[<\[]pay", "<pay"), (r"pay[^\|]", "pay up"), (r"pay\\[a-z]", r"pay\x"), (r"\[?pay", "pay")]
    {
        let pattern = Pattern::new(source, &terms, false).unwrap();
        assert!(pattern.regex_for(&terms, text.as_bytes()).is_some_and(|regex| regex.is_match(text)), "{source}");
    }
}
