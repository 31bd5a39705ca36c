//! Where the expressions of each living [`Equations`](crate::Equations) are. An expression only names
//! its arena, so that it is `Copy` and borrows nothing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use crate::error::Error;
use crate::graph::{Graph, Id, Input, Node};
use crate::scheme::Method;

static ARENAS: Mutex<BTreeMap<u64, Arena>> = Mutex::new(BTreeMap::new());

/// How a variable gets its values.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// From its formula.
    Named,
    /// From each cell, where it never changes.
    Varying,
    /// A state whose rate is yet to be given.
    Undefined,
    Rate(Id),
    Update(Id),
}

#[derive(Clone)]
pub struct Declaration {
    pub name: String,
    /// Its formula, or its value at the start.
    pub value: Id,
    pub role: Role,
    pub range: [f64; 2],
    pub method: Option<Method>,
}

impl Declaration {
    pub fn is_state(&self) -> bool {
        !matches!(self.role, Role::Named | Role::Varying)
    }
}

/// What a state's neighbours have beyond one end of one of the field's axes.
#[derive(Clone, Copy)]
pub struct Boundary {
    pub variable: u32,
    pub axis: u8,
    pub side: i8,
    pub value: Id,
}

#[derive(Clone, Default)]
pub struct Arena {
    pub graph: Graph,
    pub variables: Vec<Declaration>,
    pub numbers: BTreeMap<String, u32>,
    pub boundaries: Vec<Boundary>,
    pub observables: Vec<Id>,
    /// The axes of the offsets that `near` was given.
    pub dimensions: Option<usize>,
    /// The first mistake, which is reported when a step is asked for.
    pub mistake: Option<Error>,
}

impl Arena {
    pub fn refuse(&mut self, reason: impl Into<String>) {
        self.mistake.get_or_insert_with(|| Error::new(reason));
    }

    /// The variable that a node is. Otherwise `user` has made a mistake.
    pub fn variable(&mut self, node: Id, user: &str) -> Option<u32> {
        match self.graph[node] {
            Node::Input(Input::Word(number)) => return Some(number),
            _ => {
                self.refuse(format!("`{user}` was given a formula; give it a state or a parameter"))
            }
        }
        None
    }

    /// The same for a state.
    pub fn state(&mut self, node: Id, user: &str) -> Option<u32> {
        let number = self.variable(node, user)?;
        let variable = &self.variables[number as usize];
        if variable.is_state() {
            return Some(number);
        }
        self.refuse(format!(
            "`{user}` needs a state, and `{}` is none; declare it with `state`",
            variable.name
        ));
        None
    }
}

/// Keeps an arena. Its number is never used again.
pub fn open(arena: Arena) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    // ORDERING: Relaxed. The numbers need only differ.
    let number = NEXT.fetch_add(1, Ordering::Relaxed);
    ARENAS.lock().unwrap_or_else(PoisonError::into_inner).insert(number, arena);
    number
}

pub fn close(number: u64) {
    ARENAS.lock().unwrap_or_else(PoisonError::into_inner).remove(&number);
}

/// Gives `work` an arena, unless its equations have been dropped.
pub fn with<R>(number: u64, work: impl FnOnce(&mut Arena) -> R) -> Option<R> {
    ARENAS.lock().unwrap_or_else(PoisonError::into_inner).get_mut(&number).map(work)
}
