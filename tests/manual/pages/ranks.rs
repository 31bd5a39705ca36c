use starter_kernels::heat::Heat;

items!("mpi-1");

#[test]
fn threads_find_what_one_process_does() {
    let expected = hottest(Ranks::ALONE).unwrap();
    assert!(0.0 < expected && expected < 100.0);
    assert!(Ranks::on_threads(4, hottest).into_iter().all(|found| found.unwrap() == expected));
}

/// The command's tests start ranks in this way.
#[cfg(feature = "mpi")]
fn compiles() -> crate::Outcome {
    block!("mpi-2");
    Ok(())
}
