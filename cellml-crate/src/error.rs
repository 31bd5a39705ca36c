//! Why a file was refused, and where.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Where something stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    pub file: Option<Arc<Path>>,
    /// From 1, or 0 for the whole file.
    pub line: usize,
    pub component: Option<Arc<str>>,
}

/// What is broken or unsupported in a model, with its file, line and component.
#[derive(Clone, Debug)]
pub struct Error {
    place: Place,
    problem: String,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Place {
    pub fn error(&self, problem: impl Into<String>) -> Error {
        Error { place: self.clone(), problem: problem.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { file, line, component } = &self.place;
        let parts = [
            file.as_ref().map(|file| file.display().to_string()),
            (*line > 0).then(|| format!("line {line}")),
            component.as_ref().map(|name| format!("component `{name}`")),
        ];
        let place = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        let text = if place.is_empty() {
            self.problem.clone()
        } else {
            format!("{place}: {}", self.problem)
        };
        // Names come from the file, and must not steer a terminal.
        formatter.write_str(&text.replace(char::is_control, " "))
    }
}

impl std::error::Error for Error {}
