//! Kernels that lease slots.

use core::hint::black_box;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::pool::{Lease, Pool, Rollback};
use perennial_kernels::{Kernel, export_kernel};

use crate::mix::mix;
use crate::searches::{Mixed, Store};

/// `WORDS` words, of which a holder changes one. Each starts as its own index, and word 0 says
/// which has changed.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Sheet<const WORDS: usize>(pub [u64; WORDS]);

impl<const WORDS: usize> Sheet<WORDS> {
    pub fn clean() -> Self {
        Self(core::array::from_fn(|index| index as u64))
    }

    /// The word that `key` chooses.
    #[inline(always)]
    fn word(key: u64) -> usize {
        1 + (key >> 32) as u32 as usize % (WORDS - 1)
    }

    #[inline(always)]
    fn stamp(&mut self, index: usize, stamp: u64) {
        self.0[0] = index as u64;
        // SAFETY: a reference is valid to write. The compiler would drop a plain write, since the
        // rollback overwrites it.
        unsafe { core::ptr::write_volatile(&mut self.0[index], stamp) };
    }
}

impl<const WORDS: usize> Rollback for Sheet<WORDS> {
    type Mark = ();

    fn mark(&self) {}

    #[inline(always)]
    fn rollback(&mut self, (): ()) {
        let index = self.0[0];
        (self.0[index as usize], self.0[0]) = (index, 0);
    }
}

/// Each thread leases a slot `rounds` times, and stamps it as its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Stamp {
    pub rounds: u64,
}

impl Stamp {
    /// The counts of leases, dirty slots and double owners. Each slot's holders follow.
    pub const COUNTS: usize = 3;
}

impl Kernel for Stamp {
    type Arguments<'a> = (Pool<'a, Sheet<8>>, Global<'a, u64>);
    type Shared = ();

    fn run(&self, (pool, counts): Self::Arguments<'_>, _: (), thread: Thread) {
        let (mut dirty, mut doubles) = (0, 0);
        for round in 0..self.rounds {
            let (mut sheet, owner) = (pool.lease(), !thread.index());
            let holders = Self::COUNTS + Lease::slot(&sheet) as usize;
            let index = Sheet::<8>::word(mix(mix(owner, round), 0));
            let clean = sheet.0 == Sheet::clean().0;
            sheet.stamp(index, owner);
            let others = counts.fetch_add(holders, 1);
            let kept = black_box(&sheet.0)[index] == owner;
            let holding = counts.fetch_add(holders, u64::MAX);
            dirty += u64::from(!clean);
            doubles += u64::from(others != 0 || holding != 1 || !kept);
        }
        for (index, &count) in [self.rounds, dirty, doubles].iter().enumerate() {
            counts.fetch_add(index, count);
        }
    }
}

export_kernel!(stamp: Stamp);

/// The benchmark's kernel: each thread leases 80 kB, writes a word of it as the baseline does, and
/// returns it, `rounds` times. It counts the slots that had been rolled back.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Touch {
    pub rounds: u64,
}

impl Kernel for Touch {
    type Arguments<'a> = (Pool<'a, Sheet<10_000>>, Global<'a, u64>);
    type Shared = ();

    fn run(&self, (pool, count): Self::Arguments<'_>, _: (), thread: Thread) {
        let mut cleans = 0;
        for round in 0..self.rounds {
            let mut sheet = pool.lease();
            cleans += u64::from(sheet.0[0] == 0);
            sheet.stamp(Sheet::<10_000>::word(mix(thread.index(), round)), round);
        }
        count.fetch_add(0, cleans);
    }
}

export_kernel!(touch: Touch);

/// Each thread makes changes under nested marks, and writes how many rollbacks overflowed. It
/// panics if a state is not what it should be.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Nest;

fn digest(arrays: &Mixed) -> u64 {
    (0..3 * crate::searches::LEN as u64).fold(0, |digest, key| mix(digest, arrays.read(key)))
}

impl Kernel for Nest {
    /// The last is the digest of the template.
    type Arguments<'a> = ((Pool<'a, Mixed>, Global<'a, u8>), &'a [u64]);
    type Shared = ();

    fn run(&self, ((pool, overflows), template): Self::Arguments<'_>, _: (), thread: Thread) {
        let (mut arrays, mut state) = (pool.lease(), mix(thread.index(), 1));
        assert!(digest(&arrays) == template[0], "a slot was dirty");
        let mut change = |arrays: &mut Mixed| {
            let before = (arrays.mark(), digest(arrays));
            for _ in 0..4 {
                state = mix(state, 1);
                arrays.write(state >> 40, state);
            }
            before
        };
        let nested = [change(&mut arrays), change(&mut arrays), change(&mut arrays)];
        let mut overflowed = 0;
        for &(mark, before) in nested[1..].iter().rev() {
            let kept = arrays.rollback(mark).is_ok();
            assert!(
                digest(&arrays) == if kept { before } else { template[0] },
                "a rollback failed"
            );
            overflowed += u8::from(!kept);
        }
        // SAFETY: no other thread has this index.
        unsafe { overflows.write(thread.index() as usize, overflowed) };
    }
}

export_kernel!(nest: Nest);

/// Each thread keeps a slot for ever if it can get one, and counts that in its slot's item. With
/// `insists` it waits for one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Hoard {
    pub insists: u64,
}

impl Kernel for Hoard {
    type Arguments<'a> = (Pool<'a, Sheet<8>>, Global<'a, u64>);
    type Shared = ();

    fn run(&self, (pool, holders): Self::Arguments<'_>, _: (), _: Thread) {
        if let Some(sheet) = if self.insists == 0 { pool.try_lease() } else { Some(pool.lease()) } {
            holders.fetch_add(Lease::slot(&sheet) as usize, 1);
            core::mem::forget(sheet);
        }
    }
}

export_kernel!(hoard: Hoard);
