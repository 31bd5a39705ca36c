//! `perennial pairs`.

mod best;
mod rounds;

use std::fmt;
use std::ops::ControlFlow;

use anyhow::Result;
use indicatif::DecimalBytes;
use perennial::{Checkpoint, Device, PoolOptions, PoolReport, Progress};
use perennial_graphs::{Graph, SeedSearch, Threshold};
use serde::Serialize;

use crate::checkpoint::Checkpointer;
use crate::{Ending, arguments, checkpoint, device, files, graph, job};

/// The size of the graph that is generated when no file is given.
const GENERATED_NODES: u32 = 23_133;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    #[command(flatten)]
    graph: graph::Source,
    /// The share of its neighbours that must be active for a node to turn active
    #[arg(long, default_value = "0.5")]
    threshold: Threshold,
    /// How many of the best pairs to list
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1 << 24))]
    top: u32,
    /// Pick up to K pairs, each the best to add to those before it
    #[arg(long, value_name = "K", conflicts_with = "top", value_parser = clap::value_parser!(u64).range(1..))]
    rounds: Option<u64>,
    /// The most memory for scratch, such as 500MB or 2GiB; by default half of what is free
    #[arg(long, value_name = "SIZE", value_parser = size)]
    memory: Option<u64>,
    #[command(flatten)]
    checkpoint: checkpoint::Options,
    #[command(flatten)]
    common: arguments::Common,
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text).map_err(|_| "give a size such as 500MB or 2GiB")
}

/// Words that tell this graph from others.
fn digest(graph: &Graph) -> String {
    let mut crc = crc32fast::Hasher::new();
    [graph.offsets(), graph.neighbours()]
        .iter()
        .for_each(|part| crc.update(bytemuck::cast_slice(part)));
    format!(
        "{} nodes and {} edges with CRC-32 {:08x}",
        graph.node_count(),
        graph.edge_count(),
        crc.finalize()
    )
}

impl Options {
    /// For a run with one `more` parameter, whose state takes so many `bytes`.
    fn open_checkpoint(
        &self,
        graph: &Graph,
        more: (&str, &dyn fmt::Display),
        bytes: u64,
    ) -> Result<(Checkpointer, Option<Checkpoint>)> {
        let parameters: [(_, &dyn fmt::Display); _] =
            [("graph", &digest(graph)), ("--threshold", &self.threshold), more];
        self.checkpoint.open(("pairs", "pairs"), &parameters, bytes)
    }

    fn search<'a>(
        &self,
        (device, graph): (&Device, &'a Graph),
        on_progress: &'a mut (dyn FnMut(Progress) -> ControlFlow<()> + Send),
    ) -> Result<SeedSearch<'a>> {
        // Ranks look at what is free before any of them has taken its share.
        let (sharers, free) = (device::sharers(device), job::ranks().each(device.free_bytes()?)?);
        let shared = (sharers > 1).then(|| free[job::ranks().rank()] / 2 / sharers);
        let pool = self
            .memory
            .or(shared)
            .into_iter()
            .fold(PoolOptions::default(), PoolOptions::budget_bytes);
        Ok(SeedSearch { graph, threshold: self.threshold, pool, on_progress })
    }
}

/// The first part of a summary.
#[derive(Serialize)]
struct Setting {
    #[serde(flatten)]
    device: device::Named,
    nodes: usize,
    edges: usize,
}

impl Setting {
    fn new(device: &Device, graph: &Graph) -> Self {
        Self {
            device: device::Named::of(device),
            nodes: graph.node_count(),
            edges: graph.edge_count(),
        }
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device     {}", self.device.name)?;
        write!(formatter, "graph      {} nodes, {} edges", self.nodes, self.edges)
    }
}

/// The last part.
#[derive(Serialize)]
struct Scratch {
    slots: u32,
    slots_limited_by: String,
    memory_bytes: u64,
}

impl From<PoolReport> for Scratch {
    fn from(pool: PoolReport) -> Self {
        Self {
            slots: pool.slot_count,
            slots_limited_by: pool.limit.to_string(),
            memory_bytes: pool.total_bytes,
        }
    }
}

impl fmt::Display for Scratch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { slots, slots_limited_by: limit, memory_bytes } = self;
        write!(
            formatter,
            "scratch    {slots} slots in {}, limited by {limit}",
            DecimalBytes(*memory_bytes)
        )
    }
}

pub fn run(options: &Options) -> Result<Ending> {
    options.rounds.map_or(Ok(()), |_| job::require_alone("--rounds"))?;
    let _holds = files::claim(options.checkpoint.uses().into_iter().chain([options.graph.file()]))?;
    let device = options.common.device.open()?;
    let graph = options.graph.read_or(|| perennial_graphs::collaborations(GENERATED_NODES))?;
    match options.rounds {
        Some(most) => rounds::run(options, &device, &graph, most),
        None => best::run(options, &device, &graph),
    }
}
