//! A goal on a model's margins, in a shape that lets upper bounds rule a box out.
//!
//! A goal holds when all its clauses do. A clause asks a sum of terms to reach a bound. A term is
//! a rising function of a form, and a form is a weighted sum of margins, so itself a sum of trees.
//! Raising any form therefore never breaks a goal.

use std::ops::Range;

use crate::Error;

/// One step of a term.
#[derive(Clone, Debug)]
pub enum Bend {
    /// A slope and an intercept.
    Line(f64, f64),
    Sigmoid,
    Logit,
    Exp,
    /// Straight lines through points in order of `x`, and flat beyond the ends.
    Points(Vec<(f64, f64)>),
}

impl Bend {
    #[inline]
    fn at(&self, x: f64) -> f64 {
        match self {
            Self::Line(slope, intercept) => slope * x + intercept,
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Logit => (x.max(1e-300) / (1.0 - x).max(1e-300)).ln(),
            Self::Exp => x.min(600.0).exp(),
            Self::Points(points) => match points.split_at(points.partition_point(|p| p.0 <= x)) {
                ([.., (x0, y0)], [(x1, y1), ..]) => y0 + (y1 - y0) * ((x - x0) / (x1 - x0)),
                ([.., (_, y)], []) | ([], [(_, y), ..]) => *y,
                ([], []) => x,
            },
        }
    }
}

/// The form `weights · margins + offset`, through some bends that together never fall.
#[derive(Clone, Debug)]
pub struct Term {
    pub weights: Vec<f64>,
    pub offset: f64,
    pub bends: Vec<Bend>,
}

pub struct Goal {
    pub(super) terms: Vec<Term>,
    /// The terms of each clause, and its bound.
    clauses: Vec<(Range<usize>, f64)>,
    /// The bound, if the goal is only that one form reaches it, as most are.
    floor: Option<f64>,
}

impl Goal {
    pub fn new(clauses: Vec<(Vec<Term>, f64)>) -> Result<Self, Error> {
        let mut goal = Self { terms: Vec::new(), clauses: Vec::new(), floor: None };
        for (terms, bound) in clauses {
            let sound =
                |term: &Term| term.weights.iter().chain([&term.offset]).all(|x| x.is_finite());
            if terms.is_empty() || bound.is_nan() || !terms.iter().all(sound) {
                return Err(Error::Request("a clause needs a bound and finite terms"));
            }
            goal.clauses.push((goal.terms.len()..goal.terms.len() + terms.len(), bound));
            goal.terms.extend(terms);
        }
        if goal.clauses.is_empty() {
            return Err(Error::Request("a goal needs a clause"));
        }
        let is_plain = matches!(&goal.terms[..], [term] if term.bends.is_empty());
        goal.floor = is_plain.then_some(goal.clauses[0].1);
        Ok(goal)
    }

    /// How far a clause is from holding; exactly 0 if it holds. Only the search's order depends
    /// on the size, which for curved terms is a log ratio so that their flat ends still guide it.
    #[inline]
    fn gap(&self, clause: usize, form: &impl Fn(usize) -> f64) -> f64 {
        let (terms, bound) = &self.clauses[clause];
        let (mut total, mut curved) = (0.0, false);
        for at in terms.clone() {
            let bends = &self.terms[at].bends;
            curved |= !bends.is_empty();
            total += bends.iter().fold(form(at), |x, bend| bend.at(x));
        }
        if total >= *bound {
            return 0.0;
        }
        let logs = curved && total * bound > 0.0;
        let gap = if logs { (total / bound).ln().abs() } else { bound - total };
        gap.max(f64::MIN_POSITIVE)
    }

    /// The distance to the goal, given each form's value. It is 0 exactly when the goal holds.
    #[inline]
    pub(super) fn distance(&self, form: impl Fn(usize) -> f64) -> f64 {
        match self.floor {
            Some(floor) => (floor - form(0)).max(0.0),
            None => (0..self.clauses.len()).map(|clause| self.gap(clause, &form)).sum(),
        }
    }

    #[inline]
    pub(super) fn holds(&self, form: impl Fn(usize) -> f64) -> bool {
        match self.floor {
            Some(floor) => form(0) >= floor,
            None => (0..self.clauses.len()).all(|clause| self.gap(clause, &form) == 0.0),
        }
    }

    /// The forms of the clause that is furthest from holding.
    pub(super) fn neediest(&self, forms: &[f64]) -> Range<usize> {
        let gap = |clause: &usize| self.gap(*clause, &|at| forms[at]);
        let worst = (0..self.clauses.len()).max_by(|a, b| gap(a).total_cmp(&gap(b)));
        self.clauses[worst.unwrap_or(0)].0.clone()
    }
}
