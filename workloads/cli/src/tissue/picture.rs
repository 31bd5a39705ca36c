//! The middle sections of a tissue, and what is drawn in them.

use std::path::Path;

use anyhow::Result;
use perennial_cardiac::Anatomy;

use super::summary::Times;
use crate::job;
use crate::plot::{Axis, Lines, MAX_ROWS, Reel, Section, Sections};

const LABELS: [&str; 3] = ["axis 0 (mm)", "axis 1 (mm)", "axis 2 (mm)"];
/// The most cells along a side of a section in a film.
pub const FILM_SIDE: usize = 300;
/// The voltages that a film shows, in so many levels. The next stands for no tissue.
const FILM_MILLIVOLTS: [f64; 2] = [-90.0, 40.0];
const FILM_LEVELS: u8 = u8::MAX - 1;

/// The cells that are drawn.
pub struct View<'a> {
    anatomy: &'a Anatomy,
    /// The axes of each section, upwards and to the right, and the cells along those.
    sections: Vec<([usize; 2], [usize; 2])>,
    /// Each section's, column by column.
    cells: Vec<Option<usize>>,
}

impl<'a> View<'a> {
    /// With at most so many cells along a `side`.
    pub fn new(anatomy: &'a Anatomy, side: usize) -> Self {
        let extent = |axis: usize| anatomy.shape().get(axis).copied().unwrap_or(1);
        let axes = [&[[1, 0]][..], &[[0, 1]], &[[1, 2], [0, 2], [0, 1]]][anatomy.shape().len() - 1];
        let sections = Vec::from_iter(
            axes.iter().map(|&axes| (axes, axes.map(|axis| extent(axis).min(side)))),
        );
        let mut cells = Vec::new();
        for &([up, right], [rows, columns]) in &sections {
            for (column, row) in
                (0..columns).flat_map(|column| (0..rows).map(move |row| (column, row)))
            {
                let mut position = [0, 1, 2].map(|axis| extent(axis) / 2);
                position[up] = (2 * row + 1) * extent(up) / (2 * rows);
                position[right] = (2 * column + 1) * extent(right) / (2 * columns);
                cells.push(anatomy.index_at(&position));
            }
        }
        Self { anatomy, sections, cells }
    }

    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// From a value for each of its cells.
    fn sections(&self, mut values: impl Iterator<Item = f64>) -> Vec<Section> {
        let axis = |axis: usize| match self.anatomy.shape().get(axis) {
            Some(&extent) => {
                Axis { label: LABELS[axis], range: 0.0..extent as f64 * self.anatomy.dx }
            }
            None => Axis { label: "", range: 0.0..self.anatomy.dx },
        };
        let section = |&([up, right], [rows, columns]): &([usize; 2], [usize; 2])| {
            let columns = (0..columns).map(|_| values.by_ref().take(rows).collect()).collect();
            Section { x: axis(right), y: axis(up), columns }
        };
        self.sections.iter().map(section).collect()
    }

    /// Collective: the value in each of its cells, or NaN, from each rank's `values` of the cells from the `first` on.
    fn pick(&self, (first, values): (usize, &[f64])) -> Result<Vec<f64>> {
        let own = |(number, cell): (usize, &Option<usize>)| {
            Some([number as f64, *values.get((*cell)?.checked_sub(first)?)?])
        };
        let mut all = vec![f64::NAN; self.len()];
        for [number, value] in
            job::ranks().gather(&Vec::from_iter(self.cells.iter().enumerate().filter_map(own)))?
        {
            all[number as usize] = value;
        }
        Ok(all)
    }

    /// Collective: a frame of a film, from the voltages in the same way.
    pub fn frame(&self, voltages: (usize, &[f64])) -> Result<Vec<u8>> {
        let [low, high] = FILM_MILLIVOLTS;
        let level = |voltage: f64| match voltage.is_nan() {
            true => FILM_LEVELS + 1,
            false => (((voltage - low) / (high - low)).clamp(0.0, 1.0) * f64::from(FILM_LEVELS))
                .round() as u8,
        };
        Ok(self.pick(voltages)?.into_iter().map(level).collect())
    }

    pub fn save_film(&self, film: &Reel<u8>, dt: f64, path: &Path) -> Result<()> {
        let [low, high] = FILM_MILLIVOLTS;
        let voltage = |&level: &u8| {
            if level > FILM_LEVELS {
                f64::NAN
            } else {
                low + (high - low) * f64::from(level) / f64::from(FILM_LEVELS)
            }
        };
        let frames = film.frames.iter().map(|(step, levels)| Sections {
            title: format!("{:.1} ms", *step as f64 * dt),
            value: Axis { label: "membrane voltage (mV)", range: low..high },
            sections: self.sections(levels.iter().map(voltage)),
            charts: Vec::new(),
        });
        Sections::save_film(frames, path)
    }
}

/// The activation `map`, above the `samples`, of which the first so many are `traces`. With a map this is collective.
pub fn save(
    anatomy: &Anatomy,
    map: Option<(&Times, (usize, &[f64]))>,
    (samples, traces): (&Reel<f64>, usize),
    dt: f64,
    path: &Path,
) -> Result<()> {
    let view = View::new(anatomy, MAX_ROWS);
    let line = |column: usize| {
        Vec::from_iter(
            samples.frames.iter().map(|(step, values)| (*step as f64 * dt, values[column])),
        )
    };
    let columns = samples.frames.first().map_or(0, |(_, values)| values.len());
    let charts = [("voltage (mV)", 0..traces.min(columns)), ("pseudo-ECG (mV)", traces..columns)];
    let charts = charts.into_iter().filter(|(_, columns)| !columns.is_empty());
    let subject = if anatomy.shape().len() == 3 { "the middle sections of " } else { "" };
    Sections {
        title: format!("Activation in {subject}{} heart cells", anatomy.cells()),
        value: Axis::around(
            "activation time (ms)",
            map.into_iter().flat_map(|(times, _)| times.extremes()),
        ),
        sections: view.sections(
            map.map_or(Ok(vec![f64::NAN; view.len()]), |(_, own)| view.pick(own))?.into_iter(),
        ),
        charts: charts
            .map(|(y_label, columns)| Lines {
                x_label: "time (ms)",
                y_label,
                lines: columns.map(line).collect(),
            })
            .collect(),
    }
    .save(path)
}
