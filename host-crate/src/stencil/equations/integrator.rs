//! Equations, compiled for a device and ready to step fields.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Zeroable;
use perennial_equations::contract::Program;
use perennial_equations::{Explanation, Number, Step};
use perennial_kernels::contract::equations::Lattice;
use perennial_kernels::contract::stencil::{EdgeKind, MAX_EXTENT};
use perennial_kernels::stencil::Observed;

use super::States;
use crate::error::{refused, require};
use crate::stencil::description::Description;
use crate::stencil::layout::Geometry;
use crate::stencil::untyped::{Output, Untyped};
use crate::stencil::{Report, Snapshots, settings};
use crate::{Device, Error, Result};

/// A step of [equations](crate::equations) on a device, in the precision `T` and for `D` axes. It is to them
/// what a [`Stepper`](crate::Stepper) is to a stencil.
///
/// ```
/// use perennial::equations::{Equations, laplacian};
///
/// let mut heat = Equations::new();
/// let u = heat.state("u", 0.0);
/// heat.rate(u, laplacian(u));
///
/// let (device, step) = (perennial::Device::auto()?, heat.step(0.25)?);
/// let mut ring = device.states::<f32, 1>(&step, [4])?;
/// ring.set(u, &[8.0, 0.0, 0.0, 0.0])?;
/// device.equations(&step)?.periodic([true]).run(&mut ring, 1)?;
/// assert_eq!(ring.get(u)?, [4.0, 2.0, 0.0, 2.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Integrator<'a, T, const D: usize> {
    untyped: Untyped<'a>,
    step: Step,
    program: Arc<Program>,
    /// Whether the last field was stepped within a mask, for which the stepper was made.
    is_masked: bool,
    /// Whether members may be run as one line, which the CPU can vectorise.
    may_join_members: bool,
    precision: PhantomData<T>,
}

impl Device {
    /// Compiles a step of equations. On a GPU, a kernel takes the driver up to a second when it is first
    /// needed; it keeps the result on disk.
    pub fn equations<'a, T: Number, const D: usize>(
        &self,
        step: &Step,
    ) -> Result<Integrator<'a, T, D>> {
        let program = Arc::new(Program::new::<T>(step, D).map_err(refused)?);
        Ok(Integrator {
            untyped: untyped::<D>(self, &program, false)?,
            step: step.clone(),
            may_join_members: program.is_pointwise() && program.observables.is_empty(),
            program,
            is_masked: false,
            precision: PhantomData,
        })
    }
}

fn untyped<'a, const D: usize>(
    device: &Device,
    program: &Arc<Program>,
    is_masked: bool,
) -> Result<Untyped<'a>> {
    let description = Description::of_equations::<D>(program, is_masked);
    Untyped::new(device, description, bytemuck::bytes_of(&Lattice::zeroed()), None)
}

impl<'a, T: Number, const D: usize> Integrator<'a, T, D> {
    /// Says which axes are rings. At the ends of the others nothing flows out, unless the equations have a
    /// [`boundary`](perennial_equations::Equations::boundary) there.
    #[must_use]
    pub fn periodic(mut self, axes: [bool; D]) -> Self {
        self.untyped.edges =
            axes.map(|is_ring| if is_ring { EdgeKind::Periodic } else { EdgeKind::Clamped }).into();
        self
    }

    settings::methods!();

    /// What the compiler did.
    pub fn explanation(&self) -> &Explanation {
        &self.program.explanation
    }

    /// Moves `field` on by `steps`. The field may have been made for another step with the same variables.
    ///
    /// A state that turns non-finite or leaves its range ends the run with [`Error::InvalidState`], and the
    /// field is then [spoiled](Error::Spoiled).
    pub fn run(&mut self, field: &mut States<T, D>, steps: u64) -> Result<Report> {
        self.record(field, steps, [])
    }

    /// As [`run`](Self::run), with up to four series of [snapshots](Snapshots::variable) or
    /// [observables](Snapshots::observables).
    pub fn record<'s>(
        &mut self,
        field: &mut States<T, D>,
        steps: u64,
        snapshots: impl IntoIterator<Item = Snapshots<'s, T>>,
    ) -> Result<Report> {
        let wanted = Vec::from_iter(snapshots.into_iter().map(|snapshots| snapshots.wanted));
        require(wanted.iter().all(|one| one.is_word_of(size_of::<T>(), field.width)), || {
            "the snapshots are not of a variable of this field; make them with `Snapshots::variable`".to_owned()
        })?;
        self.advance(field, steps, Output::Snapshots(wanted))
    }

    /// As [`Stepper::run_until`](crate::Stepper::run_until).
    pub fn run_until(
        &mut self,
        field: &mut States<T, D>,
        most_steps: u64,
        every: u64,
        mut condition: impl FnMut(u64, &[Observed]) -> bool,
    ) -> Result<Report> {
        let mut condition = |step, frame: &[u8]| condition(step, bytemuck::cast_slice(frame));
        match most_steps {
            0 => self.run(field, 0),
            _ => self.advance(field, most_steps, Output::Until(every, &mut condition)),
        }
    }

    /// The [observables](perennial_equations::Equations::observe) of the field as it is now.
    pub fn observe(&mut self, field: &States<T, D>) -> Result<Vec<Observed>> {
        self.admit(field)?;
        let (is_joined, shape, shares) = (self.arrange(field)?, field.shape(), field.shares());
        let geometry = Geometry {
            mask: field.mask.as_ref(),
            is_joined,
            ..Geometry::plain(field.members(), &shape, &shares)
        };
        // SAFETY: the field was just found to have the program's cells, and to be on this device, and the
        // stepper is made for it.
        unsafe { self.untyped.observe((geometry, &field.words)) }
    }

    /// Readies the stepper for a field's mask, or for its having none. Says whether its cells are stepped as one row.
    fn arrange(&mut self, field: &States<T, D>) -> Result<bool> {
        let is_masked = field.mask.is_some() && !self.may_join_members;
        if is_masked != self.is_masked {
            let new = untyped::<D>(self.untyped.device(), &self.program, is_masked)?;
            let old = std::mem::replace(&mut self.untyped, new);
            (self.untyped.edges, self.untyped.settings) = (old.edges, old.settings);
            (self.untyped.on_progress, self.is_masked) = (old.on_progress, is_masked);
        }
        Ok(self.may_join_members && (D == 1 || field.cells() as u64 <= MAX_EXTENT))
    }

    /// The compiled step is right only for values within its ranges.
    fn admit(&self, field: &States<T, D>) -> Result<()> {
        field.words.own()?.prepare(self.untyped.device(), "field")?;
        let [ours, theirs] = [&self.step, &field.step].map(Step::variables);
        let are_alike = ours.iter().map(|one| &one.name).eq(theirs.iter().map(|one| &one.name));
        require(are_alike && self.step.values() == field.width, || {
            "the field was made for other variables or another method; make one for this step"
                .to_owned()
        })?;
        if ours.iter().zip(theirs).all(|(a, b)| a.range == b.range) {
            Ok(())
        } else {
            field.check(&self.step)
        }
    }

    fn advance(
        &mut self,
        field: &mut States<T, D>,
        steps: u64,
        output: Output<'_>,
    ) -> Result<Report> {
        self.admit(field)?;
        field.step = self.step.clone();
        let (is_joined, shape, shares) = (self.arrange(field)?, field.shape(), field.shares());
        let (geometry, width) = (Geometry::plain(field.members(), &shape, &shares), field.width);
        let geometry = Geometry { mask: field.mask.as_ref(), is_joined, ..geometry };
        // SAFETY: the field was just found to have the program's cells, and to be on this device, and the
        // stepper is made for it.
        let outcome = unsafe { self.untyped.record((geometry, &mut field.words), steps, output) };
        outcome.map_err(|error| match error {
            Error::InvalidCell { step, cell: word, .. } => {
                let variable = &self.step.variables()[word % width];
                Error::InvalidState {
                    name: variable.name.clone(),
                    range: variable.range.clone(),
                    step,
                    cell: word / width,
                }
            }
            other => other,
        })
    }
}

impl<T, const D: usize> fmt::Debug for Integrator<'_, T, D> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut integrator = formatter.debug_struct("Integrator");
        integrator
            .field("device", self.untyped.device())
            .field("step", &self.step)
            .finish_non_exhaustive()
    }
}
