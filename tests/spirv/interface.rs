//! The interface and opaque instructions as data that passes edit.

use super::{assert_in_order, count, edit_pool, find, shader, source};
use kernmill_engine::spirv::{
    Capability, Code, Decorated, Decoration, ExecutionModel, GlslStd450Op, ImageFormat, MemoryAccess, Operand,
    OperandKind, Operation, StorageClass,
};
use kernmill_engine::{ArrayLength, Effects, Global, Module, Op, Place, Pool, Tuning, Type, TypeKind};
use kernmill_testkit::{optimize, parse, read, text, write};

fn named(pool: &Pool, name: &str) -> Global {
    pool.globals().ids().find(|&global| pool.interface().name(global, None) == Some(name.as_bytes())).unwrap()
}

fn innermost(pool: &Pool, variable: &str) -> Type {
    pool.part_type(pool.global(named(pool, variable)).ty, 0).unwrap()
}

#[test]
fn the_reader_gives_the_interface() {
    let module = parse(&source("descriptors"));
    let (pool, interface) = (module.pool(), module.pool().interface());
    let [entry] = &interface.entry_points[..] else { panic!("{interface:?}") };
    assert!(entry.has_stage(ExecutionModel::GLCompute) && &*entry.name == b"main");
    assert_eq!(entry.variables[1], named(pool, "buffers"));
    assert_eq!(interface.modes[0].operands[0], Operand::Literal(8));
    assert!(interface.has_capability(Capability::ShaderNonUniform) && !interface.has_capability(Capability::Int8));
    let record = innermost(pool, "buffers");
    assert_eq!(interface.member_decoration(record, 1, Decoration::Offset).unwrap().literal(), Some(4));
    assert_eq!(interface.name(record, Some(1)), Some(&b"second"[..]));
    let dimensions = |name| pool.descriptor_dimensions(pool.global(named(pool, name)).address_type);
    assert_eq!(["buffers", "textures", "sampler"].map(dimensions), [1, 1, 0]);
}

/// With a new buffer of a new layout, a copy of a variable with another image type, and a new capability.
pub fn edited_interface() -> Module {
    let mut module = parse(&source("descriptors"));
    edit_pool(&mut module, |pool| {
        let row = pool.distinct_type(TypeKind::Array { element: Type::I32, length: ArrayLength::Fixed(3) });
        pool.interface_mut().decorate(row, Decorated::new(Decoration::ArrayStride, &[16]));
        let block =
            pool.copy_type(innermost(pool, "buffers"), TypeKind::Struct { fields: [row].into(), packed: false });
        let rows = pool.add_variable(StorageClass::StorageBuffer, block);
        pool.set_binding(rows, 1, 7);

        let mut image = pool.type_operation(innermost(pool, "images")).unwrap().clone();
        assert_eq!(pool.opaque_type(image.clone()), innermost(pool, "images"));
        image.operands[6] = Operand::Literal(ImageFormat::Rgba8ui as u32);
        let image = pool.opaque_type(image);
        let single = pool.copy_variable(named(pool, "images"), image);

        let interface = pool.interface_mut();
        interface.set_name(rows, None, b"rows");
        interface.set_name(single, None, b"single");
        interface.entry_points[0].variables.push(rows);
        interface.entry_points[0].name = b"renamed"[..].into();
        interface.modes[0].operands[0] = Operand::Literal(64);
        interface.add_capability(Capability::Int64);
        interface.add_extension("SPV_EXT_descriptor_indexing");
    });
    module
}

#[test]
fn the_writer_writes_the_edited_interface() {
    let module = read(write(&edited_interface()));
    let (pool, interface) = (module.pool(), module.pool().interface());
    let [rows, single] = ["rows", "single"].map(|name| named(pool, name));
    assert_eq!([rows, single].map(|global| pool.global(global).binding), [Some((1, 7)), Some((0, 3))]);
    assert!(interface.entry_points[0].variables.ends_with(&[single, rows]));
    assert_eq!(
        (&*interface.entry_points[0].name, &interface.modes[0].operands[0]),
        (&b"renamed"[..], &Operand::Literal(64))
    );
    assert!(interface.has_capability(Capability::Int64) && interface.extensions == ["SPV_EXT_descriptor_indexing"]);
    assert_eq!(interface.decoration(innermost(pool, "rows"), Decoration::ArrayStride).unwrap().literal(), Some(16));
    assert_eq!(interface.annotations(pool.global(rows).ty).decorations.len(), 2, "`Block` and one offset");
    let format = pool.type_operation(pool.global(single).ty).unwrap().operands[6].literal();
    assert_eq!(format, Some(ImageFormat::Rgba8ui as u32));
}

#[test]
fn an_input_stays_only_while_an_entry_point_lists_it() {
    let declarations =
        "%word = OpTypeInt 32 0\n%to_input = OpTypePointer Input %word\n%unread = OpVariable %to_input Input";
    let mut module = parse(&shader(declarations, "").replace("\"main\"", "\"main\" %unread"));
    optimize(&mut module, "globaldce");
    assert_eq!(count(&write(&module), "OpVariable"), 1);
    edit_pool(&mut module, |pool| pool.interface_mut().entry_points[0].variables.clear());
    optimize(&mut module, "globaldce");
    assert_eq!(count(&write(&module), "OpVariable"), 0);
}

#[test]
fn a_group_is_flattened_once_the_interface_changes() {
    let declarations = "OpDecorate %group RelaxedPrecision\n%group = OpDecorationGroup\nOpGroupDecorate %group %a %b
        %word = OpTypeInt 32 0\n%to_own = OpTypePointer Private %word
        %a = OpVariable %to_own Private\n%b = OpVariable %to_own Private";
    let mut module = parse(&shader(declarations, ""));
    assert_eq!(count(&write(&module), "OpGroupDecorate"), 1);
    let [a, b] = [0, 1].map(Global::at);
    edit_pool(&mut module, |pool| pool.interface_mut().undecorate(a, Decoration::RelaxedPrecision));
    let module = read(write(&module));
    let is_relaxed = |global| module.pool().interface().decoration(global, Decoration::RelaxedPrecision).is_some();
    assert_eq!([a, b].map(is_relaxed), [false, true]);
}

/// The atomic becomes another, an extended instruction is added, and a load gets memory operands.
pub fn edited_instructions() -> Module {
    let mut module = parse(&source("descriptors"));
    let [atomic, load] = ["OpAtomicIAdd", "OpLoad %Record"].map(|wanted| find(&module, wanted).1);
    let function = &mut module.functions[1];
    let mut operation = function.operation(atomic).unwrap();
    assert_eq!(operation.kinds(&function.pool).unwrap()[1..3], [OperandKind::IdScope, OperandKind::IdMemorySemantics]);

    let lowest = Operation::glsl(GlslStd450Op::FindILsb, &[operation.operands[3].value().unwrap()]);
    let lowest = function.insert_operation(Place::Before(atomic), Type::I32, &lowest);
    function.decorate(lowest, Decoration::RelaxedPrecision, &[]);
    operation.opcode = Code::AtomicOr as u32;
    operation.operands[3] = Operand::Value(lowest.into());
    function.set_operation(atomic, Type::I32, &operation);
    function.set_memory_operands(load, &[Operand::Literal(MemoryAccess::VOLATILE.bits())]);

    assert_eq!((function.op(lowest), function.effects(lowest)), (Op::Opaque, Effects::empty()));
    assert_eq!((function.opcode(atomic), function.opcode(load)), (Some(Code::AtomicOr), None));
    assert!([atomic, load].iter().all(|&inst| function.effects(inst).contains(Effects::ORDERED)));
    module.merge_pools(Tuning::default());
    module
}

#[test]
fn opaque_instructions_are_recognised_and_built() {
    let module = edited_instructions();
    assert_in_order(&text(&module), &["Volatile", "FindILsb %uint_1 [RelaxedPrecision]", "OpAtomicOr"]);
    let module = read(write(&module));
    let (function, lowest) = find(&module, "FindILsb");
    assert_eq!(function.operation(lowest).unwrap().as_glsl(), Some(GlslStd450Op::FindILsb));
    let (function, load) = find(&module, "Volatile");
    assert_eq!(function.memory_operands(load), [Operand::Literal(1)]);
}
