//! Dropping the clamps that LLVM puts around `as i32` and `as u32` of an `f32`.
//!
//! PTX's conversion already saturates, and makes 0 of NaN. The clamps are up to six more instructions, and a
//! fifth of those of a pair in 2-opt.

/// Each cast as LLVM writes it, from `x` to `y`. Any other letter is a register too.
const CASTS: [&[&str]; 2] = [
    &[
        "setp.ltu.f32 p x 0fCF000000",
        "cvt.rzi.s32.f32 a x",
        "selp.b32 b -2147483648 a p",
        "setp.gt.f32 q x 0f4EFFFFFF",
        "selp.b32 c 2147483647 b q",
        "setp.nan.f32 r x x",
        "selp.b32 y 0 c r",
    ],
    &[
        "setp.ltu.f32 p x 0f00000000",
        "cvt.rzi.u32.f32 a x",
        "selp.b32 b 0 a p",
        "setp.gt.f32 q x 0f4F7FFFFF",
        "selp.b32 y -1 b q",
    ],
];

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', '\n', ',', ';']).filter(|word| !word.is_empty())
}

/// The registers `y` and `a`, if these lines are the cast and each of its letters has a register of its own.
fn registers<'a>(cast: &[&str], lines: &[&'a str]) -> Option<[&'a str; 2]> {
    let mut known = Vec::new();
    for (pattern, line) in cast.iter().zip(lines) {
        if words(pattern).next() != words(line).next() {
            return None;
        }
        for (wanted, word) in words(pattern).zip(words(line)) {
            let is_register = wanted.len() == 1 && wanted != "0";
            let agrees =
                |&(letter, register): &(&str, &str)| (letter == wanted) == (register == word);
            match is_register {
                true if known.iter().all(agrees) => known.push((wanted, word)),
                false if wanted == word => {}
                _ => return None,
            }
        }
    }
    let of =
        |wanted| known.iter().find(|&&(letter, _)| letter == wanted).map(|&(_, register)| register);
    Some([of("y")?, of("a")?])
}

/// Takes each cast's result straight from its conversion. The assembler drops the clamps, unless something
/// else uses them.
pub fn bypass(ptx: &str) -> String {
    let (lines, mut output) = (Vec::from_iter(ptx.split_inclusive('\n')), String::new());
    for (number, line) in lines.iter().enumerate() {
        let ends_here =
            |cast: &&[&str]| registers(cast, &lines[(number + 1).checked_sub(cast.len())?..]);
        match line.starts_with("\tselp.b32").then(|| CASTS.iter().find_map(ends_here)).flatten() {
            Some([result, converted]) => output += &format!("\tmov.b32 \t{result}, {converted};\n"),
            None => output += line,
        }
    }
    output
}

#[cfg(test)]
mod tests {
    use super::*;

    const CAST: &str = "\tsetp.ltu.f32 \t%p1, %r1, 0f00000000;\n\tcvt.rzi.u32.f32 \t%r2, %r1;\n\
                        \tselp.b32 \t%r3, 0, %r2, %p1;\n\tsetp.gt.f32 \t%p2, %r1, 0f4F7FFFFF;\n";
    const LAST: &str = "\tselp.b32 \t%r4, -1, %r3, %p2;\n";

    #[test]
    fn a_cast_is_its_conversion() {
        assert_eq!(bypass(&[CAST, LAST].concat()), [CAST, "\tmov.b32 \t%r4, %r2;\n"].concat());
    }

    #[test]
    fn what_only_resembles_a_cast_stays() {
        for (part, other) in
            [("%p2, %r1", "%p2, %r9"), ("0f4F7FFFFF", "0f4F000000"), ("-1", "7"), ("%r3", "%r2")]
        {
            let ptx = [CAST, LAST].concat().replace(part, other);
            assert_eq!(bypass(&ptx), ptx);
        }
    }
}
