//! Writes one input's sanitized data: a stream as it comes, and a container at its end.

use std::io::{self, Seek, Write};
use std::path::Path;

use tempfile::SpooledTempFile;

use crate::console::{self, print_warning, spool};
use crate::staged::Staged;
use crate::work::Finished;
use unplant_store::container::{Changes, Container};
use unplant_store::input::{Compression, Record};
use unplant_store::output::Writer;

/// How an input holds its records.
pub(crate) enum Form {
    Stream(Compression),
    Container(Container),
}

pub(crate) struct Output {
    target: Target,
    body: Body,
}

enum Target {
    File(Staged),
    /// Stdout, before the input has shown that it holds conversations.
    Held(SpooledTempFile),
    Stdout,
}

enum Body {
    /// In the input's layout.
    Records(Writer),
    /// A line each.
    Envelopes(Writer),
    Container(Container, Changes),
}

impl Output {
    /// Writes to stdout when there is no `file`.
    pub fn new(file: Option<Staged>, form: Form, is_envelope: bool) -> io::Result<Self> {
        let body = match (form, is_envelope) {
            (Form::Stream(compression), false) => Body::Records(Writer::new(compression)?),
            (Form::Stream(compression), true) => Body::Envelopes(Writer::new(compression)?),
            (Form::Container(container), false) => Body::Container(container, Changes::default()),
            (Form::Container(_), true) => {
                return Err(io::Error::other("a container gives one of its own kind, which cannot hold --envelope"));
            }
        };
        Ok(Self { target: file.map_or_else(|| Target::Held(spool()), Target::File), body })
    }

    pub fn glue(&mut self, glue: &[u8]) -> io::Result<()> {
        if let Body::Records(writer) = &mut self.body { writer.write(&[glue]) } else { Ok(()) }
    }

    pub fn keep(&mut self, finished: &Finished) -> io::Result<()> {
        match &mut self.body {
            Body::Records(writer) => writer.keep(&finished.record, finished.sanitized()),
            Body::Envelopes(writer) => writer.write(&[finished.sanitized(), b"\n"]),
            Body::Container(_, changes) => {
                finished.record.origin.iter().try_for_each(|origin| changes.add(origin, &finished.changes))
            }
        }
    }

    pub fn leave_out(&mut self, record: &Record) -> io::Result<()> {
        match &mut self.body {
            Body::Records(writer) => writer.leave_out(record)?,
            Body::Envelopes(_) => {}
            Body::Container(_, changes) => record.origin.iter().for_each(|origin| changes.leave_out(origin)),
        }
        Ok(())
    }

    /// Hands on what has been encoded. Stdout gets nothing until the input `is_live`.
    pub fn drain(&mut self, is_live: bool) -> io::Result<()> {
        let (Body::Records(writer) | Body::Envelopes(writer)) = &mut self.body else { return Ok(()) };
        if let (Target::Held(held), true) = (&mut self.target, is_live) {
            held.rewind()?;
            console::to_stdout(|stdout| io::copy(held, stdout).map(drop));
            self.target = Target::Stdout;
        }
        match &mut self.target {
            Target::File(file) => writer.drain(file)?,
            Target::Held(held) => writer.drain(held)?,
            Target::Stdout => console::to_stdout(|stdout| writer.drain(stdout)),
        }
        Ok(())
    }

    /// Writes the last bytes. After this only `commit` can fail.
    pub fn seal(&mut self) -> io::Result<()> {
        match (&mut self.body, &mut self.target) {
            (Body::Records(writer) | Body::Envelopes(writer), _) => writer.finish()?,
            (Body::Container(container, changes), Target::File(file)) => file.fill(|temporary, target| {
                if container.is_database && has_log(target) {
                    return Err(io::Error::other("its write-ahead log would be applied to the new file; remove both"));
                }
                let warnings = container.write(changes, temporary)?;
                warnings.iter().for_each(|warning| print_warning(format!("{}: {warning}", target.display())));
                Ok(())
            })?,
            (Body::Container(..), _) => unreachable!("stdin is no container"),
        }
        self.drain(true)?;
        match &mut self.target {
            Target::File(file) => file.flush(),
            _ => Ok(()),
        }
    }

    pub fn commit(self, mode: Option<u32>) -> io::Result<()> {
        match self.target {
            Target::File(file) => file.commit(mode),
            _ => Ok(()),
        }
    }
}

fn has_log(database: &Path) -> bool {
    let mut log = database.as_os_str().to_owned();
    log.push("-wal");
    Path::new(&log).metadata().is_ok_and(|file| file.len() > 0)
}
