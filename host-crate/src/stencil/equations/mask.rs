//! Which cells of a box exist.

use std::ops::Range;
use std::sync::Arc;
use std::{array, fmt, iter};

use perennial_kernels::contract::equations::{Lattice, WORD_PLACES, index_at};
use perennial_kernels::contract::stencil::MAX_EXTENT;

use crate::error::require;
use crate::{Buffer, Device, Result};

const PLACES: usize = WORD_PLACES as usize;

/// The live cells of a box, for [`States::masked`](super::States::masked). A cell's *place* is its row-major index
/// in the box, and its *index* is that among the live cells.
///
/// ```
/// let mask = perennial::Mask::new(&[2, 3], [false, true, true, false, false, true])?;
/// assert_eq!((mask.cells(), mask.index(5), mask.index(4), mask.place(1)), (3, Some(2), None, Some(2)));
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone)]
pub struct Mask {
    shape: Vec<usize>,
    /// As a [`Lattice`] has them.
    words: Arc<[u64]>,
    cells: usize,
}

impl Mask {
    /// From whether each place is live. The box has up to three axes and under 2^32 places, of which 1 to
    /// 2^31 - 1 are live.
    pub fn new(shape: &[usize], is_live: impl IntoIterator<Item = bool>) -> Result<Self> {
        let places = shape.iter().copied().fold(1, usize::saturating_mul);
        require((1..=3).contains(&shape.len()) && places <= u32::MAX as usize, || {
            format!(
                "a mask cannot have the shape {shape:?}; give it 1 to 3 axes and under 2^32 places"
            )
        })?;
        require(
            shape.len() == 1 || shape.iter().all(|&extent| extent as u64 <= MAX_EXTENT),
            || {
                format!(
                    "a mask cannot have the shape {shape:?}; keep each extent under 2^31, or use one axis"
                )
            },
        )?;
        let (mut words, mut given, mut cells) = (vec![0; places.div_ceil(PLACES)], 0, 0);
        for (place, is_live) in is_live.into_iter().take(places + 1).enumerate() {
            if let Some(word) = words.get_mut(place / PLACES) {
                *word |= u64::from(is_live) << (place % PLACES);
            }
            given += 1;
        }
        require(given == places, || {
            format!("a mask of the shape {shape:?} needs {places} values; give one for each place")
        })?;
        for word in &mut words {
            (*word, cells) = (*word | cells << 32, cells + u64::from(word.count_ones()));
        }
        require((1..=MAX_EXTENT).contains(&cells), || {
            format!("the mask has {cells} live cells; give it 1 to 2^31 - 1")
        })?;
        Ok(Self { shape: shape.to_owned(), words: words.into(), cells: cells as usize })
    }

    /// That of its box.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// How many are live.
    pub fn cells(&self) -> usize {
        self.cells
    }

    /// That of the cell at a place, if there is one.
    pub fn index(&self, place: usize) -> Option<usize> {
        index_at(*self.words.get(place / PLACES)?, place as u32).map(|index| index as usize)
    }

    /// The live cells before a place, which may be beyond the box.
    pub fn before(&self, place: usize) -> usize {
        let count = |&word: &u64| {
            (word >> 32) as u32 + (word as u32 & !(u32::MAX << (place % PLACES))).count_ones()
        };
        self.words.get(place / PLACES).map_or(self.cells, |word| count(word) as usize)
    }

    /// That of the cell of an index, if there is one.
    pub fn place(&self, index: usize) -> Option<usize> {
        let number = self.words.partition_point(|word| (word >> 32) as usize <= index) - 1;
        self.places_in(number).nth(index - (self.words[number] >> 32) as usize)
    }

    /// Those of all live cells, in order.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        (0..self.words.len()).flat_map(|number| self.places_in(number))
    }

    fn places_in(&self, number: usize) -> impl Iterator<Item = usize> {
        let left = iter::successors(Some(self.words[number] as u32), |bits| {
            Some(bits & bits.wrapping_sub(1))
        });
        left.take_while(|&bits| bits != 0)
            .map(move |bits| number * PLACES + bits.trailing_zeros() as usize)
    }
}

impl fmt::Debug for Mask {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Mask")
            .field("shape", &self.shape)
            .field("cells", &self.cells)
            .finish_non_exhaustive()
    }
}

/// Some layers of a mask, on a device.
#[derive(Debug)]
pub struct Loaded {
    of: (Mask, Range<i64>),
    words: Buffer<u64>,
    places: Buffer<u32>,
    shape: [u64; 3],
}

impl Loaded {
    /// The `layers` have a live cell. Beyond the first axis's ends they are those of a ring.
    pub fn new(device: &Device, whole: &Mask, layers: Range<i64>) -> Result<Self> {
        let (extent, len) = (whole.shape[0] as i64, whole.shape[1..].iter().product::<usize>());
        let mut mask = whole.clone();
        if layers != (0..extent) {
            let firsts = layers.clone().map(|layer| layer.rem_euclid(extent) as usize * len);
            let is_live = firsts
                .flat_map(|first| first..first + len)
                .map(|place| whole.index(place).is_some());
            mask = Mask::new(&[&[layers.clone().count()], &whole.shape[1..]].concat(), is_live)?;
        }
        let mut places = mask.places().map(|place| place as u32);
        let extent = |axis: usize| {
            (axis + mask.shape.len()).checked_sub(3).map_or(1, |axis| mask.shape[axis] as u64)
        };
        Ok(Self {
            of: (whole.clone(), layers),
            words: device.buffer(&mask.words)?,
            places: Buffer::from_fn(device, mask.cells, |_| places.next().unwrap_or_default())?,
            shape: array::from_fn(extent),
        })
    }

    pub fn is_of(&self, mask: &Mask, layers: &Range<i64>) -> bool {
        Arc::ptr_eq(&self.of.0.words, &mask.words) && self.of.1 == *layers
    }

    /// Its addresses last as long as this does.
    pub fn lattice(&self) -> Lattice {
        Lattice { words: self.words.address(), places: self.places.address(), shape: self.shape }
    }
}
