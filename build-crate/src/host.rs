//! The build for the CPU, which the one for the GPU must match.
//!
//! Cargo tells a build script next to nothing of the build that it is part of. So this finds that
//! build's workspace, and asks cargo how it would compile the models there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use serde_json::Value;

use crate::cargo::{self, Closure, items, strings};
use crate::{Compiler, Error};

/// What is known of the outer build without asking.
pub struct Clues {
    /// Folders that may be within its workspace, the likeliest first.
    pub folders: Vec<PathBuf>,
    /// The profiles that it may have, which share one folder.
    pub profiles: Vec<String>,
    pub debug_assertions: bool,
    /// Those of its flags for rustc that change what code means.
    pub flags: Vec<String>,
}

impl Clues {
    /// For a tool, which compiles the models as their own workspace would for a release.
    pub fn of_tool() -> Self {
        let profiles = vec!["release".to_owned()];
        Self { folders: Vec::new(), profiles, debug_assertions: false, flags: Vec::new() }
    }

    /// For a build script that writes to `output`.
    pub fn of_script(output: &Path) -> Self {
        #[cfg(unix)]
        let cargo =
            fs::read_link(format!("/proc/{}/cwd", std::os::unix::process::parent_id())).ok();
        #[cfg(not(unix))]
        let cargo = None;
        let build = output.ancestors().find(|folder| folder.ends_with("build"));
        let profiles = match build.and_then(|build| build.parent()?.file_name()?.to_str()) {
            Some("debug") => vec!["dev", "test"],
            Some("release") | None => vec!["release", "bench"],
            Some(custom) => vec![custom],
        };
        Self {
            folders: cargo.into_iter().chain([output.to_owned()]).collect(),
            profiles: profiles.into_iter().map(str::to_owned).collect(),
            debug_assertions: env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_some(),
            flags: meaningful(&env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default()),
        }
    }

    /// The roots of the workspaces whose lock files list the compiler's package.
    pub fn workspaces(&self, compiler: &Compiler) -> Vec<PathBuf> {
        let entry = format!("name = \"{}\"", compiler.package);
        let starts = self.folders.iter().chain([&compiler.folder]);
        let roots = starts.filter_map(|start| {
            start.ancestors().find_map(|folder| {
                Some((folder, fs::read_to_string(folder.join("Cargo.lock")).ok()?))
            })
        });
        roots.filter(|(_, lock)| lock.contains(&entry)).map(|(root, _)| root.to_owned()).collect()
    }

    /// The variables that can change the profile's checks.
    pub fn variables(&self) -> impl Iterator<Item = String> {
        self.profiles.iter().flat_map(|profile| {
            let profile = profile.to_uppercase().replace('-', "_");
            ["OVERFLOW_CHECKS", "DEBUG_ASSERTIONS"]
                .map(|key| format!("CARGO_PROFILE_{profile}_{key}"))
        })
    }
}

/// The `--cfg`s and the switches of checks among rustc's flags, each as one word.
fn meaningful(encoded: &str) -> Vec<String> {
    let joined = format!("\x1f{encoded}")
        .replace("\x1f--cfg\x1f", "\x1f--cfg=")
        .replace("\x1f--codegen=", "\x1f-C")
        .replace("\x1f--codegen\x1f", "\x1f-C")
        .replace("\x1f-C\x1f", "\x1f-C");
    let is_kept = |flag: &&str| {
        let flag = flag.replace('_', "-");
        ["--cfg=", "-Coverflow-checks", "-Cdebug-assertions"]
            .iter()
            .any(|kept| flag.starts_with(kept))
    };
    joined.split('\x1f').filter(is_kept).map(str::to_owned).collect()
}

/// A workspace that builds the models.
pub struct Host {
    pub root: PathBuf,
    /// The models as it compiles them.
    pub models: Closure,
    workspace: Workspace,
}

struct Workspace {
    root: PathBuf,
    target_dir: PathBuf,
    /// What `cargo metadata` says of its members.
    metadata: Value,
}

impl Workspace {
    fn members(&self) -> impl Iterator<Item = (&Value, &Path)> {
        let members = items(&self.metadata["packages"]).iter();
        members.filter_map(|member| {
            Some((member, Path::new(member["manifest_path"].as_str()?).parent()?))
        })
    }

    fn build(&self) -> Command {
        let mut cargo = cargo::command(&self.root, &self.target_dir);
        cargo.args(["build", "--locked"]);
        cargo
    }

    /// A build of every member, with all features of those that `is_varied` picks.
    fn build_all(&self, is_varied: impl Fn(&Path) -> bool) -> Command {
        let mut cargo = self.build();
        cargo.args(["--workspace", "--all-targets"]);
        for (member, _) in self.members().filter(|(_, folder)| is_varied(folder)) {
            let name = member["name"].as_str().unwrap_or_default();
            for (feature, _) in member["features"].as_object().into_iter().flatten() {
                cargo.arg(format!("--features={name}/{feature}"));
            }
        }
        cargo
    }

    fn models(&self, compiler: &Compiler, profile: &str) -> Result<Option<Closure>, Error> {
        // Only a member can be built alone with features of one's choice.
        let mut cargo = self.build_all(|_| true);
        if self.members().any(|(_, folder)| folder == compiler.folder) {
            cargo = self.build();
            cargo.arg("--manifest-path").arg(compiler.folder.join("Cargo.toml"));
            cargo.args(["--lib", "--no-default-features"]);
            cargo.args(compiler.features.iter().map(|feature| format!("--features={feature}")));
        }
        cargo::closure(cargo.args(["--profile", profile]), &compiler.folder)
    }
}

impl Host {
    /// `None` if there is no workspace, as for a program that is installed from a registry.
    pub fn find(compiler: &Compiler, clues: &Clues) -> Result<Option<Self>, Error> {
        for root in clues.workspaces(compiler) {
            let target_dir = compiler.target_dir.clone();
            let mut cargo = cargo::command(&root, &target_dir);
            let metadata = cargo::ask(cargo.args(["metadata", "--no-deps", "--format-version=1"]))?;
            let workspace = Workspace { root: root.clone(), target_dir, metadata };
            let builds = thread::scope(|scope| {
                let workspace = &workspace;
                let ask = |profile| scope.spawn(move || workspace.models(compiler, profile));
                let asked = Vec::from_iter(clues.profiles.iter().map(String::as_str).map(ask));
                let answers = asked.into_iter().map(|one| one.join().expect("asking never panics"));
                answers.collect::<Result<Vec<_>, _>>()
            })?;
            // Where two profiles cannot be told apart, an overflow had better stop the GPU.
            let likeliest = builds.into_iter().flatten().max_by_key(|build| {
                let models = &build.linked[0];
                (models.debug_assertions == clues.debug_assertions, models.overflow_checks)
            });
            if let Some(models) = likeliest {
                return Ok(Some(Self { root, models, workspace }));
            }
        }
        Ok(None)
    }

    /// The manifests of its members.
    pub fn manifests(&self) -> impl Iterator<Item = PathBuf> {
        self.workspace.members().map(|(_, folder)| folder.join("Cargo.toml"))
    }

    /// The git repositories that its members name, and that it may therefore have patched.
    pub fn repositories(&self) -> BTreeSet<&str> {
        let declared =
            self.workspace.members().flat_map(|(member, _)| items(&member["dependencies"]));
        let sources = declared.filter_map(|dependency| dependency["source"].as_str());
        sources.filter_map(|source| source.strip_prefix("git+")?.split(['?', '#']).next()).collect()
    }

    /// Whether the user vouches that a feature, written `PACKAGE/FEATURE`, changes no result.
    pub fn is_host_only(&self, feature: &str) -> bool {
        let listed = &self.workspace.metadata["metadata"]["perennial"]["host-only-features"];
        strings(listed).any(|listed| listed == feature)
    }

    /// The models within builds of the whole workspace, where cargo unites the features that its
    /// packages ask for. The command line is unknown, so there is a build with default features
    /// and one with all those of the members that are not `shared` with the GPU.
    pub fn united_builds(&self, shared: &Closure) -> Result<Vec<Closure>, Error> {
        let is_own = |folder: &Path| shared.linked.iter().all(|unit| unit.folder != folder);
        let mut builds = Vec::new();
        for mut cargo in [self.workspace.build_all(|_| false), self.workspace.build_all(is_own)] {
            builds.extend(cargo::closure(&mut cargo, &self.models.linked[0].folder)?);
        }
        Ok(builds)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_that_change_meaning_reach_the_gpu() {
        let flags = "-C|target-cpu=native|--cfg|fast|-C|overflow_checks=on|-Cdebuginfo=0|--codegen=debug-assertions";
        assert_eq!(
            meaningful(&flags.replace('|', "\x1f")),
            ["--cfg=fast", "-Coverflow_checks=on", "-Cdebug-assertions"]
        );
    }
}
