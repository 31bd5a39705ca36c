//! What files mean, and how broken ones are refused.

use std::f64::consts::PI;
use std::fs;

use approx::assert_relative_eq;
use perennial_cellml::{MAX_BYTES, MAX_DEPTH, Model};

const RELAXATION: &str = include_str!("models/relaxation.cellml");
const MATH: &str = r#"<math xmlns="http://www.w3.org/1998/Math/MathML">"#;

fn rates(model: &Model, time: f64, states: &[f64]) -> Vec<f64> {
    model.equations.step(1e-3).unwrap().rates([(time, states)]).unwrap().remove(0)
}

fn file(version: &str, body: &str) -> String {
    format!(
        r#"<model name="m" xmlns="http://www.cellml.org/cellml/{version}#" xmlns:xlink="http://www.w3.org/1999/xlink">{body}</model>"#
    )
}

fn derivative(state: &str, formula: &str) -> String {
    format!(
        "<apply><eq/><apply><diff/><bvar><ci>t</ci></bvar><ci>{state}</ci></apply>{formula}</apply>"
    )
}

/// The component `c`, with `more` in its second line and x' = `formula` in its third.
fn lone(more: &str, formula: &str) -> String {
    let variables = r#"<variable name="t" units="second"/><variable name="x" units="dimensionless" initial_value="0.5"/>"#;
    file(
        "2.0",
        &format!(
            "<component name=\"c\">{variables}\n{more}\n{MATH}{}</math></component>",
            derivative("x", formula)
        ),
    )
}

#[test]
fn connections_convert_units_and_annotations_are_found() {
    let model = Model::parse(RELAXATION).unwrap();
    let expected = [200.0 * 0.5 * (0.4 * 0.5 - 0.25), 5.0 * (0.5 - 0.25)];
    assert_relative_eq!(rates(&model, 0.0, &[-0.03, 0.25])[..], expected[..], max_relative = 1e-13);
    assert_relative_eq!(rates(&model, 0.011, &[-0.08, 0.0])[0], 20.0);

    let named = |name: &str| model.variables.iter().find(|variable| variable.name == name).unwrap();
    assert_eq!(named("membrane.V").terms, ["membrane_voltage"]);
    assert_eq!(named("membrane.i_stim").terms, ["membrane_stimulus_current"]);
    let far = named("recovery.V");
    assert_eq!(
        (&*far.source, far.factor, far.measured_in("volt")),
        ("membrane.V", 1000.0, Some(1e-3))
    );
    assert_eq!(
        (model.time.measured_in("second"), model.time.measured_in("volt")),
        (Some(1.0), None)
    );
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let (folder, expected) =
        (tempfile::tempdir().unwrap(), rates(&Model::parse(RELAXATION).unwrap(), 0.0, &[0.0, 0.1]));
    let utf16 =
        "\u{feff}".encode_utf16().chain(RELAXATION.encode_utf16()).flat_map(u16::to_le_bytes);
    let latin1 = RELAXATION
        .replace("UTF-8", "ISO-8859-1")
        .replace("FitzHugh", "\0")
        .bytes()
        .map(|byte| if byte == 0 { 0xb5 } else { byte })
        .collect();
    for bytes in [
        format!("\u{feff}{RELAXATION}").into_bytes(),
        RELAXATION.replace('\n', "\r\n").into_bytes(),
        RELAXATION.replace("<ci>", "<ci>\n  ").replace("</cn>", " </cn>").into_bytes(),
        RELAXATION.replace("cellml/1.0", "cellml/1.1").into_bytes(),
        utf16.collect(),
        latin1,
    ] {
        let path = folder.path().join("model.cellml");
        fs::write(&path, bytes).unwrap();
        assert_eq!(rates(&Model::open(path).unwrap(), 0.0, &[0.0, 0.1]), expected);
    }
}

#[test]
fn each_operator_has_its_meaning() {
    let x = 0.5_f64;
    let of = |operator: &str, operands: &str| {
        let operands = operands.split(' ').map(|one| {
            if one == "x" { "<ci>x</ci>".to_owned() } else { format!("<cn>{one}</cn>") }
        });
        format!("<apply><{operator}/>{}</apply>", String::from_iter(operands))
    };
    let with = |operator: &str, inner: &str| format!("<apply><{operator}/>{inner}</apply>");
    let (yes, no) = (of("lt", "0 x 1"), of("geq", "x 1"));
    for (formula, expected) in [
        (of("plus", "x 1 2"), 3.5),
        (of("minus", "x"), -x),
        (of("times", "x 3 4"), 6.0),
        (of("power", "x -3"), 8.0),
        (of("power", "x 1.3"), x.powf(1.3)),
        (of("rem", "-1.25 x"), -0.25),
        (of("quotient", "-1.25 x"), -2.0),
        (of("min", "1 x 2"), x),
        (of("max", "1 x 2"), 2.0),
        (of("root", "x"), x.sqrt()),
        (with("root", &format!("<degree><cn>3</cn></degree>{}", of("minus", "x"))), -x.cbrt()),
        (of("log", "x"), x.log10()),
        (with("log", "<logbase><cn>2</cn></logbase><ci>x</ci>"), -1.0),
        (of("ln", "x"), x.ln()),
        (of("ceiling", "x"), 1.0),
        (of("floor", "x"), 0.0),
        (of("sec", "x"), 1.0 / x.cos()),
        (of("cot", "x"), 1.0 / x.tan()),
        (of("csch", "x"), 1.0 / x.sinh()),
        (of("arccos", "x"), PI / 3.0),
        (of("arcsinh", "x"), x.asinh()),
        (of("arctanh", "x"), x.atanh()),
        (of("arcsech", "x"), 2_f64.acosh()),
        (with("times", "<pi/><exponentiale/><ci>x</ci>"), PI * 1_f64.exp() * x),
        (r#"<cn type="rational">1<sep/>4</cn>"#.to_owned(), 0.25),
        ("<semantics><ci>x</ci><annotation>x</annotation></semantics>".to_owned(), x),
        (with("xor", &format!("{yes}{no}")), 1.0),
        (with("and", &format!("{yes}{no}")), 0.0),
        (with("not", &of("neq", "x 0.5")), 1.0),
        (
            format!(
                "<piecewise><piece><cn>1</cn>{no}</piece><piece><cn>2</cn>{yes}</piece><piece><cn>3</cn><true/></piece></piecewise>"
            ),
            2.0,
        ),
    ] {
        let actual = rates(&Model::parse(&lone("", &formula)).unwrap(), 0.0, &[x])[0];
        assert!((actual - expected).abs() <= 1e-15 * expected.abs(), "{formula} is {actual}");
    }
}

#[test]
fn a_component_and_its_units_can_be_imported_twice() {
    let pool = format!(
        r#"<units name="minute"><unit units="second" multiplier="60"/></units>
        <component name="pool">
          <variable name="t" units="minute"/><variable name="start" units="dimensionless"/>
          <variable name="x" units="dimensionless" initial_value="start"/><variable name="k" units="dimensionless"/>
          {MATH}{}</math>
        </component>
        <component name="inner"><variable name="k" units="dimensionless" initial_value="-30"/></component>
        <component name="unused"><variable name="broken" units="none"/></component>
        <encapsulation><component_ref component="pool"><component_ref component="inner"/></component_ref></encapsulation>
        <connection component_1="pool" component_2="inner"><map_variables variable_1="k" variable_2="k"/></connection>"#,
        derivative("x", "<apply><times/><ci>k</ci><ci>x</ci></apply>")
    );
    let connect = |name: &str| {
        format!(
            r#"<connection component_1="main" component_2="{name}"><map_variables variable_1="t" variable_2="t"/><map_variables variable_1="{name}" variable_2="start"/></connection>"#
        )
    };
    let main = format!(
        r#"<import xlink:href="parts/my%20pool.cellml">
          <component name="a" component_ref="pool"/><component name="b" component_ref="pool"/><units name="min" units_ref="minute"/>
        </import>
        <units name="hour"><unit units="min" multiplier="60"/></units>
        <component name="main">
          <variable name="t" units="hour"/>
          <variable name="a" units="dimensionless" initial_value="2"/><variable name="b" units="dimensionless" initial_value="3"/>
        </component>{}{}"#,
        connect("a"),
        connect("b")
    );
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("main.cellml");
    fs::write(&path, file("2.0", &main)).unwrap();
    assert!(Model::open(&path).unwrap_err().to_string().contains("there is no file"));
    fs::create_dir(folder.path().join("parts")).unwrap();
    fs::write(folder.path().join("parts/my pool.cellml"), file("2.0", &pool)).unwrap();

    let model = Model::open(&path).unwrap();
    let step = model.equations.step(1.0).unwrap();
    assert_eq!(
        Vec::from_iter(step.variables().iter().map(|one| (&*one.name, one.initial))),
        [("a.x", 2.0), ("b.x", 3.0)]
    );
    let seconds = model.time.measured_in("second").unwrap();
    assert_relative_eq!(
        rates(&model, 0.0, &[2.0, 3.0])[..],
        [-seconds, -1.5 * seconds][..],
        max_relative = 1e-15
    );
    assert_eq!(model.files.len(), 2);

    let import = |href: &str| {
        file(
            "1.1",
            &format!(
                r#"<import xlink:href="{href}"><component name="a" component_ref="a"/></import>"#
            ),
        )
    };
    for (href, expected) in
        [("main.cellml", "circle"), ("https://example.invalid/a.cellml", "nothing is fetched")]
    {
        fs::write(&path, import(href)).unwrap();
        let message = Model::open(&path).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn what_is_broken_is_refused_with_its_line_and_component() {
    let y = r#"<variable name="y" units="dimensionless"/>"#;
    let equation = |sides: &str| format!("{y}{MATH}<apply><eq/>{sides}</apply></math>");
    let nested = format!(
        "{}<ci>x</ci>{}",
        "<apply><minus/>".repeat(MAX_DEPTH),
        "</apply>".repeat(MAX_DEPTH)
    );
    for (text, place, problem) in [
        (lone("<reaction/>", "<ci>x</ci>"), "line 2, component `c`", "reactions are not supported"),
        (lone("<reset/>", "<ci>x</ci>"), "line 2, component `c`", "resets are not supported"),
        (lone(y, "<ci>y</ci>"), "line 3, component `c`", "`y` has no value"),
        (lone("", "<ci>z</ci>"), "line 3, component `c`", "`z` is not declared"),
        (lone("", "<cn>1,5</cn>"), "line 3, component `c`", "`1,5` is not a finite number"),
        (
            lone("", "<apply><int/><ci>x</ci></apply>"),
            "line 3, component `c`",
            "<int> is not supported",
        ),
        (
            lone("", "<apply><divide/><ci>x</ci></apply>"),
            "line 3, component `c`",
            "cannot take 1 operands",
        ),
        (
            lone(&equation("<apply><exp/><ci>y</ci></apply><cn>2</cn>"), "<ci>y</ci>"),
            "line 2, component `c`",
            "implicit equations",
        ),
        (
            lone(&equation("<ci>y</ci><apply><exp/><ci>y</ci></apply>"), "<ci>y</ci>"),
            "line 2, component `c`",
            "c.y",
        ),
        (
            lone(&format!("{y}{MATH}{}</math>", derivative("y", "<cn>1</cn>")), "<ci>y</ci>"),
            "line 2, component `c`",
            "initial value",
        ),
        (
            lone(&format!("{MATH}{}</math>", derivative("x", "<cn>1</cn>")), "<ci>x</ci>"),
            "line 3, component `c`",
            "already has the equation in line 2",
        ),
        (lone("", &nested), "line 3", "nested over 256 deep"),
        (
            RELAXATION.replace(r#"name="V" units="mV""#, r#"name="V" units="ms""#),
            "line 90",
            "no factor converts",
        ),
        (RELAXATION[..3000].to_owned(), "line", "not well-formed XML"),
        ("<html><body>Not found</body></html>".to_owned(), "line 1", "give a model in CellML"),
        (file("1.0", ""), "", "no differential equation"),
        (" ".repeat(MAX_BYTES + 1), "", "larger than 32 MiB"),
    ] {
        let message = Model::parse(&text).unwrap_err().to_string();
        assert!(message.starts_with(place) && message.contains(problem), "{message}");
    }
}

/// Tags, names and numbers are dropped, repeated and exchanged.
#[test]
fn a_damaged_file_is_read_or_refused_in_one_line() {
    let (mut read, mut refused) = (0, 0);
    let ways = [
        Vec::from_iter(RELAXATION.split_inclusive(['>', '<', '"'])),
        Vec::from_iter(RELAXATION.split_inclusive('\n')),
    ];
    for seed in 0..4_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut parts = ways[random.usize(..2)].clone();
        for _ in 0..random.usize(1..3) {
            let [at, other] = [(); 2].map(|()| random.usize(..parts.len()));
            let is_alike = |part: &&&str| part.chars().last() == parts[at].chars().last();
            match random.u8(..4) {
                0 => _ = parts.remove(at),
                1 => parts.insert(at, parts[other]),
                _ => parts[at] = parts.iter().cycle().skip(other).find(is_alike).unwrap(),
            }
        }
        match Model::parse(&parts.concat()) {
            Ok(model) => {
                read += u32::from(model.equations.step(0.1).unwrap().explain::<f64>(1).is_ok())
            }
            Err(error) => {
                assert!(
                    !error.to_string().contains('\n') && error.to_string().contains(';'),
                    "seed {seed}: {error}"
                );
                refused += 1;
            }
        }
    }
    assert!(
        read > 200 && refused > 2_000 && read + refused == 4_000,
        "{read} read, {refused} refused"
    );
}
