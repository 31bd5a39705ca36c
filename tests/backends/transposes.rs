//! Transposes agree with a double loop, and write nothing else.

use bytemuck::Pod;
use perennial::{Device, DeviceKind, Matrices};
use proptest::prelude::*;

use crate::oracle;

crate::cases! {
    ALL: transposes_match_the_oracle,
    ALL: transposes_in_place_match_the_oracle,
    ALL: awkward_shapes_are_transposed,
    ALL: records_become_columns_and_come_back,
    ALL: bad_transposes_are_refused,
    ALL: ranges_of_a_buffer_are_read_and_written,
    GPU: over_2_to_the_32_elements_are_transposed,
}

/// Where a side's rows are: a start, and a gap after each. `None` fills the buffer.
type Placement = Option<(usize, usize)>;

#[derive(Clone, Copy, Debug)]
struct Case {
    shape: [usize; 3],
    source: Placement,
    target: Placement,
    in_place: bool,
}

/// A side's start, its pitch, and noise to fill its buffer, which if placed goes on beyond its rows.
fn side<T: Pod>(placement: Placement, rows: usize, len: usize) -> (usize, usize, Vec<T>) {
    let (start, gap) = placement.unwrap_or_default();
    let mut noise = vec![T::zeroed(); start + rows * (len + gap) + placement.map_or(0, |_| 40)];
    fastrand::Rng::new().fill(bytemuck::cast_slice_mut(&mut noise));
    (start, len + gap, noise)
}

fn check<T: Pod>(device: &Device, case: Case) {
    let Case { shape: [count, rows, columns], in_place, .. } = case;
    let (from, from_pitch, input) = side::<T>(case.source, count * rows, columns);
    let (to, to_pitch, mut expected) = if in_place {
        (from, from_pitch, input.clone())
    } else {
        side(case.target, count * columns, rows)
    };
    let mut matrices = Matrices::new(rows, columns).batch(count);
    if case.source.is_some() {
        matrices = matrices.source_rows(from, from_pitch);
    }
    if case.target.is_some() {
        matrices = matrices.target_rows(to, to_pitch);
    }
    let mut target = device.buffer(&expected).unwrap();
    if in_place {
        device.transpose_in_place(&mut target, matrices).unwrap();
    } else {
        device.transpose(&device.buffer(&input).unwrap(), &mut target, matrices).unwrap();
    }

    for matrix in 0..count {
        for row in 0..rows {
            for column in 0..columns {
                expected[to + (matrix * columns + column) * to_pitch + row] =
                    input[from + (matrix * rows + row) * from_pitch + column];
            }
        }
    }
    let actual = target.to_vec().unwrap();
    let bytes = bytemuck::cast_slice::<T, u8>;
    assert!(bytes(&actual) == bytes(&expected), "{} bytes, {case:?}", size_of::<T>());
}

const SIZES: [fn(&Device, Case); 5] =
    [check::<u8>, check::<[u8; 2]>, check::<f32>, check::<f64>, check::<u128>];

fn extent() -> impl Strategy<Value = usize> {
    let near_a_tile = (1..=8_usize, 0..3_usize).prop_map(|(tiles, off)| 32 * tiles + off - 1);
    prop_oneof![1..6_usize, 1..70_usize, near_a_tile, 1..700_usize, 1..30_000_usize]
}

fn placement() -> impl Strategy<Value = Placement> {
    let step = prop_oneof![Just(1), Just(8), Just(32)];
    prop::option::of((0..5_usize, 0..5_usize, step).prop_map(|(a, b, step)| (a * step, b * step)))
}

/// A shape, cut down to what the device gets through quickly.
fn affordable(device: &Device, [count, rows, columns]: [usize; 3]) -> [usize; 3] {
    let most = if device.kind() == DeviceKind::Simulator { 80_000 } else { 1_000_000 };
    let columns = columns.min(most / rows);
    [count.min(most / (rows * columns)), rows, columns]
}

fn count() -> impl Strategy<Value = usize> {
    prop_oneof![Just(1), 1..4_usize, 1..5000_usize]
}

fn transposes_match_the_oracle(device: &Device) {
    let cases = (count(), extent(), extent(), placement(), placement());
    for check in SIZES {
        oracle::for_all(&cases, |(count, rows, columns, source, target)| {
            let shape = affordable(device, [count, rows, columns]);
            check(device, Case { shape, source, target, in_place: false });
        });
    }
}

fn transposes_in_place_match_the_oracle(device: &Device) {
    let longest = if device.kind() == DeviceKind::Simulator { 280 } else { 1000 };
    let cases = (count(), extent().prop_map(|side| 1 + (side - 1) % longest), placement());
    for check in SIZES {
        oracle::for_all(&cases, |(count, side, source)| {
            let shape = affordable(device, [count, side, side]);
            check(device, Case { shape, source, target: None, in_place: true });
        });
    }
}

fn awkward_shapes_are_transposed(device: &Device) {
    let long = if device.kind() == DeviceKind::Simulator { 40_009 } else { 1_000_003 };
    let shapes =
        [[0, 3, 4], [2, 0, 4], [1, 1, 1], [1, 1, long], [1, 3, long], [1, 257, 509], [1, 256, 512]];
    for check in SIZES {
        for [count, rows, columns] in shapes {
            for shape in [[count, rows, columns], [count, columns, rows]] {
                for (source, target) in [(None, None), (Some((1, 0)), Some((3, 0)))] {
                    check(device, Case { shape, source, target, in_place: false });
                }
            }
        }
    }
}

fn records_become_columns_and_come_back(device: &Device) {
    for len in [0, 1, 1001] {
        let cell = |index| std::array::from_fn(|field| (100 * index + field) as f64);
        let cells: Vec<[f64; 18]> = (0..len).map(cell).collect();
        let mut columns = device.buffer(&vec![f64::NAN; 18 * len]).unwrap();
        device.to_columns(&device.buffer(&cells).unwrap(), &mut columns).unwrap();
        let column = |field| cells.iter().map(move |cell: &[f64; 18]| cell[field]);
        assert_eq!(columns.to_vec().unwrap(), (0..18).flat_map(column).collect::<Vec<_>>());

        let mut records = device.buffer(&vec![[f64::NAN; 18]; len]).unwrap();
        device.to_records(&columns, &mut records).unwrap();
        assert_eq!(records.to_vec().unwrap(), cells);
    }
}

fn bad_transposes_are_refused(device: &Device) {
    let (source, mut target) = (device.buffer(&[1_u32; 12]).unwrap(), device.zeroed(12).unwrap());
    let (huge, fitting) = (1 << 32, Matrices::new(3, 4));
    let refusals = [
        (Matrices::new(3, 5), "the source has 12 elements and needs exactly 15"),
        (Matrices::new(3, 3), "the source has 12 elements and needs exactly 9"),
        (Matrices::new(0, 3), "needs exactly 0"),
        (fitting.batch(2), "needs exactly 24"),
        (fitting.source_rows(1, 4), "the source has 12 elements and needs at least 13"),
        (fitting.target_rows(0, 4), "the target has 12 elements and needs at least 15"),
        (fitting.target_rows(0, 2), "use a pitch of 3 or more"),
        (Matrices::new(huge, huge), "over 2^64"),
        (Matrices::new(huge, 1).batch(huge), "over 2^64"),
        (fitting.source_rows(usize::MAX, 4), "over 2^64"),
    ];
    for (matrices, expected) in refusals {
        let message = device.transpose(&source, &mut target, matrices).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    for (matrices, expected) in
        [(fitting, "not square"), (Matrices::new(2, 2).target_rows(0, 3), "cannot move its rows")]
    {
        let message = device.transpose_in_place(&mut target, matrices).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let records = device.zeroed::<[u32; 5]>(2).unwrap();
    let message = device.to_columns(&records, &mut target).unwrap_err().to_string();
    assert!(message.contains("make 10 elements, and the columns have 12"), "{message}");
    assert_eq!(target.to_vec().unwrap(), [0; 12]);

    let lone_row = Matrices::new(1, 12).source_rows(0, usize::MAX);
    device.transpose(&source, &mut target, lone_row).unwrap();
    assert_eq!(target.to_vec().unwrap(), [1; 12]);
}

fn ranges_of_a_buffer_are_read_and_written(device: &Device) {
    let (mut buffer, mut items) = (device.zeroed::<u16>(5).unwrap(), [9; 3]);
    buffer.write(3, &[1, 2]).unwrap();
    buffer.read(2, &mut items).unwrap();
    assert_eq!(items, [0, 1, 2]);
    assert!(buffer.write(4, &[1, 2]).is_err() && buffer.read(usize::MAX, &mut items).is_err());
}

/// This also checks the CPU, on a machine that has the memory.
fn over_2_to_the_32_elements_are_transposed(gpu: &Device) {
    use rayon::prelude::*;

    let byte = |index: usize| ((index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
    let (side, long) = (65_551, 1_432_310_003);
    let input: Vec<u8> = (0..side * side).into_par_iter().map(byte).collect();
    let mut output = vec![0; input.len()];
    for device in [gpu, &Device::cpu()] {
        let (mut source, mut target) =
            (device.buffer(&input).unwrap(), device.zeroed(input.len()).unwrap());
        let mut check = |buffer: &perennial::Buffer<u8>, [count, rows, columns]: [usize; 3]| {
            let output = &mut output[..count * rows * columns];
            buffer.read(0, output).unwrap();
            // The stride reaches every place in a tile, at a cost that a test can bear.
            assert!((0..output.len()).into_par_iter().rev().step_by(13).all(|index| {
                let (line, row) = (index / rows, index % rows);
                output[index] == byte((line / columns * rows + row) * columns + line % columns)
            }));
        };
        for shape @ [count, rows, columns] in
            [[1, side - 2, side], [1, 3, long], [1, long, 3], [long / 3, 3, 3]]
        {
            let matrices = Matrices::new(rows, columns).batch(count);
            device
                .transpose(
                    &source,
                    &mut target,
                    matrices.source_rows(0, columns).target_rows(0, rows),
                )
                .unwrap();
            check(&target, shape);
        }
        device.transpose_in_place(&mut source, Matrices::new(side, side)).unwrap();
        check(&source, [1, side, side]);
    }
}
