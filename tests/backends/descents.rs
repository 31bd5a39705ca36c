//! Every back end makes the moves of a sequential loop that copies the scratch for each pair.

use std::ops::ControlFlow;
use std::time::Duration;

use perennial::{
    Checkpoint, Descended, Descender, Device, DeviceKind, End, Error, Move, PoolOptions,
};
use perennial_kernels::descent::{Gain, State};
use perennial_kernels::{ExportedDescent, Tables};
use perennial_test_models::descents::{Bare, Element, OnAStruct, OnArrays, Ramble};
use perennial_test_models::mix::{SALT, mix};
use perennial_test_models::searches::{Store, Tangle};
use proptest::prelude::*;

use crate::oracle;
use crate::searches::{Plain, journalled};

crate::cases! {
    ALL: descents_without_scratch_match_a_loop,
    ALL: descents_on_arrays_match_a_loop,
    ALL: descents_on_a_struct_match_a_loop,
    GPU: large_descents_and_crowds_of_starts_match_the_cpu,
    ALL: a_descent_may_make_more_moves_than_a_launch_can_list,
    ALL: a_descent_stops_within_a_long_search,
    ALL: parameters_and_tables_change_between_descents,
    ALL: a_panic_in_a_descent_is_an_error,
    ALL: bad_descents_are_refused,
}

const SALTS: &[u16] = &[77];

/// The state, the moves, and why they ended.
type Path<G> = (Vec<Element>, Vec<Move<G>>, End);

#[derive(Clone, Debug)]
struct Scenario {
    model: Ramble,
    items: u32,
    /// Where the items are split, if they are.
    split: Option<u32>,
    elements: usize,
    starts: usize,
    max_moves: u64,
    pool: PoolOptions,
    slice: Duration,
    /// The slices after which the run moves to the CPU through a checkpoint, and later back.
    pauses: Option<u32>,
}

impl Scenario {
    fn split(&self) -> Option<u32> {
        self.split.map(|split| split % (self.items + 1))
    }
}

fn ramble(writes: u32, gains: u32) -> Ramble {
    Ramble { tangle: Tangle::new(writes, gains), terms: 0, declines: u32::MAX }
}

fn states(starts: usize, elements: usize) -> Vec<Vec<Element>> {
    let element = |start: usize, at: usize| {
        [0, 16, 32].map(|shift| (mix(start as u64, at as u64) >> shift) as u16)
    };
    (0..starts).map(|start| (0..elements).map(|at| element(start, at)).collect()).collect()
}

fn scenarios(device: &Device) -> impl Strategy<Value = Scenario> {
    let most = if device.kind() == DeviceKind::Simulator { 70 } else { 140_u32 };
    let sizes = prop_oneof![
        (prop_oneof![31..35_u32, 63..67_u32, 0..most], 1..3_usize),
        (prop_oneof![0..4_u32, 0..14_u32], 0..24_usize)
    ];
    let model = (
        1..32_u32,
        prop_oneof![1..6_u32, Just(1 << 30)],
        prop_oneof![Just(0), 1..70_u32],
        3..20_u32,
    )
        .prop_map(|(writes, gains, terms, declines)| Ramble {
            terms,
            declines,
            ..ramble(writes, gains)
        });
    let pool = (prop_oneof![1..200_u32, Just(u32::MAX)], prop_oneof![1..8_u32, 8..200_u32])
        .prop_map(|(slots, writes)| PoolOptions::default().max_slots(slots).log_capacity(writes));
    let slice = prop::sample::select(vec![Duration::from_nanos(50), Duration::from_millis(100)]);
    let elements = prop_oneof![0..3_usize, 0..500_usize];
    (
        sizes,
        model,
        elements,
        0..5_u64,
        pool,
        slice,
        prop::option::of(2..6_u32),
        prop::option::weighted(0.35, any::<u32>()),
    )
        .prop_map(
            |((items, starts), model, elements, max_moves, pool, slice, pauses, split)| Scenario {
                model,
                items,
                split,
                elements,
                starts,
                max_moves,
                pool,
                slice,
                pauses,
            },
        )
}

/// `gain` changes a scratch as a pair does.
fn descend<S: Clone, G: Gain>(
    scenario: &Scenario,
    (start, mut elements): (usize, Vec<Element>),
    mut scratch: S,
    gain: impl Fn([u32; 2], &mut S, State<Element>) -> Option<G>,
) -> Path<G> {
    let (tables, mut moves) = (Tables::EMPTY.with(SALT, SALTS), Vec::new());
    while (moves.len() as u64) < scenario.max_moves {
        let state = State::new(&elements, &tables).at(start as u64, moves.len() as u64);
        let mut best = None::<Move<G>>;
        for first in 0..scenario.split().unwrap_or(scenario.items) {
            for second in scenario.split().unwrap_or(first + 1)..scenario.items {
                let gain = gain([first, second], &mut scratch.clone(), state);
                if let Some(gain) = gain.filter(|gain| gain.partial_cmp(gain).is_some())
                    && best.is_none_or(|best| gain > best.gain)
                {
                    best = Some(Move { first, second, gain });
                }
            }
        }
        let Some(made) =
            best.filter(|best| scenario.model.accepts([best.first, best.second], state))
        else {
            return (elements, moves, End::Settled);
        };
        let pair = [made.first, made.second];
        gain(pair, &mut scratch, state);
        elements = (0..elements.len()).map(|index| Ramble::element(index, pair, state)).collect();
        moves.push(made);
    }
    (elements, moves, End::MaxMoves)
}

fn paths<G: Gain>(ends: Vec<Descended<Element, G>>) -> Vec<Path<G>> {
    ends.into_iter().map(|end| (end.state, end.moves, end.end)).collect()
}

fn check<'a, M: ExportedDescent<Element = Element>, S: Clone>(
    device: &Device,
    scenario: &Scenario,
    load: impl Fn(&Device) -> Descender<'a, M>,
    scratch: S,
    gain: impl Fn([u32; 2], &mut S, State<Element>) -> Option<M::Gain>,
) {
    let states = states(scenario.starts, scenario.elements);
    let expected = states
        .iter()
        .cloned()
        .enumerate()
        .map(|start| descend(scenario, start, scratch.clone(), &gain));
    let expected = Vec::from_iter(expected);
    let mut descenders = [device, &Device::cpu()].map(|device| {
        let (pauses, mut slices) = (scenario.pauses, 0_u32);
        let mut descender =
            load(device).pool(scenario.pool).slice_time(scenario.slice).on_progress(move |_| {
                slices += 1;
                let is_pause = pauses.is_some_and(|every| slices.is_multiple_of(every));
                if is_pause { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            });
        descender.set_table(SALT, SALTS).unwrap();
        match scenario.split() {
            Some(split) => descender.across(split as usize).unwrap(),
            None => descender,
        }
    });
    // This leaves the slots as some other start's.
    descenders[0].run(&[[9; 3]], 1).unwrap();
    let mut ends = descenders[0].run_many(&states, scenario.max_moves).unwrap();
    while ends.iter().any(|end| end.end == End::Stopped) {
        let mut checkpoint = Checkpoint::new([("", ""); 0]);
        checkpoint.put_descents("all", &ends);
        descenders.reverse();
        ends = descenders[0].resume(&checkpoint, "all", scenario.max_moves).unwrap();
    }
    assert_eq!(paths(ends), expected);
}

/// The order that the manual gives.
fn sum(terms: &[f64]) -> f64 {
    let running =
        |first: usize| terms.iter().skip(first).step_by(32).fold(0.0, |sum, term| sum + term);
    let mut sums = Vec::from_iter((0..32).map(running));
    while sums.len() > 1 {
        sums = sums.chunks(2).map(|two| two[0] + two[1]).collect();
    }
    sums[0]
}

fn descents_without_scratch_match_a_loop(device: &Device) {
    oracle::for_all(scenarios(device), |mut scenario| {
        let model = scenario.model;
        // The simulator takes long over the shuffles of each pair.
        scenario.items %= if model.terms > 0 { 41 } else { u32::MAX };
        let load =
            |device: &Device| device.descent(&Bare(model), scenario.items as usize, ()).unwrap();
        check(device, &scenario, load, (), |pair, (), state| {
            let gain = model
                .gain(pair, [Ramble::part(pair[0], 1, state), Ramble::part(pair[1], 2, state)])?;
            let terms =
                Vec::from_iter((0..model.terms).map(|index| Ramble::term(index, pair, state)));
            (gain != 0).then(|| f64::from(gain) + sum(&terms))
        });
    });
}

fn gain_on(
    model: Ramble,
    pair: [u32; 2],
    store: &mut impl Store,
    state: State<Element>,
) -> Option<i32> {
    let first = model.tangle.apply_first(pair[0], store, state.tables());
    model.gain_on((pair, first, Ramble::part(pair[1], 2, state)), store, state)
}

fn descents_on_arrays_match_a_loop(device: &Device) {
    let plain = Plain::new();
    oracle::for_all(scenarios(device), |scenario| {
        let Scenario { model, items, .. } = scenario;
        let load = |device: &Device| {
            device.descent(&OnArrays(model), items as usize, plain.template()).unwrap()
        };
        check(device, &scenario, load, plain.clone(), |pair, store, state| {
            gain_on(model, pair, store, state)
        });
    });
}

fn descents_on_a_struct_match_a_loop(device: &Device) {
    let template = journalled();
    oracle::for_all(scenarios(device), |scenario| {
        let Scenario { model, items, .. } = scenario;
        let load =
            |device: &Device| device.descent(&OnAStruct(model), items as usize, &template).unwrap();
        check(device, &scenario, load, template, |pair, store, state| {
            store.0[0] = 0;
            gain_on(model, pair, store, state)
        });
    });
}

fn large_descents_and_crowds_of_starts_match_the_cpu(device: &Device) {
    let (plain, template, model) =
        (Plain::new(), journalled(), Ramble { declines: 30, ..ramble(9, 1 << 30) });
    for (items, starts) in [(1_500, 1), (300, 7), (150, 70), (70, 200), (40, 1_000), (9, 20_000)] {
        let states = states(starts, 300_000 / starts);
        let [ours, expected] = [device, &Device::cpu()].map(|device| {
            let bare = [0, 40].map(|terms| {
                paths(
                    device
                        .descent(&Bare(Ramble { terms, ..model }), items, ())
                        .unwrap()
                        .run_many(&states, 6)
                        .unwrap(),
                )
            });
            let arrays = device
                .descent(&OnArrays(model), items, plain.template())
                .unwrap()
                .run_many(&states, 6);
            let own =
                device.descent(&OnAStruct(model), items, &template).unwrap().run_many(&states, 6);
            (bare, paths(arrays.unwrap()), paths(own.unwrap()))
        });
        assert!(ours == expected, "{starts} starts of {items} items");
    }
}

fn a_descent_may_make_more_moves_than_a_launch_can_list(device: &Device) {
    let moves = if device.kind() == DeviceKind::Gpu { 600_000 } else { 300 };
    let [ours, expected] = [device, &Device::cpu()].map(|device| {
        let descender = device.descent(&Bare(ramble(1, 1 << 30)), 8, ()).unwrap();
        paths(descender.slice_time(Duration::from_secs(60)).run_many(&states(1, 5), moves).unwrap())
    });
    assert!(ours == expected && ours[0].1.len() as u64 == moves);
}

fn a_descent_stops_within_a_long_search(device: &Device) {
    let mut seen = Vec::new();
    let descender = device
        .descent(&Bare(ramble(1, 9)), 1 << 32, ())
        .unwrap()
        .slice_time(Duration::from_micros(20));
    let mut descender = descender.on_progress(|progress| {
        seen.push(progress.done);
        if seen.len() < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    let end = descender.run(&[[1, 2, 3]], 2).unwrap();
    drop(descender);
    assert_eq!((end.end, end.state, end.moves), (End::Stopped, vec![[1, 2, 3]], vec![]));
    assert!(seen.len() == 3 && seen[0] > 0 && seen.is_sorted_by(|a, b| a < b), "{seen:?}");
}

fn parameters_and_tables_change_between_descents(device: &Device) {
    let (plain, states) = (Plain::new(), states(2, 9));
    let load = |gains| device.descent(&OnArrays(ramble(5, gains)), 20, plain.template()).unwrap();
    let (mut kept, mut seen) = (load(1), Vec::new());
    for (gains, salt) in [(9, 1), (9, 2), (1_000, 2)] {
        let table = device.buffer(&[salt]).unwrap();
        kept.set_model(&OnArrays(ramble(5, gains))).unwrap();
        kept.set_table(SALT, &[salt]).unwrap();
        let ours = paths(kept.run_many(&states, 3).unwrap());
        assert_eq!(
            ours,
            paths(load(gains).table(SALT, &table).unwrap().run_many(&states, 3).unwrap())
        );
        assert!(!seen.contains(&ours));
        seen.push(ours);
    }
}

fn a_panic_in_a_descent_is_an_error(device: &Device) {
    fn recovers<M: ExportedDescent<Element = Element>>(
        device: &Device,
        mut descender: Descender<M>,
        [sound, broken]: [M; 2],
        starts: usize,
    ) {
        let expected = paths(descender.run_many(&states(starts, 3), 2).unwrap());
        descender.set_model(&broken).unwrap();
        let error = descender.run_many(&states(starts, 3), u64::MAX).unwrap_err();
        let place = ("descents.rs", include_str!("../kernels/src/descents.rs"), "as the test asks");
        crate::failures::assert_panic(device, &error, place, "as the test asks");
        descender.set_model(&sound).unwrap();
        assert_eq!(paths(descender.run_many(&states(starts, 3), 2).unwrap()), expected);
    }

    // The first lanes are those that draw work and speak for their block.
    for (panics, starts) in [([0, 1], 1), ([38, 39], 1), ([5, 30], 3)] {
        for terms in [0, 3] {
            let sound = Ramble { terms, ..ramble(4, 99) };
            let models = [sound, Ramble { tangle: Tangle { panics, ..sound.tangle }, ..sound }];
            recovers(
                device,
                device.descent(&Bare(sound), 40, ()).unwrap(),
                models.map(Bare),
                starts,
            );
        }
    }
    let (plain, sound) = (Plain::new(), ramble(4, 99));
    let mut descender = device.descent(&OnArrays(sound), 40, plain.template()).unwrap();
    let expected = descender.run(&[], 2).unwrap().moves;
    descender
        .set_model(&OnArrays(Ramble { tangle: Tangle { panics: [0, 1], ..sound.tangle }, ..sound }))
        .unwrap();
    assert!(matches!(descender.run(&[], u64::MAX), Err(Error::Panicked { .. })));
    descender.set_model(&OnArrays(sound)).unwrap();
    assert_eq!(descender.run(&[], 2).unwrap().moves, expected);
}

fn bad_descents_are_refused(device: &Device) {
    let (plain, model) = (Plain::new(), ramble(2, 9));
    let descender = |items| device.descent(&OnArrays(model), items, plain.template()).unwrap();
    let mut checkpoint = Checkpoint::new([("", ""); 0]);
    checkpoint.put_descents("one", &[descender(9).run(&[[0; 3]], 1).unwrap()]);
    let (first, second, third) = plain.template();
    let shorter = device.descent(&OnArrays(model), 9, (&first[1..], second, third));
    let refusals = [
        (device.descent(&Bare(model), (1 << 32) + 1, ()).unwrap_err(), "at most 2^32"),
        (descender(9).run_many(&[vec![], vec![[0; 3]]], 1).unwrap_err(), "start 1 has 1 elements"),
        (
            descender(9).pool(PoolOptions::default().budget_bytes(100)).run(&[], 1).unwrap_err(),
            "too small",
        ),
        (descender(10).resume(&checkpoint, "one", 2).unwrap_err(), "of another descent"),
        (descender(9).across(10).unwrap_err(), "9 items cannot be split after 10"),
        (descender(9).across(4).unwrap().resume(&checkpoint, "one", 2).unwrap_err(), "`across`"),
        (descender(9).resume(&checkpoint, "two", 2).unwrap_err(), "no `two`"),
        (shorter.unwrap().resume(&checkpoint, "one", 2).unwrap_err(), "another scratch"),
    ];
    for (error, expected) in refusals {
        assert!(
            matches!(error, Error::Argument { .. }) && error.to_string().contains(expected),
            "{error}"
        );
    }
}
