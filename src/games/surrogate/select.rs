//! Chooses a surrogate's terms from the moments alone.

use super::matrix::{add_scaled, dot, pick};
use super::neighbourhood::Moments;
use super::{Recipe, Selection};

/// The penalty of the fit that ranks all terms, as in the `lime` package.
const RANKING_PENALTY: f64 = 0.01;
/// A penalty that only keeps collinear regressors apart.
const JITTER: f64 = 1e-8;
/// The lasso's path ends when its correlations have fallen to this share of the first.
const PATH_END: f64 = 1e-9;

/// Exactly `recipe.keep` terms. Ties, and places that a method leaves empty, go by position.
pub fn choose(moments: &Moments, recipe: &Recipe, multipliers: &[f64]) -> Vec<usize> {
    let count = recipe.term_count();
    if recipe.keep == count {
        return (0..count).collect();
    }
    let mut terms = match recipe.selection {
        Selection::Forward => forward(moments, recipe),
        Selection::Highest => highest(moments, recipe, multipliers),
        Selection::Lasso => lasso(moments, recipe),
    };
    let rest: Vec<_> = (0..count).filter(|term| !terms.contains(term)).collect();
    terms.extend(rest);
    terms.truncate(recipe.keep);
    terms
}

/// The first item with the least key.
fn least<T>(items: impl Iterator<Item = (T, f64)>) -> Option<(T, f64)> {
    items.min_by(|a, b| a.1.total_cmp(&b.1))
}

fn highest(moments: &Moments, recipe: &Recipe, multipliers: &[f64]) -> Vec<usize> {
    let all = Vec::from_iter(0..multipliers.len());
    let slopes = moments.scatter.factor(&all, RANKING_PENALTY).solve(moments.cross.clone());
    let mut contributions = vec![0.0; recipe.term_count()];
    for (regressor, &term) in recipe.terms.iter().enumerate() {
        contributions[term] += slopes[regressor] * multipliers[regressor];
    }
    let mut terms = Vec::from_iter(0..contributions.len());
    terms.sort_by(|&a, &b| f64::abs(contributions[b]).total_cmp(&f64::abs(contributions[a])));
    terms
}

fn forward(moments: &Moments, recipe: &Recipe) -> Vec<usize> {
    let members: Vec<_> = (0..recipe.term_count()).map(|t| recipe.regressors_of(&[t])).collect();
    // What is left of the moments once the chosen regressors are projected out.
    let (mut scatter, mut cross) = (moments.scatter.clone(), moments.cross.clone());
    let mut terms = Vec::new();
    while terms.len() < recipe.keep {
        let loss = |term: usize| {
            let term_cross = pick(&cross, &members[term]);
            (
                term,
                -dot(
                    &scatter.factor(&members[term], JITTER).solve(term_cross.clone()),
                    &term_cross,
                ),
            )
        };
        let open = (0..members.len()).filter(|term| !terms.contains(term));
        let Some((best, _)) = least(open.map(loss)) else { break };
        terms.push(best);
        for &regressor in &members[best] {
            let line = scatter[regressor].to_vec();
            let pivot = line[regressor].max(0.0) + JITTER;
            for (other, share) in line.iter().enumerate() {
                add_scaled(&mut scatter[other], -share / pivot, &line);
            }
            let slope = cross[regressor] / pivot;
            add_scaled(&mut cross, -slope, &line);
        }
    }
    terms
}

/// Least angle regression with the lasso's rule for leaving (Efron, Hastie, Johnstone and
/// Tibshirani, 2004), until one term too many would enter.
fn lasso(moments: &Moments, recipe: &Recipe) -> Vec<usize> {
    let mut correlations = moments.cross.clone();
    let Some((first, top)) = least(correlations.iter().map(|c| -c.abs()).enumerate()) else {
        return Vec::new();
    };
    let (mut active, mut level) = (vec![first], -top);
    let mut slopes = vec![0.0; correlations.len()];
    let mut terms = vec![recipe.terms[first]];
    // Paths are seldom much longer than the number of regressors. The bound stops a cycle.
    for _ in 0..8 * slopes.len() {
        let signs = active.iter().map(|&at| correlations[at].signum()).collect();
        let heading = moments.scatter.factor(&active, JITTER).solve(signs);
        let mut decline = vec![0.0; slopes.len()];
        for (&at, &rate) in active.iter().zip(&heading) {
            add_scaled(&mut decline, rate, &moments.scatter[at]);
        }
        let entries = (0..slopes.len()).filter(|at| !active.contains(at)).flat_map(|at| {
            let reach = |sign: f64| (level - sign * correlations[at]) / (1.0 - sign * decline[at]);
            [(at, reach(1.0)), (at, reach(-1.0))]
        });
        let exits = active.iter().zip(&heading).map(|(&at, rate)| (at, -slopes[at] / rate));
        let ahead = entries.chain(exits).filter(|&(_, step)| step > PATH_END * level);
        let Some((next, step)) = least(ahead).filter(|(_, step)| level - step > PATH_END * -top)
        else {
            break;
        };
        active.iter().zip(&heading).for_each(|(&at, rate)| slopes[at] += step * rate);
        add_scaled(&mut correlations, -step, &decline);
        level -= step;
        if active.contains(&next) {
            active.retain(|&at| at != next);
            slopes[next] = 0.0;
        } else {
            active.push(next);
        }
        let mut entered: Vec<_> = active.iter().map(|&at| recipe.terms[at]).collect();
        entered.sort_unstable();
        entered.dedup();
        if entered.len() > recipe.keep {
            break;
        }
        terms = entered;
    }
    terms
}
