//! ZIP, CSV, SQLite and Parquet files as records, and back.
//!
//! A container is read once for its records, each with its [`Origin`](crate::origin::Origin). What becomes of them is
//! collected as [`Changes`], which are then applied to a copy. A table's row is an object with a member for each column.

mod changes;
#[cfg(feature = "csv")]
mod csv;
mod feed;
#[cfg(feature = "zip")]
mod page;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "sqlite")]
mod sqlite;
mod table;
#[cfg(feature = "zip")]
mod zip;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use sha2::{Digest, Sha256};

use crate::input::{Frame, Reader, Record, Source, Stop};
use crate::kind::Kind;
pub use changes::Changes;
use feed::{Feed, Outlet};
use unplant_core::format::Hints;

trait Store: Send {
    /// Sends its records, and as glue whatever else a later run has to find unchanged.
    fn read(&mut self, reading: &Reading, feed: &mut Feed) -> Result<()>;

    /// Writes a copy with `changes` to the empty file at `path`. Returns warnings.
    fn write(&mut self, reading: &Reading, changes: &mut Changes, path: &Path) -> Result<Vec<String>>;
}

struct Reading {
    /// Of a record, in bytes.
    limit: usize,
    hints: Hints,
}

pub struct Container {
    store: Arc<Mutex<Box<dyn Store>>>,
    reading: Arc<Reading>,
    /// It is read from a snapshot, so the file may change meanwhile.
    pub is_database: bool,
}

impl Container {
    /// None for anything but a container. A record of more than `limit` bytes comes back with a fault.
    pub fn open(path: &Path, limit: usize, hints: &Hints) -> io::Result<Option<Self>> {
        let kind = Kind::of_file(path);
        let store: Box<dyn Store> = match kind {
            #[cfg(feature = "csv")]
            Kind::Csv(delimiter) => Box::new(csv::Csv { path: path.to_owned(), delimiter }),
            #[cfg(feature = "parquet")]
            Kind::Parquet => Box::new(parquet::Parquet::open(path).map_err(to_io)?),
            #[cfg(feature = "sqlite")]
            Kind::Sqlite => Box::new(sqlite::Sqlite::open(path).map_err(to_io)?),
            #[cfg(feature = "zip")]
            Kind::Zip => Box::new(zip::Zip::open(path, limit).map_err(to_io)?),
            _ => return Ok(None),
        };
        let reading = Arc::new(Reading { limit, hints: hints.clone() });
        Ok(Some(Self { store: Arc::new(Mutex::new(store)), reading, is_database: kind == Kind::Sqlite }))
    }

    pub fn frames(&self) -> io::Result<Frames<'static>> {
        let (store, reading) = (Arc::clone(&self.store), Arc::clone(&self.reading));
        let read = move |feed: &mut Feed| store.lock().unwrap_or_else(PoisonError::into_inner).read(&reading, feed);
        Ok(Frames(Producer::Container(Outlet::of(read)?)))
    }

    /// Once all its frames are read, writes a copy with `changes` to the empty file at `path`. Returns warnings.
    pub fn write(&self, changes: &mut Changes, path: &Path) -> io::Result<Vec<String>> {
        self.store.lock().unwrap_or_else(PoisonError::into_inner).write(&self.reading, changes, path).map_err(to_io)
    }
}

fn to_io(error: anyhow::Error) -> io::Error {
    io::Error::other(format!("{error:#}"))
}

/// Stands for bytes that are not held. As a number, it is neither scanned nor edited.
fn digest(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(*Sha256::digest(bytes).first_chunk().expect("a hash has 32 bytes"))
}

/// The frames of any input.
pub struct Frames<'h>(Producer<'h>);

enum Producer<'h> {
    Stream(Box<Reader<'h>>),
    Container(Outlet),
}

impl<'h> From<Reader<'h>> for Frames<'h> {
    fn from(reader: Reader<'h>) -> Self {
        Self(Producer::Stream(Box::new(reader)))
    }
}

impl<'h> Frames<'h> {
    /// `-` is stdin.
    pub fn open(path: &Path, limit: usize, hints: &'h Hints) -> io::Result<Self> {
        match Container::open(path, limit, hints)? {
            Some(container) => container.frames(),
            None => Ok(Reader::new(Source::open(path)?, limit, hints).into()),
        }
    }

    /// The next frame, or None at the end. Unless it `may_wait`, a stream uses only what it has already read.
    pub fn next(&mut self, may_wait: bool) -> Result<Option<Frame>, Stop> {
        match &mut self.0 {
            Producer::Stream(reader) => reader.next(may_wait),
            Producer::Container(outlet) => outlet.next().map_err(Stop::Fault),
        }
    }

    /// The records alone, for a reader that writes nothing back. An error is the last item worth taking.
    pub fn records(mut self) -> impl Iterator<Item = Result<Record, String>> {
        std::iter::from_fn(move || self.next(true).transpose()).filter_map(|frame| match frame {
            Ok(Frame::Record(record)) => Some(Ok(record)),
            Ok(Frame::Glue(_)) | Err(Stop::Pause) => None,
            Err(Stop::Fault(fault)) => Some(Err(fault)),
        })
    }
}
