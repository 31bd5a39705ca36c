//! What equations mean: methods, neighbours, parameters, failures and checkpoints.

use perennial::equations::{
    Equations, Expr, Method, Step, VariableKey, laplacian, ln, near, next, sin,
};
use perennial::{Checkpoint, Device, Error, Mask, States, Strategy};

use crate::oracle::{assert_same, point};

crate::cases! {
    ALL: diffusion_matches_a_plain_loop,
    ALL: masked_cells_and_their_many_observables_match_a_plain_loop,
    ALL: each_method_has_its_order,
    CPU: rush_larsen_steps_are_exact_for_a_gate,
    ALL: implicit_steps_solve_stiff_kinetics_and_keep_their_sum,
    CPU: an_implicit_step_that_would_turn_growth_round_ends_the_run,
    ALL: parameters_vary_by_member_and_by_cell,
    ALL: a_bad_state_ends_the_run_with_its_name_step_and_cell,
    ALL: a_lone_cell_that_blows_up_is_named_with_its_first_bad_step,
    ALL: a_light_plane_names_its_first_bad_cell,
    ALL: a_run_ends_on_a_condition,
    ALL: a_checkpoint_resumes_with_the_same_bits,
    CPU: mistakes_are_named,
}

fn after<const D: usize>(
    device: &Device,
    step: &Step,
    shape: [usize; D],
    steps: u64,
) -> States<f64, D> {
    let mut field = device.states(step, shape).unwrap();
    device.equations(step).unwrap().run(&mut field, steps).unwrap();
    field
}

/// The first axis is a ring, the second is held at 8 beyond its end, and the others are closed.
fn diffusion_matches_a_plain_loop(device: &Device) {
    const SHAPE: [usize; 3] = [3, 5, 34];
    let mut equations = Equations::new();
    let u = equations.state("u", 0.0);
    equations.rate(u, laplacian(u) + near(u, [1, 0, -1]));
    equations.boundary(u, 1, [None, Some(8.0.into())]);
    let step = equations.step(0.125).unwrap();

    // With so few bits, nothing is rounded.
    let mut expected = Vec::from_iter((0..510).map(|cell| f64::from(cell * 7 % 11)));
    let mut field = device.states(&step, SHAPE).unwrap();
    field.set(u, &expected).unwrap();
    device.equations(&step).unwrap().periodic([true, false, false]).run(&mut field, 6).unwrap();
    for _ in 0..6 {
        let at = |[z, y, x]: [isize; 3]| match y {
            5 => 8.0,
            _ => expected[((z.rem_euclid(3) * 5 + y.max(0)) * 34 + x.clamp(0, 33)) as usize],
        };
        expected = Vec::from_iter((0..510).map(|cell| {
            let [z, y, x] = point(cell, SHAPE).map(|along| along as isize);
            let around = [-1, 1]
                .map(|side| at([z + side, y, x]) + at([z, y + side, x]) + at([z, y, x + side]));
            at([z, y, x])
                + 0.125 * (around[0] + around[1] - 6.0 * at([z, y, x]) + at([z + 1, y, x - 1]))
        }));
    }
    assert_same(&field.get(u).unwrap(), &expected);
}

/// A cell sees itself in place of one that is not live. The last axis is a ring.
fn masked_cells_and_their_many_observables_match_a_plain_loop(device: &Device) {
    const SHAPE: [usize; 3] = [5, 9, 47];
    let mut equations = Equations::new();
    let u = equations.state("u", 0.0);
    equations
        .rate(u, laplacian(u) + near(u, [-1, 1, 1]) + equations.position(1) + equations.extent(2));
    (0..19).for_each(|shift| {
        equations.observe(near(u, [0, 0, 1]) - u + f64::from(shift) * equations.position(0))
    });
    let step = equations.step(0.125).unwrap();
    let mut integrator = device.equations(&step).unwrap().periodic([false, false, true]);

    for share in [60, 100, 1] {
        let is_live = Vec::from_iter((0..2115).map(|_| fastrand::u8(..100) < share));
        let (mask, mut values) = (
            Mask::new(&SHAPE, is_live.clone()).unwrap(),
            Vec::from_iter((0..2115).map(|place| f64::from(place * 7 % 11))),
        );
        let live = |values: &[f64]| {
            Vec::from_iter((0..2115).filter(|&place| is_live[place]).map(|place| values[place]))
        };
        let line = device.states::<f64, 1>(&step, [mask.cells()]).unwrap();
        let mut field =
            if share == 100 { line.split(1, SHAPE) } else { line.masked(&mask) }.unwrap();
        field.set(u, &live(&values)).unwrap();
        integrator.run(&mut field, 9).unwrap();

        let seen = |values: &[f64], place: usize, offset: [isize; 3]| {
            let [z, y, x] = [0, 1, 2].map(|axis| point(place, SHAPE)[axis] as isize + offset[axis]);
            let other = ((z.clamp(0, 4) * 9 + y.clamp(0, 8)) * 47 + x.rem_euclid(47)) as usize;
            values[if is_live[other] { other } else { place }]
        };
        for _ in 0..9 {
            values = Vec::from_iter((0..2115).map(|place| {
                let offsets = [
                    [1, 0, 0],
                    [-1, 0, 0],
                    [0, 1, 0],
                    [0, -1, 0],
                    [0, 0, 1],
                    [0, 0, -1],
                    [-1, 1, 1],
                ];
                let around: f64 =
                    offsets.into_iter().map(|offset| seen(&values, place, offset)).sum();
                values[place]
                    + 0.125 * (around - 6.0 * values[place] + (point(place, SHAPE)[1] + 47) as f64)
            }));
        }
        assert_same(&field.get(u).unwrap(), &live(&values));
        let sums = (0..19).map(|shift| {
            let value = |place: usize| {
                seen(&values, place, [0, 0, 1]) - values[place]
                    + (shift * point(place, SHAPE)[0]) as f64
            };
            mask.places().map(value).sum::<f64>()
        });
        assert!(integrator.observe(&field).unwrap().iter().map(|observed| observed.sum).eq(sums));
    }
}

/// Two coupled cells whose mean is driven by sin t, and whose difference decays.
fn each_method_has_its_order(device: &Device) {
    use Method::*;
    let exact = |coupling: f64| {
        (1_f64.sin() - 1_f64.cos()) / 2.0 + 1.5 / 1_f64.exp() + (-1.0 - 2.0 * coupling).exp()
    };
    let cases = [
        (Euler, 1.0, 1),
        (RushLarsen, 0.0, 1),
        (GeneralisedRushLarsen, 1.0, 1),
        (Implicit, 1.0, 1),
        (Rk4, 0.0, 4),
        (Rk4, 1.0, 4),
    ];
    for (method, coupling, order) in cases {
        let [coarse, fine] = [32, 64].map(|steps| {
            let mut equations = Equations::new();
            let u = equations.state("u", 0.0);
            equations.rate(u, sin(equations.time()) - u + coupling * laplacian(u));
            equations.method(method);
            let step = equations.step(1.0 / steps as f64).unwrap();
            let mut pair = device.states::<f64, 1>(&step, [2]).unwrap();
            pair.set(u, &[2.0, 0.0]).unwrap();
            device.equations(&step).unwrap().run(&mut pair, steps).unwrap();
            pair.get(u).unwrap()[0] - exact(coupling)
        });
        assert!(
            ((coarse / fine).log2() - f64::from(order)).abs() < 0.15,
            "{method}: {coarse:e}, then {fine:e}"
        );
    }
}

fn rush_larsen_steps_are_exact_for_a_gate(device: &Device) {
    let mut equations = Equations::new();
    let [v, m, h, c] = ["v", "m", "h", "c"].map(|name| equations.state(name, 0.5));
    equations.update(v, v);
    equations.rate(m, 6.0 * v * (1.0 - m) - 2.0 * v * m);
    equations.rate(h, (v / 2.0 - h) / (v / 4.0));
    equations.rate(c, -c * c);
    equations.method(Method::RushLarsen);
    let driven = |name: &str| (name.to_owned(), Some("v".to_owned()));
    assert_eq!(equations.gates().unwrap(), [driven("m"), driven("h")]);
    let values = after(device, &equations.step(0.5).unwrap(), [1], 1).cell(0).unwrap();
    let expected = [0.5, 0.75 - 0.25 * (-2_f64).exp(), 0.25 + 0.25 * (-4_f64).exp(), 0.375];
    approx::assert_abs_diff_eq!(values[..], expected[..], epsilon = 1e-15);
}

/// Robertson's reactions, whose state at t = 0.4 is a standard test of stiff solvers.
fn implicit_steps_solve_stiff_kinetics_and_keep_their_sum(device: &Device) {
    let mut equations = Equations::new();
    let [a, b, c] =
        [("a", 1.0), ("b", 3.6e-5), ("c", 0.0)].map(|(name, start)| equations.state(name, start));
    let (first, second) = (0.04 * a - 1e4 * b * c, 3e7 * b * b);
    equations.rate(a, -first);
    equations.rate(b, first - second);
    equations.rate(c, second);
    equations.method(Method::Implicit);
    let values = after(device, &equations.step(0.004).unwrap(), [1], 100).cell(0).unwrap();
    approx::assert_relative_eq!(
        values[..],
        [0.985_172, 3.386_4e-5, 0.014_794][..],
        max_relative = 4e-3
    );
    approx::assert_abs_diff_eq!(values.iter().sum::<f64>(), 1.000_036, epsilon = 1e-13);
}

fn an_implicit_step_that_would_turn_growth_round_ends_the_run(device: &Device) {
    let mut equations = Equations::new();
    let x = equations.state("x", 0.01);
    equations.rate(x, 100.0 * x * (1.0 - x));
    equations.method(Method::Implicit);
    approx::assert_abs_diff_eq!(
        after(device, &equations.step(0.004).unwrap(), [1], 250).get(x).unwrap()[0],
        1.0,
        epsilon = 1e-9
    );
    let step = equations.step(0.1).unwrap();
    let outcome =
        device.equations::<f64, 1>(&step).unwrap().run(&mut device.states(&step, [1]).unwrap(), 10);
    assert!(matches!(outcome, Err(Error::InvalidState { step: 1, .. })), "{outcome:?}");
}

fn parameters_vary_by_member_and_by_cell(device: &Device) {
    let mut equations = Equations::new();
    let [by_member, by_cell] =
        ["by member", "by cell"].map(|name| equations.parameter(name, 1.0).varying());
    let (x, constant) = (equations.state("x", 2.0 * by_cell), equations.parameter("constant", 1.0));
    equations.rate(
        x,
        by_member + constant * by_cell + 1000.0 * equations.position(0) / equations.extent(0),
    );
    equations.set(constant, 10.0);
    let step = equations.step(1.0).unwrap();
    let mut field = device.states::<f64, 1>(&step, [4]).unwrap().split(2, [2]).unwrap();
    let start = step.starter(&[by_cell.place(&step).unwrap()]);
    field.start_with(|cell, values| start(&[cell as f64], values)).unwrap();
    field.set("by member", &[100.0, 200.0]).unwrap();
    device.equations(&step).unwrap().run(&mut field, 1).unwrap();
    assert_eq!(field.get(x).unwrap(), [100.0, 612.0, 224.0, 736.0]);
}

/// The state is back in its range a step later, so a check now and then would miss it.
fn a_bad_state_ends_the_run_with_its_name_step_and_cell(device: &Device) {
    for (strategy, bad) in [
        (Strategy::Team, 3.0),
        (Strategy::Resident, f64::NAN),
        (Strategy::Streaming, -3.0),
        (Strategy::Direct, f64::INFINITY),
    ] {
        let mut equations = Equations::new();
        let (u, w) =
            (equations.state("u", 1.0), equations.state("w \"%r1; }", 0.0).within(-2.0..2.0));
        let heavy = (1..12).map(|n| ln(u + f64::from(n))).sum::<Expr>();
        equations.rate(u, 0.1 * laplacian(u) + 1e-3 * heavy);
        let is_struck = equations.steps().eq(16.0) & equations.position(0).eq(37.0);
        equations.update(w, is_struck.select(bad, 0.0));
        let step = equations.step(1.0).unwrap();
        let mut field = device.states::<f64, 1>(&step, [40]).unwrap();
        let error =
            device.equations(&step).unwrap().strategy(strategy).run(&mut field, 40).unwrap_err();
        assert!(
            matches!(&error, Error::InvalidState { name, step: 17, cell: 37, .. } if name == "w \"%r1; }"),
            "{strategy}: {error}"
        );
        assert!(matches!(field.get(u), Err(Error::Spoiled)));
    }
}

/// Such cells are checked less often, and then stepped again. The first state overflows, and the second strays
/// for one step.
fn a_lone_cell_that_blows_up_is_named_with_its_first_bad_step(device: &Device) {
    for (stray, expected) in [(100.0, ("x", 10)), (5.0, ("y", 6))] {
        let mut equations = Equations::new();
        let (x, y) = (equations.state("x", 0.0), equations.state("y", 0.0).within(0.0..=1.0));
        equations.rate(x, x * x);
        equations.update(y, (equations.steps().eq(stray) & x.gt(0.0)).select(2.0, 0.0));
        let step = equations.step(1.0).unwrap();
        let mut field = device.states::<f64, 1>(&step, [700]).unwrap();
        field.set_from_fn(x, |cell| if cell == 613 { 2.0 } else { 0.0 }).unwrap();
        let error = device
            .equations(&step)
            .unwrap()
            .strategy(Strategy::Streaming)
            .run(&mut field, 39)
            .unwrap_err();
        assert!(
            matches!(&error, Error::InvalidState { name, step, cell: 613, .. } if (&**name, *step) == expected),
            "{error}"
        );
    }
}

/// The state strays for one step, in the rows at an end and in between, and at each level of a pass.
fn a_light_plane_names_its_first_bad_cell(device: &Device) {
    let strays = [(4, [0, 23]), (5, [17, 24]), (6, [39, 0]), (7, [20, 49]), (8, [9, 9])];
    let each = |strategy| strays.map(|stray| (strategy, stray));
    for (strategy, (stray, [y, x])) in [Strategy::Tiled, Strategy::Marching].map(each).concat() {
        let mut equations = Equations::new();
        let (u, w) = (equations.state("u", 1.0), equations.state("w", 0.0).within(0.0..=1.0));
        let when = equations.parameter("when", -1.0).varying();
        equations.rate(u, 0.1 * laplacian(u));
        equations.update(w, equations.steps().eq(when).select(2.0, 0.0));
        let (step, cell) = (equations.step(1.0).unwrap(), 50 * y + x);
        let mut field = device.states::<f64, 2>(&step, [40, 50]).unwrap();
        let later = |other| if other % 7 == 0 { stray + 1 } else { 99 };
        field
            .set_from_fn(when, |at| f64::from(if at == cell { stray } else { later(at) }))
            .unwrap();
        let integrator = device.equations(&step).unwrap().strategy(strategy);
        let error = integrator.tile([32, 48]).run(&mut field, 10).unwrap_err();
        assert!(
            matches!(&error, Error::InvalidState { name, step, cell: at, .. }
                if (&**name, *step, *at) == ("w", stray as u64 + 1, cell)),
            "{error}"
        );
    }
}

fn a_run_ends_on_a_condition(device: &Device) {
    let mut equations = Equations::new();
    let x = equations.state("x", 0.0);
    equations.rate(x, equations.position(0));
    equations.observe(2.0 * x);
    let step = equations.step(1.0).unwrap();
    let (mut field, mut integrator) =
        (device.states::<f64, 1>(&step, [40]).unwrap(), device.equations(&step).unwrap());
    integrator.run_until(&mut field, 1000, 4, |_, observed| observed[0].max > 700.0).unwrap();
    let observed = integrator.observe(&field).unwrap()[0];
    assert_eq!(
        (field.step(), observed.min, observed.max, observed.sum),
        (12, 0.0, 936.0, 18_720.0)
    );
}

fn a_checkpoint_resumes_with_the_same_bits(device: &Device) {
    let mut equations = Equations::new();
    let u = equations.state("u", 0.5);
    equations.rate(u, sin(equations.time() * equations.position(1)) + laplacian(u));
    equations.method(Method::Rk4);
    let (step, folder) = (equations.step(0.1).unwrap(), tempfile::tempdir().unwrap());
    let (path, mut checkpoint) =
        (folder.path().join("saved"), Checkpoint::new([("model", "test")]));
    checkpoint.put_states("u", &after(&Device::cpu(), &step, [3, 9], 3)).unwrap();
    checkpoint.save(&path).unwrap();

    let checkpoint = Checkpoint::open(&path, [("model", "test")]).unwrap();
    let mut field = checkpoint.states::<f64, 2>("u", device, &step).unwrap();
    device.equations(&step).unwrap().run(&mut field, 4).unwrap();
    assert_same(&field.get(u).unwrap(), &after(&Device::cpu(), &step, [3, 9], 7).get(u).unwrap());
    equations.method(Method::Euler);
    assert!(checkpoint.states::<f64, 2>("u", device, &equations.step(0.1).unwrap()).is_err());
}

fn mistakes_are_named(device: &Device) {
    type Mistake = (fn(&mut Equations, Expr), &'static str);
    let mistakes: [Mistake; 9] = [
        (|own, _| _ = own.state("y", 0.0), "`y` has no rate"),
        (|own, _| _ = own.parameter("x", 0.0), "two variables are named `x`"),
        (|_, x| _ = x.within(2.0..3.0), "`x` starts at 1"),
        (|own, x| own.rate(x + 1.0, 0.0), "`rate` was given a formula"),
        (|own, x| own.rate(x, Equations::new().state("other", 0.0)), "other equations"),
        (|own, x| own.rate(x, near(x, [2])), "cannot see as far"),
        (|own, x| own.observe(next(x)), "observe the state itself"),
        (|own, x| own.rate(x, (0..200_000).fold(x, |sum, _| sin(sum))), "over 200000 operations"),
        (
            |own, x| {
                let p = own.parameter("p", 0.0);
                own.set(p, p + 1.0);
                own.rate(x, p);
            },
            "`p` depends on itself",
        ),
    ];
    let sound = || {
        let mut equations = Equations::new();
        let x = equations.state("x", 1.0);
        equations.rate(x, -x);
        (equations, x)
    };
    for (make, expected) in mistakes {
        let (mut equations, x) = sound();
        make(&mut equations, x);
        let message = equations.step(0.1).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let step = sound().0.step(0.1).unwrap();
    let mut field = device.states::<f64, 1>(&step, [3]).unwrap();
    for (outcome, expected) in [
        (field.set("x", &[f64::NAN]), "`x` cannot be NaN"),
        (field.set("x", &[1.0, 2.0]), "2 values do not suit 3 cells"),
        (field.set("y", &[1.0]), "cells have no `y`"),
        (device.states::<f64, 2>(&step, [1 << 30, 1 << 30]).map(drop), "keep to 1 to 2^40"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}
