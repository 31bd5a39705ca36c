//! Pair searches in which any change that is lost or left behind shows in the scores.

use bytemuck::{Pod, Zeroable};
use perennial_kernels::pool::{Array, Arrays, Rollback};
use perennial_kernels::{PairSearch, Table, Tables, export_search};

use crate::mix::{SALT, mix};

/// Three arrays, whose words are 1, 2 and 4 bytes wide.
pub type Mixed = Arrays<(u8, [u16; 3], u64)>;
/// The length of each.
pub const LEN: usize = 23;

/// Words that a model reads and writes, so that a test can run it on a plain copy too.
pub trait Store {
    fn read(&self, key: u64) -> u64;
    fn write(&mut self, key: u64, value: u64);
}

impl Store for Mixed {
    fn read(&self, key: u64) -> u64 {
        let index = (key / 3) as usize % LEN;
        match key % 3 {
            0 => self.get(Array::<0>, index).into(),
            1 => {
                self.get(Array::<1>, index).iter().fold(0, |sum, &half| sum << 16 | u64::from(half))
            }
            _ => self.get(Array::<2>, index),
        }
    }

    fn write(&mut self, key: u64, value: u64) {
        let index = (key / 3) as usize % LEN;
        self.prefetch(Array::<1>, key as usize % (2 * LEN));
        match key % 3 {
            0 => self.set(Array::<0>, index, value as u8),
            1 => self.set(
                Array::<1>,
                index,
                [(value >> 32) as u16, (value >> 16) as u16, value as u16],
            ),
            _ => self.set(Array::<2>, index, value),
        }
    }
}

/// `WORDS` words, with a journal of its own.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Journalled<const WORDS: usize>(pub [u64; WORDS]);

impl<const WORDS: usize> Journalled<WORDS> {
    /// The journal's length comes first, then its (place, old value) entries, then the data.
    const DATA: usize = 1 + 2 * 64;
    /// A value that the rollback wrongly leaves in place.
    pub const STICKY: u64 = u64::MAX;

    fn place(key: u64) -> usize {
        Self::DATA + key as usize % (WORDS - Self::DATA)
    }
}

impl<const WORDS: usize> Store for Journalled<WORDS> {
    fn read(&self, key: u64) -> u64 {
        self.0[Self::place(key)]
    }

    fn write(&mut self, key: u64, value: u64) {
        let (entry, place) = (1 + 2 * self.0[0] as usize, Self::place(key));
        (self.0[entry], self.0[entry + 1]) = (place as u64, self.0[place]);
        (self.0[0], self.0[place]) = (self.0[0] + 1, value);
    }
}

impl<const WORDS: usize> Rollback for Journalled<WORDS> {
    type Mark = u64;

    fn mark(&self) -> u64 {
        self.0[0]
    }

    fn rollback(&mut self, mark: u64) {
        while self.0[0] > mark {
            self.0[0] -= 1;
            let entry = 1 + 2 * self.0[0] as usize;
            let (place, old) = (self.0[entry] as usize, self.0[entry + 1]);
            if self.0[place] != Self::STICKY {
                self.0[place] = old;
            }
        }
    }
}

impl<const WORDS: usize> PartialEq for Journalled<WORDS> {
    fn eq(&self, other: &Self) -> bool {
        self.0[0] == other.0[0] && self.0[Self::DATA..] == other.0[Self::DATA..]
    }
}

/// An item reads and writes a number of words that depend on all it has read.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Tangle {
    /// Each item writes fewer words than this, which is 1 to 32.
    pub writes: u32,
    /// The number of different scores.
    pub scores: u32,
    /// The pair that panics.
    pub panics: [u32; 2],
    /// The pair that writes a sticky value, or with a second item of 0, the first item that does.
    pub sticks: [u32; 2],
}

impl Tangle {
    pub const fn new(writes: u32, scores: u32) -> Self {
        Self { writes, scores, panics: [u32::MAX; 2], sticks: [u32::MAX; 2] }
    }

    fn apply(&self, item: u32, store: &mut impl Store, tables: &Tables) -> u64 {
        let salt = tables.get(SALT).get(item as usize).copied().unwrap_or(7);
        let mut state = mix(mix(item.into(), salt.into()), store.read(item.into()));
        for _ in 0..state % u64::from(self.writes) {
            state = mix(state, store.read(state >> 40));
            store.write(state >> 44, state >> 1);
        }
        state
    }

    pub fn apply_first(&self, item: u32, store: &mut impl Store, tables: &Tables) -> u64 {
        let state = self.apply(item, store, tables);
        if self.sticks == [item, 0] {
            store.write(0, u64::MAX);
        }
        state
    }

    pub fn apply_second(
        &self,
        first: u64,
        pair: [u32; 2],
        store: &mut impl Store,
        tables: &Tables,
    ) -> i32 {
        assert!(pair != self.panics, "as requested");
        let state = mix(first, self.apply(pair[1], store, tables));
        if pair == self.sticks {
            store.write(0, u64::MAX);
        }
        (state % u64::from(self.scores)) as i32 - 2
    }
}

macro_rules! tangles {
    ($($name:ident: $model:ident on $scratch:ty),+) => {$(
        #[derive(Clone, Copy, Pod, Zeroable)]
        #[repr(C)]
        pub struct $model(pub Tangle);

        impl PairSearch for $model {
            type Scratch = $scratch;
            type First = u64;
            type Score = i32;

            fn first(&self, item: u32, scratch: &mut $scratch, tables: &Tables) -> u64 {
                self.0.apply_first(item, scratch, tables)
            }

            fn score(&self, first: u64, pair: [u32; 2], scratch: &mut $scratch, tables: &Tables) -> i32 {
                self.0.apply_second(first, pair, scratch, tables)
            }
        }

        export_search!($name: $model);
    )+};
}

tangles!(logged: Logged on Mixed, small: Small on Journalled<150>, large: Large on Journalled<31_250>);

pub const VALUES: Table<f32> = Table::slot(1);

/// No scratch, and no first half: a pair picks its score from a table.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Lookup;

impl PairSearch for Lookup {
    type Scratch = ();
    type First = ();
    type Score = f32;

    fn score(&self, (): (), [first, second]: [u32; 2], (): &mut (), tables: &Tables) -> f32 {
        let values = tables.get(VALUES);
        values[(mix(mix(first.into(), 1), second.into()) >> 32) as usize % values.len()]
    }
}

export_search!(lookup: Lookup);

/// Scores rise with the pair, so each one beats all before it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Rising;

impl PairSearch for Rising {
    type Scratch = ();
    type First = ();
    type Score = u64;

    fn score(&self, (): (), [first, second]: [u32; 2], (): &mut (), _: &Tables) -> u64 {
        u64::from(first) << 32 | u64::from(second)
    }
}

export_search!(rising: Rising);

/// No scratch, a first half with padding, and a third of the pairs are no moves.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Choosy {
    /// The number of different scores.
    pub scores: u32,
}

impl PairSearch for Choosy {
    type Scratch = ();
    type First = (u8, u64);
    type Score = Option<i64>;

    fn first(&self, item: u32, (): &mut (), tables: &Tables) -> (u8, u64) {
        (item as u8, mix(item.into(), tables.get(SALT)[0].into()))
    }

    fn score(
        &self,
        (low, hash): (u8, u64),
        [_, second]: [u32; 2],
        (): &mut (),
        _: &Tables,
    ) -> Option<i64> {
        let hash = mix(mix(hash, low.into()), second.into());
        (!hash.is_multiple_of(3)).then_some(((hash >> 8) % u64::from(self.scores)) as i64 - 2)
    }
}

export_search!(choosy: Choosy);
