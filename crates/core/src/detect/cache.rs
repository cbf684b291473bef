//! What each text showed when it was last read, so that a growing history, a rescan and repeated boilerplate cost
//! only what is new in them.

use std::hash::{BuildHasher, Hash, RandomState};
use std::mem;
use std::sync::{Arc, Mutex};

use rustc_hash::FxHashMap;

use super::subject::{Hit, Hits};

/// Threads seldom want the same one of these at once.
const SHARDS: usize = 32;
pub const DEFAULT_BYTES: usize = 16 << 20;
/// A key, a pointer, and the room that a table keeps free.
const ENTRY_BYTES: usize = 48;

pub struct Cache {
    /// A key that no writer can know, so no text can be made to pass for another.
    hasher: RandomState,
    shards: [Mutex<Shard>; SHARDS],
    generation_bytes: usize,
}

/// When the young generation is full, the old one is dropped. What is used again moves to the young one.
#[derive(Default)]
struct Shard {
    young: FxHashMap<u64, Option<Arc<Hits>>>,
    old: FxHashMap<u64, Option<Arc<Hits>>>,
    young_bytes: usize,
}

impl Cache {
    pub fn new(bytes: usize) -> Self {
        Self { hasher: RandomState::new(), shards: Default::default(), generation_bytes: bytes / SHARDS / 2 }
    }

    /// What `scan` finds in `subject`, which must be all that it depends on; none for a quiet text.
    pub(super) fn hits(&self, subject: impl Hash, scan: impl FnOnce() -> Hits) -> Option<Arc<Hits>> {
        let key = self.hasher.hash_one(subject);
        // Never waits for a lock, which a fork may have copied while it was held.
        let shard = || self.shards[key as usize % SHARDS].try_lock().ok();
        if let Some(known) = shard().and_then(|shard| shard.young.get(&key).cloned()) {
            return known;
        }
        let remembered = shard().and_then(|mut shard| shard.old.remove(&key));
        let hits = remembered.unwrap_or_else(|| {
            Some(scan()).filter(|hits| !hits.found.is_empty() || !hits.weak.is_empty()).map(Arc::new)
        });
        let bytes = ENTRY_BYTES + hits.as_deref().map_or(0, size);
        if let Some(mut shard) = shard().filter(|_| bytes <= self.generation_bytes) {
            if shard.young_bytes + bytes > self.generation_bytes {
                (shard.old, shard.young_bytes) = (mem::take(&mut shard.young), 0);
            }
            shard.young_bytes += bytes;
            shard.young.insert(key, hits.clone());
        }
        hits
    }
}

fn size(hits: &Hits) -> usize {
    let revealed: usize = hits.found.iter().filter_map(|hit| hit.revealed.as_ref()).map(String::capacity).sum();
    size_of::<Hits>() + hits.found.capacity() * size_of::<Hit>() + size_of_val(&hits.weak[..]) + revealed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_is_in_use_and_no_more_than_its_bound() {
        let (cache, mut scans) = (Cache::new(SHARDS * 2 * ENTRY_BYTES * 10), 0);
        for other in 1..10_000 {
            cache.hits(0, || {
                scans += 1;
                Hits::default()
            });
            cache.hits(other, Hits::default);
        }
        assert_eq!(scans, 1);
        let shards = cache.shards.iter().map(|shard| shard.lock().unwrap());
        assert!(shards.map(|shard| shard.young.len() + shard.old.len()).all(|entries| entries <= 20));
    }
}
