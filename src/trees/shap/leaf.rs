//! What one leaf pays its players, for every pattern of a row's outcomes.
//!
//! A leaf with `k` players is reached when the known ones are satisfied by the row and the others
//! by the reference. So for a row that satisfies the set `s`, coalition `S` is worth `reach[S]`
//! if `S` is within `s`, and 0 otherwise. Every sum that a Shapley value needs then runs over the
//! subsets of `s`, and one subset-sum transform gives it for all `2^k` patterns.

use super::weights::ShapleyWeights;

/// Turns each entry into the sum over the subsets of its index.
#[inline(always)]
pub(crate) fn sum_subsets(values: &mut [f64]) {
    let mut half = 1;
    while half < values.len() {
        for pair in values.chunks_exact_mut(2 * half) {
            let (without, with) = pair.split_at_mut(half);
            with.iter_mut().zip(without).for_each(|(with, without)| *with += *without);
        }
        half *= 2;
    }
}

/// Buffers that serve one leaf after another.
#[derive(Default)]
pub(crate) struct LeafGame {
    /// For each coalition, the share of the reference that satisfies all the other players.
    pub reach: Vec<f64>,
    sums: [Vec<f64>; 3],
    payments: Vec<f64>,
}

impl LeafGame {
    /// Prepares for the payments to single players (`order` 1) or to pairs (2).
    pub fn prepare(&mut self, order: usize, shapley: &ShapleyWeights) {
        let players = self.reach.len().ilog2() as usize;
        for (inside, sums) in self.sums.iter_mut().enumerate().take(order + 1) {
            // The weight of a coalition of each size that holds `inside` of the players being paid.
            let chances: [f64; 17] = std::array::from_fn(|size| match players.checked_sub(size) {
                Some(outside) => shapley.chance((size, inside), (outside, order - inside)),
                None => 0.0,
            });
            let weigh = |(set, reach): (usize, &f64)| reach * chances[set.count_ones() as usize];
            sums.clear();
            sums.extend(self.reach.iter().enumerate().map(weigh));
            sum_subsets(sums);
        }
    }

    /// A player's Shapley value for each pattern.
    pub fn single(&mut self, player: usize) -> &[f64] {
        let [without, with, _] = &self.sums;
        let rest = !(1 << player);
        self.payments.clear();
        self.payments.extend((0..with.len()).map(|s| with[s] - with[s & rest] - without[s & rest]));
        &self.payments
    }

    /// Two players' Shapley interaction index for each pattern.
    pub fn pair(&mut self, a: usize, b: usize) -> &[f64] {
        let [neither, one, both] = &self.sums;
        self.payments.clear();
        self.payments.extend((0..both.len()).map(|s| {
            let (no_a, no_b) = (s & !(1 << a), s & !(1 << b));
            let rest = no_a & no_b;
            let with_both = (both[s] - both[no_a]) - (both[no_b] - both[rest]);
            with_both - (one[no_a] - one[rest]) - (one[no_b] - one[rest]) + neither[rest]
        }));
        &self.payments
    }
}
