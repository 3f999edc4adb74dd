//! `quern kernels`.

use std::ops::RangeInclusive;

use clap::{ArgMatches, Command};
use serde_json::{Value, json};

use super::kernel_table::{label, sizes};
use super::selection::{KernelOnDevice, KernelSelection};
use super::{SharedCommand, Workloads, table};
use crate::Result;
use crate::device::{Inventory, measure_fp64};
use crate::registry::{Needs, Tunable, Variant};
use crate::session::Session;
use crate::workloads::Workload;

pub(super) const COMMAND: SharedCommand = SharedCommand {
    command: |workloads| {
        Command::new("kernels")
            .about("List the kernels and their tunables, and say which each device would choose")
            .arg(KernelSelection::argument(workloads))
            .after_help("Examples:\n  quern kernels\n  quern kernels factor --family nvidia-gaming")
    },
    run,
};

fn run(matches: &ArgMatches, session: &Session, workloads: Workloads) -> Result<()> {
    let selection = KernelSelection::new(matches, &session.settings, workloads)?;
    let devices = match session.settings.device {
        Some(_) => session.devices()?.to_vec(),
        None => {
            let mut devices = Inventory::take(&session.settings).devices;
            measure_fp64(&mut devices, &session.settings);
            devices
        }
    };
    let mut sections = Vec::new();
    for &workload in &selection.workloads {
        let kernels: Vec<_> =
            devices.iter().map(|device| selection.kernels(device, workload)).collect();
        if session.settings.json {
            for variant in workload.variants() {
                session.console.result("", &object(workload, variant, &kernels.concat()))?;
            }
            continue;
        }
        sections.push(section(format!("{} kernels", workload.name()), variant_rows(workload)));
        sections.push(section(
            format!("{} tunables, for --set NAME=VALUE", workload.name()),
            tunable_rows(workload),
        ));
        for (device, kernels) in
            devices.iter().zip(&kernels).filter(|(_, kernels)| !kernels.is_empty())
        {
            let title = format!("{} on {device}, family {}", workload.name(), device.info.family);
            sections.push(section(title, kernels.iter().flat_map(choice_rows).collect()));
        }
    }
    session.console.raw_output(&sections.join("\n"))
}

fn section(title: String, rows: Vec<Vec<String>>) -> String {
    table::align(&rows).iter().fold(title + ":\n", |text, line| text + "  " + line + "\n")
}

fn levels(levels: &RangeInclusive<u32>) -> String {
    match (levels.start(), levels.end()) {
        (0, &u32::MAX) => "all work".into(),
        (least, greatest) if least == greatest => format!("level {least}"),
        (least, greatest) => format!("levels {least} to {greatest}"),
    }
}

fn needs(variant: &Variant) -> String {
    let Needs { fp64, local_memory, group } = variant.needs;
    let needs = [
        Some(if variant.is_host() { "built-in device" } else { "OpenCL" }.into()),
        fp64.then(|| "fp64".into()),
        (local_memory > 0).then(|| format!("{} KiB local", local_memory.div_ceil(1024))),
        (group > 0).then(|| format!("groups of {group}")),
    ];
    needs.into_iter().flatten().collect::<Vec<String>>().join(", ")
}

fn variant_rows(workload: &dyn Workload) -> Vec<Vec<String>> {
    let row = |variant: &Variant| {
        vec![variant.name.into(), levels(&variant.levels), needs(variant), variant.summary.into()]
    };
    workload.variants().iter().map(row).collect()
}

fn tunable_rows(workload: &dyn Workload) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for Tunable { name, values, summary, .. } in
        workload.variants().iter().flat_map(Variant::all_tunables)
    {
        let values: Vec<_> = values.iter().map(u64::to_string).collect();
        let row = vec![name.to_string(), values.join(" "), summary.to_string()];
        if !rows.contains(&row) {
            rows.push(row);
        }
    }
    rows
}

/// The levels at which the device would choose the kernel, and why it is or is not chosen.
fn levels_and_reason(kernel: &KernelOnDevice) -> (Vec<RangeInclusive<u32>>, String) {
    let (variant, device) = (kernel.choice.variant, &kernel.device.info);
    let won = kernel.registry().levels_won(variant, device);
    let reason = kernel.registry().reason(variant, device, !won.is_empty());
    (won, reason)
}

fn choice_rows(kernel: &KernelOnDevice) -> Vec<Vec<String>> {
    let (won, reason) = levels_and_reason(kernel);
    let name = kernel.name().to_owned();
    if won.is_empty() {
        return vec![vec![name, format!("not chosen: {reason}")]];
    }
    let won: Vec<_> = won.iter().map(levels).collect();
    vec![
        vec![name, format!("chosen for {}: {reason}", won.join(" and "))],
        vec![String::new(), kernel.choice.tuning.to_string()],
    ]
}

fn object(workload: &dyn Workload, variant: &Variant, kernels: &[KernelOnDevice]) -> Value {
    let ends = |levels: &RangeInclusive<u32>| json!([levels.start(), levels.end()]);
    let tunable =
        |it: &Tunable| json!({ "name": it.name, "values": it.values, "summary": it.summary });
    let on_device = |kernel: &KernelOnDevice| {
        let (won, reason) = levels_and_reason(kernel);
        json!({
            "device": label(kernel.device),
            "device_name": kernel.device.info.name,
            "chosen_for": won.iter().map(ends).collect::<Value>(),
            "reason": reason,
            "sizes": sizes(&kernel.choice.tuning),
        })
    };
    let Needs { fp64, local_memory, group } = variant.needs;
    json!({
        "workload": workload.name(),
        "kernel": variant.name,
        "summary": variant.summary,
        "levels": ends(&variant.levels),
        "needs": { "opencl": !variant.is_host(), "fp64": fp64, "local_memory": local_memory, "group": group },
        "tunables": variant.all_tunables().map(tunable).collect::<Value>(),
        "devices": kernels.iter().filter(|kernel| kernel.name() == variant.name).map(on_device).collect::<Value>(),
    })
}
