//! Which variables are one quantity, and what defines each quantity.

use crate::assembly::Assembly;
use crate::error::{Place, Result};
use crate::mathml::{Equation, Formula, Reference};

/// An equation, solved for one of the variables of an instance.
#[derive(Clone, Copy)]
pub struct Solved<'a> {
    pub instance: usize,
    pub variable: usize,
    /// If it gives the variable's derivative, by what.
    pub by: Option<usize>,
    pub formula: &'a Formula,
    pub place: &'a Place,
}

/// Variables that are connected.
#[derive(Clone, Default)]
pub struct Quantity<'a> {
    pub variables: Vec<usize>,
    pub equation: Option<Solved<'a>>,
    /// The variable that has an initial value.
    pub initial: Option<usize>,
}

pub struct Definitions<'a> {
    assembly: &'a Assembly,
    /// In the order of their first variables.
    pub quantities: Vec<Quantity<'a>>,
    /// Each variable's quantity.
    pub numbers: Vec<usize>,
    /// The quantity that derivatives are taken by.
    pub time: Option<usize>,
}

/// Each variable's quantity.
pub fn connected(assembly: &Assembly) -> Vec<usize> {
    let mut neighbours = vec![Vec::new(); assembly.variables.len()];
    for &([a, b], _) in &assembly.connections {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let (mut numbers, mut count) = (vec![None; neighbours.len()], 0);
    for first in 0..numbers.len() {
        let mut open = Vec::from_iter(numbers[first].is_none().then_some(first));
        count += open.len();
        while let Some(variable) = open.pop() {
            if numbers[variable].is_none() {
                numbers[variable] = Some(count - 1);
                open.extend(&neighbours[variable]);
            }
        }
    }
    numbers.into_iter().flatten().collect()
}

impl<'a> Definitions<'a> {
    pub fn new(assembly: &'a Assembly) -> Result<Self> {
        let numbers = connected(assembly);
        let quantities = vec![Quantity::default(); numbers.iter().max().map_or(0, |last| last + 1)];
        let mut this = Self { assembly, quantities, numbers, time: None };
        for variable in 0..assembly.variables.len() {
            let (quantity, declared) =
                (&mut this.quantities[this.numbers[variable]], assembly.declared(variable));
            quantity.variables.push(variable);
            if let Some(other) =
                declared.initial.as_ref().and_then(|_| quantity.initial.replace(variable))
            {
                return Err(declared.place.error(format!(
                    "`{}` and `{}` are connected, and both have an initial value; remove one",
                    declared.name,
                    assembly.name(other)
                )));
            }
        }
        let instances = assembly.instances.iter().enumerate();
        let mut equations = Vec::from_iter(instances.flat_map(|(number, one)| {
            one.component().equations.iter().map(move |equation| (number, equation))
        }));
        // `a = b` may define either, so it waits until the others have had their turn.
        equations.sort_by_key(|(_, equation)| {
            equation.sides.iter().all(|side| matches!(side, Formula::Reference(_)))
        });
        equations
            .into_iter()
            .try_for_each(|(instance, equation)| this.solve(instance, equation))?;
        this.check().map(|()| this)
    }

    /// The variable of a name in an instance.
    pub fn find(&self, instance: usize, name: &str, place: &Place) -> Result<usize> {
        let variable = self.assembly.instances[instance].variables.get(name).copied();
        variable.ok_or_else(|| {
            place.error(format!("`{name}` is not declared in this component; add a <variable>"))
        })
    }

    /// The variable that a reference is to, and that which it is differentiated by.
    pub fn referred(
        &self,
        instance: usize,
        Reference { name, by, place }: &Reference,
    ) -> Result<(usize, Option<usize>)> {
        Ok((
            self.find(instance, name, place)?,
            by.as_ref().map(|by| self.find(instance, by, place)).transpose()?,
        ))
    }

    fn solve(
        &mut self,
        instance: usize,
        Equation { place, sides: [left, right] }: &'a Equation,
    ) -> Result<()> {
        let mut ways = Vec::new();
        for (side, formula) in [(left, right), (right, left)] {
            if let Formula::Reference(reference) = side {
                let (variable, by) = self.referred(instance, reference)?;
                ways.push(Solved { instance, variable, by, formula, place });
            }
        }
        let is_free = |way: &Solved<'_>| {
            let quantity = &self.quantities[self.numbers[way.variable]];
            let is_known = way.by.is_none()
                && (quantity.initial.is_some() || self.time == Some(self.numbers[way.variable]));
            quantity.equation.is_none()
                && !is_known
                && !self.assembly.declared(way.variable).is_input
        };
        let is_left = |way: &Solved<'_>| std::ptr::eq(way.formula, right);
        let way = ways.iter().copied().find(is_free).or(ways.iter().copied().find(is_left)).ok_or_else(|| {
            place.error("implicit equations are not supported; solve it for one variable, and put that on the left")
        })?;
        if let Some(first) = self.quantities[self.numbers[way.variable]].equation.replace(way) {
            let name = &self.assembly.declared(way.variable).name;
            return Err(place.error(format!(
                "`{name}` already has the equation in line {}; remove one",
                first.place.line
            )));
        }
        match way.by {
            Some(by) if *self.time.get_or_insert(self.numbers[by]) != self.numbers[by] => Err(place.error(format!(
                "this derivative is by `{}`, and others are by another variable; connect the two",
                self.assembly.declared(by).name
            ))),
            _ => Ok(()),
        }
    }

    pub fn is_state(&self, quantity: usize) -> bool {
        self.quantities[quantity].equation.is_some_and(|equation| equation.by.is_some())
    }

    /// The variable in whose units, and under whose name, a quantity is computed.
    pub fn source(&self, quantity: usize) -> usize {
        let Quantity { variables, equation, initial } = &self.quantities[quantity];
        let is_source = |&variable: &usize| !self.assembly.declared(variable).is_input;
        let defined = equation.map(|equation| equation.variable).or(*initial);
        defined.or(variables.iter().copied().find(is_source)).unwrap_or(variables[0])
    }

    /// The variable whose value another starts with, if that is not a number.
    pub fn initial_source(&self, variable: usize) -> Result<Option<usize>> {
        let declared = self.assembly.declared(variable);
        let name =
            declared.initial.as_deref().filter(|text| !text.parse().is_ok_and(f64::is_finite));
        let found = name.map(|name| {
            self.find(self.assembly.variables[variable][0], name, &declared.place).map_err(|_| {
                declared.place.error(format!(
                    "`{}` starts at `{name}`, which is neither a number nor a variable; correct it",
                    declared.name
                ))
            })
        });
        found.transpose()
    }

    /// The quantities whose equations, or whose initial values, one's own needs.
    fn needs(&self, quantity: usize) -> Result<Vec<usize>> {
        let (Quantity { equation, initial, .. }, mut references) =
            (&self.quantities[quantity], Vec::new());
        let Some(&Solved { instance, formula, .. }) = equation.as_ref() else {
            let source =
                initial.map(|variable| self.initial_source(variable)).transpose()?.flatten();
            return Ok(Vec::from_iter(
                source
                    .map(|variable| self.numbers[variable])
                    .filter(|&other| !self.is_state(other)),
            ));
        };
        formula.references(&mut references);
        let mut needed = Vec::new();
        for reference in references {
            let (variable, by) = self.referred(instance, reference)?;
            let (other, name) = (self.numbers[variable], &reference.name);
            let Quantity { equation, initial, .. } = &self.quantities[other];
            if by.is_some() && !(self.is_state(other) && by.map(|by| self.numbers[by]) == self.time)
            {
                return Err(reference
                    .place
                    .error(format!("the derivative of `{name}` has no equation; add one")));
            } else if equation.is_none() && initial.is_none() && self.time != Some(other) {
                return Err(reference.place.error(format!(
                    "`{name}` has no value; give it an initial value, an equation or a connection"
                )));
            }
            needed.extend((by.is_some() || !self.is_state(other)).then_some(other));
        }
        Ok(needed)
    }

    /// Refuses a missing value, and equations that need each other.
    fn check(&self) -> Result<()> {
        let place = |quantity: usize| {
            let own = &self.assembly.declared(self.source(quantity)).place;
            self.quantities[quantity].equation.map_or(own, |equation| equation.place)
        };
        let count = self.quantities.len();
        if let Some(state) =
            (0..count).find(|&one| self.is_state(one) && self.quantities[one].initial.is_none())
        {
            let declared = self.assembly.declared(self.source(state));
            return Err(declared.place.error(format!(
                "the state `{}` has no initial value; give it one",
                declared.name
            )));
        } else if let Some(time) =
            self.time.filter(|&time| self.quantities[time].equation.is_some())
        {
            return Err(place(time)
                .error("the variable that derivatives are taken by has an equation; remove that"));
        }
        let mut needs =
            (0..count).map(|quantity| self.needs(quantity)).collect::<Result<Vec<_>>>()?;
        let mut is_open = vec![false; count];
        for first in 0..count {
            let mut path = vec![first];
            while let Some(&quantity) = path.last() {
                is_open[quantity] = true;
                match needs[quantity].pop() {
                    Some(next) if is_open[next] => {
                        let circle = path.iter().skip_while(|&&one| one != next).take(6);
                        let names = Vec::from_iter(
                            circle
                                .map(|&one| format!("`{}`", self.assembly.name(self.source(one)))),
                        );
                        return Err(place(quantity).error(format!(
                            "the equations of {} form a cycle, and implicit equations are not supported; solve them",
                            names.join(", ")
                        )));
                    }
                    Some(next) => path.push(next),
                    None => is_open[path.pop().unwrap_or(first)] = false,
                }
            }
        }
        Ok(())
    }
}
