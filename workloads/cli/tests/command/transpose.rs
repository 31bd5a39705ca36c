//! `perennial transpose`, on files as NumPy writes them. It runs on the GPU if there is one.

use crate::common;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::common::{assert_fails, npy, succeed};

fn transpose(folder: &Path, arguments: &str) -> Command {
    common::perennial(folder, "transpose", arguments)
}

/// Transposes an array whose bytes follow from each item's indices, and checks the result.
fn check(version: u8, descr: &str, bytes: usize, fortran_order: bool, shape: &[usize]) {
    // The items when the axes, from the slowest to the fastest, are these.
    let items = |axes: Vec<usize>| -> Vec<u8> {
        let keys = axes.iter().fold(vec![0], |keys: Vec<usize>, &axis| {
            let along =
                |key| (0..shape[axis]).map(move |index| key + index * [1, 7, 31, 101][axis]);
            keys.into_iter().flat_map(along).collect()
        });
        keys.into_iter()
            .flat_map(|key| (0..bytes).map(move |byte| (key + 3 * byte) as u8))
            .collect()
    };
    let (mut stored, count): (Vec<usize>, _) = ((0..shape.len()).collect(), shape.len());
    let mut swapped = stored.clone();
    swapped.swap(count - 2, count - 1);
    if fortran_order {
        stored.reverse();
    }
    let folder = tempfile::tempdir().unwrap();
    let input = npy(version, &format!("'{descr}'"), fortran_order, shape, &items(stored));
    fs::write(folder.path().join("in.npy"), input).unwrap();
    succeed(&mut transpose(folder.path(), "in.npy out.npy"));

    let output = fs::read(folder.path().join("out.npy")).unwrap();
    let mut data = &output[..];
    let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
    let expected_shape: Vec<u64> = swapped.iter().map(|&axis| shape[axis] as u64).collect();
    assert_eq!(
        (header.dtype().descr(), header.order(), header.shape()),
        (format!("'{descr}'"), npyz::Order::C, &expected_shape[..])
    );
    assert!(data == items(swapped), "{descr}, {shape:?}, Fortran order {fortran_order}");
}

#[test]
fn every_numeric_dtype_keeps_its_bytes() {
    for descr in "|b1 |i1 |u1 <i2 >u2 <f2 >i4 <u4 <f4 <i8 >u8 >f8 <c8 >c16 <f16".split(' ') {
        check(1, descr, descr[2..].parse().unwrap(), false, &[5, 7]);
    }
}

#[test]
fn every_order_version_and_number_of_axes_is_read() {
    let shapes: [&[usize]; 5] = [&[130, 70], &[3, 4, 5], &[2, 3, 5, 4], &[0, 3], &[2, 0, 1]];
    for (version, shape) in [1, 2, 3].into_iter().cycle().zip(shapes) {
        check(version, "<f4", 4, false, shape);
        check(version, ">i2", 2, true, shape);
    }
}

#[test]
fn the_output_may_be_the_input_or_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("a.npy"), npy(1, "'|u1'", false, &[2, 2], &[1, 2, 3, 4])).unwrap();
    std::os::unix::fs::symlink("a.npy", path("link.npy")).unwrap();
    succeed(&mut transpose(folder.path(), "a.npy link.npy --device cpu"));
    assert!(fs::read(path("a.npy")).unwrap().ends_with(&[1, 3, 2, 4]));
    assert!(path("link.npy").is_symlink() && fs::read_dir(&folder).unwrap().count() == 2);
}

#[test]
fn a_bad_file_is_named_and_the_output_stays() {
    let whole = npy(1, "'<f4'", false, &[2, 2], &[0; 16]);
    let files = [
        (Vec::new(), "not a whole .npy file"),
        (b"1,2\n3,4\n5,6\n".to_vec(), "not a whole .npy file"),
        (whole[..40].to_vec(), "its header is cut short"),
        (b"\x93NUMPY\x02\0\xff\xff\xff\x7f{".to_vec(), "its header is cut short"),
        (npy(1, &"{".repeat(40), false, &[2, 2], &[0; 16]), "nests too deeply"),
        (whole[..whole.len() - 1].to_vec(), "only 15 bytes follow"),
        ([&whole[..], &whole].concat(), "save one array to a file"),
        (npy(1, "'<f8'", false, &[1 << 20, 1 << 20], &[0; 8]), "only 8 bytes follow"),
        (npy(2, "'<f8'", true, &[1 << 32, 1 << 32], &[]), "only 0 bytes follow"),
        (npy(1, "'|O'", false, &[2, 2], b"pickle"), "Python objects"),
        (npy(3, "[('é', '<f4')]", false, &[2, 2], &[0; 16]), "structured array"),
        (npy(1, "'<c32'", false, &[1, 1], &[0; 32]), "items of 32 bytes"),
        (npy(1, "'<f4'", false, &[4], &[0; 16]), "no two axes"),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::write(path("out.npy"), "precious").unwrap();
    assert_fails(&mut transpose(folder.path(), "in.npy out.npy"), 1, "cannot read in.npy");
    for (file, expected) in files {
        fs::write(path("in.npy"), file).unwrap();
        assert_fails(&mut transpose(folder.path(), "in.npy out.npy"), 1, expected);
        assert_eq!(fs::read(path("out.npy")).unwrap(), b"precious");
    }
    fs::write(path("in.npy"), whole).unwrap();
    assert_fails(&mut transpose(folder.path(), "in.npy no/out.npy"), 1, "cannot write no/out.npy");
}

#[test]
fn a_shape_from_python_2_is_read() {
    let mut file = common::npy(1, "'|u1'", false, &[22, 33], &[1, 2, 3, 4, 5, 6]);
    let shape = file.windows(6).position(|text| text == b"22, 33").unwrap();
    file[shape..][..6].copy_from_slice(b"2L, 3L");
    let folder = common::Folder::with(&[("old.npy", &file)]);
    common::succeed(&mut folder.run("transpose old.npy new.npy"));
    assert_eq!(common::array::<u8>(&folder.path("new.npy")), (vec![3, 2], vec![1, 4, 2, 5, 3, 6]));
}
