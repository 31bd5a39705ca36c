//! What carries messages between ranks.

/// Where a process is among the ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement {
    pub(super) rank: usize,
    pub(super) count: usize,
    pub(super) place: usize,
    pub(super) on_node: usize,
}

impl Placement {
    /// From its number and the count of ranks: among all, and among those on its node.
    pub const fn new([rank, count]: [usize; 2], [place, on_node]: [usize; 2]) -> Self {
        assert!(rank < count && place < on_node, "a rank's number is below the count of ranks");
        Self { rank, count, place, on_node }
    }
}

/// Up to 2^30 bytes for a rank, which may be the sender.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Message<'a> {
    /// That rank.
    pub to: usize,
    /// Whether the sender will send it no other.
    pub is_last: bool,
    /// What it says.
    pub bytes: &'a [u8],
}

/// Delivers one rank's messages to another in the order of their sending. `perennial-mpi` has one, for
/// [`Ranks::over`](super::Ranks::over).
pub trait Link {
    /// Starts to send `messages`, calls `meanwhile` once, and then waits until it needs their bytes no more.
    /// `meanwhile` may use the link, and does not panic.
    fn send(&self, messages: &[Message<'_>], meanwhile: &mut dyn FnMut());

    /// Waits for the next message `from` a rank, and gives its length and whether it is the last.
    fn probe(&self, from: usize) -> (usize, bool);

    /// Takes that message, which has the length of `bytes`.
    fn receive(&self, from: usize, bytes: &mut [u8]);
}
