//! Writes one input's sanitized data, compressed as the input was.

use std::io::{self, Seek, Write};

use flate2::write::GzEncoder;
use tempfile::SpooledTempFile;

use crate::console::{self, spool};
use crate::staged::Staged;
use unplant_store::input::{Compression, Place, Record};

/// Compression is serial within a file, and gzip's usual level would set the pace of the run.
const GZIP_LEVEL: u32 = 3;

pub(crate) struct Output {
    target: Target,
    encoder: Encoder,
    /// The records are envelopes, a line each, and the input's layout is not kept.
    is_envelope: bool,
    /// The current array has an element in the output.
    has_element: bool,
    /// The last record written is still waiting for its line feed.
    is_line_open: bool,
}

enum Target {
    File(Staged),
    /// Stdout, before the input has shown that it holds conversations.
    Held(SpooledTempFile),
    Stdout,
}

/// Encodes into memory: an encoder that owned the target would write its trailer when dropped,
/// and make a failed output look complete.
enum Encoder {
    Plain(Vec<u8>),
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Output {
    /// Writes to stdout when there is no `file`.
    pub fn new(file: Option<Staged>, compression: Compression, is_envelope: bool) -> io::Result<Self> {
        let encoder = match compression {
            Compression::None => Encoder::Plain(Vec::new()),
            Compression::Gzip => {
                Encoder::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(GZIP_LEVEL))))
            }
            Compression::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Encoder::Zstd(encoder)
            }
        };
        let target = file.map_or_else(|| Target::Held(spool()), Target::File);
        Ok(Self { target, encoder, is_envelope, has_element: false, is_line_open: false })
    }

    pub fn glue(&mut self, glue: &[u8]) -> io::Result<()> {
        if self.is_envelope { Ok(()) } else { self.encode(&[glue]) }
    }

    /// Writes `sanitized` in the place of `record`.
    pub fn keep(&mut self, record: &Record, sanitized: &[u8]) -> io::Result<()> {
        if self.is_envelope {
            return self.encode(&[sanitized, b"\n"]);
        }
        let before: &[u8] =
            if self.has_element { &record.before } else { record.before.strip_prefix(b",").unwrap_or(&record.before) };
        self.has_element = true;
        self.is_line_open = !record.after.contains(&b'\n');
        self.encode(&[before, sanitized, &record.after])
    }

    /// Closes the gap where `record` stood, so that an array stays valid and lines stay apart.
    pub fn leave_out(&mut self, record: &Record) -> io::Result<()> {
        self.has_element &= record.place != Place::FirstElement;
        if self.is_line_open && record.after.contains(&b'\n') {
            self.is_line_open = false;
            return self.glue(&record.after);
        }
        Ok(())
    }

    fn encode(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let encoder: &mut dyn Write = match &mut self.encoder {
            Encoder::Plain(encoder) => encoder,
            Encoder::Gzip(encoder) => encoder,
            Encoder::Zstd(encoder) => encoder,
        };
        parts.iter().try_for_each(|part| encoder.write_all(part))
    }

    /// Hands on what has been encoded. Stdout gets nothing until the input `is_live`.
    pub fn drain(&mut self, is_live: bool) -> io::Result<()> {
        let encoded = match &mut self.encoder {
            Encoder::Plain(encoded) => encoded,
            Encoder::Gzip(encoder) => encoder.get_mut(),
            Encoder::Zstd(encoder) => encoder.get_mut(),
        };
        if let (Target::Held(held), true) = (&mut self.target, is_live) {
            held.rewind()?;
            console::to_stdout(|stdout| io::copy(held, stdout).map(drop));
            self.target = Target::Stdout;
        }
        match &mut self.target {
            Target::File(file) => file.write_all(encoded)?,
            Target::Held(held) => held.write_all(encoded)?,
            Target::Stdout => console::to_stdout(|stdout| stdout.write_all(encoded)),
        }
        encoded.clear();
        Ok(())
    }

    /// Writes the last bytes. After this only `commit` can fail.
    pub fn seal(&mut self) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Plain(_) => {}
            Encoder::Gzip(encoder) => encoder.try_finish()?,
            Encoder::Zstd(encoder) => encoder.do_finish()?,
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
