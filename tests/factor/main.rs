//! Trial factoring, from its arithmetic to its command.

#[path = "../common/mod.rs"]
mod common;

mod arithmetic;
mod command;
mod known;
mod lattice;
mod layout;
mod search;
mod sieve;
mod wrong_kernels;
