//! `perennial hops`.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use perennial_graphs::{Graph, Id};
use serde::Serialize;

use crate::files::{self, Use};
use crate::{Ending, Usage, arguments, device, graph};

/// The side of the lattice that is generated when no file is given.
const GENERATED_SIDE: u32 = 1024;
/// A line of `--out` with a short id.
const LINE_BYTES: u64 = 20;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    #[command(flatten)]
    graph: graph::Source,
    /// The node to count from
    #[arg(long, value_name = "ID")]
    from: String,
    /// A file for each node's count, as JSON Lines
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    common: arguments::Common,
}

#[derive(Serialize)]
struct Node<'a> {
    id: Id<'a>,
    hops: Option<u32>,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    device: device::Named,
    nodes: usize,
    edges: usize,
    from: Id<'a>,
    reached: usize,
    farthest: Id<'a>,
    nodes_by_hops: Vec<usize>,
    seconds: f64,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "device     {}", self.device.name)?;
        writeln!(formatter, "graph      {} nodes, {} edges", self.nodes, self.edges)?;
        writeln!(formatter, "reached    {} nodes from {}", self.reached, self.from)?;
        writeln!(
            formatter,
            "farthest   {}, at {} hops",
            self.farthest,
            self.nodes_by_hops.len() - 1
        )?;
        write!(formatter, "time       {:.3} ms", 1e3 * self.seconds)
    }
}

fn save(path: &Path, graph: &Graph, hops: &[Option<u32>]) -> Result<()> {
    files::replace(path, |file| {
        let mut file = BufWriter::new(file);
        for (node, &hops) in (0..).zip(hops) {
            serde_json::to_writer(&mut file, &Node { id: graph.id(node), hops })?;
            writeln!(file)?;
        }
        Ok(file.flush()?)
    })
}

pub fn run(options: &Options) -> Result<Ending> {
    let _holds =
        files::claim([options.graph.file(), Use::output("--out", options.out.as_deref())])?;
    let device = options.common.device.open()?;
    let graph = options.graph.read_or(|| perennial_graphs::lattice(GENERATED_SIDE))?;
    let nodes = graph.node_count();
    let source = graph.find(&options.from).ok_or_else(|| {
        let (first, last) = (graph.id(0), graph.id(nodes as u32 - 1));
        Usage(format!("the graph has no node {:?}; give --from one of its ids, which run from {first} to {last}", options.from))
    })?;
    files::check_room(options.out.as_deref(), LINE_BYTES * nodes as u64)?;
    let found = perennial_graphs::hop_counts(&device, &graph, source)?;

    let most = found.hops.iter().flatten().fold(0, |most, &hops| hops.max(most));
    let mut nodes_by_hops = vec![0; most as usize + 1];
    found.hops.iter().flatten().for_each(|&hops| nodes_by_hops[hops as usize] += 1);
    let summary = Summary {
        device: device::Named::of(&device),
        nodes,
        edges: graph.edge_count(),
        from: graph.id(source),
        reached: nodes_by_hops.iter().sum(),
        farthest: graph
            .id(found.hops.iter().take_while(|&&hops| hops != Some(most)).count() as u32),
        nodes_by_hops,
        seconds: found.elapsed.as_secs_f64(),
    };
    options.out.as_deref().map(|path| save(path, &graph, &found.hops)).transpose()?;
    options.common.print(&device, &summary).map(|()| Ending::Complete)
}
