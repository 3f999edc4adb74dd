//! Leaves out a card's second listing, where two drivers offer it: Clover beside rusticl, NVIDIA's
//! platform twice, or Windows' OpenCLOn12 beside the maker's own driver.

use super::info::{DeviceInfo, DeviceKind};

/// Platforms that stand in where the maker's own driver is missing, the better first.
const FALLBACK_PLATFORMS: [&str; 3] = ["rusticl", "Clover", "OpenCLOn12"];

/// The devices without those that a better or an earlier platform offers too.
pub fn without_duplicates<T>(devices: Vec<(T, DeviceInfo)>) -> Vec<(T, DeviceInfo)> {
    let mut order: Vec<_> = (0..devices.len()).collect();
    order.sort_by_key(|&at| preference(&devices[at].1));
    let info = |at: usize| &devices[at].1;
    // Each kept device accounts for at most one device of any other platform.
    let (mut kept, mut matched) = (Vec::new(), Vec::new());
    for at in order {
        let (device, platform) = (info(at), info(at).platform_number);
        let is_duplicate = |&&other: &&usize| {
            info(other).platform_number != platform
                && !matched.contains(&(other, platform))
                && is_same_card(info(other), device)
        };
        match kept.iter().find(is_duplicate) {
            None => kept.push(at),
            Some(&original) => {
                matched.push((original, platform));
                let (name, better) = (&device.name, &info(original).platform);
                log::debug!(
                    "passing over {name} on {}, as {better} offers it too",
                    device.platform
                );
            }
        }
    }
    let numbered = devices.into_iter().enumerate();
    numbered.filter(|(at, _)| kept.contains(at)).map(|(_, device)| device).collect()
}

/// Lowest for a maker's own driver.
fn preference(info: &DeviceInfo) -> Option<usize> {
    FALLBACK_PLATFORMS.iter().position(|name| info.platform == *name)
}

/// Whether two platforms' devices are one GPU, by the surest sign that both give.
fn is_same_card(better: &DeviceInfo, other: &DeviceInfo) -> bool {
    if better.kind != DeviceKind::Gpu || other.kind != DeviceKind::Gpu {
        return false;
    }
    let is_same_platform = better.platform == other.platform;
    match (better.pci_address, other.pci_address) {
        // One driver's parts of a card, such as NVIDIA's MIG instances, share its address.
        _ if is_same_platform => better.identity == other.identity,
        (Some(first), Some(second)) => first == second,
        // Drivers name a card differently, and a fallback may give no address. Then a card of the
        // same maker is taken for the same card.
        _ => {
            better.identity == other.identity
                || preference(other).is_some() && is_same_maker(better, other)
        }
    }
}

/// OpenCLOn12 gives Microsoft as the vendor, and the maker in the name.
fn is_same_maker(first: &DeviceInfo, second: &DeviceInfo) -> bool {
    let maker = |info: &DeviceInfo| {
        let words = format!("{} {}", info.vendor, info.name).to_lowercase();
        let words = words.replace("advanced micro devices", "amd").replace("radeon", "amd");
        ["nvidia", "amd", "intel", "qualcomm"].into_iter().find(|maker| words.contains(maker))
    };
    maker(first).is_some() && maker(first) == maker(second)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Platform number, platform, vendor, name, identity and PCI bus; a `+` marks those to keep.
    const MACHINES: [&str; 7] = [
        "+ | 0 | NVIDIA CUDA | NVIDIA | RTX 4090 | a | 1
         + | 0 | NVIDIA CUDA | NVIDIA | RTX 4090 | b | 2
         - | 1 | NVIDIA CUDA | NVIDIA | RTX 4090 | a | 1
         - | 1 | NVIDIA CUDA | NVIDIA | RTX 4090 | b | 2",
        "+ | 0 | NVIDIA CUDA | NVIDIA | H100 MIG 3g.40gb | a | 1
         + | 0 | NVIDIA CUDA | NVIDIA | H100 MIG 3g.40gb | b | 1",
        "- | 0 | Clover | AMD | AMD Radeon RX 580 (polaris10) | Clover 0 |
         + | 1 | rusticl | AMD | AMD Radeon RX 580 (radeonsi, polaris10) | a | 3",
        "- | 0 | rusticl | AMD | AMD Radeon RX 7900 XTX (radeonsi, navi31) | a | 3
         + | 0 | rusticl | AMD | AMD Radeon RX 580 (radeonsi, polaris10) | b | 4
         + | 1 | AMD Accelerated Parallel Processing | Advanced Micro Devices, Inc. | gfx1100 | c | 3",
        "+ | 0 | NVIDIA CUDA | NVIDIA Corporation | NVIDIA GeForce RTX 3060 | a | 1
         + | 1 | OpenCLOn12 | Microsoft | Intel(R) UHD Graphics 770 | OpenCLOn12 0 |
         - | 1 | OpenCLOn12 | Microsoft | NVIDIA GeForce RTX 3060 | OpenCLOn12 1 |",
        "- | 0 | OpenCLOn12 | Microsoft | Radeon RX 580 Series | OpenCLOn12 0 |
         + | 0 | OpenCLOn12 | Microsoft | Radeon RX 580 Series | OpenCLOn12 1 |
         + | 1 | AMD Accelerated Parallel Processing | Advanced Micro Devices, Inc. | Ellesmere | a | 1",
        "+ | 0 | Intel(R) OpenCL Graphics | Intel(R) Corporation | Arc A770 | a |
         + | 1 | Intel(R) OpenCL HD Graphics | Intel(R) Corporation | UHD Graphics 630 | b |",
    ];

    #[test]
    fn each_card_is_listed_once_under_its_best_driver() {
        for machine in MACHINES {
            let device = |line: &'static str| {
                let fields: Vec<_> = line.split('|').map(str::trim).collect();
                let info = DeviceInfo {
                    kind: DeviceKind::Gpu,
                    platform_number: fields[1].parse().unwrap(),
                    platform: fields[2].into(),
                    vendor: fields[3].into(),
                    name: fields[4].into(),
                    identity: fields[5].into(),
                    pci_address: fields[6].parse().ok().map(|bus| (bus, 0)),
                    ..DeviceInfo::host()
                };
                (line.trim(), info)
            };
            let kept = without_duplicates(machine.lines().map(device).collect());
            let wanted = machine.lines().map(str::trim).filter(|line| line.starts_with('+'));
            assert!(kept.iter().map(|(line, _)| *line).eq(wanted), "{machine}");
        }
    }
}
