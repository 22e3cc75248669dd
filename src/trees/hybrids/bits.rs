//! The inner loops: trees walked on 256 hybrids an instruction, and leaves found by byte shuffles.

use fearless_simd::{Level, dispatch, i8x32, prelude::*, u8x16, u8x32, u16x16, u64x4};

use super::SEATS;
use super::runs::{BitTree, CHUNK, Runs, Table};

/// The most vectors, of four words each, that are walked together.
const VECTORS: usize = 6;
pub(super) const WORDS: usize = 4 * VECTORS;

/// A set of hybrids: a word of seats for each coalition.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Line(pub [u64; WORDS]);

impl Line {
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, vector: usize) -> u64x4<S> {
        u64x4::from_slice(simd, &self.0[4 * vector..][..4])
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: usize, words: u64x4<S>) {
        words.store_slice(&mut self.0[4 * vector..][..4]);
    }
}

/// The hybrids that a test sends right are `right ^ (parting & line)`, for the test's line.
#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    /// The seats whose own value goes right.
    pub right: u64,
    /// Those that go the other way than the row.
    pub parting: u64,
}

/// The 16-bit sums of a vector of hybrids. Those at bit `j` of byte `b` are at `[j][_][b / 2]`, as
/// the sums of: both low bytes read as one number, the odd low byte, and each high byte.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Sums([[[u16; 16]; 3]; 8]);

/// Margins in the order of [`Sums`]: by bit, by the byte's parity, and by its pair.
type Totals = [[[f64; 16]; 2]; 8];

#[derive(Default)]
pub(super) struct Walker {
    boundaries: Vec<Line>,
    /// The four bits of each hybrid's place in a table.
    planes: [Line; 4],
    sums: Vec<[Sums; VECTORS]>,
    totals: Vec<[Totals; VECTORS]>,
}

impl Walker {
    /// Works out the margins of the first `words` coalitions of `lines`.
    pub fn walk(&mut self, level: Level, runs: &Runs, tests: (&[Outcome], &[Line]), words: usize) {
        match words.div_ceil(4) {
            1 => dispatch!(level, simd => self.add_runs::<_, 1>(simd, runs, tests)),
            2 => dispatch!(level, simd => self.add_runs::<_, 2>(simd, runs, tests)),
            3 => dispatch!(level, simd => self.add_runs::<_, 3>(simd, runs, tests)),
            4 => dispatch!(level, simd => self.add_runs::<_, 4>(simd, runs, tests)),
            5 => dispatch!(level, simd => self.add_runs::<_, 5>(simd, runs, tests)),
            _ => dispatch!(level, simd => self.add_runs::<_, VECTORS>(simd, runs, tests)),
        }
    }

    /// One margin of one coalition of the last walk, seat by seat.
    pub fn read(&self, margin: usize, word: usize, out: &mut [f64; SEATS]) {
        let totals = &self.totals[margin][word / 4];
        for (byte, out) in out.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            *out = std::array::from_fn(|bit| totals[bit][byte % 2][word % 4 * 4 + byte / 2]);
        }
    }

    #[inline(always)]
    fn add_runs<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        runs: &Runs,
        tests: (&[Outcome], &[Line]),
    ) {
        self.totals.resize(runs.floors.len(), Default::default());
        for (totals, &floor) in self.totals.iter_mut().zip(&runs.floors) {
            totals[..N].fill([[[floor; 16]; 2]; 8]);
        }
        for run in &runs.runs {
            if self.sums.len() < run.sums.len() {
                self.sums.resize(run.sums.len(), Default::default());
            }
            for tree in &run.trees {
                self.find_leaves::<S, N>(simd, runs, tree, tests);
                let stride = if tree.spelling.is_some() { 1 } else { CHUNK };
                for (at, sums) in self.sums[..run.sums.len()].iter_mut().enumerate() {
                    let tables = &runs.tables[tree.tables + at * tree.chunks..][..tree.chunks];
                    let found = (&self.planes, &self.boundaries[..], stride);
                    // A length that is known here keeps the tables in registers.
                    match tables.len() {
                        1 => add_leaves(simd, &tables[..1], found, &mut sums[..N]),
                        2 => add_leaves(simd, &tables[..2], found, &mut sums[..N]),
                        3 => add_leaves(simd, &tables[..3], found, &mut sums[..N]),
                        4 => add_leaves(simd, &tables[..4], found, &mut sums[..N]),
                        _ => add_many_leaves(simd, tables, found, &mut sums[..N]),
                    }
                }
            }
            for (sums, &(margin, unit)) in self.sums.iter_mut().zip(&run.sums) {
                for (sums, totals) in sums[..N].iter_mut().zip(&mut self.totals[margin]) {
                    empty_into(simd, sums, unit, totals);
                }
            }
        }
    }

    /// Fills the tree's boundaries, and the planes.
    #[inline(always)]
    fn find_leaves<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        runs: &Runs,
        tree: &BitTree,
        (outcomes, lines): (&[Outcome], &[Line]),
    ) {
        let padded =
            if tree.spelling.is_some() { tree.leaves } else { tree.leaves.next_multiple_of(4) };
        if self.boundaries.len() <= padded {
            self.boundaries.resize(padded + 1, Line([u64::MAX; WORDS]));
        }
        let (boundaries, zero) = (&mut self.boundaries[..=padded], u64x4::splat(simd, 0));
        for boundary in [tree.leaves, tree.leaves + 1, tree.leaves + 2] {
            for vector in 0..N {
                boundaries[boundary.min(padded)].set(vector, zero);
            }
        }
        for split in &runs.splits[tree.splits.clone()] {
            let Outcome { right, parting } = outcomes[split.test as usize];
            let (first, end) = (&boundaries[split.first as usize], &boundaries[split.end as usize]);
            let (line, mut middle) = (&lines[split.line as usize], [zero; N]);
            for (vector, middle) in middle.iter_mut().enumerate() {
                let goes_right = (line.get(simd, vector) & parting) ^ right;
                *middle = (first.get(simd, vector) & goes_right) | end.get(simd, vector);
            }
            let boundary = &mut boundaries[split.middle as usize];
            for (vector, middle) in middle.into_iter().enumerate() {
                boundary.set(vector, middle);
            }
        }
        if let Some(tests) = tree.spelling {
            for (plane, test) in self.planes.iter_mut().zip(tests) {
                let Outcome { right, parting } = outcomes[test as usize];
                let line = &lines[runs.lines[test as usize]];
                for vector in 0..N {
                    plane.set(vector, (line.get(simd, vector) & parting) ^ right);
                }
            }
            return;
        }
        // Boundary `i` flips the bit of `i`'s trailing zeros, if it is within a chunk.
        let fours = boundaries[..padded].as_chunks::<4>().0;
        let (mut low, mut high) = ([[zero; N]; 2], [[zero; N]; 2]);
        for [_, one, two, three] in fours {
            let [ones, twos] = &mut low;
            for (vector, (ones, twos)) in ones.iter_mut().zip(twos).enumerate() {
                *ones ^= one.get(simd, vector) ^ three.get(simd, vector);
                *twos ^= two.get(simd, vector);
            }
        }
        for (bit, plane) in high.iter_mut().enumerate() {
            let mut at = 1 << bit;
            while at < fours.len() {
                for (vector, plane) in plane.iter_mut().enumerate() {
                    *plane ^= fours[at][0].get(simd, vector);
                }
                at += 2 << bit;
            }
        }
        for vector in 0..N {
            self.planes[0].set(vector, low[0][vector]);
            self.planes[1].set(vector, low[1][vector]);
            self.planes[2].set(vector, high[0][vector]);
            self.planes[3].set(vector, high[1][vector]);
        }
    }
}

/// The planes, the boundaries, and how many of those there are to a chunk.
type Found<'a> = (&'a [Line; 4], &'a [Line], usize);
/// The low and the high bytes of 32 leaves.
type Leaves<S> = [u8x32<S>; 2];

/// Repeats a statement for each bit of a byte, as a constant.
macro_rules! for_bits {
    ($bit:ident => $body:expr) => {
        for_bits!($bit => $body, 0 1 2 3 4 5 6 7)
    };
    ($bit:ident => $body:expr, $($value:literal)*) => {
        $({ let $bit: usize = $value; $body; })*
    };
}

#[inline(always)]
fn add_leaves<S: Simd>(simd: S, tables: &[Table], found: Found, sums: &mut [Sums]) {
    let (planes, boundaries, stride) = found;
    let zero = u8x32::splat(simd, 0);
    let (mut loaded, mut starts) = ([[zero; 2]; 4], [&boundaries[0]; 4]);
    for (chunk, table) in tables.iter().enumerate() {
        (loaded[chunk], starts[chunk]) = (load(simd, table), &boundaries[chunk * stride]);
    }
    for (vector, sums) in sums.iter_mut().enumerate() {
        let nibbles = transpose(simd, planes, vector);
        for_bits!(bit => {
            let places = places(&nibbles, bit);
            let mut leaves = look_up(loaded[0], places);
            for chunk in 1..tables.len() {
                let later = look_up(loaded[chunk], places);
                leaves = choose(starts[chunk].get(simd, vector), bit, later, leaves);
            }
            add(simd, leaves, &mut sums.0[bit]);
        });
    }
}

/// For large trees, in which most chunks have none of a vector's hybrids.
#[inline(always)]
fn add_many_leaves<S: Simd>(simd: S, tables: &[Table], found: Found, sums: &mut [Sums]) {
    let (planes, boundaries, stride) = found;
    for (vector, sums) in sums.iter_mut().enumerate() {
        let nibbles = transpose(simd, planes, vector);
        let mut leaves = [[u8x32::splat(simd, 0); 2]; 8];
        let mut later = u64x4::splat(simd, 0);
        for (chunk, table) in tables.iter().enumerate().rev() {
            let start = boundaries[chunk * stride].get(simd, vector);
            let within = start ^ later;
            later = start;
            if within.simd_eq(0).any_false() {
                let table = load(simd, table);
                for_bits!(bit => {
                    leaves[bit] = choose(within, bit, look_up(table, places(&nibbles, bit)), leaves[bit]);
                });
            }
        }
        for_bits!(bit => add(simd, leaves[bit], &mut sums.0[bit]));
    }
}

/// Transposes each nibble of four planes: bit `j` of plane `i` goes to bit `i` of vector `j`.
#[inline(always)]
fn transpose<S: Simd>(simd: S, planes: &[Line; 4], vector: usize) -> [u64x4<S>; 4] {
    #[inline(always)]
    fn swap<S: Simd>(low: u64x4<S>, high: u64x4<S>, shift: u32, mask: u8) -> [u64x4<S>; 2] {
        let differing = ((low >> shift) ^ high) & u64::from_ne_bytes([mask; 8]);
        [low ^ (differing << shift), high ^ differing]
    }
    let [a, c] = swap(planes[0].get(simd, vector), planes[2].get(simd, vector), 2, 0x33);
    let [b, d] = swap(planes[1].get(simd, vector), planes[3].get(simd, vector), 2, 0x33);
    let ([a, b], [c, d]) = (swap(a, b, 1, 0x55), swap(c, d, 1, 0x55));
    [a, b, c, d]
}

/// The places in a table of the hybrids at one bit of each byte.
#[inline(always)]
fn places<S: Simd>(nibbles: &[u64x4<S>; 4], bit: usize) -> u8x32<S> {
    (nibbles[bit % 4] >> (bit & 4) as u32).bitcast::<u8x32<S>>() & 15
}

#[inline(always)]
fn load<S: Simd>(simd: S, [low, high]: &Table) -> Leaves<S> {
    [
        u8x32::block_splat(u8x16::from_slice(simd, low)),
        u8x32::block_splat(u8x16::from_slice(simd, high)),
    ]
}

#[inline(always)]
fn look_up<S: Simd>([low, high]: Leaves<S>, places: u8x32<S>) -> Leaves<S> {
    [low.swizzle_dyn_within_blocks(places), high.swizzle_dyn_within_blocks(places)]
}

/// `inside` for the hybrids at `bit` that are in `set`, and `outside` for the others.
#[inline(always)]
fn choose<S: Simd>(set: u64x4<S>, bit: usize, inside: Leaves<S>, outside: Leaves<S>) -> Leaves<S> {
    let chosen = (set << (7 - bit) as u32).bitcast::<i8x32<S>>().simd_lt(0);
    [chosen.select(inside[0], outside[0]), chosen.select(inside[1], outside[1])]
}

#[inline(always)]
fn add<S: Simd>(simd: S, [low, high]: Leaves<S>, [both, odd, highs]: &mut [[u16; 16]; 3]) {
    let low = low.bitcast::<u16x16<S>>();
    (u16x16::from_slice(simd, both) + low).store_slice(both);
    (u16x16::from_slice(simd, odd) + (low >> 8)).store_slice(odd);
    let sum = u16x16::from_slice(simd, highs).bitcast::<u8x32<S>>() + high;
    sum.bitcast::<u16x16<S>>().store_slice(highs);
}

/// Adds the sums to the totals, and clears them.
#[inline(always)]
fn empty_into<S: Simd>(simd: S, sums: &mut Sums, unit: f64, totals: &mut Totals) {
    let mut whole = [[[0; 16]; 2]; 8];
    for ([both, odd, highs], whole) in sums.0.iter().zip(&mut whole) {
        let (odd, highs) = (u16x16::from_slice(simd, odd), u16x16::from_slice(simd, highs));
        (u16x16::from_slice(simd, both) + ((highs - odd) << 8)).store_slice(&mut whole[0]);
        (odd + (highs & 0xff00)).store_slice(&mut whole[1]);
    }
    *sums = Sums::default();
    let whole = whole.as_flattened().as_flattened();
    for (total, &whole) in totals.as_flattened_mut().as_flattened_mut().iter_mut().zip(whole) {
        *total += unit * f64::from(whole);
    }
}
