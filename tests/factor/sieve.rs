//! Where the device's sieve puts a prime's first multiple. One place off would strike a factor too
//! seldom for the audit to notice.

use quern::config::Settings;
use quern::device::opencl::{Buffer, Program};
use quern::device::{DeviceKind, KernelFile, Source};
use quern::internals::Inventory;
use quern::kernel_file;

use crate::common::has_opencl;

const FRAME: KernelFile = KernelFile {
    path: "test.cl",
    text: "__kernel void firsts(__global const Progression *progression, uint tile, __global const Root *roots,
                                __global const Stride *strides, __global uint2 *out) {
             const uint n = get_global_id(0);
             out[n] = (uint2)(roots[n].prime, first_in(tile, strides[n], locate(roots[n], progression)));
           }",
};

#[test]
fn phases_give_exact_first_multiples_in_every_tile() {
    const TILE: u64 = 1 << 16;
    let files = [kernel_file!("factor/arithmetic.h"), kernel_file!("factor/sieve.cl"), FRAME];
    let from = |least: u64| (least..).filter(|&n| primal::is_prime(n)).map(|n| n as u32).take(1024);
    let near: Vec<_> = from(13).chain(from((1 << 20) - 16_000)).collect();
    let far: Vec<_> = from((1 << 28) - 22_000).collect();
    let (settings, mut random) = (Settings::default(), fastrand::Rng::with_seed(3));
    let devices = Inventory::take(&settings).devices.into_iter().filter(|_| has_opencl());
    for device in devices.filter(|device| device.info.kind != DeviceKind::Host) {
        let (context, defines) = (device.context().unwrap(), [("TILE", TILE), ("GROUP", 32)]);
        let source = Source::assemble(&device.info, &files, &defines, None).unwrap();
        let program = Program::build(&context, &source, &settings).unwrap();
        let [mut find_roots, mut firsts] =
            ["find_roots", "firsts"].map(|name| program.kernel(name).unwrap());
        let queue = program.queue().unwrap();
        let cases = [(&near, 0u32), (&near, 1), (&near, 3999), (&far, 0)];
        // 131 is itself a sieve prime, and the other exponent is the greatest.
        for exponent in [131u64, 1_099_511_627_689].repeat(8) {
            for (primes, tile) in cases {
                let (count, step) = (primes.len() as u32, 2 * 4620 * exponent);
                let q = (1u128 << 96) - 1 - (random.u128(..1 << 96) >> random.u32(..96));
                let progression = Buffer::from_slice(&context, &[q, 0, 0]).unwrap();
                let table = Buffer::from_slice(&context, primes).unwrap();
                let [roots, strides, out] =
                    [(); 3].map(|()| Buffer::<[u32; 2]>::new(&context, primes.len()).unwrap());
                let groups = primes.len() / 32;
                queue
                    .launch(
                        &mut find_roots,
                        groups,
                        32,
                        &[&table, &count, &count, &step, &roots, &strides],
                    )
                    .unwrap();
                queue
                    .launch(&mut firsts, groups, 32, &[&progression, &tile, &roots, &strides, &out])
                    .unwrap();
                let download = queue.read(&out, primes.len()).unwrap();
                for &[prime, first] in
                    download.wait(std::time::Duration::MAX).unwrap().unwrap().iter()
                {
                    let index = u64::from(tile) * TILE + u64::from(first);
                    let candidate = q + u128::from(index) * u128::from(step);
                    assert!(
                        first < prime && candidate.is_multiple_of(prime.into()),
                        "{prime} in tile {tile} from {q}"
                    );
                }
            }
        }
    }
}
