//! Vanity addresses: Ethereum's accounts, their contracts, and salts for CREATE2, CREATE3 and
//! Safes; and Bitcoin's addresses of one key.
//!
//! A [`Target`] turns a number into addresses and a [`Goal`] says which are wanted. Together with
//! a range they make a [`VanityJob`], which holds no secret. A [`SearchRequest`] runs such jobs and
//! keeps the results.

mod abi;
mod any_address;
mod bitcoin;
mod cpu;
mod ethereum;
mod flags;
mod goal;
mod hash_chain;
mod init_code;
mod job;
mod keys;
mod known;
mod opencl;
mod plugin;
mod results;
mod rows;
mod search;
mod stop_rule;
mod target;
mod text;
mod variants;
mod vectors;

pub use any_address::AnyAddress;
pub use bitcoin::AddressType;
pub use ethereum::{Address, Bytes, Word};
pub use goal::{Bits, Goal, Match, Pattern, Score, Scoring};
pub use job::{Inputs, VanityJob};
pub use keys::KeyFlags;
pub use plugin::Vanity;
pub use search::{OutputPolicy, SearchRequest};
pub use stop_rule::StopRule;
pub use target::safe::Safe;
pub use target::{Derivation, Guard, Image, KeyTarget, PublicKey, SaltTarget, Target};
