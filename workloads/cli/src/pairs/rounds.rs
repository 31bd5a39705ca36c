//! Pairs of seeds that are picked one after the other.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use perennial::{Device, End, Move};
use perennial_graphs::{Graph, Id};
use serde::Serialize;

use super::{Options, Scratch, Setting};
use crate::{Ending, checkpoint, output};

/// Their name in a checkpoint.
const ROUNDS: &str = "rounds";

#[derive(Serialize)]
struct Round<'a> {
    pair: [Id<'a>; 2],
    gain: u32,
    /// The nodes that are active after it.
    score: u32,
}

#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    setting: Setting,
    score: Option<u32>,
    rounds: Vec<Round<'a>>,
    complete: bool,
    seconds: f64,
    #[serde(flatten)]
    scratch: Scratch,
}

impl fmt::Display for Summary<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "{}", self.setting)?;
        for (number, Round { pair: [first, second], gain, score }) in (1..).zip(&self.rounds) {
            writeln!(
                formatter,
                "round {number:<4} {first} and {second}: {score} nodes active, {gain} of them new"
            )?;
        }
        if self.rounds.is_empty() {
            writeln!(formatter, "rounds     none")?;
        }
        writeln!(formatter, "time       {:.3} s", self.seconds)?;
        self.scratch.fmt(formatter)
    }
}

pub fn run(options: &Options, device: &Device, graph: &Graph, most: u64) -> Result<Ending> {
    // Their count is no parameter, so that a finished run can be made longer.
    let bytes = 8 * graph.node_count() as u64 + 16 * most.min(graph.node_count() as u64);
    let (mut checkpointer, mut resumed) =
        options.open_checkpoint(graph, ("--rounds", &"given"), bytes)?;
    let (mut elapsed, on_progress) = (Duration::ZERO, &mut checkpointer.watch.callback());
    let end = options.search((device, graph), on_progress)?.greedy(device, most, |search| {
        loop {
            checkpointer.watch.start_segment();
            let end = search(resumed.as_ref().map(|saved| (saved, ROUNDS)))?;
            checkpoint::require_before(end.moves.len() as u64, (most, "--rounds"))?;
            elapsed += end.elapsed;
            resumed = checkpointer.save(|checkpoint| {
                checkpoint.put_descents(ROUNDS, std::slice::from_ref(&end));
                Ok(())
            });
            if end.end != End::Stopped || resumed.is_none() {
                return anyhow::Ok(end);
            }
        }
    })??;
    let kept = checkpointer.finish();

    let mut score = 0;
    let round = |&Move { first, second, gain }| {
        score += gain;
        Round { pair: [first, second].map(|node| graph.id(node)), gain, score }
    };
    let rounds = Vec::from_iter(end.moves.iter().map(round));
    let summary = Summary {
        setting: Setting::new(device, graph),
        score: rounds.last().map(|round| round.score),
        rounds,
        complete: end.end != End::Stopped,
        seconds: elapsed.as_secs_f64(),
        scratch: end.pool.into(),
    };
    options.common.print(device, &summary)?;
    kept?;
    if !summary.complete {
        output::say(format_args!("interrupted: these are the first {} rounds", end.moves.len()));
        return Ok(Ending::Interrupted);
    }
    Ok(Ending::Complete)
}
