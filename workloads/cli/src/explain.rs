//! `--explain`: how a job was laid over its device.

use std::fmt::{self, Display};

use indicatif::DecimalBytes;
use perennial::equations::{Explanation, Operations};
use perennial::{Device, Launch};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::occupancy;

#[derive(Serialize)]
struct Kernel {
    name: String,
    strategy: &'static str,
    launches: u64,
    blocks: u32,
    block_threads: u32,
    resident_blocks: u32,
    registers: u32,
    shared_bytes: u32,
    local_bytes: u32,
    limited_by: String,
}

fn strategy(kernel: &str) -> &'static str {
    match kernel {
        "team" => "team: cells stay on chip, and several warps share each cell's step",
        "resident" => "resident: cells stay in registers, one in each thread",
        "stream" => "streaming: tiles pass through the GPU, a few steps at a time",
        "fine" => "tiled: a cell in each thread, and margins exchanged every few steps",
        "coarse" => "tiled: many cells in each thread, and margins exchanged every few steps",
        "split" => "split: cells stay in registers, and four SMs share each cell's step",
        "march" => "marching: tiles move along the first axis, with several steps in flight",
        "direct" => "direct: a launch for each step",
        "gather" | "scatter" | "batch" | "swap" => "tiles or frames, moved through memory once",
        "observe" => "observables, reduced on the device",
        "pairs" => "search: each thread has a slot, and warps draw ranges of pairs",
        "descend" => "descent: one kernel searches, applies the best pair, and searches again",
        "steps" => "persistent: state stays on chip, and a barrier ends each step",
        _ => "an ordinary launch",
    }
}

impl From<Launch> for Kernel {
    fn from(launch: Launch) -> Self {
        let Launch { blocks, resident_blocks, demand, .. } = launch;
        let resources = launch
            .occupancy
            .map_or("occupancy".to_owned(), |occupancy| occupancy::limits(occupancy).join(" and "));
        Self {
            name: format!("{}__{}", launch.model, launch.kernel),
            strategy: strategy(launch.kernel),
            launches: launch.count,
            blocks,
            block_threads: demand.threads,
            resident_blocks,
            registers: demand.registers,
            shared_bytes: demand.shared_bytes,
            local_bytes: launch.local_bytes,
            limited_by: if blocks < resident_blocks {
                "the size of the job".to_owned()
            } else {
                resources
            },
        }
    }
}

#[derive(Serialize)]
pub struct Plan {
    /// For equations.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "compiler")]
    compiler: Option<Explanation>,
    /// On the CPU, which has no kernels.
    cpu_threads: Option<usize>,
    kernels: Vec<Kernel>,
    memory_bytes: u64,
}

fn compiler<S: Serializer>(
    explanation: &Option<Explanation>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let operations = |Operations {
                          exponentials,
                          divisions,
                          functions,
                          arithmetic,
                          instructions,
                          ..
                      }| {
        json!({ "exponentials": exponentials, "divisions": divisions, "functions": functions, "arithmetic": arithmetic, "instructions": instructions })
    };
    let fields = explanation.as_ref().map(|it| {
        json!({
            "gates": it.gates,
            "written": operations(it.written),
            "compiled": operations(it.compiled),
            "singularities": it.singularities,
            "shared_exponentials": it.shared_exponentials,
            "fused_products": it.fused_products,
            "team": it.team,
        })
    });
    fields.serialize(serializer)
}

impl Plan {
    pub fn of(device: &Device, compiler: Option<&Explanation>) -> Self {
        Self {
            compiler: compiler.cloned(),
            cpu_threads: device.properties().is_err().then(rayon::current_num_threads),
            kernels: device.launches().into_iter().map(Kernel::from).collect(),
            memory_bytes: device.peak_bytes(),
        }
    }
}

impl Display for Plan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.compiler.iter().try_for_each(|compiler| writeln!(formatter, "{compiler}"))?;
        if let Some(threads) = self.cpu_threads {
            writeln!(
                formatter,
                "no kernels: the CPU runs the job, limited by its {threads} thread{}",
                if threads == 1 { "" } else { "s" }
            )?;
        }
        for kernel in &self.kernels {
            let Kernel {
                blocks,
                block_threads,
                resident_blocks,
                registers,
                shared_bytes,
                local_bytes,
                ..
            } = kernel;
            writeln!(formatter, "kernel {}, launched {} times", kernel.name, kernel.launches)?;
            writeln!(formatter, "  strategy    {}", kernel.strategy)?;
            writeln!(
                formatter,
                "  grid        {blocks} blocks of {block_threads} threads; the GPU holds {resident_blocks} at once"
            )?;
            writeln!(
                formatter,
                "  resources   {registers} registers and {local_bytes} bytes of stack a thread, {shared_bytes} bytes of shared memory a block"
            )?;
            writeln!(formatter, "  limited by  {}", kernel.limited_by)?;
        }
        write!(
            formatter,
            "memory        {} of the device's buffers at most",
            DecimalBytes(self.memory_bytes)
        )
    }
}

/// A command's results, and its plan if that was asked for.
#[derive(Serialize)]
pub struct Explained<'a, S> {
    #[serde(flatten)]
    pub summary: &'a S,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

impl<S: Display> Display for Explained<'_, S> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.summary.fmt(formatter)?;
        self.plan.iter().try_for_each(|plan| write!(formatter, "\n\n{plan}"))
    }
}
