//! Tells JSON and the containers apart, by a file's first bytes and its name.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub const REPORT_SUFFIX: &str = ".risk.jsonl";
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Json,
    /// With the delimiter that its name suggests.
    Csv(u8),
    Zip,
    Sqlite,
    Parquet,
}

impl Kind {
    /// None for a name that says nothing, or names a container that this build does not read.
    pub fn of_name(name: &OsStr) -> Option<Self> {
        let plain = plain_name(name);
        let is_compressed = plain.len() < name.len();
        let kind = match plain.rsplit_once('.')?.1 {
            "json" | "jsonl" | "ndjson" => Self::Json,
            "csv" => Self::Csv(b','),
            "tsv" => Self::Csv(b'\t'),
            _ if is_compressed => return None,
            "zip" => Self::Zip,
            "db" | "sqlite" | "sqlite3" => Self::Sqlite,
            "parquet" => Self::Parquet,
            _ => return None,
        };
        Some(kind).filter(Self::is_built)
    }

    /// The first bytes decide. The name does for CSV, which has no mark, and for a container that has lost its own.
    pub fn of_file(path: &Path) -> Self {
        // A pipe would lose the bytes.
        let start = if path != "-" && path.is_file() { start_of(path) } else { Vec::new() };
        let kind = match (&start[..], Self::of_name(path.as_os_str())) {
            ([], _) => Self::Json,
            ([b'P', b'K', 3, 4, ..], _) => Self::Zip,
            ([b'P', b'A', b'R', b'1' | b'E', ..], named) if !matches!(named, Some(Self::Csv(_))) => Self::Parquet,
            (SQLITE_MAGIC, _) => Self::Sqlite,
            (_, Some(Self::Csv(delimiter))) => Self::Csv(delimiter),
            ([b'{' | b'[', ..], _) | (_, None) => Self::Json,
            (_, Some(named)) => named,
        };
        Some(kind).filter(Self::is_built).unwrap_or(Self::Json)
    }

    /// Whether a walk takes the file. Many programs call their own kind of file `.db`.
    pub fn is_expected(path: &Path) -> bool {
        let is_vague = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("db"));
        Self::of_name(path.as_os_str()).is_some() && (!is_vague || start_of(path) == SQLITE_MAGIC)
    }

    fn is_built(&self) -> bool {
        match self {
            Self::Json => true,
            Self::Csv(_) => cfg!(feature = "csv"),
            Self::Zip => cfg!(feature = "zip"),
            Self::Sqlite => cfg!(feature = "sqlite"),
            Self::Parquet => cfg!(feature = "parquet"),
        }
    }
}

/// Empty when the file cannot be read, which whoever opens it next reports.
fn start_of(path: &Path) -> Vec<u8> {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(SQLITE_MAGIC.len() as u64).read_to_end(&mut start));
    start
}

/// In lower case, without the extension of a compression.
pub(crate) fn plain_name(name: &OsStr) -> String {
    let name = name.to_string_lossy().to_ascii_lowercase();
    name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name).to_owned()
}
