//! Path-integral Monte Carlo for distinguishable particles in a harmonic trap, which pull on each
//! other with springs. Mass and ħ are 1.
//!
//! A cell is one bead of the ring in imaginary time: the positions of all particles at that time.
//! With τ = β / beads, a bead adds to the action
//!
//! ```text
//! Σ_d (x_d' - x_d)² / 2τ + τ U,   U = Σ_d ω² x_d² / 2 + Σ_{d<e} k (x_d - x_e)² / 2
//! ```
//!
//! where x' is the next bead. A step offers each particle of each bead one Metropolis move.

use core::array;
use core::hint::select_unpredictable;

use bytemuck::{Pod, Zeroable};
use perennial_kernels::math::mul_add;
use perennial_kernels::{Near, Site, Stencil, Update, export_stencil};

/// What is simulated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct System {
    /// At least 1.
    pub particles: usize,
    /// The length of the ring, at least 1.
    pub beads: usize,
    /// The inverse temperature.
    pub beta: f64,
    /// The trap's frequency ω.
    pub omega: f64,
    /// The constant k of the spring between two particles.
    pub coupling: f64,
}

impl System {
    /// The imaginary time between two beads.
    pub fn tau(&self) -> f64 {
        self.beta / self.beads as f64
    }

    /// A lone bead is its own neighbour, so its spring is never stretched.
    fn spring(&self) -> f64 {
        if self.beads == 1 { 0.0 } else { 1.0 / self.tau() }
    }

    /// With all else held still, a position is normal, and this is the inverse of its variance.
    pub fn stiffness(&self) -> f64 {
        let others = (self.particles - 1) as f64;
        2.0 * self.spring() + self.tau() * (self.omega * self.omega + others * self.coupling)
    }

    /// The squared frequency of the particles' slowest mode. Unless it is positive, they fly apart.
    pub fn softest_mode(&self) -> f64 {
        let repulsion = if self.particles > 1 { self.coupling.min(0.0) } else { 0.0 };
        self.omega * self.omega + self.particles as f64 * repulsion
    }
}

/// The places of the model's observables.
pub mod observable {
    /// The sum of x² over a bead's particles.
    pub const SQUARES: usize = 0;
    /// A bead's potential energy U. The energy of the system is twice its mean.
    pub const POTENTIAL: usize = 1;
    /// How many of a bead's moves in the last step were accepted.
    pub const ACCEPTED: usize = 2;
    /// How many there are.
    pub const COUNT: usize = 3;
}

/// The sampler for up to `N` particles, on a periodic line.
///
/// Its cell has `CELL` = `N` + 1 numbers: the positions, of which those beyond the system's
/// particles stay at zero, and then the count of accepted moves. All zeros is a fit start.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Pimc<const N: usize, const CELL: usize>(Parameters);

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Parameters {
    seed: u64,
    particles: u32,
    /// The width of the range from which a move is drawn.
    width: f32,
    /// The action's coefficients of x² / 2, of (x' - x)² / 2, and of (x_d - x_e)² / 2.
    trap: f32,
    spring: f32,
    attraction: f32,
    /// One less than the particles.
    others: f32,
    omega_squared: f64,
    coupling: f64,
}

impl<const N: usize, const CELL: usize> Pimc<N, CELL> {
    /// Moves are drawn evenly from -`step` to `step`.
    ///
    /// # Panics
    /// If the system has more than `N` particles.
    pub fn new(system: &System, step: f64, seed: u64) -> Self {
        const { assert!(CELL == N + 1) };
        assert!(system.particles <= N, "this sampler holds at most {N} particles");
        Self(Parameters {
            seed,
            particles: system.particles as u32,
            width: (2.0 * step) as f32,
            trap: (system.tau() * system.omega * system.omega) as f32,
            spring: system.spring() as f32,
            attraction: (system.tau() * system.coupling) as f32,
            others: (system.particles - 1) as f32,
            omega_squared: system.omega * system.omega,
            coupling: system.coupling,
        })
    }
}

impl<const N: usize, const CELL: usize> Stencil<1> for Pimc<N, CELL> {
    type Cell = [f32; CELL];
    type Visible = [f32; N];
    /// Each particle's move, and the rise in the action up to which it is accepted. Moving half of a
    /// move's arithmetic here too gains under 2% (`pimc`, H200).
    type Local = ([f32; N], [f32; N]);
    const RADIUS: usize = 1;
    const UPDATE: Update = Update::ByColour;
    const OBSERVABLES: usize = observable::COUNT;

    #[inline(always)]
    fn show(&self, bead: &[f32; CELL]) -> [f32; N] {
        array::from_fn(|particle| bead[particle])
    }

    #[inline(always)]
    fn local(&self, _: &[f32; CELL], site: Site<'_, 1>) -> Self::Local {
        let (mut random, mut moves, mut limits) = (site.random(self.0.seed), [0.0; N], [0.0; N]);
        for particle in 0..N {
            let width = if (particle as u32) < self.0.particles { self.0.width } else { 0.0 };
            moves[particle] = (random.uniform_f32() - 0.5) * width;
            limits[particle] = random.exponential_f32();
        }
        (moves, limits)
    }

    #[inline(always)]
    fn step(
        &self,
        bead: &mut [f32; CELL],
        (moves, limits): Self::Local,
        near: Near<'_, [f32; N], 1>,
        _: Site<'_, 1>,
    ) {
        let Parameters { others, trap, spring, attraction, .. } = self.0;
        // The sum of the positions at the start, and how far it has moved since.
        let (start, mut drift) = ((1..N).fold(bead[0], |sum, particle| sum + bead[particle]), 0.0);
        // A move of zero, which is all that an absent particle makes, is always accepted.
        let mut accepted = others - (N - 1) as f32;
        for particle in 0..N {
            let (x, shift) = (bead[particle], moves[particle]);
            // The action is quadratic, so it rises by the shift times its slope halfway.
            let stretch = (x - near[-1][particle]) + (x - near[1][particle]) + shift;
            let halfway = mul_add(shift, 0.5, x);
            let own = mul_add(trap, halfway, spring * stretch);
            let rise = shift * mul_add(attraction, mul_add(others, halfway, x) - start, own);
            // Only this part waits for the moves of the particles before.
            let accept = mul_add(-attraction * shift, drift, rise) < limits[particle];
            (bead[particle], drift) =
                select_unpredictable(accept, (x + shift, drift + shift), (x, drift));
            accepted += select_unpredictable(accept, 1.0, 0.0);
        }
        bead[N] = accepted;
    }

    #[inline(always)]
    fn observe(
        &self,
        bead: &[f32; CELL],
        _: Near<'_, [f32; N], 1>,
        _: Site<'_, 1>,
        values: &mut [f64],
    ) {
        let Parameters { particles, omega_squared, coupling, .. } = self.0;
        let (mut sum, mut squares) = (0.0, 0.0);
        for &x in &bead[..N] {
            let x = f64::from(x);
            (sum, squares) = (sum + x, mul_add(x, x, squares));
        }
        let separations = mul_add(f64::from(particles), squares, -sum * sum);
        values[observable::SQUARES] = squares;
        values[observable::POTENTIAL] =
            0.5 * mul_add(omega_squared, squares, coupling * separations);
        values[observable::ACCEPTED] = bead[N].into();
    }
}

export_stencil!(pimc_2: Pimc<2, 3>);
export_stencil!(pimc_6: Pimc<6, 7>);
export_stencil!(pimc_10: Pimc<10, 11>);
export_stencil!(pimc_16: Pimc<16, 17>);
