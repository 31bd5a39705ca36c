//! A GPU's latencies and rates, from the kernels of [`perennial_workloads::probe`].

use perennial::{Device, Result, Strategy};
use perennial_kernels::ExportedKernel;
use perennial_workloads::heat::Heat;
use perennial_workloads::probe::{Chains, Chase, Idle, OPERATIONS, Throughput};
use serde::Serialize;

const ROUNDS: u32 = 200;
/// Each figure is the best of so many.
const REPEATS: usize = 3;
/// A chase takes one word of each cache line.
const LINE_BYTES: usize = 128;
const HOPS: u32 = 1 << 14;
const SMALLEST_CHASE: usize = 4 << 10;
/// This fits the L1 cache of every GPU.
const L1_BYTES: usize = 16 << 10;
const COPY_BYTES: usize = 256 << 20;
const STEPS: u64 = 50_000;

/// One operation of [`perennial_kernels::math`], or of the hardware.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Operation {
    /// Its type, and what it does.
    pub name: &'static str,
    /// From its operands to its result.
    pub latency_cycles: f64,
    /// The results that a busy SM gives in a cycle.
    pub per_cycle_per_sm: f64,
}

/// A chase through a buffer in random order.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Footprint {
    /// The buffer's size.
    pub bytes: usize,
    /// The time of a load.
    pub latency_cycles: f64,
}

/// The time of a load from each memory.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Latencies {
    pub shared: f64,
    pub l1: f64,
    pub l2: f64,
    pub dram: f64,
}

/// Rates of copies. That within the device counts what is read and what is written.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Rates {
    pub device: f64,
    pub pinned_to_device: f64,
    pub pinned_to_host: f64,
    pub pageable_to_device: f64,
    pub pageable_to_host: f64,
}

/// The time of a step that does nothing, by what ends it.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Waits {
    /// A launch for which the host waits.
    pub awaited_launch: f64,
    /// One of many launches in a stream.
    pub launch: f64,
    /// One of many in a CUDA graph.
    pub graph_node: f64,
    /// The barrier that ends a persistent kernel's step.
    pub barrier: f64,
    /// A stencil's exchange between neighbouring blocks.
    pub exchange: f64,
}

/// An SM, or a core.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Processor {
    /// What it is part of.
    pub name: String,
    /// The `f32` that an SM takes in a cycle, or that fit a core's vector.
    pub lanes: f64,
    /// Its clock.
    pub gigahertz: f64,
    /// The multiply-adds of `f32` that it was measured to do.
    pub giga_fma_per_second: f64,
}

/// All that [`Probe::run`] measures.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[allow(missing_docs)]
pub struct Probe {
    pub operations: Vec<Operation>,
    pub latency_cycles: Latencies,
    /// From the smallest to the largest.
    pub chases: Vec<Footprint>,
    pub gigabytes_per_second: Rates,
    pub microseconds: Waits,
    pub sm_count: u32,
    pub sm: Processor,
    pub core: Processor,
    /// How many such cores do as many multiply-adds as the GPU.
    pub cores_worth: f64,
}

/// The cycles of each operation of one chain, while all chains run.
fn slopes<const THREADS: u32, const CHAINS: usize>(device: &Device) -> Result<Vec<f64>>
where
    Chains<THREADS, CHAINS>: ExportedKernel,
    Chains<THREADS, CHAINS>: for<'a> perennial_kernels::Kernel<Arguments<'a> = Buffers<'a>>,
{
    let mut launcher = device.kernel(&Chains::<THREADS, CHAINS> { rounds: ROUNDS })?;
    let mut words =
        device.buffer(&vec![0x3ff0_0001_3f80_0001; Chains::<THREADS, CHAINS>::COUNT])?;
    let (mut results, mut best) =
        (device.unwritten(OPERATIONS.len())?, vec![[u64::MAX; 2]; OPERATIONS.len()]);
    for _ in 0..REPEATS {
        launcher.launch(THREADS.into(), (&mut words, &mut results))?;
        let pairs = best.as_flattened_mut().iter_mut().zip(results.to_vec()?.into_flattened());
        pairs.for_each(|(best, new)| *best = new.min(*best));
    }
    let slope = |(&[short, long], &(_, more)): (&[u64; 2], &(&str, usize))| {
        (long as f64 - short as f64) / f64::from(ROUNDS) / more as f64
    };
    Ok(best.iter().zip(OPERATIONS).map(slope).collect())
}

type Buffers<'a> =
    (perennial_kernels::kernel::Global<'a, u64>, perennial_kernels::kernel::Global<'a, [u64; 2]>);

/// The cycles and the nanoseconds of a load from a buffer of `bytes`, or with none from shared
/// memory. Up to `warm_bytes` of it are visited first.
pub fn chase(device: &Device, bytes: usize, warm_bytes: usize) -> Result<[f64; 2]> {
    let (lines, words) = (bytes / LINE_BYTES, LINE_BYTES / 8);
    let (mut buffer, mut result) = (device.unwritten::<u64>(lines * words)?, device.unwritten(1)?);
    let (mut order, mut links) = (Vec::from_iter(0..lines), vec![0; lines * words]);
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    for (place, line) in order.iter().enumerate() {
        links[line * words] = buffer.address() + (order[(place + 1) % lines] * LINE_BYTES) as u64;
    }
    buffer.write(0, &links)?;
    // SAFETY: the first word of each line holds the address of another's.
    let chase = unsafe { Chase::new((bytes.min(warm_bytes) / LINE_BYTES) as u32, HOPS) };
    device.kernel(&chase)?.launch(32, (&buffer, &mut result))?;
    let [cycles, nanoseconds, _] = result.to_vec()?[0];
    Ok([cycles, nanoseconds].map(|time| time as f64 / f64::from(HOPS)))
}

fn waits(device: &Device, sm_count: u32) -> Result<Waits> {
    let best = |run: &mut dyn FnMut() -> Result<std::time::Duration>| {
        (0..REPEATS).try_fold(f64::MAX, |best, _| {
            run().map(|time| best.min(1e6 * time.as_secs_f64() / STEPS as f64))
        })
    };
    let nothing = device.zeroed::<u8>(0)?;
    let launches = device.kernel(&Idle)?.overheads(128 * u64::from(sm_count), &nothing)?;
    let mut runner = device.persistent(&Idle)?;
    let mut stepper = device.stencil(&Heat::<1> { rate: 0.25 })?.strategy(Strategy::Resident);
    let mut rod = device.field(&vec![1.0; 32 * sm_count as usize])?;
    let [awaited_launch, launch, graph_node] =
        [launches.awaited, launches.queued, launches.graph_node]
            .map(|time| 1e6 * time.as_secs_f64());
    Ok(Waits {
        awaited_launch,
        launch,
        graph_node,
        barrier: best(&mut || Ok(runner.run(STEPS, &nothing)?.elapsed))?,
        exchange: best(&mut || Ok(stepper.run(&mut rod, STEPS)?.compute))?,
    })
}

impl Probe {
    /// Measures a GPU that nothing else is using, in some seconds.
    pub fn run(device: &Device) -> Result<Self> {
        let properties = device.properties()?;
        let (sm_count, l2_bytes) = (properties.sm_count, properties.l2_bytes as usize);
        let slopes = slopes::<1024, 4>(device)?.into_iter().zip(slopes::<32, 1>(device)?);
        let operation =
            |((busy, lone), &(name, _)): ((f64, f64), &(&'static str, usize))| Operation {
                name,
                latency_cycles: lone,
                per_cycle_per_sm: Throughput::COUNT as f64 / busy,
            };
        let operations = Vec::from_iter(slopes.zip(OPERATIONS).map(operation));

        // Far beyond the L2 cache, no line is still there when its turn comes.
        let (largest, mut chases, mut gigahertz) =
            ((4 * l2_bytes).next_power_of_two(), Vec::new(), 0.0);
        for bytes in (SMALLEST_CHASE.ilog2()..=largest.ilog2()).map(|power| 1 << power) {
            let [latency_cycles, nanoseconds] = chase(device, bytes, 3 * l2_bytes / 2)?;
            chases.push(Footprint { bytes, latency_cycles });
            gigahertz = latency_cycles / nanoseconds;
        }
        let at = |bytes| {
            chases.iter().rfind(|chase| chase.bytes <= bytes).unwrap_or(&chases[0]).latency_cycles
        };
        let shared = chase(device, 0, 0)?[0];

        let copies = device.bandwidths(COPY_BYTES)?;
        let fma = operations.iter().find(|operation| operation.name == "f32 fma");
        let lanes = fma.map_or(0.0, |fma| fma.per_cycle_per_sm);
        let sm = Processor {
            name: device.to_string(),
            lanes,
            gigahertz,
            giga_fma_per_second: lanes * gigahertz,
        };
        let core = crate::core::measure();
        Ok(Self {
            latency_cycles: Latencies {
                shared,
                l1: at(L1_BYTES),
                l2: at(l2_bytes / 4),
                dram: at(largest),
            },
            gigabytes_per_second: Rates {
                device: copies.copy / 1e9,
                pinned_to_device: copies.pinned_to_device / 1e9,
                pinned_to_host: copies.pinned_to_host / 1e9,
                pageable_to_device: copies.pageable_to_device / 1e9,
                pageable_to_host: copies.pageable_to_host / 1e9,
            },
            microseconds: waits(device, sm_count)?,
            cores_worth: f64::from(sm_count) * sm.giga_fma_per_second / core.giga_fma_per_second,
            operations,
            chases,
            sm_count,
            sm,
            core,
        })
    }
}
