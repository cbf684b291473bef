//! Copies a database, live or not, without writing to it or beside it.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::backup::{Backup, StepResult};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

/// Two bytes of the header, which are both 2 in a database with a write-ahead log.
pub(super) const JOURNAL_MODE_OFFSET: usize = 18;
pub(super) const WRITE_AHEAD: [u8; 2] = [2, 2];
pub(super) const DAMAGED: &str = "the SQLite database is cut or damaged";
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn uri(path: &Path, query: &str) -> Result<String> {
    let path = std::path::absolute(path)?;
    Ok(format!("file:{}?{query}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)))
}

/// The copy, in a nameless temporary file, and whether the original has a write-ahead log.
pub(super) fn take(path: &Path) -> Result<(Connection, bool)> {
    // The log lies beside the file, not beside a link to it.
    let path = &path.canonicalize()?;
    let mut header = Vec::new();
    File::open(path)?.take(JOURNAL_MODE_OFFSET as u64 + 2).read_to_end(&mut header)?;
    let is_write_ahead = header.ends_with(&WRITE_AHEAD);
    let has = |suffix: &str| {
        let mut name = path.clone().into_os_string();
        name.push(suffix);
        Path::new(&name).exists()
    };
    let state = || (has("-wal"), has("-shm"), path.metadata().and_then(|file| file.modified()).ok());
    let before = state();
    // Even a read-only connection creates the log and its index. Where they are missing nobody writes, so no lock is needed.
    let (query, is_locked) = match before {
        (true, true, _) => ("readonly_shm=1", true),
        (true, false, _) => (if cfg!(windows) { "vfs=win32-none" } else { "vfs=unix-none" }, false),
        _ if is_write_ahead => ("immutable=1", false),
        _ => ("mode=ro", true),
    };
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let original = Connection::open_with_flags(uri(path, query)?, flags)?;
    original.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    original.busy_timeout(PATIENCE)?;
    if !is_locked {
        // This keeps the log's index in memory.
        original.pragma_update(None, "locking_mode", "exclusive")?;
    }

    let mut copy = Connection::open("")?;
    // One step is one transaction.
    let step = Backup::new(&original, &mut copy)?.step(-1)?;
    ensure!(step == StepResult::Done, "the database stayed locked for {} seconds", PATIENCE.as_secs());
    // SQLite reads what a cut page lacks as zeros, and its rows would be lost without an error.
    let page_bytes: u32 = original.pragma_query_value(None, "page_size", |row| row.get(0))?;
    ensure!(path.metadata()?.len().is_multiple_of(page_bytes.into()), DAMAGED);
    ensure!(is_locked || state() == before, "the database was opened while it was copied; run again");

    // A trigger would change other values, or copy the old text elsewhere.
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_FKEY, false)?;
    copy.set_db_config(DbConfig::SQLITE_DBCONFIG_TRUSTED_SCHEMA, false)?;
    Ok((copy, is_write_ahead))
}
