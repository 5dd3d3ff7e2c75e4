//! Worst cases for alias analysis, the clobber walker, dead stores and the splitting of variables.

use super::stage::{SPIRV_GLOBALS, SPIRV_LOCALS, SPIRV_TYPE_DEPTH, Stage};
use crate::builder::{Address, WORD};
use kernmill_engine::{Attributes, Const, TypeKind};

/// One dynamic index keeps the array in memory.
pub(super) fn distinct_stores(s: &mut Stage) {
    let count = s.fitting(8, usize::MAX);
    let ty = s.b.array_type(WORD, count);
    let array = s.begin_kernel_with(|b| b.local(ty));
    let input = s.read();
    for index in 0..count {
        let (value, element) = (s.scramble(input), s.b.part_at(array, index));
        s.b.store(element, value);
    }
    for index in 0..=count {
        let index = if index < count { s.b.word(index) } else { s.selector(count) };
        let element = s.b.part(array, &[index]);
        let value = s.b.load(element);
        s.absorb(value);
    }
}

/// The last store makes all the others dead.
pub(super) fn equal_stores(s: &mut Stage) {
    s.begin_kernel();
    let store = |s: &mut Stage| {
        let (value, slot) = (s.read(), s.b.slot_at(100));
        s.b.store(slot, value);
    };
    s.repeat(|s| {
        s.step();
        let condition = s.condition();
        s.when(condition, store);
    });
    store(s);
}

pub(super) fn far_loads(s: &mut Stage) {
    s.begin_kernel();
    for index in 8..16 {
        let (value, slot) = (s.read(), s.b.slot_at(index));
        s.b.store(slot, value);
    }
    s.repeat(|s| {
        let condition = s.condition();
        s.when(condition, |s| {
            let index = s.b.below(128);
            let input = s.b.input(index);
            s.b.output(input);
        });
    });
}

pub(super) fn copy_chain(s: &mut Stage) {
    let ty = s.b.struct_type(&[WORD; 4]);
    let count = s.fitting(5, SPIRV_LOCALS);
    let records: Vec<Address> = s.begin_kernel_with(|b| (0..count).map(|_| b.local(ty)).collect());
    let fields = [(); 4].map(|()| s.read());
    let first = s.b.construct(ty, &fields);
    s.b.store(records[0], first);
    let mut at = 0;
    s.repeat(|s| {
        let (from, to) = (records[at % count], records[(at + 1) % count]);
        s.b.copy(to, from);
        let (value, field) = (s.read(), 1 + s.b.below(3));
        let field = s.b.part_at(to, field);
        s.b.store(field, value);
        at += 1;
    });
    let last = s.b.load(records[at % count]);
    for field in 0..4 {
        let value = s.b.extract(last, field);
        s.absorb(value);
    }
}

pub(super) fn many_globals(s: &mut Stage) {
    let count = s.fitting(10, SPIRV_GLOBALS);
    let add = |index: usize| {
        let initializer = s.b.pool.index(index as u32 % 1000);
        s.b.private(initializer, Attributes::empty())
    };
    let used: Vec<Address> = (0..count).map(add).collect::<Vec<_>>().split_off(count / 2);
    s.begin_kernel();
    s.repeat(|s| {
        let (from, to, value) = (s.b.pick(&used), s.b.pick(&used), s.read());
        s.b.stir(to, value);
        let value = s.b.load(from);
        s.absorb(value);
    });
}

pub(super) fn deep_types(s: &mut Stage) {
    let depth = s.fitting(2, SPIRV_TYPE_DEPTH);
    let innermost = s.b.pool.index(s.b.rng.u32(1..1000));
    let constant = (0..depth).fold(innermost, |inner, level| wrap(s, inner, level));
    let global = s.b.private(constant, Attributes::empty());
    let local = s.begin_kernel_with(|b| b.local(global.ty));
    s.b.copy(local, global);
    let mut roots = [local, global].into_iter().cycle();
    s.repeat(|s| {
        let root = roots.next().expect("a cycle has no end");
        let (word, value) = ((0..depth).fold(root, |outer, _| s.b.part_at(outer, 0)), s.read());
        s.b.stir(word, value);
        let value = s.b.load(word);
        s.absorb(value);
    });
}

/// A struct constant around another. In LLVM IR its type has a name, or every mention would spell all levels out.
fn wrap(s: &mut Stage, inner: Const, level: usize) -> Const {
    let (is_named, pool) = (s.b.is_llvm(), &mut s.b.pool);
    let kind = TypeKind::Struct { fields: [pool.const_type(inner)].into(), packed: false };
    let name = is_named.then(|| pool.intern_symbol(format!("level{level}").as_bytes()));
    let ty = match name {
        Some(name) => pool.intern_named_type(name, kind),
        None => pool.intern_type(kind),
    };
    pool.composite(ty, &[inner])
}
