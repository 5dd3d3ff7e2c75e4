//! Counted loops. Their start, step, bound and comparison are drawn freely and then tried out, and only a loop that
//! ends soon is kept. So they count in either direction, and some wrap around on the way.

use super::Generator;
use super::conditions::PREDICATES;
use crate::builder::{Address, Loop};
use kernmill_engine::{BinaryOp, Flags, Int, IntPredicate, LoopHints, Value};

const MAX_TRIPS: usize = 7;

/// The most that a start or a bound that is not constant adds to its base. It serves as a mask too.
const VARIATION: u64 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Before,
    /// Before the body, as a conditional break from an endless loop.
    Break,
    After,
}

struct Count {
    start: Int,
    step: Int,
    bound: Int,
    start_varies: bool,
    bound_varies: bool,
    predicate: IntPredicate,
    test: Test,
}

impl Count {
    /// The promises that the step keeps, if the loop always ends soon and does not always end at once.
    fn try_out(&self) -> Option<Flags> {
        let (mut promises, mut most_trips) = (Flags::NO_SIGNED_WRAP | Flags::NO_UNSIGNED_WRAP, 0);
        for extra in 0..=VARIATION {
            let varied = |base: &Int, varies| base.add(&Int::new(base.width(), if varies { extra } else { 0 }));
            let (mut count, bound) = (varied(&self.start, self.start_varies), varied(&self.bound, self.bound_varies));
            let mut trips = 0;
            while (trips == 0 && self.test == Test::After) || self.predicate.holds(&count, &bound) {
                let next = count.add(&self.step);
                if next.cmp_unsigned(&count).is_lt() {
                    promises -= Flags::NO_UNSIGNED_WRAP;
                }
                if next.cmp_signed(&count).is_lt() != self.step.is_negative() {
                    promises -= Flags::NO_SIGNED_WRAP;
                }
                (count, trips) = (next, Some(trips + 1).filter(|&trips| trips <= MAX_TRIPS)?);
            }
            most_trips = most_trips.max(trips);
        }
        (most_trips > usize::from(self.test == Test::After)).then_some(promises)
    }
}

impl Generator {
    fn draw_count(&mut self, width: u32) -> Count {
        let origins = [Int::zero(width), Int::zero(width), Int::zero(width), Int::signed_min(width)];
        let start = origins[self.b.below(4)].add(&Int::signed(width, self.b.pick(&[0, 0, 0, 1, 5, 9, -1, -4])));
        let step = self.b.pick(&[1, 1, 1, -1, -1, 2, -2, 3, -7, 100]);
        let distance = step * self.b.rng.i64(1..6) + self.b.rng.i64(-1..2);
        let varies = self.b.below(5);
        Count {
            bound: start.add(&Int::signed(width, distance)),
            start,
            step: Int::signed(width, step),
            start_varies: varies == 0,
            bound_varies: varies == 1,
            predicate: self.b.pick(&PREDICATES),
            test: self.b.pick(&[Test::Before, Test::Before, Test::Break, Test::After]),
        }
    }

    fn store_varied(&mut self, place: Address, base: &Int, varies: bool) {
        let mut value = self.b.pool.wide_int(place.ty, base.clone()).into();
        if varies {
            let any = self.word(1);
            let small = self.b.binary_with(BinaryOp::And, any, VARIATION as i64);
            let extra = self.word_as(place.ty, small);
            value = self.b.binary(BinaryOp::Add, extra, value);
        }
        self.b.store(place, value);
    }

    fn goes_on(&mut self, count: &Count, [counter, limit]: [Address; 2]) -> Value {
        let (left, right) = (self.b.load(counter), self.b.load(limit));
        match self.b.one_in(4) {
            true => self.b.compare(count.predicate.swapped(), right, left),
            false => self.b.compare(count.predicate, left, right),
        }
    }

    fn test_first(&mut self, shape: Loop, count: &Count, places: [Address; 2]) {
        let goes_on = self.goes_on(count, places);
        if count.test == Test::Before {
            return self.b.leave_unless(shape, goes_on);
        }
        let is_done = self.not(goes_on);
        let selection = self.b.open_if(is_done);
        self.b.jump(shape.merge);
        self.b.close_if(selection);
    }

    pub fn loop_statement(&mut self, depth: u32) {
        let Some(places @ [counter, limit]) = self.scope.counters.pop() else { return self.simple_statement() };
        let width = self.b.pool.int_width(counter.ty).expect("a counter is an integer");
        let (count, promises) = loop {
            let count = self.draw_count(width);
            if let Some(promises) = count.try_out() {
                break (count, if self.b.one_in(3) { Flags::empty() } else { promises });
            }
        };
        self.store_varied(counter, &count.start, count.start_varies);
        self.store_varied(limit, &count.bound, count.bound_varies);
        let hints = self.loop_hints();
        let shape = self.b.open_loop(hints);
        if count.test != Test::After {
            self.test_first(shape, &count, places);
        }
        self.scope.fixed.push(counter);
        self.scope.repeats *= MAX_TRIPS;
        self.loop_body(shape, depth);
        self.scope.repeats /= MAX_TRIPS;
        self.scope.fixed.pop();

        let mut goes_on = None;
        if self.b.open_continue(shape) {
            let (old, step) = (self.b.load(counter), self.b.pool.wide_int(counter.ty, count.step.clone()));
            let next = self.b.promising(BinaryOp::Add, promises, old, step.into());
            self.b.store(counter, next);
            goes_on = (count.test == Test::After).then(|| self.goes_on(&count, places));
        }
        self.b.close_loop(shape, goes_on);
        if self.b.is_open() && self.b.one_in(2) {
            self.publish(counter);
        }
        self.scope.counters.push(places);
    }

    pub fn loop_hints(&mut self) -> LoopHints {
        let (hint, must_progress) = (self.b.below(6), self.b.is_llvm() && self.b.one_in(3));
        LoopHints { asks_to_unroll: hint < 3, forbids_unrolling: hint == 3, must_progress, ..LoopHints::default() }
    }

    pub fn loop_body(&mut self, shape: Loop, depth: u32) {
        self.scope.breaks.push(shape.merge);
        self.scope.loop_merges.push(shape.merge);
        self.scope.continues.push(shape.continue_target);
        if self.b.one_in(4) {
            self.arm(depth)
        } else {
            self.block(depth)
        }
        self.scope.continues.pop();
        self.scope.loop_merges.pop();
        self.scope.breaks.pop();
    }
}
