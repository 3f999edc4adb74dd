//! The kernels' parts on inputs that no search can be steered to.

use super::*;
use crate::config::{DeviceChoice, Settings};
use crate::device::{self, KernelFile, Source};
use crate::scheduler::Watch;
use crate::workloads::vanity::cpu::field::tests::check_at_every_carry;
use crate::workloads::vanity::goal::tests::profanity2_mode;
use crate::workloads::vanity::vectors::{VECTORS, read, rows};
use crate::workloads::vanity::{Address, Goal, Inputs, Match, Score, Scoring, known, variants};

const PROBES: &str = "
__kernel void arithmetic(__global Number *numbers) {
  __global Number *own = numbers + 4 * get_global_id(0);
  Number x = own[0], y = own[1];
  own[0] = reduced(product(x, y)), own[1] = reduced(difference(x, y));
  own[2] = reduced(x), own[3] = reduced(inverse(x));
}
__kernel void scores(__global Address *addresses, __constant Parameters *parameters) {
  addresses[get_global_id(0)].w[0] = score_of(addresses[get_global_id(0)], parameters) - parameters->bar;
}";

struct FieldKernel {
    program: Program,
    queue: Queue,
    job: Arc<dyn Job>,
}

impl FieldKernel {
    /// `None` on a machine without OpenCL, unless that is required, as it is in CI.
    fn new() -> Option<Self> {
        let settings = Settings { device: Some(DeviceChoice::OpenCl), ..Settings::default() };
        let device = device::select(&settings).ok().map(|mut devices| devices.remove(0));
        assert!(device.is_some() || std::env::var_os("QUERN_REQUIRE_OPENCL").is_none());
        let (device, job) = (device?, known::bench_jobs().remove(0));
        let files = [variants::VARIANTS[0].sources, &[KernelFile { path: "probes", text: PROBES }]]
            .concat();
        let defines =
            [job.expect::<VanityJob>().defines(), vec![("GROUP", 1), ("SLICED", 0), ("UNROLL", 1)]]
                .concat();
        let (source, context) = (
            Source::assemble(&device.info, &files, &defines, None).unwrap(),
            device.context().unwrap(),
        );
        let program = Program::build(&context, &source, &settings).unwrap();
        Some(Self { queue: program.queue().unwrap(), program, job })
    }

    /// Runs one work item for each element, which it changes.
    fn run<T: Pod>(&self, name: &str, data: &[T], more: &[&dyn Argument]) -> Vec<T> {
        let buffer = Buffer::from_slice(self.queue.context(), data).unwrap();
        let arguments = [&[&buffer as &dyn Argument], more].concat();
        self.queue
            .launch(&mut self.program.kernel(name).unwrap(), data.len(), 1, &arguments)
            .unwrap();
        self.queue.read(&buffer, data.len()).unwrap().wait(Duration::MAX).unwrap().unwrap().to_vec()
    }
}

#[test]
fn field_arithmetic_is_right_at_every_carry() {
    let Some(probe) = FieldKernel::new() else { return };
    check_at_every_carry(|pairs| {
        let numbers: Vec<_> = pairs.iter().map(|&[x, y]| [x, y, [0; 8], [0; 8]]).collect();
        probe.run("arithmetic", &numbers, &[])
    });
}

#[test]
fn the_kernel_scores_the_vectors_as_the_host_does() {
    let Some(probe) = FieldKernel::new() else { return };
    let table = &VECTORS["profanity2_scores"];
    let addresses: Vec<Address> = rows("", &table["rows"])
        .chain(rows("", &VECTORS["uniswap_v4"]))
        .map(|(_, row)| read(&row["address"]))
        .collect();
    let words = Vec::from_iter(addresses.iter().copied().map(layout::words));
    let modes =
        read::<Vec<String>>(&table["modes"]).into_iter().map(|flags| profanity2_mode(&flags));
    let scored =
        |mode| Some((mode, Goal::new(Match::default(), Some(Scoring { mode, least: 0 })).ok()?));
    for (mode, goal) in modes.chain([Score::LeadingZeroBytes, Score::UniswapV4]).filter_map(scored)
    {
        let inputs = Inputs { goal, ..probe.job.expect::<VanityJob>().inputs.clone() };
        let watch = Watch { variant: &variants::VARIANTS[0], rarity: 1, bar: 0 };
        let parameters = Buffer::from_slice(
            probe.queue.context(),
            &[Parameters::new(&VanityJob::new(inputs).unwrap(), &watch)],
        )
        .unwrap();
        let scores: Vec<_> =
            probe.run("scores", &words, &[&parameters]).iter().map(|words| words[0]).collect();
        assert_eq!(
            scores,
            Vec::from_iter(addresses.iter().map(|&address| mode.of(address))),
            "{mode}"
        );
    }
}
