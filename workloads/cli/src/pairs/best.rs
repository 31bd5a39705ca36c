//! The best pairs of seeds, from one search.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use indicatif::HumanCount;
use perennial::{Device, Found};
use perennial_graphs::{Graph, Id};
use serde::Serialize;

use super::{Options, Scratch, Setting};
use crate::{Ending, checkpoint, output};

/// Its name in a checkpoint.
const SEARCH: &str = "search";

#[derive(Serialize)]
struct Seeds<'a> {
    score: u32,
    pair: [Id<'a>; 2],
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    setting: Setting,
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
    #[serde(flatten)]
    scratch: Scratch,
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
            setting: Setting::new(device, graph),
            score: top.first().map(|best| best.score),
            pair: top.first().map(|best| best.pair),
            top,
            complete: found.complete,
            pairs: found.pairs,
            checksum: found.checksum,
            new_pairs: found.pairs - earlier_pairs,
            seconds: elapsed.as_secs_f64(),
            scratch: found.pool.into(),
        }
    }
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.setting)?;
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
        self.scratch.fmt(formatter)
    }
}

pub fn run(options: &Options, device: &Device, graph: &Graph) -> Result<Ending> {
    let bytes = 16 * u64::from(options.top);
    let (mut checkpointer, mut resumed) =
        options.open_checkpoint(graph, ("--top", &options.top), bytes)?;
    let (mut elapsed, on_progress) = (Duration::ZERO, &mut checkpointer.watch.callback());
    let earlier_pairs =
        resumed.as_ref().map_or(Ok([0; 5]), |saved| checkpoint::only(saved, SEARCH))?[3];
    let found = options.search((device, graph), on_progress)?.best(
        device,
        options.top as usize,
        |search| {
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
        },
    )??;
    let kept = checkpointer.finish();

    options.common.print(device, &Summary::new(device, graph, &found, (earlier_pairs, elapsed)))?;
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
