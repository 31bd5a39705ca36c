//! Random equations give the same bits on every back end, whatever the shape, plan, slices and snapshots.

use std::array;
use std::collections::HashSet;
use std::sync::Mutex;

use fastrand::Rng;
use perennial::equations::{Equations, Expr, Method, Number, Step, laplacian, near, next};
use perennial::{Device, DeviceKind, Error, Mask, Ranks, Snapshots, Strategy};
use proptest::prelude::any;

use crate::formulas::Formulas;
use crate::oracle::{self, assert_same};
use crate::ranks::among;

crate::cases! {
    ALL: random_equations_give_the_same_bits,
    ALL: light_planes_give_the_same_bits,
    ALL: split_equations_give_the_same_bits,
}

const STRATEGIES: [Strategy; 4] =
    [Strategy::Team, Strategy::Resident, Strategy::Streaming, Strategy::Direct];

/// What makes a random system, and the strategies that it is run with.
#[derive(Clone, Copy)]
struct Family(fn(&mut Rng) -> Step, &'static [Strategy]);

const LIGHT: Family = Family(light_system, &[Strategy::Tiled, Strategy::Marching]);

fn any_family<const D: usize>() -> Family {
    Family(system::<D>, &STRATEGIES)
}

/// It keeps every bit of a value that is not huge.
fn bounded(value: Expr) -> Expr {
    value.abs().lt(1e6).select(value % 50.0, 1.5)
}

fn system<const D: usize>(random: &mut Rng) -> Step {
    let mut equations = Equations::new();
    let states = Vec::from_iter(
        (0..random.usize(2..7))
            .map(|at| equations.state(&format!("x{at}"), 0.0).within(-200.0..200.0)),
    );
    let mut inputs = states.clone();
    inputs.extend([equations.parameter("own", 1.0).varying(), equations.time()]);
    if random.u8(..4) > 0 {
        let offset = array::from_fn::<_, D, _>(|_| random.i32(-1..=1));
        inputs.extend([
            laplacian(states[0]),
            near(states[random.usize(..2)], offset),
            equations.position(random.usize(..D)),
        ]);
        let values = [(); 2].map(|()| random.bool().then(|| 0.5 * states[1]));
        equations.boundary(states[0], random.usize(..D), values);
    }
    let count = if random.u8(..4) == 0 { 6 } else { 48 };
    let terms = Formulas::random(random, inputs.len(), count).exprs(&inputs);
    for (&state, terms) in states.iter().zip(terms.chunks(count / states.len())) {
        let drive =
            terms.iter().chain(&inputs[states.len()..]).map(|&term| bounded(term)).sum::<Expr>();
        equations.rate(state, bounded(drive) - state);
    }
    let peak = equations.state("peak", 0.0);
    equations.update(peak, peak.max(next(states[0])));
    equations.observe(states[1] * peak + laplacian(states[1]));
    equations.method(
        random.choice([Method::Euler, Method::Euler, Method::RushLarsen, Method::Rk4]).unwrap(),
    );
    equations.rewrites(random.u8(..4) > 0);
    equations.step(0.25).unwrap()
}

/// One for a plane, with no calls. Its states decay.
fn light_system(random: &mut Rng) -> Step {
    let mut equations = Equations::new();
    let method = random.choice([Method::Euler, Method::Euler, Method::Rk4]).unwrap();
    let count = if method == Method::Rk4 { 1 } else { random.usize(1..4) };
    let states = Vec::from_iter((1..=count).map(|at| equations.state(&format!("x{at}"), 0.0)));
    let own = equations.parameter("own", 1.0).varying();
    let drive = own + equations.time() + equations.position(0) - 0.5 * equations.position(1);
    let offset = [(); 2].map(|()| random.i32(-1..=1));
    let (last, spread) = (states[count - 1], laplacian(states[0]) + near(states[0], offset));
    equations.rate(states[0], 0.2 * spread + 0.1 * drive - states[0]);
    for pair in states.windows(2) {
        let seen = if random.bool() { near(pair[0], offset) } else { pair[0] };
        equations.rate(pair[1], 0.9 * seen - pair[1]);
    }
    let values = [(); 2].map(|()| random.bool().then(|| 0.5 * last));
    equations.boundary(states[0], random.usize(..2), values);
    equations.observe(states[0] * last);
    equations.method(method);
    equations.step(0.25).unwrap()
}

/// The cells, the frames and the extremes of two runs. A `plan` chooses how they are done.
fn outcome<T: Number, const D: usize>(
    device: &Device,
    (seed, largest, Family(system, strategies)): (u64, usize, Family),
    narrow: fn(f64) -> T,
    mut plan: Option<(&mut Rng, &mut HashSet<Strategy>)>,
) -> Vec<f64> {
    let random = &mut Rng::with_seed(seed);
    let (step, members) = (system(random), random.choice([1, 1, 3]).unwrap());
    let extent = (largest as f64 / members as f64).powf(1.0 / D as f64) as usize;
    let is_light = strategies == LIGHT.1;
    let shape: [usize; D] =
        array::from_fn(|_| random.usize(if is_light { 8 } else { 1 }..=extent + 1));
    let cells = members * shape.iter().product::<usize>();
    let is_masked = members == 1 && !is_light && random.u8(..3) == 0;
    let mask = Mask::new(&shape, (0..cells).map(|place| place == 0 || random.bool()))
        .ok()
        .filter(|_| is_masked);
    let line = device.states::<T, 1>(&step, [mask.as_ref().map_or(cells, Mask::cells)]).unwrap();
    let mut field =
        if let Some(mask) = &mask { line.masked(mask) } else { line.split(members, shape) }
            .unwrap();
    for variable in step.variables() {
        let values =
            Vec::from_iter((0..field.cells()).map(|_| narrow(100.0 * random.f64() - 50.0)));
        field.set(&*variable.name, &values).unwrap();
    }
    let (rings, every) = (array::from_fn(|_| random.bool()), [random.u64(1..4), random.u64(2..6)]);
    let (mut frames, mut extremes) = (Vec::new(), Vec::new());
    let mut steps_left = vec![random.u64(1..12), random.u64(1..4)];
    let is_recorded = random.u8(..4) > 0;
    let mut integrator = device.equations(&step).unwrap().periodic(rings);
    while let Some(&steps) = steps_left.last() {
        if let Some((random, _)) = &mut plan {
            integrator = integrator.max_slice_steps(random.u64(1..16));
            // Ranks cannot go on after a strategy that does not fit.
            if device.ranks() == Ranks::ALONE {
                integrator = integrator.strategy(*random.choice(strategies).unwrap());
            } else if is_light {
                integrator = integrator.strategy(Strategy::Marching);
            }
            if random.bool() {
                integrator = integrator
                    .tile(array::from_fn(|_| random.usize(1..40)))
                    .exchange_every(random.u32(1..5));
            }
        }
        let series = [
            Snapshots::variable(every[0], &step, "x1", |_, frame: &[T]| {
                frames.extend(device.ranks().gather(frame)?.into_iter().map(Into::into));
                Ok(())
            })
            .unwrap(),
            Snapshots::observables(every[1], |_, frame| {
                extremes.extend(frame.iter().flat_map(|observed| [observed.min, observed.max]));
                Ok(())
            }),
        ];
        match integrator.record(&mut field, steps, series.into_iter().filter(|_| is_recorded)) {
            // Then another is tried.
            Err(error @ Error::Argument { .. })
                if plan.is_some() && !is_light && error.to_string().contains("strategy") =>
            {
                continue;
            }
            report => plan
                .iter_mut()
                .zip(report.unwrap().strategy)
                .for_each(|((_, seen), used)| _ = seen.insert(used)),
        }
        steps_left.pop();
    }
    let cells = step.variables().iter().flat_map(|variable| field.get(&*variable.name).unwrap());
    cells.map(Into::into).chain(frames).chain(extremes).collect()
}

fn agrees<T: Number, const D: usize>(
    device: &Device,
    seed: u64,
    narrow: fn(f64) -> T,
    seen: &mut HashSet<Strategy>,
) {
    let case =
        (seed, if device.kind() == DeviceKind::Simulator { 150 } else { 4_000 }, any_family::<D>());
    let on_threads = |count| rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
    let expected = on_threads(1).install(|| outcome::<T, D>(&Device::cpu(), case, narrow, None));
    let plan = Some((&mut Rng::with_seed(!seed), seen));
    assert_same(&on_threads(3).install(|| outcome::<T, D>(device, case, narrow, plan)), &expected);
}

fn random_equations_give_the_same_bits(device: &Device) {
    let seen = Mutex::new(HashSet::new());
    let check = |(seed, kind): (u64, i32)| {
        let own = &mut HashSet::new();
        match kind {
            0 => agrees::<f64, 1>(device, seed, |x| x, own),
            1 => agrees::<f64, 2>(device, seed, |x| x, own),
            2 => agrees::<f64, 3>(device, seed, |x| x, own),
            3 => agrees::<f32, 1>(device, seed, |x| x as f32, own),
            4 => agrees::<f32, 2>(device, seed, |x| x as f32, own),
            _ => agrees::<f32, 3>(device, seed, |x| x as f32, own),
        }
        seen.lock().unwrap().extend(own.drain());
    };
    oracle::for_all((any::<u64>(), 0..6), check);
    assert!(device.kind() == DeviceKind::Cpu || *seen.lock().unwrap() == HashSet::from(STRATEGIES));
}

fn split_equations_give_the_same_bits(device: &Device) {
    let largest = if device.kind() == DeviceKind::Simulator { 150 } else { 4_000 };
    oracle::for_some(
        2 * oracle::SPLIT_CASES,
        (any::<u64>(), 0..3, 1..6_usize),
        |(seed, kind, count)| {
            let bits = |device: &Device| {
                let (random, seen) = (&mut Rng::with_seed(!seed), &mut HashSet::new());
                let plan = Some((random, seen)).filter(|_| device.ranks() != Ranks::ALONE);
                let values = match kind {
                    0 => outcome::<f64, 1>(device, (seed, largest, any_family::<1>()), |x| x, plan),
                    1 => outcome::<f32, 2>(
                        device,
                        (seed, largest, any_family::<2>()),
                        |x| x as f32,
                        plan,
                    ),
                    _ => outcome::<f64, 3>(device, (seed, largest, any_family::<3>()), |x| x, plan),
                };
                Ok(Vec::from_iter(values.into_iter().map(f64::to_bits)))
            };
            assert_same(&among(count, device, bits), &bits(&Device::cpu()).unwrap());
        },
    );
}

fn light_planes_give_the_same_bits(device: &Device) {
    let largest = if device.kind() == DeviceKind::Simulator { 3_000 } else { 200_000 };
    oracle::for_some(20, (any::<u64>(), any::<bool>(), 0..4_usize), |(seed, is_wide, ranks)| {
        let bits = |device: &Device, is_planned: bool| {
            let (random, seen) = (&mut Rng::with_seed(!seed), &mut HashSet::new());
            let (case, plan) = ((seed, largest, LIGHT), is_planned.then_some((random, seen)));
            let values = match is_wide {
                true => outcome::<f64, 2>(device, case, |x| x, plan),
                false => outcome::<f32, 2>(device, case, |x| x as f32, plan),
            };
            Ok(Vec::from_iter(values.into_iter().map(f64::to_bits)))
        };
        let found = match ranks {
            0 | 1 => bits(device, true).unwrap(),
            _ => among(ranks, device, |device| bits(device, true)),
        };
        assert_same(&found, &bits(&Device::cpu(), false).unwrap());
    });
}
