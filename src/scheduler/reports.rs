//! The host's side of `kernels/common/reports.h`: buffers that kernels report into.

use std::collections::VecDeque;
use std::time::Duration;

use super::job::Answer;
use crate::device::opencl::{Buffer, Download, Queue};
use crate::store::Candidate;
use crate::{Error, Result};

/// The buffer for one batch's reports.
pub struct ReportBuffer {
    /// A kernel takes it as `__global Reports *`.
    pub buffer: Buffer<[u32; 2]>,
    capacity: usize,
}

/// One stream's report buffers, which it reuses from batch to batch. `T` is whatever the stream
/// needs to decode a batch's reports.
pub struct Mailroom<T> {
    spare: Vec<Buffer<[u32; 2]>>,
    sent: VecDeque<(ReportBuffer, Download<[u32; 2]>, T)>,
}

impl<T> Default for Mailroom<T> {
    fn default() -> Self {
        Self { spare: Vec::new(), sent: VecDeque::new() }
    }
}

impl<T> Mailroom<T> {
    /// An empty buffer with room for `capacity` reports, for launches queued after this.
    pub fn open(&mut self, queue: &Queue, capacity: usize) -> Result<ReportBuffer> {
        let buffer = match self.spare.pop() {
            Some(buffer) if buffer.capacity() > capacity => buffer,
            _ => Buffer::new(queue.context(), (capacity + 1).next_power_of_two().max(1 << 14))?,
        };
        queue.write(&buffer, &[[0, capacity as u32]])?;
        Ok(ReportBuffer { buffer, capacity })
    }

    /// Queues the download of a buffer, after the last launch that reports into it.
    pub fn close(&mut self, queue: &Queue, reports: ReportBuffer, label: T) -> Result<()> {
        let download = queue.read(&reports.buffer, reports.capacity + 1)?;
        self.sent.push_back((reports, download, label));
        Ok(())
    }

    /// Whether no closed buffer waits to be collected.
    pub fn is_empty(&self) -> bool {
        self.sent.is_empty()
    }

    /// The answer in the oldest closed buffer, or `None` if `patience` ran out first.
    /// `decode` gives the candidate that a report names, or `None` if it names none.
    pub fn collect(
        &mut self,
        patience: Duration,
        decode: impl Fn(&T, [u32; 2]) -> Option<Candidate>,
    ) -> Result<Option<Answer>> {
        let Some((_, download, label)) = self.sent.front() else {
            return Ok(None);
        };
        let Some(([count, _], entries)) = download.wait(patience)?.and_then(<[_]>::split_first)
        else {
            return Ok(None);
        };
        let answer = match entries.get(..*count as usize) {
            None => Answer::Overflow(*count as usize),
            Some(entries) => {
                let decoded: Option<_> =
                    entries.iter().map(|&entry| decode(label, entry)).collect();
                Answer::Reports(decoded.ok_or(Error::wrong_answer("a report names no candidate"))?)
            }
        };
        self.spare.extend(self.sent.pop_front().map(|(reports, ..)| reports.buffer));
        Ok(Some(answer))
    }
}
