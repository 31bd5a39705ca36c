//! The state of a run, as named arrays that outlast the program.

mod file;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, iter};

use bytemuck::Pod;

use crate::error::require;
use crate::memory::HostMemory;
use crate::ranks::Shares;
use crate::{Device, Error, Field, Ranks, Result};

/// What a run needs to go on later, on any device: its parameters, and arrays by name. All of it is
/// in the host's memory, but of a field that is [split](Device::split) only this rank's share.
///
/// ```
/// use perennial::{Checkpoint, Device};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("rod.safetensors");
/// let (device, parameters) = (Device::cpu(), [("rate", 0.25)]);
/// let mut checkpoint = Checkpoint::new(parameters);
/// checkpoint.put_field("rod", &device.field(&[1.0_f32, 2.0])?)?;
/// checkpoint.save(&path)?;
///
/// let rod = Checkpoint::open(&path, parameters)?.field::<f32, 1>("rod", &device)?;
/// assert_eq!(rod.to_vec()?, [1.0, 2.0]);
/// assert!(Checkpoint::open(&path, [("rate", 0.5)]).is_err());
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone)]
pub struct Checkpoint {
    parameters: BTreeMap<String, String>,
    arrays: BTreeMap<String, Array>,
}

/// Bytes. The last axis is those of an item.
#[derive(Clone)]
struct Array {
    shape: Vec<usize>,
    bytes: Arc<Vec<u8>>,
    /// Those whose bytes make it up, one's after the other's.
    ranks: Ranks,
}

impl Checkpoint {
    /// One with no arrays. `parameters` are all that must be the same for the run to go on.
    pub fn new(parameters: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        let parameters = parameters.into_iter();
        Self {
            parameters: parameters
                .map(|(name, value)| (name.to_string(), value.to_string()))
                .collect(),
            arrays: BTreeMap::new(),
        }
    }

    /// Reads a file, unless it is damaged or was saved with other `parameters`.
    pub fn open(
        path: impl AsRef<Path>,
        parameters: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Result<Self> {
        Self::open_among(Ranks::ALONE, path, parameters)
    }

    /// Collective: the same, with each of the `ranks` reading only a share of each field. The file may be from any
    /// number of ranks.
    pub fn open_among(
        ranks: Ranks,
        path: impl AsRef<Path>,
        parameters: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Result<Self> {
        let (path, wanted) = (path.as_ref(), Self::new(parameters).parameters);
        let refuse = |reason| Self::unusable(path, reason);
        let found = file::read(path, ranks, refuse)?;
        let mut names = Vec::from_iter(wanted.keys().chain(found.parameters.keys()));
        names.sort();
        names.dedup();
        // Runs of different kinds have little in common, and the changed values say most.
        let has_changed = |name: &&String| {
            found
                .parameters
                .get(*name)
                .zip(wanted.get(*name))
                .is_some_and(|(then, now)| then != now)
        };
        if names.iter().any(has_changed) {
            names.retain(has_changed);
        }
        let difference = |name: &String| {
            let [then, now] = [&found.parameters, &wanted].map(|side| side.get(name));
            let [was, is] =
                [then, now].map(|value| value.map_or("unset", String::as_str).escape_debug());
            (then != now).then(|| format!("`{}` was {was} and is now {is}", name.escape_debug()))
        };
        let differences = Vec::from_iter(names.into_iter().filter_map(difference));
        if differences.is_empty() {
            return Ok(found);
        }
        let list = differences.join(", ");
        Err(refuse(format!(
            "it is of a run with other parameters: {list}; use the same, or start afresh"
        )))
    }

    /// The parameters that a file was saved with, by name.
    pub fn parameters_of(path: impl AsRef<Path>) -> Result<BTreeMap<String, String>> {
        file::parameters(path.as_ref()).map_err(|reason| Self::unusable(path.as_ref(), reason))
    }

    fn unusable(path: &Path, reason: String) -> Error {
        Error::Checkpoint { verb: "resume from", path: path.to_owned(), reason }
    }

    /// Writes a file, which takes the place of `path` only once all of it is on the disk.
    ///
    /// With a split field this is [`save_among`](Self::save_among) its ranks.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let split = self.arrays.values().map(|array| array.ranks).find(|ranks| !ranks.is_alone());
        self.save_among(split.unwrap_or(Ranks::ALONE), path)
    }

    /// Collective: the first of the `ranks` writes the file, with its own arrays and all ranks' shares of fields.
    pub fn save_among(&self, ranks: Ranks, path: impl AsRef<Path>) -> Result<()> {
        require(
            self.arrays.values().all(|array| array.ranks.is_alone() || array.ranks == ranks),
            || "the checkpoint has a field of other ranks; save it among those".to_owned(),
        )?;
        let path = path.as_ref();
        file::write(self, path, ranks)?.map_or(Ok(()), |cause| {
            Err(Error::Checkpoint {
                verb: "save",
                path: path.to_owned(),
                reason: format!(
                    "{cause}; make room, or name a file in a folder that you can write to"
                ),
            })
        })
    }

    fn insert(&mut self, name: &str, shape: Vec<usize>, bytes: Vec<u8>, ranks: Ranks) {
        self.arrays.insert(name.to_owned(), Array { shape, bytes: Arc::new(bytes), ranks });
    }

    /// An array with so many axes and items of so many bytes.
    fn array(&self, name: &str, axes: usize, bytes: usize) -> Result<&Array> {
        let fits = |array: &&Array| array.shape.len() == axes + 1 && array.shape[axes] == bytes;
        let found = self.arrays.get(name).filter(fits);
        found.ok_or_else(|| Error::Argument {
            reason: format!(
                "the checkpoint has no `{name}` of such a shape with items of {bytes} bytes; \
                 get it as it was put"
            ),
        })
    }

    /// Adds an array, or replaces the one of this name.
    pub fn put<T: Pod>(&mut self, name: &str, items: &[T]) {
        const { assert!(size_of::<T>() > 0, "an item needs a size") };
        self.insert(
            name,
            vec![items.len(), size_of::<T>()],
            bytemuck::cast_slice(items).to_vec(),
            Ranks::ALONE,
        );
    }

    /// A copy of what [`put`](Self::put) added.
    pub fn get<T: Pod>(&self, name: &str) -> Result<Vec<T>> {
        const { assert!(size_of::<T>() > 0, "an item needs a size") };
        let items = self.array(name, 1, size_of::<T>())?.bytes.chunks_exact(size_of::<T>());
        Ok(items.map(bytemuck::pod_read_unaligned).collect())
    }

    /// Adds a field's cells under `name`, and its count of steps under `NAME.step`.
    pub fn put_field<T: Pod, const D: usize>(
        &mut self,
        name: &str,
        field: &Field<T, D>,
    ) -> Result<()> {
        let shape = iter::once(field.members()).chain(field.shape()).chain([size_of::<T>()]);
        self.put_cells(name, field, shape.collect())
    }

    /// The same as an array of a shape, whose last extent is the size of a cell.
    pub(crate) fn put_cells<T: Pod, const D: usize>(
        &mut self,
        name: &str,
        field: &Field<T, D>,
        shape: Vec<usize>,
    ) -> Result<()> {
        field.own()?.await_others()?;
        self.arrays.remove(name);
        let len = field.cells.len() * size_of::<T>();
        HostMemory::check(len as u128)?;
        let mut bytes = vec![0; len];
        field.cells.allocation.download(0, &mut bytes)?;
        self.insert(name, shape, bytes, field.shares.ranks);
        self.put(&format!("{name}.step"), &[field.step]);
        Ok(())
    }

    /// What [`put_field`](Self::put_field) added, on `device`. Its runs go on from the same step.
    pub fn field<T: Pod, const D: usize>(
        &self,
        name: &str,
        device: &Device,
    ) -> Result<Field<T, D>> {
        let (line, shape) = self.cells(name, device, [D, size_of::<T>()])?;
        line.split(shape[0], std::array::from_fn(|axis| shape[axis + 1]))
    }

    /// A field of so many axes and cells of so many bytes, as a line of `T`, and its members and extents.
    pub(crate) fn cells<T: Pod>(
        &self,
        name: &str,
        device: &Device,
        [axes, cell_bytes]: [usize; 2],
    ) -> Result<(Field<T, 1>, &[usize])> {
        let (Array { shape, bytes, ranks }, steps) =
            (self.array(name, axes + 1, cell_bytes)?, self.get(&format!("{name}.step"))?);
        require(steps.len() == 1, || format!("`{name}` is not a field; get it as it was put"))?;
        require(ranks.is_alone() || *ranks == device.ranks(), || {
            format!(
                "`{name}` is split among ranks; put it on a device that is split among the same"
            )
        })?;
        let (lens, width) =
            (ranks.each(bytes.len() / size_of::<T>())?, cell_bytes / size_of::<T>());
        let (shares, bytes) = match ranks.is_alone() {
            true => {
                let shares = Shares::even(device.ranks(), lens[0] / width, width);
                let own = shares.map(|items| items * size_of::<T>()).own();
                (shares, &bytes[own])
            }
            false => (Shares::new(*ranks, |rank| lens[..rank].iter().sum()), &bytes[..]),
        };
        let mut line = Field::new(shares, |own| {
            let mut cells = device.unwritten(own.len())?;
            cells.allocation.upload(0, bytes).map(|()| cells)
        })?;
        line.step = steps[0];
        Ok((line, &shape[..=axes]))
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut checkpoint = formatter.debug_struct("Checkpoint");
        checkpoint
            .field("parameters", &self.parameters)
            .field("arrays", &self.arrays.keys())
            .finish()
    }
}
