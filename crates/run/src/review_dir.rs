//! Sets records aside in the review folder.
//!
//! Each gets a file of its own, named after its content and origin. So no run overwrites what an
//! earlier one left, and a reviewer can deal with the files one at a time.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::{Content, Staged};
use unplant_store::input::{Place, Record};
use unplant_store::walk;

const STEM_CHARS: usize = 40;

/// A record as it was read, and the lines of its report.
pub(crate) struct Diversion {
    pub path: PathBuf,
    pub record: Vec<u8>,
    pub report: Vec<u8>,
}

/// Where `record` goes, such as `review/chats-17-9f2c41d07be3a655.json` for line 17 of `chats.jsonl`.
pub(crate) fn path_for(folder: &Path, source: &str, record: &Record) -> PathBuf {
    let name = Path::new(source).file_prefix().filter(|name| *name != "-");
    let name = name.map_or("stdin".into(), |name| name.to_string_lossy());
    let stem: String =
        name.chars().take(STEM_CHARS).map(|kept| if kept.is_alphanumeric() { kept } else { '_' }).collect();
    let within = record.origin.as_ref().map(|origin| origin.locate("").to_string()).unwrap_or_default();
    let origin = Sha256::new_with_prefix(format!("{source}\0{within}{}\0", record.start.offset));
    let hash = hex::encode(&origin.chain_update(&record.bytes).finalize()[..8]);
    let extension = if record.place == Place::Sequence { "jsonl" } else { "json" };
    folder.join(format!("{stem}-{}-{hash}.{extension}", record.start.line))
}

impl Diversion {
    /// The report appears last.
    pub fn commit(mut self, mode: Option<u32>, folder_mode: u32) -> io::Result<()> {
        self.record.push(b'\n');
        let report_path = self.path.with_file_name(walk::report_name(self.path.file_name().unwrap_or_default()));
        for (path, content, bytes) in
            [(self.path, Content::Diverted, self.record), (report_path, Content::Report, self.report)]
        {
            let mut file = Staged::new(path, content).in_folders(&[folder_mode]);
            file.write_all(&bytes)?;
            file.commit(mode)?;
        }
        Ok(())
    }
}
