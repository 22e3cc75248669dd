//! A function of margins, as a list of steps that each fill a register of lanes.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use fearless_simd::{Level, dispatch};

use crate::Error;
use crate::error::check_shape;

const LANES: usize = 64;
pub(crate) type Register = [f64; LANES];

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Abs,
    Exp,
    Expm1,
    Log,
    Power(f64),
    Sigmoid,
    Softplus,
    /// 1 above zero, else 0.
    Step,
}

#[derive(Clone, Copy, Debug)]
pub enum Binary {
    Divide,
    Maximum,
    Minimum,
    Multiply,
}

/// Operands are the numbers of earlier steps.
#[derive(Clone, Debug)]
pub enum Step {
    Margin(usize),
    /// One of the numbers that come with the explained row, such as its label.
    Given(usize),
    /// A constant, plus operands times their weights.
    Total(f64, Vec<(usize, f64)>),
    Unary(Unary, usize),
    Binary(Binary, [usize; 2]),
    /// The second operand where the first is above zero, else the third.
    Where([usize; 3]),
    /// Straight lines between points whose `xs` never fall, and flat beyond the ends.
    Interpolate {
        operand: usize,
        xs: Vec<f64>,
        ys: Vec<f64>,
    },
}

/// The numbers that come with the explained rows.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    /// The same for all lanes.
    Shared(&'a [f64]),
    /// A line of lanes for each.
    Lanes(&'a [f64]),
}

#[derive(Clone, Debug)]
pub struct Formula {
    steps: Vec<Step>,
    /// The step behind each output.
    results: Vec<usize>,
    margins: usize,
    given: usize,
}

impl Formula {
    pub fn new(steps: Vec<Step>, results: Vec<usize>, margins: usize) -> Result<Self, Error> {
        let mut given = 0;
        for (at, step) in steps.iter().enumerate() {
            let earlier = |operands: &[usize]| operands.iter().all(|&operand| operand < at);
            let sound = match step {
                Step::Margin(margin) => *margin < margins,
                Step::Given(number) => {
                    given = given.max(number.saturating_add(1));
                    *number < 1 << 16
                }
                Step::Total(_, terms) => terms.iter().all(|&(operand, _)| operand < at),
                Step::Unary(_, operand) => *operand < at,
                Step::Binary(_, operands) => earlier(operands),
                Step::Where(operands) => earlier(operands),
                Step::Interpolate { operand, xs, ys } => {
                    let finite = xs.iter().chain(ys).all(|number| number.is_finite());
                    let paired = !xs.is_empty() && xs.len() == ys.len();
                    *operand < at && paired && finite && xs.is_sorted()
                }
            };
            if !sound {
                return Err(Error::Request("a formula reads what it lacks, or has a bad table"));
            }
        }
        if margins == 0 || results.is_empty() || results.iter().any(|&step| step >= steps.len()) {
            return Err(Error::Request("a formula needs margins, and results among its steps"));
        }
        Ok(Self { steps, results, margins, given })
    }

    pub fn margins(&self) -> usize {
        self.margins
    }

    pub fn outputs(&self) -> usize {
        self.results.len()
    }

    /// How many numbers must come with a row.
    pub fn given(&self) -> usize {
        self.given
    }

    /// Every slice has one line of lanes after another.
    pub fn evaluate(&self, margins: &[f64], given: &[f64], out: &mut [f64]) -> Result<(), Error> {
        let lanes = out.len() / self.outputs();
        check_shape("results", self.outputs() * lanes, out.len())?;
        check_shape("margins", self.margins.saturating_mul(lanes), margins.len())?;
        check_shape("given numbers", self.given * lanes, given.len())?;
        self.apply(Level::new(), margins, Given::Lanes(given), out, &mut Vec::new());
        Ok(())
    }

    /// [`Self::evaluate`] for shapes that fit. Every instruction set gives the same bits.
    pub(crate) fn apply(
        &self,
        level: Level,
        margins: &[f64],
        given: Given,
        out: &mut [f64],
        registers: &mut Vec<Register>,
    ) {
        registers.resize(self.steps.len(), [0.0; LANES]);
        dispatch!(level, _ => self.run(margins, given, out, registers));
    }

    #[inline(always)]
    fn run(&self, margins: &[f64], given: Given, out: &mut [f64], registers: &mut [Register]) {
        let lanes = out.len() / self.outputs();
        for start in (0..lanes).step_by(LANES) {
            let len = LANES.min(lanes - start);
            let part = |line: usize| line * lanes + start..line * lanes + start + len;
            for (at, step) in self.steps.iter().enumerate() {
                let (earlier, rest) = registers.split_at_mut(at);
                let new = &mut rest[0][..len];
                match (step, given) {
                    (Step::Margin(line), _) => new.copy_from_slice(&margins[part(*line)]),
                    (Step::Given(line), Given::Lanes(all)) => {
                        new.copy_from_slice(&all[part(*line)]);
                    }
                    (Step::Given(line), Given::Shared(all)) => new.fill(all[*line]),
                    (Step::Total(constant, terms), _) => {
                        new.fill(*constant);
                        for &(operand, weight) in terms {
                            for (new, x) in new.iter_mut().zip(&earlier[operand]) {
                                *new += weight * x;
                            }
                        }
                    }
                    (Step::Unary(unary, operand), _) => unary.fill(&earlier[*operand], new),
                    (Step::Binary(binary, [a, b]), _) => {
                        binary.fill(&earlier[*a], &earlier[*b], new)
                    }
                    (Step::Where([test, a, b]), _) => {
                        let sides = earlier[*a].iter().zip(&earlier[*b]);
                        for ((new, &test), (&a, &b)) in
                            new.iter_mut().zip(&earlier[*test]).zip(sides)
                        {
                            *new = if test > 0.0 { a } else { b };
                        }
                    }
                    (Step::Interpolate { operand, xs, ys }, _) => {
                        interpolate(xs, ys, &earlier[*operand], new);
                    }
                }
            }
            for (line, &step) in self.results.iter().enumerate() {
                out[part(line)].copy_from_slice(&registers[step][..len]);
            }
        }
    }
}

/// A loop that is compiled where it stands, and so with the caller's instruction set.
macro_rules! each {
    ($out:ident, $lanes:expr, $lane:pat => $value:expr) => {
        for (out, $lane) in $out.iter_mut().zip($lanes) {
            *out = $value;
        }
    };
}

impl Unary {
    #[inline(always)]
    fn fill(self, lanes: &Register, out: &mut [f64]) {
        match self {
            Self::Abs => each!(out, lanes, &x => x.abs()),
            Self::Exp => each!(out, lanes, &x => exp(x)),
            Self::Expm1 => each!(out, lanes, &x => x.exp_m1()),
            Self::Log => each!(out, lanes, &x => log(x)),
            Self::Power(power) => each!(out, lanes, &x => x.powf(power)),
            Self::Sigmoid => each!(out, lanes, &x => 1.0 / (1.0 + exp(-x))),
            Self::Softplus => each!(out, lanes, &x => x.max(0.0) + exp(-x.abs()).ln_1p()),
            Self::Step => each!(out, lanes, &x => if x > 0.0 { 1.0 } else { 0.0 }),
        }
    }
}

impl Binary {
    /// NaN spreads, as in NumPy.
    #[inline(always)]
    fn fill(self, first: &Register, second: &Register, out: &mut [f64]) {
        let both = first.iter().zip(second);
        match self {
            Self::Divide => each!(out, both, (&a, &b) => a / b),
            Self::Maximum => each!(out, both, (&a, &b) => if a > b || a.is_nan() { a } else { b }),
            Self::Minimum => each!(out, both, (&a, &b) => if a < b || a.is_nan() { a } else { b }),
            Self::Multiply => each!(out, both, (&a, &b) => a * b),
        }
    }
}

/// The lanes search in step, to hide each other's latency.
#[inline(always)]
fn interpolate(xs: &[f64], ys: &[f64], lanes: &Register, out: &mut [f64]) {
    let (mut lows, mut size) = ([0; LANES], xs.len());
    while size > 1 {
        let half = size / 2;
        for (low, &x) in lows.iter_mut().zip(&lanes[..out.len()]) {
            *low = std::hint::select_unpredictable(xs[*low + half] <= x, *low + half, *low);
        }
        size -= half;
    }
    each!(out, lanes.iter().zip(lows), (&x, low) => {
        if x <= xs[low] || (low + 1 == xs.len() && !x.is_nan()) {
            ys[low]
        } else {
            let high = (low + 1).min(xs.len() - 1);
            ys[low] + (ys[high] - ys[low]) / (xs[high] - xs[low]) * (x - xs[low])
        }
    });
}

/// Adding this rounds to a whole number, which then stands in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// ln 2 in two parts, of which the first times any exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(LN_2.to_bits() >> 21 << 21);
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;

/// `e^x = 2^k e^r`, by Taylor's series for `|r| <= ln 2 / 2`. Unlike the system's, it vectorises.
#[inline(always)]
fn exp(x: f64) -> f64 {
    const TERMS: [f64; 14] = {
        let (mut terms, mut at) = ([1.0; 14], 1);
        while at < terms.len() {
            terms[at] = terms[at - 1] / at as f64;
            at += 1;
        }
        terms
    };
    let x = x.clamp(-746.0, 710.0);
    let k = (x * LOG2_E + ROUNDER) - ROUNDER;
    let r = (x - k * LN_2_HIGH) - k * LN_2_LOW;
    // Even and odd terms make two chains, which run side by side.
    let (square, mut even, mut odd) = (r * r, TERMS[12], TERMS[13]);
    for at in [10, 8, 6, 4, 2] {
        (even, odd) = (even * square + TERMS[at], odd * square + TERMS[at + 1]);
    }
    let series = 1.0 + (r + square * (even + r * odd));
    // Two factors reach infinity and the subnormal numbers.
    let power = |k: f64| f64::from_bits((k + (ROUNDER + 1023.0)).to_bits() << 52);
    let half = (0.5 * k + ROUNDER) - ROUNDER;
    series * power(half) * power(k - half)
}

/// `ln(2^k m) = k ln 2 + 2 atanh((m - 1) / (m + 1))`, for `m` within a factor of √2 of 1.
#[inline(always)]
fn log(x: f64) -> f64 {
    let tiny = x < f64::MIN_POSITIVE;
    let bits = (if tiny { x * (1_u64 << 54) as f64 } else { x }).to_bits();
    let exponent = bits.wrapping_add(1_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let m = f64::from_bits(bits.wrapping_sub(exponent << 52).wrapping_add(1_f64.to_bits()));
    let bias = ROUNDER + if tiny { 1077.0 } else { 1023.0 };
    let k = f64::from_bits(ROUNDER.to_bits() | exponent) - bias;
    let s = (m - 1.0) / (m + 1.0);
    let mut series = 0.0;
    for odd in [21.0, 19.0, 17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0] {
        series = (series + 2.0 / odd) * (s * s);
    }
    let found = k * LN_2_HIGH + (2.0 * s + (s * series + k * LN_2_LOW));
    let beyond = if x == 0.0 { f64::NEG_INFINITY } else { f64::NAN };
    let found = if x > 0.0 { found } else { beyond };
    if x == f64::INFINITY { x } else { found }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(ours: f64, theirs: f64) -> bool {
        let close = (ours - theirs).abs() <= 3.0 * f64::EPSILON * theirs.abs() + 1e-323;
        ours == theirs || (close && theirs.is_finite()) || (ours.is_nan() && theirs.is_nan())
    }

    #[test]
    fn exp_and_log_agree_with_the_system_to_rounding() {
        let edges = [0.0, -0.0, 1.0, 5e-324, f64::MAX, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        for x in (-80_000..80_000).map(|at| f64::from(at) * 0.009_713).chain(edges) {
            assert!(agree(exp(x), x.exp()), "exp {x}");
            assert!(agree(log(x), x.ln()) && agree(log(x.exp()), x.exp().ln()), "log {x}");
        }
    }

    #[test]
    fn steps_that_read_what_they_lack_are_refused() {
        let falling = Step::Interpolate { operand: 0, xs: vec![1.0, 0.0], ys: vec![0.0; 2] };
        for step in [Step::Margin(1), Step::Unary(Unary::Exp, 1), Step::Where([0, 0, 2]), falling] {
            assert!(Formula::new(vec![Step::Margin(0), step], vec![1], 1).is_err());
        }
    }
}
