//! `quern tune`.

mod command;
mod tuner;

pub(super) use command::COMMAND;
pub use tuner::Tuner;
