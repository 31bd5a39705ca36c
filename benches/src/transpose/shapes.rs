//! The matrices that are timed.

use std::fmt;

#[derive(Clone, Copy)]
pub struct Shape {
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    /// Its bytes.
    pub element: usize,
    pub in_place: bool,
}

pub const fn of(rows: usize, columns: usize, element: usize) -> Shape {
    Shape { count: 1, rows, columns, element, in_place: false }
}

impl Shape {
    pub fn len(self) -> usize {
        self.count * self.rows * self.columns
    }

    pub fn bytes(self) -> usize {
        self.len() * self.element
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.count > 1 {
            write!(formatter, "{} of ", self.count)?;
        }
        let name = ["u8", "u16", "f32", "f64", "c128"][self.element.ilog2() as usize];
        let place = if self.in_place { " in place" } else { "" };
        write!(formatter, "{}×{} {name}{place}", self.rows, self.columns)
    }
}

pub const SQUARE: &[Shape] = &[of(16_384, 16_384, 4), of(16_384, 16_384, 8)];
pub const ODD: &[Shape] = &[of(16_381, 16_411, 4), of(16_381, 16_411, 8), of(1 << 20, 257, 4)];
pub const NARROW: &[Shape] = &[of(32_768, 32_768, 1), of(16_384, 32_768, 2)];
pub const RECORDS: &[Shape] =
    &[of(1 << 23, 18, 8), of(18, 1 << 23, 8), of(1 << 26, 3, 4), of(3, 1 << 26, 4)];

/// Shapes of about 512 MiB: `f32` from one column to one row, then the other sizes, batches, and
/// squares in place. Most long sides are odd, which is the harder case.
pub fn sweep() -> Vec<Shape> {
    const BYTES: usize = 512 << 20;
    let tall = |columns, element| of((BYTES / element / columns) | 1, columns, element);
    let wide = |rows, element| of(rows, tall(rows, element).rows, element);
    let batch = |rows, columns, element| Shape {
        count: BYTES / (rows * columns * element),
        ..of(rows, columns, element)
    };
    let in_place = |side, element| Shape { in_place: true, ..of(side, side, element) };

    let sides = [1, 2, 3, 7, 16, 33, 64, 100, 129, 500, 2049];
    let mut shapes: Vec<Shape> = sides.iter().map(|&columns| tall(columns, 4)).collect();
    shapes.extend([of(8192, 16_384, 4), tall(11_587, 4)]);
    shapes.extend(sides.iter().rev().map(|&rows| wide(rows, 4)));
    for (element, side) in [(1, 23_167), (2, 16_381), (8, 8191), (16, 5791)] {
        shapes.extend([tall(3, element), tall(70, element), tall(side, element)]);
        shapes.extend([wide(70, element), wide(3, element)]);
    }
    shapes.extend([batch(3, 3, 4), batch(16, 16, 8), batch(33, 65, 4), batch(100, 100, 4)]);
    shapes.extend([batch(28, 28, 1), batch(512, 512, 2)]);
    shapes.extend([
        in_place(12_288, 4),
        in_place(11_587, 4),
        in_place(8191, 8),
        in_place(24_576, 1),
    ]);
    shapes
}
