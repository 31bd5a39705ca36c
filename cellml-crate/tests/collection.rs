//! Published models against another program's derivatives.

use std::path::PathBuf;
use std::{env, fs};

use perennial_cellml::Model;
use serde_json::Value;

/// What rounding leaves of a rate such as (1 - steady state) / tau, when the steady state is all but 1.
const LAST_BIT: f64 = 1e-17;

fn numbers(array: &Value) -> Vec<f64> {
    array.as_array().unwrap().iter().map(|number| number.as_f64().unwrap()).collect()
}

/// The folder has the files and `expected.jsonl`, each of whose lines is
/// `{"file", "states": [NAME], "derivatives": [{"time", "state": [VALUE], "rates": [VALUE]}]}`.
#[test]
#[ignore = "needs a folder of models, named by PERENNIAL_CELLML"]
fn every_models_rates_are_the_expected_ones_rewritten_or_not() {
    let folder =
        PathBuf::from(env::var_os("PERENNIAL_CELLML").expect("PERENNIAL_CELLML names a folder"));
    let lines = fs::read_to_string(folder.join("expected.jsonl")).unwrap();
    let mut wrong = Vec::new();
    for case in lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let mut model = Model::open(folder.join(case["file"].as_str().unwrap())).unwrap();
        let names = case["states"].as_array().unwrap();
        for (are_on, point) in [true, false].into_iter().flat_map(|on| {
            case["derivatives"].as_array().unwrap().iter().map(move |point| (on, point))
        }) {
            model.equations.rewrites(are_on);
            let (step, time) =
                (model.equations.step(1.0).unwrap(), point["time"].as_f64().unwrap());
            assert_eq!(step.variables().len(), names.len(), "{}", case["file"]);
            let in_our_order = |key: &str| {
                let (values, place) = (numbers(&point[key]), |own: &str| {
                    names.iter().position(|name| name == own).expect(own)
                });
                Vec::from_iter(
                    step.variables().iter().map(|variable| values[place(&variable.name)]),
                )
            };
            let (state, expected) = (in_our_order("state"), in_our_order("rates"));

            // Where a rate's terms cancel, its rounding is as large as what the states' last bits do to it.
            let nudged = (0..state.len()).map(|at| {
                Vec::from_iter(
                    (0..)
                        .zip(&state)
                        .map(|(own, x)| if own == at { x * (1.0 + 1e-12) } else { *x }),
                )
            });
            let cells = Vec::from_iter([state.clone()].into_iter().chain(nudged));
            let rates = step.rates(cells.iter().map(|cell| (time, &**cell))).unwrap();
            for (at, (variable, expected)) in step.variables().iter().zip(expected).enumerate() {
                let (actual, slack) = (
                    rates[0][at],
                    rates.iter().map(|other| (other[at] - rates[0][at]).abs()).sum::<f64>(),
                );
                let error = (actual - expected).abs();
                if error > 1e-11 * expected.abs() + slack + LAST_BIT || error.is_nan() {
                    let (file, name) = (&case["file"], &variable.name);
                    wrong.push(format!(
                        "{file}, {name}, rewritten {are_on}: {actual:e}, not {expected:e}"
                    ));
                }
            }
        }
    }
    assert!(!lines.is_empty() && wrong.is_empty(), "{}", wrong.join("\n"));
}
