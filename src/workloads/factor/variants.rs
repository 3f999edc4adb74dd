//! Trial factoring's rows of the kernel registry.

use super::arithmetic::ladder::Arithmetic;
use super::job::GREATEST_LEVEL;
use crate::device::{DeviceInfo, DeviceKind, KernelFile};
use crate::kernel_file;
use crate::registry::{GROUP, Needs, Tunable, Variant};

fn is_gpu(device: &DeviceInfo) -> bool {
    device.kind == DeviceKind::Gpu
}

/// Whether the cache holds a segment's bitmap with room to spare, which far primes need.
fn holds_a_segment(device: &DeviceInfo) -> bool {
    let segment_bytes = device.compute_units << 17;
    device.shared_cache() >= 2 * segment_bytes
}

/// The default size of a group, and the local memory that it needs beside its tile.
const USUAL_GROUP: u64 = 256;
const BYTES_BESIDE_TILE: u64 = 256;

/// The largest tile, at a bit for each candidate, of which a compute unit holds enough.
fn gpu_tile_bits(device: &DeviceInfo) -> u64 {
    let bytes = device.group_local_memory(USUAL_GROUP).saturating_sub(BYTES_BESIDE_TILE);
    (8 * bytes).max(1).ilog2().min(18).into()
}

/// As many tiles as a GPU's unit works on at once: `wanted`, or more if it needs more to be busy,
/// or fewer if it holds fewer. A tile that waited for another to end would run nearly alone.
fn default_tiles(device: &DeviceInfo, wanted: u64) -> u64 {
    if !is_gpu(device) {
        return 8;
    }
    let resident = device.resident_groups((1 << gpu_tile_bits(device)) / 8 + BYTES_BESIDE_TILE);
    wanted.max(device.capabilities.unit.busy_items / USUAL_GROUP).min(resident)
}

pub const TILE_BITS: Tunable = Tunable {
    name: "tile-bits",
    summary: "log2 of the candidates that a group sieves in local memory",
    values: &[14, 15, 16, 17, 18],
    default: |device| if is_gpu(device) { gpu_tile_bits(device) } else { 16 },
    steps_down: true,
};

pub const TILES: Tunable = Tunable {
    name: "tiles",
    summary: "tiles in a launch, for each compute unit",
    values: &[1, 2, 3, 4, 5, 6, 8],
    default: |device| default_tiles(device, 4),
    steps_down: true,
};

/// The hybrid tests so fast that far marks must never miss the cache.
const FEWER_TILES: Tunable = Tunable { default: |device| default_tiles(device, 3), ..TILES };

pub const NEAR_BITS: Tunable = Tunable {
    name: "near-bits",
    summary: "log2 of the greatest prime that is struck in local memory",
    values: &[13, 15, 17, 18, 19, 20],
    default: |device| if is_gpu(device) { 19 } else { 13 },
    steps_down: false,
};

pub const DEPTH_BITS: Tunable = Tunable {
    name: "depth-bits",
    summary: "log2 of the greatest sieve prime; short jobs use fewer",
    values: &[16, 18, 20, 22, 24, 25, 26, 27, 28],
    // The tables take 4 bytes a prime and 8 more for each stream: about one byte for each number.
    default: |device| match (is_gpu(device), holds_a_segment(device)) {
        (true, true) => (device.memory / 8).min(2 * device.largest_buffer).max(1).ilog2().into(),
        (true, false) => 22,
        (false, _) => 20,
    },
    steps_down: true,
};

/// Local memory that a ring's group needs beside its tile.
pub const KIB_BESIDE_RING: u64 = 3;

pub const RING_KIB: Tunable = Tunable {
    name: "ring-kib",
    summary: "KiB of a ring's cells that a group sieves in local memory",
    values: &[4, 8, 12, 17, 28, 33, 41, 44],
    // Five tiles of 41 KiB fit the largest units.
    default: |device| {
        (device.group_local_memory(USUAL_GROUP) >> 10).saturating_sub(KIB_BESIDE_RING).min(41)
    },
    steps_down: true,
};

pub const RING_DEPTH: Tunable = Tunable {
    name: "ring-depth",
    summary: "a ring's greatest sieve prime, in percent of the usual one",
    values: &[25, 50, 70, 100, 140, 200],
    default: |_| 100,
    steps_down: false,
};

const fn sources(arithmetic: KernelFile) -> [KernelFile; 7] {
    let (sieve, sweep) = (kernel_file!("factor/sieve.cl"), kernel_file!("factor/sweep.cl"));
    [
        kernel_file!("factor/arithmetic.h"),
        arithmetic,
        kernel_file!("factor/powmod.cl"),
        sieve,
        sweep,
        kernel_file!("factor/regions.cl"),
        kernel_file!("factor/lattice.cl"),
    ]
}

/// Every arithmetic is right for any odd modulus below its limit.
const LEAST_LEVEL: u32 = 1;

const ON_OPENCL: Variant = Variant {
    needs: Needs { fp64: false, local_memory: 4096, group: 32 },
    tunables: &[GROUP, TILE_BITS, TILES, NEAR_BITS, DEPTH_BITS, RING_KIB, RING_DEPTH],
    ..Variant::BASIC
};

/// Without a carry flag, limbs need fewer instructions than words.
fn words_rank(device: &DeviceInfo, with_carry_flag: u32, without: u32) -> Option<u32> {
    Some(if device.capabilities.carry_flag { with_carry_flag } else { without })
}

const HYBRID: Variant = Variant {
    sources: &sources(kernel_file!("factor/hybrid.cl")),
    needs: Needs { fp64: true, ..ON_OPENCL.needs },
    tunables: &[GROUP, TILE_BITS, FEWER_TILES, NEAR_BITS, DEPTH_BITS, RING_KIB, RING_DEPTH],
    ..ON_OPENCL
};

const WORDS: Variant = Variant { sources: &sources(kernel_file!("factor/words.cl")), ..ON_OPENCL };

pub const VARIANTS: &[Variant] = &[
    Variant {
        name: "hybrid79",
        summary: "fp64 quotient and one Montgomery word",
        levels: LEAST_LEVEL..=79,
        ..HYBRID
    },
    Variant {
        name: "hybrid81",
        summary: "fp64 quotient and one Montgomery word, with tighter bounds",
        levels: LEAST_LEVEL..=81,
        rank: |_| Some(1),
        ..HYBRID
    },
    Variant {
        name: "words88",
        summary: "Montgomery on three words, two of them folded, in paired steps",
        levels: LEAST_LEVEL..=88,
        rank: |device| words_rank(device, 2, 7),
        ..WORDS
    },
    Variant {
        name: "words91",
        summary: "Montgomery on three words, two of them folded",
        levels: LEAST_LEVEL..=91,
        rank: |device| words_rank(device, 3, 8),
        ..WORDS
    },
    Variant {
        name: "words92",
        summary: "Montgomery on three words, one of them folded",
        levels: LEAST_LEVEL..=92,
        rank: |device| words_rank(device, 4, 9),
        ..WORDS
    },
    Variant {
        name: "words96",
        summary: "Montgomery on three words, fully reduced",
        levels: LEAST_LEVEL..=GREATEST_LEVEL,
        sources: &sources(kernel_file!("factor/full.cl")),
        rank: |device| words_rank(device, 5, 11),
        ..ON_OPENCL
    },
    Variant {
        name: "limbs87",
        summary: "Montgomery on three 30-bit limbs",
        levels: LEAST_LEVEL..=87,
        sources: &sources(kernel_file!("factor/limbs.cl")),
        rank: |_| Some(6),
        ..ON_OPENCL
    },
    Variant {
        name: "limbs96",
        summary: "Montgomery on four 30-bit limbs",
        levels: LEAST_LEVEL..=GREATEST_LEVEL,
        sources: &sources(kernel_file!("factor/limbs.cl")),
        rank: |_| Some(10),
        ..ON_OPENCL
    },
    Variant {
        name: "cpu87",
        summary: "Montgomery on three 30-bit limbs, in SIMD",
        levels: LEAST_LEVEL..=87,
        ..Variant::BASIC
    },
    Variant {
        name: "cpu96",
        summary: "Montgomery on four 30-bit limbs, in SIMD",
        levels: LEAST_LEVEL..=GREATEST_LEVEL,
        rank: |_| Some(1),
        ..Variant::BASIC
    },
];

/// How one of [`VARIANTS`] computes.
pub fn arithmetic(variant: &Variant) -> Arithmetic {
    match variant.name {
        "hybrid79" => Arithmetic::Hybrid { is_wide: false },
        "hybrid81" => Arithmetic::Hybrid { is_wide: true },
        "words88" => Arithmetic::Words { folds: 2, is_paired: true },
        "words91" => Arithmetic::Words { folds: 2, is_paired: false },
        "words92" => Arithmetic::Words { folds: 1, is_paired: false },
        "words96" => Arithmetic::FullWords,
        "limbs87" | "cpu87" => Arithmetic::Limbs { count: 3 },
        "limbs96" | "cpu96" => Arithmetic::Limbs { count: 4 },
        other => unreachable!("{other} is no factoring variant"),
    }
}
