//! Findings as a SARIF 2.1.0 log that GitHub code scanning accepts.
//!
//! A run lists [`results`] and failures a line each, as it does report lines. [`write_log`] wraps them up.

mod log;
mod result;

use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

pub use log::write_log;
pub use result::results;
use unplant_core::vocabulary::Risk;

const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The repository around the working directory, or else that directory.
static ROOT: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let here = Path::new(".").canonicalize().ok()?;
    Some(here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_owned())
});

/// A code host finds a file by its path from the repository's root, and follows no link.
fn artifact(source: &str) -> Value {
    let real = Path::new(source).canonicalize().ok().filter(|_| source != "-");
    let within = real.as_ref().zip(ROOT.as_ref()).and_then(|(real, root)| real.strip_prefix(root).ok());
    let path = within.unwrap_or(Path::new(if source == "-" { "stdin" } else { source }));
    let names = path.components().filter_map(|part| match part {
        Component::CurDir | Component::RootDir => None,
        Component::Prefix(drive) => Some(drive.as_os_str().to_string_lossy().into_owned()),
        name => Some(utf8_percent_encode(&name.as_os_str().to_string_lossy(), ESCAPED_IN_URI).to_string()),
    });
    let scheme = if path.is_absolute() { "file:///" } else { "" };
    json!({ "uri": format!("{scheme}{}", names.collect::<Vec<_>>().join("/")) })
}

/// SARIF's level, and the score from which GitHub reads its own four.
fn grade(severity: Risk) -> (&'static str, &'static str) {
    match severity {
        Risk::Critical => ("error", "9.5"),
        Risk::High => ("error", "8.0"),
        Risk::Medium => ("warning", "5.5"),
        _ => ("note", "2.0"),
    }
}

/// "planted_instruction" gives "Planted instruction".
fn title(category: &str) -> String {
    let mut title = category.replace('_', " ");
    title.get_mut(..1).map(str::make_ascii_uppercase);
    title
}
