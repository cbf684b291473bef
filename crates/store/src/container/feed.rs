//! Brings frames from the thread that reads a container, whose libraries hand out only borrowed cursors.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use anyhow::{Result, anyhow};

use crate::input::Frame;

const BATCH_BYTES: usize = 256 << 10;
/// Recognising a row recurses through nested JSON, and again through JSON in its strings.
const STACK_BYTES: usize = 16 << 20;

type Batch = Result<Vec<Frame>, String>;

pub(super) struct Feed {
    sender: SyncSender<Batch>,
    batch: Vec<Frame>,
    bytes: usize,
}

pub(super) struct Outlet {
    receiver: Receiver<Batch>,
    batch: std::vec::IntoIter<Frame>,
}

impl Feed {
    /// Fails once the outlet is gone, which ends the reading.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        self.bytes += size_of::<Frame>() + frame.size();
        self.batch.push(frame);
        if self.bytes < BATCH_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        self.sender.send(Ok(std::mem::take(&mut self.batch))).map_err(|_| anyhow!("nobody reads on"))
    }
}

impl Outlet {
    pub fn of(read: impl FnOnce(&mut Feed) -> Result<()> + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = sync_channel(1);
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            let mut feed = Feed { sender, batch: Vec::new(), bytes: 0 };
            let end = catch_unwind(AssertUnwindSafe(|| read(&mut feed)));
            let end = end.unwrap_or_else(|_| Err(anyhow!("the file is damaged in a way that stopped its reader")));
            if let Err(error) = feed.flush().and(end) {
                let _ = feed.sender.send(Err(format!("{error:#}")));
            }
        })?;
        Ok(Self { receiver, batch: Vec::new().into_iter() })
    }

    pub fn next(&mut self) -> Result<Option<Frame>, String> {
        while self.batch.len() == 0 {
            let Ok(batch) = self.receiver.recv() else { return Ok(None) };
            self.batch = batch?.into_iter();
        }
        Ok(self.batch.next())
    }
}
