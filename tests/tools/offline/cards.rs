//! The cards that kernels are compiled for, as their drivers describe them.

use quern::device::{DeviceInfo, DeviceKind};
use quern::internals::Family;

use super::compilers::Compiler;

pub struct Card {
    /// What its compiler calls it.
    pub name: &'static str,
    pub compiler: Compiler,
    pub family: Family,
    pub budget: Budget,
}

/// What a card's programs must keep to. Waves are counted for each SIMD.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The most vector instructions in a round of `keccak-plain`.
    pub keccak_round: u64,
    pub keccak_waves: u64,
    /// The least waves of the default factoring kernels. If set, they must not spill either.
    pub factoring_waves: u64,
}

const fn card(name: &'static str, compiler: Compiler, family: Family, budget: [u64; 3]) -> Card {
    let [keccak_round, keccak_waves, factoring_waves] = budget;
    let budget = Budget { keccak_round, keccak_waves, factoring_waves };
    Card { name, compiler, family, budget }
}

/// Radeon VII, RX 7900, MI300, Arc A770, Arc B580, RTX 2080 and RTX 4090.
pub const CARDS: [Card; 7] = [
    card("gfx906", Compiler::Amd, Family::AmdGcn, [310, 2, 3]),
    card("gfx1100", Compiler::Amd, Family::AmdRdna, [240, 8, 12]),
    card("gfx942", Compiler::Amd, Family::AmdCdna, [310, 2, 3]),
    card("acm-g10", Compiler::Intel, Family::Intel, [305, 4, 0]),
    card("bmg-g21", Compiler::Intel, Family::Intel, [305, 4, 0]),
    card("sm_75", Compiler::Nvidia, Family::NvidiaGaming, [200, 4, 4]),
    card("sm_89", Compiler::Nvidia, Family::NvidiaGaming, [200, 4, 4]),
];

impl Card {
    /// Makes a device's description this card's, in all that bears on a program's source.
    pub fn describe(&self, info: &mut DeviceInfo) {
        info.kind = DeviceKind::Gpu;
        info.compute_capability = self.name.strip_prefix("sm_").map(|it| it.parse().unwrap());
        info.set_family(self.family, false);
        (info.local_memory, info.largest_group) = match self.compiler {
            Compiler::Amd => (64 << 10, 256),
            Compiler::Intel => (64 << 10, 1024),
            Compiler::Nvidia => (48 << 10, 1024),
        };
        if self.name == "acm-g10" {
            info.extensions.retain(|extension| extension != "cl_khr_fp64");
        }
    }
}
