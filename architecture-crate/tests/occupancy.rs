//! Occupancy agrees with NVIDIA's `cuda_occupancy.h` of CUDA 13.0.

use perennial_architecture::Resource::{self, *};
use perennial_architecture::{Demand, Occupancy};

/// The architecture, the threads, registers and shared bytes, the blocks, and what limits them.
const ANSWERS: &[(u32, [u32; 3], u32, Resource)] = &[
    (70, [1025, 16, 0], 0, Warps),
    (70, [64, 24, 98305], 0, Shared),
    (70, [192, 15, 18751], 5, Shared),
    (70, [33, 129, 0], 6, Registers),
    (70, [31, 56, 1601], 32, Blocks),
    (70, [756, 149, 0], 0, Registers),
    (70, [448, 9, 1945], 4, Warps),
    (75, [1025, 16, 0], 0, Warps),
    (75, [64, 24, 65537], 0, Shared),
    (75, [17, 42, 0], 16, Blocks),
    (75, [192, 89, 0], 3, Registers),
    (75, [640, 25, 7169], 1, Warps),
    (75, [69, 39, 28182], 2, Shared),
    (75, [384, 195, 6400], 0, Registers),
    (80, [1025, 16, 0], 0, Warps),
    (80, [32, 41, 0], 32, Blocks),
    (80, [38, 70, 166913], 0, Shared),
    (80, [191, 23, 0], 10, Warps),
    (80, [11, 33, 40275], 4, Shared),
    (80, [42, 39, 2417], 24, Registers),
    (80, [702, 127, 3108], 0, Registers),
    (86, [1025, 16, 0], 0, Warps),
    (86, [64, 24, 101377], 0, Shared),
    (86, [32, 25, 3091], 16, Blocks),
    (86, [116, 22, 11775], 8, Shared),
    (86, [608, 239, 6783], 0, Registers),
    (86, [91, 113, 12451], 5, Registers),
    (86, [672, 19, 22836], 2, Warps),
    (89, [1025, 16, 0], 0, Warps),
    (89, [51, 55, 0], 18, Registers),
    (89, [32, 38, 0], 24, Blocks),
    (89, [84, 1, 101377], 0, Shared),
    (89, [320, 55, 81780], 1, Shared),
    (89, [563, 103, 6272], 0, Registers),
    (89, [255, 27, 0], 6, Warps),
    (90, [1025, 16, 0], 0, Warps),
    (90, [32, 41, 0], 32, Blocks),
    (90, [64, 24, 232449], 0, Shared),
    (90, [704, 15, 22272], 2, Warps),
    (90, [832, 201, 14465], 0, Registers),
    (90, [19, 195, 115711], 2, Shared),
    (90, [512, 78, 20096], 1, Registers),
    (100, [1025, 16, 0], 0, Warps),
    (100, [407, 32, 232449], 0, Shared),
    (100, [65, 15, 3841], 21, Warps),
    (100, [10, 16, 0], 32, Blocks),
    (100, [736, 82, 106947], 0, Registers),
    (100, [225, 40, 45567], 5, Shared),
    (100, [257, 75, 2538], 2, Registers),
    (120, [1025, 16, 0], 0, Warps),
    (120, [225, 14, 101377], 0, Shared),
    (120, [736, 202, 0], 0, Registers),
    (120, [19, 36, 2520], 24, Blocks),
    (120, [160, 22, 5760], 9, Warps),
    (120, [217, 104, 19455], 2, Registers),
    (120, [85, 80, 48162], 2, Shared),
];

fn occupancy(architecture: u32, [threads, registers, shared_bytes]: [u32; 3]) -> Occupancy {
    Occupancy::new(
        format!("sm_{architecture}").parse().unwrap(),
        Demand { threads, registers, shared_bytes },
    )
}

#[test]
fn each_limit_of_each_architecture_is_right() {
    for &(architecture, demand, blocks, limit) in ANSWERS {
        let found = occupancy(architecture, demand);
        assert_eq!((found.active_blocks(), found.limited_by()), (blocks, vec![limit]), "{found:?}");
        assert_eq!(found.obstacle().is_some(), blocks == 0);
    }
}

/// Its columns are the architecture, the demand, the blocks, a word, the four limits, and the
/// registers and shared bytes of a block.
#[test]
#[ignore = "needs a table of answers: set PERENNIAL_OCCUPANCY_CSV"]
fn a_table_of_answers_is_right() {
    let table = std::fs::read_to_string(std::env::var("PERENNIAL_OCCUPANCY_CSV").unwrap()).unwrap();
    assert!(table.lines().count() > 1);
    for line in table.lines().skip(1) {
        let row = Vec::from_iter(line.split(',').map(|field| field.parse().unwrap_or(0_u32)));
        let found = occupancy(row[0], [row[1], row[2], row[3]]);
        let (given, limits) = (
            found.allocated(),
            Vec::from_iter(found.limits().iter().map(|limit| limit.1.unwrap_or(i32::MAX as u32))),
        );
        assert_eq!((found.active_blocks(), &limits[..]), (row[4], &row[6..10]), "{line}");
        assert_eq!([given.threads * given.registers, given.shared_bytes], row[10..12], "{line}");
    }
}

#[test]
fn advice_gains_a_block_and_gives_up_no_more_than_it_must() {
    for &(architecture, demand, blocks, limit) in ANSWERS {
        let advice = occupancy(architecture, demand).for_one_more_block();
        assert!(limit != Blocks || advice.is_empty());
        assert!(blocks > 0 || !advice.is_empty());
        for Demand { threads, registers, shared_bytes } in advice {
            let less = [threads, registers, shared_bytes];
            assert!(occupancy(architecture, less).active_blocks() > blocks);
            for which in (0..3).filter(|&which| less[which] != demand[which]) {
                let mut more = less;
                more[which] += 1;
                assert!(
                    less[which] < demand[which]
                        && occupancy(architecture, more).active_blocks() <= blocks
                );
            }
        }
    }
}

#[test]
fn what_cannot_launch_says_why() {
    let demands = [
        ([0, 32, 0], "1 to 1024 threads, not 0"),
        ([u32::MAX; 3], "1 to 1024 threads"),
        ([32, 256, 0], "at most 255 registers"),
        ([1024, 65, 0], "for 896 threads of 65"),
        ([32, 32, 232_449], "at most 232448 bytes"),
    ];
    for (demand, reason) in demands {
        let found = occupancy(90, demand);
        assert!(
            found.active_blocks() == 0 && found.obstacle().unwrap().contains(reason),
            "{found:?}"
        );
        assert_eq!(found.for_one_more_block().is_empty(), demand[0] == 0);
    }
}
