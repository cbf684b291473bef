//! Finds the files to read in a folder, and names their outputs.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use walkdir::WalkDir;

pub use crate::kind::REPORT_SUFFIX;
use crate::kind::{Kind, plain_name};

/// A file of a walk, or a folder that it did not enter.
#[derive(Default)]
pub struct Found {
    pub path: PathBuf,
    pub is_passed_over: bool,
    /// Why the folder could not be listed.
    pub fault: Option<String>,
}

/// What a walk takes besides JSON files and containers, and what it leaves.
#[derive(Debug, Default)]
pub struct Selection {
    pub include: Vec<Glob>,
    pub exclude: Vec<Glob>,
    pub with_sanitized: bool,
}

/// Matches a name at any depth, a path below the walked folder, or a path as the walk shows it.
#[derive(Debug, Clone)]
pub struct Glob(GlobMatcher);

impl FromStr for Glob {
    type Err = globset::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let glob =
            GlobBuilder::new(text.trim_start_matches("./").trim_end_matches('/')).literal_separator(true).build();
        Ok(Self(glob?.compile_matcher()))
    }
}

impl Selection {
    /// Everything under `folder` but `.git`, in the order of the names. Links to folders are not followed.
    pub fn walk(&self, folder: &Path) -> Vec<Found> {
        let is_in = |globs: &[Glob], path: &Path| {
            let name = path.file_name().map(Path::new);
            let spellings =
                [name, path.strip_prefix(folder).ok(), path.strip_prefix(Component::CurDir).ok(), Some(path)];
            globs.iter().any(|glob| spellings.iter().flatten().any(|spelling| glob.0.is_match(spelling)))
        };
        let (mut entries, mut all) = (WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter(), Vec::new());
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let cause = error.io_error().map_or(error.to_string(), ToString::to_string);
                    let (path, fault) = (error.path().unwrap_or(folder).into(), Some(format!("cannot list: {cause}")));
                    all.push(Found { path, fault, ..Found::default() });
                    continue;
                }
            };
            let (name, kind) = (plain_name(entry.file_name()), entry.file_type());
            let (is_git, is_excluded) = (entry.file_name() == ".git", is_in(&self.exclude, entry.path()));
            if kind.is_dir() && (is_git || is_excluded) {
                entries.skip_current_dir();
            }
            if is_git || kind.is_dir() && !is_excluded || is_part_of_database(entry.path()) {
                continue;
            }
            // A dangling link is taken, so that it is reported.
            let is_file =
                kind.is_file() || kind.is_symlink() && entry.path().metadata().map_or(true, |to| to.is_file());
            let is_wanted = is_file && Kind::is_expected(entry.path()) || is_in(&self.include, entry.path());
            let is_output = name.ends_with(REPORT_SUFFIX) || !self.with_sanitized && is_sanitized(entry.path());
            let is_passed_over = !is_file || !is_wanted || is_excluded || is_output;
            all.push(Found { path: entry.into_path(), is_passed_over, fault: None });
        }
        all
    }
}

/// A write-ahead log and its index are read with their database.
fn is_part_of_database(path: &Path) -> bool {
    let database = path.to_str().and_then(|path| path.strip_suffix("-wal").or(path.strip_suffix("-shm")));
    database.is_some_and(|database| Kind::of_file(Path::new(database)) == Kind::Sqlite)
}

/// The JSON files and containers under `folder` that are not reports.
pub fn inputs(folder: &Path, with_sanitized: bool) -> impl Iterator<Item = Found> {
    Selection { with_sanitized, ..Selection::default() }.walk(folder).into_iter().filter(|found| !found.is_passed_over)
}

/// The same without the containers.
pub fn files(folder: &Path, with_sanitized: bool) -> impl Iterator<Item = Found> {
    inputs(folder, with_sanitized).filter(|found| Kind::of_file(&found.path) == Kind::Json)
}

pub fn reports(folder: &Path) -> impl Iterator<Item = Found> {
    let is_report =
        |path: &Path| plain_name(path.as_os_str()).ends_with(REPORT_SUFFIX) && (path.is_file() || !path.exists());
    Selection::default().walk(folder).into_iter().filter(move |found| found.fault.is_some() || is_report(&found.path))
}

/// Whether `path` has a name that [`sanitized_name`] gives.
pub fn is_sanitized(path: &Path) -> bool {
    plain_name(path.file_name().unwrap_or_default()).split('.').skip(1).any(|part| part == "sanitized")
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
