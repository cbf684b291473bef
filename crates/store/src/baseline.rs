//! The findings that an earlier report accepts.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Deserialize;

use super::stored;

/// A line may hold no more than this and its `schema`.
#[derive(Deserialize)]
struct Line {
    security_flags: Vec<Flag>,
}

#[derive(Deserialize)]
struct Flag {
    fingerprint: String,
}

/// The fingerprint of every finding in `reports`.
pub fn fingerprints(reports: &[PathBuf]) -> anyhow::Result<BTreeSet<String>> {
    let mut fingerprints = BTreeSet::new();
    for report in reports {
        stored::each_line(report, |line, is_failure| {
            if !is_failure {
                let Line { security_flags } = serde_json::from_str(line)?;
                fingerprints.extend(security_flags.into_iter().map(|flag| flag.fingerprint));
            }
            Ok(())
        })?;
    }
    Ok(fingerprints)
}
