//! Finds the leaves that coalitions of a row and background rows can reach.
//!
//! A row goes down a tree with a set of background rows. Where some of them part from it, the
//! split's player must take a side: the row's value, or theirs. Background rows that have parted
//! in the same way travel together as bits. The walk needs no memory but its path.

use fearless_simd::prelude::*;

use super::{Background, Players};
use crate::{Tile, Tree};

/// Words of background rows that travel together.
const WORDS: usize = 4;
pub(crate) const GROUP_ROWS: usize = 64 * WORDS;

/// A set of [`Others`].
pub(crate) type Group = [u64; WORDS];

#[inline(always)]
pub(crate) fn members(group: Group) -> impl Iterator<Item = usize> {
    group.into_iter().enumerate().flat_map(|(word, bits)| {
        let rest = |bits: u64| (bits != 0).then_some(bits);
        std::iter::successors(rest(bits), move |bits| rest(bits & (bits - 1)))
            .map(move |bits| 64 * word + bits.trailing_zeros() as usize)
    })
}

/// Up to [`GROUP_ROWS`] consecutive background rows.
#[derive(Clone, Copy)]
pub(crate) struct Others<'a> {
    tile: &'a Tile,
    start: usize,
    pub rows: usize,
}

impl<'a> Others<'a> {
    pub fn all(background: &'a Background) -> impl Iterator<Item = Self> {
        background.tiles.iter().flat_map(|tile| {
            let from = move |start| Self { tile, start, rows: GROUP_ROWS.min(tile.rows() - start) };
            (0..tile.rows()).step_by(GROUP_ROWS).map(from)
        })
    }

    /// Their positions in the background.
    pub fn range(&self) -> std::ops::Range<usize> {
        let first = self.tile.start() + self.start;
        first..first + self.rows
    }

    fn everyone(&self) -> Group {
        std::array::from_fn(|word| match self.rows.saturating_sub(64 * word) {
            rows @ 0..64 => (1 << rows) - 1,
            _ => u64::MAX,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Row = 0,
    Background = 1,
}

/// A branch still to walk.
struct Branch {
    node: usize,
    group: Group,
    /// How many players had taken each side before this branch.
    taken: [usize; 2],
    takes: Option<(usize, Side)>,
}

/// A leaf that `group` reaches when all of `known` take the row's values, and none of `unknown`.
pub(crate) struct Arrival<'a> {
    pub value: &'a [f64],
    pub group: Group,
    pub known: &'a [usize],
    pub unknown: &'a [usize],
}

pub(crate) struct Walk<'a> {
    players: &'a Players,
    branches: Vec<Branch>,
    side_of: Vec<Option<Side>>,
    /// The players on each side.
    sides: [Vec<usize>; 2],
}

impl<'a> Walk<'a> {
    pub fn new(players: &'a Players) -> Self {
        let side_of = vec![None; players.count()];
        Self { players, branches: Vec::new(), side_of, sides: Default::default() }
    }

    #[inline(always)]
    pub fn run<S: Simd>(
        &mut self,
        simd: S,
        (tree, wanted): (&Tree, impl Fn(usize) -> bool),
        (tile, row): (&Tile, usize),
        others: Others,
        mut arrive: impl FnMut(Arrival),
    ) {
        self.branches.push(Branch {
            node: 0,
            group: others.everyone(),
            taken: [0; 2],
            takes: None,
        });
        while let Some(Branch { mut node, mut group, taken, takes }) = self.branches.pop() {
            self.resume(taken, takes);
            while wanted(node) && group != [0; WORDS] {
                if tree.is_leaf(node) {
                    let [known, unknown] = &self.sides;
                    arrive(Arrival { value: tree.value(node), group, known, unknown });
                    break;
                }
                let (test, player) = (tree.nodes[node].test, self.players.at(tree, node));
                let (children, passes) = (tree.children(node), tile.passes(test, row));
                let (followed, other) =
                    (children[usize::from(!passes)], children[usize::from(passes)]);
                node = followed;
                if self.side_of[player] == Some(Side::Row) {
                    continue;
                }
                let mut parting = [0; WORDS];
                for word in 0..others.rows.div_ceil(64).min(WORDS) {
                    let passing = others.tile.passing(simd, test, others.start + 64 * word);
                    parting[word] = group[word] & (passing ^ u64::from(passes).wrapping_neg());
                    group[word] ^= parting[word];
                }
                if parting == [0; WORDS] {
                    continue;
                }
                let taken = [self.sides[0].len(), self.sides[1].len()];
                let mut branch =
                    |node, takes| self.branches.push(Branch { node, group: parting, taken, takes });
                if self.side_of[player].is_some() {
                    branch(other, None);
                } else {
                    branch(other, Some((player, Side::Background)));
                    branch(followed, Some((player, Side::Row)));
                }
            }
        }
    }

    #[inline(always)]
    fn resume(&mut self, taken: [usize; 2], takes: Option<(usize, Side)>) {
        for (side, taken) in self.sides.iter_mut().zip(taken) {
            side[taken..].iter().for_each(|&player| self.side_of[player] = None);
            side.truncate(taken);
        }
        if let Some((player, side)) = takes {
            self.side_of[player] = Some(side);
            self.sides[side as usize].push(player);
        }
    }
}
