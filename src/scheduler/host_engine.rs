//! An engine for the built-in CPU device, made from one function.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use super::job::{Answer, Batch, Engine, Job, Shape, Span, Stream};
use crate::Result;
use crate::store::Candidate;

type SpanFn = dyn Fn(&Batch, Span) -> Vec<u64> + Send + Sync;

/// Cuts each batch into short spans and searches them on rayon's threads.
pub struct HostEngine {
    span_size: u64,
    search: Arc<SpanFn>,
}

impl HostEngine {
    /// `search` gets spans of at most `span_size` candidates, and returns the index within the unit
    /// of each one to report.
    pub fn new(
        span_size: u64,
        search: impl Fn(&Batch, Span) -> Vec<u64> + Send + Sync + 'static,
    ) -> Self {
        Self { span_size, search: Arc::new(search) }
    }

    /// An engine that runs the job's own [`Job::examine`]: as slow as the reference, and no work to write.
    pub fn examining() -> Self {
        Self::new(1 << 12, |batch, span| {
            let is_reported =
                |&candidate: &Candidate| batch.job.examine(candidate, &batch.watch).is_due();
            span.candidates().filter(is_reported).map(|candidate| candidate.index).collect()
        })
    }
}

impl Engine for HostEngine {
    fn shape(&self, _: &dyn Job) -> Shape {
        let granule = self.span_size * rayon::current_num_threads() as u64;
        Shape { granule, most: granule << 12 }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        let (span_size, search) = (self.span_size, self.search.clone());
        Ok(Box::new(HostStream { span_size, search, waiting: VecDeque::new() }))
    }
}

/// The same cores search and check, so nothing is gained by starting before the answer is due.
struct HostStream {
    span_size: u64,
    search: Arc<SpanFn>,
    waiting: VecDeque<Batch>,
}

impl Stream for HostStream {
    fn submit(&mut self, batch: &Batch) -> Result<()> {
        self.waiting.push_back(batch.clone());
        Ok(())
    }

    fn collect(&mut self, _: Duration) -> Result<Option<Answer>> {
        Ok(self.waiting.pop_front().map(|batch| {
            let spans: Vec<_> =
                batch.spans.iter().flat_map(|span| span.split(self.span_size)).collect();
            let reports = spans.into_par_iter().with_max_len(1).flat_map_iter(|span| {
                let indices = (self.search)(&batch, span).into_iter();
                indices.map(move |index| Candidate { unit: span.unit, index })
            });
            Answer::Reports(reports.collect())
        }))
    }
}
