//! Running the command, and the files that it reads and writes.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

pub fn perennial(folder: &Path, subcommand: &str, arguments: &str) -> Command {
    let program =
        std::env::var_os("PERENNIAL_BIN").unwrap_or(env!("CARGO_BIN_EXE_perennial").into());
    let mut command = Command::new(program);
    command.current_dir(folder).arg(subcommand).args(arguments.split_whitespace());
    command
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&succeed(command)).unwrap()
}

/// What `--json` says, but for the device and the times.
#[track_caller]
pub fn results(command: &mut Command) -> Value {
    let output = command.arg("--json").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut results: Value = serde_json::from_slice(&output.stdout).unwrap();
    let incidental = ["device", "ranks", "seconds", "bottleneck", "slots", "memory"];
    let fields = results.as_object_mut().unwrap();
    fields.retain(|key, _| !incidental.iter().any(|word| key.contains(word)));
    results
}

#[track_caller]
pub fn assert_fails(command: &mut Command, code: i32, expected: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(
        status.code() == Some(code) && stdout.is_empty() && message.contains(expected),
        "{command:?}: {status}, {message}"
    );
}

/// The same command, after some commands of the shell such as `ulimit`.
pub fn after(shell: &str, run: &Command) -> Command {
    let mut wrapped = Command::new("sh");
    wrapped.args(["-c", &format!("{shell}; exec \"$@\""), "sh"]);
    wrapped.arg(run.get_program()).args(run.get_args()).current_dir(run.get_current_dir().unwrap());
    wrapped
}

/// Starts a run that saves to `run` after each slice, and returns once it has.
pub fn start(mut command: Command) -> Child {
    let checkpoint = command.get_current_dir().unwrap().join("run");
    command.args(["--checkpoint", "run", "--checkpoint-every", "0"]);
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !checkpoint.exists() {
        assert!(child.try_wait().unwrap().is_none() || checkpoint.exists());
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

pub fn send(process: u32, signal: &str) {
    let kill = format!("kill -{signal} {process}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

/// Sends a signal, and returns the exit code.
pub fn signal(mut child: Child, name: &str) -> Option<i32> {
    send(child.id(), name);
    child.wait().unwrap().code()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).and_then(|()| encoder.finish()).unwrap()
}

/// A folder of files, in which commands run.
pub struct Folder(pub tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, bytes)| std::fs::write(folder.path(name), bytes).unwrap());
        folder
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn run(&self, command: &str) -> Command {
        let (subcommand, arguments) = command.split_once(' ').unwrap();
        perennial(self.0.path(), subcommand, arguments)
    }
}

/// A file as NumPy writes it.
pub fn npy(version: u8, descr: &str, fortran_order: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let (order, shape): (_, String) = (
        if fortran_order { "True" } else { "False" },
        shape.iter().map(|extent| format!("{extent}, ")).collect(),
    );
    let text = format!("{{'descr': {descr}, 'fortran_order': {order}, 'shape': ({shape}), }}");
    let start = if version == 1 { 10 } else { 12 };
    let len = (start + text.len() + 1).next_multiple_of(64) - start;
    let text = format!("{text:0$}\n", len - 1);
    [
        b"\x93NUMPY",
        &[version, 0][..],
        &(len as u32).to_le_bytes()[..start - 8],
        text.as_bytes(),
        data,
    ]
    .concat()
}

/// The shape and the items of an array.
pub fn array<T: npyz::Deserialize>(path: &Path) -> (Vec<u64>, Vec<T>) {
    let file = npyz::NpyFile::new(BufReader::new(File::open(path).unwrap())).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

/// The colours in a picture.
pub fn colours(path: &Path) -> HashSet<[u8; 3]> {
    let mut reader =
        png::Decoder::new(BufReader::new(File::open(path).unwrap())).read_info().unwrap();
    let mut pixels = vec![0; reader.output_buffer_size().unwrap()];
    reader.next_frame(&mut pixels).unwrap();
    pixels.as_chunks().0.iter().copied().collect()
}
