//! Checks on PTX, one for each way in which Rust's GPU target can silently go wrong.

/// The text of one kernel.
pub fn entry<'a>(ptx: &'a str, name: &str) -> &'a str {
    let start =
        ptx.find(&format!(".entry {name}(")).unwrap_or_else(|| panic!("there is no kernel {name}"));
    ptx[start..].split("\n}\n").next().unwrap()
}

fn opcodes(kernel: &str) -> impl Iterator<Item = &str> {
    kernel.lines().filter_map(|line| line.split_whitespace().find(|word| !word.starts_with('@')))
}

/// The instructions whose opcode starts so.
pub fn count(kernel: &str, prefix: &str) -> usize {
    opcodes(kernel).filter(|opcode| opcode.starts_with(prefix)).count()
}

#[track_caller]
fn assert_none(kernel: &str, prefixes: &[&str]) {
    for prefix in prefixes {
        assert_eq!(count(kernel, prefix), 0, "`{prefix}` in {}", kernel.lines().next().unwrap());
    }
}

/// Every access names its address space, and none goes to the stack or has system scope.
fn check_accesses(kernel: &str) {
    for opcode in opcodes(kernel).filter(|opcode| {
        ["ld.", "st.", "atom.", "red."].iter().any(|kind| opcode.starts_with(kind))
    }) {
        let named =
            [".param", ".shared", ".global", ".const"].iter().any(|space| opcode.contains(space));
        assert!(
            named && !opcode.contains(".sys"),
            "`{opcode}` in {}",
            kernel.lines().next().unwrap()
        );
    }
}

/// A stencil kernel keeps its cell in registers, and has no fence, trap, call or slow maths.
pub fn check_engine(kernel: &str) {
    check_accesses(kernel);
    // LLVM follows a call that never returns with a trap, which no thread reaches.
    let opcodes: Vec<&str> = opcodes(kernel).filter(|opcode| !opcode.starts_with("//")).collect();
    assert!(
        opcodes.array_windows().all(|&[before, opcode]| opcode != "trap;" || before == "exit;")
    );
    assert_none(kernel, &["call", "fence", "membar", "div.rn", "rcp.rn", ".local"]);
}

/// Checks the probes' function that stays a call, once the builder has edited rustc's output.
pub fn check_call(ptx: &str) {
    let called = ptx.split("\n}\n").find(|function| function.contains("meet_in_a_function()\n{"));
    assert_eq!(["bar.sync", "barrier.sync"].map(|opcode| count(called.unwrap(), opcode)), [0, 1]);
}

/// Checks the kernels of `tests/kernels/src/probes.rs`.
pub fn check_probes(ptx: &str, architecture: &str) {
    assert!(ptx.contains(&format!(".target {architecture}\n")), "the architecture flag was lost");

    for name in ["barrier_between_tests", "call_between_tests", "call_after_a_test_of_its_argument"]
    {
        assert_eq!(count(entry(ptx, name), "bar.sync"), 1, "the barrier of {name} was cloned");
    }
    assert_eq!(count(entry(ptx, "shuffle_between_tests"), "shfl.sync"), 1, "a shuffle was cloned");

    let orderings = entry(ptx, "orderings");
    assert_eq!([count(orderings, "ld.acquire.gpu"), count(orderings, "red.release.gpu")], [1, 1]);
    check_accesses(orderings);

    let shared = entry(ptx, "shared_memory");
    assert_eq!([count(shared, "st.shared"), count(shared, "ld.shared")], [3, 1]);
    assert_none(shared, &["cvta"]);
    check_accesses(shared);

    // Without `.rn`, `ptxas` would be free to fuse the product and the sum.
    let fusion = entry(ptx, "fusion");
    assert_eq!(
        ["mul.rn.f64", "add.rn.f64", "fma.rn.f64"].map(|opcode| count(fusion, opcode)),
        [1, 1, 1]
    );

    let maths = entry(ptx, "all_maths");
    check_engine(maths);
    assert_none(maths, &["bra"]);
    let rest = entry(ptx, "maths_with_branches");
    check_accesses(rest);
    assert_none(rest, &["call", ".local", "sqrt.approx", "div.approx", "div.full"]);
    assert_none(entry(ptx, "constant_maths"), &["fma", "mul", "rcp", "div"]);
}
