//! `perennial occupancy`.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use perennial::{Architecture, Demand, Occupancy};
use serde::Serialize;

use crate::{Ending, output};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The GPU's architecture, from sm_70 to sm_121
    #[arg(long, default_value = "sm_90")]
    arch: Architecture,
    /// The threads of a block
    #[arg(long, value_name = "THREADS", default_value_t = 256)]
    block: u32,
    /// The registers of a thread, as `cargo xtask report` gives them
    #[arg(long, default_value_t = 32)]
    registers: u32,
    /// The shared memory of a block, such as 2048 or 48KiB
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = bytes)]
    shared: u32,
    /// The GPU's SMs, for the largest persistent grid
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sms: Option<u32>,
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
}

fn bytes(text: &str) -> Result<u32, &'static str> {
    let size = parse_size::parse_size(text).ok().and_then(|size| size.try_into().ok());
    size.ok_or("give a size under 4GiB, such as 2048 or 48KiB")
}

#[derive(Clone, Copy, PartialEq, Serialize)]
struct Block {
    threads: u32,
    registers: u32,
    shared_bytes: u32,
}

impl From<Demand> for Block {
    fn from(Demand { threads, registers, shared_bytes }: Demand) -> Self {
        Self { threads, registers, shared_bytes }
    }
}

impl Block {
    /// The amounts in which this differs from `other`.
    fn beside(self, other: Self) -> String {
        let amounts = [
            (self.threads, other.threads, "threads"),
            (self.registers, other.registers, "registers"),
            (self.shared_bytes, other.shared_bytes, "bytes of shared memory"),
        ];
        let changed = amounts.iter().filter(|(own, other, _)| own != other);
        Vec::from_iter(changed.map(|(own, _, unit)| format!("{own} {unit}"))).join(" and ")
    }
}

#[derive(Serialize)]
struct Summary {
    arch: String,
    requested: Block,
    allocated: Block,
    active_blocks: u32,
    occupancy: f64,
    limited_by: Vec<String>,
    limits: BTreeMap<String, Option<u32>>,
    reason: Option<String>,
    for_one_more_block: Vec<Block>,
    persistent_blocks: Option<u64>,
}

impl fmt::Display for Summary {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (blocks, percent) = (self.active_blocks, 100.0 * self.occupancy);
        writeln!(
            formatter,
            "active blocks    {blocks} on each SM of {}, which is {percent:.0}% of its warps",
            self.arch
        )?;
        match &self.reason {
            Some(reason) => writeln!(formatter, "cannot launch    {reason}"),
            None => writeln!(formatter, "limited by       {}", self.limited_by.join(" and ")),
        }?;
        let room = self
            .limits
            .iter()
            .filter_map(|(resource, blocks)| Some(format!("{} by {resource}", (*blocks)?)));
        writeln!(formatter, "room             {}", Vec::from_iter(room).join(", "))?;
        if self.allocated != self.requested {
            writeln!(formatter, "rounded up to    {}", self.allocated.beside(self.requested))?;
        }
        let ways =
            Vec::from_iter(self.for_one_more_block.iter().map(|less| less.beside(self.requested)));
        match &ways[..] {
            [] => write!(formatter, "one more block   cannot be had"),
            ways => write!(formatter, "one more block   with at most {}", ways.join(", or ")),
        }?;
        self.persistent_blocks.map_or(Ok(()), |blocks| {
            let threads = u128::from(blocks) * u128::from(self.requested.threads);
            write!(formatter, "\npersistent grid  {blocks} blocks, of {threads} threads in all")
        })
    }
}

/// The resources that have room for no more blocks.
pub fn limits(occupancy: Occupancy) -> Vec<String> {
    occupancy.limited_by().iter().map(ToString::to_string).collect()
}

pub fn run(&Options { arch, block, registers, shared, sms, json }: &Options) -> Result<Ending> {
    let occupancy =
        Occupancy::new(arch, Demand { threads: block, registers, shared_bytes: shared });
    let summary = Summary {
        arch: arch.to_string(),
        requested: occupancy.demand().into(),
        allocated: occupancy.allocated().into(),
        active_blocks: occupancy.active_blocks(),
        occupancy: occupancy.share(),
        limited_by: limits(occupancy),
        limits: occupancy
            .limits()
            .into_iter()
            .map(|(resource, blocks)| (resource.to_string(), blocks))
            .collect(),
        reason: occupancy.obstacle(),
        for_one_more_block: occupancy.for_one_more_block().into_iter().map(Block::from).collect(),
        persistent_blocks: sms.map(|sms| u64::from(sms) * u64::from(occupancy.active_blocks())),
    };
    output::print(&summary, json).map(|()| Ending::Complete)
}
