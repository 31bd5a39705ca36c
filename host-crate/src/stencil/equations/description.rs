//! A compiled step as the engines take it.

use std::sync::Arc;

use perennial_equations::contract::{Listing, Program, fill};
use perennial_kernels::contract::equations as engine;
use perennial_kernels::contract::export::{find, key};
use perennial_kernels::contract::stencil::Kernel;

use super::rows::Evaluated;
use crate::machine;
use crate::stencil::description::Description;

const NAME: &str = "equations";

/// In the order of [`Kernel`].
const KERNELS: [(Kernel, &str); 10] = [
    (Kernel::Team, "team"),
    (Kernel::Split, "split"),
    (Kernel::Resident, "resident"),
    (Kernel::Stream, "stream"),
    (Kernel::Fine, "fine"),
    (Kernel::Coarse, "coarse"),
    (Kernel::March, "march"),
    (Kernel::Direct, "direct"),
    (Kernel::Gather, "gather"),
    (Kernel::Observe, "observe"),
];

/// The kernel for the simulator. Were this generic, each crate that uses equations would compile the
/// engines again.
#[cfg(feature = "sim")]
#[inline(never)]
fn simulated(
    axes: usize,
    program: &Arc<Program>,
    kernel: Kernel,
    is_masked: bool,
) -> machine::Simulated {
    [simulated_in::<1>, simulated_in::<2>, simulated_in::<3>][axes - 1](program, kernel, is_masked)
}

#[cfg(feature = "sim")]
fn simulated_in<const D: usize>(
    program: &Arc<Program>,
    kernel: Kernel,
    is_masked: bool,
) -> machine::Simulated {
    use perennial_kernels::contract::platform::hole::Hole;

    let (program, listing) = (Arc::clone(program), std::sync::OnceLock::new());
    Arc::new(move |argument| {
        let listing = listing.get_or_init(|| Listing::new(&program, kernel, is_masked));
        let hole = Hole::new(perennial_equations::contract::simulate(&program, listing));
        // SAFETY: `Queue::launch` is given the kernel's argument, its conditions hold, and the listing is
        // this kernel's.
        unsafe {
            let arguments = &*argument.cast::<engine::Arguments<'_, D>>();
            match kernel {
                Kernel::Team => engine::team(arguments, hole),
                Kernel::Resident => engine::resident(arguments, hole),
                Kernel::Stream => engine::stream(arguments, hole),
                Kernel::Coarse => engine::coarse(arguments, hole),
                Kernel::March => engine::march(arguments, hole),
                Kernel::Direct => engine::direct(arguments, hole),
                Kernel::Gather => engine::gather(arguments, hole),
                _ => engine::observe(arguments, hole),
            }
        }
    })
}

impl Description {
    /// That of a program for `D` axes.
    pub fn of_equations<const D: usize>(program: &Arc<Program>, is_masked: bool) -> Self {
        let outline = program.outline::<D>(is_masked);
        let kernel = |(kernel, name): (Kernel, &'static str)| {
            let (own, bounds) = (Arc::clone(program), kernel.shape(&outline));
            machine::Kernel {
                name,
                is_used: kernel.serves(&outline),
                fill: Some(Box::new(move |template| {
                    fill(template, name, bounds, &own, &Listing::new(&own, kernel, is_masked))
                })),
                #[cfg(feature = "sim")]
                simulated: simulated(D, program, kernel, is_masked),
            }
        };
        Self {
            outline,
            program: machine::Program {
                name: NAME.to_owned(),
                code: const { find(machine::MODELS, key(NAME, "")) },
                fingerprint: const { engine::fingerprint() },
                kernels: KERNELS.map(kernel).into(),
            },
            step_instructions: program.explanation.compiled.instructions,
            row: Arc::new(Evaluated::new(program, outline)),
            shown: program.seen(),
        }
    }
}
