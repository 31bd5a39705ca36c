//! Pair searches: the best unordered pair of items, where trying a pair may change a large scratch.

pub(crate) mod engine;
mod score;

use bytemuck::{Pod, Zeroable};

use crate::Tables;
use crate::pool::Scratch;
pub use score::Score;

/// A score for each pair (i, j) of items, with i < j. The value of the model is its parameters.
///
/// ```
/// use perennial_kernels::pool::{Array, Arrays};
/// use perennial_kernels::{PairSearch, Table, Tables, export_search};
///
/// /// The four points that each item covers.
/// pub const POINTS: Table<[u32; 4]> = Table::slot(0);
/// const COVERED: Array<0> = Array;
///
/// /// How many points two items cover between them.
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// pub struct Cover;
///
/// impl PairSearch for Cover {
///     type Scratch = Arrays<(u8,)>;
///     type First = u32;
///     type Score = u32;
///
///     fn first(&self, item: u32, scratch: &mut Self::Scratch, tables: &Tables) -> u32 {
///         let mut added = 0;
///         for &point in &tables.get(POINTS)[item as usize] {
///             if scratch.get(COVERED, point as usize) == 0 {
///                 scratch.set(COVERED, point as usize, 1);
///                 added += 1;
///             }
///         }
///         added
///     }
///
///     fn score(&self, first: u32, [_, j]: [u32; 2], scratch: &mut Self::Scratch, tables: &Tables) -> u32 {
///         first + self.first(j, scratch, tables)
///     }
/// }
///
/// export_search!(cover: Cover);
///
/// let device = perennial::Device::cpu();
/// let points = device.buffer(&[[0, 1, 2, 3], [2, 3, 4, 5], [4, 5, 6, 7]])?;
/// let best = device.search(&Cover, 3, (&[0; 8],))?.table(POINTS, &points)?.run()?.best[0];
/// assert_eq!((best.first, best.second, best.score), (0, 2, 8));
/// # Ok::<(), perennial::Error>(())
/// ```
///
/// The methods must depend on their arguments alone, since an engine may call them more than once.
pub trait PairSearch: Pod + Send + Sync {
    /// What trying a pair changes: see [`pool`](crate::pool). Use `()` for nothing.
    type Scratch: Scratch;
    /// What [`first`](Self::first) hands to [`score`](Self::score), or `()`.
    type First: Zeroable + Copy;
    /// An integer or a float, or an `Option` of one if some pairs are not moves.
    type Score: Score;

    /// The most registers of a thread on a GPU, from 24 to 255. Fewer let an SM hold more threads,
    /// and may cause spills.
    const MAX_REGISTERS: u32 = 255;

    /// Applies a pair's first item to a scratch that is as the template. This is done once for many
    /// pairs. Leave it out if a pair's work does not split that way.
    #[inline(always)]
    fn first(&self, _item: u32, _scratch: &mut Self::Scratch, _tables: &Tables<'_>) -> Self::First {
        const { assert!(size_of::<Self::First>() == 0, "a search whose First is not () needs `first`") };
        Self::First::zeroed()
    }

    /// Scores a pair, on a scratch that is as `first` left it. The engine undoes the changes.
    ///
    /// If a rollback of your own here reports that the log overflowed, the first item is gone too.
    fn score(
        &self,
        first: Self::First,
        pair: [u32; 2],
        scratch: &mut Self::Scratch,
        tables: &Tables<'_>,
    ) -> Self::Score;
}
