//! Every shipped kernel in turn, on small problems: for many seeds, for NVIDIA's sanitizer, and for
//! a long time.

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use bytemuck::Pod;
use perennial::equations::{Equations, laplacian, near};
use perennial::{
    Device, DeviceKind, Edge, Error, Mask, Matrices, PoolOptions, Snapshots, Strategy,
};
use perennial_algebra::Matrix;
use perennial_algebra::cg::Problem;
use perennial_algebra::rnn::{Layer, Shape};
use perennial_graphs::{collaborations, hop_counts, lattice};
use perennial_kernels::pool::Arrays;
use perennial_kernels::{Descent, ExportedDescent, ExportedSearch, ExportedStencil, PairSearch};
use perennial_measure::Differences;
use perennial_measure::probe::chase;
use perennial_test_models::descents::{Bare, Ramble};
use perennial_test_models::mix::{SALT, mix};
use perennial_test_models::searches::{Choosy, Tangle};
use perennial_workloads::cascade::{Cascade, Count, Greedy, NEIGHBOURS, OFFSETS};
use perennial_workloads::heat::Heat;
use perennial_workloads::pimc::{Pimc, System};
use perennial_workloads::probe::{Idle, Latency, OPERATIONS, Throughput};

crate::cases! {
    SIMULATOR: every_shipped_kernel_is_clean_over_many_seeds,
    GPU: the_tour_gives_the_simulators_bits,
    GPU: occupancy_agrees_with_the_driver_on_every_shipped_kernel,
    GPU: a_soak_ends_with_equal_bits_and_no_more_memory,
}

/// A hash of each result.
struct Tour<'a> {
    device: &'a Device,
    hashes: Vec<u64>,
}

impl Tour<'_> {
    fn add<T: Pod>(&mut self, items: &[T]) {
        let bytes = bytemuck::cast_slice::<T, u8>(items).iter();
        self.hashes.push(bytes.fold(0, |hash, &byte| mix(hash, byte.into())));
    }

    /// With each strategy that suits it, and small tiles and large ones.
    fn stencil<M: ExportedStencil<D>, const D: usize>(
        &mut self,
        model: M,
        shape: [usize; D],
        cell: fn(usize) -> M::Cell,
    ) {
        use Strategy::*;
        let mut first = None;
        let any_tile = [Team, Split, Resident, Streaming, Marching, Direct].map(|one| (one, 0));
        for (strategy, tile) in any_tile.into_iter().chain([(Tiled, 8), (Tiled, 2048)]) {
            let field = self.device.field_from_fn(shape.iter().product(), cell).unwrap();
            let (mut field, mut frames, mut sums) = (field.reshape(shape).unwrap(), vec![], vec![]);
            let stepper =
                self.device.stencil(&model).unwrap().edges([Edge::Periodic; D]).strategy(strategy);
            let mut stepper =
                if tile > 0 { stepper.tile([tile; D]).exchange_every(1) } else { stepper };
            let whole = Snapshots::new(
                3,
                |cell| cell,
                |_, frame: &[M::Cell]| {
                    frames.extend_from_slice(frame);
                    Ok(())
                },
            );
            let observe = Snapshots::observables(4, |_, observed| {
                sums.extend_from_slice(observed);
                Ok(())
            });
            let series = [whole, observe].into_iter().take(1 + M::OBSERVABLES.min(1));
            match stepper.record(&mut field, 4, series) {
                Err(error @ Error::Argument { .. })
                    if error.to_string().contains("does not fit") =>
                {
                    continue;
                }
                outcome => outcome.unwrap(),
            };
            let cells = [frames, field.to_vec().unwrap()].concat();
            let bits =
                [bytemuck::cast_slice::<_, u8>(&cells), bytemuck::cast_slice(&sums)].concat();
            assert!(
                *first.get_or_insert_with(|| bits.clone()) == bits,
                "{} as {strategy}",
                M::NAME
            );
        }
        self.add(&first.unwrap());
    }

    /// The heart cell, with each strategy that suits it.
    fn equations<const D: usize>(&mut self, shape: [usize; D]) {
        let (step, mut first) = (crate::heart::plain(&shape), None);
        for strategy in [Strategy::Team, Strategy::Resident, Strategy::Streaming, Strategy::Direct]
        {
            let (mut field, mut frames) =
                (self.device.states::<f64, D>(&step, shape).unwrap(), Vec::new());
            field.set_from_fn("V", |cell| (cell * 7 % 101) as f64 - 85.0).unwrap();
            let voltages = Snapshots::variable(2, &step, "V", |_, frame| {
                frames.extend_from_slice(frame);
                Ok(())
            });
            let mut integrator =
                self.device.equations(&step).unwrap().periodic([true; D]).strategy(strategy);
            match integrator.record(&mut field, 3, [voltages.unwrap()]) {
                Err(error @ Error::Argument { .. }) if error.to_string().contains("strategy") => {
                    continue;
                }
                outcome => outcome.unwrap(),
            };
            frames.extend(field.buffer().unwrap().to_vec().unwrap());
            assert!(
                *first.get_or_insert_with(|| frames.clone()) == frames,
                "{shape:?} as {strategy}"
            );
        }
        self.add(&first.unwrap());
    }

    /// Light equations, with the strategies that only those have.
    fn light_plane(&mut self) {
        let mut equations = Equations::new();
        let [u, v] = ["u", "v"].map(|name| equations.state(name, 0.5));
        equations.rate(u, laplacian(u) + near(v, [1, -1]) - equations.position(0));
        equations.rate(v, u - v);
        let step = equations.step(0.1).unwrap();
        for strategy in [Strategy::Tiled, Strategy::Marching] {
            let mut field = self.device.states::<f32, 2>(&step, [19, 70]).unwrap();
            let integrator = self.device.equations(&step).unwrap().periodic([false, true]);
            integrator.strategy(strategy).run(&mut field, 6).unwrap();
            self.add(&field.get(u).unwrap());
        }
    }

    /// Equations in a mask, with more observables than one warp takes.
    fn masked(&mut self) {
        let mut equations = Equations::new();
        let u = equations.state("u", 0.0);
        equations.rate(u, laplacian(u) + near(u, [1, -1, 0]) - equations.position(1));
        (0..9).for_each(|power| equations.observe(laplacian(u) * u.powi(power)));
        let (step, mask) = (
            equations.step(0.1).unwrap(),
            Mask::new(&[9, 11, 21], (0..2079).map(|place| place % 5 < 3)).unwrap(),
        );
        let mut field = self
            .device
            .states::<f64, 1>(&step, [mask.cells()])
            .unwrap()
            .masked::<3>(&mask)
            .unwrap();
        let mut integrator = self.device.equations(&step).unwrap();
        integrator.run(&mut field, 2).unwrap();
        self.add(&integrator.observe(&field).unwrap());
    }

    fn pimc<const N: usize, const CELL: usize>(&mut self)
    where
        Pimc<N, CELL>: ExportedStencil<1, Cell = [f32; CELL]>,
    {
        let system = System { particles: N, beads: 41, beta: 4.0, omega: 1.0, coupling: 0.1 };
        self.stencil(Pimc::<N, CELL>::new(&system, 0.5, 7), [41], |_| [0.0; CELL]);
    }

    /// A shape for each of the four kernels.
    fn transposes<T: Pod>(&mut self) {
        for [count, rows, columns] in [[1, 301, 67], [1, 3, 7001], [50, 3, 5], [1, 131, 131]] {
            let bytes =
                (0..count * rows * columns * size_of::<T>()).map(|at| mix(at as u64, 1) as u8);
            let items: Vec<T> = bytemuck::pod_collect_to_vec(&Vec::from_iter(bytes));
            let (mut source, matrices) =
                (self.device.buffer(&items).unwrap(), Matrices::new(rows, columns).batch(count));
            if rows == columns {
                self.device.transpose_in_place(&mut source, matrices).unwrap();
            } else {
                let mut target = self.device.unwritten(items.len()).unwrap();
                self.device.transpose(&source, &mut target, matrices).unwrap();
                source = target;
            }
            self.add(&source.to_vec().unwrap());
        }
    }

    fn cascade<C: Count>(&mut self)
    where
        Cascade<C>: ExportedSearch + Default + PairSearch<Scratch = Arrays<(C, u32)>, Score = u32>,
        Greedy<C>: ExportedDescent + Default + Descent<Element = (), Scratch = Arrays<(C, u32)>>,
    {
        let graph = collaborations(50);
        let [offsets, neighbours] =
            [graph.offsets(), graph.neighbours()].map(|table| self.device.buffer(table).unwrap());
        let (needed, stack) = ([C::new(2); 50], [0; 50]);
        let searcher = self.device.search(&Cascade::<C>::default(), 50, (&needed, &stack)).unwrap();
        let searcher =
            searcher.table(OFFSETS, &offsets).unwrap().table(NEIGHBOURS, &neighbours).unwrap();
        self.add(&[searcher.top(3).run().unwrap().checksum]);
        let descender =
            self.device.descent(&Greedy::<C>::default(), 50, (&needed, &stack)).unwrap();
        let mut descender =
            descender.table(OFFSETS, &offsets).unwrap().table(NEIGHBOURS, &neighbours).unwrap();
        self.add(&[descender.run(&[], 2).unwrap().moves[1].second]);
    }

    /// The searches without scratch: in tiles, by lanes, by terms, and from more starts than there are teams.
    fn descents(&mut self) {
        let mut searcher = self.device.search(&Choosy { scores: 99 }, 130, ()).unwrap();
        searcher.set_table(SALT, &[1]).unwrap();
        self.add(&[searcher.pool(PoolOptions::default().max_slots(64)).run().unwrap().checksum]);
        for (terms, items, starts, slots) in
            [(0, 70, 1, u32::MAX), (40, 9, 1, u32::MAX), (0, 9, 3, 64)]
        {
            let model = Bare(Ramble { tangle: Tangle::new(1, 99), terms, declines: u32::MAX });
            let descender = self.device.descent(&model, items, ()).unwrap();
            let ends = descender
                .pool(PoolOptions::default().max_slots(slots))
                .run_many(&vec![[[1, 2, 3]; 9]; starts], 2);
            self.add(&ends.unwrap()[starts - 1].state);
        }
    }

    fn hops(&mut self) {
        let hops = hop_counts(
            self.device,
            &lattice(if self.device.kind() == DeviceKind::Gpu { 48 } else { 24 }),
            0,
        );
        self.add(&[hops.unwrap().hops[23].unwrap()]);
    }

    /// The probes give times, which are not results.
    fn measures(&mut self) {
        let (device, values) =
            (self.device, Vec::from_iter((0..999).map(|index| (index * index) as f32)));
        let mut differences = Differences::new(device, &values).unwrap();
        differences.take(64).unwrap();
        self.add(&differences.into_vec().unwrap());
        let (mut words, mut times) = (
            device.zeroed(Throughput::COUNT).unwrap(),
            device.unwritten(OPERATIONS.len()).unwrap(),
        );
        device
            .kernel(&Latency { rounds: 1 })
            .unwrap()
            .launch(32, (&mut words, &mut times))
            .unwrap();
        device
            .kernel(&Throughput { rounds: 1 })
            .unwrap()
            .launch(1024, (&mut words, &mut times))
            .unwrap();
        [0, 4096]
            .into_iter()
            .for_each(|bytes| assert!(chase(device, bytes, bytes).unwrap()[0] > 0.0));
        let nothing = device.zeroed::<u8>(0).unwrap();
        device.kernel(&Idle).unwrap().launch(1, &nothing).unwrap();
        assert_eq!(device.persistent(&Idle).unwrap().run(3, &nothing).unwrap().steps, 3);
    }

    fn algebra(&mut self) {
        let (matrix, on_progress) = (&Matrix::poisson(24), &mut |_| ControlFlow::Continue(()));
        let problem =
            Problem { matrix, rhs: &[1.0; 576], tolerance: 1e-8, max_iterations: 5, on_progress };
        self.add(&problem.solve(self.device).unwrap().x);
        let layer = Layer::random(Shape { hidden: 12, inputs: 3, batch: 2, steps: 3 }, 1);
        self.add(&layer.run(self.device, &mut |_| ControlFlow::Continue(())).unwrap().h);
    }
}

fn tour(device: &Device) -> Vec<u64> {
    let mut tour = Tour { device, hashes: Vec::new() };
    tour.equations([70]);
    tour.equations([9, 11]);
    tour.equations([2, 3, 7]);
    tour.light_plane();
    tour.masked();
    let warm = |index| (index % 7) as f32;
    tour.stencil(Heat::<1> { rate: 0.1 }, [250], warm);
    tour.stencil(Heat::<2> { rate: 0.1 }, [19, 37], warm);
    tour.stencil(Heat::<3> { rate: 0.1 }, [5, 7, 9], warm);
    tour.pimc::<2, 3>();
    tour.pimc::<6, 7>();
    tour.pimc::<10, 11>();
    tour.pimc::<16, 17>();
    [
        Tour::transposes::<u8>,
        Tour::transposes::<u16>,
        Tour::transposes::<u32>,
        Tour::transposes::<u64>,
        Tour::transposes::<[u64; 2]>,
    ]
    .iter()
    .for_each(|transposes| transposes(&mut tour));
    tour.cascade::<u8>();
    tour.cascade::<u16>();
    tour.cascade::<u32>();
    tour.descents();
    tour.hops();
    tour.algebra();
    tour.measures();
    tour.hashes
}

fn every_shipped_kernel_is_clean_over_many_seeds(device: &Device) {
    let expected = tour(device);
    let kernels = HashSet::<_>::from_iter(device.launches().iter().map(|launch| launch.kernel));
    let all = "team resident stream fine coarse march direct gather observe scatter batch swap pairs descend steps threads";
    assert_eq!(kernels, all.split(' ').collect());
    for seed in 0..setting("PERENNIAL_TOUR_SEEDS", 16) {
        assert_eq!(tour(&Device::simulator(seed)), expected, "seed {seed}");
    }
}

fn the_tour_gives_the_simulators_bits(device: &Device) {
    assert_eq!(tour(device), tour(&Device::simulator(0)));
}

fn occupancy_agrees_with_the_driver_on_every_shipped_kernel(device: &Device) {
    tour(device);
    let sm_count = device.properties().unwrap().sm_count;
    for launch in device.launches() {
        assert_eq!(
            launch.occupancy.unwrap().active_blocks() * sm_count,
            launch.resident_blocks,
            "{launch:?}"
        );
    }
    println!("{} kernels agree", device.launches().len());
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}

fn resident_kilobytes() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

/// Two threads take the tour while a third runs fields that fill the GPU.
fn a_soak_ends_with_equal_bits_and_no_more_memory(device: &Device) {
    let heavy = || {
        let mut tour = Tour { device, hashes: Vec::new() };
        let field = device.field_from_fn(1 << 20, |index| (index % 7) as f32).unwrap();
        let mut field = field.reshape([1024, 1024]).unwrap();
        device.stencil(&Heat::<2> { rate: 0.2 }).unwrap().run(&mut field, 20_000).unwrap();
        tour.add(&field.to_vec().unwrap());
        tour.hashes
    };
    let round = || {
        thread::scope(|scope| {
            let tours = [(); 2].map(|()| scope.spawn(|| tour(device)));
            (heavy(), tours.map(|tour| tour.join().unwrap()))
        })
    };
    let (began, length) =
        (Instant::now(), Duration::from_secs(setting("PERENNIAL_SOAK_SECONDS", 2)));
    let (expected, mut rounds) = (round(), 0);
    // The driver keeps the most memory that the threads have needed at once, and they overlap by chance.
    (0..8).for_each(|_| assert_eq!(round(), expected));
    let (free, resident) = (device.free_bytes().unwrap(), resident_kilobytes());
    while rounds == 0 || began.elapsed() < length {
        assert_eq!(round(), expected, "in round {rounds}");
        rounds += 1;
    }
    let taken = free as i64 - device.free_bytes().unwrap() as i64;
    let grown = resident_kilobytes() as i64 - resident as i64;
    println!("{rounds} rounds took {taken} more bytes of the GPU, and {grown} more kB of the host");
    // The host's allocator keeps some of what is freed.
    assert!(taken <= 0 && grown < 32_000);
}
