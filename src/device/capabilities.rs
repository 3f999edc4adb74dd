//! What a device does well, in the terms that workloads choose kernels and sizes by.
//!
//! Drivers report little of this, so most comes from the makers' documents, by family.

use crate::config::Family;

/// The work items that shuffle words among themselves in `vendor.h`: one of NVIDIA's warps.
pub const SUBGROUP_SIZE: u64 = 32;

/// How work items of a subgroup read each other's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffles {
    /// Through local memory and barriers, with one subgroup to a group. It is only fit for tests.
    Emulated,
    /// By an instruction, which is too slow to take the place of a rotation, or is not measured.
    Slow,
    /// By an instruction that runs beside the logic units at half their rate.
    Fast,
}

/// Which forms of `vendor.h`'s primitives are compiled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstructionSet {
    /// NVIDIA's PTX, for this compute capability times ten.
    Ptx(u32),
    /// Whatever the compiler's own macros say that it has.
    Detected,
    /// Plain OpenCL C, as `--portable` asks.
    Portable,
}

/// What one compute unit holds, for all the groups that run on it at once. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ComputeUnit {
    /// Local memory, or `None` if it is only known to hold as much as one group may have.
    pub local_memory: Option<u64>,
    /// How many work items keep it busy while some of them wait for memory.
    pub busy_items: u64,
    /// Registers of 32 bits.
    pub registers: u64,
    /// The instruction cache.
    pub instruction_cache: u64,
    /// Its share of the cache that all units use, where the driver reports only its own.
    pub shared_cache: u64,
}

/// What a device does well.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// The forms that `vendor.h` takes. Workloads ask for the fields below instead.
    pub instruction_set: InstructionSet,
    /// What a shuffle costs.
    pub shuffles: Shuffles,
    /// Whether `vendor.h`'s long additions and products use a carry flag.
    pub carry_flag: bool,
    /// Whether fp64 runs at about the rate of 32-bit multiplication. On gaming cards it is 4 to 32
    /// times slower.
    pub fast_fp64: bool,
    /// What a compute unit holds.
    pub unit: ComputeUnit,
}

impl Capabilities {
    /// The capabilities of a family. `compute_capability` is known on NVIDIA's own driver.
    pub fn of(family: Family, compute_capability: Option<u32>, portable: bool) -> Self {
        let instruction_set = match (portable, compute_capability) {
            (true, _) => InstructionSet::Portable,
            (false, Some(level)) => InstructionSet::Ptx(level),
            (false, None) => InstructionSet::Detected,
        };
        Self {
            instruction_set,
            shuffles: match instruction_set {
                InstructionSet::Ptx(80..) => Shuffles::Fast,
                InstructionSet::Ptx(_) => Shuffles::Slow,
                _ => Shuffles::Emulated,
            },
            carry_flag: matches!(instruction_set, InstructionSet::Ptx(_)),
            fast_fp64: matches!(family, Family::NvidiaDatacentre | Family::AmdCdna),
            unit: ComputeUnit::of(family, compute_capability),
        }
    }
}

impl ComputeUnit {
    /// The least that any GPU of the last decade has.
    const SMALLEST: Self = Self {
        local_memory: None,
        busy_items: 768,
        registers: 16 << 10,
        instruction_cache: 32 << 10,
        shared_cache: 0,
    };

    fn of(family: Family, compute_capability: Option<u32>) -> Self {
        let unit = |local_kib: u64, busy_items, kilo_registers: u64| Self {
            local_memory: Some(local_kib << 10),
            busy_items,
            registers: kilo_registers << 10,
            ..Self::SMALLEST
        };
        match family {
            Family::NvidiaDatacentre | Family::NvidiaGaming => {
                let level = compute_capability.unwrap_or_default();
                let local_kib = match level {
                    90..110 => 228,
                    80 | 87 => 164,
                    86.. => 100,
                    52 | 61 | 70 | 72 => 96,
                    50.. => 64,
                    _ => 48,
                };
                // The A100, and all from Ada on, have at least this much L2 cache for each unit.
                let shared_cache = if level == 80 || level >= 89 { 256 << 10 } else { 0 };
                Self { instruction_cache: 128 << 10, shared_cache, ..unit(local_kib, 768, 64) }
            }
            // Three waves of 64 on each of four SIMDs.
            Family::AmdGcn | Family::AmdCdna => unit(64, 768, 64),
            // A unit is a work-group processor, as the driver counts: twelve waves of 32 on each of four SIMDs.
            Family::AmdRdna => unit(128, 1536, 128),
            // An Xe core, with three quarters of its threads of 16 lanes in use.
            Family::Intel => unit(128, 1536, 128),
            Family::Generic => Self::SMALLEST,
        }
    }
}
