//! The text of a `--stimulus`.

use std::ops::Range;
use std::path::PathBuf;

use perennial_cardiac::Pulses;

use crate::Usage;
use crate::arguments::{count, finite, not_negative, positive};

#[derive(Clone)]
pub enum Place {
    /// For each axis, where it starts and where it ends, if not with the box.
    Cells(Vec<(usize, Option<usize>)>),
    Mask(PathBuf),
}

#[derive(Clone)]
pub struct Protocol {
    pub text: String,
    pub place: Place,
    pub pulses: Pulses,
}

fn range(text: &str) -> Option<(usize, Option<usize>)> {
    let end = |text: &str| {
        if text.trim().is_empty() {
            Some(None)
        } else {
            text.trim().parse::<usize>().ok().map(Some)
        }
    };
    match text.split_once(':') {
        Some((start, stop)) => Some((end(start)?.unwrap_or(0), end(stop)?)),
        None => end(text)?.map(|only| (only, Some(only.saturating_add(1)))),
    }
}

impl Protocol {
    pub fn parse(text: &str) -> Result<Self, String> {
        let (mut places, mut keys, mut pulses) =
            (Vec::new(), Vec::new(), Pulses::new(-52.0, 2.0, None));
        for part in text.split(',').filter(|part| !part.trim().is_empty()) {
            let (key, value) =
                part.split_once('=').map_or((part, ""), |(key, value)| (key.trim(), value.trim()));
            let outcome = match key {
                _ if keys.contains(&key) => Err("give it once"),
                "cells" => {
                    let ranges = value.split(['x', 'X', '×']).map(range).collect::<Option<_>>();
                    ranges
                        .map(|ranges| places.push(Place::Cells(ranges)))
                        .ok_or("give a range for each axis, as in 0:8x0:8, or : for a whole one")
                }
                "mask" => {
                    places.push(Place::Mask(value.into()));
                    Ok(())
                }
                "at" => not_negative(value).map(|time| pulses.start = time),
                "ms" => positive(value).map(|time| pulses.duration = time),
                "current" => finite(value).map(|current| pulses.current = current),
                "period" => positive(value).map(|time| pulses.period = Some(time)),
                "count" => count(value).map(|count| pulses.count = Some(count as u64)),
                _ => Err("give cells= or mask=, and any of at=, ms=, current=, period= and count="),
            };
            outcome.map_err(|remedy| format!("`{part}`: {remedy}"))?;
            keys.push(key);
        }
        match (&places[..], pulses.period, pulses.count) {
            (_, Some(period), _) if period <= pulses.duration => {
                Err("the period leaves no time between pulses; make it longer than ms=".to_owned())
            }
            (_, None, Some(2..)) => {
                Err("several pulses need the time between them; add period=".to_owned())
            }
            ([place], ..) => Ok(Self { text: text.to_owned(), place: place.clone(), pulses }),
            _ => Err("say where, with one of cells= and mask=".to_owned()),
        }
    }

    /// The step of `dt` in which it starts, and a checksum of all but its mask.
    pub fn identity(&self, dt: f64, shape: &[usize]) -> [u64; 2] {
        let ranges =
            if let Place::Cells(ends) = &self.place { self.ranges(ends, shape).ok() } else { None };
        let text = format!("{:?} {}", ranges.unwrap_or_default(), self.pulses);
        [(self.pulses.start / dt + 1e-6) as u64, crc32fast::hash(text.as_bytes()).into()]
    }

    /// Its `ends` in a box of this shape.
    pub fn ranges(
        &self,
        ends: &[(usize, Option<usize>)],
        shape: &[usize],
    ) -> Result<Vec<Range<usize>>, Usage> {
        let ranges = Vec::from_iter(
            ends.iter().zip(shape).map(|(&(start, end), &extent)| start..end.unwrap_or(extent)),
        );
        match ends.len() == shape.len()
            && ranges.iter().zip(shape).all(|(range, &extent)| range.end <= extent)
        {
            true => Ok(ranges),
            false => Err(Usage(format!(
                "--stimulus {} does not fit the box {shape:?}; give a range within each of its axes, in that order",
                self.text
            ))),
        }
    }
}
