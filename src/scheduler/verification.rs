//! Recomputes a device's reports on the host.

use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::job::{Batch, Span, Verdict};
use crate::store::Candidate;
use crate::{Error, Result};

/// Reports are examined on one thread if that takes no longer than this. rayon's threads spin for a
/// while after each use, which would cost a long run more than its audit does. Exact comparisons
/// are too rare for that to matter.
const SERIAL_LIMIT: Duration = Duration::from_millis(2);

/// How long the first reports are timed, to estimate the time for all.
const TRIAL: Duration = Duration::from_micros(200);

/// What the host confirms of an answer.
pub struct Verified {
    pub hits: Vec<Candidate>,
    pub near_misses: usize,
}

/// Fails unless every report is right. With `exact`, the host also examines every candidate of
/// the batch, and fails if one that had to be reported was not.
pub fn verify(batch: &Batch, mut reports: Vec<Candidate>, exact: bool) -> Result<Verified> {
    let fault = |what: &str, Candidate { unit, index }: Candidate| {
        let title = batch.job.title();
        Err(Error::wrong_answer(format_args!(
            "it {what} candidate {index} of unit {unit} of {title}"
        )))
    };
    reports.par_sort_unstable();
    if let Some(pair) = reports.windows(2).find(|pair| pair[0] == pair[1]) {
        return fault("twice reports", pair[0]);
    }
    if let Some(stray) = first_stray(&batch.spans, &reports) {
        return fault("was not given, yet reports", stray);
    }
    let serial_limit = if exact { Duration::ZERO } else { SERIAL_LIMIT };
    let mut verified = Verified { hits: Vec::new(), near_misses: 0 };
    for (&report, verdict) in reports.iter().zip(examine(batch, &reports, serial_limit)) {
        if verdict == Verdict::default() {
            return fault("falsely reports", report);
        }
        verified.hits.extend(verdict.hit.then_some(report));
        verified.near_misses += usize::from(verdict.near_miss);
    }
    if exact {
        let all = batch.spans.iter().flat_map(|span| span.candidates());
        let mut reported = reports.iter().peekable();
        let silent: Vec<_> = all.filter(|each| reported.next_if_eq(&each).is_none()).collect();
        let mut verdicts = silent.iter().zip(examine(batch, &silent, serial_limit));
        if let Some((&missed, _)) = verdicts.find(|(_, verdict)| verdict.is_due()) {
            return fault("misses", missed);
        }
    }
    Ok(verified)
}

/// The verdicts in order, made in parallel if one thread would need longer than `serial_limit`.
fn examine(batch: &Batch, candidates: &[Candidate], serial_limit: Duration) -> Vec<Verdict> {
    let verdict = |&candidate| batch.job.examine(candidate, &batch.watch);
    let (began, mut verdicts) = (Instant::now(), Vec::with_capacity(candidates.len()));
    for chunk in candidates.chunks(16) {
        verdicts.extend(chunk.iter().map(verdict));
        let (spent, share) = (began.elapsed(), verdicts.len() as f64 / candidates.len() as f64);
        if spent > TRIAL.max(serial_limit.mul_f64(share)) {
            break;
        }
    }
    if verdicts.len() < candidates.len() {
        verdicts.par_extend(candidates[verdicts.len()..].par_iter().with_min_len(16).map(verdict));
    }
    verdicts
}

/// The first of the sorted reports that lies in none of the spans.
fn first_stray(spans: &[Span], reports: &[Candidate]) -> Option<Candidate> {
    let mut spans = spans.iter().peekable();
    reports.iter().copied().find(|&Candidate { unit, index }| {
        while spans.next_if(|span| (span.unit, span.end()) <= (unit, index)).is_some() {}
        spans.peek().is_none_or(|span| span.unit != unit || index < span.first)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_outside_every_span_is_a_stray() {
        let spans = [(1, 2, 2), (1, 6, 1), (3, 0, 2)];
        let spans = spans.map(|(unit, first, count)| Span { unit, first, count });
        let inside: Vec<_> = spans.iter().flat_map(|span| span.candidates()).collect();
        assert_eq!(first_stray(&spans, &inside), None);
        let all = (0..5).flat_map(|unit| (0..8).map(move |index| Candidate { unit, index }));
        for stray in all.filter(|candidate| !inside.contains(candidate)) {
            let mut reports = [&inside[..], &[stray]].concat();
            reports.sort_unstable();
            assert_eq!(first_stray(&spans, &reports), Some(stray));
        }
    }
}
