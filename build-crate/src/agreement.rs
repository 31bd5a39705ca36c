//! Checks that the GPU's build has the host's dependencies, with the host's features.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::Error;
use crate::cargo::{Closure, Origin, Unit};
use crate::host::Host;
use crate::root::is_ours;

/// Refuses a package that the two builds take from different places.
pub fn require_same_packages(host: &Closure, gpu: &Closure) -> Result<(), Error> {
    for unit in &gpu.all {
        let namesakes = Vec::from_iter(host.all.iter().filter(|other| other.name == unit.name));
        if let Some(other) = namesakes.first()
            && namesakes.iter().all(|other| other.folder != unit.folder)
        {
            return Err(Error::Disagreement(format!(
                "the CPU would take `{}` from {} and the GPU from {}; have the models depend on \
                 the first by its path",
                unit.name,
                other.folder.display(),
                unit.folder.display()
            )));
        }
    }
    Ok(())
}

/// A feature of one of the models' dependencies that the host may have, and the GPU lacks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Surplus {
    package: String,
    feature: String,
    folder: PathBuf,
    /// Whether the feature is taken to be harmless if the kernels have none of the package's code.
    /// Otherwise it may have changed a constant or a type, which leave no trace.
    matters_only_in_code: bool,
}

/// All such features. `gpu_with` describes the GPU's build with further features of the models.
pub fn surplus_features(
    host: &Host,
    gpu: &Closure,
    gpu_with: impl Fn(&BTreeSet<String>) -> Result<Closure, Error>,
) -> Result<BTreeSet<Surplus>, Error> {
    let shared = Vec::from_iter(gpu.linked[1..].iter().filter(|unit| !is_ours(unit)));
    let mut surplus = BTreeSet::new();
    if shared.is_empty() {
        return Ok(surplus);
    }
    for build in host.united_builds(gpu)? {
        // What the models' own features bring reaches the GPU whenever they are on.
        let matched = gpu_with(&build.linked[0].features)?;
        for unit in &shared {
            let features = |closure: &Closure| {
                let same = closure.linked.iter().filter(|other| other.folder == unit.folder);
                BTreeSet::from_iter(same.flat_map(|other| other.features.clone()))
            };
            let extra = &features(&build) - &features(&matched);
            surplus.extend(extra.into_iter().map(|feature| Surplus::new(unit, feature)));
        }
    }
    surplus.retain(|one| one.feature != "default" && !host.is_host_only(&one.name()));
    Ok(surplus)
}

impl Surplus {
    fn new(unit: &Unit, feature: String) -> Self {
        let matters_only_in_code =
            unit.origin == Origin::Registry || matches!(&*feature, "std" | "alloc");
        let (package, folder) = (unit.name.clone(), unit.folder.clone());
        Self { package, feature, folder, matters_only_in_code }
    }

    fn name(&self) -> String {
        format!("{}/{}", self.package, self.feature)
    }
}

/// Refuses the features that may change a result, given the files that the kernels' code is from.
pub fn require_harmless(
    surplus: &BTreeSet<Surplus>,
    files: &BTreeSet<PathBuf>,
) -> Result<(), Error> {
    let matters = |one: &&Surplus| {
        !one.matters_only_in_code || files.iter().any(|file| file.starts_with(&one.folder))
    };
    let names = Vec::from_iter(surplus.iter().filter(matters).map(Surplus::name));
    if names.is_empty() {
        return Ok(());
    }
    Err(Error::Disagreement(format!(
        "other packages of this workspace can turn on `{}`, which would reach only the CPU's build \
         of the models; turn that on in the models' Cargo.toml, directly or through a feature of \
         theirs, or leave it off everywhere. If it changes no result, put this in the workspace's \
         Cargo.toml:\n\n[workspace.metadata.perennial]\nhost-only-features = {names:?}",
        names.join("`, `")
    )))
}
