//! Tissue against what is known of waves, of diffusion and of their potentials.

use std::f64::consts::PI;
use std::ops::ControlFlow;

use approx::assert_abs_diff_eq;
use perennial::{Device, Mask, Ranks, States};
use perennial_cardiac::*;

const MODEL: &str = include_str!("../../../cellml-crate/tests/models/relaxation.cellml");
const MAPS: Maps = Maps { threshold: -30.0, from: 0.0, has_apd: true };

/// A cell with a cubic current, and with these constants.
fn cubic(constants: &[(&str, f64)]) -> Membrane {
    let mut model =
        Membrane::of(perennial_cellml::Model::parse(MODEL).unwrap(), Names::default()).unwrap();
    constants.iter().for_each(|(name, value)| model.set(name, *value).unwrap());
    model
}

fn after<const D: usize>(tissue: &Tissue, dt: f64, ms: f64) -> States<f64, D> {
    let (device, step) = (Device::cpu(), tissue.step(Scheme::rush_larsen(dt)).unwrap());
    let mut field = tissue.states(&device, &step).unwrap();
    device.equations(&step).unwrap().run(&mut field, (ms / dt).round() as u64).unwrap();
    field
}

fn with_maps() -> Measures {
    Measures { maps: Some(MAPS), ..Measures::default() }
}

/// Along fibres at an angle and across them, of a wave from the middle of a sheet.
fn velocities(degrees: f64, dx: f64) -> [f64; 2] {
    const HALF: f64 = 16.0;
    let (side, (sine, cosine)) =
        ((2.0 * HALF / dx).round() as usize, degrees.to_radians().sin_cos());
    let from_middle = |at: usize| (at as f64 + 0.5) * dx - HALF;
    let is_near = |place: usize| from_middle(place / side).hypot(from_middle(place % side)) < 2.4;
    let stimulus = Stimulus {
        region: Region::Listed((0..side * side).map(is_near).collect()),
        pulses: Pulses::new(-100.0, 0.8, None),
    };
    let conduction = Conduction {
        along: 1.0,
        across: 0.25,
        fibres: Some(vec![[sine, cosine, 0.0]; side * side]),
    };
    let cells = Composition::uniform(cubic(&[("rate", 0.0)])).unwrap();
    let tissue =
        Tissue::new(Anatomy::full(&[side; 2], dx), conduction, cells, vec![stimulus], with_maps())
            .unwrap();
    let times = activation(&after::<2>(&tissue, 0.01, 25.0)).unwrap();
    let time = |[y, x]: [f64; 2]| {
        let [(row, down), (column, right)] =
            [y, x].map(|at| (at + HALF) / dx - 0.5).map(|at| (at as usize, at.fract()));
        let along = |row: usize| {
            times[row * side + column] * (1.0 - right) + times[row * side + column + 1] * right
        };
        along(row) * (1.0 - down) + along(row + 1) * down
    };
    [[sine, cosine], [cosine, -sine]]
        .map(|way| 4.0 / (time(way.map(|part| 9.0 * part)) - time(way.map(|part| 5.0 * part))))
}

#[test]
fn velocities_at_an_angle_converge_to_those_of_aligned_fibres() {
    let [coarse, fine] =
        [0.4, 0.2].map(|dx| [0.0, 30.0, 45.0].map(|degrees| velocities(degrees, dx)));
    // A plane front has 0.4 mm/ms, and a curved one loses the coefficient over its radius.
    assert_abs_diff_eq!(fine[0][1], 0.4 - 0.25 / 7.0, epsilon = 0.01);
    for (angle, way) in [(1, 0), (1, 1), (2, 0), (2, 1)] {
        let [coarse, fine] =
            [coarse, fine].map(|speeds| (speeds[angle][way] / speeds[0][way] - 1.0).abs());
        assert!(
            fine < 0.01 && fine < 0.4 * coarse,
            "{angle}, {way}: off by {coarse}, and then by {fine}"
        );
    }
}

/// Without currents, in a ragged shape with random fibres, and at the longest step that is allowed.
#[test]
fn a_passive_masked_shape_conserves_charge_and_evens_out() {
    let passive = MODEL.replace(">200<", ">0<");
    for across in [0.1, 0.0] {
        let random = &mut fastrand::Rng::with_seed(1);
        let anatomy = Anatomy::masked(
            Mask::new(&[7, 8, 9], (0..504).map(|_| random.u8(..4) > 0)).unwrap(),
            0.5,
        );
        let fibres =
            Some((0..anatomy.cells()).map(|_| [(); 3].map(|()| random.f64() - 0.5)).collect());
        let start = Vec::from_iter((0..anatomy.cells()).map(|_| 0.1 * random.f64() - 0.08));
        let model =
            Membrane::of(perennial_cellml::Model::parse(&passive).unwrap(), Names::default())
                .unwrap();
        let cells = Composition::new(
            Ranks::ALONE,
            vec![model],
            Vec::new(),
            Population { columns: vec![("membrane.V".to_owned(), start.clone())] },
        );
        let tissue = Tissue::new(
            anatomy,
            Conduction { along: 1.0, across, fibres },
            cells.unwrap(),
            Vec::new(),
            Measures::default(),
        )
        .unwrap();
        let end = after::<3>(&tissue, tissue.stable_dt(), 100.0).get("membrane.V").unwrap();
        assert_abs_diff_eq!(end.iter().sum::<f64>(), start.iter().sum::<f64>(), epsilon = 1e-12);
        let mean = start.iter().sum::<f64>() / start.len() as f64;
        let [before, after] =
            [start, end].map(|values| values.iter().map(|v| (v - mean).powi(2)).sum::<f64>());
        assert!(
            after < before * if across > 0.0 { 0.02 } else { 0.5 },
            "{before}, and then {after}"
        );
    }
}

#[test]
fn fibres_along_an_axis_give_the_seven_point_result() {
    // The last cell's fibre is reversed and all but aligned, so that every cell needs weights.
    let maps = [[0.0, -1.0, 1e-13], [0.0, -2.0, 0.0]].map(|last| {
        let anatomy = Anatomy::masked(
            Mask::new(&[4, 12, 6], (0..288).map(|place| place % 17 > 0)).unwrap(),
            0.5,
        );
        let mut fibres = vec![[0.0, 3.0, 0.0]; anatomy.cells()];
        *fibres.last_mut().unwrap() = last;
        let stimulus = Stimulus {
            region: Region::Box(vec![0..2, 0..4, 0..3]),
            pulses: Pulses::new(-100.0, 2.0, None),
        };
        let (conduction, cells) = (
            Conduction { along: 1.0, across: 0.25, fibres: Some(fibres) },
            Composition::uniform(cubic(&[])),
        );
        let tissue =
            Tissue::new(anatomy, conduction, cells.unwrap(), vec![stimulus], with_maps()).unwrap();
        activation(&after::<3>(&tissue, 0.02, 20.0)).unwrap()
    });
    assert_abs_diff_eq!(maps[0][..], maps[1][..], epsilon = 1e-9);
}

/// A thin front across a bar is a layer of dipoles, whose potential is its step times its solid angle over 4π.
#[test]
fn a_planar_waves_pseudo_ecg_is_its_integral() {
    const DX: f64 = 0.25;
    let (shape, distances) = ([8, 12, 120], [10.0, 40.0, -45.0]);
    let electrodes = Vec::from(distances.map(|beyond| [1.0, 1.5, 30.0 + beyond]));
    let stimulus = Stimulus {
        region: Region::Box(vec![0..8, 0..12, 0..10]),
        pulses: Pulses::new(-100.0, 1.0, None),
    };
    let (conduction, cells) = (
        Conduction { along: 0.5, across: 0.1, fibres: None },
        Composition::uniform(cubic(&[("rate", 0.0)])),
    );
    let measures =
        Measures { electrodes: electrodes.clone(), traces: vec![vec![3, 4, 60]], maps: None };
    let tissue = Tissue::new(
        Anatomy::full(&shape, DX),
        conduction,
        cells.unwrap(),
        vec![stimulus],
        measures,
    )
    .unwrap();
    let field = after::<3>(&tissue, 0.02, 22.0);
    let observed = Device::cpu()
        .equations(&tissue.step(Scheme::rush_larsen(0.02)).unwrap())
        .unwrap()
        .observe(&field)
        .unwrap();
    let row =
        Vec::from_iter(field.get("membrane.V").unwrap()[..120].iter().map(|volts| 1e3 * volts));
    assert!(row[0] > 19.9 && row[119] < -79.9 && observed[0].sum == row[60]);

    for (observed, [_, _, x]) in observed[1..].iter().zip(electrodes) {
        let solid_angle = |ahead: f64| {
            4.0 * (1.0 * 1.5 / (ahead * (ahead * ahead + 1.0 + 1.5 * 1.5).sqrt())).atan()
        };
        let layers = row
            .windows(2)
            .zip(1..)
            .map(|(pair, face)| (pair[0] - pair[1]) * solid_angle(x - f64::from(face) * DX));
        approx::assert_relative_eq!(
            observed.sum,
            layers.sum::<f64>() / (4.0 * PI),
            max_relative = 2e-4
        );
    }
}

/// Three cells that are not coupled, and that are all paced at 0 and 200 ms.
fn apart(composition: Composition, maps: Maps) -> Tissue {
    let stimulus = Stimulus {
        region: Region::Listed(vec![true; 3]),
        pulses: Pulses::new(-30.0, 2.0, Some(200.0)),
    };
    let measures = Measures { maps: Some(maps), ..Measures::default() };
    Tissue::new(
        Anatomy::full(&[3], 1.0),
        Conduction::isotropic(0.0),
        composition,
        vec![stimulus],
        measures,
    )
    .unwrap()
}

fn beats(tissue: &Tissue, ms: f64) -> Vec<[f64; 2]> {
    let field = after::<1>(tissue, 0.02, ms);
    activation(&field).unwrap().into_iter().zip(apd(&field).unwrap()).map(Into::into).collect()
}

#[test]
fn each_cell_of_a_mixture_follows_its_own_model() {
    let weak = || {
        let mut weak = Membrane::ten_tusscher();
        weak.set("g_CaL", 5e-6).unwrap();
        weak
    };
    let models = || vec![weak(), cubic(&[]), cubic(&[("rate", 0.01)])];
    let mixed = beats(
        &apart(
            Composition::new(Ranks::ALONE, models(), vec![1.0, 2.0, 0.0], Population::default())
                .unwrap(),
            MAPS,
        ),
        199.0,
    );
    for (model, cell) in models().into_iter().zip([2, 0, 1]) {
        let alone = beats(&apart(Composition::uniform(model).unwrap(), MAPS), 199.0);
        assert_abs_diff_eq!(mixed[cell][..], alone[0][..], epsilon = 1e-8);
    }

    let variants = Composition::new(
        Ranks::ALONE,
        vec![Membrane::ten_tusscher(), weak()],
        vec![0.0, 1.0, 0.0],
        Population::default(),
    );
    let [one, both] = [Composition::uniform(weak()), variants]
        .map(|cells| apart(cells.unwrap(), MAPS).step(Scheme::rush_larsen(0.02)).unwrap());
    let [cost, mixed_cost] =
        [&one, &both].map(|step| step.explain::<f64>(1).unwrap().compiled.instructions);
    assert!(
        both.values() == one.values() + 1 && mixed_cost < cost * 5 / 4,
        "{cost} and {mixed_cost}"
    );
}

#[test]
fn pacing_beforehand_gives_each_cell_the_beat_that_it_would_have_had_later() {
    let cells = || {
        let maps =
            Population { columns: vec![("recovery.rate".to_owned(), vec![0.004, 0.01, 0.004])] };
        Composition::new(Ranks::ALONE, vec![cubic(&[])], Vec::new(), maps).unwrap()
    };
    let (first, later) = (
        beats(&apart(cells(), MAPS), 199.0),
        beats(&apart(cells(), Maps { from: 400.0, ..MAPS }), 599.0),
    );
    let (mut paced, pulses) =
        (cells(), Pulses { count: Some(2), ..Pulses::new(-30.0, 2.0, Some(200.0)) });
    paced
        .prepace(&Device::cpu(), (Scheme::rush_larsen(0.02), pulses), |_| ControlFlow::Continue(()))
        .unwrap();
    for (([time, apd], [later_time, later_apd]), [_, first_apd]) in
        beats(&apart(paced, MAPS), 199.0).into_iter().zip(later).zip(first)
    {
        assert_abs_diff_eq!([time + 400.0, apd][..], [later_time, later_apd][..], epsilon = 1e-8);
        assert!(apd < first_apd - 0.5, "{apd} after {first_apd}");
    }
}
