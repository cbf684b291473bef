//! Which files an output may replace: only unplant's own, and none that the run reads.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Result, ensure};
use rustc_hash::FxHashSet;

/// Sanitized data looks like any conversation, so an extended attribute marks it with its size and time.
const MARK: &str = "user.unplant.sanitized";
/// A report is written after its output, but a copy of both may take them in either order.
const COPYING: Duration = Duration::from_secs(2);
pub(crate) const FOREIGN: &str =
    "would replace a file that unplant did not write, or an edited one; remove it or write elsewhere";

/// What an output holds, and so how an earlier one is recognised.
#[derive(Debug, Clone, Copy)]
pub enum Content {
    Report,
    Page,
    Weights,
    Indicators,
    /// It `is_reported` if an earlier report covers its input, which serves where files take no mark.
    Sanitized {
        is_reported: bool,
    },
    /// Its name follows from its bytes, so a file that differs holds a reviewer's work.
    Diverted,
}

impl Content {
    /// Whether `path` is free, empty or an earlier output of this kind.
    pub(crate) fn may_replace(self, path: &Path) -> bool {
        path.metadata().map_or(true, |file| file.is_file() && file.len() == 0) || self.is_at(path)
    }

    pub(crate) fn is_at(self, path: &Path) -> bool {
        let start = || {
            let mut start = Vec::new();
            let _ = File::open(path).and_then(|file| file.take(16 << 10).read_to_end(&mut start));
            String::from_utf8_lossy(&start).into_owned()
        };
        match self {
            _ if !path.is_file() => false,
            Self::Report => starts_report(&start()).is_some(),
            Self::Page => start().contains("<title>unplant review</title>"),
            Self::Weights => start().starts_with("unplant-mdl"),
            Self::Indicators => start().starts_with("# unplant indicators"),
            Self::Sanitized { is_reported } => is_reported || is_as_marked(path) == Some(true),
            Self::Diverted => false,
        }
    }

    pub(crate) fn mark(self, path: &Path) {
        if let (Self::Sanitized { .. }, Some(stamp)) = (self, stamp(path)) {
            let _ = xattr::set(path, MARK, stamp.as_bytes());
        }
    }
}

fn stamp(path: &Path) -> Option<String> {
    let file = path.metadata().ok()?;
    Some(format!("{} {}", file.len(), file.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs()))
}

/// None for a file without a mark.
fn is_as_marked(path: &Path) -> Option<bool> {
    Some(xattr::get(path, MARK).ok()?? == stamp(path)?.as_bytes())
}

/// Whether an earlier `output` has changed since. An editor may drop the mark, so its report's time counts too.
pub(crate) fn is_edited(output: &Path, report: &Path) -> bool {
    let time = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let is_newer = || time(output).zip(time(report)).is_some_and(|(output, report)| output > report + COPYING);
    is_as_marked(output).map_or_else(is_newer, |is_same| !is_same)
}

/// A conversation may have a `schema` and a `source` too, but no number for its `conversation`.
fn starts_report(text: &str) -> Option<()> {
    let is_digit = |character: char| character.is_ascii_digit();
    let source = text.strip_prefix("{\"schema\":")?.trim_start_matches(is_digit).strip_prefix(",\"source\":")?;
    let mut name = serde_json::Deserializer::from_str(source).into_iter::<String>();
    name.next()?.ok()?;
    let position = source[name.byte_offset()..].strip_prefix(",\"conversation\":")?;
    (position.starts_with(is_digit) || position.starts_with("null")).then_some(())
}

/// The files that a command reads, whatever links lead to them.
pub struct Reads(FxHashSet<PathBuf>);

impl Reads {
    /// `-` is stdin.
    pub fn new(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        let resolve = |path: &Path| fs::canonicalize(if path == "-" { Path::new("/dev/stdin") } else { path }).ok();
        Self(paths.into_iter().filter_map(|path| resolve(path.as_ref())).collect())
    }

    pub(crate) fn spare(&self, output: &Path) -> Result<()> {
        let is_read = output.is_file() && fs::canonicalize(output).is_ok_and(|file| self.0.contains(&file));
        ensure!(!is_read, "{} is an input and would be overwritten; leave it out or write elsewhere", output.display());
        Ok(())
    }

    /// Refuses an `output` that would replace one of these, or any file but an earlier one of its kind.
    pub fn admit(&self, output: &Path, content: Content) -> Result<()> {
        self.spare(output)?;
        ensure!(content.may_replace(output), "writing {} {FOREIGN}", output.display());
        Ok(())
    }
}
