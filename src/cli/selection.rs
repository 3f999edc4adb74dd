//! Which kernels `selftest`, `bench`, `tune` and `kernels` take on which devices.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches};

use crate::config::{Settings, TunableValue};
use crate::device::Device;
use crate::registry::{Choice, Registry, TuningFile, Variant};
use crate::scheduler::{Job, Scheduler, Setup};
use crate::session::Stop;
use crate::workloads::Workload;
use crate::{Error, Result};

/// The kernels that a command's workload argument and `--kernel` leave.
pub struct KernelSelection<'a> {
    pub workloads: Vec<&'a dyn Workload>,
    settings: &'a Settings,
}

/// One variant on one device, with the sizes that a real run would give it.
#[derive(Clone)]
pub struct KernelOnDevice<'a> {
    /// The device.
    pub device: &'a Arc<Device>,
    /// The workload that the variant belongs to.
    pub workload: &'a dyn Workload,
    /// The variant and its sizes.
    pub choice: Choice,
    /// The user's settings.
    pub settings: &'a Settings,
}

impl<'a> KernelSelection<'a> {
    /// The argument that narrows a command to one workload.
    pub fn argument(workloads: &[Box<dyn Workload>]) -> Arg {
        let names = workloads.iter().map(|workload| workload.name());
        Arg::new("workload")
            .value_name("WORKLOAD")
            .value_parser(PossibleValuesParser::new(names))
            .help("Only this workload")
    }

    /// Refuses a `--kernel` or `--set` that names nothing in any of the selected workloads.
    pub fn new(
        matches: &ArgMatches,
        settings: &'a Settings,
        workloads: &'a [Box<dyn Workload>],
    ) -> Result<Self> {
        let mut workloads: Vec<_> = workloads.iter().map(|workload| &**workload).collect();
        if let Some(name) = matches.get_one::<String>("workload") {
            workloads.retain(|workload| workload.name() == name);
        }
        if let Some(name) = &settings.kernel {
            workloads.retain(|workload| workload.variants().iter().any(|it| it.name == name));
            if workloads.is_empty() {
                return Err(Error::bad_input(format_args!(
                    "this work has no kernel {name}; `quern kernels` lists them"
                )));
            }
        }
        for setting in &settings.set {
            let check = |workload: &&dyn Workload| {
                Registry { variants: workload.variants(), settings }.check_tunable(setting)
            };
            let checks: Vec<_> = workloads.iter().map(check).collect();
            if checks.iter().all(Result::is_err) {
                checks.into_iter().collect::<Result<()>>()?;
            }
        }
        Ok(Self { workloads, settings })
    }

    /// A workload's variants for a device's kind, or only the one that `--kernel` names.
    pub fn kernels(
        &self,
        device: &'a Arc<Device>,
        workload: &'a dyn Workload,
    ) -> Vec<KernelOnDevice<'a>> {
        let (variants, settings) = (workload.variants(), self.settings);
        let is_wanted = |variant: &&Variant| {
            variant.is_for_kind(device.info.kind)
                && settings.kernel.as_ref().is_none_or(|name| name == variant.name)
        };
        let on_device = |variant| {
            let choice = Registry { variants, settings }.tuned(variant, &device.info);
            KernelOnDevice { device, workload, choice, settings }
        };
        variants.iter().filter(is_wanted).map(on_device).collect()
    }

    /// The same for all selected workloads, one after another.
    pub fn all_kernels(&self, device: &'a Arc<Device>) -> Vec<KernelOnDevice<'a>> {
        self.workloads.iter().flat_map(|&workload| self.kernels(device, workload)).collect()
    }
}

impl KernelOnDevice<'_> {
    /// The variant's name.
    pub fn name(&self) -> &'static str {
        self.choice.variant.name
    }

    /// Why the commands leave it out, if they do. A variant without a rank on the device, such as
    /// one that would have to emulate shuffles, is not even compiled unless `--kernel` names it:
    /// some compilers crash on it, or take minutes.
    pub fn obstacle(&self) -> Option<String> {
        let (variant, device) = (self.choice.variant, &self.device.info);
        let is_never_chosen = self.settings.kernel.is_none() && (variant.rank)(device).is_none();
        (variant.obstacle(device))
            .or_else(|| self.registry().misfit(variant, *variant.levels.start()))
            .or_else(|| is_never_chosen.then(|| "this device takes it only by --kernel".into()))
    }

    /// Its workload's variants.
    pub fn registry(&self) -> Registry<'_> {
        Registry { variants: self.workload.variants(), settings: self.settings }
    }

    /// Whether it has no obstacle, and is right for a job's level.
    pub fn can_run(&self, job: &dyn Job) -> bool {
        self.choice.variant.levels.contains(&job.level()) && self.obstacle().is_none()
    }

    /// Where its tuning is saved.
    pub fn tuning_file(&self) -> Result<TuningFile<'_>> {
        TuningFile::of(self.choice.variant, &self.device.info, self.settings)
    }

    /// A scheduler that uses this variant with these sizes, and no other.
    pub fn scheduler(&self) -> Result<Scheduler> {
        let fixed = |(name, value): (&str, u64)| TunableValue { name: name.into(), value };
        let pinned = Settings {
            kernel: Some(self.name().into()),
            set: self.choice.tuning.values().map(fixed).collect(),
            ..self.settings.clone()
        };
        Scheduler::start(std::slice::from_ref(self.device), &pinned)
    }
}

/// Compiles each kernel for its job, in parallel, so that later uses find the programs cached.
/// Returns which could be built; a failure's cause shows when the program is used.
pub fn compile_all<'a>(
    pairs: impl IntoIterator<Item = (&'a KernelOnDevice<'a>, &'a Arc<dyn Job>)>,
    stop: &Stop,
) -> Vec<bool> {
    let pairs: Vec<_> = pairs.into_iter().collect();
    map_on_threads(&pairs, rayon::current_num_threads(), |(kernel, job)| {
        let KernelOnDevice { device, choice: Choice { variant, tuning }, settings, .. } = kernel;
        !stop.is_requested() && job.open(&Setup { device, variant, tuning, settings }).is_ok()
    })
}

/// Maps items, keeping their order, on up to `threads` new threads. Rayon's pool would not do: this
/// work blocks in drivers, and verification needs the pool meanwhile.
pub fn map_on_threads<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let serve = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..threads.max(1).min(items.len())).map(|_| scope.spawn(serve)).collect();
        let joined = threads.into_iter().map(|thread| thread.join());
        joined
            .flat_map(|results| results.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
