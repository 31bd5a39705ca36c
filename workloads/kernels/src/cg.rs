//! The conjugate gradient method in one kernel, for a sparse, symmetric, positive definite matrix.
//!
//! It has Chronopoulos and Gear's form, in which all inner products of an iteration share one
//! reduction. That form breaks down if rows differ greatly in size, so the diagonal preconditions it.
//!
//! Each thread keeps one row of the vectors in registers, and the start of that row of the matrix in
//! shared memory. Longer rows, and rows beyond the grid's threads, are fetched in each iteration.

use core::array;
use core::ops::ControlFlow;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::block::{self, Array};
use perennial_kernels::grid::Grid;
use perennial_kernels::kernel::{Global, Thread};
use perennial_kernels::math::{div, mul_add};
use perennial_kernels::{Persistent, export_persistent};

/// The entries of a row that stay on chip.
const HELD: usize = 8;
const THREADS: usize = 512;

/// One row of each vector.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Row {
    /// The solution.
    pub x: f64,
    /// The residual, which starts as the right-hand side.
    pub r: f64,
    /// One over the diagonal. The scaled residual u is this times r.
    pub scale: f64,
    /// The matrix times u.
    pub au: f64,
    /// The direction.
    pub p: f64,
    /// The matrix times the direction.
    pub ap: f64,
}

/// What all threads carry from one iteration to the next.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Scalars {
    /// The squared norm of the residual, with its [`Weights`].
    pub squared_residual: f64,
    /// r·u.
    pub ru: f64,
    /// p·Ap, which is positive unless the matrix is not positive definite.
    pub curvature: f64,
}

/// A matrix in compressed rows: where each row starts and the last ends, the columns, and the values.
type Matrix<'a> = (&'a [u32], &'a [u32], &'a [f64]);

/// The columns and values that a block holds. A shorter row is filled up with zeros.
type Held = (Array<u32, { HELD * THREADS }>, Array<f64, { HELD * THREADS }>);

/// Where this thread holds an entry of its row.
fn place(entry: usize) -> usize {
    entry * THREADS + block::thread_index() as usize
}

/// A thread's registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct State {
    row: Row,
    scalars: Scalars,
    /// The entries of the row that are not held.
    rest: [u32; 2],
}

/// What each row's residual counts for: the more, the smaller its diagonal entry is.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Weights {
    /// The least weight.
    pub least: f64,
    /// Above that, the weight of a row whose diagonal entry is 1.
    pub gain: f64,
}

impl Weights {
    /// That of a row with this [`scale`](Row::scale).
    #[inline(always)]
    pub fn of(self, scale: f64) -> f64 {
        self.least.max(self.gain * scale)
    }
}

/// The solver. A step is an iteration, but for the last, which finds the goal met or the curvature
/// not positive.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Cg {
    /// The squared norm of the residual at which to stop.
    pub goal: f64,
    /// Those of that norm.
    pub weights: Weights,
}

impl Persistent for Cg {
    /// The matrix, the rows, one set of scalars, and two copies of u for all to read: that of
    /// even steps, which the host fills, and that of odd ones.
    type Arguments<'a> = (Matrix<'a>, Global<'a, Row>, Global<'a, Scalars>, Global<'a, f64>);
    type Shared = Held;
    type State = State;
    const BLOCK_THREADS: u32 = THREADS as u32;

    fn load(&self, arguments: Self::Arguments<'_>, held: Held, thread: Thread) -> State {
        let (((offsets, columns, values), rows, scalars, _), own) =
            (arguments, thread.index() as usize);
        // SAFETY: they are written only in `store`.
        let mut state = State { scalars: unsafe { scalars.read(0) }, ..State::default() };
        let [start, end] = [own, own + 1].map(|row| offsets[row.min(rows.len())] as usize);
        let padding = own.min(rows.len() - 1) as u32;
        state.rest = [end.min(start + HELD) as u32, end as u32];
        // SAFETY: each row, and each place, has one thread.
        unsafe {
            for at in 0..HELD {
                held.0.write(place(at), *columns[start..end].get(at).unwrap_or(&padding));
                held.1.write(place(at), *values[start..end].get(at).unwrap_or(&0.0));
            }
            if own < rows.len() {
                state.row = rows.read(own);
            }
        }
        state
    }

    fn step(
        &self,
        state: &mut State,
        arguments: Self::Arguments<'_>,
        held: Held,
        grid: &mut Grid<'_>,
    ) -> ControlFlow<()> {
        let ((offsets, columns, values), rows, _, copies) = arguments;
        let (own, threads) = (grid.thread().index() as usize, grid.thread().count() as usize);
        let further = (1..).map(|lap| own + lap * threads).take_while(|&index| index < rows.len());
        let [now, next] = [0, 1].map(|ahead| ((grid.step() + ahead) % 2) as usize * rows.len());
        // SAFETY: this step writes only the other copy.
        let u = |column: u32| unsafe { copies.read(now + column as usize) };
        let multiply = |sum, [start, end]: [u32; 2]| {
            let entries = start as usize..end as usize;
            entries.fold(sum, |sum, entry| mul_add(values[entry], u(columns[entry]), sum))
        };
        let add = |[rr, ru, uau]: [f64; 3], Row { r, scale, au, .. }| {
            let weighted = r * self.weights.of(scale);
            [
                mul_add(weighted, weighted, rr),
                mul_add(r, scale * r, ru),
                mul_add(scale * r, au, uau),
            ]
        };

        // SAFETY: each place has one thread.
        let start = unsafe {
            let near = array::from_fn::<_, HELD, _>(|at| held.0.read(place(at))).map(u);
            (0..HELD).fold(0.0, |sum, at| mul_add(held.1.read(place(at)), near[at], sum))
        };
        state.row.au = multiply(start, state.rest);
        let mut products = add([0.0; 3], state.row);
        for index in further.clone() {
            let au = multiply(0.0, [offsets[index], offsets[index + 1]]);
            // SAFETY: each row has one thread.
            unsafe {
                let row = Row { au, ..rows.read(index) };
                products = add(products, row);
                rows.write(index, row);
            }
        }
        // SAFETY: all threads are here.
        let [rr, ru, uau] =
            unsafe { grid.all_reduce(products, |a, b| array::from_fn(|at| a[at] + b[at])) };

        let beta = if grid.step() == 0 { 0.0 } else { div(ru, state.scalars.ru) };
        let curvature = uau - beta * beta * state.scalars.curvature;
        state.scalars = Scalars { squared_residual: rr, ru, curvature };
        if !(rr > self.goal && curvature > 0.0) {
            return ControlFlow::Break(());
        }
        let alpha = div(ru, curvature);
        let advance = |index: usize, Row { x, r, scale, au, p, ap }| {
            let (p, ap) = (mul_add(beta, p, scale * r), mul_add(beta, ap, au));
            let row = Row { x: mul_add(alpha, p, x), r: mul_add(-alpha, ap, r), scale, au, p, ap };
            // SAFETY: each row has one thread, and this step reads only the other copy.
            unsafe { copies.write(next + index, scale * row.r) };
            row
        };
        if own < rows.len() {
            state.row = advance(own, state.row);
        }
        // SAFETY: each row has one thread.
        further.for_each(|index| unsafe { rows.write(index, advance(index, rows.read(index))) });
        ControlFlow::Continue(())
    }

    fn store(
        &self,
        state: State,
        (_, rows, scalars, _): Self::Arguments<'_>,
        _: Held,
        thread: Thread,
    ) {
        let own = thread.index() as usize;
        if own < rows.len() {
            // SAFETY: each row has one thread.
            unsafe { rows.write(own, state.row) };
        }
        if own == 0 {
            // SAFETY: only this thread writes them, and they are read only in `load`.
            unsafe { scalars.write(0, state.scalars) };
        }
    }
}

export_persistent!(cg: Cg);
