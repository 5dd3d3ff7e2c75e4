//! Statements. `depth` is how much further they may nest.

use super::Generator;
use crate::builder::{Address, WORD};
use kernmill_engine::{BinaryOp, Flags, IntPredicate};

impl Generator {
    pub fn statement(&mut self, depth: u32) {
        if depth == 0 || self.b.one_in(2) {
            return self.simple_statement();
        }
        self.count_statement();
        match self.b.below(22) {
            0..4 => self.if_statement(depth - 1),
            4..9 => self.loop_statement(depth - 1),
            9 | 10 => self.switch_statement(depth - 1),
            11 => self.else_if_chain(),
            12 => self.flag_statement(depth - 1),
            13 => self.scoped_statement(depth - 1),
            14 => self.twin_arms(),
            15 => self.conditional_exit(),
            _ => self.unusual_statement(depth - 1),
        }
    }

    fn count_statement(&mut self) {
        self.scope.statements_left = self.scope.statements_left.saturating_sub(1);
        self.scope.cost += self.scope.repeats;
    }

    /// A few statements or none, which may end by leaving.
    pub fn block(&mut self, depth: u32) {
        for _ in 0..self.b.pick(&[0, 1, 1, 1, 2, 2, 3]) {
            if self.b.is_open() {
                self.statement(if self.scope.statements_left == 0 { 0 } else { depth });
            }
        }
    }

    pub fn arm(&mut self, depth: u32) {
        self.block(depth);
        let is_cheap = !self.scope.breaks.is_empty() || self.scope.result.is_some();
        if self.b.is_open() && self.b.one_in(if is_cheap { 4 } else { 20 }) {
            self.exit_statement();
        }
    }

    /// One that comes back to where it started.
    pub fn simple_statement(&mut self) {
        self.count_statement();
        match self.b.below(20) {
            0..3 => {
                let (value, place) = (self.expression(), self.writable_word());
                self.b.store(place, value);
            }
            3..6 => {
                let place = self.writable();
                let value = self.value(place.ty, 2);
                self.b.store(place, value);
            }
            6..9 => self.accumulate(),
            9 | 10 => {
                let (value, place) = (self.expression(), self.buffer_place(1));
                self.b.store(place, value);
            }
            11 => self.needless_stores(),
            12 => self.copy_statement(),
            13 | 14 if self.b.is_llvm() => self.byte_statement(),
            15 | 16 if !self.helpers.is_empty() => {
                let helper = self.b.below(self.helpers.len());
                self.call_statement(helper);
            }
            17 => self.visible_statement(),
            _ => {
                let value = self.expression();
                if !self.b.one_in(6) {
                    self.b.output(value);
                }
            }
        }
    }

    pub fn call_statement(&mut self, helper: usize) {
        if let Some(result) = self.call(helper, 1) {
            let word = self.word_from(result);
            self.b.output(word);
        }
    }

    /// In a loop, a recurrence that often has a closed form.
    fn accumulate(&mut self) {
        let place = if self.b.one_in(4) { self.buffer_place(0) } else { self.writable_word() };
        let newest = self.scope.fixed.last().copied().filter(|_| self.b.one_in(2));
        let term = match newest.map(|counter| self.b.load(counter)) {
            Some(count) => self.word_from(count),
            None => self.word(0),
        };
        let op = self.b.pick(&[BinaryOp::Add, BinaryOp::Add, BinaryOp::Add, BinaryOp::Sub, BinaryOp::Xor]);
        let old = self.b.load(place);
        let new = self.b.binary(op, old, term);
        self.b.store(place, new);
    }

    /// A store that is overwritten or restores the old value, around a statement that may notice.
    fn needless_stores(&mut self) {
        let place = if self.b.one_in(2) { self.buffer_place(1) } else { self.writable_word() };
        let old = self.b.load(place);
        if self.b.one_in(2) {
            let value = self.word(1);
            self.b.store(place, value);
        }
        let between = self.word(1);
        let other = self.buffer_place(1);
        self.b.store(other, between);
        let last = if self.b.one_in(2) { old } else { self.word(0) };
        self.b.store(place, last);
    }

    /// One that appears in the trace.
    fn visible_statement(&mut self) {
        let volatile = self.b.access_flags(WORD) | Flags::VOLATILE;
        match (self.imports, self.b.below(4)) {
            (Some(imports), 0 | 1) => {
                let argument = self.expression();
                let result = self.b.call(imports.observe, &[argument]);
                self.b.output(result);
            }
            (Some(imports), 2) => {
                let place = self.writable_word();
                self.b.call(imports.touch, &[place.pointer]);
            }
            _ => {
                let (from, to) = (self.buffer_place(0), self.buffer_place(0));
                let value = self.b.load_with(from, volatile);
                self.b.store_with(to, value, volatile);
            }
        }
    }

    pub fn return_statement(&mut self) {
        let value = self.scope.result.map(|ty| self.value(ty, 2));
        self.b.ret(value);
    }

    fn exit_statement(&mut self) {
        let (breaks, is_helper) = (self.scope.breaks.last(), self.scope.result.is_some());
        match self.b.pick(&[breaks, self.scope.continues.last().or(breaks)]) {
            Some(&target) if !self.b.one_in(if is_helper { 3 } else { 10 }) => self.b.jump(target),
            _ => {
                // Otherwise nothing that was done to the variables so far would be seen.
                let variable = self.b.pick(&self.scope.variables);
                self.publish(variable);
                self.return_statement();
            }
        }
    }

    fn conditional_exit(&mut self) {
        let selector = self.selector();
        let condition = self.is_case(selector);
        let selection = self.b.open_if(condition);
        self.exit_statement();
        self.b.close_if(selection);
    }

    fn if_statement(&mut self, depth: u32) {
        if self.b.is_llvm() && self.b.one_in(3) {
            let (then, merge) = (self.b.label(), self.b.label());
            self.branch_through_tests(then, merge);
            self.b.begin(then);
            self.arm(depth);
            return self.b.begin_merge(merge);
        }
        let (condition, has_else) = (self.condition(2), self.b.one_in(2));
        let selection = if has_else { self.b.open_if_else(condition) } else { self.b.open_if(condition) };
        if self.b.one_in(6) {
            // What the branch tested is known here.
            let word = self.word_from(condition);
            self.b.output(word);
        }
        self.arm(depth);
        if has_else {
            self.b.open_else(selection);
            self.arm(depth);
        }
        self.b.close_if(selection);
    }

    /// Two arms that start and end alike, for hoisting and sinking.
    fn twin_arms(&mut self) {
        let (condition, seed) = (self.condition(1), self.b.rng.u64(..));
        let selection = self.b.open_if_else(condition);
        for is_else in [false, true] {
            if is_else {
                self.b.open_else(selection);
            }
            let own = self.constant(WORD).into();
            let outer = std::mem::replace(&mut self.b.rng, fastrand::Rng::with_seed(seed));
            let shared = self.word(1);
            let (value, place) = (self.b.binary(BinaryOp::Add, shared, own), self.writable_word());
            self.b.store(place, value);
            self.b.rng = outer;
        }
        self.b.close_if(selection);
    }

    fn store_constant(&mut self, place: Address) {
        let value = self.constant(place.ty);
        self.b.store(place, value.into());
    }

    /// Sets a flag in one branch and tests it in the next, which gives a branch on a phi of constants.
    fn flag_statement(&mut self, depth: u32) {
        let (flag, condition) = (self.writable_word(), self.condition(1));
        self.b.store_int(flag, 0);
        let setting = self.b.open_if(condition);
        self.block(0);
        self.b.store_int(flag, 1);
        self.b.close_if(setting);
        let value = self.b.load(flag);
        let is_set = self.b.compare_with(IntPredicate::Ne, value, 0);
        let testing = self.b.open_if(is_set);
        self.arm(depth);
        self.b.close_if(testing);
    }

    fn else_if_chain(&mut self) {
        let (selector, place) = (self.selector(), self.writable_word());
        let mut open = Vec::new();
        for _ in 0..2 + self.b.below(4) {
            let is_case = self.is_case(selector);
            let selection = self.b.open_if_else(is_case);
            let value = if self.b.one_in(3) { selector } else { self.word(0) };
            self.b.store(place, value);
            self.b.open_else(selection);
            open.push(selection);
        }
        open.into_iter().rev().for_each(|selection| self.b.close_if(selection));
    }

    /// A case falls only into the next, as structured code requires. One switch in three is a table of constants.
    fn switch_statement(&mut self, depth: u32) {
        let (selector, table) = (self.selector(), self.b.one_in(3).then(|| self.writable_word()));
        let count = 1 + self.b.below(5);
        let (mut arms, merge) = (self.b.labels(count), self.b.declare_selection());
        let mut cases: Vec<_> =
            (0..8).map(|value| (value, self.b.below(count + 1))).filter(|&(_, arm)| arm < count).collect();
        cases.sort_by_key(|&(_, arm)| arm);
        let cases: Vec<_> = cases.into_iter().map(|(value, arm)| (value, arms[arm])).collect();
        arms.retain(|&arm| cases.iter().any(|&(_, target)| target == arm));
        let default = if self.b.one_in(3) { merge } else { self.b.label() };
        arms.extend(Some(default).filter(|&default| default != merge));
        self.b.switch(selector, default, cases);
        self.scope.breaks.push(merge);
        for arm in arms {
            self.b.begin(arm);
            match table {
                Some(place) => self.store_constant(place),
                None => self.arm(depth),
            }
            if table.is_some() || !self.b.one_in(3) {
                self.b.jump(merge);
            }
        }
        self.scope.breaks.pop();
        self.b.begin_merge(merge);
    }
}
