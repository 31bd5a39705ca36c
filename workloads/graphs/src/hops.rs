//! Shortest hop counts from one node.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use perennial::{Device, DeviceKind, Result};
use perennial_workloads::hops::{Hops, hops};

use crate::Graph;

/// What a search found.
#[derive(Clone, Debug)]
pub struct HopCounts {
    /// Each node's, unless it cannot be reached.
    pub hops: Vec<Option<u32>>,
    /// The time of the search itself.
    pub elapsed: Duration,
}

/// Runs the kernel, or on the CPU a plain breadth-first search. `source` is one of the nodes.
pub fn hop_counts(device: &Device, graph: &Graph, source: u32) -> Result<HopCounts> {
    if device.kind() == DeviceKind::Cpu {
        return Ok(breadth_first(graph, source));
    }
    let (offsets, neighbours) =
        (device.buffer(graph.offsets())?, device.buffer(graph.neighbours())?);
    let (mut labels, mut queue) =
        (device.zeroed(graph.node_count())?, device.queue(graph.node_count())?);
    let outcome = device
        .persistent(&Hops { source })?
        .run(1, (&offsets, &neighbours, &mut labels, &mut queue))?;
    Ok(HopCounts {
        hops: labels.to_vec()?.into_iter().map(hops).collect(),
        elapsed: outcome.elapsed,
    })
}

fn breadth_first(graph: &Graph, source: u32) -> HopCounts {
    let (began, mut hops) = (Instant::now(), vec![None; graph.node_count()]);
    hops[source as usize] = Some(0);
    let mut waiting = VecDeque::from([source as usize]);
    while let Some(node) = waiting.pop_front() {
        let [start, end] = [0, 1].map(|next| graph.offsets()[node + next] as usize);
        for neighbour in graph.neighbours()[start..end].iter().map(|&neighbour| neighbour as usize)
        {
            if hops[neighbour].is_none() {
                hops[neighbour] = hops[node].map(|own| own + 1);
                waiting.push_back(neighbour);
            }
        }
    }
    HopCounts { hops, elapsed: began.elapsed() }
}
