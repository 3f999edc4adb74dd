//! The host's side of sieving: the primes, and the sieves that run on its cores.

pub mod primes;
pub mod progression;
