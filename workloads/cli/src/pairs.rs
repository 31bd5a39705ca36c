//! `perennial pairs`.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use indicatif::{DecimalBytes, HumanCount};
use perennial::{Device, Found, PoolOptions};
use perennial_graphs::{Graph, Id, SeedSearch, Threshold};
use serde::Serialize;

use crate::{Ending, arguments, checkpoint, device, files, graph, output};

/// The size of the graph that is generated when no file is given.
const GENERATED_NODES: u32 = 23_133;
/// Its name in a checkpoint.
const SEARCH: &str = "search";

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

#[derive(Serialize)]
struct Seeds<'a> {
    score: u32,
    pair: [Id<'a>; 2],
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    device: device::Named,
    nodes: usize,
    edges: usize,
    score: Option<u32>,
    pair: Option<[Id<'a>; 2]>,
    top: Vec<Seeds<'a>>,
    complete: bool,
    pairs: u64,
    checksum: u64,
    /// Those since the checkpoint, which the seconds are for.
    #[serde(skip)]
    new_pairs: u64,
    seconds: f64,
    slots: u32,
    slots_limited_by: String,
    memory_bytes: u64,
}

impl<'a> Summary<'a> {
    fn new(
        device: &Device,
        graph: &'a Graph,
        found: &Found<u32>,
        (earlier_pairs, elapsed): (u64, Duration),
    ) -> Self {
        let best = found.best.iter().map(|best| Seeds {
            score: best.score,
            pair: [best.first, best.second].map(|node| graph.id(node)),
        });
        let top: Vec<_> = best.collect();
        Self {
            device: device::Named::of(device),
            nodes: graph.node_count(),
            edges: graph.edge_count(),
            score: top.first().map(|best| best.score),
            pair: top.first().map(|best| best.pair),
            top,
            complete: found.complete,
            pairs: found.pairs,
            checksum: found.checksum,
            new_pairs: found.pairs - earlier_pairs,
            seconds: elapsed.as_secs_f64(),
            slots: found.pool.slot_count,
            slots_limited_by: found.pool.limit.to_string(),
            memory_bytes: found.pool.total_bytes,
        }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device     {}", self.device.name)?;
        writeln!(formatter, "graph      {} nodes, {} edges", self.nodes, self.edges)?;
        for (rank, Seeds { score, pair: [first, second] }) in self.top.iter().enumerate() {
            let title = if rank == 0 { "best pair" } else { "" };
            writeln!(formatter, "{title:10} {first} and {second}: {score} nodes active")?;
        }
        if self.top.is_empty() {
            writeln!(formatter, "best pair  none")?;
        }
        let (pairs, rate) =
            (HumanCount(self.new_pairs), self.new_pairs as f64 / self.seconds / 1e6);
        writeln!(
            formatter,
            "speed      {rate:.1} M pairs/s: {pairs} pairs in {:.3} s",
            self.seconds
        )?;
        let bytes = DecimalBytes(self.memory_bytes);
        write!(
            formatter,
            "scratch    {} slots in {bytes}, limited by {}",
            self.slots, self.slots_limited_by
        )
    }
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

pub fn run(options: &Options) -> Result<Ending> {
    let _holds = files::claim(options.checkpoint.uses().into_iter().chain([options.graph.file()]))?;
    let device = options.common.device.open()?;
    let graph = options.graph.read_or(|| perennial_graphs::collaborations(GENERATED_NODES))?;
    let parameters: [(_, &dyn fmt::Display); _] =
        [("graph", &digest(&graph)), ("--threshold", &options.threshold), ("--top", &options.top)];
    let bytes = 16 * u64::from(options.top);
    let (mut checkpointer, mut resumed) =
        options.checkpoint.open(("pairs", "pairs"), &parameters, bytes)?;
    let (pool, mut elapsed) = (PoolOptions::default(), Duration::ZERO);
    let earlier_pairs =
        resumed.as_ref().map_or(Ok([0; 5]), |saved| checkpoint::only(saved, SEARCH))?[3];
    let found = SeedSearch {
        graph: &graph,
        threshold: options.threshold,
        top: options.top as usize,
        pool: options.memory.map_or(pool, |bytes| pool.budget_bytes(bytes)),
        on_progress: &mut checkpointer.watch.callback(),
    }
    .load(&device, |search| {
        loop {
            checkpointer.watch.start_segment();
            let found = search(resumed.as_ref().map(|saved| (saved, SEARCH)))?;
            elapsed += found.elapsed;
            resumed = checkpointer.save(|checkpoint| {
                checkpoint.put_search(SEARCH, &found);
                Ok(())
            });
            if found.complete || resumed.is_none() {
                return anyhow::Ok(found);
            }
        }
    })??;
    let kept = checkpointer.finish();

    options
        .common
        .print(&device, &Summary::new(&device, &graph, &found, (earlier_pairs, elapsed)))?;
    kept?;
    if !found.complete {
        output::say(format_args!(
            "interrupted: these are the best of the first {} pairs",
            HumanCount(found.pairs)
        ));
        return Ok(Ending::Interrupted);
    }
    Ok(Ending::Complete)
}
