//! Packed files, and Matrix Market's variants, give the plain file's contents.

use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use perennial_formats::market::{Entry, Market};
use perennial_formats::{Source, read_text};
use tempfile::NamedTempFile;

fn packed(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn file(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    file
}

#[test]
fn gzip_is_unpacked_whole_and_within_its_limit() {
    let both = [packed(b"\xef\xbb\xbf1 2\n"), packed(b"2 3\n")].concat();
    assert_eq!(read_text(file(&both).path()).unwrap(), "1 2\n2 3\n");
    let cut = read_text(file(&both[..both.len() - 3]).path()).unwrap_err();
    assert!(cut.to_string().contains("cut short"), "{cut}");
    let large = Source::open(file(&both).path(), 0).err().unwrap();
    assert!(large.to_string().contains("unpacks to more than 0 GiB"), "{large}");
}

fn entries(text: &str) -> Result<Vec<(u32, u32, f64)>, String> {
    let mut found = Vec::new();
    let visit = |Entry { row, column, value }| found.push((row, column, value));
    let outcome = Market::new(text).and_then(|market| market.for_each(visit));
    outcome.map(|()| found).map_err(|error| error.to_string())
}

#[test]
fn every_spelling_gives_the_same_entries() {
    for text in [
        "%MatrixMarket matrix coordinate real general\n3 3 2\n2 1 4\n3 2 -1",
        "%%matrixmarket MATRIX coordinate double symmetric\r\r% note\r3 3 2\r2 1 0.4D+01\r3 2 -1d0 % last\r",
        "%%MatrixMarket matrix coordinate unsigned-integer hermitian extra\n%3 3 2\n2 1 4\n3 2 -1\n",
        "%%MatrixMarket matrix coordinate integer general\n%3 3 3\n3 3 2\n2 1 4\n3 2 -1\n",
        "%%MatrixMarket matrix array real skew-symmetric\n3 3\n4\n0\n-1\n",
        "%%MatrixMarket matrix array real symmetric\n3 3\n0\n4\n0\n0\n-1\n0\n",
        "%%MatrixMarket matrix array real general\n3 2\n0\n4\n0\n0\n0\n-1\n",
    ] {
        assert_eq!(entries(text), Ok(vec![(1, 0, 4.0), (2, 1, -1.0)]), "{text:?}");
    }
}

#[test]
fn what_breaks_the_format_is_named_by_its_line() {
    for (rest, expected) in [
        (
            "coordinate real general\n1 1 1\n1 1.5",
            "line 3 (\"1 1.5\"): an entry starts with a row from 1 to 1",
        ),
        ("coordinate real general\n1 1 1\n1 1", "line 3 (\"1 1\"): an entry ends with its value"),
        ("coordinate real general\n1 1 1\n1 1 1 234", "line 3"),
        ("coordinate real general\n1 1 1\n1 1 1\n1 1 2", "1 entries promised and 2 found"),
        ("coordinate pattern symmetric\n6 6 5\n2 1\n3 2", "5 entries promised and 2 found"),
        ("coordinate pattern symmetric\n2 1\n3 2", "the size must come first"),
        ("coordinate real symmetric\n2 3 0", "is square"),
        ("array real general\n2147483647 2147483647\n1", "and 1 found"),
        ("array real general\n2147483648 0", "under 2^31"),
        ("array pattern general\n1 1\n1", "a banner goes on"),
    ] {
        let message = entries(&format!("%%MatrixMarket matrix {rest}")).unwrap_err();
        assert!(message.contains(expected), "{rest:?}: {message}");
    }
}
