//! Picks variants for a device: those that fit, then saved measurements, then their rank.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::saved::{Measured, TuningFile};
use super::tuning::Tuning;
use super::variant::Variant;
use crate::config::{Settings, TunableValue};
use crate::device::DeviceInfo;
use crate::{Error, Result};

/// A variant with its sizes.
#[derive(Clone, Debug)]
pub struct Choice {
    /// The variant.
    pub variant: &'static Variant,
    /// Its tunables' values.
    pub tuning: Tuning,
}

impl Choice {
    /// Changes a size, if the variant has such a tunable and it takes this value.
    pub fn offer(&mut self, name: &str, value: u64) {
        let mut tunables = self.variant.all_tunables();
        if tunables.any(|tunable| tunable.name == name && tunable.values.contains(&value)) {
            self.tuning.set(name, value);
        }
    }
}

/// One workload's variants, under the user's settings.
#[derive(Clone, Copy)]
pub struct Registry<'a> {
    /// The variants.
    pub variants: &'static [Variant],
    /// The settings that narrow and tune them.
    pub settings: &'a Settings,
}

impl Registry<'_> {
    /// Refuses a `--kernel` or `--set` that names nothing in the table.
    pub fn check_names(&self) -> Result<()> {
        if let (Some(name), None) = (&self.settings.kernel, self.named()) {
            let names: Vec<_> = self.variants.iter().map(|variant| variant.name).collect();
            let names = names.join(", ");
            return Err(Error::bad_input(format_args!(
                "this work has no kernel {name}; its kernels are {names}"
            ))
            .about("kernel"));
        }
        let checked = self.settings.set.iter().try_for_each(|setting| self.check_tunable(setting));
        checked.map_err(|refusal| refusal.about("set"))
    }

    /// Refuses the same, and a `--kernel` that is not right for the level.
    pub fn check_settings(&self, level: u32) -> Result<()> {
        self.check_names()?;
        match self.named().and_then(|variant| Some((variant.name, self.misfit(variant, level)?))) {
            Some((name, why)) => {
                Err(Error::bad_input(format_args!("--kernel {name} does not fit: {why}"))
                    .about("kernel"))
            }
            None => Ok(()),
        }
    }

    /// The variant that `--kernel` names.
    fn named(&self) -> Option<&'static Variant> {
        self.variants.iter().find(|variant| Some(variant.name) == self.settings.kernel.as_deref())
    }

    /// Refuses a `--set` that no variant takes.
    pub fn check_tunable(&self, TunableValue { name, value }: &TunableValue) -> Result<()> {
        let named =
            |variant: &&Variant| self.settings.kernel.as_ref().is_none_or(|k| k == variant.name);
        let tunables = self.variants.iter().filter(named).flat_map(Variant::all_tunables);
        let matching: Vec<_> = tunables.filter(|tunable| tunable.name == name).collect();
        match matching.first() {
            None => Err(Error::bad_input(format_args!(
                "this work has no tunable {name}; `quern kernels` lists them"
            ))),
            Some(first) if !matching.iter().any(|tunable| tunable.values.contains(value)) => {
                let values = first.values;
                Err(Error::bad_input(format_args!("--set {name} takes one of {values:?}")))
            }
            Some(_) => Ok(()),
        }
    }

    /// Why the level or the settings rule a variant out on every device, if they do.
    pub fn misfit(&self, variant: &Variant, level: u32) -> Option<String> {
        let (least, greatest) = (variant.levels.start(), variant.levels.end());
        if !variant.levels.contains(&level) {
            Some(format!("it is right from level {least} to {greatest}, and this is {level}"))
        } else if variant.needs.fp64 && self.settings.no_fp64 {
            Some("it uses fp64, and --no-fp64 is set".into())
        } else {
            None
        }
    }

    /// A variant's rank for a level on a device, or why it is not chosen there.
    pub fn rank(&self, variant: &Variant, device: &DeviceInfo, level: u32) -> Result<u32, String> {
        if let Some(why) = variant.obstacle(device).or_else(|| self.misfit(variant, level)) {
            return Err(why);
        }
        match &self.settings.kernel {
            Some(name) if name == variant.name => Ok(0),
            Some(name) => Err(format!("--kernel asks for {name}")),
            // It comes last, and only its measured speed can move it up.
            None if variant.needs.fp64 && !device.has_fast_fp64() => self
                .measured(variant, device)
                .map(|_| u32::MAX)
                .ok_or_else(|| "fp64 is slow on this device".into()),
            None => (variant.rank)(device).ok_or_else(|| "it does not suit this device".into()),
        }
    }

    fn saved(&self, variant: &Variant, device: &DeviceInfo) -> Result<Option<Measured>> {
        TuningFile::of(variant, device, self.settings).map_or(Ok(None), |file| file.load())
    }

    /// What `quern tune` has saved, if that still counts.
    fn measured(&self, variant: &Variant, device: &DeviceInfo) -> Option<Measured> {
        self.saved(variant, device).ok().flatten()
    }

    /// The choice with the sizes that `--set` fixes.
    pub fn with_user_sizes(&self, mut choice: Choice) -> Choice {
        self.settings.set.iter().for_each(|fixed| choice.offer(&fixed.name, fixed.value));
        choice
    }

    /// The variant with its saved sizes or else its defaults, then those that the user fixed.
    pub fn tuned(&self, variant: &'static Variant, device: &DeviceInfo) -> Choice {
        self.sized(variant, device, self.measured(variant, device))
    }

    fn sized(
        &self,
        variant: &'static Variant,
        device: &DeviceInfo,
        saved: Option<Measured>,
    ) -> Choice {
        let tuning = saved.map_or_else(|| Tuning::defaults(variant, device), |saved| saved.tuning);
        self.with_user_sizes(Choice { variant, tuning })
    }

    /// Every variant that may do a level on a device, the best first. They are sorted by rank,
    /// and then the tuned ones by speed within the places that they hold. So tuning only one never
    /// puts it ahead of a better one.
    pub fn choices(&self, device: &DeviceInfo, level: u32) -> Vec<Choice> {
        let rank = |variant| Some((self.rank(variant, device, level).ok()?, variant));
        let mut ranked: Vec<_> = self.variants.iter().filter_map(rank).collect();
        ranked.sort_by_key(|&(rank, _)| rank);
        let mut order: Vec<_> = ranked
            .into_iter()
            .map(|(_, variant)| (variant, self.measured(variant, device)))
            .collect();
        let rate = |(_, saved): &(_, Option<Measured>)| saved.as_ref().map(|saved| saved.rate);
        let mut by_speed: Vec<_> =
            order.iter().filter_map(|entry| Some((rate(entry)?, entry.clone()))).collect();
        by_speed.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (place, (_, entry)) in
            order.iter_mut().filter(|(_, saved)| saved.is_some()).zip(by_speed)
        {
            *place = entry;
        }
        order.into_iter().map(|(variant, saved)| self.sized(variant, device, saved)).collect()
    }

    /// The levels at which a variant is a device's first choice.
    pub fn levels_won(&self, variant: &Variant, device: &DeviceInfo) -> Vec<RangeInclusive<u32>> {
        let edges = self
            .variants
            .iter()
            .flat_map(|it| [u64::from(*it.levels.start()), u64::from(*it.levels.end()) + 1]);
        let edges: Vec<_> = edges.collect::<BTreeSet<_>>().into_iter().collect();
        let wins = |level: u64| {
            self.choices(device, level as u32)
                .first()
                .is_some_and(|first| first.variant.name == variant.name)
        };
        let won: rangemap::RangeSet<_> =
            edges.windows(2).filter(|ends| wins(ends[0])).map(|ends| ends[0]..ends[1]).collect();
        won.into_iter().map(|levels| levels.start as u32..=(levels.end - 1) as u32).collect()
    }

    /// Why a variant is chosen on a device, at some level, or else why not.
    pub fn reason(&self, variant: &Variant, device: &DeviceInfo, is_chosen: bool) -> String {
        let saved = self.saved(variant, device);
        let reason = match (self.rank(variant, device, *variant.levels.end()), &saved) {
            (Err(why), _) => why,
            _ if self.settings.kernel.is_some() => "--kernel asks for it".into(),
            (_, Ok(Some(_))) if is_chosen => "`quern tune` measured none faster".into(),
            (_, Ok(Some(_))) => "it is tuned, but another comes first".into(),
            _ if is_chosen => "it ranks first on this device".into(),
            _ => "another ranks higher on this device".into(),
        };
        match saved {
            Err(why) => format!("{reason} ({why}; run `quern tune` again)"),
            Ok(_) => reason,
        }
    }

    /// Says why no variant may do a level on a device.
    pub fn why_none(&self, device: &DeviceInfo, level: u32) -> String {
        match self.named().map(|variant| (variant.name, self.rank(variant, device, level))) {
            Some((name, Err(why))) => format!("kernel {name} cannot run here: {why}"),
            _ => "no kernel fits this work here; `quern kernels` says why".into(),
        }
    }
}
