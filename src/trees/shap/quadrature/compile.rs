//! Compiles a tree into the flat steps that [`super::lanes`] runs.

use crate::shap::Game;
use crate::shap::paths::Paths;
use crate::{Test, Tree};

/// What a subtree is worth for one output.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Worth {
    /// All its leaves agree, so it needs no work. Most of a classifier's subtrees are like this.
    Fixed(f64),
    /// It depends on the row, and waits in this register.
    Held(u32),
    /// A split of two fixed children is worth `offset + scale * r`. Its outputs share one `r`.
    Scaled { register: u32, scale: f64, offset: f64 },
}

/// How a split finds its `U` and its gains for one output.
#[derive(Clone, Copy)]
pub(crate) enum Ascent {
    /// From its children's, into a register.
    From([Worth; 2], u32),
    /// As if its children were worth 1 and 0, into a register.
    Unit(u32),
    /// They are those of the term before.
    Again,
}

/// The work of one split for one output.
pub(crate) struct Term {
    pub ascent: Ascent,
    /// What the gains are multiplied by.
    pub scale: f64,
    pub first_slot: u32,
}

/// Another player on the path above a split.
pub(crate) struct Partner {
    /// The depth of the child taken at its last split.
    pub depth: u32,
    pub slot: u32,
}

pub(crate) struct Split {
    pub test: Test,
    /// The share of cover that goes left.
    pub share: f64,
    /// The share that satisfies the earlier splits by the same player.
    pub earlier_share: f64,
    /// The depth of the child taken at the last of them, or 0.
    pub earlier_depth: u32,
    pub player: u32,
    pub terms: u32,
    pub partners: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// Test the rows at the next split, and go to its left child.
    Left,
    /// Test the rows at the next split, and go to its right child: the left one is fixed.
    Right,
    /// Test the rows at the next split, and finish it: both its children are fixed.
    Bottom,
    /// From a finished left child to its sibling.
    Across,
    /// From a finished child to its parent, and finish that.
    Up,
}

/// Splits are listed as they are entered; terms and partners as their splits are finished.
#[derive(Default)]
pub(crate) struct Program {
    pub steps: Vec<Step>,
    pub splits: Vec<Split>,
    pub terms: Vec<Term>,
    pub partners: Vec<Partner>,
    pub depth: usize,
    pub registers: usize,
    /// Quadrature points.
    pub points: usize,
}

enum Task {
    Enter(usize),
    Across,
    Finish { node: usize, split: usize },
}

impl Program {
    /// Subtrees that are not `wanted` count as 0.
    pub fn new(game: &Game, tree: &Tree, paths: &Paths, wanted: &[bool]) -> Self {
        let outputs = game.outputs_of(tree);
        let width = outputs.len();
        let mut worths = fixed_worths(tree, &outputs, wanted);
        let varies: Vec<bool> = (0..tree.nodes.len())
            .map(|node| worths[node * width..][..width].contains(&Worth::Held(0)))
            .collect();
        let (mut program, mut free) = (Self::default(), Vec::new());
        let mut tasks = Vec::from_iter(varies[0].then_some(Task::Enter(0)));
        while let Some(task) = tasks.pop() {
            match task {
                Task::Across => program.steps.push(Step::Across),
                Task::Enter(node) => {
                    tasks.push(Task::Finish { node, split: program.splits.len() });
                    let [left, right] = tree.children(node);
                    program.steps.push(match (varies[left], varies[right]) {
                        (true, _) => Step::Left,
                        (false, true) => Step::Right,
                        (false, false) => Step::Bottom,
                    });
                    tasks.extend(varies[right].then_some(Task::Enter(right)));
                    tasks.extend((varies[left] && varies[right]).then_some(Task::Across));
                    tasks.extend(varies[left].then_some(Task::Enter(left)));
                    program.add_split(game, tree, paths, node);
                }
                Task::Finish { node, split } => {
                    let children = tree.children(node);
                    program.steps.extend(children.iter().any(|&c| varies[c]).then_some(Step::Up));
                    let before = program.terms.len();
                    program.add_terms(&outputs, &mut worths, node, children, &mut free);
                    program.splits[split].terms = (program.terms.len() - before) as u32;
                    if game.pairs.is_some() {
                        program.add_partners(game, tree, paths, node, split);
                    }
                }
            }
        }
        program
    }

    fn add_split(&mut self, game: &Game, tree: &Tree, paths: &Paths, node: usize) {
        let (earlier, below) =
            (paths.places[paths.earlier(node).unwrap_or(0)], paths.places[node + 1]);
        self.depth = self.depth.max(below.depth as usize);
        self.points = self.points.max(below.players.div_ceil(2) as usize);
        self.splits.push(Split {
            test: tree.nodes[node].test,
            share: tree.shares[node + 1],
            earlier_share: earlier.share,
            earlier_depth: earlier.depth,
            player: game.players.at(tree, node) as u32,
            terms: 0,
            partners: 0,
        });
    }

    fn add_partners(&mut self, game: &Game, tree: &Tree, paths: &Paths, node: usize, split: usize) {
        let player = game.players.at(tree, node);
        for (other, child) in paths.players_above(tree, &game.players, node) {
            if other != player {
                let slot = game.pair_slot(player, other) as u32;
                self.partners.push(Partner { depth: paths.places[child].depth, slot });
                self.splits[split].partners += 1;
            }
        }
    }

    fn add_terms(
        &mut self,
        outputs: &[(usize, usize)],
        worths: &mut [Worth],
        node: usize,
        children: [usize; 2],
        free: &mut Vec<u32>,
    ) {
        let (width, mut unit, mut shared) = (outputs.len(), None, [None; 2]);
        // Terms that repeat the unit ascent must follow it, so they all come first.
        for bottoms in [true, false] {
            for (output, &(_, first_slot)) in outputs.iter().enumerate() {
                let sides = children.map(|child| worths[child * width + output]);
                let (ascent, scale, worth) = match (sides, bottoms) {
                    ([Worth::Fixed(left), Worth::Fixed(offset)], true) if left != offset => {
                        let again = unit.is_some();
                        let register = *unit.get_or_insert_with(|| self.register(free));
                        let (ascent, scale) = (
                            if again { Ascent::Again } else { Ascent::Unit(register) },
                            left - offset,
                        );
                        (ascent, scale, Worth::Scaled { register, scale, offset })
                    }
                    ([Worth::Fixed(_), Worth::Fixed(_)], _) | (_, true) => continue,
                    _ => {
                        for (side, shared) in sides.into_iter().zip(&mut shared) {
                            match side {
                                // Taking over a child's register keeps the registers in cache.
                                Worth::Held(register) => free.push(register),
                                Worth::Scaled { register, .. } => *shared = Some(register),
                                Worth::Fixed(_) => {}
                            }
                        }
                        let register = self.register(free);
                        (Ascent::From(sides, register), 1.0, Worth::Held(register))
                    }
                };
                worths[node * width + output] = worth;
                self.terms.push(Term { ascent, scale, first_slot: first_slot as u32 });
            }
        }
        free.extend(shared.into_iter().flatten());
    }

    fn register(&mut self, free: &mut Vec<u32>) -> u32 {
        free.pop().unwrap_or_else(|| {
            self.registers += 1;
            self.registers as u32 - 1
        })
    }
}

/// Node by node and output by output: fixed, or else held in a register yet to be chosen.
fn fixed_worths(tree: &Tree, outputs: &[(usize, usize)], wanted: &[bool]) -> Vec<Worth> {
    let width = outputs.len();
    let mut worths = vec![Worth::Fixed(0.0); tree.nodes.len() * width];
    for node in (0..tree.nodes.len()).rev().filter(|&node| wanted[node]) {
        for (output, &(offset, _)) in outputs.iter().enumerate() {
            worths[node * width + output] = if tree.is_leaf(node) {
                Worth::Fixed(tree.value(node)[offset])
            } else {
                let [left, right] = tree.children(node).map(|child| worths[child * width + output]);
                if left == right { left } else { Worth::Held(0) }
            };
        }
    }
    worths
}
