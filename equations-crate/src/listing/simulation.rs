//! Filling a kernel's holes in the simulator, which sees every access that they make.

use perennial_kernels::contract::equations::port;
use perennial_kernels::contract::platform::hole::{Filling, PORTS};
use perennial_kernels::contract::platform::{global, shared};
use perennial_kernels::warp::shuffle;

use super::{Instruction, Listing, Memory, Part, Place, high_half, screen};
use crate::graph::{Id, Node};
use crate::number::Number;
use crate::program::Program;

/// The registers of one thread.
struct Simulation<'a, T> {
    program: &'a Program,
    listing: &'a Listing,
    /// None before it is first written.
    values: Vec<Option<T>>,
}

/// What fills the holes of one thread with a listing of a program.
pub fn simulate<'a>(program: &'a Program, listing: &'a Listing) -> Box<dyn Filling + 'a> {
    let nodes = program.graph.len();
    match program.precision.is_wide() {
        true => Box::new(Simulation::<f64> { program, listing, values: vec![None; nodes] }),
        false => Box::new(Simulation::<f32> { program, listing, values: vec![None; nodes] }),
    }
}

impl<T: Number> Simulation<'_, T> {
    fn get(&self, id: Id) -> T {
        let constant = || self.program.graph.value(id).map(T::of);
        self.values[id.0 as usize]
            .or_else(constant)
            .expect("a listing writes a register before it reads it")
    }

    fn set(&mut self, id: Id, value: T) {
        self.values[id.0 as usize] = Some(value);
    }

    fn first_invalid(&self, words: &[(u32, Id)]) -> Option<u32> {
        words.iter().find(|&&(word, id)| !self.is_valid(word, self.get(id))).map(|&(word, _)| word)
    }

    fn is_valid(&self, word: u32, value: T) -> bool {
        let [low, high] = self.program.limits[word as usize];
        (low..=high).contains(&value.into())
    }
}

impl<T: Number> Filling for Simulation<'_, T> {
    unsafe fn run(&mut self, part: Part, ports: &mut [u64; PORTS]) {
        // SAFETY: the caller's facts.
        unsafe { self.follow(self.listing.part(part), ports) }
    }
}

impl<T: Number> Simulation<'_, T> {
    /// # Safety
    /// The ports have what the instructions need.
    unsafe fn follow(&mut self, instructions: &[Instruction], ports: &mut [u64; PORTS]) {
        let width = size_of::<T>() as u32;
        for instruction in instructions {
            let address = |Place { base, index, times, offset, .. }: Place| {
                ports[base as usize] + ports[index as usize] * u64::from(times) + u64::from(offset)
            };
            match *instruction {
                Instruction::Compute(id) => {
                    if let Node::Apply(op, operands) = self.program.graph[id] {
                        let [a, b, c] = operands.map(|operand| self.get(operand));
                        self.set(id, op.apply(a, b, c));
                    }
                }
                Instruction::Only(by, value, _) if ports[by as usize] != value => {}
                // SAFETY: the caller's fact.
                Instruction::Only(_, _, ref inner) => unsafe { self.follow(inner, ports) },
                Instruction::Load(id, place) => {
                    // SAFETY: the kernel has given the ports what this part needs.
                    let word = unsafe {
                        match place.memory {
                            Memory::Shared => shared::load(address(place) as u32, width),
                            Memory::Global => global::load(address(place), width),
                            Memory::Frozen => global::load_frozen(address(place), width),
                        }
                    };
                    self.set(id, T::from_word(word));
                }
                Instruction::Store(.., Some(unless)) if ports[unless as usize] != 0 => {}
                // SAFETY: the kernel has given the ports what this part needs.
                Instruction::Store(id, place, _) => unsafe {
                    match place.memory {
                        Memory::Shared => {
                            shared::store(address(place) as u32, width, self.get(id).to_word())
                        }
                        _ => global::store(address(place), width, self.get(id).to_word()),
                    }
                },
                Instruction::Take(id, from, lane) => {
                    let own = ports[from as usize];
                    // SAFETY: the whole warp runs a part that names lanes.
                    let beside = |lane| unsafe { shuffle(own, ports[lane as usize] as u32) };
                    self.set(id, T::from_word(lane.map_or(own, beside)));
                }
                Instruction::Give(id, to) => ports[to as usize] = self.get(id).to_word(),
                Instruction::Convert(id, from) => self.set(id, T::of_count(ports[from as usize])),
                Instruction::Choose(id, by, ref values) => {
                    let chosen = values.get(ports[by as usize] as usize).unwrap_or(&values[0]);
                    self.set(id, T::of(*chosen))
                }
                Instruction::Assign(ref pairs) => {
                    let values = Vec::from_iter(pairs.iter().map(|&[_, new]| self.get(new)));
                    pairs.iter().zip(values).for_each(|(&[own, _], value)| self.set(own, value));
                }
                Instruction::Set(to, value) => ports[to as usize] = value,
                Instruction::Pick { ref values, is_widened } => {
                    let value = self.get(values[ports[port::CHOICE as usize] as usize]);
                    ports[port::RESULT as usize] =
                        if is_widened { f64::to_bits(value.into()) } else { value.to_word() };
                }
                Instruction::Check(ref words) => {
                    ports[port::RESULT as usize] = self.first_invalid(words).is_none().into()
                }
                Instruction::Screen(ref words) => {
                    let passes = |&(word, id): &(u32, Id)| {
                        let ([low, high], half) = (
                            screen(self.program.limits[word as usize]),
                            high_half(self.get(id).into()),
                        );
                        low < half && half < high
                    };
                    ports[port::RESULT as usize] = words.iter().all(passes).into()
                }
                Instruction::CheckRow(place) => {
                    // SAFETY: the kernel has given the ports what this part needs.
                    let value = T::from_word(unsafe { shared::load(address(place) as u32, width) });
                    ports[port::RESULT as usize] =
                        self.is_valid(ports[port::CHOICE as usize] as u32, value).into();
                }
                Instruction::Blame(ref words) => {
                    ports[port::RESULT as usize] = self.first_invalid(words).unwrap_or(0).into()
                }
            }
        }
    }
}
