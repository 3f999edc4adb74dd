//! Factors that lie in checkpoints, and that no stage's result may ever report.

use std::path::{Path, PathBuf};

use num_prime::nt_funcs::factorize128;

use super::ckp_files;
use crate::scheduler::Job;
use crate::store::{Checkpoint, files};
use crate::workloads::factor::job::{FactorJob, NAME};
use crate::workloads::factor::number::Number;

/// A factoring checkpoint has a few kilobytes.
const LARGEST_CHECKPOINT: u64 = 16 << 20;

/// Every prime factor in the folder's checkpoints, proved again, with its number and whether it
/// lies within its checkpoint's levels. Files that cannot be read are passed over.
pub fn in_checkpoints(dir: &Path) -> Vec<(Number, u128, bool)> {
    let paths = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let of_file = |path: PathBuf| match path.file_name()?.to_str()? {
        name if name.ends_with(".ckp") || name.ends_with(".ckp.bu") => of_peer(&path),
        name if name.starts_with(NAME) && name.ends_with(".checkpoint") => of_quern(&path),
        _ => None,
    };
    let mut factors: Vec<_> = paths.filter_map(of_file).flatten().collect();
    factors.retain(|&(number, q, _)| number.has_prime_factor(q));
    factors.sort_by_key(|&(_, q, _)| q);
    factors
}

/// The peers run a little past both ends of a stage, and also list products of factors.
fn of_peer(path: &Path) -> Option<Vec<(Number, u128, bool)>> {
    let checkpoint = ckp_files::read(path)?.ok()?;
    let number = Number::new(checkpoint.exponent, checkpoint.wagstaff).ok()?;
    let divisors = checkpoint.factors.iter().filter(|&&q| number.has_divisor(q));
    let primes = divisors.flat_map(|&q| factorize128(q).into_keys());
    Some(
        primes
            .map(|q| (number, q, (checkpoint.from..checkpoint.to).contains(&q.ilog2())))
            .collect(),
    )
}

fn of_quern(path: &Path) -> Option<Vec<(Number, u128, bool)>> {
    let text = files::read_text(path, LARGEST_CHECKPOINT).ok()?;
    let Checkpoint { job: key, progress, .. } = Checkpoint::parse(&text).ok()??;
    let job = FactorJob::from_inputs(&key.inputs).ok()?;
    let factors = progress.hits.iter().map(|&hit| (job.number(), job.q(hit), true));
    (&job as &dyn Job).agrees_with(&progress).then(|| factors.collect())
}
