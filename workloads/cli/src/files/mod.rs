//! The files of a run. Every command claims all of its own here, before any work.

mod hold;
mod write;

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::{Usage, job};
pub use hold::{Hold, remove_leftovers};
pub use write::{check_room, check_room_over, nowhere, replace};

/// More links in a row than Linux follows.
const MOST_LINKS: usize = 41;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Input,
    /// Replaced whole.
    Output,
    /// Written as the run goes.
    Stream,
}

/// What a run does with the file of an option, if that was given.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    option: &'static str,
    path: Option<&'a Path>,
    role: Role,
    /// The option of an input that may be this same file.
    updates: Option<&'static str>,
    /// How its name must end, and what it is.
    format: Option<[&'static str; 2]>,
}

impl<'a> Use<'a> {
    fn new(option: &'static str, path: Option<&'a Path>, role: Role) -> Self {
        Self { option, path, role, updates: None, format: None }
    }

    pub fn input(option: &'static str, path: Option<&'a Path>) -> Self {
        Self::new(option, path, Role::Input)
    }

    /// For [`replace`].
    pub fn output(option: &'static str, path: Option<&'a Path>) -> Self {
        Self::new(option, path, Role::Output)
    }

    pub fn stream(option: &'static str, path: Option<&'a Path>) -> Self {
        Self::new(option, path, Role::Stream)
    }

    pub fn plot(path: Option<&'a Path>) -> Self {
        Self::output("--plot", path).ending("png", "a PNG picture")
    }

    /// Refuses a name that does not `end` as one of its `kind` does.
    pub fn ending(self, end: &'static str, kind: &'static str) -> Self {
        Self { format: Some([end, kind]), ..self }
    }

    /// Lets it be the file of this `input`.
    pub fn or_over(self, input: &'static str) -> Self {
        Self { updates: Some(input), ..self }
    }
}

/// The one name of a file, which need not exist yet. Links are followed, even if they dangle.
pub fn place(path: &Path) -> PathBuf {
    let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let start = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let end =
        std::iter::successors(Some(start), follow).take(MOST_LINKS).last().unwrap_or_default();
    let in_folder = || Some(end.parent()?.canonicalize().ok()?.join(end.file_name()?));
    in_folder().unwrap_or(end)
}

fn inode(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// Whether two names lead to one file. A device such as `/dev/null` serves any number of uses.
pub fn is_same(a: &Path, b: &Path) -> bool {
    let in_one_folder = || {
        let [a, b] = [a, b].map(place);
        let folder = |path: &Path| path.parent()?.metadata().ok().as_ref().map(inode);
        a == b || a.file_name() == b.file_name() && folder(&a).is_some() && folder(&a) == folder(&b)
    };
    match (a.metadata(), b.metadata()) {
        (Ok(a), Ok(b)) => inode(&a) == inode(&b) && a.rdev() == 0,
        _ => in_one_folder(),
    }
}

fn check_name(Use { option, format, .. }: Use<'_>, path: &Path) -> Result<(), Usage> {
    let ends_in = |end: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
    let name = path.display();
    match format {
        Some([end, kind]) if !ends_in(end) => {
            Err(Usage(format!("{option} {name} would be {kind}; end its name in .{end}")))
        }
        None if ends_in("gz") => {
            Err(Usage(format!("{option} {name} would not be in gzip; leave .gz out of its name")))
        }
        _ => Ok(()),
    }
}

/// Refuses a file that has two uses, that another run uses, or that cannot be written. Until the
/// holds are dropped, other runs are refused these files.
pub fn claim<'a>(uses: impl IntoIterator<Item = Use<'a>>) -> Result<Vec<Hold>> {
    let mut uses = Vec::from_iter(uses.into_iter().filter_map(|one| Some((one, one.path?))));
    uses.sort_by_key(|(one, _)| one.role == Role::Input);
    let outputs = uses.iter().filter(|(one, _)| one.role != Role::Input).count();
    for (at, &(one, path)) in uses[..outputs].iter().enumerate() {
        check_name(one, path)?;
        let clashes = |&&(other, its_path): &&(Use<'_>, &Path)| {
            one.updates != Some(other.option) && is_same(path, its_path)
        };
        if let Some((other, _)) = uses[at + 1..].iter().find(clashes) {
            let (first, second) = (one.option, other.option);
            Err(Usage(format!(
                "{first} and {second} name the same file, {}; give each its own",
                path.display()
            )))?;
        }
    }

    let mut holds = Vec::new();
    if !job::leads() {
        return Ok(holds);
    }
    for &(one, path) in &uses[..outputs] {
        // A whole output may come before the results in a pipe, but in a file one would be lost.
        let is_printed_to =
            ["/dev/stdout", "/dev/stderr"].iter().any(|stream| is_same(path, stream.as_ref()));
        ensure!(
            !is_printed_to || one.role != Role::Stream && !path.is_file(),
            "{} is where the results are printed; name another file",
            path.display()
        );
        write::check_access(path, one.role == Role::Stream)?;
        holds.push(Hold::for_writing(path)?);
    }
    for (_, path) in &uses[outputs..] {
        if !uses[..outputs].iter().any(|(_, output)| is_same(path, output)) {
            holds.push(Hold::for_reading(path)?);
        }
    }
    Ok(holds)
}
