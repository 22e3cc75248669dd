//! One explained row with 64 background rows, and the margins of any of their hybrids.

use fearless_simd::{dispatch, prelude::*};

use super::bits::{Line, Outcome, WORDS, Walker};
use super::game::Prepared;
use super::{MarginGame, SEATS};
use crate::Tile;

pub(super) struct Panel<'a> {
    game: &'a MarginGame,
    /// The seated rows.
    tile: Tile,
    outcomes: Vec<Outcome>,
    /// For each test of a combination and each of its variants, the seats that go right.
    variants: Vec<u64>,
    /// For each margin, the sum of each seat's terms.
    seated_terms: Vec<[f64; SEATS]>,
    /// For each margin and player, what the row's term adds to each seat's.
    term_changes: Vec<[f64; SEATS]>,
    /// For each player the hybrids that know it, then for each test of a combination its outcome.
    lines: Vec<Line>,
    walker: Walker,
    places: Vec<[u32; SEATS]>,
    variant_lines: Vec<Line>,
}

/// The sums of the terms of a coalition's hybrids, kept up as players come and go.
#[derive(Clone)]
struct RunningTerms {
    known: Vec<u64>,
    sums: Vec<[f64; SEATS]>,
}

impl<'a> Panel<'a> {
    pub fn new(game: &'a MarginGame) -> Self {
        let model = &game.model;
        let lines = model.players + model.combinations.iter().map(|c| c.tests.len()).sum::<usize>();
        // The line of a combination's test is its outcome already.
        let outcome = Outcome { right: 0, parting: u64::MAX };
        Self {
            game,
            tile: Tile::new(0..SEATS, model.ensemble.binner.planes()),
            outcomes: vec![outcome; model.runs.tests.len()],
            variants: Vec::new(),
            seated_terms: Vec::new(),
            term_changes: Vec::new(),
            lines: vec![Line::default(); lines],
            walker: Walker::default(),
            places: Vec::new(),
            variant_lines: Vec::new(),
        }
    }

    /// Seats background rows beside one of `rows`.
    pub fn seat(&mut self, rows: &Prepared, row: usize, others: &[u32; SEATS]) {
        let (model, background) = (&self.game.model, &self.game.background);
        for &(plane, _) in &model.planes {
            let bytes = background.tile.plane(plane);
            for (seat, &other) in self.tile.plane_mut(plane).iter_mut().zip(others) {
                *seat = bytes[other as usize];
            }
        }
        dispatch!(model.ensemble.level, simd => self.test(simd, rows, row, others));
        if !rows.terms.is_empty() {
            let stride = model.margins.len() * model.players;
            let seated = |at| others.map(|other| background.terms[other as usize * stride + at]);
            self.seated_terms.clear();
            self.seated_terms.resize(model.margins.len(), [0.0; SEATS]);
            self.term_changes.clear();
            for (at, term) in rows.terms[row * stride..][..stride].iter().enumerate() {
                let seated = seated(at);
                let sums = self.seated_terms[at / model.players].iter_mut();
                sums.zip(seated).for_each(|(sum, seated)| *sum += seated);
                self.term_changes.push(seated.map(|seated| term - seated));
            }
        }
    }

    #[inline(always)]
    fn test<S: Simd>(&mut self, simd: S, rows: &Prepared, row: usize, others: &[u32; SEATS]) {
        let (model, background) = (&self.game.model, &self.game.background);
        for (outcome, (&(test, _), &line)) in
            self.outcomes.iter_mut().zip(model.runs.tests.iter().zip(&model.runs.lines))
        {
            if line < model.players {
                let passing = self.tile.passing(simd, test, 0);
                outcome.right = !passing;
                outcome.parting = passing ^ u64::from(rows.tile.passes(test, row)).wrapping_neg();
            }
        }
        if model.combinations.is_empty() {
            return;
        }
        let (mut distinct, mut seated) = (Vec::with_capacity(SEATS), [0; SEATS]);
        for (seat, other) in others.iter().enumerate() {
            if seat == 0 || *other != others[seat - 1] {
                distinct.push(&background.parts[*other as usize * model.parts..][..model.parts]);
            }
            seated[seat] = distinct.len() as u8 - 1;
        }
        self.variants.clear();
        let mut first = 0;
        for combination in &model.combinations {
            let parts = &rows.parts[row * model.parts + first..][..combination.players.len()];
            let others = (distinct.iter().map(|parts| &parts[first..]), &seated);
            combination.seat(simd, parts, others, &mut self.places, &mut self.variants);
            first += parts.len();
        }
    }

    /// Fills `out`, margin by margin, with a line of seats for each of some coalitions.
    ///
    /// `next` is called for each coalition in turn. It changes a word for each player, which has
    /// the seats that take that player from the row, and which starts at 0.
    pub fn margins(
        &mut self,
        coalitions: usize,
        mut next: impl FnMut(usize, &mut [u64]),
        out: &mut Vec<[f64; SEATS]>,
    ) {
        let model = &self.game.model;
        let level = model.ensemble.level;
        out.resize(model.margins.len() * coalitions, [0.0; SEATS]);
        let mut known = vec![0; model.players];
        // Coalitions alternate with their complements, so the last but one is the nearest.
        let start = RunningTerms { known: known.clone(), sums: self.seated_terms.clone() };
        let mut running = [start.clone(), start];
        let size =
            coalitions.div_ceil(coalitions.div_ceil(WORDS).max(1)).max(1).next_multiple_of(4);
        for first in (0..coalitions).step_by(size) {
            let words = size.min(coalitions - first);
            for word in 0..words {
                next(first + word, &mut known);
                self.lines.iter_mut().zip(&known).for_each(|(line, &known)| line.0[word] = known);
            }
            if !model.combinations.is_empty() {
                dispatch!(level, simd => self.combine(simd, words.div_ceil(4)));
            }
            self.walker.walk(level, &model.runs, (&self.outcomes, &self.lines), words);
            for word in 0..words {
                let terms = &mut running[word % 2];
                if !terms.sums.is_empty() {
                    terms.follow(self.lines.iter().map(|line| line.0[word]), &self.term_changes);
                }
                for (margin, out) in out.chunks_exact_mut(coalitions).enumerate() {
                    let out = &mut out[first + word];
                    self.walker.read(margin, word, out);
                    if let Some(sums) = terms.sums.get(margin) {
                        out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn combine<S: Simd>(&mut self, simd: S, vectors: usize) {
        let (known, mut lines) = self.lines.split_at_mut(self.game.model.players);
        let mut words = &self.variants[..];
        for combination in &self.game.model.combinations {
            let (tests, out, tested);
            tests = combination.tests.len();
            (out, lines) = lines.split_at_mut(tests);
            (tested, words) = words.split_at(tests << combination.players.len());
            combination.fill(simd, (known, vectors), tested, &mut self.variant_lines, out);
        }
    }
}

impl RunningTerms {
    fn follow(&mut self, known: impl Iterator<Item = u64>, changes: &[[f64; SEATS]]) {
        let players = self.known.len();
        for (player, (before, now)) in self.known.iter_mut().zip(known).enumerate() {
            let mut moved = std::mem::replace(before, now) ^ now;
            while moved != 0 {
                let seat = moved.trailing_zeros() as usize;
                let sign = if now >> seat & 1 == 1 { 1.0 } else { -1.0 };
                for (margin, sums) in self.sums.iter_mut().enumerate() {
                    sums[seat] += sign * changes[margin * players + player][seat];
                }
                moved &= moved - 1;
            }
        }
    }
}
