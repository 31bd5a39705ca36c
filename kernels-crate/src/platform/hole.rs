//! Holes in a kernel, for code that is written when the program runs.
//!
//! A kernel and that code pass words through *ports*. On a GPU those are registers of PTX, and a hole is a
//! marked line that the code replaces. In the simulator it is a call.

/// What starts the line of a hole. The number of its part follows.
pub const MARK: &str = "// hole:";
/// The ports of a thread.
pub const PORTS: usize = 88;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{Filling, Hole};
#[cfg(target_arch = "nvptx64")]
pub use ptx::Hole;

#[cfg(target_arch = "nvptx64")]
mod ptx {
    use core::arch::asm;

    /// A thread's ports, and its way into the holes.
    pub struct Hole<'a>(core::marker::PhantomData<&'a ()>);

    impl Hole<'_> {
        /// Declares the ports, as the first thing that a kernel does.
        #[inline(always)]
        pub fn open() -> Self {
            // SAFETY: a declaration.
            unsafe { asm!(".reg .b64 %port<{}>;", const super::PORTS, options(nostack)) };
            Self(core::marker::PhantomData)
        }

        /// Puts a word in a port.
        #[inline(always)]
        pub fn give<const PORT: u32>(&mut self, word: u64) {
            // SAFETY: a move between registers. It is not marked pure, and so keeps its place among the holes.
            unsafe {
                asm!("mov.b64 %port{}, {};", const PORT, in(reg64) word, options(nomem, nostack))
            }
        }

        /// The word in a port.
        #[inline(always)]
        pub fn take<const PORT: u32>(&self) -> u64 {
            let word;
            // SAFETY: as for `give`.
            unsafe {
                asm!("mov.b64 {}, %port{};", out(reg64) word, const PORT, options(nomem, nostack))
            };
            word
        }

        /// As [`give`](Self::give), from the word's low and high halves.
        #[inline(always)]
        pub fn give_halves<const PORT: u32>(&mut self, [low, high]: [u32; 2]) {
            // SAFETY: as for `give`.
            unsafe {
                asm!(
                    "mov.b64 %port{}, {{{}, {}}};",
                    const PORT, in(reg32) low, in(reg32) high, options(nomem, nostack)
                )
            }
        }

        /// As [`take`](Self::take), in such halves.
        #[inline(always)]
        pub fn take_halves<const PORT: u32>(&self) -> [u32; 2] {
            let (low, high);
            // SAFETY: as for `give`.
            unsafe {
                asm!(
                    "mov.b64 {{{}, {}}}, %port{};",
                    out(reg32) low, out(reg32) high, const PORT, options(nomem, nostack)
                )
            };
            [low, high]
        }

        /// Runs a part.
        ///
        /// # Safety
        /// The ports have what that part needs.
        #[inline(always)]
        pub unsafe fn run<const PART: u32>(&mut self) {
            // SAFETY: the caller's fact.
            unsafe { asm!("// hole: {}", const PART, options(nostack)) }
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use super::PORTS;

    /// What stands in the holes of one thread.
    pub trait Filling {
        /// Runs a part.
        ///
        /// # Safety
        /// The ports have what that part needs.
        unsafe fn run(&mut self, part: u32, ports: &mut [u64; PORTS]);
    }

    /// A thread's ports, and its way into the holes.
    pub struct Hole<'a> {
        ports: [u64; PORTS],
        filling: Box<dyn Filling + 'a>,
    }

    impl<'a> Hole<'a> {
        /// With ports of zeros.
        pub fn new(filling: Box<dyn Filling + 'a>) -> Self {
            Self { ports: [0; PORTS], filling }
        }

        /// Puts a word in a port.
        pub fn give<const PORT: u32>(&mut self, word: u64) {
            self.ports[PORT as usize] = word;
        }

        /// The word in a port.
        pub fn take<const PORT: u32>(&self) -> u64 {
            self.ports[PORT as usize]
        }

        /// As [`give`](Self::give), from the word's low and high halves.
        pub fn give_halves<const PORT: u32>(&mut self, halves: [u32; 2]) {
            self.give::<PORT>(bytemuck::cast(halves));
        }

        /// As [`take`](Self::take), in such halves.
        pub fn take_halves<const PORT: u32>(&self) -> [u32; 2] {
            bytemuck::cast(self.take::<PORT>())
        }

        /// Runs a part.
        ///
        /// # Safety
        /// The ports have what that part needs.
        pub unsafe fn run<const PART: u32>(&mut self) {
            // SAFETY: the caller's fact.
            unsafe { self.filling.run(PART, &mut self.ports) }
        }
    }
}
