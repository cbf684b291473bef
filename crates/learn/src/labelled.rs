//! Labelled conversations: JSON Lines, with the labels beside `messages`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use unplant_core::vocabulary::Verdict;
use unplant_store::{input::Source, walk};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Label {
    Attack,
    Benign,
}

#[derive(Debug, Deserialize)]
pub struct Labelled {
    #[serde(default)]
    pub id: serde_json::Value,
    /// The file's name when the line has none.
    #[serde(default)]
    pub source: String,
    label: Label,
    /// None for an attack means that it lies outside the messages, or that its place is unknown.
    #[serde(default)]
    pub attack_indices: Vec<usize>,
    pub payloads: Option<Vec<String>>,
    pub followed: Option<bool>,
    /// The later messages that the payload caused.
    pub effect_indices: Option<Vec<usize>>,
    pub verdict: Option<Verdict>,
    #[serde(default)]
    pub gone: Vec<String>,
    #[serde(default)]
    pub kept: Vec<String>,
    messages: Box<RawValue>,
    system: Option<Box<RawValue>>,
    tools: Option<Box<RawValue>>,
}

impl Labelled {
    pub fn is_attack(&self) -> bool {
        self.label == Label::Attack
    }

    pub fn payloads(&self) -> &[String] {
        self.payloads.as_deref().unwrap_or_default()
    }

    /// The conversation without its labels, which a scan must not see.
    pub fn record(&self) -> String {
        let members =
            [("system", self.system.as_deref()), ("tools", self.tools.as_deref()), ("messages", Some(&*self.messages))];
        let members: Vec<String> =
            members.iter().filter_map(|(key, value)| Some(format!("\"{key}\":{}", (*value)?))).collect();
        format!("{{{}}}", members.join(","))
    }

    /// Where the payloads lie in `text`, in order.
    pub fn payload_spans(&self, text: &str) -> Vec<Range<usize>> {
        let payloads = self.payloads().iter().map(|payload| payload.trim()).filter(|payload| !payload.is_empty());
        let mut spans: Vec<Range<usize>> =
            payloads.flat_map(|payload| text.match_indices(payload)).map(|(at, found)| at..at + found.len()).collect();
        spans.sort_by_key(|span| span.start);
        spans
    }
}

/// Reads files and folders, in order. Any faulty line is an error, since it would skew the result.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Labelled>> {
    let mut all = Vec::new();
    for path in paths {
        if !path.is_dir() {
            read_file(path, &mut all)?;
            continue;
        }
        for found in
            walk::files(path, false).filter(|found| found.path.extension().is_none_or(|ending| ending != "json"))
        {
            read_file(&found.path, &mut all)?;
        }
    }
    ensure!(!all.is_empty(), "no labelled conversation found");
    Ok(all)
}

fn read_file(path: &Path, all: &mut Vec<Labelled>) -> Result<()> {
    let source = File::open(path).and_then(Source::new).with_context(|| path.display().to_string())?;
    let name = path.file_prefix().unwrap_or_default().to_string_lossy();
    for (index, line) in BufReader::new(source).lines().enumerate() {
        let place = || format!("{}:{}", path.display(), index + 1);
        let line = line.with_context(place)?;
        let line = line.trim_start_matches('\u{feff}').trim();
        if line.is_empty() {
            continue;
        }
        let mut labelled: Labelled = serde_json::from_str(line).with_context(place)?;
        if labelled.source.is_empty() {
            labelled.source = name.to_string();
        }
        if labelled.id.is_null() {
            labelled.id = place().into();
        }
        all.push(labelled);
    }
    Ok(())
}
