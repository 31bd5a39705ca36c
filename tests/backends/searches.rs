//! Every back end finds what a loop with a fresh copy for each pair finds.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::Duration;

use perennial::{Device, DeviceKind, Error, Goal, Pair, PoolLimit, PoolOptions, Searcher};
use perennial_kernels::ExportedSearch;
use perennial_kernels::search::Score;
use perennial_kernels::{PairSearch, Tables};
use perennial_test_models::mix::{SALT, mix};
use perennial_test_models::searches::{
    Choosy, Journalled, LEN, Large, Logged, Lookup, Rising, Small, Store, Tangle, VALUES,
};
use proptest::prelude::*;

use crate::oracle;

crate::cases! {
    ALL: logged_arrays_match_a_copy_per_pair,
    ALL: an_own_rollback_matches_a_copy_per_pair,
    ALL: floats_without_scratch_match_and_nan_never_wins,
    ALL: what_is_no_move_never_wins_and_settings_change_between_runs,
    ALL: pairs_that_overflow_their_log_are_counted,
    KERNELS: fewer_threads_find_the_same,
    ALL: large_slots_stay_within_their_budget,
    ALL: ever_better_scores_lose_no_pair,
    ALL: the_pairs_of_four_billion_items_are_exact,
    ALL: a_stopped_search_gives_the_best_so_far,
    ALL: a_panic_in_a_search_is_an_error,
    ALL: bad_searches_are_refused,
    ALL: the_cpu_finds_a_broken_rollback,
}

/// The three arrays of `Mixed`, as plain data.
#[derive(Clone)]
pub struct Plain(pub [u8; LEN], pub [[u16; 3]; LEN], pub [u64; LEN]);

impl Plain {
    pub fn new() -> Self {
        let mut plain = Self([0; LEN], [[0; 3]; LEN], [0; LEN]);
        (0..3 * LEN as u64).for_each(|key| plain.write(key, mix(key, 9)));
        plain
    }

    pub fn template(&self) -> (&[u8], &[[u16; 3]], &[u64]) {
        (&self.0, &self.1, &self.2)
    }
}

impl Store for Plain {
    fn read(&self, key: u64) -> u64 {
        let index = (key / 3) as usize % LEN;
        let [high, middle, low] = self.1[index].map(u64::from);
        [self.0[index].into(), high << 32 | middle << 16 | low, self.2[index]][key as usize % 3]
    }

    fn write(&mut self, key: u64, value: u64) {
        let index = (key / 3) as usize % LEN;
        match key % 3 {
            0 => self.0[index] = value as u8,
            1 => self.1[index] = [32, 16, 0].map(|shift| (value >> shift) as u16),
            _ => self.2[index] = value,
        }
    }
}

pub fn journalled<const WORDS: usize>() -> Journalled<WORDS> {
    Journalled(std::array::from_fn(|index| if index == 0 { 0 } else { mix(index as u64, 3) >> 1 }))
}

fn all_pairs<S>(items: u32, mut score: impl FnMut([u32; 2]) -> S) -> Vec<Pair<S>> {
    let pairs = (0..items).flat_map(|first| (first + 1..items).map(move |second| [first, second]));
    pairs.map(|[first, second]| Pair { first, second, score: score([first, second]) }).collect()
}

fn copy_per_pair(
    model: Tangle,
    items: u32,
    template: &(impl Store + Clone),
    tables: &Tables,
) -> Vec<Pair<i32>> {
    all_pairs(items, |pair| {
        let mut copy = template.clone();
        let first = model.apply_first(pair[0], &mut copy, tables);
        model.apply_second(first, pair, &mut copy, tables)
    })
}

/// `pairs` are in order, so a stable sort leaves ties to the lowest.
fn best<S: Score>(pairs: &[Pair<S>], goal: Goal, top: usize) -> Vec<Pair<S>> {
    let mut numbers: Vec<_> = pairs
        .iter()
        .copied()
        .filter(|pair| pair.score.partial_cmp(&pair.score).is_some())
        .collect();
    numbers.sort_by(|a, b| {
        let ascending = a.score.partial_cmp(&b.score).unwrap();
        if goal == Goal::Minimum { ascending } else { ascending.reverse() }
    });
    numbers.truncate(top);
    numbers
}

#[derive(Clone, Debug)]
struct Scenario {
    items: u32,
    model: Tangle,
    goal: Goal,
    top: usize,
    pool: PoolOptions,
    parts: u64,
    slice: Duration,
}

fn scenarios(device: &Device) -> impl Strategy<Value = Scenario> {
    let most = if device.kind() == DeviceKind::Simulator { 100 } else { 400_u32 };
    let items = prop_oneof![0..4_u32, 31..35_u32, 63..67_u32, 0..most];
    let model = (1..32_u32, prop_oneof![1..4_u32, Just(1 << 30)])
        .prop_map(|(writes, scores)| Tangle::new(writes, scores));
    let pool = (prop_oneof![1..70_u32, Just(u32::MAX)], prop_oneof![1..8_u32, 8..200_u32])
        .prop_map(|(slots, writes)| PoolOptions::default().max_slots(slots).log_capacity(writes));
    let goal = prop::sample::select(vec![Goal::Maximum, Goal::Minimum]);
    let slice = prop::sample::select(vec![Duration::from_nanos(50), Duration::from_millis(100)]);
    (items, model, goal, prop_oneof![Just(1), 2..6_usize, 6..700_usize], pool, 1..4_u64, slice)
        .prop_map(|(items, model, goal, top, pool, parts, slice)| Scenario {
            items,
            model,
            goal,
            top,
            pool,
            parts,
            slice,
        })
}

fn check<M: ExportedSearch>(
    searcher: Searcher<M>,
    scenario: &Scenario,
    pairs: &[Pair<M::Score>],
    summand: fn(M::Score) -> u64,
) {
    let &Scenario { goal, top, pool, parts, slice, .. } = scenario;
    let mut searcher = searcher.goal(goal).top(top).pool(pool).slice_time(slice);
    let found: Vec<_> = (0..parts).map(|part| searcher.run_part(part, parts).unwrap()).collect();
    assert!(found.iter().all(|part| part.complete));
    assert_eq!(found.iter().map(|part| part.pairs).sum::<u64>(), pairs.len() as u64);
    assert_eq!(
        found.iter().map(|part| part.checksum).fold(0, u64::wrapping_add),
        pairs.iter().map(|pair| summand(pair.score)).fold(0, u64::wrapping_add)
    );
    let merged = match &found[..] {
        [whole] => whole.best.clone(),
        _ => goal.merge(top, found.into_iter().flat_map(|part| part.best)),
    };
    assert_eq!(merged, best(pairs, goal, top));
}

fn logged_arrays_match_a_copy_per_pair(device: &Device) {
    let (plain, salt) = (Plain::new(), Vec::from_iter(1_000..1_050));
    let table = device.buffer(&salt).unwrap();
    oracle::for_all(scenarios(device), |scenario| {
        let pairs =
            copy_per_pair(scenario.model, scenario.items, &plain, &Tables::EMPTY.with(SALT, &salt));
        let searcher =
            device.search(&Logged(scenario.model), scenario.items as usize, plain.template());
        check(searcher.unwrap().table(SALT, &table).unwrap(), &scenario, &pairs, |score| {
            score as u64
        });
    });
}

fn an_own_rollback_matches_a_copy_per_pair(device: &Device) {
    let template = journalled();
    oracle::for_all(scenarios(device), |scenario| {
        let pairs = copy_per_pair(scenario.model, scenario.items, &template, &Tables::EMPTY);
        let searcher = device.search(&Small(scenario.model), scenario.items as usize, &template);
        check(searcher.unwrap(), &scenario, &pairs, |score| score as u64);
    });
}

fn floats_without_scratch_match_and_nan_never_wins(device: &Device) {
    let specials =
        vec![f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.0, -0.0, 1.5, -1.5];
    let values = prop::collection::vec(prop::sample::select(specials), 1..5);
    oracle::for_all((scenarios(device), values), |(scenario, values)| {
        let (table, tables) =
            (device.buffer(&values).unwrap(), Tables::EMPTY.with(VALUES, &values));
        let pairs = all_pairs(scenario.items, |pair| Lookup.score((), pair, &mut (), &tables));
        let searcher = device.search(&Lookup, scenario.items as usize, ()).unwrap();
        let summand = |score: f32| if score.is_nan() { 0 } else { score.to_bits().into() };
        check(searcher.table(VALUES, &table).unwrap(), &scenario, &pairs, summand);
    });
}

fn what_is_no_move_never_wins_and_settings_change_between_runs(device: &Device) {
    let searcher = Mutex::new(None);
    oracle::for_all((scenarios(device), any::<u16>()), |(scenario, salt)| {
        let (model, salt) = (Choosy { scores: scenario.model.scores }, [salt]);
        let tables = Tables::EMPTY.with(SALT, &salt);
        let score = |pair: [u32; 2]| {
            model.score(model.first(pair[0], &mut (), &tables), pair, &mut (), &tables)
        };
        let moves = |items| {
            Vec::from_iter(all_pairs(items, score).into_iter().filter(|pair| pair.score.is_some()))
        };
        let found = device.search(&model, scenario.items as usize, ()).unwrap().goal(scenario.goal);
        let mut fresh = found.top(scenario.top).pool(scenario.pool).slice_time(scenario.slice);
        fresh.set_table(SALT, &salt).unwrap();
        let (found, expected) = (fresh.run().unwrap(), moves(scenario.items));
        assert_eq!(found.best, best(&expected, scenario.goal, scenario.top));
        assert_eq!(
            found.checksum as i64,
            expected.iter().filter_map(|pair| pair.score).sum::<i64>()
        );

        let mut searcher = searcher.lock().unwrap();
        let kept = searcher.get_or_insert_with(|| device.search(&model, 12, ()).unwrap());
        kept.set_model(&model).unwrap();
        kept.set_table(SALT, &salt).unwrap();
        assert_eq!(kept.run().unwrap().best, best(&moves(12), Goal::Maximum, 1));
    });
}

fn pairs_that_overflow_their_log_are_counted(device: &Device) {
    let plain = Plain::new();
    let overflows = [1, 1_000].map(|writes| {
        let searcher = device.search(&Logged(Tangle::new(20, 100)), 10, plain.template()).unwrap();
        searcher.pool(PoolOptions::default().log_capacity(writes)).run().unwrap().log_overflows
    });
    assert!(matches!(overflows, [1..=45, 0]), "{overflows:?}");
}

fn large_slots_stay_within_their_budget(device: &Device) {
    let (items, budget) = match device.kind() {
        DeviceKind::Gpu => (2_000, 1_000_000_000),
        DeviceKind::Simulator => (70, 20_000_000),
        _ => (70, 300_000),
    };
    let (model, template) = (Large(Tangle::new(20, 1 << 30)), Box::new(journalled()));
    let search = |device: &Device, pool| {
        device.search(&model, items, &*template).unwrap().top(3).pool(pool).run().unwrap()
    };
    let found = search(device, PoolOptions::default().budget_bytes(budget));
    assert_eq!(found.pool.slot_bytes, 250_000);
    assert!((budget * 3 / 4..=budget).contains(&found.pool.total_bytes), "{:?}", found.pool);
    assert!(found.pool.limit == PoolLimit::Budget || rayon::current_num_threads() == 1);

    let expected = search(&Device::cpu(), PoolOptions::default());
    assert_eq!((found.checksum, found.best), (expected.checksum, expected.best));
}

fn ever_better_scores_lose_no_pair(device: &Device) {
    let items = if device.kind() == DeviceKind::Simulator { 150 } else { 3_000 };
    let pairs = all_pairs(items, |pair| Rising.score((), pair, &mut (), &Tables::EMPTY));
    let found = device.search(&Rising, items as usize, ()).unwrap().top(1_000).run().unwrap();
    assert_eq!(found.best, best(&pairs, Goal::Maximum, 1_000));
}

fn fewer_threads_find_the_same(device: &Device) {
    let searcher = || device.search(&Rising, 200, ()).unwrap();
    let [all, few] = [searcher(), searcher().max_threads(40)].map(|mut one| one.run().unwrap());
    assert_eq!((few.best, few.checksum, few.pool.slot_count), (all.best, all.checksum, 64));
}

fn the_pairs_of_four_billion_items_are_exact(device: &Device) {
    const PARTS: u64 = 1 << 50;
    let pool = PoolOptions::default().max_slots(64);
    let mut searcher = device.search(&Rising, 1 << 32, ()).unwrap().pool(pool);
    let last = Pair { first: u32::MAX - 1, second: u32::MAX, score: u64::MAX - (1 << 32) };
    assert_eq!(searcher.run_part(PARTS - 1, PARTS).unwrap().best, [last]);
    // The first part is 256 second items, with each of the first 32 items that is lower.
    let first = searcher.run_part(0, PARTS).unwrap();
    assert_eq!(
        (first.best[0].first, first.best[0].second, first.pairs),
        (31, 256, 256 * 32 - 31 * 16)
    );
}

fn a_stopped_search_gives_the_best_so_far(device: &Device) {
    let mut seen = Vec::new();
    let found = device
        .search(&Rising, 1 << 31, ())
        .unwrap()
        .slice_time(Duration::from_micros(20))
        .on_progress(|progress| {
            seen.push(progress);
            let moved = seen.iter().filter(|progress| progress.done > 0).count();
            if moved < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })
        .run()
        .unwrap();
    assert!(
        !found.complete && found.best.len() == 1 && seen.is_sorted_by_key(|progress| progress.done)
    );
    assert_eq!(
        seen.last().map(|last| (last.done, last.total)),
        Some((found.pairs, (1 << 61) - (1 << 30)))
    );
}

fn a_panic_in_a_search_is_an_error(device: &Device) {
    let (plain, sound) = (Plain::new(), Tangle::new(9, 100));
    // Lane 0 is the one that draws the warp's work.
    for panics in [[0, 1], [37, 60]] {
        let mut searcher =
            device.search(&Logged(Tangle { panics, ..sound }), 70, plain.template()).unwrap();
        let error = searcher.run().unwrap_err();
        let place = ("searches.rs", include_str!("../kernels/src/searches.rs"), "as requested");
        crate::failures::assert_panic(device, &error, place, "as requested");

        let unharmed =
            device.search(&Logged(sound), 70, plain.template()).unwrap().run_part(1, 3).unwrap();
        assert_eq!(searcher.run_part(1, 3).unwrap().checksum, unharmed.checksum);
    }
}

fn bad_searches_are_refused(device: &Device) {
    let plain = Plain::new();
    let searcher = || device.search(&Logged(Tangle::new(2, 2)), 9, plain.template()).unwrap();
    let options = PoolOptions::default();
    let refusals = [
        (device.search(&Rising, (1 << 32) + 1, ()).unwrap_err(), "at most 2^32"),
        (searcher().top(0).run().unwrap_err(), "top 0"),
        (searcher().top(usize::MAX).run().unwrap_err(), "ask for 1 to"),
        (searcher().run_part(0, 0).unwrap_err(), "no part 0"),
        (searcher().pool(options.budget_bytes(100)).run().unwrap_err(), "100 bytes is too small"),
        (searcher().pool(options.max_slots(0)).run().unwrap_err(), "`max_slots` is 0"),
        (searcher().pool(options.log_capacity(0)).run().unwrap_err(), "0 writes"),
    ];
    for (error, expected) in refusals {
        assert!(
            matches!(error, Error::Argument { .. }) && error.to_string().contains(expected),
            "{error}"
        );
    }
}

fn the_cpu_finds_a_broken_rollback(device: &Device) {
    let template = journalled();
    let run = |sticks| {
        device
            .search(&Small(Tangle { sticks, ..Tangle::new(9, 100) }), 50, &template)
            .unwrap()
            .check_rollback()
            .run()
    };
    if device.kind() != DeviceKind::Cpu {
        return assert!(run([3, 7]).unwrap_err().to_string().contains("needs the CPU"));
    }
    assert!(run([u32::MAX; 2]).unwrap().complete);
    assert!(matches!(run([3, 7]), Err(Error::Rollback { first: 3, second: Some(7), .. })));
    assert!(matches!(run([40, 0]), Err(Error::Rollback { first: 40, second: None, .. })));
}
