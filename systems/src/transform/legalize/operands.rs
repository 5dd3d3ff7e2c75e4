//! Operands that must have one form: constant offsets, the image of an atomic, and the input that is interpolated.

use crate::facts::{MemoryPart, storage_class, viewed};
use kernmill_engine::spirv::{Code, GlslStd450Op, ImageOperands, Operand, StorageClass};
use kernmill_engine::{Block, ConstKind, Effects, Function, Inst, InstData, Op, Place, Type, Value};

/// Whether an opaque load or store accesses a typed pointer, which it then does as another type.
pub(super) fn is_mistyped(function: &Function, access: Inst) -> bool {
    function.operands(access).next().is_some_and(|address| function.pool.pointee(function.type_of(address)).is_some())
}

/// The image operand `Offset`.
pub(super) struct Offset {
    pub is_constant: bool,
    /// Vulkan allows an offset that is not constant only on a gather.
    pub may_vary: bool,
}

pub(super) fn offset(function: &Function, inst: Inst, code: Code) -> Option<Offset> {
    use Code::*;
    let within = |first: Code, last: Code| (first as u32..=last as u32).contains(&(code as u32));
    let takes_image_operands = within(ImageSampleImplicitLod, ImageWrite)
        || within(ImageSparseSampleImplicitLod, ImageSparseDrefGather)
        || code == ImageSparseRead;
    if !takes_image_operands || function.operand_count(inst) < 3 {
        return None;
    }
    // The mask is the only literal.
    let operation = function.operation(inst)?;
    let at = operation.operands.iter().position(|operand| operand.literal().is_some())?;
    let mask = ImageOperands::from_bits_retain(operation.operands[at].literal()?);
    if !mask.contains(ImageOperands::OFFSET) || mask.contains(ImageOperands::CONST_OFFSET) {
        return None;
    }
    let earlier = (mask & (ImageOperands::BIAS | ImageOperands::LOD)).bits().count_ones() as usize
        + 2 * usize::from(mask.contains(ImageOperands::GRAD));
    let offset = operation.operands.get(at + 1 + earlier)?.value()?;
    let is_constant = function.pool.kind_of(offset).is_some_and(|kind| *kind != ConstKind::Undef);
    Some(Offset {
        is_constant,
        may_vary: matches!(code, ImageGather | ImageDrefGather | ImageSparseGather | ImageSparseDrefGather),
    })
}

/// The two operands have neighbouring bits, so only the mask changes.
pub(super) fn make_offset_constant(function: &mut Function, inst: Inst) -> Option<()> {
    let mut operation = function.operation(inst)?;
    let mask = operation.operands.iter_mut().find(|operand| operand.literal().is_some())?;
    *mask = Operand::Literal(mask.literal()? ^ (ImageOperands::OFFSET | ImageOperands::CONST_OFFSET).bits());
    function.set_operation(inst, function.ty(inst), &operation);
    Some(())
}

fn class_of(function: &Function, value: Value) -> Option<StorageClass> {
    storage_class(&function.pool, function.type_of(value))
}

fn is_own_memory(function: &Function, value: Value) -> bool {
    matches!(class_of(function, value), Some(StorageClass::Function | StorageClass::Private))
}

/// Whether a texel pointer names a copy of its image.
pub(super) fn lacks_image_variable(function: &Function, texel_pointer: Inst) -> bool {
    function.operands(texel_pointer).next().is_some_and(|image| is_own_memory(function, image))
}

/// Whether an extended instruction interpolates anything but a pointer to an input.
pub(super) fn lacks_input_pointer(function: &Function, inst: Inst) -> bool {
    use GlslStd450Op::{InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample};
    function.effects(inst).contains(Effects::LANE_DEPENDENT)
        && function.operands(inst).next().is_some_and(|first| class_of(function, first) != Some(StorageClass::Input))
        && matches!(
            function.operation(inst).and_then(|operation| operation.as_glsl()),
            Some(InterpolateAtCentroid | InterpolateAtSample | InterpolateAtOffset)
        )
}

/// The instruction's effects follow its operands, so it is built anew.
fn set_first_value(function: &mut Function, inst: Inst, value: Value) -> Option<()> {
    let mut operation = function.operation(inst)?;
    *operation.operands.iter_mut().find(|operand| operand.value().is_some())? = Operand::Value(value);
    function.set_operation(inst, function.ty(inst), &operation);
    Some(())
}

fn add_before(function: &mut Function, user: Inst, op: Op, ty: Type, operands: &[Value]) -> Value {
    let data = InstData::new(op, ty).located(function.location(user));
    function.insert(Place::Before(user), data, operands).into()
}

/// If the first operand is the address of the invocation's own memory, puts what is there in its place.
pub(super) fn take_value(function: &mut Function, inst: Inst) -> Option<()> {
    let address = Some(function.operand(inst, 0)).filter(|&first| is_own_memory(function, first))?;
    let ty = function.pool.pointee(function.type_of(address))?;
    let value = add_before(function, inst, Op::Load, ty, &[address]);
    set_first_value(function, inst, value)
}

/// Undoes `take_value` for a texel pointer: it gets the address that its image was loaded from.
pub(super) fn point_at_image(function: &mut Function, inst: Inst) -> Option<()> {
    let operand = Some(function.operand(inst, 0)).filter(|&first| class_of(function, first).is_none())?;
    let mut image = operand;
    while let Some(real) = viewed(function, image) {
        image = real;
    }
    let address = match function.definition(image) {
        Some((load, Op::Load)) if !is_own_memory(function, function.operand(load, 0)) => function.operand(load, 0),
        // It is not known yet, and waits in a variable for a later round.
        _ => {
            let ty = function.type_of(operand);
            let pointer = function.pool.pointer_type(StorageClass::Function.into(), ty);
            let data = InstData::new(Op::Alloca, pointer).with_payload(function.pool.type_payload(ty));
            let variable = function.insert(Place::Start(Block::ENTRY), data, &[]).into();
            add_before(function, inst, Op::Store, Type::VOID, &[variable, operand]);
            variable
        }
    };
    set_first_value(function, inst, address)
}

/// Lets an interpolation of a value that was loaded from an input take the input's pointer. A vector that was put
/// together from inputs is put together from their interpolations.
pub(super) fn point_at_input(function: &mut Function, inst: Inst) {
    /// A vector has few components, so this is only reached by chains that `instcombine` will shorten.
    const MOST_PIECES: usize = 16;
    let (mut pending, mut pieces) = (vec![inst], 0);
    while let Some(inst) = pending.pop() {
        let value = function.operand(inst, 0);
        if function.type_of(value) != function.ty(inst) {
            continue;
        }
        if let Some(address) = input_address(function, inst, value) {
            set_first_value(function, inst, address);
            continue;
        }
        let Some((vector, op @ (Op::Shuffle | Op::Construct | Op::Insert))) = function.definition(value) else {
            continue;
        };
        if pieces > MOST_PIECES {
            continue;
        }
        let mut operands = function.operand_list(vector);
        for operand in operands.iter_mut().filter(|operand| !operand.is_const()) {
            let data = InstData { ty: function.type_of(*operand), ..function.data(inst) };
            let piece = function.insert(Place::Before(inst), data, &function.operand_list(inst));
            function.set_operand(piece, 0, *operand);
            *operand = piece.into();
            pending.push(piece);
            pieces += 1;
        }
        function.rewrite(inst, InstData::new(op, function.ty(inst)).located(function.location(inst)), &operands);
    }
}

fn input_address(function: &mut Function, user: Inst, value: Value) -> Option<Value> {
    let part = MemoryPart::loaded_as(function, value)?;
    if class_of(function, part.address) != Some(StorageClass::Input) {
        return None;
    }
    if part.path.is_empty() {
        return Some(part.address);
    }
    let (ty, operands) = part.chain(function)?;
    Some(add_before(function, user, Op::AccessChain, ty, &operands))
}
