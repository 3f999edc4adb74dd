//! One step of each kernel's arithmetic, on the worst operands that docs/arithmetic.md allows, at
//! both ends of its range. A step must be right modulo q and keep the bound that the next relies on.

use num_bigint::BigInt;
use quern::config::Settings;
use quern::device::opencl::{Buffer, Program};
use quern::device::{DeviceKind, KernelFile, Source};
use quern::internals::Inventory;
use quern::internals::factor::Factor;
use quern::workloads::Workload;

use crate::common::has_opencl;

/// The operands of a step.
#[derive(Clone, Copy, Debug)]
struct Step {
    q: u128,
    x: i128,
    doubles: u32,
}

const FRAME: KernelFile = KernelFile {
    path: "test.cl",
    text: "__kernel void one_step(__global const ulong2 *in, __global ulong2 *out) {
             in += 3 * get_global_id(0), out += 2 * get_global_id(0);
             const Wide q = {in[0].x, in[0].x >> 32 | in[0].y << 32};
             try_step(modulus(q, negated_inverse(q.low)), in[1], STEP((uint)in[2].x), out);
           }",
};

/// Runs the steps through the variant's own sources on each OpenCL device that can.
fn run(
    name: &str,
    defines: &[(&str, u64)],
    adapter: &'static str,
    steps: &[Step],
) -> Vec<(Step, [i128; 2])> {
    let variant = Factor.variants().iter().find(|variant| variant.name == name).unwrap();
    let mut files: Vec<_> = variant
        .sources
        .iter()
        .copied()
        .take_while(|file| file.path != "factor/powmod.cl")
        .collect();
    files.extend([KernelFile { path: "adapter.cl", text: adapter }, FRAME]);
    let inputs: Vec<[i128; 3]> =
        steps.iter().map(|step| [step.q as i128, step.x, step.doubles.into()]).collect();
    let (settings, mut results) = (Settings::default(), Vec::new());
    for device in Inventory::take(&settings).devices {
        if device.info.kind == DeviceKind::Host || variant.obstacle(&device.info).is_some() {
            continue;
        }
        let context = device.context().unwrap();
        let source = Source::assemble(&device.info, &files, defines, None).unwrap();
        let program = Program::build(&context, &source, &settings).unwrap();
        let mut kernel = program.kernel("one_step").unwrap();
        let queue = program.queue().unwrap();
        let input = Buffer::from_slice(&context, &inputs).unwrap();
        let output = Buffer::<[i128; 2]>::new(&context, steps.len()).unwrap();
        queue.launch(&mut kernel, steps.len() / 32, 32, &[&input, &output]).unwrap();
        let download = queue.read(&output, steps.len()).unwrap();
        let outputs = download.wait(std::time::Duration::MAX).unwrap().unwrap();
        results.extend(steps.iter().copied().zip(outputs.iter().copied()));
    }
    results
}

/// A number at most `most`: the greatest, or one near it whose words are all ones, zeros or halves.
fn extreme(random: &mut fastrand::Rng, most: u128) -> u128 {
    let distance = most >> random.u32(1..100);
    let mut number = most - random.u128(..=distance);
    for (shift, width) in [(0, 30), (30, 30), (0, 32), (32, 32)] {
        let mask = ((1u128 << width) - 1) << shift;
        let pattern = [mask, 0, 1 << (shift + width - 1), mask >> 1 & mask];
        if let Some(pattern) =
            pattern.get(random.usize(..12)).filter(|&&pattern| number & !mask | pattern <= most)
        {
            number = number & !mask | pattern;
        }
    }
    number
}

/// Steps for moduli at both ends of the lowest and highest levels, with x near `bound(q)`.
fn worst_steps(name: &str, bound: impl Fn(u128) -> u128) -> Vec<Step> {
    let top = *Factor.variants().iter().find(|variant| variant.name == name).unwrap().levels.end();
    let mut random = fastrand::Rng::with_seed(1);
    let step = |_| {
        let level =
            [9, 31, 32, 33, 53, 54, 64, 65, top - 1, top, top, top, top][random.usize(..13)];
        let least = 1u128 << (level - 1);
        let offset = extreme(&mut random, least - 1);
        let q = (least + if random.u8(..4) == 0 { least - 1 - offset } else { offset }) | 1;
        Step { q, x: extreme(&mut random, bound(q)) as i128, doubles: random.u32(..2) }
    };
    (0..1 << 16).map(step).collect()
}

/// x' 2^radix = 2^doubles x^2 modulo q.
fn assert_congruent(step: Step, next: i128, radix: u32) {
    let difference = (BigInt::from(next) << radix) - (BigInt::from(step.x).pow(2) << step.doubles);
    assert_eq!(difference % step.q, BigInt::ZERO, "{step:?} gives {next}");
}

#[test]
fn the_hybrid_stays_within_its_error_bound() {
    const ADAPTER: &str = "
        INLINE void try_step(Modulus q, ulong2 x, Step step, __global ulong2 *out) {
          const int low = x.x;
          const long head = (x.x >> 32 | x.y << 32) + (low < 0);
          const Residue after = square((Residue){head * 0x1p32, low, low}, q, step);
          out[0] = (ulong2)(after.low, 0);
          out[1] = (ulong2)(as_ulong(after.rough), 0);
        }";
    // The bound on x in hundredths of q, and on the error in units of 2^25.
    for (name, wide, size, error) in [("hybrid79", 0, 110, 23), ("hybrid81", 1, 63, 53)] {
        if !has_opencl() {
            return;
        }
        let bound = |q: u128| q * size / 100;
        let mut random = fastrand::Rng::with_seed(2);
        let mut steps = worst_steps(name, bound);
        for step in &mut steps {
            step.x *= if random.bool() { 1 } else { -1 };
        }
        let mut worst = 0;
        for (step, [low, rough]) in run(name, &[("WIDE", wide)], ADAPTER, &steps) {
            let rough = f64::from_bits(rough as u64) as i128;
            let head = (rough + (1 << 31)) >> 32 << 32;
            let next = head + i128::from(low as i32);
            assert_congruent(step, next, 32);
            assert!(next.unsigned_abs() <= bound(step.q), "{step:?} gives {next}");
            worst = worst.max((rough - head).abs());
        }
        assert!(worst <= error << 25, "{name} is off by {worst}");
        assert!(3 * worst > error << 25, "the operands stress {name} too little: {worst}");
    }
}

const WORDS_ADAPTER: &str = "
    INLINE void try_step(Modulus q, ulong2 x, Step step, __global ulong2 *out) {
      const uint3 after = square((uint3)(LOW(x.x), HIGH(x.x), LOW(x.y)), q, step);
      out[0] = out[1] = (ulong2)(upsample(after.y, after.x), after.z);
    }";

#[test]
fn words_lose_no_carry() {
    let variants = [("words88", 2, 17, 2), ("words91", 2, 8, 0), ("words92", 1, 4, 0)];
    for (name, folds, size, owed) in variants.into_iter().filter(|_| has_opencl()) {
        let mut steps = worst_steps(name, |q| size * q);
        steps.iter_mut().step_by(2).for_each(|step| step.doubles += owed);
        for (step, [next, _]) in run(name, &[("FOLDS", folds as u64)], WORDS_ADAPTER, &steps) {
            assert_congruent(step, next, 96);
            let square = u128::try_from(BigInt::from(step.x).pow(2) >> 96).unwrap();
            let bound = (square + folds * step.q + (step.q >> 31)) << step.doubles;
            assert!(next as u128 <= bound, "{step:?}");
            assert!(square <= folds * step.q, "{name} claims too high a level: {step:?}");
        }
    }
}

#[test]
fn full_words_stay_below_the_modulus() {
    if has_opencl() {
        let steps = worst_steps("words96", |q| q - 1);
        for (step, [next, _]) in run("words96", &[], WORDS_ADAPTER, &steps) {
            assert_congruent(step, next, 96);
            assert!((next as u128) < step.q, "{step:?}");
        }
    }
}

#[test]
fn limbs_overflow_no_column() {
    const ADAPTER: &str = "
        INLINE void try_step(Modulus q, ulong2 x, Step step, __global ulong2 *out) {
          const ulong upper = x.x >> 60 | x.y << 4;
          const uint limbs[4] = {x.x & LIMB_MASK, x.x >> 30 & LIMB_MASK, upper & LIMB_MASK, upper >> 30};
          Residue before;
          for (int i = 0; i < LIMBS; i++) before.limb[i] = limbs[i];
          const Residue after = square(before, q, step);
          out[0] = (ulong2)(after.limb[0] + ((ulong)after.limb[1] << 30), 0);
          out[1] = (ulong2)(after.limb[2] + (LIMBS == 4 ? (ulong)after.limb[LIMBS - 1] << 30 : 0), 0);
        }";
    for (name, limbs) in [("limbs87", 3), ("limbs96", 4)].into_iter().filter(|_| has_opencl()) {
        for (step, [low, high]) in
            run(name, &[("LIMBS", limbs.into())], ADAPTER, &worst_steps(name, |q| 2 * q))
        {
            assert_congruent(step, low + (high << 60), 30 * limbs);
            assert!(((low + (high << 60)) as u128) < 2 * step.q, "{step:?}");
        }
    }
}
