//! The workload's rows of the kernel registry, and their sizes.

use crate::device::{DeviceInfo, DeviceKind, KernelFile, SUBGROUP_SIZE, Shuffles};
use crate::kernel_file;
use crate::registry::{GROUP, Needs, Tunable, Variant};

/// The name of the variant that needs shuffles.
pub const SLICED: &str = "keccak-sliced";

const SOURCES: &[KernelFile] = &[
    kernel_file!("vanity/parameters.h"),
    kernel_file!("vanity/lanes.h"),
    kernel_file!("vanity/keccak.h"),
    kernel_file!("vanity/ranges.h"),
    kernel_file!("vanity/goal.h"),
    kernel_file!("vanity/field.h"),
    kernel_file!("vanity/points.cl"),
    kernel_file!("vanity/salts.cl"),
];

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
    summary: "Keccak rounds in one turn of the loop",
    values: &[1, 2, 3, 4, 5, 7, 11],
    default: |device| {
        if device.capabilities.unit.instruction_cache >= 128 << 10 { 3 } else { 1 }
    },
    steps_down: false,
};

/// An inversion costs 270 products, and a row 11 products and its hashes.
pub const INVERSION_ROWS: Tunable = Tunable {
    name: "inversion-rows",
    summary: "pairs of curve points that share an inversion",
    values: &[1, 16, 32, 64, 128, 256],
    default: |_| 256,
    steps_down: true,
};

const TUNABLES: &[Tunable] = &[GROUP_SIZE, ITEMS_PER_UNIT, UNROLL, INVERSION_ROWS];

pub static VARIANTS: &[Variant] = &[
    Variant {
        name: SLICED,
        summary: "Keccak bit-sliced across a warp",
        sources: SOURCES,
        needs: Needs { local_memory: 12 << 10, group: SUBGROUP_SIZE, ..Needs::NOTHING },
        tunables: TUNABLES,
        rank: |device| match device.capabilities.shuffles {
            Shuffles::Fast => Some(0),
            Shuffles::Slow => Some(2),
            Shuffles::Emulated => None,
        },
        ..Variant::BASIC
    },
    Variant {
        name: "keccak-plain",
        summary: "one Keccak state in each work item",
        sources: SOURCES,
        tunables: TUNABLES,
        rank: |_| Some(1),
        ..Variant::BASIC
    },
    Variant {
        name: "keccak-simd",
        summary: "several Keccak states in SIMD registers",
        ..Variant::BASIC
    },
];
