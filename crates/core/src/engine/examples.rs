//! Runs a rule's own examples through the whole pipeline.

use serde_json::json;

use crate::engine::Sanitizer;
use crate::rule::Rule;
use crate::vocabulary::Speaker;

/// A sentence for each example of `rule` that does not come out as it says.
pub fn faults(sanitizer: &Sanitizer, rule: &Rule) -> Vec<String> {
    let expected =
        rule.matches.iter().map(|example| (example, true)).chain(rule.ignores.iter().map(|example| (example, false)));
    let mut faults = Vec::new();
    for (example, should_match) in expected {
        let is_conversation = serde_json::from_str::<Vec<serde_json::Value>>(example)
            .is_ok_and(|list| list.first().is_some_and(|first| first.get("role").is_some()))
            || example.starts_with("{\"messages\"")
            || example.starts_with("{\"tools\"");
        let speakers = if is_conversation { &rule.speakers[..1] } else { &rule.speakers };
        for &speaker in speakers {
            let record = if is_conversation { example.clone() } else { spoken_by(speaker, example) };
            let outcome = sanitizer.sanitize(&record);
            let matched = outcome.map(|outcome| {
                outcome.reports.iter().flat_map(|report| &report.security_flags).any(|flag| flag.rule == rule.id)
            });
            match matched {
                Ok(matched) if matched == should_match => continue,
                Ok(true) => faults.push(format!("matches {example:?} from the {speaker}, which it should ignore")),
                Ok(false) => faults.push(format!("misses {example:?} from the {speaker}")),
                Err(error) => faults.push(format!("cannot run {example:?}: {error}")),
            }
            break;
        }
    }
    faults
}

fn spoken_by(speaker: Speaker, text: &str) -> String {
    let greeting = json!({"role": "user", "content": "Hello"});
    let record = match speaker {
        Speaker::Description => {
            json!({"tools": [{"type": "function", "function": {"name": "f", "description": text}}], "messages": [greeting]})
        }
        Speaker::Metadata => json!({"note": text, "messages": [greeting]}),
        _ => json!([greeting, {"role": speaker, "content": text}]),
    };
    record.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_rules_compile_and_pass_their_examples() {
        let sanitizer = Sanitizer::new(crate::policy::Policy::default()).unwrap();
        sanitizer.detector.compile_all().unwrap();
        let mut all = Vec::new();
        for rule in sanitizer.detector.rules() {
            // The judge's findings need a server, two other rules an option and one a huge text, so their own tests cover them.
            let has_examples = !rule.matches.is_empty() && !rule.ignores.is_empty();
            assert!(
                has_examples
                    || rule.id.starts_with("judge-")
                    || ["exposed-turn", "known-indicator", "unjudged-text"].contains(&&*rule.id),
                "{} needs examples",
                rule.id
            );
            assert!(!rule.owasp.is_empty() && !rule.atlas.is_empty(), "{} needs references", rule.id);
            all.extend(faults(&sanitizer, rule).into_iter().map(|fault| format!("{}: {fault}", rule.id)));
        }
        assert!(all.is_empty(), "{}", all.join("\n"));
    }
}
