//! The overlapping tiles in which a field takes several rounds at a time.

/// How a run cut its field. A round is a step, or one colour of a step.
///
/// ```
/// # use starter_kernels::heat::Heat;
/// # let device = perennial::Device::simulator(0);
/// # let mut plate = device.field(&[1.0; 64])?.reshape([8, 8])?;
/// let report = device.stencil(&Heat { rate: 0.2 })?.tile([8, 8]).run(&mut plate, 3)?;
/// assert_eq!(report.tiles.map(|tiles| tiles.shape), Some([1, 8, 8]));
/// # Ok::<(), perennial::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tiles {
    /// The cells of a tile, after a 1 for each axis that the model lacks. On a GPU they include the
    /// margins that the tile shares with its neighbours.
    pub shape: [usize; 3],
    /// The rounds between two exchanges of margins, or `None` if the tiles need none.
    pub exchange_every: Option<u32>,
}

/// What the user asked of the tiles. A back end comes as close as it can.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Wishes {
    pub shape: Option<[usize; 3]>,
    pub rounds: Option<u32>,
}
