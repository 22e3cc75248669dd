//! A weighted ridge regression, with sandwich standard errors.

use super::matrix::{Square, add_scaled, dot, pick};
use super::neighbourhood::{Design, Moments, Neighbourhood, Scores};
use super::{Estimate, Fit, Recipe};

pub fn fit(
    near: &Neighbourhood<impl Design>,
    (output, scores): (usize, &Scores),
    moments: &Moments,
    recipe: &Recipe,
    terms: &[usize],
    multipliers: &[f64],
) -> Fit {
    let chosen = recipe.regressors_of(terms);
    let (cross, means) = (pick(&moments.cross, &chosen), pick(moments.mean_gaps, &chosen));
    let mut target = cross.clone();
    if let Some(prior) = recipe.prior {
        add_scaled(&mut target, recipe.penalty, &pick(prior.line(output), &chosen));
    }
    let factor = moments.scatter.factor(&chosen, recipe.penalty);
    let slopes = factor.solve(target.clone());
    let prediction = moments.mean_score + dot(&slopes, &means);
    let fitted = dot(&slopes, &target) - recipe.penalty * dot(&slopes, &slopes);

    let mut residuals: Vec<f64> = scores.values.iter().map(|score| score - prediction).collect();
    near.design.add_combination(&chosen, &slopes, &mut residuals);
    let noise = noise(near, scores, moments, &chosen, residuals);
    let inverse = factor.inverse();
    let spread: Vec<_> = (0..chosen.len()).map(|i| noise.times(&inverse[i])).collect();
    let covariance = |i: usize, j: usize| dot(&spread[i], &inverse[j]);
    let estimate = |value, variance: f64| Estimate { value, std_error: variance.max(0.0).sqrt() };

    let mut coefficients = vec![Estimate::default(); multipliers.len()];
    for (i, &regressor) in chosen.iter().enumerate() {
        coefficients[regressor] = estimate(slopes[i], covariance(i, i));
    }
    let contribution = |&term: &usize| {
        let in_term = (0..chosen.len()).filter(|&i| recipe.terms[chosen[i]] == term);
        let in_term: Vec<_> = in_term.map(|i| (i, multipliers[chosen[i]])).collect();
        let (mut value, mut variance) = (0.0, 0.0);
        for &(i, multiplier) in &in_term {
            value += multiplier * slopes[i];
            variance += multiplier
                * in_term.iter().map(|&(j, other)| other * covariance(i, j)).sum::<f64>();
        }
        (term, estimate(value, variance))
    };
    Fit {
        contributions: terms.iter().map(contribution).collect(),
        coefficients,
        prediction,
        r2: moments.r2(2.0 * dot(&slopes, &cross) - fitted),
        ..Fit::default()
    }
}

/// The covariance, from one sample to another, of the right-hand side of the normal equations.
fn noise(
    near: &Neighbourhood<impl Design>,
    scores: &Scores,
    moments: &Moments,
    chosen: &[usize],
    mut residuals: Vec<f64>,
) -> Square {
    residuals.iter_mut().for_each(|residual| *residual *= *residual);
    add_scaled(&mut residuals, 1.0, &scores.variances);
    residuals.iter_mut().zip(&near.squared_weights).for_each(|(square, w)| *square *= w);
    let (raw, one) = (near.design.products(chosen, &residuals), chosen.len());
    let means = pick(moments.mean_gaps, chosen);
    let varies: Vec<bool> = chosen.iter().map(|&at| moments.scatter[at][at] > 0.0).collect();
    // Residuals are too small by the degrees of freedom that the fit took.
    let taken = 1 + varies.iter().filter(|&&varies| varies).count();
    let correction = near.size / (near.size - taken as f64).max(1.0);
    Square::from_fn(one, |i, j| {
        let centred = raw[i][j] - means[i] * raw[one][j] - means[j] * raw[one][i]
            + means[i] * means[j] * raw[one][one];
        if varies[i] && varies[j] { correction * centred } else { 0.0 }
    })
}
