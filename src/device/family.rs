//! Tells a device's family from its vendor and features first, and its name second.

use super::info::{DeviceInfo, DeviceKind};
use crate::config::Family;

/// Compute capabilities with fp64 at half the fp32 rate: P100, V100, A100, H100 and B200.
const NVIDIA_FAST_FP64: [u32; 5] = [60, 70, 80, 90, 100];

/// The Instinct cards from the MI100 on.
const AMD_CDNA: &str =
    "gfx908 gfx90a gfx94 gfx95 arcturus aldebaran mi100 mi210 mi250 mi30 mi32 mi35";

pub(super) fn classify(info: &DeviceInfo) -> Family {
    let vendor = info.vendor.to_lowercase();
    if info.kind != DeviceKind::Gpu {
        Family::Generic
    } else if vendor.contains("nvidia") {
        match info.compute_capability {
            Some(level) if NVIDIA_FAST_FP64.contains(&level) => Family::NvidiaDatacentre,
            _ => Family::NvidiaGaming,
        }
    } else if vendor.contains("advanced micro devices") || vendor.starts_with("amd") {
        amd_design(&info.name.to_lowercase())
    } else if vendor.contains("intel") && !info.unified_memory {
        Family::Intel
    } else {
        Family::Generic
    }
}

fn amd_design(name: &str) -> Family {
    let has_any = |parts: &str| parts.split(' ').any(|part| name.contains(part));
    // Apple's driver gives no chip, but only a model: RX 5500 is RDNA, and RX 550 GCN.
    let model = |series: &str| {
        let digits = name.split_once(series)?.1.split(|it: char| !it.is_ascii_digit()).next()?;
        digits.parse::<u32>().ok()
    };
    let is_late_model =
        ["rx ", "radeon pro ", "radeon pro w"].iter().any(|series| model(series) >= Some(5000));
    if has_any(AMD_CDNA) {
        Family::AmdCdna
    } else if has_any("gfx1 navi") || is_late_model {
        Family::AmdRdna
    } else {
        Family::AmdGcn
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    use super::*;

    /// Family, vendor, name and features, as drivers give them. A number is a compute capability.
    const DEVICES: &str = "\
        nvidia-datacentre | NVIDIA Corporation | NVIDIA H100 80GB HBM3 | 90
        nvidia-datacentre | NVIDIA Corporation | NVIDIA A100-SXM4-40GB | 80
        nvidia-datacentre | NVIDIA Corporation | Tesla V100-SXM2-16GB | 70
        nvidia-datacentre | NVIDIA Corporation | NVIDIA TITAN V | 70
        nvidia-datacentre | NVIDIA Corporation | Tesla P100-PCIE-16GB | 60
        nvidia-datacentre | NVIDIA Corporation | NVIDIA B200 | 100
        nvidia-gaming | NVIDIA Corporation | NVIDIA GeForce RTX 4090 | 89
        nvidia-gaming | NVIDIA Corporation | NVIDIA GeForce RTX 5090 | 120
        nvidia-gaming | NVIDIA Corporation | GeForce GTX 1080 Ti | 61
        nvidia-gaming | NVIDIA Corporation | Tesla T4 | 75
        nvidia-gaming | NVIDIA Corporation | NVIDIA A10 | 86
        nvidia-gaming | NVIDIA Corporation | NVIDIA L40S | 89
        nvidia-gaming | NVIDIA | GeForce GT 750M |
        amd-cdna | Advanced Micro Devices, Inc. | gfx90a:sramecc+:xnack- |
        amd-cdna | Advanced Micro Devices, Inc. | gfx908:sramecc+:xnack- |
        amd-cdna | Advanced Micro Devices, Inc. | gfx942:sramecc+:xnack- | unified
        amd-rdna | Advanced Micro Devices, Inc. | gfx1010:xnack- |
        amd-rdna | Advanced Micro Devices, Inc. | gfx1100 |
        amd-rdna | Advanced Micro Devices, Inc. | gfx1201 |
        amd-rdna | AMD | AMD Radeon RX 6600 (radeonsi, navi23, LLVM 15.0.7, DRM 3.49, 6.1.0) |
        amd-rdna | AMD | AMD Radeon Pro 5500M Compute Engine |
        amd-rdna | AMD | AMD Radeon Pro W5700X Compute Engine |
        amd-rdna | AMD | AMD Radeon RX 5700 XT Compute Engine |
        amd-gcn | Advanced Micro Devices, Inc. | Ellesmere |
        amd-gcn | Advanced Micro Devices, Inc. | Tahiti |
        amd-gcn | Advanced Micro Devices, Inc. | gfx803 |
        amd-gcn | Advanced Micro Devices, Inc. | gfx906:sramecc+:xnack- |
        amd-gcn | AMD | AMD Radeon RX 580 Compute Engine |
        amd-gcn | AMD | AMD Radeon Pro 560X Compute Engine |
        amd-gcn | AMD | AMD Radeon Pro WX 9100 Compute Engine |
        amd-gcn | AMD | AMD Radeon HD - FirePro D700 Compute Engine |
        amd-gcn | Advanced Micro Devices, Inc. | Cayman |
        amd-gcn | Advanced Micro Devices, Inc. | gfx90c:xnack- | unified
        amd-rdna | Advanced Micro Devices, Inc. | gfx1035 | unified
        generic | Intel(R) Corporation | Intel(R) Iris(R) Xe Graphics | unified
        generic | Intel Inc. | Intel(R) UHD Graphics 630 | unified
        generic | ARM | Mali-G610 r0p0 | unified
        intel | Intel(R) Corporation | Intel(R) Arc(TM) A770 Graphics |
        generic | Apple | Apple M3 Pro | unified
        generic | Intel(R) Corporation | AMD EPYC 7763 64-Core Processor | processor unified
        generic | AuthenticAMD | pthread-haswell-AMD EPYC | processor unified
        generic | Intel(R) Corporation | Intel(R) FPGA Emulation Device | unified
        generic | Microsoft | Microsoft Basic Render Driver | unified
        generic | Oclgrind | Oclgrind Simulator |";

    #[test]
    fn real_devices_get_their_family_and_only_two_families_have_fast_fp64() {
        let mut unseen = Family::value_variants().to_vec();
        for line in DEVICES.lines() {
            let [family, vendor, name, features] =
                line.split('|').map(str::trim).collect::<Vec<_>>()[..]
            else {
                panic!("{line}");
            };
            let mut info = DeviceInfo {
                kind: DeviceKind::of_opencl(features.contains("processor"), name),
                vendor: vendor.into(),
                name: name.into(),
                compute_capability: features.parse().ok(),
                unified_memory: features.contains("unified"),
                extensions: vec!["cl_khr_fp64".into()],
                ..DeviceInfo::host()
            };
            info.set_family(classify(&info), false);
            assert_eq!(info.family.to_string(), family, "{name}");
            let is_emulated = name.contains("FPGA") || vendor == "Microsoft";
            assert!(!is_emulated || info.kind == DeviceKind::OpenClCpu, "{name}");
            assert_eq!(
                info.has_fast_fp64(),
                ["nvidia-datacentre", "amd-cdna"].contains(&family),
                "{name}"
            );
            unseen.retain(|&family| family != info.family);
        }
        assert_eq!(unseen, []);
    }
}
