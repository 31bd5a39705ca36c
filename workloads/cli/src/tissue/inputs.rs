//! A tissue from its options and its arrays. Of each array only the values in this rank's share of the tissue are kept.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use perennial::{Mask, Ranks};
use perennial_cardiac::{
    Anatomy, Composition, Conduction, MAX_PROBES, Measures, Membrane, Population, Region, Stimulus,
    Tissue,
};

use super::Options;
use super::protocol::Place;
use crate::arguments::Shape;
use crate::npy::ArrayFile;
use crate::{Usage, job};

/// What must be the same in a run that is resumed, by option.
pub type Parameters = Vec<(&'static str, String)>;

/// Of the `values` of all these ranks.
fn digest(ranks: Ranks, values: &[impl bytemuck::NoUninit]) -> Result<String> {
    Ok(format!("values of CRC-32 {:08x}", ranks.crc32(bytemuck::cast_slice(values))?))
}

/// Which of some `cells` is at a place, if any.
fn among(cells: &Range<usize>, anatomy: &Anatomy, place: usize) -> Option<usize> {
    anatomy.index(place).filter(|index| cells.contains(index)).map(|index| index - cells.start)
}

/// Gives `visit` each value of a file of this shape, with its row-major index.
fn read(option: &str, path: &Path, shape: &[usize], visit: impl FnMut(usize, f64)) -> Result<()> {
    let mut file = ArrayFile::open(path)?;
    ensure!(
        file.shape == shape,
        "{option} {} has the shape {:?}; it must have {shape:?}, with its axes in that order",
        path.display(),
        file.shape
    );
    file.visit(visit)
}

/// A finite value for each cell.
fn values(option: &str, path: &Path, anatomy: &Anatomy) -> Result<Vec<f64>> {
    let own = anatomy.share();
    let mut values = vec![0.0; own.len()];
    read(option, path, anatomy.shape(), |place, value| {
        among(&own, anatomy, place).into_iter().for_each(|index| values[index] = value)
    })?;
    require_all(
        (option, path),
        anatomy,
        &values,
        f64::is_finite,
        "give every cell of tissue a finite value",
    )?;
    Ok(values)
}

fn require_all(
    (option, path): (&str, &Path),
    anatomy: &Anatomy,
    values: &[f64],
    is_valid: impl Fn(f64) -> bool,
    remedy: &str,
) -> Result<()> {
    let Some(index) = values.iter().position(|&value| !is_valid(value)) else { return Ok(()) };
    bail!(
        "{option} {} has {} at {:?}; {remedy}",
        path.display(),
        values[index],
        &anatomy.position(anatomy.share().start + index)[..anatomy.shape().len()]
    )
}

pub fn anatomy(options: &Options, parameters: &mut Parameters) -> Result<Anatomy> {
    let mut anatomy = whole_anatomy(options, parameters)?;
    anatomy.ranks = job::ranks();
    Ok(anatomy)
}

fn whole_anatomy(options: &Options, parameters: &mut Parameters) -> Result<Anatomy> {
    let Some(path) = options.mask.as_deref() else {
        return Ok(Anatomy::full(
            options.cells.as_ref().context("give --cells or --mask")?.extents(),
            options.dx,
        ));
    };
    let mut read_mask = || {
        let shape = options.cells.clone().map_or_else(
            || Shape::new(ArrayFile::open(path)?.shape, 3).map_err(anyhow::Error::msg),
            Ok,
        )?;
        ensure!(
            shape.cells() <= u32::MAX as usize,
            "a box with a mask must have under 2^32 cells; crop it"
        );
        let (mut bits, mut has_nan) = (vec![0_u8; shape.cells().div_ceil(8)], false);
        read("the array", path, shape.extents(), |place, value| {
            bits[place / 8] |= u8::from(value != 0.0) << (place % 8);
            has_nan |= value.is_nan();
        })?;
        ensure!(!has_nan, "it has NaN; make it 0 where there is no tissue");
        parameters.push(("--mask", digest(Ranks::ALONE, &bits)?));
        anyhow::Ok(Mask::new(
            shape.extents(),
            (0..shape.cells()).map(|place| bits[place / 8] >> (place % 8) & 1 == 1),
        )?)
    };
    Ok(Anatomy::masked(
        read_mask().with_context(|| format!("cannot use --mask {}", path.display()))?,
        options.dx,
    ))
}

fn conduction(
    options: &Options,
    anatomy: &Anatomy,
    parameters: &mut Parameters,
) -> Result<Conduction> {
    let (along, across, axes) = (
        options.diffusion,
        options.diffusion_across.unwrap_or(options.diffusion),
        anatomy.shape().len(),
    );
    parameters
        .extend([("--diffusion", along.to_string()), ("--diffusion-across", across.to_string())]);
    let Some(path) = &options.fibres else { return Ok(Conduction { along, across, fibres: None }) };
    let (own, around) = (anatomy.share(), anatomy.surroundings());
    let mut fibres = vec![[0.0; 3]; around.len()];
    read("--fibres", path, &[anatomy.shape(), &[axes]].concat(), |at, value| {
        among(&around, anatomy, at / axes)
            .into_iter()
            .for_each(|index| fibres[index][at % axes] = value);
    })?;
    parameters.push((
        "--fibres",
        digest(anatomy.ranks, &fibres[own.start - around.start..][..own.len()])?,
    ));
    Ok(Conduction { along, across, fibres: Some(fibres) })
}

fn composition(
    options: &Options,
    anatomy: &Anatomy,
    models: Vec<Membrane>,
    parameters: &mut Parameters,
) -> Result<Composition> {
    let (mut kinds, mut maps, mut digests) = (Vec::new(), Population::default(), Vec::new());
    if let Some(path) = &options.model_map {
        kinds = values("--model-map", path, anatomy)?;
        let remedy = format!(
            "give each cell of tissue the number of a --model, from 0 to {}",
            models.len() - 1
        );
        let is_known =
            |kind: f64| kind.fract() == 0.0 && (0.0..models.len() as f64).contains(&kind);
        require_all(("--model-map", path), anatomy, &kinds, is_known, &remedy)?;
        parameters.push(("--model-map", digest(anatomy.ranks, &kinds)?));
    }
    for (name, path) in &options.map {
        let values = values("--map", path, anatomy)?;
        digests.push(format!("{name}={}", digest(anatomy.ranks, &values)?));
        maps.columns.push((name.clone(), values));
    }
    parameters.push(("--map", digests.join(" ")));
    Ok(Composition::new(anatomy.ranks, models, kinds, maps)?)
}

fn stimuli(
    options: &Options,
    anatomy: &Anatomy,
    parameters: &mut Parameters,
) -> Result<Vec<Stimulus>> {
    let (mut stimuli, mut texts) = (Vec::new(), Vec::new());
    for protocol in &options.stimulus {
        let region = match &protocol.place {
            Place::Cells(ends) => Region::Box(protocol.ranges(ends, anatomy.shape())?),
            Place::Mask(path) => Region::Listed(
                values("--stimulus", path, anatomy)?.iter().map(|&value| value != 0.0).collect(),
            ),
        };
        ensure!(
            region.touches(anatomy)?,
            Usage(format!("--stimulus {} touches no tissue; move it", protocol.text))
        );
        if let Region::Listed(cells) = &region {
            texts.push(digest(anatomy.ranks, cells)?);
        }
        stimuli.push(Stimulus { region, pulses: protocol.pulses });
    }
    parameters.push(("--stimulus mask=", texts.join("; ")));
    parameters.extend(options.prepacing().map(|pulses| ("--prepace", pulses.to_string())));
    Ok(stimuli)
}

fn electrodes(options: &Options, axes: usize) -> Result<Vec<[f64; 3]>> {
    let mut rows = options.electrode.clone();
    if let Some(path) = &options.electrodes {
        let mut file = ArrayFile::open(path)?;
        let &[count @ 1..=MAX_PROBES, len @ 1..=3] = &file.shape[..] else {
            bail!(
                "--electrodes {} has the shape {:?}; give it a row of coordinates for each of 1 to {MAX_PROBES} points",
                path.display(),
                file.shape
            );
        };
        rows = vec![vec![0.0; len]; count];
        file.visit(|at, value| rows[at / len][at % len] = value)?;
    }
    let point = |row: &Vec<f64>| match (axes..=3).contains(&row.len())
        && row.iter().all(|at| at.abs() < 1e12)
    {
        true => Ok(std::array::from_fn(|axis| row.get(axis).copied().unwrap_or(0.0))),
        false => Err(Usage(format!(
            "an electrode cannot be at {row:?}; give it a coordinate in mm for each of the {axes} axes, and at most 3"
        ))),
    };
    Ok(rows.iter().map(point).collect::<Result<_, _>>()?)
}

/// With the number of its electrodes.
pub fn tissue(
    options: &Options,
    anatomy: Anatomy,
    models: Vec<Membrane>,
    parameters: &mut Parameters,
) -> Result<(Tissue, usize)> {
    let stimuli = stimuli(options, &anatomy, parameters)?;
    let (maps, electrodes) = (options.maps(), electrodes(options, anatomy.shape().len())?);
    parameters.extend([
        ("--cells", Vec::from_iter(anatomy.shape().iter().map(usize::to_string)).join("x")),
        ("--dx", options.dx.to_string()),
        ("--threshold", maps.threshold.to_string()),
        ("--measure-from", maps.from.to_string()),
        ("--apd", if maps.has_apd { "given" } else { "left out" }.to_owned()),
        ("--trace", format!("{:?}", options.trace)),
        ("--electrode", format!("{electrodes:?}")),
    ]);
    let (conduction, count) = (conduction(options, &anatomy, parameters)?, electrodes.len());
    let composition = composition(options, &anatomy, models, parameters)?;
    let measures = Measures { maps: Some(maps), traces: options.trace.clone(), electrodes };
    Ok((Tissue::new(anatomy, conduction, composition, stimuli, measures)?, count))
}
