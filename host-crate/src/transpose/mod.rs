//! Transposes of buffers, and records to columns and back.

mod cpu;
mod gpu;
mod layout;
mod plan;

use bytemuck::Pod;

use crate::error::require;
use crate::{Buffer, Device, Result};
pub(crate) use cpu::on_this_thread;
pub(crate) use gpu::Loaded;
#[cfg(feature = "cuda")]
pub(crate) use gpu::oldest_architecture;
use layout::Job;
pub use layout::Matrices;
pub(crate) use layout::Rows;

impl Device {
    /// Writes the transposes of the `matrices` in `source` to `target`, and nothing else. Elements
    /// have 1, 2, 4, 8 or 16 bytes.
    ///
    /// ```
    /// use perennial::{Device, Matrices};
    ///
    /// let device = Device::auto()?;
    /// let (source, mut target) = (device.buffer(&[1, 2, 3, 4, 5, 6])?, device.zeroed(6)?);
    /// device.transpose(&source, &mut target, Matrices::new(2, 3))?;
    /// assert_eq!(target.to_vec()?, [1, 4, 2, 5, 3, 6]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    ///
    /// Elements of another size do not compile:
    ///
    /// ```compile_fail,E0080
    /// # let device = perennial::Device::cpu();
    /// let (source, mut target) = (device.buffer(&[[0_u8; 3]])?, device.zeroed(1)?);
    /// device.transpose(&source, &mut target, perennial::Matrices::new(1, 1))?;
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn transpose<T: Pod>(
        &self,
        source: &Buffer<T>,
        target: &mut Buffer<T>,
        matrices: Matrices,
    ) -> Result<()> {
        self.transpose_as::<T>(source, target, matrices)
    }

    /// Transposes square `matrices` where they are, with no other memory.
    ///
    /// ```
    /// # use perennial::{Device, Matrices};
    /// # let device = Device::auto()?;
    /// let mut square = device.buffer(&[1, 2, 3, 4])?;
    /// device.transpose_in_place(&mut square, Matrices::new(2, 2))?;
    /// assert_eq!(square.to_vec()?, [1, 3, 2, 4]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn transpose_in_place<T: Pod>(
        &self,
        buffer: &mut Buffer<T>,
        matrices: Matrices,
    ) -> Result<()> {
        self.transpose_as::<T>(buffer, buffer, matrices.in_place()?)
    }

    /// Splits records into columns: first each record's first `T`, then each one's second, and so
    /// on.
    ///
    /// ```
    /// # let device = perennial::Device::auto()?;
    /// let mut points = device.buffer(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0_f32]])?;
    /// let mut columns = device.zeroed::<f32>(6)?;
    /// device.to_columns(&points, &mut columns)?;
    /// assert_eq!(columns.to_vec()?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    ///
    /// columns.write(0, &[-1.0, -4.0])?;
    /// device.to_records(&columns, &mut points)?;
    /// assert_eq!(points.to_vec()?, [[-1.0, 2.0, 3.0], [-4.0, 5.0, 6.0]]);
    /// # Ok::<(), perennial::Error>(())
    /// ```
    ///
    /// A record that is not a whole number of `T`s does not compile:
    ///
    /// ```compile_fail,E0080
    /// # let device = perennial::Device::cpu();
    /// device.to_columns(&device.buffer(&[[0_f32; 3]])?, &mut device.zeroed::<f64>(2)?)?;
    /// # Ok::<(), perennial::Error>(())
    /// ```
    pub fn to_columns<R: Pod, T: Pod>(
        &self,
        records: &Buffer<R>,
        columns: &mut Buffer<T>,
    ) -> Result<()> {
        let fields = fields(records, columns)?;
        self.transpose_as::<T>(records, columns, Matrices::new(records.len(), fields))
    }

    /// The reverse of [`to_columns`](Self::to_columns).
    pub fn to_records<R: Pod, T: Pod>(
        &self,
        columns: &Buffer<T>,
        records: &mut Buffer<R>,
    ) -> Result<()> {
        let fields = fields(records, columns)?;
        self.transpose_as::<T>(columns, records, Matrices::new(fields, records.len()))
    }

    /// Each caller has borrowed `target` exclusively.
    fn transpose_as<T>(
        &self,
        source: &Buffer<impl Pod>,
        target: &Buffer<impl Pod>,
        matrices: Matrices,
    ) -> Result<()> {
        const {
            assert!(
                matches!(size_of::<T>(), 1 | 2 | 4 | 8 | 16),
                "the elements of a transpose must have 1, 2, 4, 8 or 16 bytes"
            )
        };
        source.prepare(self, "source")?;
        target.prepare(self, "target")?;
        let Some(job) = matrices.check(size_of::<T>(), source.extent(), target.extent())? else {
            return Ok(());
        };
        // SAFETY: the job is within the buffers, which this device reaches, and which are borrowed.
        unsafe { self.run_transpose(&job) }
    }

    /// Transposes a matrix of this `shape` between two addresses.
    ///
    /// # Safety
    /// Each starts an allocation of this device that holds the matrix, and that nothing else uses.
    pub(crate) unsafe fn transpose_at(
        &self,
        source: u64,
        target: u64,
        [rows, columns]: [u64; 2],
        element_bytes: u32,
    ) -> Result<()> {
        let extent = |start: u64| start..start + rows * columns * u64::from(element_bytes);
        let matrix = Matrices::new(rows as usize, columns as usize);
        let job = matrix.check(element_bytes as usize, extent(source), extent(target))?;
        // SAFETY: the caller's facts.
        job.map_or(Ok(()), |job| unsafe { self.run_transpose(&job) })
    }

    unsafe fn run_transpose(&self, job: &Job) -> Result<()> {
        // SAFETY: the duties pass to the caller.
        unsafe {
            match (job.element_bytes, self.machine.as_deref()) {
                (_, Some(machine)) => return self.transposes.run(machine, job),
                (1, None) => cpu::transpose::<u8, 16>(job),
                (2, None) => cpu::transpose::<u16, 8>(job),
                (4, None) => cpu::transpose::<u32, 4>(job),
                (8, None) => cpu::transpose::<u64, 2>(job),
                (_, None) => cpu::transpose::<[u64; 2], 1>(job),
            }
        }
        Ok(())
    }
}

/// The columns that a record makes.
fn fields<R: Pod, T: Pod>(records: &Buffer<R>, columns: &Buffer<T>) -> Result<usize> {
    let fields = const {
        assert!(
            size_of::<R>().is_multiple_of(size_of::<T>()),
            "a record must be a whole number of a column's elements"
        );
        size_of::<R>() / size_of::<T>()
    };
    let needed = records.len() * fields;
    require(columns.len() == needed, || {
        format!(
            "{} records of {fields} fields make {needed} elements, and the columns have {}; \
             make the lengths agree",
            records.len(),
            columns.len()
        )
    })?;
    Ok(fields)
}
