//! `perennial tissue`.

use std::fs::{self, File};

use approx::assert_abs_diff_eq;

use crate::common::{self, Folder, array, assert_fails, colours, json, npy, succeed};

const MODEL: &str = include_str!("../../../../cellml-crate/tests/models/relaxation.cellml");
const SHAPE: [usize; 3] = [4, 6, 10];
/// A wave from one end of that box, which takes a few ms.
pub const WAVE: &str = "tissue --model m.cellml --dx 0.5 --diffusion 1 --diffusion-across 0.4 --dt 0.02 --threshold -30";
pub const STIMULUS: &str = "--stimulus cells=:x:x:3,ms=1,current=-100";

fn is_live([a, b, c]: [usize; 3]) -> bool {
    (a + 2 * b + 3 * c) % 7 > 0
}

/// Those of the box in C's order, or in Fortran's.
fn positions(is_reversed: bool) -> impl Iterator<Item = [usize; 3]> + Clone {
    (0..240).map(move |at| {
        if is_reversed { [at % 4, at / 4 % 6, at / 24] } else { [at / 60, at / 10 % 6, at % 10] }
    })
}

fn doubles(shape: &[usize], values: impl IntoIterator<Item = f64>) -> Vec<u8> {
    npy(1, "'<f8'", false, shape, bytemuck::cast_slice(&Vec::from_iter(values)))
}

fn fibre(position @ [a, b, _]: [usize; 3]) -> [f64; 3] {
    if is_live(position) { [a as f64 - 1.0, b as f64, 3.0] } else { [0.0; 3] }
}

pub fn folder() -> Folder {
    let mask = Vec::from_iter(positions(false).map(|position| u8::from(is_live(position))));
    Folder::with(&[
        ("m.cellml", MODEL.as_bytes()),
        ("mask.npy", &npy(1, "'|b1'", false, &SHAPE, &mask)),
        ("fibres.npy", &doubles(&[4, 6, 10, 3], positions(false).flat_map(fibre))),
    ])
}

fn bits(folder: &Folder, name: &str) -> (Vec<u64>, Vec<u64>) {
    let (shape, values) = array::<f64>(&folder.path(name));
    (shape, values.into_iter().map(f64::to_bits).collect())
}

/// The activation of the first cell, the end of its fibre, the centre and the far corner in the benchmark of
/// Niederer and others (2011).
fn niederer(scale: usize, stimulated: usize, dt: f64, ms: f64) -> [f64; 4] {
    let (folder, [a, b, c]) = (Folder::with(&[]), [15, 35, 100].map(|extent| scale * extent));
    succeed(&mut folder.run(&format!(
        "tissue --cells {a}x{b}x{c} --dx {} --dt {dt} --duration {ms} --diffusion 0.0952984 --diffusion-across 0.0125758 \
         --stimulus cells=0:{stimulated}x0:{stimulated}x0:{stimulated},at=0,ms=2,current=-35.7143 --activation a.npy",
        0.2 / scale as f64
    )));
    let times = array::<f64>(&folder.path("a.npy")).1;
    [0, c - 1, (a / 2 * b + b / 2) * c + c / 2, a * b * c - 1].map(|place| times[place])
}

#[test]
fn the_coarsest_slab_matches_the_reference() {
    assert_abs_diff_eq!(
        niederer(1, 8, 0.01, 54.5)[..],
        [1.24, 35.02, 23.98, 54.03][..],
        epsilon = 0.02
    );
}

#[test]
#[ignore = "needs a GPU"]
fn finer_slabs_match_the_reference_and_the_paper() {
    assert_abs_diff_eq!(
        niederer(2, 15, 0.005, 46.0)[..],
        [1.23, 32.80, 20.93, 45.12][..],
        epsilon = 0.02
    );
    assert!((42.5..43.0).contains(&niederer(4, 30, 0.001, 43.0)[3]));
}

#[test]
fn a_line_is_the_cable() {
    let folder = Folder::with(&[]);
    let cable = json(&mut folder.run("cable --cells 40 --duration 330 --out cable.npy --json"));
    let tissue = json(&mut folder.run("tissue --cells 40 --duration 330 --stimulus cells=:5 --out v.npy --activation a.npy --apd d.npy --plot a.png --json"));
    let [frames, expected, times, apds] =
        ["v.npy", "cable.npy", "a.npy", "d.npy"].map(|name| array::<f64>(&folder.path(name)).1);
    assert_abs_diff_eq!(frames[..], expected[..], epsilon = 1e-9);
    assert_abs_diff_eq!(
        times[20],
        cable["activations"][1]["time_ms"].as_f64().unwrap(),
        epsilon = 1e-9
    );
    // The cable counts from the foot of the upstroke.
    assert_abs_diff_eq!(apds[20] + 0.5, cable["apd90_ms"].as_f64().unwrap(), epsilon = 0.3);
    assert_eq!(
        [&tissue["activation"]["cells"], &tissue["apd90"]["cells"], &tissue["frames"]],
        [40, 40, 331]
    );
}

#[test]
fn arrays_of_any_type_and_order_give_the_cpus_bits() {
    let (folder, outputs) =
        (folder(), "--duration 12 --activation a.npy --electrode -3,1,2 --ecg e.npy");
    succeed(&mut folder.run(&format!(
        "{WAVE} {STIMULUS} --mask mask.npy --fibres fibres.npy {outputs} --device cpu"
    )));
    let expected = ["a.npy", "e.npy"].map(|name| bits(&folder, name));
    for (position, &time) in positions(false).zip(&expected[0].1) {
        assert_eq!(f64::from_bits(time).is_finite(), is_live(position), "{position:?}");
    }

    let mask = Vec::from_iter(
        positions(true).flat_map(|position| (-7 * i32::from(is_live(position))).to_be_bytes()),
    );
    let fibres = (0..3)
        .flat_map(|axis| positions(true).map(move |position| 2 * fibre(position)[axis] as i16));
    let region = positions(false)
        .map(|position| if is_live(position) { f64::from(position[2] < 3) } else { f64::NAN });
    for (name, bytes) in [
        ("mask.npy", npy(1, "'>i4'", true, &SHAPE, &mask)),
        (
            "fibres.npy",
            common::gzip(&npy(
                2,
                "'<i2'",
                true,
                &[4, 6, 10, 3],
                bytemuck::cast_slice(&Vec::from_iter(fibres)),
            )),
        ),
        ("region.npy", doubles(&SHAPE, region)),
        ("points.npy", doubles(&[1, 3], [-3.0, 1.0, 2.0])),
    ] {
        fs::write(folder.path(name), bytes).unwrap();
    }
    let outputs = outputs.replace("--electrode -3,1,2", "--electrodes points.npy");
    succeed(&mut folder.run(&format!("{WAVE} --stimulus mask=region.npy,ms=1,current=-100 --mask mask.npy --fibres fibres.npy {outputs}")));
    assert_eq!(["a.npy", "e.npy"].map(|name| bits(&folder, name)), expected);
}

#[test]
fn every_output_has_the_same_voltages_and_goes_on_after_a_checkpoint() {
    let run = |folder: &Folder, more: &str| {
        let outputs = "--out v.npy --every-ms 2 --vtk a&b.pvd --trace 1,1,7 --trace 3,5,0 --traces t.npy --electrode 9,9,9 --ecg e.npy --sample-every 10";
        succeed(&mut folder.run(&format!(
            "{WAVE} {STIMULUS} --mask mask.npy {outputs} --activation a.npy --apd d.npy {more}"
        )))
    };
    let [whole, parts] = [folder(), folder()];
    run(&whole, "--duration 100 --plot a.png");
    run(&parts, "--duration 5 --checkpoint saved --movie v.gif");
    run(&parts, "--duration 100 --resume saved --plot a.png");
    for name in
        ["v.npy", "t.npy", "e.npy", "a.npy", "d.npy", "a&b.pvd", "a&b_000005000.vti", "a.png"]
    {
        assert!(
            fs::read(whole.path(name)).unwrap() == fs::read(parts.path(name)).unwrap(),
            "{name}"
        );
    }
    assert!(colours(&whole.path("a.png")).len() > 50);
    let mut film = gif::Decoder::new(File::open(parts.path("v.gif")).unwrap()).unwrap().into_iter();
    assert!(film.next().unwrap().unwrap().buffer != film.last().unwrap().unwrap().buffer);

    let [(shape, frames), (samples, traces)] = ["v.npy", "t.npy"].map(|name| bits(&whole, name));
    assert_eq!((shape, samples), (vec![51, 4, 6, 10], vec![501, 2]));
    for (frame, sample) in frames.chunks(240).zip(traces.chunks(2).step_by(10)) {
        assert_eq!([frame[77], frame[230]], *sample);
    }
    let list = fs::read_to_string(whole.path("a&b.pvd")).unwrap();
    assert!(
        list.matches("<DataSet").count() == 51
            && list.contains(r#"timestep="4" file="a&amp;b_000000200.vti""#),
        "{list}"
    );
    let image = vtkio::Vtk::import(whole.path("a&b_000000200.vti")).unwrap();
    let vtkio::model::DataSet::ImageData { extent, pieces, .. } = image.data else {
        panic!("it is no image")
    };
    let vtkio::model::Attribute::DataArray(voltages) =
        pieces[0].load_piece_data(None).unwrap().data.cell.remove(0)
    else {
        panic!("it has no array")
    };
    assert_eq!(extent.into_ranges(), [0..=10, 0..=6, 0..=4]);
    assert_eq!(
        bytemuck::cast_slice::<f64, u64>(&voltages.data.into_vec().unwrap()),
        &frames[480..720]
    );

    let changed = format!("{WAVE} {STIMULUS} --cells 4x6x10 --duration 100 --resume saved");
    assert_fails(&mut parts.run(&changed), 1, "--");
}

#[test]
fn a_second_stimulus_in_the_wake_of_the_first_starts_a_spiral() {
    let folder = folder();
    let sheet = "tissue --model m.cellml --set rate=0.01 --cells 60x60 --dx 1 --diffusion 0.3 --dt 0.1 --threshold -40 --duration 900 --measure-from 600 --json \
                 --stimulus cells=:x:3,current=-60";
    assert_eq!(json(&mut folder.run(sheet))["activation"]["cells"], 0);
    let spiral =
        json(&mut folder.run(&format!("{sheet} --stimulus cells=:30x:30,at=170,current=-60")));
    assert!(spiral["activation"]["cells"].as_u64().unwrap() > 3000, "{spiral}");
}

#[test]
fn a_run_can_branch_at_a_checkpoint_with_a_later_stimulus() {
    let (folder, wave) = (folder(), format!("{WAVE} {STIMULUS} --mask mask.npy --measure-from 90"));
    let second = |at: u32| format!("--stimulus cells=:x:x7:,at={at},current=-100 --duration 210");
    succeed(&mut folder.run(&format!("{wave} --duration 100 --checkpoint saved")));
    succeed(&mut folder.run(&format!("{wave} {} --resume saved --activation a.npy", second(200))));
    let whole = json(&mut folder.run(&format!("{wave} {} --activation b.npy --json", second(200))));
    assert!(bits(&folder, "a.npy") == bits(&folder, "b.npy") && whole["activation"]["cells"] != 0);
    assert_fails(
        &mut folder.run(&format!("{wave} {} --resume saved", second(99))),
        1,
        "change only later ones",
    );
}

#[test]
fn cells_at_the_front_when_measuring_starts_get_their_whole_apd() {
    let folder = Folder::with(&[]);
    let apds = |from: u32| {
        succeed(&mut folder.run(&format!(
            "tissue --cells 30 --stimulus cells=:5 --duration 330 --measure-from {from} --apd d.npy"
        )));
        array::<f64>(&folder.path("d.npy")).1
    };
    let later = Vec::from_iter(apds(5).into_iter().zip(apds(0)).filter(|(apd, _)| !apd.is_nan()));
    assert!(
        (5..25).contains(&later.len()) && later.iter().all(|(a, b)| (a - b).abs() < 1e-6),
        "{later:?}"
    );
}

#[test]
fn default_steps_are_safe_and_suit_the_other_options() {
    let (folder, limit) = (folder(), "--cells 100 --dx 0.1 --diffusion 0.25 --duration 60");
    for (arguments, dt) in [
        (format!("tissue {limit} --stimulus cells=:15"), 0.01),
        (format!("cable {limit} --stim-cells 15"), 0.01),
        ("tissue --cells 1x1x40 --dx 0.1 --duration 1".to_owned(), 0.02),
        ("tissue --cells 9 --every-ms 0.03 --duration 1".to_owned(), 0.015),
    ] {
        assert_eq!(
            json(&mut folder.run(&format!("{arguments} --json")))["dt_ms"],
            dt,
            "{arguments}"
        );
    }
    // So strong a pulse would ruin any short cable.
    succeed(&mut folder.run("tissue --model m.cellml --cells 9x9 --diffusion 1 --stimulus cells=4x4,current=-3000,ms=0.5 --duration 5"));
    let strong = "tissue --cells 40 --stimulus cells=:1,current=-400 --duration 5 --prepace 1 --prepace-period 10";
    assert_fails(&mut folder.run(strong), 1, "weaken --prepace-current");
    succeed(&mut folder.run(&format!("{strong} --prepace-current -52")));
}

#[test]
fn models_and_parameters_follow_their_maps_with_a_step_that_is_chosen() {
    let folder = Folder::with(&[
        ("a.cellml", MODEL.as_bytes()),
        ("b.cellml", MODEL.replace("0.005", "0.01").as_bytes()),
        ("which.npy", &npy(1, "'|u1'", false, &[3], &[0, 1, 0])),
        ("threshold.npy", &doubles(&[3], [0.1, 0.1, 0.9])),
    ]);
    let cells = "tissue --cells 3 --diffusion 0 --model a.cellml --model b.cellml --model-map which.npy --map threshold=threshold.npy";
    let apds = |more: &str| {
        succeed(&mut folder.run(&format!("{cells} --stimulus cells=:,current=-20 --threshold -70 --duration 100 --apd d.npy {more}")));
        array::<f64>(&folder.path("d.npy")).1
    };
    // As for these cells alone, in SciPy.
    let first = apds("");
    assert_abs_diff_eq!(first[..2], [77.405, 44.892][..], epsilon = 0.1);
    assert!(
        first[2] < 10.0 && apds("--prepace 2 --prepace-period 300")[0] < first[0] - 2.0,
        "{first:?}"
    );
}

#[test]
fn what_cannot_run_is_refused_before_any_output() {
    let folder = folder();
    let with = |at: usize, bad: f64| {
        positions(false)
            .flat_map(fibre)
            .enumerate()
            .map(move |(own, part)| if own / 3 == at { bad } else { part })
    };
    for (name, bytes) in [
        ("zero.npy", doubles(&[4, 6, 10, 3], with(77, 0.0))),
        ("nan.npy", doubles(&[4, 6, 10, 3], with(77, f64::NAN))),
        ("none.npy", doubles(&SHAPE, [0.0; 240])),
        ("twos.npy", doubles(&SHAPE, [2.0; 240])),
    ] {
        fs::write(folder.path(name), bytes).unwrap();
    }
    for (arguments, code, expected) in [
        (
            "--fibres zero.npy --diffusion-across 0.1",
            1,
            "the fibre of the cell [1, 1, 7] is [0.0, 0.0, 0.0]",
        ),
        ("--fibres nan.npy --diffusion-across 0.1", 1, "the fibre of the cell [1, 1, 7] is [NaN"),
        ("--fibres mask.npy --diffusion-across 0.1", 1, "it must have [4, 6, 10, 3]"),
        ("--fibres fibres.npy", 2, "--diffusion-across"),
        ("--fibres fibres.npy --diffusion-across 0.1 --dt 0.1", 2, "makes diffusion unstable"),
        ("--dt 0.07", 2, "must not exceed 6.7640e-2 ms"),
        ("--cells 10x6x4", 1, "has the shape [4, 6, 10]; it must have [10, 6, 4]"),
        ("--stimulus cells=0x0x0", 2, "touches no tissue"),
        ("--stimulus cells=2:2x:x:", 2, "touches no tissue"),
        ("--stimulus mask=none.npy", 2, "touches no tissue"),
        ("--stimulus cells=0:10x0:6x0:4", 2, "does not fit the box [4, 6, 10]"),
        ("--stimulus cells=:x:", 2, "does not fit the box"),
        ("--stimulus cells=:x:x:,count=2", 2, "add period="),
        ("--stimulus at=3", 2, "say where"),
        ("--stimulus cells=:x:x:,start=3", 2, "`start=3`"),
        ("--model m.cellml --model m.cellml", 2, "add --model-map"),
        ("--model m.cellml --model m.cellml --model-map twos.npy", 1, "has 2 at [0, 0, 1]"),
        ("--map g_kr=twos.npy", 1, "it has `g_Kr`"),
        ("--trace 0,0,0 --traces t.npy", 1, "no tissue at [0, 0, 0]"),
        ("--electrode 0.1,0.1,0.3 --ecg e.npy", 1, "inside the tissue"),
        ("--electrode 1,2 --ecg e.npy", 2, "each of the 3 axes"),
        ("--movie v.mp4", 2, "end its name in .gif"),
        ("--activation mask.npy", 2, "name the same file"),
    ] {
        assert_fails(
            &mut folder.run(&format!("tissue --mask mask.npy --out v.npy {arguments}")),
            code,
            expected,
        );
    }
    assert_fails(&mut folder.run("tissue --mask none.npy --out v.npy"), 1, "0 live cells");
    assert_fails(&mut folder.run("tissue --cells 9000x9000x9000 --out v.npy"), 1, "lower --cells");
    assert!(!folder.path("v.npy").exists());
    let burnt = "tissue --mask mask.npy --stimulus cells=1x1x7,current=-1e6";
    assert_fails(
        &mut folder.run(burnt),
        1,
        "the voltage of cell [1, 1, 7] is non-finite or beyond ±500 mV after step 1 ",
    );
}
