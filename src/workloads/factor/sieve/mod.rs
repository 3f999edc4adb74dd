//! The host's side of sieving: the primes, the tables for rings, and the sieves that run on its
//! cores, `progression` for candidates listed by k and `piece` for rings.

pub mod locator;
pub mod offsets;
pub mod patterns;
pub mod piece;
pub mod primes;
pub mod progression;
pub mod tiling;
