//! Dividing a GPU among starts.

use perennial_kernels::contract::descent::MAX_TEAM_BLOCKS;

/// Times are in those for which a warp's task, such as a batch, keeps an SM busy. Each warp of the SM takes a task in
/// as many of those as there are warps, and so many more in which all of them wait. A pair's terms wait
/// for memory far longer (`qap`, H100).
const LATENCY: [u64; 2] = [8, 32];
/// What a move costs beside its search, for a team of one block and for a larger one. A task is taken to be
/// 100 cycles. That is eight of 2-opt's, since it costs little to spread cheap tasks too far.
const OVERHEADS: [u64; 2] = [15, 50];

/// The pieces of a search that a warp takes.
#[derive(Clone, Copy)]
pub struct Tasks {
    pub count: u64,
    pub has_terms: bool,
}

/// The teams of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formation {
    pub teams: u32,
    /// Those of a team.
    pub blocks: u32,
    /// Those of a block.
    pub warps: u32,
}

/// The quickest way to take a move in so many `starts`, whose searches have so many `tasks`. The `sizes` are
/// warps of a block with how many such blocks there is room for, which is at least one, the largest first.
pub fn choose(starts: usize, tasks: Tasks, sm_count: u32, sizes: &[[u32; 2]]) -> Option<Formation> {
    let time = |&Formation { teams, blocks, warps }: &Formation| {
        let sm_warps = u64::from((teams * blocks).div_ceil(sm_count) * warps);
        let search = u128::from(tasks.count.div_ceil((blocks * warps).into()))
            * u128::from(sm_warps + LATENCY[usize::from(tasks.has_terms)]);
        let overhead = OVERHEADS[usize::from(blocks > 1)] + sm_warps;
        (search + u128::from(overhead)) * starts.div_ceil(teams as usize) as u128
    };
    let formations = sizes.iter().flat_map(|&[warps, room]| {
        let teams = starts.min(room as usize) as u32;
        let shares = [1, sm_count.min(room) / teams, room / teams];
        shares.map(|blocks| Formation { teams, blocks: blocks.clamp(1, MAX_TEAM_BLOCKS), warps })
    });
    formations.min_by_key(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On an H100, for a model of 64 registers.
    fn on_an_h100(starts: usize, items: u64) -> [u32; 3] {
        let sizes = [32, 16, 8, 4, 2, 1].map(|warps| [warps, 132 * 32 / warps]);
        let count = perennial_kernels::contract::search::Order::of(items).batches();
        let tasks = Tasks { count, has_terms: false };
        let Formation { teams, blocks, warps } = choose(starts, tasks, 132, &sizes).unwrap();
        [teams, blocks, warps]
    }

    #[test]
    fn one_start_of_200_items_has_every_sm() {
        assert_eq!(on_an_h100(1, 200)[..2], [1, 132]);
        assert_eq!(on_an_h100(1, 20_000), [1, 132, 32]);
    }

    #[test]
    fn many_small_starts_have_a_block_each() {
        assert_eq!(on_an_h100(132, 100)[..2], [132, 1]);
        assert_eq!(on_an_h100(100_000, 30), [4224, 1, 1]);
    }

    #[test]
    fn any_number_of_large_starts_keeps_most_warps_busy() {
        for starts in 1..2_000 {
            let [teams, blocks, warps] = on_an_h100(starts, 5_000);
            let waves = starts.div_ceil(teams as usize);
            let sm_warps = (teams * blocks).div_ceil(132) * warps;
            let busy = starts * (blocks * warps) as usize * 100
                / (waves * 132 * sm_warps.max(16) as usize);
            assert!(busy >= 80, "{starts} starts keep {busy}% busy");
        }
    }
}
