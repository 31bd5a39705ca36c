//! A model of one cell, and where its voltage, its time and its stimulus are.

use std::path::{Path, PathBuf};

use perennial::equations::{Equations, Expr, Method, Step, VariableKey};
use perennial::{SinkError, Snapshots};
use perennial_cellml::{Model, Variable};

use crate::mixture::CURRENT;
use crate::{Error, Result};

/// A voltage beyond this many mV, of either sign, ends a run.
const VOLTAGE_LIMIT: f64 = 500.0;
/// Any other state of a file has blown up once it is beyond this.
const STATE_LIMIT: f64 = 1e15;
/// So has one that starts positive, and that a formula divides by or takes the logarithm of, once it is below this.
const LEAST_POSITIVE: f64 = 1e-24;
/// The stimulus with which its effect on the voltage is measured. It dwarfs the cell's own currents.
const PROBE: f64 = 1_048_576.0;

/// The length of a step in ms, and how it is taken.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheme {
    /// The length.
    pub dt: f64,
    /// With `RushLarsen` and `Implicit`, the gates that only the voltage drives take Rush-Larsen steps.
    pub method: Method,
}

impl Scheme {
    /// Rush-Larsen steps for the voltage's gates, and forward Euler steps for all else.
    pub fn rush_larsen(dt: f64) -> Self {
        Self { dt, method: Method::RushLarsen }
    }
}

/// The variables of a file that its annotations do not name, or name wrongly.
#[derive(Clone, Copy, Debug, Default)]
pub struct Names<'a> {
    /// The membrane's voltage.
    pub voltage: Option<&'a str>,
    /// The current that paces the cell.
    pub stimulus: Option<&'a str>,
}

/// The state that is a model's voltage.
#[derive(Clone, Debug)]
pub struct Voltage {
    /// That in the equations.
    pub name: String,
    /// The mV in one of its units.
    pub millivolts: f64,
    /// Its greatest magnitude, in mV.
    pub limit: f64,
    pub(crate) state: Expr,
}

impl Voltage {
    /// Every so many steps, `sink` gets the step count and each cell's voltage in mV.
    ///
    /// # Panics
    /// If the step is of another model.
    pub fn snapshots<'a>(
        &self,
        step: &Step,
        every: u64,
        mut sink: impl FnMut(u64, &[f64]) -> std::result::Result<(), SinkError> + Send + 'a,
    ) -> Snapshots<'a, f64> {
        let (millivolts, mut scaled) = (self.millivolts, Vec::new());
        let sink = move |step, frame: &[f64]| {
            if millivolts == 1.0 {
                return sink(step, frame);
            }
            scaled.clear();
            scaled.extend(frame.iter().map(|value| value * millivolts));
            sink(step, &scaled)
        };
        Snapshots::variable(every, step, &*self.name, sink).expect("the step has this voltage")
    }

    /// That of a step's cells at the start, in mV.
    pub fn initial(&self, step: &Step) -> Result<f64> {
        Ok(step.variables()[self.name.as_str().place(step)?].initial * self.millivolts)
    }
}

/// The equations of a cell.
#[derive(Debug)]
pub struct Membrane {
    /// What its file calls it.
    pub name: String,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
    /// Its voltage.
    pub voltage: Voltage,
    pub(crate) equations: Equations,
    /// The ms in a unit of its time.
    pub(crate) milliseconds: f64,
    /// Its own variable for the time, and where that starts.
    time: (Expr, f64),
    pub(crate) stimulus: Option<Expr>,
    /// Those of a file.
    variables: Vec<Variable>,
    pub(crate) is_rewritten: bool,
    /// The variables that have been set, or that differ between cells.
    given: Vec<String>,
}

fn listed<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let mut names = Vec::from_iter(names.map(|name| format!("`{}`", name.escape_debug())));
    names.dedup();
    let more = if names.len() > 8 { " and more" } else { "" };
    names[..names.len().min(8)].join(", ") + more
}

/// Of `(name, source)` pairs, the number of one that has this name, with or without its component.
fn pick(name: &str, variables: &[(&str, &str)]) -> Result<usize> {
    let bare = |full: &str| full.rsplit('.').next().unwrap_or_default().to_owned();
    let matching = |is_it: &dyn Fn(&str) -> bool| {
        Vec::from_iter((0..variables.len()).filter(|&at| is_it(variables[at].0)))
    };
    let mut found = matching(&|own| own == name);
    if found.is_empty() {
        found = matching(&|own| bare(own) == name);
        // Where units differ, those of the variable that the file defines count.
        found.sort_by_key(|&at| (variables[at].1, variables[at].0 != variables[at].1));
        found.dedup_by_key(|at| variables[*at].1);
    }
    let names = |found: &[usize]| listed(found.iter().map(|&at| variables[at].0));
    let name = name.escape_debug().to_string();
    match found[..] {
        [only] => Ok(only),
        [] => {
            let plain = |name: &str| bare(name).to_lowercase().replace('_', "");
            let alike = matching(&|own| plain(own) == plain(&name));
            let remedy = if alike.is_empty() {
                "check its spelling".to_owned()
            } else {
                format!("it has {}", names(&alike))
            };
            Err(Error::Model(format!("the model has no variable `{name}`; {remedy}")))
        }
        _ => Err(Error::Model(format!(
            "`{name}` may be any of {}; give the whole name",
            names(&found)
        ))),
    }
}

fn named<'a>(variables: &'a [Variable], name: &str) -> Result<&'a Variable> {
    Ok(&variables
        [pick(name, &Vec::from_iter(variables.iter().map(|one| (&*one.name, &*one.source))))?])
}

/// The thousandths of a `standard` unit in one of a variable's. A model without units is taken to be in ms
/// and mV.
fn thousandths(variable: &Variable, standard: &str) -> Option<f64> {
    variable.measured_in(standard).map(|size| 1e3 * size).or(variable.measured_in("dimensionless"))
}

fn annotated<'a>(model: &'a Model, term: &str) -> Option<&'a Variable> {
    model.variables.iter().find(|variable| variable.terms.iter().any(|own| own == term))
}

fn find_voltage(model: &Model, name: Option<&str>) -> Result<(String, f64)> {
    let states = || model.variables.iter().filter(|one| one.is_state && one.name == one.source);
    let in_volts = Vec::from_iter(states().filter(|one| one.measured_in("volt").is_some()));
    let voltage = match (name, annotated(model, "membrane_voltage"), &in_volts[..]) {
        (Some(name), ..) => named(&model.variables, name)?,
        (_, Some(voltage), _) | (_, _, &[voltage]) => voltage,
        _ => {
            let choices = if in_volts.is_empty() { Vec::from_iter(states()) } else { in_volts };
            let choices = listed(choices.iter().map(|one| &*one.name));
            return Err(Error::Model(format!(
                "no annotation says which state is the voltage; name one of {choices} with --voltage"
            )));
        }
    };
    let name = voltage.name.escape_debug();
    match thousandths(voltage, "volt") {
        _ if !voltage.is_state => Err(Error::Model(format!(
            "the voltage `{name}` is not a state; name one that is with --voltage"
        ))),
        Some(size) => Ok((voltage.source.clone(), size * voltage.factor)),
        None => Err(Error::Model(format!(
            "`{name}` is in {}, which is no voltage; name another state with --voltage",
            voltage.units.escape_debug()
        ))),
    }
}

impl Membrane {
    /// A model in ms and mV, whose `time` and `stimulus` are parameters. Its voltage has yet to get a range.
    pub(crate) fn new(
        name: &str,
        equations: Equations,
        voltage: (&str, Expr),
        [time, stimulus]: [Expr; 2],
    ) -> Self {
        let state = voltage.1.within(-VOLTAGE_LIMIT..VOLTAGE_LIMIT);
        Self {
            name: name.to_owned(),
            files: Vec::new(),
            voltage: Voltage {
                name: voltage.0.to_owned(),
                millivolts: 1.0,
                limit: VOLTAGE_LIMIT,
                state,
            },
            equations,
            milliseconds: 1.0,
            time: (time, 0.0),
            stimulus: Some(stimulus),
            variables: Vec::new(),
            is_rewritten: true,
            given: Vec::new(),
        }
    }

    /// Reads a model from CellML.
    pub fn open(path: &Path, names: Names<'_>) -> Result<Self> {
        Self::of(Model::open(path)?, names)
    }

    /// The same for one that has been read.
    pub fn of(model: Model, names: Names<'_>) -> Result<Self> {
        let (voltage, millivolts) = find_voltage(&model, names.voltage)?;
        let stimulus = names.stimulus.map(|name| named(&model.variables, name)).transpose()?;
        let stimulus = stimulus.or(annotated(&model, "membrane_stimulus_current"));
        if let Some(state) = stimulus.filter(|stimulus| stimulus.is_state) {
            let name = state.name.escape_debug();
            return Err(Error::Model(format!(
                "the stimulus `{name}` is a state; name a current with --stimulus-variable"
            )));
        }
        let milliseconds = thousandths(&model.time, "second").ok_or_else(|| {
            Error::Model(format!(
                "the model's time is in {}, which is no time; correct its units",
                model.time.units.escape_debug()
            ))
        })?;

        let own = |name: &str| {
            model.equations.variable(name).expect("a model has its variables' sources")
        };
        for state in model.variables.iter().filter(|one| one.is_state) {
            let limit =
                if state.source == voltage { VOLTAGE_LIMIT / millivolts } else { STATE_LIMIT };
            let _ = own(&state.source).within(-limit..limit);
        }
        // With such ranges the compiler can take short cuts for concentrations.
        let step = model.equations.step(1.0)?;
        for state in step.poles().into_iter().map(|place| &step.variables()[place]) {
            if state.initial > LEAST_POSITIVE && state.name != voltage {
                let _ = own(&state.name).within(LEAST_POSITIVE..STATE_LIMIT);
            }
        }
        let time = own(&model.time.source);
        Ok(Self {
            voltage: Voltage {
                state: own(&voltage),
                name: voltage,
                millivolts,
                limit: VOLTAGE_LIMIT,
            },
            milliseconds,
            time: (time, model.equations.value(time)?),
            stimulus: stimulus.map(|stimulus| own(&stimulus.source)),
            name: model.name,
            files: model.files,
            variables: model.variables,
            is_rewritten: true,
            given: Vec::new(),
            equations: model.equations,
        })
    }

    /// The variable of a name: its own name in the equations, itself, and what a value of the one named is
    /// in its units.
    pub(crate) fn find(&self, name: &str) -> Result<(String, Expr, f64)> {
        let names = self.equations.names();
        let (source, factor) = match self.variables.is_empty() {
            true => (
                &names[pick(name, &Vec::from_iter(names.iter().map(|name| (&**name, &**name))))?],
                1.0,
            ),
            false => named(&self.variables, name)
                .map(|variable| (&variable.source, 1.0 / variable.factor))?,
        };
        let variable = self.equations.variable(source).expect("it was just found");
        match variable.is(self.time.0) {
            true => Err(Error::Model(format!(
                "`{name}` is the time, which cannot be set; name a parameter or a state"
            ))),
            false => Ok((source.clone(), variable, factor)),
        }
    }

    /// Gives a variable a constant value in its own units, or a state its initial one. A name may lack its
    /// component if it is the only such.
    pub fn set(&mut self, name: &str, value: f64) -> Result<()> {
        let (source, variable, factor) = self.find(name)?;
        self.equations.set(variable, value * factor);
        self.given.push(source);
        Ok(())
    }

    /// As [`find`](Self::find), for a variable that is to differ between cells.
    pub(crate) fn claim(&mut self, name: &str) -> Result<(String, Expr, f64)> {
        let found = self.find(name)?;
        if self.given.contains(&found.0) {
            return Err(Error::Model(format!(
                "`{}` is given twice, as with both --set and a column or a map; keep one",
                found.0
            )));
        }
        self.given.push(found.0.clone());
        Ok(found)
    }

    /// Those of some models that have a variable, or else the first, which then says what is wrong with the name.
    pub fn having<'a>(
        models: &'a mut [Self],
        name: &str,
    ) -> impl Iterator<Item = &'a mut Self> + use<'a> {
        let has = Vec::from_iter(models.iter().map(|model| model.find(name).is_ok()));
        let is_unknown = !has.contains(&true);
        models
            .iter_mut()
            .zip(has)
            .filter(move |(_, has)| *has || is_unknown)
            .map(|(model, _)| model)
    }

    /// Turns the compiler's rewrites off or on.
    pub fn rewrites(&mut self, are_on: bool) {
        self.equations.rewrites(are_on);
        self.is_rewritten = are_on;
    }

    /// A copy that can be changed by itself.
    pub(crate) fn fork(&self) -> Self {
        let (equations, names) = (self.equations.clone(), self.equations.names());
        let own = |old: Expr| {
            let name = names
                .iter()
                .find(|name| self.equations.variable(name).is_some_and(|one| one.is(old)));
            name.and_then(|name| equations.variable(name)).expect("a copy has the same variables")
        };
        Self {
            name: self.name.clone(),
            files: self.files.clone(),
            voltage: Voltage { state: own(self.voltage.state), ..self.voltage.clone() },
            time: (own(self.time.0), self.time.1),
            stimulus: self.stimulus.map(own),
            variables: self.variables.clone(),
            given: self.given.clone(),
            equations,
            ..*self
        }
    }

    /// Gives the model of a tissue this stimulus, in A/F.
    pub(crate) fn pace(&mut self, current: Expr) {
        self.equations
            .set(self.equations.variable(CURRENT).expect("a tissue's model has it"), current);
    }

    /// The names of the gates that nothing but the voltage drives.
    pub(crate) fn voltage_gates(&self) -> Result<Vec<String>> {
        let voltage = &self.voltage.name;
        let is_of_voltage = |(name, driver): &(String, Option<String>)| {
            name != voltage && driver.as_ref().is_none_or(|own| own == voltage)
        };
        Ok(self
            .equations
            .gates()?
            .into_iter()
            .filter(is_of_voltage)
            .map(|(name, _)| name)
            .collect())
    }

    /// The voltage in mV.
    pub(crate) fn millivolts(&self) -> Expr {
        self.voltage.state * self.voltage.millivolts
    }

    /// Adds so many mV/ms to the voltage's rate.
    pub(crate) fn drive(&mut self, rate: Expr) {
        let Voltage { state, millivolts, .. } = self.voltage;
        let own = self.equations.rate_of(state).expect("the voltage is a state");
        self.equations.rate(state, own + rate * (self.milliseconds / millivolts));
    }

    /// Replaces the model's own stimulus with a `current` in A/F. It goes wherever that went, as into a
    /// concentration, with the unit and the sign that follow from its effect on the voltage.
    pub(crate) fn stimulate(&mut self, current: Expr) -> Result<()> {
        let Some(stimulus) = self.stimulus else {
            let timed = listed(
                self.variables
                    .iter()
                    .filter(|one| one.is_timed && one.name == one.source)
                    .map(|one| &*one.name),
            );
            if !timed.is_empty() && self.equations.step(1.0)?.depends_on_time() {
                return Err(Error::Model(format!(
                    "the model has a stimulus of its own, and no annotation says which; name it with --stimulus-variable (the time stands in {timed})"
                )));
            }
            self.drive(-current);
            return Ok(());
        };
        let rate = self.equations.rate_of(self.voltage.state).expect("the voltage is a state");
        let [without, with] = [0.0, PROBE].map(|value| {
            self.equations.set(stimulus, value);
            self.equations.value(rate)
        });
        let gain = (with? - without?) / PROBE * self.voltage.millivolts / self.milliseconds;
        if !gain.is_normal() {
            return Err(Error::Model("the stimulus has no effect on the voltage; name a current with --stimulus-variable".to_owned()));
        }
        self.equations.set(stimulus, current / -gain);
        Ok(())
    }

    /// A step of the equations as they are now.
    pub fn step(&mut self, Scheme { dt, method }: Scheme) -> Result<Step> {
        let (dt, (time, start)) = (dt / self.milliseconds, self.time);
        // In the middle of a step, a pulse that starts and ends with steps is never in doubt. Nor is it for stages
        // that are a hair within the step.
        let middle = (self.equations.steps() + 0.5) * dt;
        let now = if method == Method::Rk4 {
            middle + (self.equations.time() - middle) * (1.0 - 1e-5)
        } else {
            middle
        };
        self.equations.set(time, start + now);
        let (gates, equations) = (self.voltage_gates()?, &mut self.equations);
        equations.method(if method == Method::RushLarsen { Method::Euler } else { method });
        for name in gates {
            let own = if method == Method::Implicit { Method::RushLarsen } else { method };
            equations.method_for(equations.variable(&name).expect("it was just named"), own);
        }
        Ok(equations.step(dt)?)
    }
}
