//! Shares one row's budget of model rows among the background rows.

use super::random::Random;

/// Enough draws from the pool to estimate a slope and a spread.
const LEAST_POOL_DRAWS: usize = 4;
/// A draw from the pool also bears the differences between duels, so it is about this much noisier.
const POOL_NOISE: f64 = 2.5;
/// The precision of a rate. What it leaves of the budget is spent afterwards.
const RATE_BITS: usize = 10;

/// The model rows of one order of `players`, walked forwards and backwards: a *pair*.
pub(super) fn pair_cost(players: usize) -> usize {
    2 * players.saturating_sub(1)
}

/// The model rows of all coalitions but the empty and the full one, whose scores are known.
pub(super) fn enumeration_cost(players: usize) -> f64 {
    if players < 64 { (1_u64 << players).saturating_sub(2) as f64 } else { f64::INFINITY }
}

/// The budget that is enough for an answer, whatever the row.
pub fn least_budget(players: usize, background: usize, outputs: usize) -> usize {
    background.min(LEAST_POOL_DRAWS + outputs) * pair_cost(players)
}

/// The game of the row against one background row.
#[derive(Clone, Copy)]
pub(super) struct Duel {
    pub background: usize,
    /// The players on which the two rows differ.
    pub players: usize,
    /// Their [`enumeration_cost`].
    pub enumeration: f64,
    pub weight: f64,
    /// A guess at the noise of a draw, relative to the other duels'.
    pub noise: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Enumerated,
    /// Its own draws estimate its values.
    Sampled,
    /// Due less than one pair. Each of its draws, if it has any, stands for this share of the pool.
    Pooled(f64),
    /// In the pool, and drawn only to steady the slopes.
    Anchor,
}

#[derive(Clone, Copy)]
pub(super) struct Share {
    pub duel: Duel,
    pub role: Role,
    pub pairs: usize,
}

impl Share {
    pub fn cost(&self) -> usize {
        match self.role {
            Role::Enumerated => self.duel.enumeration as usize,
            _ => self.pairs * pair_cost(self.duel.players),
        }
    }

    pub fn in_pool(&self) -> bool {
        matches!(self.role, Role::Pooled(_) | Role::Anchor)
    }
}

/// `scores` holds the background's, output by output. From [`least_budget`] on, `budget` is kept.
pub(super) fn allocate(
    mut duels: Vec<Duel>,
    scores: &[&[f64]],
    budget: usize,
    mut random: Random,
) -> Vec<Share> {
    if duels.iter().map(|duel| duel.enumeration).sum::<f64>() <= budget as f64 {
        let enumerated = |duel| Share { duel, role: Role::Enumerated, pairs: 0 };
        return duels.into_iter().map(enumerated).collect();
    }
    // In order of cost, a systematic sample costs about the same wherever it starts.
    random.shuffle(&mut duels);
    duels.sort_by_key(|duel| duel.players);
    let start = random.fraction();
    let (mut target, mut cut) = (budget, 0);
    loop {
        let mut shares = round_down(&duels, target as f64, start);
        add_anchors(&mut shares, scores);
        let cost: usize = shares.iter().map(Share::cost).sum();
        if cost <= budget || target == 0 {
            spend(&mut shares, budget.saturating_sub(cost));
            return shares;
        }
        cut = (cost - budget).max(2 * cut);
        target = target.saturating_sub(cut);
    }
}

/// The pairs that a duel is due, at a `rate` for each unit of `weight * noise`.
fn due(duel: &Duel, rate: f64) -> f64 {
    let plain = rate * duel.weight * duel.noise;
    plain.max((POOL_NOISE * plain).min(1.0))
}

fn is_affordable(duel: &Duel, rate: f64) -> bool {
    duel.enumeration <= due(duel, rate) * pair_cost(duel.players) as f64
}

/// The highest rate that `target` pays for, if duels are enumerated where that is cheaper.
fn rate(duels: &[Duel], target: f64) -> f64 {
    let unit = |duel: &Duel| duel.weight * duel.noise * pair_cost(duel.players) as f64;
    let fits = |rate: f64| {
        let cost =
            |duel: &Duel| duel.enumeration.min(due(duel, rate) * pair_cost(duel.players) as f64);
        duels.iter().map(cost).sum::<f64>() <= target
    };
    let mut low = target / (POOL_NOISE * duels.iter().map(unit).sum::<f64>());
    while low.is_normal() && fits(2.0 * low) {
        low *= 2.0;
    }
    let mut step = low;
    for _ in 0..RATE_BITS {
        step /= 2.0;
        low += if fits(low + step) { step } else { 0.0 };
    }
    low
}

fn round_down(duels: &[Duel], target: f64, start: f64) -> Vec<Share> {
    let rate = rate(duels, target);
    let share = |&duel: &Duel| {
        let pairs = due(&duel, rate) as usize;
        match pairs {
            _ if is_affordable(&duel, rate) => Share { duel, role: Role::Enumerated, pairs: 0 },
            0 => Share { duel, role: Role::Pooled(0.0), pairs },
            _ => Share { duel, role: Role::Sampled, pairs },
        }
    };
    let mut shares: Vec<Share> = duels.iter().map(share).collect();
    draw_from_pool(shares.iter_mut().filter(|share| share.in_pool()).collect(), rate, start);
    shares
}

/// Systematic sampling, in proportion to `weight * noise`.
fn draw_from_pool(mut pool: Vec<&mut Share>, rate: f64, start: f64) {
    let size: f64 = pool.iter().map(|share| share.duel.weight * share.duel.noise).sum();
    let draws = ((POOL_NOISE * rate * size) as usize).max(LEAST_POOL_DRAWS);
    if pool.len() <= draws {
        return pool.into_iter().for_each(|share| (share.role, share.pairs) = (Role::Sampled, 1));
    }
    let (mut passed, mut drawn, mut total) = (0.0, 0, 0.0);
    for share in &mut pool {
        passed += share.duel.weight * share.duel.noise;
        let reached = ((passed / size * draws as f64 + start) as usize).min(draws);
        share.pairs = reached - std::mem::replace(&mut drawn, reached);
        total += share.pairs as f64 / share.duel.noise;
    }
    for share in pool {
        share.role = Role::Pooled(1.0 / (share.duel.noise * total));
    }
}

/// The weight of the pool, and how far its mean score lies above that of its draws.
pub(super) fn pool_gap(shares: &[Share], scores: &[f64]) -> (f64, f64) {
    let drawn = drawn_mean(shares, scores);
    let (mut mass, mut above) = (0.0, 0.0);
    for Share { duel, .. } in shares.iter().filter(|share| share.in_pool()) {
        mass += duel.weight;
        above += duel.weight * (scores[duel.background] - drawn);
    }
    (mass, if mass > 0.0 { above / mass } else { 0.0 })
}

/// The score and the part of the pool of each duel that was drawn from it.
fn drawn(shares: &[Share], scores: &[f64]) -> impl Iterator<Item = (f64, f64)> {
    shares.iter().filter(|share| share.pairs > 0).filter_map(|share| match share.role {
        Role::Pooled(part) => Some((scores[share.duel.background], part * share.pairs as f64)),
        _ => None,
    })
}

/// Exact if the scores are all the same.
pub(super) fn drawn_mean(shares: &[Share], scores: &[f64]) -> f64 {
    let first = drawn(shares, scores).next().map_or(0.0, |(score, _)| score);
    first + drawn(shares, scores).map(|(score, part)| part * (score - first)).sum::<f64>()
}

/// Draws that miss a rare event cannot say which player it is due to, so the most extreme of
/// the rows that they missed joins them.
fn add_anchors(shares: &mut [Share], scores: &[&[f64]]) {
    for scores in scores {
        let (mean, (_, gap)) = (drawn_mean(shares, scores), pool_gap(shares, scores));
        let distance = |share: &Share| (scores[share.duel.background] - mean).abs();
        let spread: f64 = drawn(shares, scores).map(|(own, part)| part * (own - mean).abs()).sum();
        let mut anchors = shares.iter().filter(|share| share.role == Role::Anchor);
        if gap.abs() <= spread || anchors.any(|anchor| distance(anchor) >= gap.abs()) {
            continue;
        }
        let pool = shares.iter_mut().filter(|share| share.in_pool());
        let farthest = pool.max_by(|a, b| distance(a).total_cmp(&distance(b)));
        if let Some(share) = farthest.filter(|share| share.pairs == 0) {
            (share.role, share.pairs) = (Role::Anchor, 1);
        }
    }
}

/// Gives what rounding left over to the duels whose next pair removes most variance.
fn spend(shares: &mut [Share], mut left: usize) {
    let gain = |share: &Share| {
        let Share { duel, pairs, .. } = share;
        (duel.weight * duel.noise).powi(2) / (pairs * (pairs + 1)) as f64
    };
    let mut sampled: Vec<_> = shares.iter_mut().filter(|own| own.role == Role::Sampled).collect();
    sampled.sort_by(|a, b| gain(b).total_cmp(&gain(a)));
    for share in sampled {
        let mut more = Share { pairs: share.pairs + 1, ..*share };
        if share.duel.enumeration <= more.cost() as f64 {
            (more.role, more.pairs) = (Role::Enumerated, 0);
        }
        if let Some(rest) = (left + share.cost()).checked_sub(more.cost()) {
            (*share, left) = (more, rest);
        }
    }
}
