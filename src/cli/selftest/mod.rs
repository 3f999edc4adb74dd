//! `quern selftest`.

mod checks;
mod command;

pub(super) use checks::{Scope, check_kernels};
pub(super) use command::COMMAND;
