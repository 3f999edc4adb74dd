//! Measures whether a GPU's fp64 is fast, where its family cannot tell: the H800 and H20 are an
//! H100 with most of the fp64 switched off, and a new card is in no table.

use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::info::{DeviceInfo, DeviceKind};
use super::opencl::{Buffer, Context, Program};
use super::source::Source;
use crate::config::{Family, Settings, WaitMode};
use crate::store::{Versioned, files};
use crate::{Context as _, Error, Result, kernel_file};

/// The fp64 kernels are 1.4 times as fast as the others where the two rates are equal, so they
/// break even near a half.
const LEAST_FAST_RATIO: f64 = 0.6;

/// The same for a design with fast fp64. Its cards have a ratio of 1 or more, or else about 1/30, so
/// this leaves room for a measurement that other programs have disturbed.
const LEAST_FAST_RATIO_BY_DESIGN: f64 = 0.15;

/// The newest NVIDIA design of which it is known whether its fp64 is slow.
const NEWEST_KNOWN_NVIDIA: u32 = 121;

/// The timed launch is lengthened until it takes this long, so that the driver's delays are small.
const LAUNCH: Duration = Duration::from_millis(2);

/// A launch this long is believed even on a card that other programs share.
const LONGEST_LAUNCH: Duration = Duration::from_millis(64);

/// Other programs can only slow a launch down, so the best of this many counts.
const TRIALS: usize = 5;

/// A device that takes longer has hung.
const PATIENCE: Duration = Duration::from_secs(5);

const FORMAT: Versioned = Versioned::Version(1);

/// What is kept in the cache folder. A file that cannot be read is measured again.
#[derive(Serialize, Deserialize)]
struct Measurement {
    /// The rate of fp64 multiply-adds over that of 32-bit integer ones.
    fp64_to_integer: f64,
}

/// Whether the device's family does not tell for certain if its fp64 is fast.
pub fn is_in_doubt(info: &DeviceInfo) -> bool {
    let is_known_slow = match info.family {
        Family::NvidiaGaming => info.compute_capability <= Some(NEWEST_KNOWN_NVIDIA),
        Family::AmdRdna => true,
        _ => false,
    };
    info.kind == DeviceKind::Gpu && info.has_fp64() && !is_known_slow
}

/// Whether fp64 is fast, as measured now or for an earlier run with this model and driver.
pub fn is_fast(
    info: &DeviceInfo,
    settings: &Settings,
    open: impl FnOnce() -> Result<Context>,
) -> Result<bool> {
    let source = Source::assemble(info, &[kernel_file!("common/rates.cl")], &[], None)?;
    let key = source.hash_with(&[&info.platform, &info.name, &info.driver]);
    let path = settings.cache_folder().map(|folder| folder.join(format!("fp64/{key}.json")));
    let ratio = match path.as_deref().and_then(load) {
        Some(ratio) => ratio,
        None => {
            let ratio = measure(&open()?, &source, settings)?;
            log::debug!("{} runs fp64 at {ratio:.2} of its integer rate", info.name);
            if let Some(Err(error)) = path.map(|path| save(&path, ratio)) {
                log::debug!("{error}");
            }
            ratio
        }
    };
    let is_fast_design = info.capabilities.fast_fp64;
    Ok(ratio >= if is_fast_design { LEAST_FAST_RATIO_BY_DESIGN } else { LEAST_FAST_RATIO })
}

fn load(path: &Path) -> Option<f64> {
    let bytes = files::read_bytes(path, 1 << 10).ok()??;
    FORMAT.decode(&bytes).ok().map(|saved: Measurement| saved.fp64_to_integer)
}

fn save(path: &Path, fp64_to_integer: f64) -> Result<()> {
    path.parent().map_or(Ok(()), files::create_folder).context(path.display())?;
    files::replace(path, FORMAT.encode(&Measurement { fp64_to_integer }).as_bytes())
}

fn measure(context: &Context, source: &Source, settings: &Settings) -> Result<f64> {
    // The user's compiler options and kernel sources are for the real work.
    let settings = Settings {
        build_options: None,
        show_build_log: false,
        save_source: None,
        wait: WaitMode::Spin,
        ..settings.clone()
    };
    let program = Program::build(context, source, &settings)?;
    let (queue, out) = (program.queue()?, Buffer::<u32>::new(context, 1)?);
    let group = context.info().largest_group.min(256);
    let groups = context.info().compute_units * 8;
    let rate = |name| {
        let mut kernel = program.kernel(name)?;
        let mut time = |steps: u32| -> Result<Duration> {
            let began = Instant::now();
            queue.launch(&mut kernel, groups as usize, group as usize, &[&out, &steps])?;
            queue.read(&out, 1)?.wait(PATIENCE)?.ok_or(Error::no_device("it does not answer"))?;
            Ok(began.elapsed())
        };
        steps_per_second(|steps| {
            (0..TRIALS).try_fold(PATIENCE, |best, _| time(steps).map(|it| it.min(best)))
        })
    };
    Ok(rate("multiply_fp64")? / rate("multiply_integers")?)
}

/// Lengthens a launch until its time is that of its steps. On a shared card a launch may instead
/// wait for another program, so a time counts only if twice the steps take about twice as long.
fn steps_per_second(mut time: impl FnMut(u32) -> Result<Duration>) -> Result<f64> {
    // A launch with no steps takes only the driver's delay.
    let (delay, mut steps, mut half_time) = (time(0)?, 16, Duration::ZERO);
    loop {
        let work = time(steps)?.saturating_sub(delay);
        let is_proportional = (1.8..2.2).contains(&work.div_duration_f64(half_time));
        if work >= LAUNCH && is_proportional || work >= LONGEST_LAUNCH || steps >= 1 << 28 {
            return Ok(f64::from(steps) / work.as_secs_f64());
        }
        (steps, half_time) = (2 * steps, work);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_another_program_is_not_taken_for_work() {
        // A step takes a microsecond. After the first launch, each waits for its turn.
        for wait in [0, 7000] {
            let micros = |steps: u32| 20 + u64::from(steps) + if steps > 0 { wait } else { 0 };
            let rate = steps_per_second(|steps| Ok(Duration::from_micros(micros(steps)))).unwrap();
            assert!((0.8e6..1.01e6).contains(&rate), "{rate}");
        }
    }
}
