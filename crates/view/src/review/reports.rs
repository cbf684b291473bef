//! Reads the reports under review.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustc_hash::FxHashSet;
use walkdir::WalkDir;

use super::{Absence, Entry, Review};
use unplant_core::schema::{Line, SCHEMA_VERSION};
use unplant_store::input::Source;
use unplant_store::walk::REPORT_SUFFIX;

/// More than a browser loads in reasonable time.
const MAX_ENTRIES: usize = 100_000;
const MAX_LINE_BYTES: u64 = 64 << 20;

/// Each report once. A folder stands for the reports in it.
pub(super) fn expand(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if path.as_os_str() == "-" || !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in WalkDir::new(path).sort_by_file_name() {
            let file = entry?.into_path();
            files.extend(Some(file).filter(|file| file.to_string_lossy().ends_with(REPORT_SUFFIX) && file.is_file()));
        }
        ensure!(files.len() > before, "{} holds no *{REPORT_SUFFIX} report", path.display());
    }
    let mut seen = FxHashSet::default();
    files.retain(|file| seen.insert(fs::canonicalize(file).unwrap_or_else(|_| file.clone())));
    Ok(files)
}

pub(super) fn read(path: &Path, review: &mut Review) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let source =
        if path.as_os_str() == "-" { Source::new(io::stdin()) } else { File::open(path).and_then(Source::new) };
    let mut lines = BufReader::new(source.with_context(unreadable)?);
    let origin = review.reports.len();
    review.reports.push(path.to_string_lossy().into_owned());
    review.files_read.push(path.to_owned());

    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).with_context(unreadable)? == 0 {
            break;
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        match parse(&line).with_context(|| format!("{}, line {number}", path.display()))? {
            Line::Report(report) if report.security_flags.is_empty() => review.clean += 1,
            Line::Report(report) => {
                review.entries.push(Entry { report: *report, timeline: None, absence: Absence::NotFound, origin });
            }
            Line::Failure(failure) => review.failures.push(failure),
        }
        if review.entries.len() + review.failures.len() > MAX_ENTRIES {
            bail!("one page holds at most {MAX_ENTRIES} flagged conversations; review the reports in parts");
        }
    }
    Ok(())
}

fn parse(line: &[u8]) -> Result<Line> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        schema: u32,
    }
    let foreign = |_| anyhow!("not a line of a report; `sanitize` and `check --format json` write them");
    ensure!((line.len() as u64) < MAX_LINE_BYTES, "the line is longer than the limit of {MAX_LINE_BYTES} bytes");
    let Versioned { schema } = serde_json::from_slice(line).map_err(foreign)?;
    ensure!(schema == SCHEMA_VERSION, "schema {schema} is not supported; this unplant reads schema {SCHEMA_VERSION}");
    serde_json::from_slice(line).map_err(foreign)
}
