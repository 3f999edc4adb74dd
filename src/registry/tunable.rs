//! Sizes that change speed and never a result.

use crate::device::{DeviceInfo, DeviceKind};

/// A size that `--set` can fix and `quern tune` can measure.
#[derive(Clone, Debug)]
pub struct Tunable {
    /// Its name for `--set`.
    pub name: &'static str,
    /// What it sets, in a few words.
    pub summary: &'static str,
    /// The values that it can take, in rising order.
    pub values: &'static [u64],
    /// The value wanted on a device. The nearest of `values` that is not above it is used.
    pub default: fn(&DeviceInfo) -> u64,
    /// Whether it is lowered after the device has refused a group size or an allocation.
    pub steps_down: bool,
}

/// Queues on one device. A second fills the gap at the end of each launch of the first.
pub const STREAMS: Tunable = Tunable {
    name: "streams",
    summary: "queues of batches on the device",
    values: &[1, 2, 3, 4],
    default: |device| if device.kind == DeviceKind::Gpu { 2 } else { 1 },
    steps_down: false,
};

/// The device time of one batch. Four may be in flight, and a stop waits for none of them.
pub const BATCH_MS: Tunable = Tunable {
    name: "batch-ms",
    summary: "milliseconds of work in a batch",
    values: &[5, 10, 20, 40, 80],
    default: |_| 20,
    steps_down: false,
};

/// A batch that makes more reports than fit runs again, with more room or fewer candidates.
pub const REPORT_ROOM: Tunable = Tunable {
    name: "report-room",
    summary: "reports that a batch has room for at first",
    values: &[1, 1 << 16],
    default: |_| 1 << 16,
    steps_down: false,
};

/// Work items in a group, for variants that can take any of these.
pub const GROUP: Tunable = Tunable {
    name: "group",
    summary: "work items in a group",
    values: &[32, 64, 128, 256, 512],
    default: |device| device.largest_group.min(256),
    steps_down: true,
};

impl Tunable {
    /// The greatest of its values that is not above `limit`.
    pub(super) fn at_most(&self, limit: u64) -> Option<u64> {
        self.values.iter().copied().rfind(|&value| value <= limit)
    }
}
