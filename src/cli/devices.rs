//! `quern devices`.

use clap::Command;
use indicatif::HumanBytes;
use serde_json::json;

use super::SharedCommand;
use crate::Result;
use crate::device::{Device, DeviceKind, Inventory, measure_fp64};
use crate::session::Session;

pub(super) const COMMAND: SharedCommand = SharedCommand {
    command: |_| {
        Command::new("devices")
            .about("List the devices, with their numbers for --device")
            .after_help("Example:\n  quern devices")
    },
    run: |_, session, _| {
        let Inventory { mut devices, no_gpu } = Inventory::take(&session.settings);
        measure_fp64(&mut devices, &session.settings);
        no_gpu.iter().for_each(|why| log::warn!("there is no GPU, as {why}"));
        devices.iter().try_for_each(|device| show(device, session))
    },
};

fn show(device: &Device, session: &Session) -> Result<()> {
    let (info, number) = (&device.info, device.number.unwrap_or_default());
    let fp64 = match (info.has_fast_fp64(), info.has_fp64()) {
        (true, _) => "fast",
        (false, true) => "slow",
        (false, false) => "none",
    };
    let mut text = format!("{number}: {}\n   family {}", info.name, info.family);
    let mut object = json!({
        "number": number,
        "name": info.name,
        "family": info.family.to_string(),
        "opencl": info.kind != DeviceKind::Host,
        "compute_units": info.compute_units,
    });
    if info.kind == DeviceKind::Host {
        text += &format!(", {} threads", info.compute_units);
        return session.console.result(&text, &object);
    }
    text += &format!(
        ", {} compute units, fp64 {fp64}\n   {}, {}, driver {}\n   \
         memory {}, largest buffer {}, cache {}, local memory {}, groups up to {}\n   extensions: {}",
        info.compute_units,
        info.vendor,
        info.platform,
        info.driver,
        HumanBytes(info.memory),
        HumanBytes(info.largest_buffer),
        HumanBytes(info.cache),
        HumanBytes(info.local_memory),
        info.largest_group,
        info.extensions.join(" "),
    );
    let details = [
        ("vendor", json!(info.vendor)),
        ("platform", json!(info.platform)),
        ("driver", json!(info.driver)),
        ("fp64", json!(fp64)),
        ("memory", json!(info.memory)),
        ("largest_buffer", json!(info.largest_buffer)),
        ("cache", json!(info.cache)),
        ("local_memory", json!(info.local_memory)),
        ("largest_group", json!(info.largest_group)),
        ("extensions", json!(info.extensions)),
    ];
    details.into_iter().for_each(|(key, value)| object[key] = value);
    session.console.result(&text, &object)
}
