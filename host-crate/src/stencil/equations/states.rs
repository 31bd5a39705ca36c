//! The cells that equations step.

use std::ops::Range;
use std::{array, iter};

use perennial_equations::{Number, Step, VariableKey};
use rayon::prelude::*;

use super::Mask;
use crate::error::{refused, require};
use crate::field::{require_split, shares_of};
use crate::memory::HostMemory;
use crate::ranks::Shares;
use crate::stencil::Snapshots;
use crate::{Buffer, Checkpoint, Device, Field, Result, SinkError};

/// The cells that the host holds at once.
const BATCH_WORDS: usize = 1 << 19;

/// A field for [equations](crate::equations): in each cell along `D` axes, a value for each state and each
/// varying parameter. Every value is always finite and within its range.
///
/// ```
/// use perennial::equations::Equations;
///
/// let mut decay = Equations::new();
/// let (x, rate) = (decay.state("x", 8.0), decay.parameter("rate", 1.0).varying());
/// decay.rate(x, -rate * x);
///
/// let (device, step) = (perennial::Device::auto()?, decay.step(0.25)?);
/// let mut pairs = device.states(&step, [4])?.split(2, [2])?;
/// pairs.set(rate, &[1.0, 2.0])?;
/// device.equations(&step)?.run(&mut pairs, 1)?;
/// assert_eq!(pairs.get("x")?, [6.0, 6.0, 4.0, 4.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct States<T, const D: usize> {
    /// The words of one cell after the other.
    pub(super) words: Field<T, 1>,
    /// Those of a cell, of which the first are its variables.
    pub(super) width: usize,
    pub(super) step: Step,
    members: usize,
    shape: [usize; D],
    pub(super) mask: Option<Mask>,
}

impl Device {
    /// A field of this shape for a step of equations, whose cells all have the initial values.
    pub fn states<T: Number, const D: usize>(
        &self,
        step: &Step,
        shape: [usize; D],
    ) -> Result<States<T, D>> {
        let (width, mut cell) = (step.values(), step.initial::<T>());
        step.check(&cell).map_err(refused)?;
        cell.resize(width, T::zeroed());
        let len = shape.into_iter().fold(width, usize::saturating_mul);
        require((1..=1 << 40).contains(&len), || {
            format!(
                "a field of the shape {shape:?} cannot have {width} values in each cell; keep to 1 to 2^40 in all"
            )
        })?;
        let shares = shares_of(self.ranks(), 1, &shape, None).map(|cells| cells * width);
        let words = Field::new(shares, |own| {
            let mut words = self.unwritten(own.len())?;
            words.write(0, &cell[..width.min(own.len())])?;
            words
                .allocation
                .repeat(0..own.len() * size_of::<T>(), size_of_val(&*cell))
                .map(|()| words)
        })?;
        Ok(States { words, width, step: step.clone(), members: 1, shape, mask: None })
    }
}

impl<T: Number, const D: usize> States<T, D> {
    /// The same cells as an ensemble: `members` fields of this shape, one after the other, which step
    /// together and never see each other. There can be up to 2^30.
    pub fn split<const E: usize>(self, members: usize, shape: [usize; E]) -> Result<States<T, E>> {
        require_split(self.cells(), members, &shape)?;
        self.rearranged(members, shape, None)
    }

    fn rearranged<const E: usize>(
        self,
        members: usize,
        shape: [usize; E],
        mask: Option<&Mask>,
    ) -> Result<States<T, E>> {
        let Self { mut words, width, step, .. } = self;
        words.reshare(
            shares_of(words.shares.ranks, members, &shape, mask).map(|cells| cells * width),
        )?;
        Ok(States { words, width, step, members, shape, mask: mask.cloned() })
    }

    /// The same cells as the live ones of a mask, in its order. The others take no time and next to no memory. In
    /// place of a neighbour that is not live a cell sees itself, so that nothing flows through the surface.
    ///
    /// Its [`shape`](Self::shape) is then the box's, but all that counts or lists cells has only the live ones. A
    /// checkpoint holds those as a line.
    pub fn masked<const E: usize>(self, mask: &Mask) -> Result<States<T, E>> {
        let shape =
            <[usize; E]>::try_from(mask.shape()).ok().filter(|_| mask.cells() == self.cells());
        require(shape.is_some(), || {
            format!(
                "{mask:?} does not suit {} cells on {E} axes; make a cell for each live one",
                self.cells()
            )
        })?;
        self.rearranged(1, shape.unwrap_or([0; E]), Some(mask))
    }

    /// The number of members, which is 1 unless the field was [split](Self::split).
    pub fn members(&self) -> usize {
        self.members
    }

    /// The extent of a member along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The cells of all members.
    pub fn cells(&self) -> usize {
        self.words.shares.len() / self.width
    }

    /// The indices of those that this rank holds, as for a [`Field`](Field::share).
    pub fn share(&self) -> Range<usize> {
        self.shares().own()
    }

    pub(super) fn shares(&self) -> Shares {
        self.words.shares.map(|words| words / self.width)
    }

    /// The steps taken so far, over all runs.
    pub fn step(&self) -> u64 {
        self.words.step
    }

    /// The first cell and the number of cells of each batch of this rank's.
    fn batches(&self) -> impl Iterator<Item = (usize, usize)> + use<T, D> {
        let (cells, most) = (self.share(), BATCH_WORDS / self.width);
        cells.clone().step_by(most).map(move |first| (first, most.min(cells.end - first)))
    }

    fn read(&self, (first, count): (usize, usize)) -> Result<Vec<T>> {
        let mut words = vec![T::zeroed(); count * self.width];
        self.words.read_own(first * self.width, &mut words).map(|()| words)
    }

    /// A variable's value in each cell, in row-major order.
    pub fn get(&self, variable: impl VariableKey) -> Result<Vec<T>> {
        let (own, ranks) = (self.get_own(variable)?, self.words.shares.ranks);
        if ranks.is_alone() { Ok(own) } else { ranks.gather(&own) }
    }

    /// The same for the cells of this rank's [share](Self::share), which needs no other rank.
    pub fn get_own(&self, variable: impl VariableKey) -> Result<Vec<T>> {
        let place = variable.place(&self.step).map_err(refused)?;
        HostMemory::check((self.share().len() * size_of::<T>()) as u128)?;
        let mut values = Vec::with_capacity(self.share().len());
        for batch in self.batches() {
            values.extend(self.read(batch)?.into_iter().skip(place).step_by(self.width));
        }
        Ok(values)
    }

    /// Gives a variable these `values`: one for all cells, one for each member, or one for each cell.
    pub fn set(&mut self, variable: impl VariableKey, values: &[T]) -> Result<()> {
        let (cells, members) = (self.cells(), self.members);
        require([1, members, cells].contains(&values.len()), || {
            format!(
                "{} values do not suit {cells} cells in {members} members; give one for all, for each member or for each cell",
                values.len()
            )
        })?;
        let own = &self.step.variables()[variable.place(&self.step).map_err(refused)?];
        values.iter().try_for_each(|&value| own.check(value)).map_err(refused)?;
        self.set_from_fn(variable, |cell| values[cell / (cells / values.len())])
    }

    /// Gives a variable a value in each cell, by the cell's index. The host never holds them all. If one is
    /// refused, earlier cells may have theirs already.
    pub fn set_from_fn(
        &mut self,
        variable: impl VariableKey,
        mut value: impl FnMut(usize) -> T,
    ) -> Result<()> {
        let place = variable.place(&self.step).map_err(refused)?;
        for batch @ (first, _) in self.batches() {
            let mut words = self.read(batch)?;
            for (cell, index) in words.chunks_mut(self.width).zip(first..) {
                cell[place] = value(index);
                self.step.variables()[place].check(cell[place]).map_err(refused)?;
            }
            self.words.write(first * self.width, &words)?;
        }
        Ok(())
    }

    /// Gives every cell new values. `start` gets a cell's index and the initial values of the step's
    /// [`variables`](Step::variables), and changes those that differ. It is called on many threads. Where states
    /// should follow a changed parameter, use [`Step::starter`].
    pub fn start_with(&mut self, start: impl Fn(usize, &mut [T]) + Sync) -> Result<()> {
        let initial = self.step.initial();
        for (first, cells) in self.batches() {
            let mut words = vec![T::zeroed(); cells * self.width];
            let fill = |(number, cell): (usize, &mut [T])| {
                let values = &mut cell[..initial.len()];
                values.copy_from_slice(&initial);
                start(first + number, values);
                self.step.check(values).err()
            };
            let failure = words.par_chunks_mut(self.width).enumerate().find_map_first(fill);
            failure.map_or(Ok(()), |error| Err(refused(error)))?;
            self.words.write(first * self.width, &words)?;
        }
        Ok(())
    }

    /// The values of one cell, in the order of the step's [`variables`](Step::variables).
    pub fn cell(&self, index: usize) -> Result<Vec<T>> {
        require(index < self.cells(), || {
            format!("there is no cell {index}; name one of 0..{}", self.cells())
        })?;
        let mut values = vec![T::zeroed(); self.step.variables().len()];
        self.words.read(index * self.width, &mut values).map(|()| values)
    }

    /// The values on the device, to read: one cell's after the other. With Runge-Kutta steps and neighbours
    /// each cell's are followed by two zeros for each state.
    pub fn buffer(&self) -> Result<&Buffer<T>> {
        self.words.buffer()
    }
}

impl<'a, T: Number> Snapshots<'a, T> {
    /// Every `every` steps of [`Integrator::record`](super::Integrator::record), `sink` gets the step count and
    /// each cell's value of one of a step's variables.
    pub fn variable(
        every: u64,
        step: &Step,
        variable: impl VariableKey,
        sink: impl FnMut(u64, &[T]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Result<Self> {
        let start = variable.place(step).map_err(refused)? * size_of::<T>();
        Ok(Self::of_bytes(every, start..start + size_of::<T>(), sink))
    }
}

impl Checkpoint {
    /// Adds the cells of equations as [`put_field`](Self::put_field) adds a field whose cell is an array of
    /// their values.
    pub fn put_states<T: Number, const D: usize>(
        &mut self,
        name: &str,
        states: &States<T, D>,
    ) -> Result<()> {
        let extents = if states.mask.is_some() { &[states.cells()] } else { &states.shape[..] };
        let shape = iter::once(states.members)
            .chain(extents.iter().copied())
            .chain([states.width * size_of::<T>()]);
        self.put_cells(name, &states.words, shape.collect())
    }

    /// What [`put_states`](Self::put_states) added for the same variables, on `device`.
    pub fn states<T: Number, const D: usize>(
        &self,
        name: &str,
        device: &Device,
        step: &Step,
    ) -> Result<States<T, D>> {
        let width = step.values();
        let (words, shape) = self.cells(name, device, [D, width * size_of::<T>()])?;
        let (members, shape) = (shape[0], array::from_fn(|axis| shape[axis + 1]));
        let states = States { words, width, step: step.clone(), members, shape, mask: None }
            .split(members, shape)?;
        states.check(step).map(|()| states)
    }
}

impl<T: Number, const D: usize> States<T, D> {
    /// Refuses a step whose ranges do not hold all the values.
    pub(super) fn check(&self, step: &Step) -> Result<()> {
        for batch in self.batches() {
            self.read(batch)?
                .chunks(self.width)
                .try_for_each(|cell| step.check(&cell[..step.variables().len()]))
                .map_err(refused)?;
        }
        Ok(())
    }
}
