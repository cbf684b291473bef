//! Turns a stream of any supported compression and encoding into UTF-8.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::GzDecoder;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Compression {
    None,
    Gzip,
    Zstd,
}

pub struct Source<'s> {
    pub compression: Compression,
    bytes: Box<dyn Read + Send + 's>,
}

impl<'s> Source<'s> {
    /// `-` is stdin.
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == "-" { Self::new(io::stdin()) } else { File::open(path).and_then(Self::new) }
    }

    /// Goes by the first bytes, never by a file name.
    pub fn new(mut raw: impl Read + Send + 's) -> io::Result<Self> {
        let mut magic = Vec::with_capacity(4);
        raw.by_ref().take(4).read_to_end(&mut magic)?;
        let compression = match magic[..] {
            [0x1f, 0x8b, ..] => Compression::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Compression::Zstd,
            _ => Compression::None,
        };
        if let Some(refusal) = refusal(&magic) {
            return Err(io::Error::other(refusal));
        }
        let raw = Cursor::new(magic).chain(raw);
        let plain: Box<dyn Read + Send + 's> = match compression {
            Compression::None => Box::new(raw),
            Compression::Gzip => Box::new(GzipMembers(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, raw))))),
            Compression::Zstd => Box::new(zstd::Decoder::new(raw)?),
        };
        let bytes = Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).build(plain));
        Ok(Self { compression, bytes })
    }
}

/// Its errors are whole sentences for the user.
impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let error = match self.bytes.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => error,
                count => return count,
            };
            return Err(io::Error::other(match self.compression {
                Compression::None => format!("cannot read: {error}"),
                Compression::Gzip => format!("the gzip archive is cut or damaged: {error}"),
                Compression::Zstd => format!("the zstd archive is cut or damaged: {error}"),
            }));
        }
    }
}

/// Like flate2's `MultiGzDecoder`, but passes the zeros with which tapes and block devices pad a member.
struct GzipMembers<R>(Option<GzDecoder<R>>);

impl<R: BufRead> Read for GzipMembers<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let rest = member.get_mut().fill_buf()?;
            match rest.iter().take_while(|&&byte| byte == 0).count() {
                _ if rest.is_empty() => self.0 = None,
                0 => self.0 = self.0.take().map(|member| GzDecoder::new(member.into_inner())),
                zeros => member.get_mut().consume(zeros),
            }
        }
        Ok(0)
    }
}

/// Names what users are likely to bring by mistake, which would otherwise fail line by line.
fn refusal(magic: &[u8]) -> Option<&'static str> {
    match magic {
        [0xff, 0xfe, 0, 0] | [0, 0, 0xfe, 0xff] | [1..0x80, 0, 0, 0] => Some("it is UTF-32; convert it to UTF-8"),
        [1..0x80, 0, 1..0x80, 0] | [0, 1..0x80, 0, 1..0x80] => {
            Some("it is UTF-16 without a byte order mark; convert it to UTF-8")
        }
        b"PK\x03\x04" | b"PAR1" | b"PARE" | b"SQLi" => {
            Some("a ZIP, Parquet or SQLite file is read only from disk, and by a build with that cargo feature")
        }
        b"\xfd7zX" | [b'B', b'Z', b'h', b'1'..=b'9'] => Some("only gzip and zstd are read; decompress it first"),
        _ => None,
    }
}
