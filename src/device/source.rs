//! Puts a program's text together from kernel files and numeric macros.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

use sha2::{Digest, Sha256};

use super::capabilities::{InstructionSet, SUBGROUP_SIZE};
use super::info::DeviceInfo;
use crate::{Context, Result};

/// A kernel source file that is built into the program.
#[derive(Clone, Copy, Debug)]
pub struct KernelFile {
    /// Where `--kernel-dir` looks for it, such as `factor/sweep.cl`.
    pub path: &'static str,
    /// The built-in text.
    pub text: &'static str,
}

/// Builds in a file from the calling crate's `kernels/` folder.
#[macro_export]
macro_rules! kernel_file {
    ($path:literal) => {
        $crate::device::KernelFile {
            path: $path,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/", $path)),
        }
    };
}

const COMMON: [KernelFile; 2] = [kernel_file!("common/vendor.h"), kernel_file!("common/reports.h")];

impl KernelFile {
    fn load(&self, kernel_dir: Option<&Path>) -> Result<Cow<'static, str>> {
        match kernel_dir.map(|dir| dir.join(self.path)) {
            Some(path) if path.exists() => {
                std::fs::read_to_string(&path).map(Cow::Owned).refuse(path.display())
            }
            _ => Ok(Cow::Borrowed(self.text)),
        }
    }
}

/// The whole text of a program.
pub struct Source {
    /// What the compiler reads.
    pub text: String,
}

impl Source {
    /// Joins the device's macros, `defines`, the common headers and `files`.
    /// Macros are numbers, so no user's text can become code.
    pub fn assemble(
        device: &DeviceInfo,
        files: &[KernelFile],
        defines: &[(&str, u64)],
        kernel_dir: Option<&Path>,
    ) -> Result<Self> {
        let forms = match device.capabilities.instruction_set {
            InstructionSet::Ptx(level) => Some(("NVIDIA", level.into())),
            InstructionSet::Detected => None,
            InstructionSet::Portable => Some(("PORTABLE", 1)),
        };
        let fp64 = device.has_fp64().then_some(("FP64", 1));
        let mut text = String::new();
        for (name, value) in
            [("SUBGROUP_SIZE", SUBGROUP_SIZE)].iter().chain(&forms).chain(&fp64).chain(defines)
        {
            let suffix = if *value > i32::MAX as u64 { "UL" } else { "" };
            let _ = writeln!(text, "#define {name} {value}{suffix}");
        }
        for file in COMMON.iter().chain(files) {
            let _ = writeln!(text, "#line 1 \"{}\"\n{}", file.path, file.load(kernel_dir)?);
        }
        Ok(Self { text })
    }

    /// A hash of the text and of whatever else the caller's result depends on, in 32 hex digits.
    pub fn hash_with(&self, others: &[&str]) -> String {
        let mut hasher = Sha256::new();
        for part in others.iter().chain([&self.text.as_str()]) {
            hasher.update(part);
            hasher.update([0]);
        }
        hex::encode(&hasher.finalize()[..16])
    }
}
