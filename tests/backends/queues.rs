//! Every task is handled once or handed back, however small the queue and however uneven the work.

use std::time::Duration;

use perennial::{Device, DeviceKind, Error, WorkQueue};
use perennial_kernels::ExportedPersistent;
use perennial_kernels::kernel::Global;
use perennial_kernels::queue::Queue;
use perennial_test_models::mix::mix;
use perennial_test_models::tasks::{Forest, Plant, REFUSED, VISITED, Walk};
use proptest::prelude::*;
use proptest::sample::select;

use crate::oracle;

crate::cases! {
    KERNELS: small_tasks_are_handled_once_or_handed_back,
    KERNELS: large_tasks_are_handled_once_or_handed_back,
    GPU: ten_million_tasks_pass_through,
    KERNELS: a_long_chain_is_not_taken_for_a_hang,
    KERNELS: tasks_wait_from_one_launch_to_the_next,
    KERNELS: a_panic_in_a_task_spoils_the_queue,
    KERNELS: a_queue_takes_its_capacity_and_refuses_a_bad_one,
}

const TREE: Forest = Forest { roots: 1, fanout: 2, dawdle: 0, rotten: u32::MAX };
const STEPS: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Case {
    forest: Forest,
    nodes: usize,
    blocks: u32,
    timeout: Duration,
}

const SMALL: Case = Case { forest: TREE, nodes: 1000, blocks: 3, timeout: Duration::from_secs(10) };

/// Returns the tasks that were refused.
fn walk<const WORDS: usize>(
    device: &Device,
    queue: &mut WorkQueue<[u32; WORDS]>,
    Case { forest, nodes, blocks, timeout }: Case,
) -> perennial::Result<usize>
where
    Walk<WORDS>: for<'a> ExportedPersistent<
        Arguments<'a> = (Queue<'a, [u32; WORDS]>, Global<'a, u32>, Global<'a, u64>),
    >,
{
    let runner = device.persistent(&Walk::<WORDS>(forest))?.max_slice_steps(2).timeout(timeout);
    let (mut counts, mut notes) = (device.zeroed(STEPS * nodes)?, device.zeroed(nodes)?);
    let blocks = blocks.min(runner.max_blocks());
    runner.blocks(blocks)?.run(STEPS as u64, (queue, &mut counts, &mut notes))?;
    let counts = counts.to_vec()?;
    for counts in counts.chunks(nodes) {
        for (node, count) in counts.iter().enumerate() {
            let parent =
                node.checked_sub(forest.roots as usize).map(|rank| rank / forest.fanout as usize);
            let pushed = parent.is_none_or(|parent| counts[parent] == VISITED);
            assert!(
                if pushed { [VISITED, REFUSED].contains(count) } else { *count == 0 },
                "node {node}: {count:#x}"
            );
        }
    }
    Ok(counts.iter().filter(|&&count| count == REFUSED).count())
}

fn at_random<T: bytemuck::Pod>(
    device: &Device,
    walk: fn(&Device, &mut WorkQueue<T>, Case) -> perennial::Result<usize>,
) {
    let (most_nodes, most_blocks) =
        if device.kind() == DeviceKind::Gpu { (30_000_usize, 300_u32) } else { (2000, 8) };
    let forests =
        (select(vec![1, 2, 31, 33, 500]), select(vec![1, 2, 3, 9, 70, 300]), select(vec![0, 50]))
            .prop_map(|(roots, fanout, dawdle)| Forest { roots, fanout, dawdle, ..TREE });
    let capacities = select(vec![1, 31, 32, 33, 100, usize::MAX, usize::MAX]);
    oracle::for_all(
        (forests, 1..most_nodes, 1..=most_blocks, capacities),
        |(forest, nodes, blocks, capacity): (Forest, usize, _, _)| {
            // A chain's nodes come one at a time.
            let nodes =
                if forest.fanout == 1 { nodes.min(100 * forest.roots as usize) } else { nodes };
            let mut queue = device.queue(capacity.min(nodes)).unwrap();
            let refused =
                walk(device, &mut queue, Case { forest, nodes, blocks, ..SMALL }).unwrap();
            assert!(refused == 0 || capacity < nodes, "{refused} were refused");
        },
    );
}

fn small_tasks_are_handled_once_or_handed_back(device: &Device) {
    at_random(device, walk::<1>);
}

fn large_tasks_are_handled_once_or_handed_back(device: &Device) {
    at_random(device, walk::<7>);
}

fn ten_million_tasks_pass_through(device: &Device) {
    let case = Case { nodes: 10_000_000, blocks: u32::MAX, ..SMALL };
    assert_eq!(walk::<1>(device, &mut device.queue(case.nodes).unwrap(), case).unwrap(), 0);
}

fn a_long_chain_is_not_taken_for_a_hang(device: &Device) {
    let (nodes, microseconds) =
        if device.kind() == DeviceKind::Gpu { (300_000, 100_000) } else { (1000, 20) };
    let case = Case {
        forest: Forest { fanout: 1, ..TREE },
        nodes,
        timeout: Duration::from_micros(microseconds),
        ..SMALL
    };
    assert_eq!(walk::<1>(device, &mut device.queue(1).unwrap(), case).unwrap(), 0);
}

fn tasks_wait_from_one_launch_to_the_next(device: &Device) {
    let (mut queue, mut refused) = (device.queue(100).unwrap(), device.zeroed(1).unwrap());
    device.kernel(&Plant).unwrap().launch(130, (&mut queue, &mut refused)).unwrap();
    assert_eq!(refused.to_vec().unwrap(), [30]);

    let notes: Vec<u64> = (0..130).map(|node| mix(0, node)).collect();
    let (mut counts, mut notes) = (device.zeroed(130).unwrap(), device.buffer(&notes).unwrap());
    let mut runner = device.persistent(&Walk::<1>(Forest { roots: 0, fanout: 0, ..TREE })).unwrap();
    runner.run(1, (&mut queue, &mut counts, &mut notes)).unwrap();
    let mut counts = counts.to_vec().unwrap();
    counts.sort_unstable();
    assert_eq!(counts, [[0; 30].as_slice(), &[VISITED; 100]].concat());
}

fn a_panic_in_a_task_spoils_the_queue(device: &Device) {
    for rotten in [0, 500] {
        let (mut queue, forest) = (device.queue(1000).unwrap(), Forest { rotten, ..TREE });
        assert!(matches!(
            walk::<1>(device, &mut queue, Case { forest, ..SMALL }),
            Err(Error::Panicked { .. })
        ));
        assert!(matches!(walk::<1>(device, &mut queue, SMALL), Err(Error::Spoiled)));
    }
    assert_eq!(walk::<1>(device, &mut device.queue(1000).unwrap(), SMALL).unwrap(), 0);
}

fn a_queue_takes_its_capacity_and_refuses_a_bad_one(device: &Device) {
    for capacity in [0, (1 << 31) + 1] {
        assert!(device.queue::<u8>(capacity).unwrap_err().to_string().contains("from 1 to 2^31"));
    }
    assert_eq!(
        perennial_kernels::contract::kernel::QueueRing::<u32>::bytes(1 << 20),
        (4 << 20) + (1 << 18) + 512
    );
}
