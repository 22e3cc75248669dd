//! A tree small enough to solve by hand. The Python tests check drawn trees against enumeration.

use std::sync::Arc;

use crate::*;

pub(crate) struct Table(pub Vec<Vec<f64>>);

impl Columns for Table {
    fn count(&self) -> usize {
        self.0.len()
    }

    fn rows(&self) -> usize {
        self.0[0].len()
    }

    fn read(&self, column: usize, start: usize, out: &mut [f64]) {
        out.copy_from_slice(&self.0[column][start..][..out.len()]);
    }
}

/// Worth 4 if both columns exceed 0.5, which each does half the time.
const BOTH: TreeSource = TreeSource {
    left: &[1, -1, 3, -1, -1],
    right: &[2, 0, 4, 0, 0],
    input: &[0, 0, 1, 0, 0],
    threshold: &[0.5; 5],
    missing_left: &[true; 5],
    cover: &[4.0, 2.0, 2.0, 1.0, 1.0],
    value: &[0.0, 0.0, 0.0, 0.0, 4.0],
    first_output: 0,
    sets: &[],
};

fn ensemble(tree: TreeSource, level: fearless_simd::Level) -> Result<Ensemble, Error> {
    let inputs = (0..2).map(|column| Input { column, single: false, missing: None }).collect();
    Ensemble::new(&[tree], inputs, 2, vec![0.0], level)
}

#[test]
fn every_route_and_instruction_set_gives_the_values_worked_by_hand() {
    let evenly = Table(vec![vec![0.0, 0.0, 1.0, 1.0], vec![0.0, 1.0, 0.0, 1.0]]);
    for (_, level) in levels() {
        let ensemble = Arc::new(ensemble(BOTH, level).unwrap());
        for (route, against, rows) in [Route::Direct, Route::Tables]
            .into_iter()
            .flat_map(|route| [(route, false, 1), (route, false, 70), (route, true, 70)])
        {
            let players = Players::new(&ensemble, &[0, 1], 2).unwrap();
            let background = against.then(|| Background::new(&ensemble, &evenly).unwrap());
            let game = Game::new(ensemble.clone(), players, background, &[0], false).unwrap();
            let table = Table(vec![vec![1.0; rows], vec![f64::NAN; rows]]);
            let (mut values, mut predictions) = (vec![0.0; 2 * rows], vec![f64::NAN; rows]);
            let (shap, out) = (TreeShap::new(game, route), Values::Double(&mut values));
            shap.explain(&table, None, out, &mut predictions, &|_| true).unwrap();
            // The coalitions are worth 1 when empty, 2 with the first column, 0 with the second.
            for (found, expected) in values.chunks(rows).zip([0.5, -1.5]) {
                assert!(found.iter().all(|value| (value - expected).abs() < 1e-14), "{route:?}");
            }
            assert_eq!(predictions, vec![0.0; rows]);
        }
    }
}

#[test]
fn a_fault_is_located() {
    let cycle = TreeSource { right: &[2, 0, 0, 0, 0], ..BOTH };
    let fault = Error::Node { tree: 0, node: 0, fault: "has two parents" };
    assert_eq!(ensemble(cycle, levels()[0].1).err(), Some(fault));
}

#[test]
fn the_watch_can_stop_the_work() {
    let ensemble = ensemble(BOTH, levels()[0].1).unwrap();
    let stopped = ensemble.predict(&Table(vec![vec![0.0]; 2]), &mut [0.0], &|_| false);
    assert_eq!(stopped, Err(Error::Stopped));
}
