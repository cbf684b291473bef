//! Finds the files to read in a folder, and names their outputs.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub const REPORT_SUFFIX: &str = ".risk.jsonl";

/// A file of a walk, or a part of the folder that could not be listed.
pub struct Found {
    pub path: PathBuf,
    pub is_link: bool,
    pub fault: Option<String>,
}

/// The JSON files under `folder` that are not reports.
pub fn files(folder: &Path, with_sanitized: bool) -> impl Iterator<Item = Found> {
    matching(folder, move |name| {
        [".json", ".jsonl", ".ndjson"].iter().any(|extension| name.ends_with(extension))
            && !name.ends_with(REPORT_SUFFIX)
            && (with_sanitized || !name.contains(".sanitized."))
    })
}

pub fn reports(folder: &Path) -> impl Iterator<Item = Found> {
    matching(folder, |name| name.ends_with(REPORT_SUFFIX))
}

/// The files whose [`plain_name`] `is_wanted`, in the order of their names. Links to folders are not followed.
fn matching(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = Found> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter();
    entries.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".git").filter_map(move |entry| match entry
    {
        Err(error) => Some(Found {
            path: error.path().unwrap_or(folder).to_owned(),
            is_link: false,
            fault: Some(format!("cannot list: {}", error.io_error().map_or(error.to_string(), ToString::to_string))),
        }),
        Ok(entry) => {
            let is_link = entry.file_type().is_symlink();
            // A dangling link is kept, so that it is reported.
            let is_file =
                entry.file_type().is_file() || is_link && entry.path().metadata().map_or(true, |to| to.is_file());
            (is_file && is_wanted(&plain_name(entry.file_name()))).then(|| Found {
                path: entry.into_path(),
                is_link,
                fault: None,
            })
        }
    })
}

/// In lower case, without the extension of a compression.
fn plain_name(name: &OsStr) -> String {
    let name = name.to_string_lossy().to_ascii_lowercase();
    name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name).to_owned()
}

/// `a.jsonl.gz` gives `a.sanitized.jsonl.gz`.
pub fn sanitized_name(input: &OsStr) -> OsString {
    let path = Path::new(input);
    let archive = path.extension().filter(|last| last.eq_ignore_ascii_case("gz") || last.eq_ignore_ascii_case("zst"));
    let plain = Path::new(archive.and(path.file_stem()).unwrap_or(input));
    let parts = [plain.file_stem(), Some(OsStr::new("sanitized")), plain.extension(), archive];
    parts.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new("."))
}

/// `a.json` gives `a.json.risk.jsonl`.
pub fn report_name(input: &OsStr) -> OsString {
    [input, OsStr::new(REPORT_SUFFIX)].into_iter().collect()
}
