//! What `.ci/offline` runs: compiles every program for cards that need not be here, with the sizes
//! that each would get, prints what the compilers made, and holds that to a budget.

mod cards;
mod compilers;
mod listing;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use cards::{CARDS, Card};
use quern::device::Device;
use quern::internals::{Choice, Registry};
use quern::registry::{Tuning, Variant};
use quern::scheduler::{Job, Setup};
use quern::workloads::built_in;
use rayon::prelude::*;

use crate::common::Folder;
use crate::{opencl_device, settings};

/// The longest unrolled run of squarings in a factoring kernel.
const STEPS_IN_A_BLOCK: u64 = 16;

/// No card does a round of Keccak in fewer instructions, so a lower count is of some other loop.
const SHORTEST_ROUND: u64 = 150;

/// One program, as a card would get it.
struct Program {
    workload: &'static str,
    variant: &'static Variant,
    /// The first job that needs it.
    job: String,
    /// Whether its variant is the card's first choice for that job.
    is_default: bool,
    source: String,
}

impl Program {
    fn define(&self, name: &str) -> u64 {
        let value = |line: &str| line.strip_prefix(&format!("#define {name} "))?.parse().ok();
        self.source.lines().find_map(value).expect(name)
    }
}

/// The sources that a variant builds for a job. The engine runs on this machine's device with
/// every kernel file empty, which leaves its macros and the files' names to fill in.
fn sources(device: &Device, variant: &'static Variant, job: &Arc<dyn Job>) -> Vec<String> {
    let folder = Folder::new();
    let paths = variant.sources.iter().map(|file| file.path);
    for path in paths.chain(["common/vendor.h", "common/reports.h"]) {
        folder.write(&format!("empty/{path}"), "");
    }
    let mut settings = settings(&folder, "--show-build-log");
    settings.kernel_dir = Some(folder.join("empty"));
    settings.save_source = Some(folder.join("saved"));
    let tuning = &Tuning::defaults(variant, &device.info);
    // It may fail once it has built its programs, which have no kernels.
    drop(job.open(&Setup { device, variant, tuning, settings: &settings }));
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels");
    let fill_in = |line: &str| match line.strip_prefix("#line 1 ") {
        Some(name) => {
            let text = fs::read_to_string(kernels.join(name.trim_matches('"'))).unwrap();
            format!("{line}\n{text}")
        }
        None => format!("{line}\n"),
    };
    let saved = folder.join("saved").read_dir().expect("the engine builds a program");
    let texts = saved.map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap());
    texts.map(|text| text.lines().map(fill_in).collect()).collect()
}

/// The programs of every variant that the card can choose, for all typical jobs.
fn programs(card: &Card, is_wanted: impl Fn(&str, bool) -> bool) -> Vec<Program> {
    let device = opencl_device(|info| card.describe(info));
    let settings = settings(&Folder::new(), "");
    let mut programs: Vec<Program> = Vec::new();
    for workload in built_in() {
        let jobs = workload.bench_jobs().into_iter().rev();
        for job in jobs.map(|job| (job.build_key(), job)).collect::<BTreeMap<_, _>>().values() {
            let registry = Registry { variants: job.variants(), settings: &settings };
            let choices = registry.choices(&device.info, job.level());
            for (place, Choice { variant, .. }) in choices.into_iter().enumerate() {
                let is_default = place == 0;
                if !is_wanted(variant.name, is_default) {
                    continue;
                }
                for source in sources(&device, variant, job) {
                    if programs.iter().all(|known| known.source != source) {
                        let (workload, job) = (workload.name(), job.title());
                        programs.push(Program { workload, variant, job, is_default, source });
                    }
                }
            }
        }
    }
    programs
}

/// Prints a program's longest kernel, and returns the ways in which it misses the card's budget.
fn review(card: &Card, program: &Program) -> Vec<String> {
    let kernels = card.compiler.compile(card.name, &program.source, program.define("GROUP"));
    let kernel = kernels.iter().max_by_key(|kernel| kernel.code.len()).expect("a kernel");
    let (is_factoring, name) = (program.workload == "factor", program.variant.name);
    let step = match name.starts_with("keccak") {
        true => Some(kernel.longest_loop_of_logic() / program.define("UNROLL")),
        false => is_factoring.then(|| kernel.longest_block() / STEPS_IN_A_BLOCK),
    };
    println!(
        "{:8} {:14}{} {:12} {:>5} {:>9} {:>6} {:>7} {:>5}  {:.60}",
        card.name,
        name,
        if program.is_default { '*' } else { ' ' },
        kernel.name,
        step.map_or("-".into(), |step| step.to_string()),
        kernel.registers,
        kernel.spilled_bytes,
        kernel.private_bytes,
        kernel.waves,
        program.job,
    );
    let (budget, is_keccak) = (card.budget, name == "keccak-plain");
    let is_held = is_factoring && program.is_default && budget.factoring_waves > 0;
    let misses = [
        (
            step == Some(0) || is_keccak && step < Some(SHORTEST_ROUND),
            "has no step that can be counted",
        ),
        (is_keccak && step > Some(budget.keccak_round), "takes too many instructions a round"),
        (is_keccak && kernel.waves < budget.keccak_waves, "has too few waves"),
        (is_held && kernel.waves < budget.factoring_waves, "has too few waves"),
        (is_held && kernel.spilled_bytes > 0, "spills"),
    ];
    let missed = misses.into_iter().filter(|&(is_missed, _)| is_missed);
    missed.map(|(_, how)| format!("{name} on {} {how}, for {}", card.name, program.job)).collect()
}

/// `QUERN_OFFLINE_CARDS` names the cards whose compilers are installed, and `QUERN_OFFLINE` has the
/// arguments of `.ci/offline`.
#[test]
#[ignore = "needs the makers' compilers: run .ci/offline"]
fn every_program_keeps_to_its_budget() {
    let words = std::env::var("QUERN_OFFLINE").unwrap();
    let installed = std::env::var("QUERN_OFFLINE_CARDS").unwrap();
    let (mut cards, variants): (Vec<_>, Vec<_>) =
        words.split_whitespace().partition(|word| CARDS.iter().any(|card| card.name == *word));
    if cards.is_empty() {
        cards.extend(installed.split_whitespace());
    }
    let is_wanted = |name: &str, is_default: bool| {
        let names_it = |word: &&str| name.starts_with(word) || is_default && *word == "defaults";
        variants.is_empty() || variants.iter().any(names_it)
    };
    println!("\ncard     variant         kernel        step registers spills private waves  job");
    let mut misses = Vec::new();
    for card in CARDS.iter().filter(|card| cards.contains(&card.name)) {
        let programs = programs(card, is_wanted);
        assert!(!programs.is_empty(), "{} can choose no such variant", card.name);
        misses.par_extend(programs.par_iter().flat_map_iter(|program| review(card, program)));
    }
    assert!(misses.is_empty(), "{misses:#?}");
}
