//! Each row's leading contributions.

use rayon::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    /// By size.
    Both,
    /// Only positive contributions.
    Up,
    /// Only negative ones.
    Down,
}

/// Rows that are ranked together, so that each column is read in runs.
const BLOCK: usize = 256;

/// Ranks the players of a matrix with `rows` contributions for each player in turn.
///
/// Returns, row by row, `top` players, largest first, with ties in player order and the number
/// of players in the places left empty; and the sum of each row's other contributions.
pub fn rank<T: Copy + Into<f64> + Sync>(
    contributions: &[T],
    rows: usize,
    top: usize,
    direction: Direction,
) -> (Vec<u32>, Vec<f64>) {
    let players = contributions.len().checked_div(rows).unwrap_or(0);
    let (mut leaders, mut rests) = (vec![players as u32; rows * top], vec![0.0; rows]);
    let (size, least): (fn(f64) -> f64, f64) = match direction {
        Direction::Both => (f64::abs, -1.0),
        Direction::Up => (|value| value, 0.0),
        Direction::Down => (|value| -value, 0.0),
    };
    let blocks = leaders.par_chunks_mut(BLOCK * top.max(1)).zip(rests.par_chunks_mut(BLOCK));
    blocks.enumerate().for_each(|(block, (leaders, rests))| {
        let mut values = vec![0.0; leaders.len()];
        let mut floors = vec![least; rests.len()];
        for (player, column) in contributions.chunks_exact(rows).enumerate() {
            for (row, (rest, floor)) in rests.iter_mut().zip(&mut floors).enumerate() {
                let value: f64 = column[BLOCK * block + row].into();
                if size(value) <= *floor {
                    *rest += value;
                    continue;
                }
                let (leaders, values) =
                    (&mut leaders[row * top..][..top], &mut values[row * top..][..top]);
                // Only the first `player` places can be taken yet.
                let mut place = player.min(top - 1);
                *rest += values[top - 1];
                let empty = |leader: u32| leader as usize == players;
                while place > 0
                    && (empty(leaders[place - 1]) || size(values[place - 1]) < size(value))
                {
                    (leaders[place], values[place]) = (leaders[place - 1], values[place - 1]);
                    place -= 1;
                }
                (leaders[place], values[place]) = (player as u32, value);
                *floor = if empty(leaders[top - 1]) { least } else { size(values[top - 1]) };
            }
        }
    });
    (leaders, rests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_by_size_or_by_sign_with_ties_in_order() {
        let row = [1.0, -3.0, 0.0, 3.0, -0.5];
        assert_eq!(rank(&row, 1, 2, Direction::Both), (vec![1, 3], vec![0.5]));
        assert_eq!(rank(&row, 1, 3, Direction::Up), (vec![3, 0, 5], vec![-3.5]));
        assert_eq!(rank(&row, 1, 1, Direction::Down), (vec![1], vec![3.5]));
        assert_eq!(rank(&row, 1, 5, Direction::Both), (vec![1, 3, 0, 4, 2], vec![0.0]));
    }
}
