//! From numbers to planes of bytes that keep exactly what the model's splits can tell apart.
//!
//! A numeric plane holds a value's rank among 254 thresholds, with 0 for a missing value.
//! A categorical plane holds the outcomes of 8 splits. An input gets as many planes as it needs.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use crate::{Columns, Input, Test, Tile};

const EDGES_A_PLANE: usize = 254;

/// What one split asks of its input.
#[derive(Clone, Copy)]
pub(crate) struct Rule<'a> {
    pub input: usize,
    pub threshold: f64,
    pub set: Option<&'a [u32]>,
    pub missing_left: bool,
}

struct Bins {
    input: Input,
    first_plane: usize,
    /// The distinct thresholds, in order.
    edges: Vec<f64>,
    /// The distinct codes that any set lists, in order.
    codes: Vec<f64>,
    /// For each categorical plane, the byte of each code, then of any other, then of a missing one.
    outcomes: Vec<Vec<u8>>,
}

pub(crate) struct Binner {
    bins: Vec<Bins>,
    planes: usize,
}

impl Binner {
    /// Also returns the test that each rule has become.
    pub fn new(inputs: &[Input], rules: &[Rule]) -> (Self, Vec<Test>) {
        let mut rules_of = vec![Vec::new(); inputs.len()];
        for (at, rule) in rules.iter().enumerate() {
            rules_of[rule.input].push(at);
        }
        let mut tests = vec![Test::NEVER; rules.len()];
        let (mut bins, mut planes) = (Vec::new(), 0);
        for (&input, rule_places) in
            inputs.iter().zip(rules_of).filter(|(_, rule_places)| !rule_places.is_empty())
        {
            let input_rules = || rule_places.iter().map(|&at| rules[at]);
            let codes: HashSet<u32> =
                input_rules().filter_map(|rule| rule.set).flatten().copied().collect();
            let mut next = Bins {
                input,
                first_plane: planes,
                edges: distinct(input_rules().filter(|r| r.set.is_none()).map(|r| r.threshold)),
                codes: distinct(codes.into_iter().map(f64::from)),
                outcomes: Vec::new(),
            };
            let places: HashMap<u32, usize> =
                next.codes.iter().map(|&code| code as u32).zip(0..).collect();
            let mut known = HashMap::default();
            for (&at, rule) in rule_places.iter().zip(input_rules()) {
                let count = known.len();
                tests[at] = match rule.set {
                    None => next.threshold_test(rule.threshold, rule.missing_left),
                    Some(set) => *known.entry((set, rule.missing_left)).or_insert_with(|| {
                        next.add_set(count, set.iter().map(|code| places[code]), rule.missing_left)
                    }),
                };
            }
            planes += next.numeric_planes() + next.outcomes.len();
            bins.push(next);
        }
        (Self { bins, planes: planes.max(1) }, tests)
    }

    pub fn planes(&self) -> usize {
        self.planes
    }

    pub fn tile(&self, columns: &dyn Columns, rows: Range<usize>) -> Tile {
        let mut tile = Tile::new(rows.clone(), self.planes);
        let (mut values, mut ranks) = (vec![0.0; rows.len()], vec![0; rows.len()]);
        for bins in &self.bins {
            columns.read(bins.input.column, rows.start, &mut values);
            bins.fill(&mut values, &mut ranks, &mut tile);
        }
        tile
    }
}

impl Bins {
    fn numeric_planes(&self) -> usize {
        self.edges.len().div_ceil(EDGES_A_PLANE)
    }

    fn threshold_test(&self, threshold: f64, missing_left: bool) -> Test {
        let edge = self.edges.partition_point(|&edge| edge < threshold);
        Test {
            plane: (self.first_plane + edge / EDGES_A_PLANE) as u32,
            mask: u8::MAX,
            low: u8::from(!missing_left),
            width: (edge % EDGES_A_PLANE) as u8 + u8::from(missing_left),
        }
    }

    /// `set` gives places in [`Self::codes`].
    fn add_set(
        &mut self,
        number: usize,
        set: impl Iterator<Item = usize>,
        missing_left: bool,
    ) -> Test {
        let (plane, bit) = (number / 8, 1 << (number % 8));
        self.outcomes.resize_with(plane + 1, || vec![0; self.codes.len() + 2]);
        let outcomes = &mut self.outcomes[plane];
        set.for_each(|place| outcomes[place] |= bit);
        outcomes[self.codes.len() + 1] |= bit * u8::from(missing_left);
        let plane = (self.first_plane + self.numeric_planes() + plane) as u32;
        Test { plane, mask: bit, low: bit, width: 0 }
    }

    fn fill(&self, values: &mut [f64], ranks: &mut [u32], tile: &mut Tile) {
        if self.input.single {
            values.iter_mut().for_each(|value| *value = f64::from(*value as f32));
        }
        if let Some((low, high)) = self.input.missing {
            for value in values.iter_mut() {
                *value = if (low..=high).contains(value) { f64::NAN } else { *value };
            }
        }
        rank(&self.edges, values, ranks);
        for plane in 0..self.numeric_planes() {
            let below = (plane * EDGES_A_PLANE) as u32;
            let bytes = tile.plane_mut(self.first_plane + plane);
            for ((byte, rank), value) in bytes.iter_mut().zip(&*ranks).zip(&*values) {
                let rank = rank.saturating_sub(below).min(EDGES_A_PLANE as u32) as u8;
                *byte = if value.is_nan() { 0 } else { rank + 1 };
            }
        }
        if self.outcomes.is_empty() {
            return;
        }
        values.iter_mut().for_each(|value| *value = value.trunc());
        rank(&self.codes, values, ranks);
        for (rank, value) in ranks.iter_mut().zip(&*values) {
            if self.codes.get(*rank as usize) != Some(value) {
                *rank = self.codes.len() as u32 + u32::from(value.is_nan());
            }
        }
        for (plane, outcomes) in self.outcomes.iter().enumerate() {
            let bytes = tile.plane_mut(self.first_plane + self.numeric_planes() + plane);
            for (byte, &rank) in bytes.iter_mut().zip(&*ranks) {
                *byte = outcomes[rank as usize];
            }
        }
    }
}

fn distinct(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values
}

/// Counts the edges below each value. Eight searches run in step, to hide each other's latency.
fn rank(edges: &[f64], values: &[f64], ranks: &mut [u32]) {
    if edges.is_empty() {
        return ranks.fill(0);
    }
    let (value_groups, last_values) = values.as_chunks::<8>();
    let (rank_groups, last_ranks) = ranks.as_chunks_mut::<8>();
    for (values, ranks) in value_groups.iter().zip(rank_groups) {
        let (mut low, mut size) = ([0; 8], edges.len());
        while size > 1 {
            let half = size / 2;
            for (low, &value) in low.iter_mut().zip(values) {
                *low =
                    std::hint::select_unpredictable(edges[*low + half] < value, *low + half, *low);
            }
            size -= half;
        }
        *ranks = std::array::from_fn(|i| low[i] as u32 + u32::from(edges[low[i]] < values[i]));
    }
    for (&value, rank) in last_values.iter().zip(last_ranks) {
        *rank = edges.partition_point(|&edge| edge < value) as u32;
    }
}
