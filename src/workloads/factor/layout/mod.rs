//! Which candidates a job tests, and how they are numbered in units. Checkpoints, shards and
//! clusters store these numbers, so a layout depends on the job's inputs alone and never changes.
//!
//! `classes` lists candidates by k. A `ring` lists them as values of one of the `forms`: its `conic`
//! gives regions of a lattice, its `annulus` says which of their cells lie in the range, and its
//! `outline` numbers those. `units` joins the parts.

pub mod annulus;
pub mod classes;
pub mod conic;
pub mod forms;
pub mod outline;
pub mod ring;
mod units;

pub use classes::CLASSES;
pub use units::{Layout, LayoutChoice, PartSpans, SECTIONS};
