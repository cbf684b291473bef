//! Records to bytes: writes frames back in their layout, compressed as the input was.

use std::io::{self, Write};

use flate2::write::GzEncoder;

use crate::input::{Compression, Place, Record};

/// Compression is serial within a file, and gzip's usual level would set the pace of the run.
const GZIP_LEVEL: u32 = 3;

pub struct Writer {
    encoder: Encoder,
    /// The current array has an element in the output.
    has_element: bool,
    /// The last record written is still waiting for its line feed.
    is_line_open: bool,
}

/// Encodes into memory: an encoder that owned the target would write its trailer when dropped,
/// and make a failed output look complete.
enum Encoder {
    Plain(Vec<u8>),
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Zstd(zstd::Encoder<'static, Vec<u8>>),
}

impl Writer {
    pub fn new(compression: Compression) -> io::Result<Self> {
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
        Ok(Self { encoder, has_element: false, is_line_open: false })
    }

    /// Writes `sanitized` in the place of `record`.
    pub fn keep(&mut self, record: &Record, sanitized: &[u8]) -> io::Result<()> {
        let before: &[u8] =
            if self.has_element { &record.before } else { record.before.strip_prefix(b",").unwrap_or(&record.before) };
        self.has_element = true;
        self.is_line_open = !record.after.contains(&b'\n');
        self.write(&[before, sanitized, &record.after])
    }

    /// Closes the gap where `record` stood, so that an array stays valid and lines stay apart.
    pub fn leave_out(&mut self, record: &Record) -> io::Result<()> {
        self.has_element &= record.place != Place::FirstElement;
        if self.is_line_open && record.after.contains(&b'\n') {
            self.is_line_open = false;
            return self.write(&[&record.after]);
        }
        Ok(())
    }

    pub fn write(&mut self, parts: &[&[u8]]) -> io::Result<()> {
        let encoder: &mut dyn Write = match &mut self.encoder {
            Encoder::Plain(encoder) => encoder,
            Encoder::Gzip(encoder) => encoder,
            Encoder::Zstd(encoder) => encoder,
        };
        parts.iter().try_for_each(|part| encoder.write_all(part))
    }

    /// Encodes the last bytes.
    pub fn finish(&mut self) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Plain(_) => Ok(()),
            Encoder::Gzip(encoder) => encoder.try_finish(),
            Encoder::Zstd(encoder) => encoder.do_finish(),
        }
    }

    /// Hands on what has been encoded.
    pub fn drain(&mut self, target: &mut dyn Write) -> io::Result<()> {
        let encoded = match &mut self.encoder {
            Encoder::Plain(encoded) => encoded,
            Encoder::Gzip(encoder) => encoder.get_mut(),
            Encoder::Zstd(encoder) => encoder.get_mut(),
        };
        target.write_all(encoded)?;
        encoded.clear();
        Ok(())
    }
}
