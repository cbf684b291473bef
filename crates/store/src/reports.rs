//! Reads stored reports back.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::Deserialize;

use crate::container::Frames;
use crate::input::{DEFAULT_MAX_RECORD_BYTES, Reader, Source};
use crate::walk;
use unplant_core::format::Hints;
use unplant_core::report::conceal;
use unplant_core::schema::{Line, SCHEMA_VERSION};

/// What every line has, and what tells a failure from a report.
#[derive(Deserialize)]
struct Header {
    schema: u32,
    error: Option<serde::de::IgnoredAny>,
}

/// The report at `path` or, if that is a folder, the reports in it.
pub fn files(path: &Path) -> Vec<Result<PathBuf>> {
    if path == "-" || !path.is_dir() {
        return vec![Ok(path.to_owned())];
    }
    let listed = walk::reports(path).map(|found| match found.fault {
        Some(fault) => Err(anyhow!("{}: {fault}", found.path.display())),
        None => Ok(found.path),
    });
    let files: Vec<_> = listed.collect();
    if files.is_empty() { vec![Err(anyhow!("{} holds no *.risk.jsonl file", path.display()))] } else { files }
}

/// Gives `take` each line of a report, parsed. A leaked prompt that an earlier release quoted is taken out.
pub fn read(path: &Path, mut take: impl FnMut(Line) -> Result<()>) -> Result<()> {
    each_line(path, |line, is_failure| {
        if is_failure {
            return take(Line::Failure(serde_json::from_str(line)?));
        }
        let mut report: Box<_> = serde_json::from_str(line)?;
        conceal(&mut report, true);
        take(Line::Report(report))
    })
}

/// Gives `take` each line of the report at `path` (`-` is stdin), and whether that line is a failure.
/// The file may be compressed, in UTF-16 or indented, as any input may.
pub fn each_line(path: &Path, mut take: impl FnMut(&str, bool) -> Result<()>) -> Result<()> {
    let source = Source::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    for record in Frames::from(Reader::new(source, DEFAULT_MAX_RECORD_BYTES, &Hints::default())).records() {
        let record = record.map_err(|fault| anyhow!("{}: {fault}", path.display()))?;
        let taken = record.text().map_err(|cause| anyhow!(cause)).and_then(|line| {
            let Ok(Header { schema, error }) = serde_json::from_str(line) else {
                bail!("not a line of a report, as `sanitize` and `check --format json` write them");
            };
            if schema != SCHEMA_VERSION {
                bail!("report version {schema} is not supported; this unplant reads version {SCHEMA_VERSION}");
            }
            take(line, error.is_some())
        });
        taken.with_context(|| format!("{}:{}", path.display(), record.start.line))?;
    }
    Ok(())
}

/// The fingerprint of every finding in `reports`. A baseline's line may hold no more than those and its `schema`.
pub fn fingerprints(reports: &[PathBuf]) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Line {
        security_flags: Vec<Flag>,
    }
    #[derive(Deserialize)]
    struct Flag {
        fingerprint: String,
    }
    let mut fingerprints = BTreeSet::new();
    for report in reports {
        each_line(report, |line, is_failure| {
            let flags = if is_failure { Vec::new() } else { serde_json::from_str::<Line>(line)?.security_flags };
            fingerprints.extend(flags.into_iter().map(|flag| flag.fingerprint));
            Ok(())
        })?;
    }
    Ok(fingerprints)
}
