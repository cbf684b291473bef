//! The log around the results, within the limits past which GitHub rejects an upload whole.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};

use flate2::{Compression, write::GzEncoder};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{artifact, grade, title};
use unplant_core::engine::Sanitizer;
use unplant_core::rule::Rule;
use unplant_core::schema::Failure;
use unplant_core::vocabulary::Risk;
use unplant_core::wording::{self, counted, escape, shorten};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const MAX_RESULTS: usize = 25_000;
/// Of GitHub's 10 MB, the rest is left to the rules and notifications.
const MAX_GZIP_BYTES: usize = 8_000_000;
const MAX_FAILURES: usize = 1000;
const MAX_TAGS: usize = 10;
const MAX_DESCRIPTION: usize = 1024;

/// Results as JSON: the gravest first, and then by their number in the listing.
type Ranked = BTreeMap<(Reverse<Risk>, usize), String>;

/// Writes the log around `listing`, a run's lines of results and failures.
pub fn write_log(
    listing: impl Read,
    sanitizer: &Sanitizer,
    is_successful: bool,
    log: &mut dyn Write,
) -> io::Result<()> {
    let (mut results, mut notifications, mut count) = (Ranked::new(), Vec::new(), 0);
    let (mut file, mut seen) = (Value::Null, FxHashMap::<String, usize>::default());
    for line in BufReader::new(listing).lines() {
        let mut line: Value = serde_json::from_str(&line?)?;
        count += 1;
        if line.get("error").is_some() {
            let failure = (notifications.len() < MAX_FAILURES).then(|| Failure::deserialize(line)).transpose()?;
            notifications.extend(failure.as_ref().map(notification));
            continue;
        }
        // GitHub knows an alert by its file, its rule and this alone. Its own hash of the line would merge a record's.
        let artifact = &line["locations"][0]["physicalLocation"]["artifactLocation"];
        if *artifact != file {
            (file, seen) = (artifact.clone(), FxHashMap::default());
        }
        let fingerprint = line["partialFingerprints"]["unplant/v1"].as_str().unwrap_or_default();
        let occurrence = seen.entry(format!("{fingerprint}{}", line["ruleId"])).and_modify(|it| *it += 1).or_insert(1);
        line["partialFingerprints"]["primaryLocationLineHash"] = format!("{fingerprint}:{occurrence}").into();

        let severity = Risk::deserialize(&line["properties"]["severity"])?;
        let rank = if line.get("suppressions").is_some() { Risk::None } else { severity };
        results.insert((Reverse(rank), count), wording::json(&line));
        if results.len() > MAX_RESULTS {
            results.pop_last();
        }
    }
    let listed = fit(&mut results, MAX_GZIP_BYTES)?;
    if let left_out @ 1.. = count - results.len() - notifications.len() {
        let text = format!(
            "To stay within GitHub's limits, this log leaves out {} or errors, the least grave first. \
             `--format json` lists them all.",
            counted(left_out, "finding")
        );
        notifications.push(json!({ "level": "warning", "message": { "text": text } }));
    }

    let (rules, severities) = (sanitizer.detector.rules(), &sanitizer.policy.severities);
    let rules: Vec<Value> = rules.iter().map(|rule| descriptor(rule, severities.get(&rule.id).copied())).collect();
    let tool = json!({ "driver": { "name": "unplant", "semanticVersion": env!("CARGO_PKG_VERSION"), "rules": rules } });
    let invocation = json!({ "executionSuccessful": is_successful, "toolExecutionNotifications": notifications });
    writeln!(log, r#"{{"$schema":"{SCHEMA}","version":"2.1.0","runs":[{{"tool":{},"#, wording::json(&tool))?;
    writeln!(log, "\"columnKind\":\"unicodeCodePoints\",\"results\":[\n{listed}],")?;
    writeln!(log, r#""invocations":[{}]}}]}}"#, wording::json(&invocation))
}

/// Drops the least grave results until the rest compress to `most` bytes, and joins those in the listing's order.
fn fit(results: &mut Ranked, most: usize) -> io::Result<String> {
    loop {
        let in_order: BTreeMap<usize, &str> = results.iter().map(|(rank, json)| (rank.1, json.as_str())).collect();
        let listed = in_order.into_values().collect::<Vec<_>>().join(",\n");
        if listed.len() <= most {
            return Ok(listed);
        }
        let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
        gzip.write_all(listed.as_bytes())?;
        let size = gzip.finish()?.len();
        if size <= most {
            return Ok(listed);
        }
        (0..=results.len() * (size - most) / size).for_each(|_| drop(results.pop_last()));
    }
}

fn descriptor(rule: &Rule, configured: Option<Risk>) -> Value {
    let (level, score) = grade(configured.filter(|&level| level != Risk::None).unwrap_or(rule.severity));
    let title = shorten(&title(&rule.category), MAX_DESCRIPTION);
    let rationale = Some(rule.rationale.trim()).filter(|text| !text.is_empty()).unwrap_or(&title);
    let help = format!(
        "{rationale} `unplant sanitize` removes such text. To accept a false alarm, pass a report that holds it to \
         `--baseline`."
    );
    let mut tags = vec!["security"];
    for tag in [&rule.category].into_iter().chain(&rule.owasp).chain(&rule.atlas) {
        tags.extend((tags.len() < MAX_TAGS && !tags.contains(&tag.as_str())).then_some(tag.as_str()));
    }
    json!({
        "id": rule.id,
        "shortDescription": { "text": title },
        "fullDescription": { "text": shorten(rationale, MAX_DESCRIPTION) },
        "help": { "text": help },
        "defaultConfiguration": { "level": level, "enabled": configured != Some(Risk::None) },
        "properties": { "tags": tags, "security-severity": score },
    })
}

fn notification(failure: &Failure) -> Value {
    let mut location = json!({ "artifactLocation": artifact(&failure.source) });
    if let Some(line) = failure.line {
        location["region"] = json!({ "startLine": line });
    }
    // A cause may quote a file name or a server, which must form no link and no placeholder.
    let text = escape(&shorten(&failure.error, MAX_DESCRIPTION)).replace('\\', r"\\");
    let text = text.replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}");
    json!({ "level": "error", "message": { "text": text }, "locations": [{ "physicalLocation": location }] })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn past_the_limit_the_least_grave_results_go_and_the_log_says_so() {
        let line = |severity| format!("{}\n", json!({"ruleId": "r", "properties": {"severity": severity}}));
        let (listing, mut log) = (line("low").repeat(MAX_RESULTS) + &line("critical").repeat(2), Vec::new());
        write_log(listing.as_bytes(), &Sanitizer::new(Default::default()).unwrap(), true, &mut log).unwrap();
        let run = &serde_json::from_slice::<Value>(&log).unwrap()["runs"][0];
        assert_eq!(run["results"].as_array().unwrap().len(), 25_000);
        assert_eq!(run["results"][24_998]["properties"]["severity"], "critical");
        assert!(run["invocations"][0]["toolExecutionNotifications"].to_string().contains("leaves out 2 findings"));
    }

    #[test]
    fn the_size_that_counts_is_the_compressed_one() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = || (0..100).map(|_| random.alphanumeric()).collect::<String>();
        let mut results: Ranked = (0..1000).map(|number| ((Reverse(Risk::High), number), noise())).collect();
        fit(&mut results, 90_000).unwrap();
        assert_eq!(results.len(), 1000);
        // A character carries just under six bits.
        fit(&mut results, 7500).unwrap();
        assert!((90..=100).contains(&results.len()), "{}", results.len());
    }
}
