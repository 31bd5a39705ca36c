//! The changes to rustc's PTX that Rust has no way to ask for. None changes what the PTX means.

use std::collections::HashMap;
use std::fmt::Write;

use super::{Bounds, clamps};
use crate::Architecture;

const SM_REGISTERS: u32 = 65_536;
const POOL: &str = "perennial_constants";
/// Half of constant memory. Further constants stay where they are.
const POOL_LEN: usize = 4096;

pub fn rewrite(ptx: &str, architecture: Architecture) -> String {
    let ptx = unalign_called_barriers(&wrap_short_negations(&retarget(ptx, architecture)));
    let ptx = if architecture.number() < 80 { shuffle_maxima(&ptx) } else { ptx };
    let ptx = if architecture.number() < 90 { drop_dependent_launch(&ptx) } else { ptx };
    pool_constants(&hoist_bounds(&clamps::bypass(&ptx), architecture.sm_threads()))
}

/// Writes the architecture's header, and drops the places in the user's files.
fn retarget(ptx: &str, architecture: Architecture) -> String {
    let change = |line: &str| match line.split_whitespace().next() {
        Some(".version") => format!(".version {}\n", architecture.ptx_version()),
        Some(".target") => format!(".target {architecture}\n"),
        Some(".loc" | ".file" | ".section") => String::new(),
        _ => line.to_owned(),
    };
    ptx.split_inclusive('\n').map(change).collect()
}

/// NVIDIA's assembler negates a signed 16-bit value in 32 bits, and does not wrap the result. So
/// the negative of `i16::MIN` comes out as 32,768 (CUDA 13.0). Unsigned subtraction does wrap.
fn wrap_short_negations(ptx: &str) -> String {
    let change = |line: &str| {
        let Some((opcode, operands)) = line.trim().split_once(char::is_whitespace) else {
            return line.to_owned();
        };
        match (opcode, operands.trim_end_matches(';').trim().split_once(", ")) {
            ("sub.s16", _) => line.replacen("sub.s16", "sub.u16", 1),
            ("neg.s16", Some((target, source))) => format!("\tsub.u16 \t{target}, 0, {source};\n"),
            ("abs.s16", Some((target, source))) => format!(
                "\t{{\n\t.reg .b16 %negative;\n\tsub.u16 \t%negative, 0, {source};\n\
                 \tmax.s16 \t{target}, %negative, {source};\n\t}}\n"
            ),
            _ => line.to_owned(),
        }
    };
    ptx.split_inclusive('\n').map(change).collect()
}

/// Writes shuffles for each maximum over a warp, for a GPU that has no such instruction.
fn shuffle_maxima(ptx: &str) -> String {
    let change = |line: &str| {
        let operands = line.trim().strip_prefix("redux.sync.max.u32 ");
        let operands = Vec::from_iter(operands.into_iter().flat_map(|all| all.split(", ")));
        let [target, source, "-1;"] = operands[..] else { return line.to_owned() };
        let levels = [1, 2, 4, 8, 16].map(|distance| {
            format!(
                "\tshfl.sync.bfly.b32 \t%other, {target}, {distance}, 31, -1;\n\
                 \tmax.u32 \t{target}, {target}, %other;\n"
            )
        });
        format!(
            "\t{{\n\t.reg .b32 %other;\n\tmov.b32 \t{target}, {source};\n{}\t}}\n",
            levels.concat()
        )
    };
    ptx.split_inclusive('\n').map(change).collect()
}

/// For a GPU whose launches never overlap, and which has no instruction to wait for the last.
fn drop_dependent_launch(ptx: &str) -> String {
    ptx.split_inclusive('\n').filter(|line| !line.trim().starts_with("griddepcontrol.")).collect()
}

/// A call may have been cloned into both arms of a branch. So the barriers of a function that was
/// not inlined must let a warp's lanes arrive apart.
fn unalign_called_barriers(ptx: &str) -> String {
    let mut is_called = false;
    let change = |line: &str| {
        if line.starts_with('.') && (line.contains(".func") || line.contains(".entry")) {
            is_called = line.contains(".func");
        }
        match is_called {
            true => line.replace("bar.sync", "barrier.sync").replace("bar.red", "barrier.red"),
            false => line.to_owned(),
        }
    };
    ptx.split_inclusive('\n').map(change).collect()
}

/// Told the size of a block, the assembler spends spare registers on overlapping formulas.
/// It ignores a wish for more blocks than an SM holds, and warns.
fn hoist_bounds(ptx: &str, sm_threads: u32) -> String {
    let (mut output, mut body_start) = (String::new(), 0);
    for line in ptx.lines() {
        if let Some(Bounds { threads, blocks, registers, .. }) = Bounds::parse(line) {
            let blocks = blocks.min(sm_threads / threads.max(1));
            // A cap on registers takes the place of the blocks' own, and so is given only if lower.
            let room =
                SM_REGISTERS / (blocks.max(1) * threads).next_multiple_of(128).max(1) / 8 * 8;
            let limit = if registers < room.min(255) {
                format!(" .maxnreg {registers}")
            } else if blocks > 0 {
                format!(" .minnctapersm {blocks}")
            } else {
                String::new()
            };
            output.insert_str(body_start, &format!(".maxntid {threads}{limit}\n"));
        } else if line == "{" {
            body_start = output.len();
        }
        output.extend([line, "\n"]);
    }
    output
}

/// The bits of a literal such as `0d3FF8000000000001`, if an instruction has no room for them.
fn wide_constant(operand: &str) -> Option<u64> {
    let digits = operand.strip_prefix("0d").filter(|digits| digits.len() == 16)?;
    u64::from_str_radix(digits, 16).ok().filter(|&bits| bits as u32 != 0)
}

/// Moves `f64` literals to constant memory. The assembler builds a literal with two instructions
/// at each use, but loads a constant with one, or once before the loop. That is a tenth of a heavy
/// step, and can decide whether it fits the instruction cache.
fn pool_constants(ptx: &str) -> String {
    let (mut output, mut pool, mut places) = (String::new(), Vec::new(), HashMap::new());
    for line in ptx.lines() {
        let (mut instruction, mut loads) = (line.to_owned(), String::new());
        // A division by a literal is one that the assembler can prepare.
        if line.starts_with('\t') && !line.starts_with("\t.") && !line.starts_with("\tdiv.") {
            for (index, operand) in line.split([' ', '\t', ',', ';']).enumerate() {
                let Some(bits) = wide_constant(operand).filter(|_| pool.len() < POOL_LEN) else {
                    continue;
                };
                let offset = *places.entry(bits).or_insert_with(|| {
                    pool.push(format!("{bits:#x}"));
                    8 * (pool.len() - 1)
                });
                let register = format!("%pooled{index}");
                let _ = write!(
                    loads,
                    "\t.reg .b64 {register};\n\tld.const.b64 {register}, [{POOL}+{offset}];\n"
                );
                instruction = instruction.replacen(operand, &register, 1);
            }
        }
        if loads.is_empty() {
            output.extend([line, "\n"]);
        } else {
            output.extend(["\t{\n", &loads, &instruction, "\n\t}\n"]);
        }
    }
    if pool.is_empty() {
        return output;
    }
    let header = ".address_size 64\n";
    let items = pool.join(", ");
    output.replacen(header, &format!("{header}.const .align 16 .b64 {POOL}[] = {{{items}}};\n"), 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bounds_move_in_front_of_their_own_body_and_suit_the_sm() {
        for (bounds, directives) in [
            ("512 3 8 255", ".minnctapersm 2"),
            ("512 3 8 64", ".minnctapersm 2"),
            ("512 3 8 63", ".maxnreg 63"),
        ] {
            let [head, body] = [
                ".entry a(\n)\n{\n}\n.entry b(\n)\n",
                &format!("{{\n\t{{\n\t}}\n\t// bounds: {bounds}\n}}\n"),
            ];
            assert_eq!(
                rewrite(&format!("{head}{body}"), Architecture::DEFAULT[0]),
                format!("{head}.maxntid 512 {directives}\n{body}")
            );
        }
    }

    #[test]
    fn no_signed_negation_of_16_bits_is_left() {
        let ptx = "\tneg.s16 \t%b, %a;\n\tsub.s16 \t%c, %b, %a;\n\tabs.s16 \t%d, %c;\n";
        assert_eq!(
            wrap_short_negations(ptx),
            "\tsub.u16 \t%b, 0, %a;\n\tsub.u16 \t%c, %b, %a;\n\t{\n\t.reg .b16 %negative;\n\
             \tsub.u16 \t%negative, 0, %c;\n\tmax.s16 \t%d, %negative, %c;\n\t}\n"
        );
    }

    #[test]
    fn only_hopper_and_later_wait_for_the_last_launch() {
        let ptx = "\tgriddepcontrol.wait;\ngriddepcontrol.launch_dependents;\n\tret;\n";
        let [old, new] = ["sm_89", "sm_90"].map(|name| rewrite(ptx, name.parse().unwrap()));
        assert_eq!([&old, &new], ["\tret;\n", ptx]);
    }

    #[test]
    fn only_an_old_gpu_takes_a_maximum_by_shuffles() {
        let ptx = "\tredux.sync.max.u32 %b, %a, -1;\n";
        let [old, new] = ["sm_75", "sm_80"].map(|name| rewrite(ptx, name.parse().unwrap()));
        assert_eq!(new, ptx);
        assert!(old.contains("mov.b32 \t%b, %a;") && !old.contains("redux"), "{old}");
        for distance in [1, 2, 4, 8, 16] {
            let level = format!("%other, %b, {distance}, 31, -1;\n\tmax.u32 \t%b, %b, %other;");
            assert!(old.contains(&level), "{old}");
        }
    }

    #[test]
    fn wide_literals_are_pooled_once_and_narrow_ones_stay() {
        let ptx = rewrite(
            ".address_size 64\n.global .f64 x = 0d3FF0000000000003;\n\
             \tfma.rn.f64 \t%a, 0d3FF0000000000001, 0d4000000000000000, 0d3FF0000000000002;\n\
             \tadd.rn.f64 \t%b, %a, 0d3FF0000000000002;\n",
            Architecture::DEFAULT[1],
        );
        assert!(ptx.contains("[] = {0x3ff0000000000001, 0x3ff0000000000002};"), "{ptx}");
        assert!(ptx.contains("%a, %pooled5, 0d4000000000000000, %pooled9;"), "{ptx}");
        assert_eq!(ptx.matches(&format!("[{POOL}+8]")).count(), 2, "{ptx}");
        assert!(ptx.contains("x = 0d3FF0000000000003;"), "{ptx}");
    }

    #[test]
    fn literals_beyond_a_full_pool_stay() {
        let line = |n| format!("\tmov.b64 \t%a, 0d3FF00000{n:08X};\n");
        let ptx =
            rewrite(&(1..=POOL_LEN + 2).map(line).collect::<String>(), Architecture::DEFAULT[1]);
        assert_eq!(ptx.matches("0d3FF").count(), 2);
    }
}
