//! Whole runs of small kernels that are built by hand.

use crate::builder::{Address, Builder, WORD};
use crate::interpreter::{Writer, run, run_observed};
use crate::{Call, Dialect, Observer, Outcome, Stop, scene};
use kernmill_engine::{
    BinaryOp, ConstKind, Effects, Flags, Function, FunctionTraits, Inst, IntPredicate, Intrinsic, LoopHints, Module,
    Op, Type, Value,
};

fn kernel(mut b: Builder, body: impl FnOnce(&mut Builder) -> Value) -> Module {
    b.begin_kernel();
    let (result, first) = (body(&mut b), b.slot_at(0));
    b.store(first, result);
    b.ret(None);
    b.end_function();
    b.finish()
}

/// Runs a kernel that stores the value of `body` in the first word of a buffer of zeros.
fn outcome(body: impl FnOnce(&mut Builder) -> Value) -> Outcome {
    run(&kernel(Builder::new(Dialect::Llvm, 0), body), &Call { fuel: 1000, ..Call::new("kernel", Vec::new()) })
}

#[test]
fn memory_is_little_endian_bytes() {
    let outcome = outcome(|b| {
        let (word, byte) = (b.local(WORD), b.pool.int_type(8));
        b.store_int(word, 0x1122_3344);
        let (bytes, one) = (Address { ty: byte, ..word }, b.word(1));
        let second = Address { pointer: b.offset(bytes, &[one]), ty: byte };
        b.store_int(second, 0x55);
        b.load(word)
    });
    assert_eq!(outcome.word(0), Some(0x1122_5544));
}

#[test]
fn an_access_outside_its_object_is_undefined() {
    let read_element = |index| {
        outcome(|b| {
            let ty = b.array_type(WORD, 2);
            let (array, _neighbour) = (b.local(ty), b.local(ty));
            let element = b.part_at(array, index);
            b.load(element)
        })
    };
    assert!(read_element(1).is_finished() && read_element(2).is_undefined() && read_element(3).is_undefined());
}

#[test]
fn outcomes_refine_what_is_less_defined() {
    let uninitialized = |b: &mut Builder| {
        let variable = b.local(WORD);
        b.load(variable)
    };
    let branches_on_undef = outcome(|b| {
        let value = uninitialized(b);
        let condition = b.compare_with(IntPredicate::Eq, value, 0);
        let selection = b.open_if(condition);
        b.close_if(selection);
        value
    });
    let ladder = [branches_on_undef, outcome(uninitialized), outcome(|b| b.word(1))];
    for (new, old) in (0..3).flat_map(|new| (0..3).map(move |old| (new, old))) {
        assert_eq!(ladder[new].refines(&ladder[old]), new >= old);
    }
    assert!(!outcome(|b| b.word(2)).refines(&ladder[2]));
    let unsupported = outcome(|b| b.emit(Op::Opaque, WORD, &[]));
    assert!(!unsupported.refines(&unsupported));
}

#[test]
fn the_start_of_a_lifetime_forgets_the_contents() {
    let outcome = outcome(|b| {
        let variable = b.local(WORD);
        b.store_int(variable, 5);
        b.intrinsic(Intrinsic::LifetimeStart, Type::VOID, &[variable.pointer]);
        b.load(variable)
    });
    assert!(outcome.is_finished() && outcome.word(0).is_none());
}

#[test]
fn phis_take_their_values_together() {
    let swapping = |trips| {
        outcome(|b| {
            let entry = b.current();
            let shape = b.begin_header(LoopHints::default());
            let [(x, to_x), (y, to_y), (count, to_count)] = [1, 2, 1].map(|start| {
                let start = b.word(start);
                b.loop_phi(shape, (start, entry))
            });
            b.open_continue(shape);
            let next = b.binary_with(BinaryOp::Add, count, 1);
            [(to_x, y), (to_y, x), (to_count, next)].into_iter().for_each(|(to, value)| b.set_back_operand(to, value));
            let goes_on = b.compare_with(IntPredicate::Ult, count, trips);
            b.close_loop(shape, Some(goes_on));
            y
        })
    };
    assert_eq!((swapping(2).word(0), swapping(3).word(0)), (Some(1), Some(2)));
    assert_eq!(swapping(1000).result, Err(Stop::OutOfFuel));
}

#[test]
fn a_table_can_be_read_but_not_written() {
    let table = |b: &mut Builder| {
        let (ty, parts) = (b.array_type(WORD, 2), [7, 9].map(|value| b.pool.index(value)));
        let (contents, pointer_type) = (b.pool.composite(ty, &parts), b.local_pointer_type(ty));
        let pointer = b.pool.intern_const(pointer_type, ConstKind::Table(contents)).into();
        b.part_at(Address { pointer, ty }, 1)
    };
    let read = outcome(|b| {
        let element = table(b);
        b.load(element)
    });
    let written = outcome(|b| {
        let element = table(b);
        b.store_int(element, 0);
        b.word(0)
    });
    assert!(read.word(0) == Some(9) && written.is_undefined());
}

#[test]
fn only_calls_and_accesses_that_can_be_observed_are_traced() {
    let calling = |effects, flags, argument| {
        outcome(|b| {
            let (callee, argument, slot) =
                (b.import("outside", WORD, &[WORD], effects), b.word(argument), b.slot_at(1));
            b.call(callee, &[argument]);
            b.load_with(slot, flags)
        })
    };
    let (quiet, plain) = (Effects::empty(), Flags::empty());
    assert!(calling(quiet, plain, 1).refines(&calling(quiet, plain, 2)));
    assert!(!calling(Effects::UNKNOWN, plain, 1).refines(&calling(Effects::UNKNOWN, plain, 2)));
    assert!(!calling(quiet, plain, 1).refines(&calling(quiet, Flags::VOLATILE, 1)));
}

#[test]
fn the_observer_sees_a_write_in_a_callee_as_the_calls() {
    #[derive(Default)]
    struct Writers(Vec<Option<Op>>);
    impl Observer for Writers {
        fn read(&mut self, function: &Function, _: Inst, writers: &[Option<Writer>]) {
            self.0.push(writers[0].map(|writer| function.op(writer.inst)));
        }
    }
    let mut b = Builder::new(Dialect::Spirv, 0);
    b.begin_helper(Type::VOID, &[], FunctionTraits::empty());
    b.input(1);
    let slot = b.slot_at(2);
    b.store_int(slot, 1);
    b.ret(None);
    let helper = b.end_function();
    let module = kernel(b, |b| {
        let slot = b.slot_at(1);
        b.store_int(slot, 1);
        b.call(helper, &[]);
        [1, 2, 3].map(|index| b.input(index))[0]
    });
    let mut writers = Writers::default();
    assert!(run_observed(&module, &Call::kernel(0), &mut writers).is_finished());
    assert_eq!(writers.0, [None, Some(Op::Store), Some(Op::Call), None]);
}

#[test]
fn deep_calls_and_types_need_little_stack() {
    let check = || {
        for name in ["call-chain", "deep-types"] {
            let module = scene(name).unwrap().build(50_000, 1, Dialect::Llvm).unwrap();
            assert!(run(&module, &Call::kernel(1)).is_finished(), "{name}");
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(check).unwrap().join().unwrap();
}
