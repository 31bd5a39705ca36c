//! A compiled step as the engines take it.

use std::sync::Arc;

use perennial_equations::contract::{Cells, Evaluator, Listing, Program, fill};
use perennial_kernels::contract::equations as engine;
use perennial_kernels::contract::export::{find, key};
use perennial_kernels::contract::stencil::{Kernel, Outline, Space};

use crate::machine;
use crate::stencil::cpu::BATCH;
use crate::stencil::cpu::row::{Member, Rows, Task};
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

/// The kernel for the simulator.
#[cfg(feature = "sim")]
fn simulated<const D: usize>(program: &Arc<Program>, kernel: Kernel) -> machine::Simulated {
    use perennial_kernels::contract::platform::hole::Hole;

    let (program, listing) = (Arc::clone(program), std::sync::OnceLock::new());
    Arc::new(move |argument| {
        let listing = listing.get_or_init(|| Listing::new(&program, kernel));
        let hole = Hole::new(perennial_equations::contract::simulate(&program, listing));
        // SAFETY: `Queue::launch` is given the kernel's argument, its conditions hold, and the listing is
        // this kernel's.
        unsafe {
            let arguments = &*argument.cast::<engine::Arguments<'_, D>>();
            match kernel {
                Kernel::Team => engine::team(arguments, hole),
                Kernel::Resident => engine::resident(arguments, hole),
                Kernel::Stream => engine::stream(arguments, hole),
                Kernel::Direct => engine::direct(arguments, hole),
                Kernel::Gather => engine::gather(arguments, hole),
                _ => engine::observe(arguments, hole),
            }
        }
    })
}

impl Description {
    /// That of a program for `D` axes.
    pub fn of_equations<const D: usize>(program: Program) -> Self {
        let (outline, program) = (program.outline::<D>(), Arc::new(program));
        let kernel = |(kernel, name): (Kernel, &'static str)| {
            let (own, bounds) = (Arc::clone(&program), kernel.shape(&outline));
            machine::Kernel {
                name,
                is_used: kernel.serves(&outline),
                fill: Some(Box::new(move |template| {
                    fill(template, name, bounds, &own, &Listing::new(&own, kernel))
                })),
                #[cfg(feature = "sim")]
                simulated: simulated::<D>(&program, kernel),
            }
        };
        let row = Evaluated {
            evaluator: Evaluator::new(&program),
            outline,
            shown: program.shown.clone(),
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
            row: Arc::new(row),
        }
    }
}

/// The CPU's rows, which are always records.
struct Evaluated {
    evaluator: Evaluator,
    outline: Outline,
    shown: Vec<u32>,
}

impl Rows for Evaluated {
    unsafe fn serve(&self, member: &Member<'_>, task: Task<'_>) {
        let Outline { cell_bytes, word_bytes, offsets, .. } = self.outline;
        // SAFETY: the arguments are of this outline.
        let space = unsafe { &*member.arguments.as_ptr().byte_add(offsets.space).cast::<Space>() };
        let alone = Cells {
            len: 0,
            shown: &[],
            place: 0,
            strides: [0; 3],
            first: [0; 3],
            shape: space.shape,
            step: 0,
            stage: 0,
        };
        match task {
            Task::Show { .. } if self.shown.is_empty() => {}
            Task::Show { cells, len, shown, .. } => {
                let items =
                    bytemuck::cast_slice_mut::<u8, u64>(shown).chunks_exact_mut(self.shown.len());
                for (item, cell) in items.zip(cells.chunks_exact(cell_bytes)).take(len) {
                    for (value, &word) in item.iter_mut().zip(&self.shown) {
                        *value = match word_bytes {
                            8 => bytemuck::cast_slice::<u8, u64>(cell)[word as usize],
                            _ => bytemuck::cast_slice::<u8, u32>(cell)[word as usize].into(),
                        };
                    }
                }
            }
            Task::Move { cells, shown, work, invalid, .. } => {
                let shown = if self.shown.is_empty() { &[] } else { bytemuck::cast_slice(shown) };
                let (len, place, strides, first) = (work.len, work.place, work.strides, work.first);
                let row = Cells {
                    len,
                    shown,
                    place,
                    strides,
                    first,
                    step: work.step,
                    stage: work.stage,
                    ..alone
                };
                *invalid = self.evaluator.step(cells, &row).map(|(cell, word)| {
                    (space.index(member.number, first) + cell as u64) * self.outline.words() as u64
                        + u64::from(word)
                });
            }
            Task::Observe { cells, work, values } => {
                let row = Cells { len: work.len, first: work.first, step: work.step, ..alone };
                self.evaluator.observe(&cells[work.index * cell_bytes..], &row, values, BATCH);
            }
        }
    }
}
