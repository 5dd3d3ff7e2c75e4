//! Shapes that large real kernels have.

use super::stage::{SPIRV_CASES, SPIRV_LOCALS, Stage};
use crate::builder::{Address, WORD};
use kernmill_engine::{BinaryOp, Const, ConstKind, LoopHints, Type, Value};

pub(super) fn straight(s: &mut Stage) {
    s.begin_kernel();
    s.repeat(Stage::statement);
}

pub(super) fn chain(s: &mut Stage) {
    s.begin_kernel();
    s.repeat(|s| {
        let next = s.b.label();
        s.b.begin(next);
        s.statement();
    });
}

fn diamond(s: &mut Stage) {
    let condition = s.condition();
    if s.b.one_in(3) {
        return s.when(condition, |s| s.statements(2));
    }
    let selection = s.b.open_if_else(condition);
    s.statements(2);
    s.b.open_else(selection);
    s.statements(2);
    s.b.close_if(selection);
}

pub(super) fn diamonds(s: &mut Stage) {
    s.begin_kernel();
    s.repeat(diamond);
}

fn short_loop(s: &mut Stage, counter: Address) {
    let count = 2 + s.b.below(4);
    let trips = if s.b.one_in(2) { s.b.word(count) } else { s.selector(count) };
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    let index = s.b.load(counter);
    let slot = s.b.slot(index);
    let element = s.b.load(slot);
    s.absorb(element);
    s.statements(3);
    s.b.close_counted(counted);
}

pub(super) fn loops(s: &mut Stage) {
    let counter = s.begin_kernel_with_word();
    s.repeat(|s| short_loop(s, counter));
}

pub(super) fn nest(s: &mut Stage) {
    let counters = s.begin_kernel_with(|b| b.locals(8));
    s.repeat(|s| nest_level(s, &counters));
}

/// Recurses once per counter.
fn nest_level(s: &mut Stage, counters: &[Address]) {
    s.statement();
    let Some((&counter, inner)) = counters.split_first().filter(|_| s.has_room()) else { return };
    let children = |s: &mut Stage| (0..s.b.pick(&[1, 1, 1, 2])).for_each(|_| nest_level(s, inner));
    if s.b.one_in(2) {
        let condition = s.condition();
        return s.when(condition, children);
    }
    let trips = s.selector(4);
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    children(s);
    s.b.close_counted(counted);
}

pub(super) fn uber(s: &mut Stage) {
    let counter = s.begin_kernel_with_word();
    let trips = s.b.word(32);
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    let cases = s.fitting(40, SPIRV_CASES);
    let (selector, mut cases_left) = (s.selector(cases), cases);
    s.switch(selector, cases, |s, merge| {
        let room_after = s.room() - s.room() / cases_left;
        s.statement();
        while s.room() > room_after {
            if s.b.one_in(6) { diamond(s) } else { s.statement() }
        }
        s.b.jump(merge);
        cases_left -= 1;
    });
    s.step();
    s.b.close_counted(counted);
}

pub(super) fn recurrence(s: &mut Stage) {
    let [counter, link, total] = s.begin_kernel_with(|b| [(); 3].map(|()| b.local(WORD)));
    s.b.store_int(total, 0);
    let (invariant, trips) = (s.read(), s.b.word(4));
    let counted = s.b.open_counted(counter, trips, LoopHints::default());
    let first = s.b.load(counter);
    s.b.store(link, first);
    s.repeat(|s| {
        let (op, term) = match s.b.below(4) {
            0 => (BinaryOp::Add, s.b.load(counter)),
            1 => (BinaryOp::Sub, invariant),
            2 => (BinaryOp::Add, s.constant()),
            _ => (BinaryOp::Mul, s.b.word(3)),
        };
        let last = s.b.load(link);
        let next = s.b.binary(op, last, term);
        s.b.store(link, next);
    });
    let (sum, last) = (s.b.load(total), s.b.load(link));
    let sum = s.b.binary(BinaryOp::Add, sum, last);
    s.b.store(total, sum);
    s.b.close_counted(counted);
    let result = s.b.load(total);
    s.absorb(result);
}

pub(super) fn locals(s: &mut Stage) {
    let (vector, array) = (s.b.pool.vector_type(WORD, 4), s.b.array_type(WORD, 4));
    let record = s.b.struct_type(&[WORD, vector, array]);
    let count = s.fitting(26, SPIRV_LOCALS);
    let records: Vec<Address> = s.begin_kernel_with(|b| (0..count).map(|_| b.local(record)).collect());
    let zero = s.b.pool.zero(record).into();
    for (index, &local) in records.iter().enumerate() {
        match index.checked_sub(1).filter(|_| s.b.one_in(2)) {
            Some(previous) => s.b.copy(local, records[previous]),
            None => s.b.store(local, zero),
        }
        for _ in 0..2 {
            let (value, place) = (s.read(), word_in_record(s, local));
            s.b.store(place, value);
        }
        let reader = |s: &mut Stage| {
            let place = word_in_record(s, local);
            let value = s.b.load(place);
            s.absorb(value);
        };
        reader(s);
        let condition = s.condition();
        s.when(condition, reader);
    }
    s.repeat(Stage::statement);
}

fn word_in_record(s: &mut Stage, record: Address) -> Address {
    let (field, element) = (s.b.below(3), s.b.below(4));
    let is_dynamic = field == 2 && s.b.one_in(16);
    let indices = [s.b.word(field), if is_dynamic { s.selector(4) } else { s.b.word(element) }];
    s.b.part(record, &indices[..if field == 0 { 1 } else { 2 }])
}

/// The constants are booleans with the ids 0 to 31, of which the even ones are on by default.
pub(super) fn ubershader(s: &mut Stage) {
    let feature = |id: u32| -> Value {
        let default = Const::of_bool(id.is_multiple_of(2));
        let kind = ConstKind::Specializable { index: id, id: Some(id), default };
        if s.b.is_llvm() { default } else { s.b.pool.intern_const(Type::BOOL, kind) }.into()
    };
    let features: Vec<Value> = (0..32).map(feature).collect();
    let counter = s.begin_kernel_with_word();
    let mut outer = features.iter().cycle();
    s.repeat(|s| {
        s.when(*outer.next().expect("a cycle has no end"), |s| {
            s.statements(4);
            if s.b.one_in(3) {
                short_loop(s, counter)
            } else {
                diamond(s)
            }
            let inner = s.b.pick(&features);
            s.when(inner, |s| s.statements(4));
        });
    });
}
