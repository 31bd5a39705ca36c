//! The cells that a stencil steps.

use std::ops::Range;

use bytemuck::Pod;
use perennial_kernels::contract::status::CELL_BITS;

use crate::error::require;
use crate::memory::HostMemory;
use crate::ranks::Shares;
use crate::ranks::traffic::{Route, Staging, Traffic};
use crate::stencil::Layers;
use crate::{Buffer, Device, Error, Mask, Ranks, Result};

/// Cells along `D` axes on a device, and the count of the steps they have taken.
///
/// A field starts as a line, and is given more axes, or cut into members, at no cost:
///
/// ```
/// let device = perennial::Device::cpu();
/// let plate = device.field(&[0.0_f32; 600])?.reshape([20, 30])?;
/// let rods = plate.split(6, [100])?;
/// assert_eq!((rods.members(), rods.shape()), (6, [100]));
/// # Ok::<(), perennial::Error>(())
/// ```
///
/// On a device that is [split](Device::split) each rank holds its [share](Self::share), and indices still count all
/// cells.
#[derive(Debug)]
pub struct Field<T, const D: usize> {
    /// This rank's.
    pub(crate) cells: Buffer<T>,
    pub(crate) shares: Shares,
    members: usize,
    shape: [usize; D],
    pub(crate) step: u64,
    /// Set while a run is under way, and so for ever if that run fails.
    pub(crate) spoiled: bool,
}

impl Device {
    /// A line of cells, copied to this device. There must be 1 to 2^40.
    pub fn field<T: Pod>(&self, cells: &[T]) -> Result<Field<T, 1>> {
        Field::new(self.even(cells.len()), |own| self.buffer(&cells[own]))
    }

    /// A line of `len` cells, each made from its position. The host never holds them all, and a rank makes only
    /// its [share](Ranks::share).
    pub fn field_from_fn<T: Pod>(
        &self,
        len: usize,
        mut cell: impl FnMut(usize) -> T,
    ) -> Result<Field<T, 1>> {
        Field::new(self.even(len), |own| {
            Buffer::from_fn(self, own.len(), |index| cell(own.start + index))
        })
    }

    pub(crate) fn even(&self, len: usize) -> Shares {
        Shares::even(self.ranks(), len, 1)
    }
}

impl<T: Pod> Buffer<T> {
    /// These items as a line of cells, where they are. There must be 1 to 2^40.
    ///
    /// ```
    /// let device = perennial::Device::auto()?;
    /// let mut plate = device.zeroed::<f32>(6)?.into_field()?.reshape([2, 3])?;
    /// plate.write(4, &[1.0])?;
    /// assert_eq!(plate.into_buffer()?.to_vec()?, [0.0, 0.0, 0.0, 0.0, 1.0, 0.0]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn into_field(self) -> Result<Field<T, 1>> {
        require(self.device.ranks().is_alone(), || {
            "a rank's own buffer cannot become a split field; use `field_from_fn`".to_owned()
        })?;
        Field::new(self.device.even(self.len()), |_| Ok(self))
    }
}

/// Refuses to cut so many `cells` into `members` of a shape that they do not make.
pub(crate) fn require_split(cells: usize, members: usize, shape: &[usize]) -> Result<()> {
    require(shape.iter().copied().try_fold(members, usize::checked_mul) == Some(cells), || {
        let each = if members == 1 { String::new() } else { format!("{members} members of ") };
        format!(
            "{} cells do not make {each}the shape {shape:?}; give extents with that product",
            cells
        )
    })?;
    require(members <= 1 << 30, || {
        format!("a field cannot have {members} members; use at most 2^30")
    })
}

/// Who owns the cells of so many `members` of a shape, or the live ones of a mask.
pub(crate) fn shares_of(
    ranks: Ranks,
    members: usize,
    shape: &[usize],
    mask: Option<&Mask>,
) -> Shares {
    match members {
        1 => Layers::new(shape, mask).shares(ranks),
        _ => Shares::even(ranks, members, shape.iter().product()),
    }
}

impl<T> Field<T, 1> {
    /// `cells` makes this rank's.
    pub(crate) fn new(
        shares: Shares,
        cells: impl FnOnce(Range<usize>) -> Result<Buffer<T>>,
    ) -> Result<Self> {
        let len = shares.len();
        require((1..=1 << CELL_BITS).contains(&(len as u64)), || {
            format!("a field cannot have {len} cells; give it 1 to 2^{CELL_BITS}")
        })?;
        Ok(Self {
            cells: cells(shares.own())?,
            shares,
            members: 1,
            shape: [len],
            step: 0,
            spoiled: false,
        })
    }
}

impl<T: Pod, const D: usize> Field<T, D> {
    /// The same cells, in row-major order along other axes.
    pub fn reshape<const E: usize>(self, shape: [usize; E]) -> Result<Field<T, E>> {
        self.split(1, shape)
    }

    /// The same cells as an ensemble: `members` fields of this shape, one after the other, which
    /// step together and never see each other. There can be up to 2^30.
    pub fn split<const E: usize>(
        mut self,
        members: usize,
        shape: [usize; E],
    ) -> Result<Field<T, E>> {
        require_split(self.shares.len(), members, &shape)?;
        self.reshare(shares_of(self.shares.ranks, members, &shape, None))?;
        let Self { cells, shares, step, spoiled, .. } = self;
        Ok(Field { cells, shares, members, shape, step, spoiled })
    }

    /// Collective: moves cells between ranks until they have these `shares`.
    pub(crate) fn reshare(&mut self, shares: Shares) -> Result<()> {
        if shares == self.shares {
            return Ok(());
        }
        let (device, own, bytes) = (self.cells.device.clone(), shares.own(), size_of::<T>() as u64);
        let mut reshare = || {
            let cells = device.unwritten::<T>(own.len())?;
            let [old, new] = [&self.cells, &cells].map(|buffer| buffer.allocation.address());
            let run = |first: u64, len: usize| Some(first..first + len as u64 * bytes);
            // What a rank keeps need not leave its device.
            let kept = self.shares.own_of(own.clone());
            if !kept.is_empty() {
                let [from, to] = [self.shares.own().start, own.start]
                    .map(|start| (kept.start - start) as u64 * bytes);
                // SAFETY: both buffers have these cells, and are borrowed.
                unsafe { device.memory.copy(new + to, old + from, kept.len() * size_of::<T>())? };
            }
            let lacking = |rank: usize| {
                let (had, has) = (self.shares.of(rank), shares.of(rank));
                [has.start..has.end.min(had.start), has.start.max(had.end)..has.end]
                    .map(|cells| cells.start as i64..cells.end as i64)
            };
            let traffic = Traffic::new(
                &self.shares,
                lacking,
                |cells| run(old + cells.start as u64 * bytes, cells.len()),
                |cells| run(new + (cells.start as u64 - own.start as u64) * bytes, cells.count()),
            );
            // SAFETY: as above.
            unsafe {
                traffic.carry((&device.memory, &mut Staging::default()), Route::Once, || Ok(()))?
            };
            self.cells = cells;
            Ok(())
        };
        reshare().inspect_err(|error: &Error| shares.ranks.abandon(error))?;
        self.shares = shares;
        Ok(())
    }

    /// The indices of the cells that this rank holds. Unless its device is [split](Device::split), that is all.
    pub fn share(&self) -> Range<usize> {
        self.shares.own()
    }

    /// The number of members, which is 1 unless the field was [split](Self::split).
    pub fn members(&self) -> usize {
        self.members
    }

    /// The extent of a member along each axis.
    pub fn shape(&self) -> [usize; D] {
        self.shape
    }

    /// The steps taken so far, over all runs.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// A copy of the cells on the host, in row-major order.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        HostMemory::check(self.shares.len() as u128 * size_of::<T>() as u128)?;
        let mut cells = vec![T::zeroed(); self.shares.len()];
        self.read(0, &mut cells).map(|()| cells)
    }

    fn range(&self, start: usize, count: usize) -> Result<Range<usize>> {
        self.require_whole()?;
        crate::buffer::require_within(start, count, self.shares.len())
            .map(|()| start..start + count)
    }

    /// Copies the cells from `start` on, in that order, to `cells`. On a split device every rank gets them.
    pub fn read(&self, start: usize, cells: &mut [T]) -> Result<()> {
        let own = self.shares.own_of(self.range(start, cells.len())?);
        if self.shares.ranks.is_alone() {
            return self.cells.read(start, cells);
        }
        self.read_own(own.start, &mut cells[..own.len()])?;
        let all = self.shares.ranks.gather(&cells[..own.len()])?;
        require(all.len() == cells.len(), || {
            "the ranks read different cells; use `read_own`".to_owned()
        })?;
        cells.copy_from_slice(&all);
        Ok(())
    }

    /// The same for cells of this rank's [share](Self::share), which needs no other rank.
    pub fn read_own(&self, start: usize, cells: &mut [T]) -> Result<()> {
        let (wanted, own) = (self.range(start, cells.len())?, self.share());
        require(own.start <= wanted.start && wanted.end <= own.end, || {
            format!(
                "this rank holds the cells {own:?}, and not {wanted:?}; read those within its `share`"
            )
        })?;
        self.cells.read(start - own.start, cells)
    }

    /// Replaces the cells from `start` on with `cells`. The count of steps goes on. A rank replaces those that it holds.
    pub fn write(&mut self, start: usize, cells: &[T]) -> Result<()> {
        let own = self.shares.own_of(self.range(start, cells.len())?);
        match own.is_empty() {
            true => Ok(()),
            false => self
                .cells
                .write(own.start - self.share().start, &cells[own.start - start..own.end - start]),
        }
    }

    /// The cells, to read on the device: as a table, in a kernel, or by [address](Buffer::address).
    pub fn buffer(&self) -> Result<&Buffer<T>> {
        require(self.shares.ranks.is_alone(), || {
            "a split field is in no one buffer; use `read`, `read_own` or `to_vec`".to_owned()
        })?;
        self.own()
    }

    /// The cells, without their shape and their count of steps.
    pub fn into_buffer(self) -> Result<Buffer<T>> {
        self.buffer()?;
        Ok(self.cells)
    }

    pub(crate) fn own(&self) -> Result<&Buffer<T>> {
        self.require_whole().map(|()| &self.cells)
    }

    pub(crate) fn require_whole(&self) -> Result<()> {
        if self.spoiled { Err(Error::Spoiled) } else { Ok(()) }
    }
}
