//! The rows of descents. Our time is that of a whole run, with its transfers.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use bytemuck::Pod;
use perennial::{Descended, Descender, Device, Move};
use perennial_bench_models::searches::{BestReversal, DISTANCES, FLOWS, Swaps, TOUR};
use perennial_examples::two_opt::{City, TwoOpt, distance};
use perennial_kernels::ExportedDescent;

use crate::measure::{Comparison, REPEATS, Samples};
use crate::{Bench, baseline};

const UNIT: &str = "µs/move";
const FACILITIES: usize = 256;
/// The cities and the moves of the large tour, and of that on the CPU.
const LARGE: (usize, u64) = (20_000, 200);
const ON_THE_CPU: (usize, u64) = (2_400, 10);

fn microseconds(began: Instant, moves: usize) -> f64 {
    began.elapsed().as_secs_f64() * 1e6 / moves as f64
}

/// Random cities, with the first again at the end. Each is followed by its `nearest` that is left, or else by any.
fn tour(cities: usize, nearest: bool) -> Vec<City> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut tour =
        Vec::from_iter((0..cities).map(|_| [(); 2].map(|()| random.u32(..100_000) as f32)));
    for at in (1..cities).filter(|_| nearest) {
        let next = (at..cities).min_by_key(|&other| distance(tour[at - 1], tour[other]));
        tour.swap(at, next.unwrap_or(at));
    }
    tour.push(tour[0]);
    tour
}

type End<M> = Descended<<M as perennial_kernels::Descent>::Element, i32>;

fn ours<M: ExportedDescent<Gain = i32>>(
    mut descender: Descender<'_, M>,
    start: &[M::Element],
    max_moves: u64,
) -> Result<(Samples, End<M>)> {
    let end = descender.run(start, max_moves)?;
    let samples = Samples::take(|| {
        let (began, again) = (Instant::now(), descender.run(start, max_moves)?);
        ensure!(again.moves == end.moves, "two descents differ");
        Ok(microseconds(began, end.moves.len()))
    })?;
    Ok((samples, end))
}

/// Against a baseline that takes some files, the last of which is the state after so many moves.
fn against<T: Pod>(
    bench: &Bench,
    ours: Samples,
    name: &str,
    files: &[&[T]],
    moves: usize,
) -> Result<Comparison> {
    let file = |(number, items): (usize, &&[T])| {
        bench.baselines.input(&format!("{name}-{number}"), bytemuck::cast_slice(items))
    };
    let mut arguments = files.iter().enumerate().map(file).collect::<Result<Vec<_>>>()?;
    arguments.extend([moves, REPEATS].map(|count| count.to_string().into()));
    let variants = bench.baselines.run(name, &arguments)?;
    ensure!(
        variants.iter().all(|variant| variant.error == 0.0),
        "a baseline ended in another state"
    );
    let fastest = baseline::fastest(variants)?;
    Ok(Comparison {
        ours,
        baseline: fastest.samples,
        unit: UNIT,
        note: format!("{moves} moves, against {}", fastest.name),
    })
}

fn two_opt(bench: &mut Bench, tour: &[City], max_moves: u64) -> Result<(Comparison, Move<i32>)> {
    let (ours, end) = ours(bench.gpu()?.descent(&TwoOpt, tour.len() - 1, ())?, tour, max_moves)?;
    Ok((against(bench, ours, "two_opt", &[tour, &end.state], end.moves.len())?, end.moves[0]))
}

pub fn small_tour(bench: &mut Bench) -> Result<Comparison> {
    Ok(two_opt(bench, &tour(2_400, false), u64::MAX)?.0)
}

pub fn large_tour(bench: &mut Bench) -> Result<Comparison> {
    Ok(two_opt(bench, &tour(LARGE.0, true), LARGE.1)?.0)
}

/// The time of a single search, which must find the `expected` move.
fn single(device: &Device, tour: &[City], expected: Move<i32>) -> Result<Samples> {
    let mut searcher = device.search(&BestReversal, tour.len() - 1, ())?;
    searcher.set_table(TOUR, tour)?;
    Samples::take(|| {
        let (began, found) = (Instant::now(), searcher.run()?);
        let (time, best) = (microseconds(began, 1), found.best[0]);
        let is_right = (best.first, best.second, best.score)
            == (expected.first, expected.second, Some(expected.gain));
        ensure!(is_right, "a search and a descent differ");
        Ok(time)
    })
}

/// One search of the large tour, against a move of its baseline.
pub fn one_search(bench: &mut Bench) -> Result<Comparison> {
    let tour = tour(LARGE.0, true);
    let (descent, first_move) = two_opt(bench, &tour, 20)?;
    Ok(Comparison { ours: single(&bench.gpu()?, &tour, first_move)?, ..descent })
}

fn plain_move(tour: &mut [City]) -> Move<i32> {
    let mut best = Move { first: 0, second: 0, gain: 0 };
    for (i, &[a, b]) in tour.array_windows().enumerate() {
        let length = distance(a, b);
        for (j, &[c, d]) in tour.array_windows().enumerate().skip(i + 2) {
            let gain = length + distance(c, d) - distance(a, c) - distance(b, d);
            if gain > best.gain {
                best = Move { first: i as u32, second: j as u32, gain };
            }
        }
    }
    tour[best.first as usize + 1..=best.second as usize].reverse();
    best
}

/// The slower of a descent and a single search on one core, against a plain loop.
pub fn one_core(_: &mut Bench) -> Result<Comparison> {
    let (cpu, tour) = (Device::cpu(), tour(ON_THE_CPU.0, false));
    rayon::ThreadPoolBuilder::new().num_threads(1).build()?.install(|| {
        let (descent, end) = ours(cpu.descent(&TwoOpt, ON_THE_CPU.0, ())?, &tour, ON_THE_CPU.1)?;
        let search = single(&cpu, &tour, *end.moves.first().context("the tour has no move")?)?;
        let baseline = Samples::take(|| {
            let (began, mut tour) = (Instant::now(), tour.clone());
            ensure!(
                end.moves.iter().all(|&made| plain_move(&mut tour) == made),
                "the plain loop differs from Perennial"
            );
            Ok(microseconds(began, end.moves.len()))
        })?;
        let note =
            format!("a descent takes {:.0}, and a search {:.0}", descent.median(), search.median());
        let ours = if descent.median() > search.median() { descent } else { search };
        Ok(Comparison { ours, baseline, unit: UNIT, note })
    })
}

pub fn qap<const TERMS: bool>(bench: &mut Bench) -> Result<Comparison>
where
    Swaps<TERMS>: ExportedDescent<Element = u32, Scratch = (), Gain = i32>,
{
    let mut random = fastrand::Rng::with_seed(1);
    let [flows, distances] = [(); 2].map(|()| {
        let mut matrix = vec![0; FACILITIES * FACILITIES];
        for (row, column) in
            (0..FACILITIES).flat_map(|row| (0..row).map(move |column| (row, column)))
        {
            matrix[row * FACILITIES + column] = random.i32(0..100);
            matrix[column * FACILITIES + row] = matrix[row * FACILITIES + column];
        }
        matrix
    });
    let mut descender =
        bench.gpu()?.descent(&Swaps::<TERMS> { facilities: FACILITIES as u32 }, FACILITIES, ())?;
    descender.set_table(FLOWS, &flows)?;
    descender.set_table(DISTANCES, &distances)?;
    let (ours, end) = ours(descender, &Vec::from_iter(0..FACILITIES as u32), u64::MAX)?;
    against(
        bench,
        ours,
        "qap",
        &[&flows, &distances, bytemuck::cast_slice(&end.state)],
        end.moves.len(),
    )
}
