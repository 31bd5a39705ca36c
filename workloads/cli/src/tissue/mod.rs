//! `perennial tissue`.

mod inputs;
mod options;
mod picture;
mod protocol;
mod record;
mod summary;
mod vtk;

use std::iter;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use perennial::equations::Step;
use perennial::{Checkpoint, Device, States};
use perennial_cardiac::{Anatomy, SHORTEST_STEP, Scheme, Tissue};

use crate::checkpoint::{Checkpointer, Recorder};
use crate::files::{self, Use};
use crate::plot::{MAX_COLUMNS, Reel};
use crate::series::Wanted;
use crate::speed::Speed;
use crate::{Ending, checkpoint, device, model, npy, output, progress};
pub use options::Options;
use picture::{FILM_SIDE, View};
use record::Record;
use summary::{Summary, Times};
use vtk::Images;

/// A film has about so many frames, and at most twice that.
const FILM_FRAMES: u64 = 150;
/// A mask takes so many bytes of the device for each cell of tissue, beside its two copies.
const MASK_BYTES: usize = 4;

/// A run that has been found to be possible.
struct Plan<'a> {
    options: &'a Options,
    device: Device,
    scheme: Scheme,
    step: Step,
    steps: u64,
    /// The frames, the traces and the ECG.
    series: [Wanted<'a>; 3],
    /// What a checkpoint knows each by.
    stimuli: Vec<[u64; 2]>,
    checkpointer: Checkpointer,
    resumed: Option<Checkpoint>,
}

fn check_memory(device: &Device, anatomy: &Anatomy, step: &Step) -> Result<()> {
    let (more, option) =
        anatomy.mask().map_or((0, "--cells"), |_| (MASK_BYTES, "the tissue in --mask"));
    device::check_memory(device, anatomy.cells(), 8 * step.values() + more, option)
}

fn scheme(options: &Options, tissue: &Tissue) -> Result<Scheme> {
    let longest = options
        .every_ms
        .map_or(model::BUILT_IN_DT, |every| every / (every / model::BUILT_IN_DT - 1e-9).ceil());
    let stable = iter::successors(Some(longest), |dt| Some(dt / 2.0));
    let stable = stable
        .take_while(|&dt| dt >= SHORTEST_STEP)
        .find(|&dt| dt <= model::SAFE_SHARE * tissue.stable_dt());
    let default = options.model.is_empty().then(|| stable.unwrap_or(SHORTEST_STEP));
    options.choices.known_scheme(options.dt, default, &options.checkpoint)?.map_or_else(
        || {
            // What is wrong with even the shortest step is so with any.
            let shortest = options
                .every_ms
                .map_or(SHORTEST_STEP, |every| every / (every / SHORTEST_STEP).ceil());
            options.steps(shortest.min(options.duration), tissue.stable_dt())?;
            Ok(tissue.resolve(options.choices.wishes(options.duration, options.every_ms))?)
        },
        Ok,
    )
}

pub fn run(options: &Options) -> Result<Ending> {
    options.check()?;
    let mut models = options.choices.load_all(&options.model)?;
    let model_files = Vec::from_iter(models.iter().flat_map(|model| model.files.clone()));
    let _holds = files::claim(
        options.uses().chain(model_files.iter().map(|file| Use::input("--model", Some(file)))),
    )?;
    let (device, mut parameters) = (options.common.device.open()?, Vec::new());
    let anatomy = inputs::anatomy(options, &mut parameters)?;
    // Before the arrays are read, which take memory too.
    check_memory(&device, &anatomy, &models[0].step(Scheme::rush_larsen(1.0))?)?;
    let (tissue, electrodes) = inputs::tissue(options, anatomy.clone(), models, &mut parameters)?;

    let scheme = scheme(options, &tissue)?;
    let ([steps, every], step) =
        (options.steps(scheme.dt, tissue.stable_dt())?, tissue.step(scheme)?);
    check_memory(&device, &anatomy, &step)?;
    let (shape, probes, sampled) =
        (anatomy.shape(), [[options.trace.len()], [electrodes]], options.sample_every as u64);
    let series = [
        Wanted {
            name: "frames",
            options: ["--out", "--every"],
            path: options.out.as_deref(),
            every,
            shape,
        },
        Wanted {
            name: "traces",
            options: ["--traces", "--sample-every"],
            path: options.traces.as_deref(),
            every: sampled,
            shape: &probes[0],
        },
        Wanted {
            name: "ecg",
            options: ["--ecg", "--sample-every"],
            path: options.ecg.as_deref(),
            every: sampled,
            shape: &probes[1],
        },
    ];
    series.iter().try_for_each(|wanted| wanted.check_room(steps))?;
    let map_bytes = 8 * shape.iter().product::<usize>() as u64;
    // VTK's XML has four letters for three bytes.
    files::check_room(
        options.vtk.as_deref(),
        (map_bytes / 3 * 4).saturating_mul(steps / every + 1),
    )?;
    [&options.activation, &options.apd]
        .into_iter()
        .try_for_each(|path| files::check_room(path.as_deref(), map_bytes))?;

    parameters.push(("--dt", scheme.dt.to_string()));
    parameters.extend(options.choices.parameters(tissue.membrane(), scheme.method)?);
    let parameters = Vec::from_iter(parameters.iter().map(|(name, value)| (*name, value as _)));
    let bytes = (8 * anatomy.cells() * step.values()) as u64;
    let (checkpointer, resumed) =
        options.checkpoint.open(("tissue", "steps"), &parameters, bytes)?;
    let stimuli =
        Vec::from_iter(options.stimulus.iter().map(|protocol| protocol.identity(scheme.dt, shape)));
    let plan =
        Plan { stimuli, options, device, scheme, step, steps, series, checkpointer, resumed };
    match shape.len() {
        1 => plan.follow::<1>(tissue),
        2 => plan.follow::<2>(tissue),
        _ => plan.follow::<3>(tissue),
    }
}

impl Plan<'_> {
    /// The cells that the run starts from.
    fn start<const D: usize>(&self, mut tissue: Tissue) -> Result<States<f64, D>> {
        let Some(saved) = &self.resumed else {
            if let Some(pulses) = self.options.prepacing() {
                let paced = tissue.composition.prepace(
                    &self.device,
                    (self.scheme, pulses),
                    progress::watch("steps of pacing")?,
                );
                paced.map_err(|error| {
                    let error = if let perennial_cardiac::Error::Run(error) = error { error.into() } else { error.into() };
                    let remedy = "a lone cell needs less than tissue does, so weaken --prepace-current, or lower --dt";
                    model::explain_failure(error, &tissue.membrane().voltage, self.scheme.dt, (&|_| "a cell in --prepace".to_owned(), remedy))
                })?;
            }
            return Ok(tissue.states(&self.device, &self.step)?);
        };
        let field = match tissue.anatomy().mask() {
            Some(mask) => {
                saved.states::<f64, 1>(checkpoint::FIELD, &self.device, &self.step)?.masked(mask)?
            }
            None => saved.states(checkpoint::FIELD, &self.device, &self.step)?,
        };
        ensure!(
            field.members() == 1 && field.shape() == tissue.anatomy().shape(),
            "the checkpoint's field has another shape than its parameters say; start afresh"
        );
        let begun = |all: Vec<[u64; 2]>| {
            Vec::from_iter(all.into_iter().filter(|&[start, _]| start < field.step()))
        };
        ensure!(
            begun(saved.get("stimuli")?) == begun(self.stimuli.clone()),
            "a --stimulus that starts before the checkpoint differs from the first run's; change only later ones"
        );
        checkpoint::require_before(field.step(), (self.steps, "--duration")).map(|()| field)
    }

    fn follow<const D: usize>(self, tissue: Tissue) -> Result<Ending> {
        let (anatomy, voltage, name) = (
            &tissue.anatomy().clone(),
            &tissue.membrane().voltage.clone(),
            tissue.membrane().name.clone(),
        );
        let mut field = self.start::<D>(tissue)?;
        let first = field.share().start;
        let Self {
            options,
            device,
            scheme: Scheme { dt, method },
            step,
            steps,
            series,
            stimuli,
            mut checkpointer,
            resumed,
        } = self;
        let mut integrator = device.equations(&step)?.on_progress(checkpointer.watch.callback());
        let explanation = integrator.explanation().clone();
        let images =
            options.vtk.as_deref().map(|path| Images::new(path, anatomy, dt)).transpose()?;
        let open =
            |number: usize| series[number].open(steps, resumed.as_ref(), checkpointer.saves());
        let mut record = Record {
            anatomy,
            first,
            voltage,
            step: &step,
            steps,
            frames: open(0)?,
            images,
            image_steps: Vec::new(),
            stimuli,
            probes: [(series[1].shape[0], open(1)?), (series[2].shape[0], open(2)?)],
            samples: Reel::new("samples", series[1].every, 2 * MAX_COLUMNS),
            film: Reel::new("film", steps.div_ceil(FILM_FRAMES), 2 * FILM_FRAMES as usize),
            view: View::new(anatomy, FILM_SIDE),
            is_filmed: options.movie.is_some(),
        };
        resumed.into_iter().try_for_each(|saved| record.restore(&saved, field.step()))?;
        let outcome = checkpointer.run(&mut field, &mut record, move |field, steps, series| {
            integrator.record(field, steps, series)
        });
        let kept = checkpointer.finish();

        // What came before a failure is worth keeping: it shows how that came about.
        let Record {
            frames,
            images,
            probes: [(traced, traces), (_, ecg)],
            samples,
            film,
            view,
            ..
        } = record;
        let [frames, traces, ecg] = [frames, traces, ecg].map(|series| series.finish());
        let listed = images.as_ref().map_or(Ok(()), Images::list);
        let filmed =
            options.movie.as_deref().map_or(Ok(()), |path| view.save_film(&film, dt, path));
        if let (Err(_), Some(path), [_, ..]) = (&outcome, &options.plot, &samples.frames[..]) {
            // The map is lost with the field, and the run's own failure is the one to tell.
            let _ = picture::save(anatomy, None, (&samples, traced), dt, path);
        }
        let report = outcome.map_err(|error| {
            let place = |index| format!("cell {:?}", &anatomy.position(index)[..D]);
            model::explain_failure(
                error,
                voltage,
                dt,
                (&place, "lower --dt, or weaken the stimulus"),
            )
        })?;

        let save = |path: &Option<PathBuf>, map: &[f64]| {
            path.iter().try_for_each(|path| {
                npy::save_from(path, anatomy.shape(), anatomy.spread(first, map))
            })
        };
        let apd = options.apd.as_ref().map(|_| perennial_cardiac::apd(&field)).transpose()?;
        let apd90 = apd.as_deref().map(Times::of).transpose()?;
        let saved_apd = apd.map_or(Ok(()), |map| save(&options.apd, &map));
        let activation = perennial_cardiac::activation(&field)?;
        let (saved, times) = (save(&options.activation, &activation), Times::of(&activation)?);
        let drawn = options.plot.as_deref().map_or(Ok(()), |path| {
            picture::save(
                anatomy,
                Some((&times, (first, &activation))),
                (&samples, traced),
                dt,
                path,
            )
        });
        let summary = Summary {
            device: device::Named::of(&device),
            model: name,
            cells: anatomy.cells(),
            shape: anatomy.shape().to_owned(),
            method: method.to_string(),
            dt_ms: dt,
            steps: field.step(),
            activation: times,
            apd90,
            frames: frames?.or(images.map(|images| images.steps.len() as u64)),
            samples: traces?.or(ecg?),
            speed: Speed::new(&report, anatomy.cells()),
        };
        let printed = output::print(
            &options.common.explained(&device, &summary, Some(&explanation)),
            options.common.json,
        );
        [saved, saved_apd, listed, filmed, drawn, printed, kept]
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(Ending::after(field.step(), steps, "steps"))
    }
}
