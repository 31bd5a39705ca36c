//! Frames as VTK's images, and the list of them that ParaView opens.

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{iter, mem};

use anyhow::{Context, Result};
use perennial_cardiac::Anatomy;
use vtkio::model::{
    Attribute, Attributes, ByteOrder, DataSet, Extent, ImageDataPiece, Piece, Version, Vtk,
};

use crate::{files, job, npy};

/// A larger frame is cut along its first axis into parts of about so many cells, each a file.
const PART_CELLS: usize = 1 << 24;

pub struct Images {
    /// That of the list.
    path: PathBuf,
    stem: String,
    shape: Vec<usize>,
    dx: f64,
    dt: f64,
    /// The layers of a part.
    layers: usize,
    /// The steps of the frames so far.
    pub steps: Vec<u64>,
}

impl Images {
    pub fn new(path: &Path, anatomy: &Anatomy, dt: f64) -> Result<Self> {
        let stem = path
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|stem| !stem.contains(char::is_control));
        let stem = stem.with_context(|| {
            format!("XML cannot hold the name of --vtk {path:?}; give it a plain one")
        })?;
        let (shape, dx) = (anatomy.shape().to_owned(), anatomy.dx);
        let layers = PART_CELLS.div_ceil(shape[1..].iter().product());
        Ok(Self {
            path: path.to_owned(),
            stem: stem.to_owned(),
            shape,
            dx,
            dt,
            layers,
            steps: Vec::new(),
        })
    }

    fn parts(&self) -> usize {
        self.shape[0].div_ceil(self.layers)
    }

    fn name(&self, step: u64, part: usize) -> String {
        let part = if self.parts() > 1 { format!("_{part}") } else { String::new() };
        format!("{}_{step:09}{part}.vti", self.stem)
    }

    /// Collective: adds a frame, of which each rank has some `values`.
    pub fn push(&mut self, step: u64, values: impl ExactSizeIterator<Item = f64>) -> Result<()> {
        let (layer_cells, mut part, mut held) =
            (self.shape[1..].iter().product::<usize>(), 0, Vec::new());
        npy::funnel(values, |mut batch| {
            while !batch.is_empty() {
                let layers = part * self.layers..self.shape[0].min((part + 1) * self.layers);
                let lacking = layers.len() * layer_cells - held.len();
                held.extend(batch.split_off(..lacking.min(batch.len())).unwrap_or_default());
                if held.len() == layers.len() * layer_cells {
                    self.write(&self.name(step, part), layers, mem::take(&mut held))?;
                    part += 1;
                }
            }
            Ok(())
        })?;
        self.steps.push(step);
        // So the list is never far behind, and its cost stays in proportion.
        if self.steps.len().is_multiple_of(1 + self.steps.len() / 16) {
            self.list()
        } else {
            Ok(())
        }
    }

    /// VTK's x is the last axis, and each value fills its cell.
    fn write(&self, name: &str, layers: Range<usize>, values: Vec<f64>) -> Result<()> {
        let mut axes = self.shape[1..].iter().rev().map(|&extent| 0..extent).chain([layers]);
        let mut along = || {
            let Range { start, end } = axes.next().unwrap_or_default();
            anyhow::Ok(i32::try_from(start)?..=i32::try_from(end)?)
        };
        let extent = Extent::Ranges([along()?, along()?, along()?]);
        let cell = vec![Attribute::scalars("V", 1).with_data(values)];
        let piece =
            ImageDataPiece { extent: extent.clone(), data: Attributes { point: Vec::new(), cell } };
        let pieces = vec![Piece::Inline(Box::new(piece))];
        let image = Vtk {
            version: Version::new_xml(1, 0),
            title: String::new(),
            byte_order: ByteOrder::LittleEndian,
            data: DataSet::ImageData {
                extent,
                origin: [0.0; 3],
                spacing: [self.dx as f32; 3],
                meta: None,
                pieces,
            },
            file_path: None,
        };
        files::replace(&self.path.with_file_name(name), |file| {
            let mut writer = BufWriter::new(file);
            image.write_xml(&mut writer)?;
            Ok(writer.flush()?)
        })
    }

    /// Writes the list of those that are there, with their times in ms.
    pub fn list(&self) -> Result<()> {
        if !job::leads() {
            return Ok(());
        }
        let mut text = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
        let root = text
            .create_element("VTKFile")
            .with_attributes([("type", "Collection"), ("version", "0.1")]);
        root.write_inner_content(|text| {
            let collection = text.create_element("Collection").write_inner_content(|text| {
                for (step, part) in
                    self.steps.iter().flat_map(|&step| iter::repeat(step).zip(0..self.parts()))
                {
                    let (time, name) = ((step as f64 * self.dt).to_string(), self.name(step, part));
                    if self.path.with_file_name(&name).exists() {
                        let entry =
                            [("timestep", &*time), ("file", &*name), ("part", &part.to_string())];
                        text.create_element("DataSet").with_attributes(entry).write_empty()?;
                    }
                }
                quick_xml::Result::Ok(())
            });
            collection.map(drop)
        })?;
        files::replace(&self.path, |file| Ok(file.write_all(&text.into_inner())?))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_large_frame_is_cut_into_parts_that_are_all_listed() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("v.pvd");
        let images = Images::new(&path, &Anatomy::full(&[5, 1, 3], 0.5), 0.25).unwrap();
        Images { layers: 2, ..images }.push(8, (0..15).map(f64::from)).unwrap();
        assert!(
            fs::read_to_string(&path)
                .unwrap()
                .contains(r#"timestep="2" file="v_000000008_2.vti" part="2""#)
        );
        let last = Vtk::import(folder.path().join("v_000000008_2.vti")).unwrap();
        let DataSet::ImageData { extent, pieces, .. } = last.data else { panic!("no image") };
        assert_eq!(extent, Extent::Ranges([0..=3, 0..=1, 4..=5]));
        let values = pieces[0].load_piece_data(None).unwrap().data.cell.remove(0);
        assert_eq!(values, Attribute::scalars("V", 1).with_data(vec![12.0, 13.0, 14.0]));
    }
}
