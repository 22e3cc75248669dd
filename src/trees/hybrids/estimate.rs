//! From the draws of one output to its Shapley values and their standard errors.
//!
//! A draw `y` is what a player adds to the output along a pair of orders. Its *control* `c` is
//! what it adds to the margins, times the output's mean slope in each. The mean of `c` over all
//! orders and background rows is known, and so is that of `t`, the sum of `y - c` over the players.
//! Regressing `y` on both removes the part of its error that shows in them.

/// A slope leans towards its prior by this much of the squared error that it is to correct, which
/// decides only where the draws show far less spread than that error.
const PRIOR: f64 = 1.0 / 32.0;

/// One player's weighted means, and the variances and covariances of those means.
#[derive(Clone, Copy, Default)]
struct Moments {
    y: f64,
    c: f64,
    yy: f64,
    yc: f64,
    cc: f64,
    yt: f64,
    ct: f64,
    /// The sum of the squares of the terms of `cc`, which shows how few draws it rests on.
    cc_squares: f64,
    /// The means of the stratum so far.
    recent: [f64; 2],
}

#[derive(Clone, Default)]
pub(super) struct Estimate {
    players: Vec<Moments>,
    t: f64,
    tt: f64,
    recent: f64,
}

/// A seat's place among the draws.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub weight: f64,
    /// How many seats of its stratum came before it, and how many that has.
    pub earlier: usize,
    pub size: usize,
    /// The mean square of the stratum's weights.
    pub square: f64,
}

/// What is known of an output without sampling.
pub(super) struct Known<'a> {
    /// The sum of its values.
    pub total: f64,
    /// The exact mean of each player's control.
    pub controls: Option<&'a [f64]>,
    /// The variance that rounded leaves may add to a value.
    pub noise: f64,
    /// Whether the model reads each player.
    pub read: &'a [bool],
}

impl Estimate {
    pub fn clear(&mut self, players: usize) {
        self.players.clear();
        self.players.resize(players, Moments::default());
        (self.t, self.tt, self.recent) = (0.0, 0.0, 0.0);
    }

    /// Takes in one seat's draws and controls, by Welford's update within its stratum.
    #[inline(always)]
    pub fn add(&mut self, place: Place, draws: &[f64], controls: &[f64]) {
        let (earlier, size) = (place.earlier as f64, place.size as f64);
        let step = 1.0 / (earlier + 1.0);
        let factor = place.square * size / (size - 1.0).max(1.0) * earlier * step;
        let t: f64 = draws.iter().zip(controls).map(|(y, c)| y - c).sum();
        let dt = t - self.recent;
        self.t += place.weight * t;
        self.tt += factor * dt * dt;
        self.recent = t - (1.0 - step) * dt;
        for ((sums, &y), &c) in self.players.iter_mut().zip(draws).zip(controls) {
            let (dy, dc) = (y - sums.recent[0], c - sums.recent[1]);
            sums.recent = [y - (1.0 - step) * dy, c - (1.0 - step) * dc];
            sums.y += place.weight * y;
            sums.c += place.weight * c;
            sums.yy += factor * dy * dy;
            sums.yc += factor * dy * dc;
            sums.cc += factor * dc * dc;
            sums.yt += factor * dy * dt;
            sums.ct += factor * dc * dt;
            sums.cc_squares += (factor * dc * dc).powi(2);
        }
    }

    /// Fills `values`, which then sum to the total, and their standard errors.
    pub fn finish(&self, known: &Known, values: &mut [f64], errors: &mut [f64]) {
        let control = |player: usize| known.controls.map_or(0.0, |controls| controls[player]);
        let t_miss = known.total - (0..values.len()).map(control).sum::<f64>() - self.t;
        let tt = self.tt + PRIOR * t_miss * t_miss + known.noise;
        for (player, sums) in self.players.iter().enumerate() {
            // First `t` is taken out of both `y` and `c`.
            let (y_slope, c_slope) = (ratio(sums.yt, tt), ratio(sums.ct, tt));
            let yy = sums.yy - y_slope * sums.yt;
            let (yc, cc) = (sums.yc - y_slope * sums.ct, (sums.cc - c_slope * sums.ct).max(0.0));
            let c_miss = control(player) - sums.c - c_slope * t_miss;
            let prior = PRIOR * c_miss * c_miss;
            let slope = ratio(yc + prior, cc + prior);
            values[player] = sums.y + y_slope * t_miss + slope * c_miss;
            // A slope that rests on few draws, or on none, fits them too well and is itself unsure.
            let few =
                ratio(sums.cc_squares, sums.cc * sums.cc).max(ratio(prior, cc + prior).powi(2));
            let residual = (yy - 2.0 * slope * yc + slope * slope * cc).max(0.0);
            errors[player] = residual * (1.0 + 2.0 * few) + (few * slope * c_miss).powi(2) / 2.0;
            if sums.y != 0.0 || sums.yy != 0.0 || values[player] != 0.0 {
                errors[player] += known.noise + (f64::EPSILON * values[player]).powi(2);
            }
        }
        // What the sum still misses goes to the players in proportion to their variances.
        let (miss, variance) =
            (known.total - values.iter().sum::<f64>(), errors.iter().sum::<f64>());
        let read = known.read.iter().filter(|&&read| read).count() as f64;
        let unseen = variance == 0.0 && miss.abs() > known.noise.sqrt() * 1e-6;
        for ((value, error), &is_read) in values.iter_mut().zip(errors).zip(known.read) {
            let share =
                if unseen { ratio(f64::from(is_read), read) } else { ratio(*error, variance) };
            *value += share * miss;
            *error = (*error + (share * miss).powi(2)).sqrt();
        }
    }
}

fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}
