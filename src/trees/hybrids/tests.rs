//! Margins on bits, against hybrids that are built and walked one by one.

use std::sync::Arc;

use super::draws::Random;
use super::*;
use crate::tests::Table;
use crate::{Ensemble, Input, TreeSource, levels};

const PLAYERS: usize = 5;

#[derive(Default)]
struct Drawn {
    children: [Vec<i64>; 2],
    input: Vec<i64>,
    threshold: Vec<f64>,
    value: Vec<f64>,
}

impl Drawn {
    /// Adds a subtree. With `tests`, it is oblivious.
    fn grow(&mut self, random: &mut Random, leaves: usize, tests: &[(i64, f64)]) -> i64 {
        let node = self.input.len();
        let any = ((random.fraction() * PLAYERS as f64) as i64, random.fraction());
        let (input, threshold) = tests.first().copied().unwrap_or(any);
        self.input.push(input);
        self.threshold.push(threshold);
        self.value.push(random.fraction() - 0.5);
        self.children.iter_mut().for_each(|side| side.push(-1));
        if leaves > 1 {
            let uneven = 1 + (random.fraction() * (leaves - 1) as f64) as usize;
            let left = if tests.is_empty() { uneven } else { leaves / 2 };
            for (side, leaves) in [left, leaves - left].into_iter().enumerate() {
                self.children[side][node] =
                    self.grow(random, leaves, tests.get(1..).unwrap_or(&[]));
            }
        }
        node as i64
    }

    fn predict(&self, row: &[f64]) -> f64 {
        let mut node = 0;
        while self.children[0][node] >= 0 {
            let right = row[self.input[node] as usize] > self.threshold[node];
            node = self.children[usize::from(right)][node] as usize;
        }
        self.value[node]
    }
}

#[test]
fn every_coalition_is_worth_what_its_hybrids_score() {
    let mut random = Random(1);
    let uneven = (1..70).chain([130, 300]).map(|leaves| (leaves, 0));
    let trees: Vec<Drawn> = (uneven.chain((3..8).map(|depth| (1 << depth, depth))))
        .map(|(leaves, depth)| {
            let tests: Vec<_> = (0..depth).map(|at| (at % 5, random.fraction())).collect();
            let mut tree = Drawn::default();
            tree.grow(&mut random, leaves, &tests);
            tree
        })
        .collect();
    let mut table = |rows| {
        Table((0..PLAYERS).map(|_| (0..rows).map(|_| random.fraction()).collect()).collect())
    };
    let (row, background) = (table(1), table(70));
    let weights: Vec<f64> = (1..=70).map(f64::from).collect();
    let worth = |coalition: usize| {
        let score = |other: usize| {
            let value = |p: usize| {
                if coalition >> p & 1 == 1 { row.0[p][0] } else { background.0[p][other] }
            };
            let hybrid: Vec<f64> = (0..PLAYERS).map(value).collect();
            trees.iter().map(|tree| tree.predict(&hybrid)).sum::<f64>().exp()
        };
        (0..70).map(|other| weights[other] * score(other)).sum::<f64>()
            / weights.iter().sum::<f64>()
    };
    let expected: Vec<f64> = (0..32).map(worth).collect();
    let spans: Vec<[u32; 2]> =
        (0..32).flat_map(|set| (0..PLAYERS).map(move |p| [0, set >> p & 1])).collect();
    let (flags, covers) = (vec![true; 600], vec![1.0; 600]);
    let sources: Vec<_> = (trees.iter())
        .map(|tree| TreeSource {
            left: &tree.children[0],
            right: &tree.children[1],
            input: &tree.input,
            threshold: &tree.threshold,
            missing_left: &flags[..tree.input.len()],
            cover: &covers[..tree.input.len()],
            value: &tree.value,
            first_output: 0,
            sets: &[],
        })
        .collect();
    let formula =
        Formula::new(vec![Step::Margin(0), Step::Unary(Unary::Exp, 0)], vec![1], 1).unwrap();
    for (name, level) in levels() {
        for (precision, tolerance) in [(Precision::Full, 1e-11), (Precision::Sampling, 5e-3)] {
            let inputs = (0..PLAYERS).map(|column| Input { column, single: false, missing: None });
            let ensemble = Ensemble::new(&sources, inputs.collect(), PLAYERS, vec![0.0], level);
            let setting = Setting {
                ensemble: Arc::new(ensemble.unwrap()),
                margins: &[0],
                players: PLAYERS,
                owners: &[0, 1, 2, 3, 4].map(Some),
                statistics: Vec::new(),
                precision,
            };
            let game =
                MarginGame::new(setting, Rows { columns: &background, terms: &[] }, &weights);
            let (rows, mut found) = (Rows { columns: &row, terms: &[] }, vec![0.0; 32]);
            game.unwrap().worths(rows, &formula, (&spans, 1), &mut found, &|_| true).unwrap();
            for (found, expected) in found.iter().zip(&expected) {
                assert!((found / expected - 1.0).abs() < tolerance, "{name}: {found} {expected}");
            }
        }
    }
}
