//! The sizes with which one variant runs.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use super::tunable::Tunable;
use super::variant::Variant;
use crate::device::DeviceInfo;

/// A value for each of a variant's tunables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tuning(BTreeMap<&'static str, u64>);

impl Tuning {
    /// The variant's defaults on a device.
    pub fn defaults(variant: &Variant, device: &DeviceInfo) -> Self {
        let default = |t: &Tunable| t.at_most((t.default)(device)).unwrap_or(t.values[0]);
        Self(variant.all_tunables().map(|t| (t.name, default(t))).collect())
    }

    /// A tunable's value.
    ///
    /// # Panics
    /// If the variant does not list the tunable.
    pub fn get(&self, tunable: &Tunable) -> u64 {
        self.0[tunable.name]
    }

    /// Every name with its value.
    pub fn values(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.0.iter().map(|(&name, &value)| (name, value))
    }

    /// Changes a value. A name that the variant lacks is another variant's, and changes nothing.
    pub fn set(&mut self, name: &str, value: u64) {
        if let Some(own) = self.0.get_mut(name) {
            *own = value;
        }
    }

    /// Lowers each size that steps down by one step. False if all are at their least.
    pub fn step_down(&mut self, variant: &Variant) -> bool {
        let before = self.clone();
        for tunable in variant.all_tunables().filter(|tunable| tunable.steps_down) {
            if let Some(lower) = tunable.at_most(self.get(tunable).saturating_sub(1)) {
                self.set(tunable.name, lower);
            }
        }
        *self != before
    }
}

impl Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.pad(&pairs.join(" "))
    }
}
