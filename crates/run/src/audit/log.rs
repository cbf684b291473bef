//! Appends to the log. No byte that is in it is ever changed.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::seal::{Head, Seal, TORN};
use super::{FORMAT_VERSION, START, could_start_line};

const BUFFER: usize = 256 << 10;

pub(crate) struct Log {
    path: PathBuf,
    file: File,
    /// The log's length and head after the last append from here. Threads share the file's lock,
    /// so this one keeps them apart.
    known: Mutex<Option<(u64, Head)>>,
    warn: fn(String),
}

impl Log {
    /// Creates the log if need be. `warn` is told of each torn line that is found.
    pub fn open(path: &Path, warn: fn(String)) -> io::Result<Self> {
        let file = open_privately(path).map_err(|error| explain(path, &error))?;
        Ok(Self { path: path.to_owned(), file, known: Mutex::default(), warn })
    }

    /// Adds a line for each line of `entries`, with no other writer's between them.
    pub fn append(&self, entries: &[u8]) -> io::Result<()> {
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let appended = self.file.lock().and_then(|()| {
            let appended = self.append_locked(known.take(), entries);
            self.file.unlock().and(appended)
        });
        *known = Some(appended.map_err(|error| explain(&self.path, &error))?);
        Ok(())
    }

    /// Returns once everything appended is on disk.
    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data().map_err(|error| explain(&self.path, &error))
    }

    fn append_locked(&self, known: Option<(u64, Head)>, entries: &[u8]) -> io::Result<(u64, Head)> {
        let length = self.file.metadata()?.len();
        let mut writer = BufWriter::with_capacity(BUFFER, &self.file);
        let mut head = match known {
            Some((known_length, head)) if known_length == length => head,
            _ => self.find_head(length, &mut writer)?,
        };
        let start = format!("{START}{FORMAT_VERSION},\"time\":\"{:.3}\",", jiff::Timestamp::now());
        for entry in entries.split(|&byte| byte == b'\n').filter(|entry| !entry.is_empty()) {
            head.extend(b"", &[start.as_bytes(), entry], &mut writer)?;
        }
        writer.flush()?;
        Ok((self.file.metadata()?.len(), head))
    }

    /// Reads the last line, and ends it if its writer did not.
    fn find_head(&self, length: u64, writer: &mut impl Write) -> io::Result<Head> {
        let unfinished = self.line_before(length)?;
        if Seal::of(&unfinished).is_some() {
            return writer.write_all(b"\n").map(|()| Head::of(&unfinished));
        }
        let mut head = match length - unfinished.len() as u64 {
            0 => Head::default(),
            start => Head::of(&self.line_before(start - 1)?),
        };
        if !unfinished.is_empty() {
            head.extend(&unfinished, &[TORN], writer)?;
            let (path, line) = (self.path.display(), head.sequence);
            (self.warn)(format!("{path}: line {line}: torn by an earlier run; it is kept, and logging goes on"));
        }
        Ok(head)
    }

    /// The bytes between `end` and the last line feed before it.
    fn line_before(&self, end: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut reach) = (&self.file, 4096);
        loop {
            let start = end.saturating_sub(reach);
            let mut bytes = vec![0; (end - start) as usize];
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes)?;
            match memchr::memrchr(b'\n', &bytes) {
                Some(feed) => return Ok(bytes.split_off(feed + 1)),
                None if start == 0 => return Ok(bytes),
                None => reach *= 4,
            }
        }
    }
}

/// Whether `path` is an audit log, or empty and so fit to become one.
pub(crate) fn is_log(path: &Path) -> bool {
    path.is_file() && File::open(path).and_then(|file| starts_as_log(&file)).unwrap_or(false)
}

fn starts_as_log(file: &File) -> io::Result<bool> {
    let mut start = Vec::new();
    file.take(START.len() as u64).read_to_end(&mut start)?;
    // A first line that was torn within these bytes goes on with the mark.
    let written = start.split(|&byte| byte == TORN[0]).next().filter(|written| !written.is_empty());
    Ok(could_start_line(written.unwrap_or(&start)))
}

fn open_privately(path: &Path) -> io::Result<File> {
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.read(true).append(true).create(true).open(path)?;

    if !starts_as_log(&file)? {
        return Err(io::Error::other("the file exists and is not an audit log"));
    }

    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        let mode = file.metadata()?.permissions().mode();
        if mode & 0o077 != 0 {
            file.set_permissions(PermissionsExt::from_mode(mode & 0o700))?;
        }
        crate::staged::sync_name(path);
    }
    Ok(file)
}

fn explain(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("cannot write the audit log {}: {error}", path.display()))
}
