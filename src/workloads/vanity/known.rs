//! Known answers for the start-up check and `quern selftest`, and jobs for `quern bench`.
//!
//! Some are the embedded vectors. The others are planted: the host's reference derives an address
//! at a chosen place, and all 40 of its digits become the goal.

use std::collections::BTreeSet;
use std::sync::Arc;

use ruint::aliases::U256;

use super::ethereum::{Address, keccak};
use super::goal::{Goal, Look, Pattern, Score};
use super::job::{Inputs, LONGEST_SPAN, VanityJob};
use super::recipe::Recipe;
use super::stop_rule::StopRule;
use super::target::{Guard, KeyTarget, PublicKey, SaltTarget, Target};
use super::vectors::{self, Sweep, Vector};
use crate::device::DeviceKind;
use crate::scheduler::{Case, Job};
use crate::workloads::Probe;

/// Candidates in a case that the host scores in full, and how many of them should be hits.
const TILE: u64 = 384;
const TILE_HITS: f64 = 12.0;

fn job(target: &Target, goal: Goal, start: U256, span: u64) -> VanityJob {
    let inputs = Inputs {
        target: target.clone(),
        goal,
        keep: StopRule::default(),
        start: start.into(),
        span,
    };
    VanityJob::new(inputs).expect("the built-in jobs are sound")
}

/// A case that runs the whole job.
fn case(name: String, job: VanityJob, hits: impl IntoIterator<Item = u128>) -> Case {
    let hits = hits.into_iter().map(|place| job.candidate(place)).collect();
    Case::whole(name, Arc::new(job), hits)
}

/// The goal that only these addresses meet.
fn exactly(addresses: impl IntoIterator<Item = Address>, is_cased: bool) -> Goal {
    let pattern = |address: Address| {
        let pattern = Pattern::whole(&address.to_string()).expect("an address is a pattern");
        if is_cased { pattern } else { pattern.in_any_case() }
    };
    Goal::Look(Look {
        patterns: addresses.into_iter().map(pattern).collect(),
        zero_bytes: 0,
        or_leading: None,
    })
}

fn place_of(vector: &Vector, start: U256) -> u128 {
    (vector.number - start).to::<u128>() * u128::from(vector.target.images())
        + u128::from(vector.image.place())
}

/// A vector, with up to `lead` other numbers before it.
fn from_vector(vector: &Vector, lead: u8, is_cased: bool) -> Case {
    let lead = u64::from(lead.min(vector.number.byte(0)));
    let start = vector.number - U256::from(lead);
    let job = job(&vector.target, exactly([vector.address], is_cased), start, lead + 1);
    case(vector.name.clone(), job, [place_of(vector, start)])
}

fn from_sweep(sweep: &Sweep) -> Case {
    let goal = Pattern::prefix(sweep.prefix).expect("the prefix is hex").in_any_case().into();
    let job = job(&sweep.hits[0].target, goal, sweep.start, sweep.span);
    case(
        format!("sweep of {}", job.title()),
        job,
        sweep.hits.iter().map(|hit| place_of(hit, sweep.start)),
    )
}

/// A start with scattered bits, `lead` numbers before a carry out of the low 64.
fn start_before_carry(target: &Target, lead: u64) -> U256 {
    let scattered =
        keccak(&[]).number() >> (if matches!(target, Target::Keys(_)) { 1 } else { 170 });
    target.start_from((scattered >> 64 << 64) - U256::from(lead))
}

/// Hits at both ends of `span` numbers, in the middle, and on both sides of a carry.
fn planted(target: &Target, span: u64, is_cased: bool) -> Case {
    planted_around(target, span, is_cased, &[])
}

/// The same, and on both sides of up to four more places.
fn planted_around(target: &Target, span: u64, is_cased: bool, edges: &[u64]) -> Case {
    let (start, images) = (start_before_carry(target, span / 3), u128::from(target.images()));
    let (size, carry) = (u128::from(span) * images, u128::from(span / 3) * images);
    let edges = edges
        .iter()
        .map(|&edge| edge.into())
        .chain([1, carry, size / 2])
        .flat_map(|edge| [edge - 1, edge]);
    let places: BTreeSet<_> = edges.chain([size - 2, size - 1]).collect();
    let probe = job(target, Pattern::default().into(), start, span);
    let goal = exactly(places.iter().filter_map(|&place| probe.address_at(place)), is_cased);
    case(format!("planted in {}", probe.title()), job(target, goal, start, span), places)
}

/// Every hit of a goal in a tile, as the host finds them.
fn scored_by_host(name: &str, target: &Target, goal: Goal) -> Case {
    let job = job(target, goal, start_before_carry(target, 9), TILE / target.images());
    let is_hit = |&place: &u128| {
        job.address_at(place).is_some_and(|address| job.inputs.goal.accepts(address, 0))
    };
    let hits: Vec<_> = (0..job.size()).filter(is_hit).collect();
    case(name.into(), job, hits)
}

/// The score with a bar that some of a tile reach.
fn eased(target: &Target, mode: Score) -> Case {
    let least =
        (1..).find(|&score| mode.chance(score + 1) * (TILE as f64) < TILE_HITS).unwrap_or(1);
    scored_by_host(&format!("score {mode}"), target, Goal::Score { mode, least })
}

fn zero_counts(target: &Target) -> Case {
    let look = Look { patterns: vec![Pattern::default()], zero_bytes: 1, or_leading: Some(1) };
    scored_by_host("zero bytes", target, Goal::Look(look))
}

/// What a program must pass before its first job: that job's chain of hashes and kind of goal.
pub fn for_job(own: &VanityJob) -> Vec<Case> {
    let Inputs { target, goal, .. } = &own.inputs;
    let is_alike = |it: &Vector| {
        it.target.images() == target.images()
            && Recipe::new(&it.target).defines() == own.recipe.defines()
    };
    let vectors = vectors::singles().into_iter().filter(is_alike).rev().take(2);
    let mut cases: Vec<_> =
        vectors.map(|vector| from_vector(&vector, 37, goal.is_cased())).collect();
    cases.push(planted(target, 128, goal.is_cased()));
    match goal {
        Goal::Score { mode, .. } => cases.push(eased(target, *mode)),
        Goal::Look(look) if look.zero_bytes > 0 && !goal.is_cased() => {
            cases.push(zero_counts(target))
        }
        Goal::Look(_) => {}
    }
    // An address with no letter at all would give a job that another program serves.
    cases.retain(|case| case.job.build_key() == own.build_key());
    cases
}

/// An account, a CREATE2 and a CREATE3 with a hashed caller, then the other common targets.
fn typical_targets() -> [Target; 5] {
    let keys = KeyTarget { public_key: PublicKey::generator(), nonce: None, plain_offsets: false };
    let create2 = SaltTarget {
        deployer: Address::of(&[b"factory"]),
        init_code_hash: Some(keccak(&[])),
        caller: None,
        guard: Guard::None,
    };
    let create3 = SaltTarget {
        init_code_hash: None,
        caller: Some(Address::of(&[b"caller"])),
        guard: Guard::PackedCaller,
        ..create2.clone()
    };
    let (plain, contract) =
        (KeyTarget { plain_offsets: true, ..keys }, KeyTarget { nonce: Some(0), ..keys });
    [
        Target::Keys(keys),
        Target::Salts(create2),
        Target::Salts(create3),
        Target::Keys(plain),
        Target::Keys(contract),
    ]
}

/// Each form of chain is a program to compile, so the quick test keeps to three.
pub fn for_selftest(full: bool) -> Vec<Case> {
    let [account, create2, create3, plain, contract] = typical_targets();
    let mut cases = vec![
        planted(&account, 256, false),
        planted(&create2, 256, false),
        planted(&create3, 256, true),
    ];
    let modes = "zeros letters mirror leading-doubles zero-bytes leading-zero-bytes leading:7 leading-range:3-9 range:2-c matching:d?a?b?1?c? uniswap-v4";
    cases.extend(
        modes.split(' ').map(|mode| eased(&create2, mode.parse().expect("the mode exists"))),
    );
    cases.push(zero_counts(&create2));

    let programs: Vec<_> = cases.iter().map(|case| case.job.build_key()).collect();
    let sweeps = vectors::sweeps();
    let vectors =
        vectors::singles().into_iter().chain(sweeps.iter().flat_map(|sweep| sweep.hits.clone()));
    // The leads run through every member of a warp.
    let vectors = vectors
        .zip((0..32).cycle())
        .map(|(it, lead)| from_vector(&it, lead, it.target.name() == "create3"));
    cases.extend(vectors.filter(|case| full || programs.contains(&case.job.build_key())));
    if full {
        cases.extend(sweeps.iter().map(from_sweep));
        cases.extend([planted(&plain, 256, true), planted(&contract, 256, false)]);
        let Target::Keys(keys) = contract else { unreachable!("a contract has a key") };
        let nonces = [1, 127, 128, 65_536, 1 << 40, u64::MAX - 1];
        cases.extend(nonces.map(|nonce| {
            planted(&Target::Keys(KeyTarget { nonce: Some(nonce), ..keys }), 32, false)
        }));
    }
    cases.sort_by_cached_key(|case| case.job.build_key());
    cases
}

/// Hits in the first and last work items of launches that fill the device. A real GPU gets more
/// rows than share one inversion.
pub fn at_edges(probe: &Probe) -> Vec<Case> {
    let Inputs { target, goal, .. } = &probe.job.expect::<VanityJob>().inputs;
    let row = probe.shape.granule;
    let is_gpu = probe.device.kind == DeviceKind::Gpu && probe.device.compute_units > 1;
    let span = if is_gpu { 300 } else { 2 } * row / target.images() + 1;
    vec![planted_around(target, span, goal.is_cased(), &[row / 2, row, 2 * row])]
}

/// A six-digit prefix on each common target.
pub fn bench_jobs() -> Vec<Arc<dyn Job>> {
    let goal = Goal::from(Pattern::prefix("c0ffee").expect("the prefix is hex").in_any_case());
    let bench_job = |target| {
        Arc::new(job(&target, goal.clone(), start_before_carry(&target, 0), LONGEST_SPAN)) as _
    };
    typical_targets().map(bench_job).into()
}
