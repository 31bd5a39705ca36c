//! The cells of a tissue, and where they are.

use std::array;
use std::ops::Range;

use perennial::{Mask, Ranks};

/// A box of one to three axes, all of which is tissue unless it has a mask. A cell's *place* is its row-major
/// index in the box, and its *index* is that among the cells of tissue.
#[derive(Clone, Debug)]
pub struct Anatomy {
    shape: Vec<usize>,
    mask: Option<Mask>,
    /// The distance between cells, in mm.
    pub dx: f64,
    /// Each of them is given values only for its [share](Self::share) of the cells.
    pub ranks: Ranks,
}

impl Anatomy {
    /// One that fills its box.
    pub fn full(shape: &[usize], dx: f64) -> Self {
        Self { shape: shape.to_owned(), mask: None, dx, ranks: Ranks::ALONE }
    }

    /// That of a mask's live cells.
    pub fn masked(mask: Mask, dx: f64) -> Self {
        let full = Self::full(mask.shape(), dx);
        Self { mask: Some(mask).filter(|mask| mask.cells() < full.cells()), ..full }
    }

    /// That of its box.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its mask, unless it fills its box.
    pub fn mask(&self) -> Option<&Mask> {
        self.mask.as_ref()
    }

    /// How many are tissue.
    pub fn cells(&self) -> usize {
        self.mask.as_ref().map_or_else(|| self.shape.iter().product(), Mask::cells)
    }

    /// The indices of those that this rank is given values for.
    pub fn share(&self) -> Range<usize> {
        self.ranks.share(self.cells())
    }

    /// A range of indices that has those, and all their neighbours.
    pub fn surroundings(&self) -> Range<usize> {
        let reach: usize =
            (1..=self.shape.len()).map(|axis| self.shape[axis..].iter().product::<usize>()).sum();
        let before = |place: usize| {
            self.mask.as_ref().map_or(place.min(self.cells()), |mask| mask.before(place))
        };
        let places = self.places(self.share());
        before(places.start.saturating_sub(reach))..before(places.end + reach)
    }

    /// The places of some cells, and the empty ones up to the next. Those of all cells fill the box.
    fn places(&self, cells: Range<usize>) -> Range<usize> {
        let [start, end] = [cells.start, cells.end].map(|index| match &self.mask {
            Some(mask) if index > 0 => mask.place(index).unwrap_or(self.shape.iter().product()),
            _ => index,
        });
        start..end
    }

    /// That of the cell at a place in the box, if it is tissue.
    pub fn index(&self, place: usize) -> Option<usize> {
        self.mask.as_ref().map_or(Some(place), |mask| mask.index(place))
    }

    /// That of the cell at a position, if it is in the box and is tissue. Further axes are ignored.
    pub fn index_at(&self, position: &[usize]) -> Option<usize> {
        let within = |place: usize, (&extent, &at): (&usize, &usize)| {
            (at < extent).then(|| place * extent + at)
        };
        self.index(self.shape.iter().zip(position).try_fold(0, within)?)
    }

    /// That of the cell of an index, with zeros for the axes after the box's.
    pub fn position(&self, index: usize) -> [usize; 3] {
        let place = self.mask.as_ref().and_then(|mask| mask.place(index)).unwrap_or(index);
        array::from_fn(|axis| match self.shape.get(axis..) {
            Some([extent, later @ ..]) => place / later.iter().product::<usize>() % extent,
            _ => 0,
        })
    }

    /// The value at each place of the box, from the `values` of the cells from the `first` on. It is NaN where there
    /// is no tissue. What the ranks make of their own cells follows on.
    pub fn spread(&self, first: usize, values: &[f64]) -> impl ExactSizeIterator<Item = f64> {
        let value = move |place| self.index(place).map_or(f64::NAN, |index| values[index - first]);
        self.places(first..first + values.len()).map(value)
    }
}
