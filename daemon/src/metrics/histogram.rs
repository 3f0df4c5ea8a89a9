//! Counts of times, in microseconds.

/// The last bucket's bound, which fits the signed integers of every client.
pub const UNBOUNDED: u64 = i64::MAX as u64;

/// For percentiles: six steps to each power of ten, from 10 µs to about two hours.
pub const FINE: &[u64] = &steps::<55>(10, &[10, 15, 20, 30, 50, 70]);
/// For Prometheus, where each bound is a series for each order type: 100 µs to 50 minutes.
pub const COARSE: &[u64] = &steps::<17>(100, &[10, 30]);

/// `tenths` of `first`, then of ten times `first`, and so on.
const fn steps<const N: usize>(first: u64, tenths: &[u64]) -> [u64; N] {
    let mut bounds = [UNBOUNDED; N];
    let mut index = 0;
    while index < N - 1 {
        let power = 10_u64.pow((index / tenths.len()) as u32);
        bounds[index] = first * power * tenths[index % tenths.len()] / 10;
        index += 1;
    }
    bounds
}

#[derive(Clone, Debug)]
pub struct Histogram {
    bounds: &'static [u64],
    counts: Box<[u64]>,
    pub sum: f64,
}

impl Histogram {
    pub fn new(bounds: &'static [u64]) -> Self {
        Self { bounds, counts: vec![0; bounds.len()].into(), sum: 0.0 }
    }

    pub fn add(&mut self, micros: u64) {
        self.counts[self.bounds.partition_point(|&bound| bound < micros.min(UNBOUNDED))] += 1;
        self.sum += micros as f64;
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// Each bound, and how many times lie between it and the one before.
    pub fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.bounds.iter().copied().zip(self.counts.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_counts_under_the_first_bound_that_it_does_not_pass() {
        let mut histogram = Histogram::new(FINE);
        [0, 10, 11, 1_000_000, u64::MAX].into_iter().for_each(|micros| histogram.add(micros));

        let filled: Vec<_> = histogram.buckets().filter(|&(_, count)| count > 0).collect();
        assert_eq!(filled, [(10, 2), (15, 1), (1_000_000, 1), (UNBOUNDED, 1)]);
    }
}
