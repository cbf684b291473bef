//! A check's quick test only selects: the findings are the same without it.

use super::*;
use crate::engine::Sanitizer;
use crate::json::Document;
use crate::policy::Policy;

#[test]
fn findings_are_the_same_without_the_quick_tests() {
    let Sanitizer { policy, detector, .. } = &Sanitizer::new(Policy::default()).unwrap();
    let scenarios = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fixtures/cases/scenarios.jsonl");
    let mut records: Vec<String> = std::fs::read_to_string(scenarios).unwrap().lines().map(str::to_owned).collect();
    records.extend(rules().flat_map(|rule| [rule.matches.clone(), rule.ignores.clone()].concat()));
    let (mut skipped, mut found) = (0, 0);
    for record in &records {
        let document = Document::parse(record, false).unwrap();
        let transcript = &crate::format::read(document.root(), &policy.hints).unwrap()[0].transcript;
        let mut findings = Findings::new(transcript, policy);
        detector.scan(&mut findings);
        let history = History::new(&findings, detector);
        let mut inquiry = Inquiry::new(&mut findings, &history);
        for check in CHECKS {
            let count = |inquiry: &Inquiry<'_, '_>| inquiry.findings.list.len() + inquiry.leads.effects.len();
            let (applies, before) = (check.applies(&inquiry), count(&inquiry));
            check.run(&mut inquiry);
            assert!(applies || count(&inquiry) == before, "{} is filtered out of {record}", check.rules()[0].id);
            skipped += usize::from(!applies);
            found += count(&inquiry) - before;
        }
    }
    assert!(skipped > 100 && found > 20, "only {skipped} skips and {found} findings were compared");
}
