//! The result of the local half of a step, and how its parts pass between warps.

use bytemuck::Pod;

use crate::platform::{SharedArray, WARP_SIZE, thread, words};

/// `()`, or a tuple of one to four [`Pod`] parts: see [`Stencil::local`](super::Stencil::local).
///
/// ```
/// use perennial_kernels::{Near, Site, Stencil, export_stencil};
///
/// /// Squares a cell while its neighbour's value is on the way.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Square;
///
/// impl Stencil<1> for Square {
///     type Cell = u32;
///     type Visible = u32;
///     type Local = (u32,);
///     const RADIUS: usize = 1;
///
///     fn show(&self, cell: &u32) -> u32 {
///         *cell
///     }
///
///     fn local(&self, cell: &u32, _: Site<1>) -> (u32,) {
///         (cell * cell,)
///     }
///
///     fn step(&self, cell: &mut u32, (square,): (u32,), near: Near<u32, 1>, _: Site<1>) {
///         *cell = square + near[1];
///     }
/// }
/// export_stencil!(square: Square);
///
/// let device = perennial::Device::cpu();
/// let mut line = device.field(&[2, 3])?;
/// device.stencil(&Square)?.run(&mut line, 1)?;
/// assert_eq!(line.to_vec()?, [7, 12]);
/// # Ok::<(), perennial::Error>(())
/// ```
pub trait Local: Parts {}

/// In shared memory a lane's parts are adjacent, so that one address serves them all. Lanes are an
/// odd number of 8-byte words apart.
pub trait Parts: Copy {
    const COUNT: u32;
    const SHARED_BYTES: u32;

    fn zeroed() -> Self;

    /// Has every part computed by this point.
    fn compute_now(&self);

    /// Writes one part. The compiler then drops the work that only the others needed.
    ///
    /// # Safety
    /// As for [`SharedArray::write`], with `SHARED_BYTES` at `offset`.
    unsafe fn write_part(&self, part: u32, offset: u32, lane: u32);

    /// Replaces all parts but this warp's `own`.
    ///
    /// # Safety
    /// As for [`SharedArray::read`], with `SHARED_BYTES` at `offset`.
    unsafe fn read_others(&mut self, own: Option<u32>, offset: u32, lane: u32);
}

impl Local for () {}

impl Parts for () {
    const COUNT: u32 = 0;
    const SHARED_BYTES: u32 = 0;

    fn zeroed() {}

    fn compute_now(&self) {}

    unsafe fn write_part(&self, _: u32, _: u32, _: u32) {}

    unsafe fn read_others(&mut self, _: Option<u32>, _: u32, _: u32) {}
}

/// The part at `offset`, which then moves past it.
#[inline(always)]
fn next_part<T: Pod>(offset: &mut u32) -> SharedArray<T> {
    let part = SharedArray::at(*offset);
    *offset += size_of::<T>().next_multiple_of(8) as u32;
    part
}

macro_rules! tuple {
    ($($index:tt $Part:ident),+) => {
        impl<$($Part: Pod),+> Local for ($($Part,)+) {}

        impl<$($Part: Pod),+> Parts for ($($Part,)+) {
            const COUNT: u32 = [$($index),+].len() as u32;
            const SHARED_BYTES: u32 = ((0 $(+ size_of::<$Part>().div_ceil(8))+) | 1) as u32 * 8 * WARP_SIZE;

            #[inline(always)]
            fn zeroed() -> Self {
                ($($Part::zeroed(),)+)
            }

            #[inline(always)]
            fn compute_now(&self) {
                $(
                    let width = words::width::<$Part>();
                    words::split(&self.$index, width, |_, word| thread::compute_now(word));
                )+
            }

            #[inline(always)]
            unsafe fn write_part(&self, part: u32, mut offset: u32, lane: u32) {
                offset += lane * (Self::SHARED_BYTES / WARP_SIZE);
                $(
                    let place = next_part::<$Part>(&mut offset);
                    if part == $index {
                        // SAFETY: the part is within the bytes that the caller vouches for.
                        unsafe { place.write(0, &self.$index) };
                    }
                )+
            }

            #[inline(always)]
            unsafe fn read_others(&mut self, own: Option<u32>, mut offset: u32, lane: u32) {
                offset += lane * (Self::SHARED_BYTES / WARP_SIZE);
                $(
                    let place = next_part::<$Part>(&mut offset);
                    if own != Some($index) {
                        // SAFETY: the part is within the bytes that the caller vouches for.
                        self.$index = unsafe { place.read(0) };
                    }
                )+
            }
        }
    };
}

tuple!(0 A);
tuple!(0 A, 1 B);
tuple!(0 A, 1 B, 2 C);
tuple!(0 A, 1 B, 2 C, 3 D);
