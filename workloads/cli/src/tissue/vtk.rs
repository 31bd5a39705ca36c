//! Frames as VTK's images, and the list of them that ParaView opens.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use perennial_cardiac::Anatomy;
use vtkio::model::{
    Attribute, Attributes, ByteOrder, DataSet, Extent, ImageDataPiece, Piece, Version, Vtk,
};

use crate::files;

pub struct Images {
    /// That of the list.
    path: PathBuf,
    stem: String,
    dt: f64,
    /// The steps of the frames so far.
    pub steps: Vec<u64>,
}

impl Images {
    pub fn new(path: &Path, dt: f64) -> Result<Self> {
        let stem = path
            .file_stem()
            .and_then(|stem| stem.to_str())
            .filter(|stem| !stem.contains(char::is_control));
        let stem = stem.with_context(|| {
            format!("XML cannot hold the name of --vtk {path:?}; give it a plain one")
        })?;
        Ok(Self { path: path.to_owned(), stem: stem.to_owned(), dt, steps: Vec::new() })
    }

    fn name(&self, step: u64) -> String {
        format!("{}_{step:09}.vti", self.stem)
    }

    /// VTK's x is the last axis, and each value fills its cell.
    pub fn push(&mut self, anatomy: &Anatomy, step: u64, voltages: &[f64]) -> Result<()> {
        let mut extents = anatomy.shape().iter().rev().map(|&extent| i32::try_from(extent));
        let mut along = || extents.next().transpose().map(|extent| 0..=extent.unwrap_or(0));
        let extent = Extent::Ranges([along()?, along()?, along()?]);
        let cell =
            vec![Attribute::scalars("V", 1).with_data(Vec::from_iter(anatomy.spread(voltages)))];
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
                spacing: [anatomy.dx as f32; 3],
                meta: None,
                pieces,
            },
            file_path: None,
        };
        files::replace(&self.path.with_file_name(self.name(step)), |file| {
            let mut writer = BufWriter::new(file);
            image.write_xml(&mut writer)?;
            Ok(writer.flush()?)
        })?;
        self.steps.push(step);
        // So the list is never far behind, and its cost stays in proportion.
        if self.steps.len().is_multiple_of(1 + self.steps.len() / 16) {
            self.list()
        } else {
            Ok(())
        }
    }

    /// Writes the list of those that are there, with their times in ms.
    pub fn list(&self) -> Result<()> {
        let mut text = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
        let root = text
            .create_element("VTKFile")
            .with_attributes([("type", "Collection"), ("version", "0.1")]);
        root.write_inner_content(|text| {
            let collection = text.create_element("Collection").write_inner_content(|text| {
                for &step in self
                    .steps
                    .iter()
                    .filter(|&&step| self.path.with_file_name(self.name(step)).exists())
                {
                    let (time, name) = ((step as f64 * self.dt).to_string(), self.name(step));
                    text.create_element("DataSet")
                        .with_attributes([("timestep", &*time), ("file", &*name)])
                        .write_empty()?;
                }
                quick_xml::Result::Ok(())
            });
            collection.map(drop)
        })?;
        files::replace(&self.path, |file| Ok(file.write_all(&text.into_inner())?))
    }
}
