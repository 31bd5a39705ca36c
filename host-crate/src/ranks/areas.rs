//! Pinned memory that two ranks of one node share, so that no CPU copies what their devices exchange.
//!
//! The sender makes a file in memory and names it to the receiver. If that can open it, they are on one node. The
//! name is removed as soon as the receiver has answered.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use memmap2::MmapRaw;
use tempfile::NamedTempFile;

use super::Ranks;
use crate::Result;
use crate::memory::Memory;

const FOLDER: &str = "/dev/shm";
const PREFIX: &str = "perennial-";
/// The random letters and digits after that.
const LETTERS: usize = 22;
const NAME_BYTES: usize = PREFIX.len() + LETTERS;
/// More than this goes as messages, which need room for only two pieces.
const MOST_BYTES: usize = 64 << 20;

struct Area {
    memory: Arc<dyn Memory>,
    map: MmapRaw,
}

impl Area {
    fn of(file: &File, memory: &Arc<dyn Memory>, bytes: usize) -> Option<Self> {
        let map = MmapRaw::map_raw(file).ok().filter(|map| map.len() == bytes)?;
        // SAFETY: the mapping is new, and outlives its pinning.
        unsafe { memory.pin(map.as_ptr() as u64, bytes).ok()? };
        Some(Self { memory: Arc::clone(memory), map })
    }

    fn create(memory: &Arc<dyn Memory>, bytes: usize) -> Option<(Self, NamedTempFile)> {
        let mut file =
            tempfile::Builder::new().prefix(PREFIX).rand_bytes(LETTERS).tempfile_in(FOLDER).ok()?;
        // A full folder then fails here, and not with a signal when a page is first used.
        io::copy(&mut io::repeat(0).take(bytes as u64), &mut file).ok()?;
        Some((Self::of(file.as_file(), memory, bytes)?, file))
    }

    fn open(name: &[u8], memory: &Arc<dyn Memory>, bytes: usize) -> Option<Self> {
        let path = Path::new(FOLDER).join(str::from_utf8(name).ok()?);
        Self::of(&File::options().read(true).write(true).open(path).ok()?, memory, bytes)
    }
}

impl Drop for Area {
    fn drop(&mut self) {
        // SAFETY: `of` pinned it, and those who copy wait for their copies.
        unsafe { self.memory.unpin(self.map.as_ptr() as u64) };
    }
}

/// For what this rank sends and for what it receives, by the other rank: the bytes that they last tried to share,
/// and the area if they could.
#[derive(Default)]
pub struct Areas([BTreeMap<usize, (usize, Option<Area>)>; 2]);

impl Areas {
    /// Tries to have an area for each rank and count of bytes that this one is to send, and to receive. Those ranks
    /// make the same call.
    pub fn agree(
        &mut self,
        ranks: Ranks,
        memory: &Arc<dyn Memory>,
        mut wanted: [Vec<(usize, usize)>; 2],
    ) -> Result<()> {
        for (wanted, tried) in wanted.iter_mut().zip(&self.0) {
            let most = |peer: usize| tried.get(&peer).map_or(0, |&(bytes, _)| bytes);
            wanted.retain(|(peer, bytes)| (most(*peer) + 1..=MOST_BYTES).contains(bytes));
        }
        let ([targets, sources], [sent, received]) = (wanted, &mut self.0);
        let made = Vec::from_iter(targets.iter().map(|&(_, bytes)| Area::create(memory, bytes)));
        let names = targets.iter().zip(&made).map(|(&(peer, _), made)| {
            let name = made.as_ref().and_then(|(_, file)| file.path().file_name());
            (peer, name.map_or(&[0; NAME_BYTES][..], |name| name.as_encoded_bytes()))
        });
        let mut answers = Vec::<(usize, &[u8])>::new();
        ranks.exchange(&Vec::from_iter(names), || {
            sources.into_iter().try_for_each(|(peer, bytes)| {
                let mut name = [0; NAME_BYTES];
                ranks.receive(peer, &mut name)?;
                let area = Area::open(&name, memory, bytes);
                answers.push((peer, if area.is_some() { &[1] } else { &[0] }));
                received.insert(peer, (bytes, area));
                Ok(())
            })
        })?;
        ranks.exchange(&answers, || {
            targets.into_iter().zip(made).try_for_each(|((peer, bytes), made)| {
                let mut answer = [0];
                ranks.receive(peer, &mut answer)?;
                sent.insert(peer, (bytes, made.filter(|_| answer == [1]).map(|(area, _)| area)));
                Ok(())
            })
        })
    }

    /// The address of that for so many `bytes` to a rank, on `side` 0, or from it.
    pub fn address(&self, side: usize, peer: usize, bytes: usize) -> Option<u64> {
        let area = self.0[side].get(&peer)?.1.as_ref()?;
        (bytes <= area.map.len()).then(|| area.map.as_ptr() as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Device;

    #[test]
    fn ranks_of_one_node_share_what_is_not_too_large() {
        let outcomes = Ranks::on_threads(2, |ranks| {
            let (memory, mut areas, other) =
                (Device::cpu().memory, Areas::default(), 1 - ranks.rank());
            let mut agree = |bytes| {
                areas.agree(ranks, &memory, [vec![(other, bytes)], vec![(other, bytes)]]).unwrap();
                [0, 1].map(|side| areas.address(side, other, bytes))
            };
            let (small, large) = (agree(8), agree(5000));
            assert!(small[0].is_some() && agree(MOST_BYTES + 1) == [None; 2] && agree(8) == large);
            let [sent, received] = large.map(|address| (address.unwrap() + 4999) as *mut u8);
            // SAFETY: each rank writes within its own area, and the other reads after their meeting.
            unsafe {
                sent.write(ranks.rank() as u8 + 7);
                ranks.any(false).map(|_| received.read())
            }
        });
        assert_eq!(Vec::from_iter(outcomes.into_iter().map(Result::unwrap)), [8, 7]);
    }
}
