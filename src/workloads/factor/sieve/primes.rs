//! The sieve primes, found once for the whole process.

use std::sync::{Arc, Mutex};

use crate::sync::IgnorePoison;

/// The least sieve prime; the classes take care of smaller ones.
const LEAST: usize = 13;

/// The primes from 13 to at least `limit`, which is at most 2^28.
pub fn up_to(limit: u64) -> Arc<Vec<u32>> {
    static KNOWN: Mutex<Option<(u64, Arc<Vec<u32>>)>> = Mutex::new(None);
    let known = || KNOWN.lock().ignore_poison();
    if let Some((_, primes)) = known().as_ref().filter(|(reach, _)| *reach >= limit) {
        return primes.clone();
    }
    // The lock is free meanwhile, so that a short job never waits for a long one's primes.
    let reach = limit.next_power_of_two().max(1 << 12);
    let mut primes = Vec::with_capacity(primal::estimate_prime_pi(reach).1 as usize);
    let sieve = primal::Sieve::new(reach as usize);
    primes.extend(sieve.primes_from(LEAST).map(|prime| prime as u32));
    let primes = Arc::new(primes);
    let mut known = known();
    if known.as_ref().is_none_or(|(other, _)| *other < reach) {
        *known = Some((reach, primes.clone()));
    }
    primes
}

/// How many of the primes are below a limit.
pub fn count_below(primes: &[u32], limit: u128) -> usize {
    primes.partition_point(|&prime| u128::from(prime) < limit)
}
