//! What files call their nodes. The ids share one string, so that they take about the room that
//! they take in the file.

use std::borrow::Cow;
use std::fmt::{self, Display, Write};
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

/// What a file calls a node. Numbers are ordered by value, and names by their bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(untagged)]
pub enum Id<'a> {
    /// A whole number.
    Number(i128),
    /// Any text.
    Name(&'a str),
}

/// A name is quoted, with anything that a terminal would obey escaped.
impl Display for Id<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(formatter, "{number}"),
            Self::Name(name) => write!(formatter, "{name:?}"),
        }
    }
}

/// A whole number, which NumPy or pandas may have written as `1.0e+00` or `1.0`.
pub fn whole_number(field: &str) -> Option<i128> {
    field.parse().ok().or_else(|| {
        let exact = |number: &f64| number.fract() == 0.0 && number.abs() < 2.0_f64.powi(53);
        field.parse().ok().filter(exact).map(|number| number as i128)
    })
}

/// A name with its accents composed, as most systems but macOS store them.
pub fn composed(name: &str) -> Cow<'_, str> {
    if name.is_ascii() { name.into() } else { String::from_iter(name.nfc()).into() }
}

/// A list of ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ids {
    text: String,
    ends: Vec<u32>,
    pub are_numbers: bool,
}

impl Ids {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn push(&mut self, id: impl Display) {
        let _ = write!(self.text, "{id}");
        self.ends.push(self.text.len() as u32);
    }

    pub fn spelling(&self, index: u32) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before as usize]);
        &self.text[start as usize..self.ends[index as usize] as usize]
    }

    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        (0..self.len() as u32).map(|index| self.spelling(index))
    }

    pub fn get(&self, index: u32) -> Id<'_> {
        let spelling = self.spelling(index);
        self.are_numbers
            .then(|| whole_number(spelling))
            .flatten()
            .map_or(Id::Name(spelling), Id::Number)
    }

    /// The indices, in the order of their ids.
    pub fn order(&self) -> Vec<u32> {
        // A key beside each index spares most comparisons a trip through memory.
        let first = self.spellings().next().unwrap_or_default().as_bytes();
        let shared = self.spellings().fold(first.len(), |shared, other| {
            other.bytes().zip(&first[..shared]).take_while(|(a, b)| a == *b).count()
        });
        let key = |index| match self.get(index) {
            Id::Number(number) => {
                (number.clamp(i64::MIN.into(), i64::MAX.into()) as u64 ^ 1 << 63).to_be_bytes()
            }
            Id::Name(name) => {
                std::array::from_fn(|at| *name.as_bytes().get(shared + at).unwrap_or(&0))
            }
        };
        let mut keyed = Vec::from_iter((0..self.len() as u32).map(|index| (key(index), index)));
        keyed.sort_unstable_by(|a, b| {
            let by_key = u64::from_be_bytes(a.0).cmp(&u64::from_be_bytes(b.0));
            by_key.then_with(|| self.get(a.1).cmp(&self.get(b.1)))
        });
        keyed.iter().map(|&(_, index)| index).collect()
    }
}

/// Gives each spelling an index, in the order in which they come.
#[derive(Default)]
pub struct Interner {
    pub ids: Ids,
    indices: HashTable<u32>,
    hasher: DefaultHashBuilder,
}

impl Interner {
    pub fn find(&self, spelling: &str) -> Option<u32> {
        let is_it = |&index: &u32| self.ids.spelling(index) == spelling;
        self.indices.find(self.hasher.hash_one(spelling), is_it).copied()
    }

    pub fn intern(&mut self, spelling: &str) -> u32 {
        self.find(spelling).unwrap_or_else(|| {
            let index = self.ids.len() as u32;
            self.ids.push(spelling);
            let hash = |&index: &u32| self.hasher.hash_one(self.ids.spelling(index));
            self.indices.insert_unique(hash(&index), index, hash);
            index
        })
    }
}
