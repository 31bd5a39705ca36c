//! Each collective gives what plain loops give, in the documented order.

use perennial::{Device, DeviceKind};
use perennial_kernels::ExportedPersistent;
use perennial_test_models::collectives::{
    Choices, Collect, Got, Map, NO_MAP, compose, map, number,
};
use proptest::prelude::*;
use proptest::sample::select;

use crate::oracle;

crate::cases! {
    KERNELS: blocks_of_one_warp_collect,
    KERNELS: blocks_of_three_warps_collect,
    KERNELS: the_largest_blocks_collect,
    KERNELS: a_long_sum_has_the_same_bits_on_any_grid,
}

const STEPS: u64 = 2;
const RUNNING_SUMS: u64 = 1 << 17;

fn pairwise(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut level: Vec<f64> = numbers.collect();
    while level.len() > 1 {
        level = level
            .chunks(2)
            .map(|pair| pair.iter().copied().reduce(|a, b| a + b).unwrap())
            .collect();
    }
    level.first().copied().unwrap_or(0.0)
}

/// What the threads from `first` on get, but for their floats.
fn composed(step: u64, first: u64, len: u64, from: u64) -> Vec<Got> {
    let mut prefixes: Vec<Map> = vec![NO_MAP, map(step, first)];
    (1..len).for_each(|at| prefixes.push(compose(prefixes[at as usize], map(step, first + at))));
    let got = |at: usize| Got {
        reduced: if at == 0 { prefixes[len as usize] } else { NO_MAP },
        all_reduced: prefixes[len as usize],
        broadcast: map(step, first + from % len),
        scanned: [prefixes[at + 1], prefixes[at]],
        ..Got::default()
    };
    (0..len as usize).map(got).collect()
}

fn expected(
    step: u64,
    threads: u64,
    block: u64,
    Choices { from, terms }: Choices,
) -> Vec<[Got; 3]> {
    let added = |step, first, len| pairwise((first..first + len).map(|index| number(step, index)));
    let scope = |len: u64, special: &dyn Fn(u64, u64) -> f64| -> Vec<Got> {
        let group = |first| {
            let added = added(step, first, len);
            let all = composed(step, first, len, from).into_iter().zip(0..);
            all.map(move |(got, at)| Got { added, special: special(first, at), ..got })
        };
        (0..threads).step_by(len as usize).flat_map(group).collect()
    };
    let warps = scope(32, &|first, lane| added(step + lane, first, 32));
    let blocks = scope(block, &|first, at| number(step, first + block - 1 - at));

    let total = pairwise(blocks.iter().step_by(block as usize).map(|got| got.added));
    let running = |first| {
        (first..terms)
            .step_by(RUNNING_SUMS as usize)
            .fold(0.0, |sum, index| sum + number(step, index))
    };
    let sum = pairwise((0..terms.min(RUNNING_SUMS)).map(running));
    let grid = composed(step, 0, threads, from).into_iter();
    let grid = grid.map(|got| Got { scanned: [NO_MAP; 2], added: total, special: sum, ..got });
    warps
        .into_iter()
        .zip(blocks)
        .zip(grid)
        .map(|((warp, block), grid)| [warp, block, grid])
        .collect()
}

fn check<const THREADS: u32>(device: &Device, blocks: u32, choices: Choices)
where
    Collect<THREADS>:
        for<'a> ExportedPersistent<Arguments<'a> = perennial_kernels::kernel::Global<'a, [Got; 3]>>,
{
    let runner = device.persistent(&Collect::<THREADS>(choices)).unwrap();
    let blocks = blocks.min(runner.max_blocks());
    let mut runner = runner.blocks(blocks).unwrap();
    let threads = runner.threads();
    let mut got = device.zeroed((STEPS * threads) as usize).unwrap();
    runner.run(STEPS, &mut got).unwrap();
    let expected = (0..STEPS).flat_map(|step| expected(step, threads, THREADS.into(), choices));
    for (index, (got, expected)) in got.to_vec().unwrap().into_iter().zip(expected).enumerate() {
        assert_eq!(got, expected, "thread {} of {blocks} blocks", index as u64 % threads);
    }
}

fn at_random(device: &Device, check: fn(&Device, u32, Choices)) {
    let blocks = match device.kind() {
        DeviceKind::Gpu => {
            prop_oneof![1..9_u32, select(vec![31, 32, 33, 132, 133, 1023, 1024])].boxed()
        }
        _ => (1..9_u32).boxed(),
    };
    oracle::for_all(
        (blocks, any::<u64>(), prop_oneof![0..70_u64, 0..5000_u64]),
        |(blocks, from, terms)| {
            check(device, blocks, Choices { from, terms });
        },
    );
}

fn blocks_of_one_warp_collect(device: &Device) {
    at_random(device, check::<32>);
}

fn blocks_of_three_warps_collect(device: &Device) {
    at_random(device, check::<96>);
}

fn the_largest_blocks_collect(device: &Device) {
    for (blocks, from, terms) in [(1, 1023, 1025), (2, 1024, 0), (u32::MAX, 77_777, 100_000)] {
        check::<1024>(device, blocks, Choices { from, terms });
    }
}

fn a_long_sum_has_the_same_bits_on_any_grid(device: &Device) {
    for (blocks, terms) in [
        (1, RUNNING_SUMS + 1),
        (3, RUNNING_SUMS - 1),
        (5, 1_000_003),
        (131, 1_000_003),
        (u32::MAX, 1_000_003),
    ] {
        check::<96>(device, blocks, Choices { from: 0, terms });
    }
}
