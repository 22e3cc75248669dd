//! Decides which subtrees to tabulate for a number of rows. The rest is computed directly.
//!
//! Costs are rough processor cycles. They only choose between routes that give the same values.

use super::Game;
use super::fragment::MOST_BITS;
use super::paths::Paths;
use super::walk::GROUP_ROWS;
use crate::{Test, Tree};

/// The largest table of one fragment.
const MOST_TABLE_BYTES: f64 = (8 << 20) as f64;
/// Under covers, fewer rows than this cannot repay even the planning.
const FEW_ROWS: usize = 256;

/// Which route to take, where there is a choice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Cheapest,
    Direct,
    /// Tables wherever they fit, however few the rows.
    Tables,
}

pub(crate) struct TreePlan {
    /// The root of each fragment, and about how many bytes its tables take.
    pub fragments: Vec<(usize, usize)>,
    /// The nodes that lead to a leaf outside every fragment.
    pub wanted: Vec<bool>,
    /// The cost of the tables, and of the rest.
    pub costs: [f64; 2],
}

/// What a subtree would need as a fragment.
#[derive(Clone, Default)]
struct Summary {
    /// Its distinct tests and their players; one too many stands for any more.
    tests: Vec<(Test, usize)>,
    leaves: f64,
    /// The sum over its leaves of the payments that each makes, and of those times its patterns.
    payments: f64,
    patterns: f64,
    /// The cheapest way to handle it.
    cost: f64,
}

struct Costs<'a> {
    game: &'a Game,
    rows: f64,
    outputs: f64,
    /// Values a line.
    line: f64,
}

impl Costs<'_> {
    fn payments(&self, players: f64) -> f64 {
        if self.game.pairs.is_some() { players * (players + 1.0) / 2.0 } else { players }
    }

    /// The cost and the bytes of a fragment below `above` players and `depth` splits.
    fn table(&self, summary: &Summary, above: usize, depth: usize) -> Option<(f64, usize)> {
        let bits = above + summary.tests.len();
        if bits > MOST_BITS {
            return None;
        }
        let tests = &summary.tests;
        let inside = (0..tests.len()).filter(|&at| tests[..at].iter().all(|t| t.1 != tests[at].1));
        // Some of the players inside are also above.
        let players =
            (above as f64 + 0.7 * inside.count() as f64).min(self.game.players.count() as f64);
        let (entries, payments) = (f64::from(1 << bits), self.payments(players));
        let lines = (payments * (self.outputs / self.line + 0.25))
            .min((self.outputs * self.game.stride() as f64 / self.line).ceil())
            .max(1.0);
        let index = 0.2 + 0.04 * (depth + tests.len()) as f64;
        let look_up = index + lines * (1.2 + entries / 700.0);
        let build = 4000.0
            + 1500.0 * summary.leaves
            + entries * (2.0 * self.outputs * summary.payments + 14.0 * lines)
            + 8.0 * summary.patterns;
        // Tables are kept, so the background is counted once for many calls.
        let count =
            self.game.background.as_ref().map_or(0.0, |b| b.rows as f64 * (index + 2.0) / 4.0);
        let bytes = 32.0 * entries * lines;
        (bytes <= MOST_TABLE_BYTES).then_some((self.rows * look_up + build + count, bytes as usize))
    }

    /// What each node adds to the cost of the direct route.
    fn direct(&self, tree: &Tree, paths: &Paths) -> Vec<f64> {
        let pairs = f64::from(self.game.pairs.is_some());
        let Some(background) = &self.game.background else {
            let points = paths.most_players().div_ceil(2) as f64;
            let split = |node: usize| {
                let partners = pairs * f64::from(paths.places[node].players);
                let term = 0.9 * points + 0.5 + partners * (0.2 * points + 0.8);
                self.rows * 4.0 / self.line * (2.0 + 0.4 * points + self.outputs.sqrt() * term)
            };
            return (0..tree.nodes.len())
                .map(|n| if tree.is_leaf(n) { 0.0 } else { split(n) })
                .collect();
        };
        // A pair of rows reaches a node if, for each player, either of the two satisfies it.
        let either = |share: f64| (share * (2.0 - share)).max(1e-9);
        let mut chances = vec![1.0; tree.nodes.len()];
        for node in (0..tree.nodes.len()).filter(|&node| !tree.is_leaf(node)) {
            let earlier = paths.places[paths.earlier(node).unwrap_or(0)].share;
            for child in tree.children(node) {
                chances[child] =
                    chances[node] * either(paths.places[child].share) / either(earlier);
            }
        }
        let groups = background.rows.div_ceil(GROUP_ROWS) as f64;
        let cost = |(node, chance): (usize, f64)| {
            let players = f64::from(paths.places[node].players);
            let visits = (chance * background.rows as f64 / groups).min(1.5_f64.powf(players));
            let pay =
                f64::from(tree.is_leaf(node)) * self.outputs * pairs * 3.0 * players * players;
            self.rows * groups * visits * (60.0 + pay)
        };
        chances.into_iter().enumerate().map(cost).collect()
    }
}

impl TreePlan {
    /// `line` is the number of values in a line of a table.
    pub fn new(
        game: &Game,
        tree: &Tree,
        paths: &Paths,
        (rows, line): (usize, usize),
        route: Route,
    ) -> Self {
        let outputs = game.outputs_of(tree).len();
        let wanted = vec![outputs > 0 && !tree.is_leaf(0); tree.nodes.len()];
        let mut all_direct =
            Self { fragments: Vec::new(), wanted, costs: [0.0, tree.nodes.len() as f64] };
        let few = rows < FEW_ROWS && game.background.is_none() && route == Route::Cheapest;
        if few || route == Route::Direct || !all_direct.wanted[0] {
            return all_direct;
        }
        let costs = Costs { game, rows: rows as f64, outputs: outputs as f64, line: line as f64 };
        let direct = costs.direct(tree, paths);
        all_direct.costs[1] = direct.iter().sum();
        let tables = cheapest_tables(&costs, tree, paths, &direct, route);

        let mut plan =
            Self { fragments: Vec::new(), wanted: vec![false; direct.len()], costs: [0.0; 2] };
        let mut pending = vec![0];
        while let Some(node) = pending.pop() {
            if let Some((cost, bytes)) = tables[node] {
                plan.fragments.push((node, bytes));
                plan.costs[0] += cost;
            } else if tree.is_leaf(node) {
                plan.wanted[node] = true;
            } else {
                pending.extend(tree.children(node).into_iter().rev());
            }
        }
        for node in (0..direct.len()).rev() {
            plan.wanted[node] |=
                !tree.is_leaf(node) && tree.children(node).iter().any(|&c| plan.wanted[c]);
            plan.costs[1] += f64::from(plan.wanted[node]) * direct[node];
        }
        let pays = plan.costs[0] + plan.costs[1] < all_direct.costs[1];
        if pays || route == Route::Tables { plan } else { all_direct }
    }
}

/// For each node, the cost and bytes of its table, if that is the cheapest way to handle it.
fn cheapest_tables(
    costs: &Costs,
    tree: &Tree,
    paths: &Paths,
    direct: &[f64],
    route: Route,
) -> Vec<Option<(f64, usize)>> {
    let mut tables = vec![None; tree.nodes.len()];
    let mut stack: Vec<Summary> = Vec::new();
    for node in (0..tree.nodes.len()).rev() {
        let place = paths.places[node];
        let mut summary = if tree.is_leaf(node) {
            let payments = costs.payments(place.players.into());
            let patterns = payments * f64::from(place.players).exp2();
            // A leaf that is left out keeps splits above it on the direct route too.
            let splits: f64 = paths.above(node).take(2).map(|(split, _)| direct[split]).sum();
            let cost = if route == Route::Tables { f64::INFINITY } else { direct[node] + splits };
            Summary { tests: Vec::new(), leaves: 1.0, payments, patterns, cost }
        } else {
            let (mut both, right) =
                (stack.pop().unwrap_or_default(), stack.pop().unwrap_or_default());
            let here = (tree.nodes[node].test, costs.game.players.at(tree, node));
            for test in right.tests.into_iter().chain([here]) {
                if both.tests.len() <= MOST_BITS && !both.tests.contains(&test) {
                    both.tests.push(test);
                }
            }
            both.leaves += right.leaves;
            both.payments += right.payments;
            both.patterns += right.patterns;
            both.cost += right.cost;
            both
        };
        let table = costs.table(&summary, place.players as usize, place.depth as usize);
        tables[node] = table.filter(|&(cost, _)| cost < summary.cost);
        summary.cost = tables[node].map_or(summary.cost, |(cost, _)| cost);
        stack.push(summary);
    }
    tables
}
