//! What all the kernels tell the generated code of a cell, and do with its answers.

use super::super::cellwise::{Halo, Layout, Seat};
use super::super::{Clock, Outline};
use super::{Arguments, Shell, WORD_PLACES, index_at, outline, part, port};
use crate::grid::mailbox;
use crate::grid::status::Watch;
use crate::platform::hole::Hole;
use crate::platform::{compiler, global};

/// One thread's cell.
pub struct Cell<'a, 'h, const D: usize> {
    pub arguments: &'a Arguments<'a, D>,
    pub hole: Hole<'h>,
    pub model: Outline,
    pub watch: Watch,
    /// Only a thread's first invalid step can be the earliest.
    has_reported: bool,
}

/// Visits 0 to `count`. LLVM would otherwise unroll the loop, and with it the holes.
#[inline(always)]
pub fn each(count: u32, mut visit: impl FnMut(u32)) {
    let mut number = 0;
    while number < count {
        visit(number);
        number = compiler::whole(number) + 1;
    }
}

impl<'a, 'h, const D: usize> Cell<'a, 'h, D> {
    /// # Safety
    /// The whole block calls this first, and has the status's shared memory.
    #[inline(always)]
    pub unsafe fn begin(arguments: &'a Arguments<'a, D>, mut hole: Hole<'h>) -> Self {
        // SAFETY: this part needs no port.
        unsafe { hole.run::<{ part::BEGIN }>() };
        let [words, word_bytes, shown] = [
            hole.take::<{ port::WORDS }>(),
            hole.take::<{ port::WORD_BYTES }>(),
            hole.take::<{ port::SHOWN }>(),
        ];
        let model = Outline {
            is_masked: hole.take::<{ port::IS_MASKED }>() != 0,
            stages: hole.take::<{ port::STAGES }>() as u32,
            observables: hole.take::<{ port::OBSERVABLES }>() as usize,
            parts_bytes: hole.take::<{ port::TEAM_BYTES }>() as u32,
            ..outline::<D>(words as u32, word_bytes as u32, shown as u32)
        };
        let shape = arguments.world.space.window.shape(D, Self::shape(arguments, &model));
        let pass = &arguments.pass;
        hole.give::<{ port::extent(0) }>(shape[0]);
        hole.give::<{ port::extent(1) }>(shape[1]);
        hole.give::<{ port::extent(2) }>(shape[2]);
        hole.give::<{ port::PITCH }>(arguments.cells(0).word(1));
        hole.give::<{ port::HAS_CONSTANTS }>(pass.has_constants.into());
        // SAFETY: the caller's facts.
        let watch = unsafe { Watch::start(pass.status, pass.timeout_nanoseconds) };
        Self { arguments, hole, model, watch, has_reported: false }
    }

    /// That of its box.
    #[inline(always)]
    fn shape(arguments: &Arguments<'_, D>, model: &Outline) -> [u64; 3] {
        if model.is_masked { arguments.model.0.shape } else { arguments.world.shape() }
    }

    #[inline(always)]
    pub fn words(&self) -> u32 {
        self.hole.take::<{ port::WORDS }>() as u32
    }

    #[inline(always)]
    pub fn planes(&self) -> u32 {
        (self.model.visible_bytes / 8) as u32
    }

    /// The time after so many rounds of the slice.
    #[inline(always)]
    pub fn clock(&self, rounds: u32) -> Clock {
        // There are 1 or 4. As a shift that costs nothing, whereas the assembler would keep a division by either.
        Clock::new(1 << (self.model.stages / 2 % 4), 1, rounds)
    }

    #[inline(always)]
    pub fn set_time(&mut self, clock: Clock) {
        self.hole.give::<{ port::STEP }>(self.arguments.pass.slice_step + u64::from(clock.steps));
        self.hole.give::<{ port::STAGE }>(clock.stage.into());
    }

    #[inline(always)]
    pub fn set_position(&mut self, position: [u64; 3]) {
        let shape = Self::shape(self.arguments, &self.model);
        let position = self.arguments.world.space.window.position(D, shape, position);
        self.hole.give::<{ port::position(0) }>(position[0]);
        self.hole.give::<{ port::position(1) }>(position[1]);
        self.hole.give::<{ port::position(2) }>(position[2]);
    }

    /// Gives each neighbour's address. The assembler drops those that go unused.
    #[inline(always)]
    pub fn set_neighbours(&mut self, address: impl Fn([i32; 3]) -> u64) {
        macro_rules! give {
            ($($plane:literal)+) => {$(give!($plane: -1 0 1);)+};
            ($plane:literal: $($row:literal)+) => {$(give!($plane $row: -1 0 1);)+};
            ($plane:literal $row:literal: $($column:literal)+) => {$(
                if ($plane == 0 || D > 2) && ($row == 0 || D > 1) {
                    self.hole.give::<{ port::near([$plane, $row, $column]) }>(address([$plane, $row, $column]));
                }
            )+};
        }
        give!(-1 0 1);
    }

    /// Points the code at a cell of the source, which is at a `position` unless it is masked, and at its
    /// neighbours there. In place of one that is not live, it sees itself.
    ///
    /// # Safety
    /// The cell is in the field.
    #[inline(always)]
    pub unsafe fn look_at(&mut self, index: u64, position: [u64; 3]) {
        let Arguments { pass, world, model: Shell(lattice) } = self.arguments;
        let cells = self.arguments.cells(pass.source);
        let here = cells.from(index);
        self.hole.give::<{ port::SOURCE }>(here.word(0));
        if !self.model.is_masked {
            self.set_position(position);
            return self.set_neighbours(
                #[inline(always)]
                |offset| here.shifted::<D>(world.away(position, offset)).word(0),
            );
        }
        // SAFETY: each live cell has a place, and nobody writes a mask.
        let position =
            lattice.position(unsafe { global::load_frozen(lattice.places + 4 * index, 4) } as u32);
        self.set_position([position[0].into(), position[1].into(), position[2].into()]);
        self.set_neighbours(
            #[inline(always)]
            |offset| {
                let place = lattice.seen(&world.space, position, offset);
                // SAFETY: a sight stays within the box, and each of its places has a word.
                let word = unsafe {
                    global::load_frozen(lattice.words + 8 * u64::from(place / WORD_PLACES), 8)
                };
                cells.from(index_at(word, place).unwrap_or(index as u32).into()).word(0)
            },
        );
    }

    /// Points the code at the planes of a round, around a seat.
    #[inline(always)]
    pub fn look_from(&mut self, seat: &Seat<'a, Shell, D>, round: u32) {
        self.hole.give::<{ port::PLANE }>(self.plane_bytes().into());
        self.set_neighbours(
            #[inline(always)]
            |offset| seat.seen(round, offset).address(0).into(),
        );
    }

    #[inline(always)]
    fn plane_bytes(&self) -> u32 {
        8 * (2 * D as u32 + self.arguments.pass.tiling.volume(|cut| cut.side))
    }

    /// A layout whose first plane is one of another's.
    #[inline(always)]
    pub fn in_plane(&self, layout: Layout, plane: u32) -> Layout {
        layout.further(plane * self.plane_bytes())
    }

    /// The same for a halo, and its mailboxes.
    #[inline(always)]
    fn halo_of(&self, halo: &Halo<'a, Shell, D>, plane: u32) -> Halo<'a, Shell, D> {
        let mailboxes = mailbox::bytes(8, self.arguments.world.space.cells());
        halo.further(plane * self.plane_bytes(), u64::from(plane) * mailboxes)
    }

    /// What a part gives for a choice.
    ///
    /// # Safety
    /// The part has such a choice, and the cell is where it looks.
    #[inline(always)]
    pub unsafe fn choose<const PART: u32>(&mut self, choice: u32) -> u64 {
        self.hole.give::<{ port::CHOICE }>(choice.into());
        // SAFETY: the caller's facts.
        unsafe { self.hole.run::<PART>() };
        self.hole.take::<{ port::RESULT }>()
    }

    /// Shows the cell to its tile and to the others that see it.
    ///
    /// # Safety
    /// As for [`Halo`], and the cell is where `SHOW` looks.
    #[inline(always)]
    pub unsafe fn post(&mut self, halo: &Halo<'a, Shell, D>, round: u32) {
        each(
            self.planes(),
            #[inline(always)]
            // SAFETY: the caller's facts, and the layout and the mailboxes have every plane.
            |plane| unsafe {
                let word = self.choose::<{ part::SHOW }>(plane);
                self.halo_of(halo, plane).post(round, &word);
            },
        );
    }

    /// # Safety
    /// As for [`Halo`].
    #[inline(always)]
    pub unsafe fn collect(&self, halo: &Halo<'a, Shell, D>, round: u32) {
        each(
            self.planes(),
            #[inline(always)]
            // SAFETY: the caller's facts, and the layout and the mailboxes have every plane.
            |plane| unsafe {
                self.halo_of(halo, plane)
                    .collect(round, |mailbox, tag| mailbox.receive(tag, self.watch))
            },
        );
    }

    /// Ends a stage, and says whether the cell is valid.
    ///
    /// # Safety
    /// The ports have what it needs.
    #[inline(always)]
    pub unsafe fn step(&mut self) -> bool {
        // SAFETY: the caller's fact.
        unsafe { self.hole.run::<{ part::STEP }>() };
        self.hole.take::<{ port::RESULT }>() != 0
    }

    /// Tells the host that the stage just taken, in a `step` of the slice, made the cell of an `index`
    /// invalid.
    #[inline(always)]
    pub fn report(&mut self, step: u32, index: impl FnOnce() -> u64) {
        core::hint::cold_path();
        if !core::mem::replace(&mut self.has_reported, true) {
            // SAFETY: it reads only the registers of that stage.
            unsafe { self.hole.run::<{ part::BLAME }>() };
            let word = self.hole.take::<{ port::RESULT }>();
            self.watch.report_invalid(step, index() * u64::from(self.words()) + word);
        }
    }

    /// Goes on to a cell that may become invalid sooner than the last.
    #[inline(always)]
    pub fn forget(&mut self) {
        self.has_reported = false;
    }
}
