//! The public Rust API, beyond what its examples show.

use kernmill::ir::{Access, Analysis, BinaryOp, Editor, Function, Opcode, Type};
use kernmill::{ErrorKind, Module, Optimizer, Threading};
use kernmill_scenes::{Call, Dialect, interpreter, scene};
use kernmill_testkit::{read, write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const SCALE: &str = include_str!("../scenes/samples/scale.ll");

fn scene_bytes(name: &str, size: usize, dialect: Dialect) -> Vec<u8> {
    write(&scene(name).unwrap().build(size, 1, dialect).unwrap())
}

#[test]
fn errors_tell_their_kind_and_place() {
    let error = Module::parse("define void @f() {\n  frobnicate\n}").unwrap_err();
    assert_eq!((error.kind(), error.line_and_column()), (ErrorKind::Input, Some((2, 3))));
    assert_eq!(kernmill::optimize_spirv(&[1, 2, 3]).unwrap_err().kind(), ErrorKind::Input);
    assert_eq!(Optimizer::with_passes("nothing").unwrap_err().kind(), ErrorKind::Usage);
    assert_eq!(Module::parse(SCALE).unwrap().to_words().unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn an_optimizer_can_be_used_again_after_invalid_input() {
    let mut optimizer = Optimizer::new();
    let mut invalid = Module::parse("define i32 @f() {\n  %a = add i32 %a, 1\n  ret i32 %a\n}").unwrap();
    assert_eq!(optimizer.run(&mut invalid).unwrap_err().line_and_column().map(|(line, _)| line), Some(2));
    let mut valid = Module::parse(SCALE).unwrap();
    optimizer.run(&mut valid).unwrap();
    assert_eq!(valid.to_text(), kernmill::optimize_llvm(SCALE));
}

#[test]
fn variants_from_many_threads_do_what_new_defaults_would() {
    let shader = Module::parse_with(scene_bytes("ubershader", 2000, Dialect::Spirv), Threading::Caller).unwrap();
    let behaviour = |module: &Module| interpreter::run(&read(module.to_bytes().unwrap()), &Call::kernel(1));
    let check = |key: u32| {
        let values: Vec<(u32, bool)> =
            shader.spec_constants().iter().map(|c| (c.id(), (c.id() + key).is_multiple_of(3))).collect();
        let (mut variant, mut reference) = (shader.clone(), shader.clone());
        variant.specialize(values.iter().map(|&(id, is_on)| (id, is_on.into()))).unwrap();
        Optimizer::new().run(&mut variant).unwrap();
        let defaults: String = values.iter().map(|(id, is_on)| format!("{id}:{is_on} ")).collect();
        Optimizer::empty()
            .add_flag(&format!("--set-spec-const-default-value={defaults}"))
            .unwrap()
            .run(&mut reference)
            .unwrap();
        assert!(variant.spec_constants().is_empty() && variant.instruction_count() < shader.instruction_count() / 2);
        assert_eq!(behaviour(&variant).difference(&behaviour(&reference)), None);
    };
    std::thread::scope(|scope| (0..3).for_each(|key| _ = scope.spawn(move || check(key))));
}

#[test]
fn a_custom_analysis_is_computed_again_only_when_its_inputs_change() {
    static COMPUTED: AtomicUsize = AtomicUsize::new(0);
    struct BlockCount(usize);
    impl Analysis for BlockCount {
        const READS_INSTRUCTIONS: bool = false;
        fn compute(function: &Function<'_>) -> Self {
            COMPUTED.fetch_add(1, Relaxed);
            Self(function.blocks().count())
        }
    }
    let ask = |f: &mut Editor<'_>| assert_eq!(f.analysis::<BlockCount>().0, f.blocks().count());
    let mut optimizer = Optimizer::empty();
    optimizer.add_pass("ask", ask).add_passes("mem2reg").unwrap().add_pass("ask", ask);
    optimizer.add_passes("simplifycfg").unwrap().add_pass("ask", ask);
    let reports = optimizer.run(&mut Module::parse(SCALE).unwrap()).unwrap();
    assert_eq!((reports[2].name(), COMPUTED.load(Relaxed)), ("ask", 2));
}

#[test]
fn a_bad_edit_is_an_error_and_changes_nothing() {
    let mut module = Module::parse(SCALE).unwrap();
    let before = module.to_text().unwrap();
    let edits: [fn(&mut Editor<'_>); 4] = [
        |f| f.remove(f.terminator(f.entry())),
        |f| f.jump(f.entry(), f.entry()),
        |f| _ = f.binary(f.entry(), BinaryOp::Add, f.parameter(0), f.parameter(1)),
        |f| {
            let used = f.instructions(f.entry()).next().unwrap();
            f.remove(used);
        },
    ];
    for edit in edits {
        assert_eq!(module.edit("scale", edit).unwrap_err().kind(), ErrorKind::Usage);
        assert_eq!(
            Optimizer::empty().add_pass("bad", edit).run(&mut module.clone()).unwrap_err().kind(),
            ErrorKind::Pass
        );
    }
    assert_eq!(module.to_text().unwrap(), before);
}

#[test]
fn memory_follows_edits_of_the_graph() {
    let build = |f: &mut Editor<'_>| {
        let (entry, address, condition, one) = (f.entry(), f.parameter(0), f.parameter(1), f.int(Type::Int(8), 1));
        f.ret(entry, None);
        let (first, load) = (f.store(entry, address, one), f.load(entry, Type::Int(8), address));
        assert_eq!(f.memory().clobber(load), Some(Access::Inst(first)));

        let (join, side) = (f.split_block(load), f.add_block());
        let second = f.store(side, address, one);
        f.jump(side, join);
        f.branch(entry, condition, side, join);
        assert_eq!(f.memory().defining(load), Some(Access::Phi(join)));
        let state_from = |block| Access::Inst(if block == side { second } else { first });
        assert_eq!(f.memory().phi_operands(join), Some(f.predecessors(join).map(state_from).collect()));
        assert_eq!((f.iterated_frontier(&[side]), f.immediate_post_dominator(entry)), (vec![join], Some(join)));

        f.move_to(second, load);
        assert_eq!(f.memory().defining(load), Some(Access::Inst(second)));
        assert!(f.memory().may_alias(first, load) && f.opcode(load) == Opcode::Load);
    };
    Module::build("f", &[Type::Pointer, Type::Bool], Type::Void, build).unwrap();
}

#[test]
fn aliases_follow_changed_operands() {
    let build = |f: &mut Editor<'_>| {
        let (entry, int, unknown) = (f.entry(), Type::Int(64), f.parameter(0));
        let (zero, one) = (f.int(int, 0), f.int(int, 1));
        f.ret(entry, None);
        let (local, other) = (f.variable(int), f.variable(int));
        let index = f.binary(entry, BinaryOp::Add, f.parameter(1), one);
        let [near, far] = [f.parameter(1), index].map(|index| f.element_address(entry, int, unknown, index));
        let [first, second] = [near, far].map(|address| f.store(entry, address, one));
        assert!(!f.memory().may_alias(first, second));
        f.set_operand(index, 1, zero);
        assert!(f.memory().may_alias(first, second));

        // A variable escapes once its address is stored, and a choice may come to point into another variable.
        let leak = f.store(entry, unknown, unknown);
        let loaded = f.load(entry, Type::Pointer, unknown);
        let choice = f.select(entry, f.parameter(2), other, other);
        let [to_local, to_loaded, to_choice] = [local, loaded, choice].map(|address| f.store(entry, address, one));
        assert!(!f.memory().may_alias(to_local, to_loaded) && !f.memory().may_alias(to_local, to_choice));
        f.set_operand(choice, 2, local);
        assert!(f.memory().may_alias(to_local, to_choice));
        let third = f.variable(int);
        let to_third = f.store(entry, third, one);
        assert!(!f.memory().may_alias(to_third, to_loaded));
        f.set_operand(leak, 1, third);
        assert!(f.memory().may_alias(to_third, to_loaded));
    };
    Module::build("f", &[Type::Pointer, Type::Int(64), Type::Bool], Type::Void, build).unwrap();
}

#[test]
fn the_ssa_updater_refuses_definitions_that_no_phi_could_join() {
    let edits: [fn(&mut Editor<'_>); 2] = [
        |f| _ = f.ssa_updater(&[]),
        |f| {
            let (entry, next) = (f.entry(), f.add_block());
            let definitions = [(entry, f.int(Type::Int(8), 1)), (next, f.int(Type::Int(16), 1))];
            f.ssa_updater(&definitions).value_at_end(next);
        },
    ];
    for edit in edits {
        assert_eq!(Module::build("f", &[], Type::Void, edit).unwrap_err().kind(), ErrorKind::Usage);
    }
}
