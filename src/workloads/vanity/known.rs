//! Known answers for the start-up check and `quern selftest`, and jobs for `quern bench`.
//!
//! Some are the embedded vectors. The others are planted: the host's reference derives addresses
//! at chosen places, and the goal is made from their digits.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ruint::aliases::{U160, U256};

use super::bitcoin::AddressType;
use super::ethereum::{Address, keccak};
use super::goal::{Goal, Match, Notation, Pattern, Score, Scoring, Words};
use super::hash_chain::HashChain;
use super::job::{Inputs, LONGEST_SPAN, VanityJob};
use super::stop_rule::StopRule;
use super::target::{Derivation, Guard, KeyTarget, PublicKey, SaltTarget, Target};
use super::vectors::{self, Sweep, Vector};
use crate::device::DeviceKind;
use crate::scheduler::{Case, Job};
use crate::workloads::Probe;

/// Candidates in a case whose addresses the host derives in full.
const SAMPLE: u64 = 384;

/// How many of them should reach a case's score.
const SAMPLE_HITS: usize = 12;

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
    let patterns = addresses.into_iter().map(pattern).collect();
    Goal::new(Match { patterns, ..Match::default() }, None).expect("the addresses exist")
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
    let job = job(&sweep.hits[0].target, sweep.goal.clone(), sweep.start, sweep.span);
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

/// A few candidates of a target with their addresses, from which cases for each kind of goal are made.
struct KnownAddresses<'a> {
    target: &'a Target,
    addresses: Vec<Address>,
    /// Conditions that every address meets, and that choose the program with or without case.
    any: Match,
}

impl<'a> KnownAddresses<'a> {
    fn new(target: &'a Target, is_cased: bool) -> Self {
        let job = Self::job(target, Pattern::default().into());
        let address = |place| job.address_at(place).expect("no offset here cancels the key");
        let mut any = Match::default();
        any.patterns.extend(Pattern::prefix("A").ok().filter(|_| is_cased));
        Self { target, addresses: (0..job.size()).map(address).collect(), any }
    }

    fn job(target: &Target, goal: Goal) -> VanityJob {
        job(target, goal, start_before_carry(target, 9), SAMPLE / target.images())
    }

    /// A case with every hit of a goal, as the host finds them.
    fn case(&self, name: &str, conditions: Match, scoring: Option<Scoring>) -> Case {
        let goal = Goal::new(conditions, scoring).expect("the built-in goals are sound");
        let places = (0..).zip(&self.addresses);
        let hits = Vec::from_iter(places.filter(|&(_, &it)| goal.accepts(it, 0)).map(|it| it.0));
        let job = Self::job(self.target, goal);
        case(format!("{name} in {}", job.title()), job, hits)
    }

    /// The score with a bar that some of the sample reach.
    fn scored(&self, mode: Score) -> Case {
        self.case(&format!("score {mode}"), self.any.clone(), Some(self.scoring(mode)))
    }

    fn scoring(&self, mode: Score) -> Scoring {
        let mut scores = Vec::from_iter(self.addresses.iter().map(|&address| mode.of(address)));
        scores.sort_unstable();
        Scoring { mode, least: scores[scores.len() - SAMPLE_HITS].max(1) }
    }

    fn zero_counts(&self) -> Case {
        let conditions = Match { zero_bytes: 1, or_leading: Some(1), ..self.any.clone() };
        self.case("zero bytes", conditions, None)
    }

    /// Bounds at two of the addresses and just outside them, and words of every length. Half of the
    /// words miss by their last digit, which puts several into one bucket of the table.
    fn ranges(&self) -> [Case; 3] {
        let mut sorted = self.addresses.clone();
        sorted.sort_unstable();
        let bounded = |margin: U160| {
            let [above, below] = [sorted[90].number() - margin, sorted[110].number() + margin];
            let [above, below] = [above, below].map(|bound| Some(Address::from_number(bound)));
            self.case("bounds", Match { above, below, ..self.any.clone() }, None)
        };
        let words = self.addresses.iter().step_by(8).enumerate().flat_map(|(number, address)| {
            let length = 3 + number % 14;
            let word = move |change: u8| {
                let changed = address.number() ^ U160::from(change) << (160 - 4 * length);
                hex::encode(Address::from_number(changed).0)[..length].to_owned()
            };
            [number as u8 % 2, 2, 5, 8].map(word)
        });
        let words = Words::new(Notation::Hex, false, words).expect("the words are hex");
        let listed = self.case("words", Match { words: Some(words), ..self.any.clone() }, None);
        [bounded(U160::ZERO), bounded(U160::ONE), listed]
    }

    /// Infixes at both ends of an address and across its words. The last two would match only if
    /// the address went on with zeros, or with its last word again.
    fn infixes(&self) -> Case {
        let spans = [
            (0, 3),
            (37, 3),
            (6, 4),
            (13, 5),
            (24, 16),
            (0, 16),
            (21, 9),
            (31, 6),
            (35, 6),
            (35, 7),
        ];
        let infix = |(number, (first, length)): (usize, (usize, usize))| {
            let digits = hex::encode(self.addresses[37 * number].0);
            let beyond = if length == 6 { "0" } else { &digits[32..] };
            format!("{digits}{beyond}")[first..first + length].parse().expect("the infix is hex")
        };
        let infixes = spans.into_iter().enumerate().map(infix).collect();
        self.case("infixes", Match { infixes, ..self.any.clone() }, None)
    }

    /// A case for every kind of condition, and one for a score among the addresses that meet some.
    fn conditions(&self) -> impl Iterator<Item = Case> + use<> {
        let infixes = vec!["7".parse().expect("the infix is hex")];
        let some = Match { below: Some(Address([0xc0; 20])), infixes, ..self.any.clone() };
        let scored = self.case("scored matches", some, Some(self.scoring(Score::Digits(0, 0))));
        self.ranges().into_iter().chain([self.infixes(), self.zero_counts(), scored])
    }
}

/// What a program must pass before its first job: that job's chain of hashes and kinds of goal.
pub fn for_job(own: &VanityJob) -> Vec<Case> {
    let Inputs { target, goal, .. } = &own.inputs;
    let is_alike = |it: &Vector| {
        it.target.images() == target.images()
            && HashChain::new(&it.target).defines() == own.chain.defines()
    };
    let vectors = vectors::singles().into_iter().filter(is_alike).rev().take(2);
    let mut cases: Vec<_> =
        vectors.map(|vector| from_vector(&vector, 37, goal.is_cased())).collect();
    cases.push(planted(target, 128, goal.is_cased()));
    let sample = LazyCell::new(|| KnownAddresses::new(target, goal.is_cased()));
    let conditions = goal.conditions();
    cases.extend(goal.scoring().map(|scoring| sample.scored(scoring.mode)));
    cases.extend((conditions.zero_bytes > 0).then(|| sample.zero_counts()));
    cases.extend(goal.ranges().into_iter().flat_map(|_| sample.ranges()));
    cases.extend((!conditions.infixes.is_empty()).then(|| sample.infixes()));
    // An address with no letter at all would give a job that another program serves.
    cases.retain(|case| case.job.build_key() == own.build_key());
    cases
}

fn keys(derivation: Derivation, plain_offsets: bool) -> Target {
    Target::Keys(KeyTarget { public_key: PublicKey::generator(), derivation, plain_offsets })
}

/// An account, a CREATE2 and a CREATE3 with a hashed caller, then the other common targets.
fn typical_targets() -> [Target; 5] {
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
    [
        keys(Derivation::Account, false),
        Target::Salts(create2),
        Target::Salts(create3),
        keys(Derivation::Account, true),
        keys(Derivation::Contract(0), false),
    ]
}

/// Each form of chain is a program to compile, so the quick test keeps to three of Ethereum's
/// and two of Bitcoin's.
pub fn for_selftest(full: bool) -> Vec<Case> {
    let [account, create2, create3, plain, contract] = typical_targets();
    let mut cases = vec![
        planted(&account, 256, false),
        planted(&create2, 256, false),
        planted(&create3, 256, true),
    ];
    let modes = "zeros letters mirror leading-doubles zero-bytes leading-zero-bytes leading:7 leading-range:3-9 range:2-c matching:d?a?b?1?c? uniswap-v4";
    let sample = KnownAddresses::new(&create2, false);
    cases.extend(modes.split(' ').map(|it| sample.scored(it.parse().expect("the mode exists"))));
    for (target, is_cased) in [(&account, false), (&create2, false), (&create3, true)] {
        cases.extend(KnownAddresses::new(target, is_cased).conditions());
    }

    for kind in [AddressType::P2pkh, AddressType::P2shP2wpkh] {
        for plain_offsets in [false, true].into_iter().filter(|&is_plain| full || !is_plain) {
            let target = keys(Derivation::Bitcoin(kind), plain_offsets);
            cases.push(planted(&target, 256, false));
            cases.extend(KnownAddresses::new(&target, false).ranges());
        }
    }

    let programs: Vec<_> = cases.iter().map(|case| case.job.build_key()).collect();
    let sweeps = vectors::sweeps();
    let vectors =
        vectors::singles().into_iter().chain(sweeps.iter().flat_map(|sweep| sweep.hits.clone()));
    // The leads run through every member of a subgroup.
    let vectors = vectors
        .zip((0..32).cycle())
        .map(|(it, lead)| from_vector(&it, lead, it.target.name() == "create3"));
    cases.extend(vectors.filter(|case| full || programs.contains(&case.job.build_key())));
    if full {
        cases.extend(sweeps.iter().map(from_sweep));
        cases.extend([planted(&plain, 256, true), planted(&contract, 256, false)]);
        for (target, is_cased) in [(&plain, true), (&contract, false)] {
            cases.extend(KnownAddresses::new(target, is_cased).conditions());
        }
        let safes = vectors::singles().into_iter().filter(|it| it.target.name() == "safe");
        let safes = BTreeMap::from_iter(safes.map(|it| (HashChain::new(&it.target).defines(), it)));
        for Vector { target, .. } in safes.values() {
            cases.push(planted(target, 256, false));
            cases.extend(KnownAddresses::new(target, false).conditions());
        }
        let nonces = [1, 127, 128, 65_536, 1 << 40, u64::MAX - 1];
        cases.extend(
            nonces.map(|nonce| planted(&keys(Derivation::Contract(nonce), false), 32, false)),
        );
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

/// A prefix of about six characters on each common target.
pub fn bench_jobs() -> Vec<Arc<dyn Job>> {
    let goal = Goal::from(Pattern::prefix("c0ffee").expect("the prefix is hex").in_any_case());
    let bench_job = |(target, goal)| {
        Arc::new(job(&target, goal, start_before_carry(&target, 0), LONGEST_SPAN)) as _
    };
    let prefixes = [(AddressType::P2pkh, "1Quern"), (AddressType::P2shP2wpkh, "3Quern")];
    let of_bitcoin = prefixes.map(|(kind, prefix)| {
        let words = Words::new(Notation::Bitcoin(kind), true, [prefix.into()]);
        let goal = words.and_then(Goal::try_from).expect("some address has the prefix");
        (keys(Derivation::Bitcoin(kind), false), goal)
    });
    let safe = vectors::singles().into_iter().map(|it| it.target).find(|it| it.name() == "safe");
    let of_ethereum =
        typical_targets().into_iter().chain(safe).map(|target| (target, goal.clone()));
    of_ethereum.chain(of_bitcoin).map(bench_job).collect()
}
