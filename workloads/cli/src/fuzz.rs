//! No damaged file makes a reader panic, or allocate far more than the file's size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;
use std::path::Path;

use perennial::{Checkpoint, Device};
use perennial_algebra::{Matrix, parse_vector};
use perennial_graphs::ReadOptions;

use crate::npy::{self, ArrayFile};

const SEEDS: u64 = 3000;
/// The files have a few hundred bytes, and no reader's buffer is larger than this.
const MOST_BYTES: usize = 1 << 20;
const WORDS: [&str; 16] = [
    "999999999",
    "4294967296",
    "18446744073709551615",
    "-1",
    "0",
    "1e999",
    "nan",
    "\n",
    "\r",
    "\"",
    ",",
    " ",
    "(",
    "[",
    "\u{feff}",
    "é",
];

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Measuring;

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: the duties pass to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the duties pass to the caller.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

/// Makes a few changes. Most keep the length, so that a header's size stays true.
fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..4) {
        let digits = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at].is_ascii_digit()));
        let anywhere = random.usize(..=bytes.len());
        let at = random.choice(digits).filter(|_| random.bool()).unwrap_or(anywhere);
        let (word, end) = (WORDS[random.usize(..WORDS.len())].bytes(), bytes.len());
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1 => drop(bytes.drain(at..end.min(at + random.usize(1..9)))),
            2 => drop(bytes.splice(at..end.min(at + 1), [random.u8(..)])),
            3 => drop(bytes.splice(at..end.min(at + word.len()), word)),
            _ => {
                let padding =
                    bytes.windows(word.len()).rposition(|run| run.iter().all(|&byte| byte == b' '));
                if let Some(start) = padding.filter(|&start| start > at) {
                    bytes.drain(start..start + word.len());
                }
                bytes.splice(at..at, word);
            }
        }
    }
}

/// `read` says whether it took the file.
fn survives(sound: &[&[u8]], read: impl Fn(&Path) -> bool + std::panic::RefUnwindSafe) {
    let (file, mut refused) = (tempfile::NamedTempFile::new().unwrap(), 0);
    for (seed, sound) in (0..SEEDS).zip(sound.iter().cycle()) {
        let mut bytes = sound.to_vec();
        if seed >= 10 {
            damage(&mut bytes, &mut fastrand::Rng::with_seed(seed));
        }
        fs::write(&file, &bytes).unwrap();
        LARGEST.set(0);
        let (outcome, text) =
            (std::panic::catch_unwind(|| read(file.path())), bytes.escape_ascii());
        assert!(
            outcome.is_ok() && LARGEST.get() <= MOST_BYTES,
            "seed {seed}, {} bytes: {text}",
            LARGEST.get()
        );
        assert!(seed >= 10 || matches!(outcome, Ok(true)), "a sound file is refused: {text}");
        refused += u64::from(matches!(outcome, Ok(false)));
    }
    assert!(refused > SEEDS / 10);
}

/// The bytes of a file that `write` makes.
fn written(write: impl FnOnce(&Path)) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path());
    fs::read(&file).unwrap()
}

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, bytes).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn arrays() {
    let floats = written(|path| npy::save_slice(path, &[2, 3], &[1.5_f32; 6]).unwrap());
    let none = written(|path| npy::save_slice::<u8>(path, &[0, 7, 1], &[]).unwrap());
    survives(&[&floats, &none, &packed(&floats)], |path| {
        ArrayFile::open(path).and_then(|mut array| array.floats::<f64>()).is_ok()
    });
}

#[test]
fn edge_lists() {
    let files: [&[u8]; _] = [
        b"# a comment\n1\t2\n2\t30\n30\t1\n",
        b"source,target,weight\r\n\"a, b\",c,1\r\nc,d,2.5\r\n",
        b"%%MatrixMarket matrix coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n",
        b"\ta\tb\n0\t10\t20\n1\t20\t30\n2\t30\t40\n",
        b"% bip unweighted\n1 1 5\n2 1 7\n2 2 1\n3 2 9\n",
        b"ann \"New York\" {'w': 1}\n#note\nann bob\nbob cy\n",
        &packed(b"1,2\n2,3\n3,1\n"),
    ];
    survives(&files, |path| perennial_graphs::read(path, ReadOptions::default()).is_ok());
}

#[test]
fn matrices() {
    let files: [&[u8]; _] = [
        b"%%MatrixMarket matrix coordinate real symmetric\n% note\n2 2 3\n1 1 2.0\n2 1 -1\n2 2 2e0\n",
        b"%%MatrixMarket matrix array integer general\n2 2\n2\n1\n1\n2\n",
        b"%%MatrixMarket matrix array real symmetric\n2 2\n2\n1\n2\n",
    ];
    survives(&files, |path| {
        perennial_formats::read_text(path)
            .is_ok_and(|text| parse_vector(&text, 2).is_ok() || Matrix::parse(&text).is_ok())
    });
}

#[test]
fn checkpoints() {
    let (parameters, mut checkpoint) = ([("rate", 1)], Checkpoint::new([("rate", 1)]));
    checkpoint.put_field("field", &Device::cpu().field(&[1.5_f32; 6]).unwrap()).unwrap();
    survives(&[&written(|path| checkpoint.save(path).unwrap())], |path| {
        let field = Checkpoint::open(path, parameters)
            .and_then(|saved| saved.field::<f32, 1>("field", &Device::cpu()));
        field.inspect(|field| assert_eq!(field.to_vec().unwrap(), [1.5; 6])).is_ok()
    });
}
