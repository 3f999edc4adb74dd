//! The workload's rows of the kernel registry, and their sizes.

use crate::device::{DeviceInfo, DeviceKind, KernelFile, SUBGROUP_SIZE, Shuffles};
use crate::kernel_file;
use crate::registry::{GROUP, Needs, Tunable, Variant};

/// The name of the variant that needs shuffles.
pub const SLICED: &str = "keccak-sliced";

/// The registry tells work apart by its level. Here that says which hash a job needs.
pub const KECCAK_LEVEL: u32 = 0;
pub const HASH160_LEVEL: u32 = 1;

/// The files of every program, and then those that only some have.
macro_rules! sources {
    ($($own:literal),*) => {
        &[
            kernel_file!("vanity/parameters.h"),
            kernel_file!("vanity/lanes.h"),
            kernel_file!("vanity/keccak.h"),
            kernel_file!("vanity/ranges.h"),
            kernel_file!("vanity/goal.h"),
            kernel_file!("vanity/field.h"),
            kernel_file!("vanity/curve.h"),
            $(kernel_file!($own)),*
        ]
    };
}

const KECCAK_SOURCES: &[KernelFile] =
    sources!("vanity/ethereum.h", "vanity/points.cl", "vanity/salts.cl");
const HASH160_SOURCES: &[KernelFile] =
    sources!("vanity/hash160.h", "vanity/bitcoin.h", "vanity/points.cl");

/// The work items whose registers a compute unit holds, at about 128 each.
fn resident_items(device: &DeviceInfo) -> u64 {
    device.capabilities.unit.registers / 128
}

/// One group fills a compute unit if it may. That holds the compiler to 128 registers, and is 1%
/// faster on an H100 than four groups of 128.
pub const GROUP_SIZE: Tunable =
    Tunable { default: |device| device.largest_group.min(resident_items(device)), ..GROUP };

pub const ITEMS_PER_UNIT: Tunable = Tunable {
    name: "items-per-unit",
    summary: "work items in a launch for each multiprocessor",
    values: &[128, 256, 384, 512, 640, 768, 1024, 2048],
    default: |device| {
        if device.kind == DeviceKind::Gpu { resident_items(device).max(512) } else { 128 }
    },
    steps_down: true,
};

/// Longer loops let the rounds overlap, until they crowd the curve's code out of the instruction
/// cache: on an H100, 11 rounds cost accounts 14%.
pub const UNROLL: Tunable = Tunable {
    name: "unroll",
    summary: "Keccak rounds in one turn of the loop, for keys",
    values: &[1, 2, 3, 4, 5, 7, 11],
    default: |device| {
        if device.capabilities.unit.instruction_cache >= 128 << 10 { 3 } else { 1 }
    },
    steps_down: false,
};

/// Salts need no curve, which leaves room for more rounds: on an H100, 7 gain 2 to 3% over 3.
pub const SALT_UNROLL: Tunable = Tunable {
    name: "salt-unroll",
    summary: "Keccak rounds in one turn of the loop, for salts",
    default: |device| match device.capabilities.shuffles {
        Shuffles::Fast => 7,
        _ => (UNROLL.default)(device),
    },
    ..UNROLL
};

/// An inversion costs 270 products, and a row 11 products and its hashes.
pub const INVERSION_ROWS: Tunable = Tunable {
    name: "inversion-rows",
    summary: "pairs of curve points that share an inversion",
    values: &[1, 16, 32, 64, 128, 256],
    default: |_| 256,
    steps_down: true,
};

/// It takes more instructions, but fewer on the busiest units: faster on an H100. Only NVIDIA's
/// cards from Volta on get other code from it.
pub const MULTIPLIER_ADDS: Tunable = Tunable {
    name: "multiplier-adds",
    summary: "1: the multiplier does the additions of Bitcoin's hashes",
    values: &[0, 1],
    default: |_| 1,
    steps_down: false,
};

const KECCAK_TUNABLES: &[Tunable] =
    &[GROUP_SIZE, ITEMS_PER_UNIT, UNROLL, SALT_UNROLL, INVERSION_ROWS];

const KECCAK: Variant = Variant { levels: KECCAK_LEVEL..=KECCAK_LEVEL, ..Variant::BASIC };
const HASH160: Variant = Variant { levels: HASH160_LEVEL..=HASH160_LEVEL, ..Variant::BASIC };

/// The variants for one hash.
pub fn at_level(level: u32) -> &'static [Variant] {
    let mut by_level = VARIANTS.chunk_by(|a, b| a.levels == b.levels);
    by_level.find(|variants| variants[0].levels.contains(&level)).unwrap_or_default()
}

/// Those for one hash stand together.
pub static VARIANTS: &[Variant] = &[
    Variant {
        name: SLICED,
        summary: "Keccak bit-sliced across a warp",
        sources: KECCAK_SOURCES,
        needs: Needs { local_memory: 12 << 10, group: SUBGROUP_SIZE, ..Needs::NOTHING },
        tunables: KECCAK_TUNABLES,
        rank: |device| match device.capabilities.shuffles {
            Shuffles::Fast => Some(0),
            Shuffles::Slow => Some(2),
            Shuffles::Emulated => None,
        },
        ..KECCAK
    },
    Variant {
        name: "keccak-plain",
        summary: "one Keccak state in each work item",
        sources: KECCAK_SOURCES,
        tunables: KECCAK_TUNABLES,
        rank: |_| Some(1),
        ..KECCAK
    },
    Variant { name: "keccak-simd", summary: "several Keccak states in SIMD registers", ..KECCAK },
    Variant {
        name: "hash160-plain",
        summary: "Bitcoin's SHA-256 and RIPEMD-160, one of each in a work item",
        sources: HASH160_SOURCES,
        tunables: &[GROUP_SIZE, ITEMS_PER_UNIT, MULTIPLIER_ADDS, INVERSION_ROWS],
        ..HASH160
    },
    Variant {
        name: "hash160-simd",
        summary: "Bitcoin's SHA-256 and RIPEMD-160, one of each in a SIMD lane",
        ..HASH160
    },
];
