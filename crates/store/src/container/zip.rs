//! ZIP archives. JSON and CSV members and an export's page are streamed, and the others are copied and named.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use zip::result::ZipError;
use zip::{ZipArchive, ZipWriter};

use super::csv::{self, Reopen};
use super::feed::Feed;
use super::page::{self, Page};
use super::{Changes, Reading, Store, digest};
use crate::input::{Frame, Reader, Record, Source, Stop};
use crate::kind::{Kind, REPORT_SUFFIX, plain_name};
use crate::origin::{Change, Origin, Part};
use crate::output::Writer;
use unplant_core::schema::{Uninspected, evidence};

/// Deflate stops at about 1030 to 1, and histories stay under 100.
const MAX_RATIO: u64 = 500;
const DAMAGED: &str = "the ZIP archive is cut or damaged";

type Archive = ZipArchive<BufReader<File>>;

pub(super) struct Zip {
    archive: Archive,
    /// The name of each member, and how it is read.
    members: Vec<(String, Option<Content>)>,
}

#[derive(Clone, Copy)]
enum Content {
    Json,
    /// With its usual delimiter.
    Csv(u8),
    Page,
}

struct Member<'a>(&'a mut Archive, usize);

impl Reopen for Member<'_> {
    fn open(&mut self) -> Result<Source<'_>> {
        Ok(Source::new(self.0.by_index(self.1)?)?)
    }
}

impl Member<'_> {
    fn page(&mut self) -> Result<Page<impl Read + Send>> {
        Page::open(self.0.by_index(self.1)?)?.context("it changed while it was read")
    }
}

fn about(name: &str) -> String {
    format!("member {}", evidence(name))
}

/// Whether unpacking it would write outside the folder, or cut its name short.
fn is_odd(name: &str) -> bool {
    matches!(name.as_bytes(), [b'/' | b'\\', ..] | [_, b':', b'/' | b'\\', ..])
        || name.contains('\0')
        || name.split(['/', '\\']).any(|step| step == "..")
}

fn content_of(name: &str) -> Option<Content> {
    // macOS keeps a file's attributes under its name.
    let is_attributes = name.starts_with("__MACOSX/") && name.contains("/._");
    let is_other = is_attributes || plain_name(name.as_ref()).ends_with(REPORT_SUFFIX);
    match Kind::of_name(name.as_ref()) {
        _ if is_other => None,
        Some(Kind::Json) => Some(Content::Json),
        Some(Kind::Csv(usual)) => Some(Content::Csv(usual)),
        _ => (name.rsplit('/').next() == Some(page::NAME)).then_some(Content::Page),
    }
}

impl Zip {
    pub fn open(path: &Path, limit: usize) -> Result<Self> {
        let file = File::open(path)?;
        let allowed = file.metadata()?.len().saturating_mul(MAX_RATIO).max(limit as u64);
        let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
        ensure!(!archive.has_duplicate_names(), "two members have one name, and programs disagree on which counts");
        ensure!(!archive.has_overlapping_files().map_err(damaged)?, "its members overlap, as those of a ZIP bomb do");
        let (mut members, mut size) = (Vec::new(), 0u64);
        for index in 0..archive.len() {
            let entry = archive.by_index_data(index).map_err(damaged)?;
            let name = entry.name().map_err(damaged)?.into_owned();
            ensure!(!entry.encrypted(), "{} is encrypted; pack it again without a password", about(&name));
            ensure!(!is_odd(&name), "{} has a name that leads out of the archive", about(&name));
            // The library holds each member to the size that it declares.
            size = size.saturating_add(entry.size());
            let content = content_of(&name).filter(|_| entry.is_file());
            members.push((name, content));
        }
        ensure!(
            size <= allowed,
            "it unpacks to {size} bytes, more than {MAX_RATIO} times its size, as a ZIP bomb does; \
             --max-record-bytes {size} allows that"
        );
        let mut zip = Self { archive, members };
        (0..zip.members.len()).try_for_each(|index| zip.test(index).with_context(|| about(&zip.members[index].0)))?;
        Ok(zip)
    }

    /// Damage is best named before it shows as broken JSON, and a member that is only copied would never show it.
    fn test(&mut self, index: usize) -> Result<()> {
        match self.archive.by_index(index) {
            Ok(mut member) => {
                let content = &mut self.members[index].1;
                if matches!(content, Some(Content::Page)) && Page::open(&mut member).context(DAMAGED)?.is_none() {
                    *content = None;
                }
                io::copy(&mut member, &mut io::sink()).map(drop).context(DAMAGED)
            }
            Err(ZipError::CompressionMethodNotSupported(_)) if self.members[index].1.is_none() => Ok(()),
            Err(ZipError::CompressionMethodNotSupported(method)) => {
                bail!("compression method {method} is not read; pack it again with deflate")
            }
            Err(error) => Err(damaged(error)),
        }
    }

    fn read_member(&mut self, index: usize, content: Content, reading: &Reading, feed: &mut Feed) -> Result<()> {
        let part = Arc::new(Part { index, member: Some(self.members[index].0.clone()), ..Part::default() });
        let mut member = Member(&mut self.archive, index);
        let read_json = |source: Source<'_>, feed: &mut Feed| {
            each_frame(source, reading, |number, mut frame| {
                if let Frame::Record(record) = &mut frame {
                    let origin = Origin { part: Arc::clone(&part), rows: vec![number], ..Origin::default() };
                    record.origin = Some(Box::new(origin));
                }
                feed.send(frame)
            })
        };
        match content {
            Content::Json => read_json(member.open()?, feed),
            Content::Csv(usual) => csv::read(&mut member, usual, &part, reading, feed),
            Content::Page => {
                let (mut page, mut tail) = (member.page()?, Vec::new());
                feed.send(Frame::Glue(page.head.clone()))?;
                read_json(Source::new(&mut page)?, feed)?;
                page.tail().take(reading.limit as u64).read_to_end(&mut tail)?;
                feed.send(Frame::Glue(tail))
            }
        }
    }

    /// One record stands for all members that are copied unread, so that a receipt covers them.
    fn unread(&self) -> Result<Option<Record>> {
        let (mut listing, mut unread) = (String::new(), Vec::new());
        for (index, (name, _)) in self.members.iter().enumerate().filter(|(_, member)| member.1.is_none()) {
            let entry = self.archive.by_index_data(index)?;
            if !entry.is_dir() || entry.size() > 0 {
                listing += &format!("{name}\0{} {}\0", entry.size(), entry.crc32());
                let mut content = Uninspected::new("member", String::new());
                content.location.member = Some(name.clone());
                unread.push(content);
            }
        }
        let mut record = Record::default();
        record.bytes = format!("{{\"unread_members\":{}}}", digest(listing.as_bytes())).into_bytes();
        record.origin = Some(Box::new(Origin { unread, ..Origin::default() }));
        Ok((!listing.is_empty()).then_some(record))
    }
}

fn damaged(error: ZipError) -> anyhow::Error {
    anyhow!("{DAMAGED}: {error}")
}

/// Gives `take` each frame, and how many records came before it.
fn each_frame(source: Source<'_>, reading: &Reading, mut take: impl FnMut(i64, Frame) -> Result<()>) -> Result<()> {
    let (mut reader, mut count) = (Reader::new(source, reading.limit, &reading.hints), 0);
    loop {
        match reader.next(true) {
            Ok(Some(frame)) => {
                let number = count;
                count += i64::from(matches!(frame, Frame::Record(_)));
                take(number, frame)?;
            }
            Ok(None) => return Ok(()),
            Err(Stop::Fault(fault)) => bail!(fault),
            Err(Stop::Pause) => {}
        }
    }
}

fn write_json(
    source: Source<'_>,
    (part, changes): (usize, &mut Changes),
    reading: &Reading,
    target: &mut dyn Write,
) -> Result<()> {
    let mut writer = Writer::new(source.compression)?;
    each_frame(source, reading, |number, frame| {
        match frame {
            Frame::Glue(glue) => writer.write(&[&glue])?,
            Frame::Record(record) => match changes.get(part, number)? {
                None => writer.keep(&record, &record.bytes)?,
                Some(Change::Edited(text)) => writer.keep(&record, text.as_bytes())?,
                Some(Change::Removed) => writer.leave_out(&record)?,
            },
        }
        Ok(writer.drain(target)?)
    })?;
    writer.finish()?;
    Ok(writer.drain(target)?)
}

impl Store for Zip {
    fn read(&mut self, reading: &Reading, feed: &mut Feed) -> Result<()> {
        let names: Vec<&str> = self.members.iter().map(|member| member.0.as_str()).collect();
        feed.send(Frame::Glue([names.join("\0").as_bytes(), self.archive.comment()].concat()))?;
        for index in 0..self.members.len() {
            if let Some(content) = self.members[index].1 {
                self.read_member(index, content, reading, feed).with_context(|| about(&self.members[index].0))?;
            }
        }
        // An archive of which nothing was scanned must not pass for clean.
        let is_read = self.members.iter().any(|member| member.1.is_some());
        self.unread()?.filter(|_| is_read).map_or(Ok(()), |record| feed.send(Frame::Record(record)))
    }

    fn write(&mut self, reading: &Reading, changes: &mut Changes, path: &Path) -> Result<Vec<String>> {
        let mut copy = ZipWriter::new(BufWriter::new(File::create(path)?));
        copy.set_raw_comment(self.archive.comment().into())?;
        for (index, (_, content)) in self.members.iter().enumerate() {
            let old = self.archive.by_index_raw(index)?;
            if !changes.touch(index) {
                copy.raw_copy_file(old)?;
                continue;
            }
            // Placeholders may take it past 4 GiB.
            let options = old.options().large_file(old.size() > 1 << 30).into_full_options();
            copy.start_file_with_options(options.with_file_comment(old.comment()).name(old.name_raw()))?;
            drop(old);
            let (mut member, mut target) = (Member(&mut self.archive, index), BufWriter::new(&mut copy));
            match *content {
                Some(Content::Csv(usual)) => csv::write(&mut member, usual, (index, changes), reading, &mut target)?,
                Some(Content::Page) => {
                    let mut page = member.page()?;
                    target.write_all(&page.head)?;
                    write_json(Source::new(&mut page)?, (index, changes), reading, &mut target)?;
                    io::copy(&mut page.tail(), &mut target)?;
                }
                _ => write_json(member.open()?, (index, changes), reading, &mut target)?,
            }
            target.into_inner().map_err(io::IntoInnerError::into_error)?;
        }
        copy.finish()?.flush()?;
        Ok(Vec::new())
    }
}
