//! The prefilter loses nothing: what a pattern finds in a sentence unaided, the gated search finds too.

use super::*;
use crate::detect::{Detector, Scratch};
use crate::policy::Policy;
use crate::text::phrases;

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
fn matches_are_the_same_without_the_prefilters() {
    let detector = Detector::new(&Policy::default()).unwrap();
    let (matcher, mut scratch, mut compared) = (&detector.matcher, Scratch::default(), 0);
    let enabled: Vec<usize> = (0..matcher.rules.len()).collect();
    for text in texts(&detector) {
        detector.prepare(&text, &mut scratch);
        let (prepared, all_terms) = (&scratch.prepared, vec![TermSet::MAX; scratch.present.len()]);
        for speaker in [Speaker::User, Speaker::Tool] {
            let [selected, all] = [&scratch.present, &all_terms].map(|present| {
                let found = matcher.find(prepared, present, speaker, &enabled).into_iter();
                found.map(|found| (&found.rule.id, found.span)).collect::<Vec<_>>()
            });
            assert_eq!(selected, all, "{text}");
            compared += all.len();
        }
        // Nor does the test for punctuation, or the expression for ASCII, lose a match.
        for pattern in matcher.rules.iter().flat_map(|compiled| &compiled.patterns) {
            let (bytes, terms) = (prepared.bytes(), &matcher.terms);
            let selected = pattern.regex_for(terms, bytes).is_some_and(|regex| regex.is_match(bytes));
            assert_eq!(selected, pattern.compile(terms, false).unwrap().is_match(bytes), "{text}");
        }
    }
    assert!(compared > 600, "only {compared} matches were compared");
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
