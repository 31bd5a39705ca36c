//! How many blocks an SM holds at once, and why no more.

use std::fmt;

use crate::Architecture;

const WARP: u32 = 32;
const MAX_BLOCK_THREADS: u32 = 1024;
const MAX_REGISTERS: u32 = 255;
/// An SM's registers are in so many equal parts, and a warp's are all in one.
const PARTS: u32 = 4;
const PART_REGISTERS: u32 = 16_384;
/// A thread's registers come in multiples of this.
const REGISTER_UNIT: u32 = 8;

/// What a block asks of an SM.
///
/// ```
/// # use perennial_architecture::{Demand, Occupancy};
/// let asked = Demand { threads: 250, registers: 60, shared_bytes: 0 };
/// let given = Occupancy::new("sm_75".parse()?, asked).allocated();
/// assert_eq!(given, Demand { threads: 256, registers: 64, shared_bytes: 0 });
/// # Ok::<(), perennial_architecture::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Demand {
    /// Its threads.
    pub threads: u32,
    /// The registers of each.
    pub registers: u32,
    /// Its shared memory, which may be as much as the SM allows on request.
    pub shared_bytes: u32,
}

/// What an SM can run out of.
///
/// ```
/// # use perennial_architecture::{Demand, Occupancy, Resource};
/// let demand = Demand { threads: 32, registers: 32, shared_bytes: 100_000 };
/// assert_eq!(Occupancy::new("sm_90".parse()?, demand).limited_by(), [Resource::Shared]);
/// # Ok::<(), perennial_architecture::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resource {
    /// Places for warps.
    Warps,
    /// Registers.
    Registers,
    /// Shared memory.
    Shared,
    /// Places for blocks.
    Blocks,
}

impl fmt::Display for Resource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Warps => "warps",
            Self::Registers => "registers",
            Self::Shared => "shared memory",
            Self::Blocks => "blocks",
        })
    }
}

/// Blocks of one [`Demand`] on an SM, with the most shared memory that it can be given.
///
/// ```
/// use perennial_architecture::{Architecture, Demand, Occupancy, Resource};
///
/// let demand = Demand { threads: 256, registers: 64, shared_bytes: 0 };
/// let occupancy = Occupancy::new("sm_90".parse::<Architecture>()?, demand);
/// assert_eq!(occupancy.active_blocks(), 4);
/// assert_eq!(occupancy.limited_by(), [Resource::Registers]);
/// assert_eq!(occupancy.for_one_more_block(), [Demand { threads: 192, ..demand }, Demand { registers: 48, ..demand }]);
/// # Ok::<(), perennial_architecture::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Occupancy {
    architecture: Architecture,
    demand: Demand,
}

impl Occupancy {
    /// Any demand will do. One that cannot launch has no active blocks.
    pub fn new(architecture: Architecture, demand: Demand) -> Self {
        Self { architecture, demand }
    }

    /// What was asked.
    pub fn demand(self) -> Demand {
        self.demand
    }

    /// What a block is given: whole warps, registers in eights, and shared memory in whole units
    /// together with the driver's reserve.
    pub fn allocated(self) -> Demand {
        let (Demand { threads, registers, shared_bytes }, sm) =
            (self.demand, self.architecture.sm());
        let round = |amount: u32, unit| amount.checked_next_multiple_of(unit).unwrap_or(u32::MAX);
        Demand {
            threads: round(threads, WARP),
            registers: round(registers, REGISTER_UNIT),
            shared_bytes: round(shared_bytes.saturating_add(sm.reserved_bytes), sm.shared_unit),
        }
    }

    /// The blocks that each resource has room for, or `None` if a block takes none of it.
    pub fn limits(self) -> Vec<(Resource, Option<u32>)> {
        let (Demand { threads, registers, shared_bytes }, sm) =
            (self.allocated(), self.architecture.sm());
        let by_warps =
            if threads > MAX_BLOCK_THREADS { None } else { sm.threads.checked_div(threads) };
        let by_registers = match self.demand.registers {
            ..=MAX_REGISTERS => (PART_REGISTERS / WARP)
                .checked_div(registers)
                .and_then(|warps| (PARTS * warps).checked_div(threads / WARP)),
            _ => Some(0),
        };
        vec![
            (Resource::Warps, by_warps.or(Some(0))),
            (Resource::Registers, by_registers),
            (Resource::Shared, sm.shared_bytes.checked_div(shared_bytes)),
            (Resource::Blocks, Some(sm.blocks)),
        ]
    }

    /// The blocks that an SM holds at once. Times the SMs, that is the largest persistent grid.
    pub fn active_blocks(self) -> u32 {
        self.limits().into_iter().filter_map(|(_, blocks)| blocks).min().unwrap_or(0)
    }

    /// Their share of the SM's places for warps, from 0 to 1.
    pub fn share(self) -> f64 {
        f64::from(self.active_blocks()) * f64::from(self.allocated().threads)
            / f64::from(self.architecture.sm().threads)
    }

    /// Each resource that has room for no more.
    pub fn limited_by(self) -> Vec<Resource> {
        let limits = self.limits().into_iter();
        limits
            .filter(|&(_, blocks)| blocks == Some(self.active_blocks()))
            .map(|(resource, _)| resource)
            .collect()
    }

    /// Why no block fits, if none does.
    pub fn obstacle(self) -> Option<String> {
        let (Demand { threads, registers, shared_bytes }, sm) =
            (self.demand, self.architecture.sm());
        let reason = match self.limited_by().first().filter(|_| self.active_blocks() == 0)? {
            Resource::Registers if registers > MAX_REGISTERS => {
                format!("a thread has at most {MAX_REGISTERS} registers, not {registers}")
            }
            Resource::Registers => {
                let most = PART_REGISTERS / WARP / self.allocated().registers * PARTS * WARP;
                format!("an SM has registers for {most} threads of {registers}, not for {threads}")
            }
            Resource::Shared => format!(
                "a block has at most {} bytes of shared memory, not {shared_bytes}",
                sm.shared_bytes - sm.reserved_bytes
            ),
            _ => format!("a block has 1 to {MAX_BLOCK_THREADS} threads, not {threads}"),
        };
        Some(reason)
    }

    /// The least that must be given up to gain a block: of each amount alone where that will do,
    /// or else of those that are short together. It is empty if nothing will do.
    pub fn for_one_more_block(self) -> Vec<Demand> {
        let (demand, wanted) = (self.demand, self.active_blocks() + 1);
        let with = |demand| Self { demand, ..self };
        // The most of one amount at which its own resource has room.
        let room = |demand, which: usize| {
            with(demand).limits()[which].1.is_none_or(|blocks| blocks >= wanted)
        };
        let threads = |from: Demand, is_enough: &dyn Fn(Demand) -> bool| {
            let sizes = (1..=MAX_BLOCK_THREADS / WARP).map(|warps| from.threads.min(warps * WARP));
            sizes.rev().map(|threads| Demand { threads, ..from }).find(|&less| is_enough(less))
        };
        let registers = |from: Demand| {
            (1..=from.registers.min(MAX_REGISTERS))
                .rev()
                .map(|registers| Demand { registers, ..from })
                .find(|&less| room(less, 1))
        };
        let shared = |from: Demand| {
            let sm = self.architecture.sm();
            let most = (sm.shared_bytes / wanted / sm.shared_unit * sm.shared_unit)
                .checked_sub(sm.reserved_bytes)?;
            Some(Demand { shared_bytes: from.shared_bytes.min(most), ..from })
        };
        let gains = |less| with(less).active_blocks() >= wanted;
        let alone = [threads(demand, &gains), registers(demand), shared(demand)];
        let alone = Vec::from_iter(alone.into_iter().flatten().filter(|&less| gains(less)));
        if !alone.is_empty() {
            return alone;
        }
        let together = threads(demand, &|less| room(less, 0))
            .and_then(|less| registers(less).or(Some(less)))
            .and_then(shared);
        together.into_iter().filter(|&less| gains(less)).collect()
    }
}
