//! Control flow, calls and memory accesses, on an explicit stack of frames.

use super::evaluate::evaluate_within;
use super::external::World;
use super::memory::{BUFFER, State, decode, encode, object_of, size_of_type, undefined_bytes};
use super::value::low_word;
use super::{Byte, Call, Event, Object, Observer, Outcome, Pointer, Scalar, Stop, Val, Writer};
use kernmill_engine::{
    Attributes, Block, Column, Flags, Function, Global, GlobalKind, Id, Inst, Intrinsic, Meaning, Module, Op, Type,
    Value, ValueKind,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

struct Frame<'a> {
    function: &'a Function,
    values: Column<Inst, Option<Val>>,
    /// The instruction that runs next, or the call that is under way.
    at: Inst,
    locals: Vec<Object>,
    /// Each call and write that this frame began, in order.
    writers: Vec<Writer>,
}

struct Machine<'a> {
    bodies: FxHashMap<Global, &'a Function>,
    world: World,
    callers: Vec<Frame<'a>>,
    observer: &'a mut dyn Observer,
    step: u64,
}

/// What follows an instruction.
enum Flow<'a> {
    Next(Val),
    Successor(usize),
    Enter(Frame<'a>),
    Return(Val),
}

pub(super) fn run<'a>(module: &'a Module, call: &Call, observer: &'a mut dyn Observer) -> Outcome {
    let bodies = module.functions.iter().map(|function| (function.global(), function)).collect();
    let mut machine = Machine { bodies, world: World::default(), callers: Vec::new(), observer, step: 0 };
    let result = machine.run(module, call);
    let (globals, buffer) = (machine.world.visible_globals(module.pool()), &machine.world.memory.objects[BUFFER]);
    Outcome { result, buffer: buffer.bytes.clone(), globals, trace: machine.world.trace }
}

impl<'a> Machine<'a> {
    fn run(&mut self, module: &'a Module, call: &Call) -> Result<Val, Stop> {
        self.world.set_up(module.pool(), call)?;
        let function = module.function_named(&call.function).ok_or(Stop::Unsupported("calling a missing function"))?;
        let mut arguments = call.arguments.clone();
        let rest = function.params().skip(arguments.len());
        let pointers = rest.take_while(|&param| function.pool.address_space(function.ty(param)).is_some());
        arguments.extend(pointers.map(|_| Val::from(Scalar::Pointer(Pointer::to(BUFFER)))));
        if arguments.len() != function.params().len() {
            return Err(Stop::Unsupported("a call with the wrong number of arguments"));
        }
        let mut frame = self.enter(function, arguments)?;
        while self.step < call.fuel {
            self.step += 1;
            match self.execute(&mut frame)? {
                Flow::Next(value) => self.complete(&mut frame, self.step, value)?,
                Flow::Successor(index) => {
                    self.observer.executed(frame.function, frame.at, self.step, &Val::default());
                    self.follow(&mut frame, index)?;
                }
                Flow::Enter(callee) => self.callers.push(std::mem::replace(&mut frame, callee)),
                Flow::Return(value) => {
                    self.observer.executed(frame.function, frame.at, self.step, &Val::default());
                    frame.locals.iter().for_each(|&local| self.world.memory.free(local));
                    let Some(caller) = self.callers.pop() else { return Ok(value) };
                    frame = caller;
                    let began = frame.writers.last().map_or(self.step, |call| call.step);
                    self.complete(&mut frame, began, value)?;
                }
            }
        }
        Err(Stop::OutOfFuel)
    }

    fn enter(&mut self, function: &'a Function, arguments: Vec<Val>) -> Result<Frame<'a>, Stop> {
        let (values, at) = (Column::filled(function.inst_bound(), None), first_of_body(function, Block::ENTRY));
        let mut frame = Frame { function, values, at, locals: Vec::new(), writers: Vec::new() };
        for (param, mut argument) in function.params().zip(arguments) {
            if let Some(ty) = function.payload_data(param).result.by_value {
                let (bytes, _) = self.world.memory.read(argument.pointer()?, size_of_type(&function.pool, ty)?)?;
                argument = self.add_local(&mut frame, bytes.to_vec());
            }
            self.define(&mut frame, param, self.step, argument)?;
        }
        self.observer.entered(function, Block::ENTRY, None);
        Ok(frame)
    }

    fn add_local(&mut self, frame: &mut Frame, bytes: Vec<Byte>) -> Val {
        let object = self.world.memory.allocate(bytes, State::Writable);
        frame.locals.push(object);
        Scalar::Pointer(Pointer::to(object)).into()
    }

    fn value(&mut self, frame: &Frame, value: Value) -> Result<Val, Stop> {
        match value.kind() {
            ValueKind::Const(constant) => self.world.constant(&frame.function.pool, constant),
            ValueKind::Inst(inst) => frame.values[inst].clone().ok_or(Stop::Undefined("a use before its definition")),
        }
    }

    fn define(&mut self, frame: &mut Frame, inst: Inst, step: u64, value: Val) -> Result<(), Stop> {
        let value = apply_promises(frame.function, inst, value)?.typed(frame.function.ty(inst));
        self.observer.executed(frame.function, inst, step, &value);
        frame.values[inst] = Some(value);
        Ok(())
    }

    /// Gives the current instruction its value and moves on.
    fn complete(&mut self, frame: &mut Frame, step: u64, value: Val) -> Result<(), Stop> {
        self.define(frame, frame.at, step, value)?;
        match frame.function.next_inst(frame.at) {
            Some(next) => frame.at = next,
            // An invoke, whose callee has returned normally.
            None => self.follow(frame, 0)?,
        }
        Ok(())
    }

    fn follow(&mut self, frame: &mut Frame, successor: usize) -> Result<(), Stop> {
        let (function, from) = (frame.function, frame.function.block_of(frame.at));
        let edge = function.successors(from)[successor];
        self.observer.entered(function, edge.block, Some(from));
        // All phis read before any of them is written.
        let incoming = function.phis(edge.block).map(|phi| self.value(frame, function.operand(phi, edge.slot())));
        let incoming: Vec<Val> = incoming.collect::<Result<_, _>>()?;
        for (phi, value) in function.phis(edge.block).zip(incoming) {
            self.step += 1;
            self.define(frame, phi, self.step, value)?;
        }
        frame.at = first_of_body(function, edge.block);
        Ok(())
    }

    fn execute(&mut self, frame: &mut Frame<'a>) -> Result<Flow<'a>, Stop> {
        let (function, inst) = (frame.function, frame.at);
        let pool = &function.pool;
        if function.op(inst) == Op::Switch {
            let selector = self.value(frame, function.operand(inst, 0))?;
            let selector = Some(selector.decisive_int()?);
            let case = function.operands(inst).skip(1).position(|case| pool.as_int(case) == selector);
            return Ok(Flow::Successor(case.map_or(0, |case| case + 1)));
        }
        let operands = function.operands(inst).map(|operand| self.value(frame, operand));
        let operands: SmallVec<[Val; 3]> = operands.collect::<Result<_, _>>()?;
        Ok(match (function.op(inst), &operands[..]) {
            (Op::Jump, _) => Flow::Successor(0),
            (Op::Branch, [condition]) => Flow::Successor(condition.decisive_int()?.is_zero().into()),
            (Op::Return, value) => Flow::Return(value.first().cloned().unwrap_or_default()),
            (Op::Unreachable, _) => return Err(Stop::Undefined("unreachable code is reached")),
            (Op::Call | Op::Invoke, [arguments @ .., callee]) => self.call(frame, arguments, callee)?,
            (Op::Opaque | Op::OpaqueTerminator | Op::Resume | Op::LandingPad | Op::FuncletPad, _) => {
                return Err(Stop::Unsupported("opaque operations and exceptions"));
            }
            (Op::Alloca, count) => {
                let count = count.first().map_or(Ok(1), |count| count.decisive_int().map(low_word))?;
                let layout = pool.layout(function.allocated_type(inst)).ok_or(Stop::Unsupported("this variable"))?;
                Flow::Next(self.add_local(frame, undefined_bytes(layout.stride.saturating_mul(count))?))
            }
            (Op::Load, [address]) => {
                let bytes = self.read(frame, address, size_of_type(pool, function.ty(inst))?)?;
                Flow::Next(decode(pool, function.ty(inst), &bytes)?)
            }
            (Op::Store | Op::Intrinsic(_), _) if function.ty(inst) == Type::VOID => {
                self.perform(frame, &operands)?;
                Flow::Next(Val::default())
            }
            _ => Flow::Next(evaluate_within(pool, function.data(inst), &operands, &|at| self.world.memory.size(at))?),
        })
    }

    fn call(&mut self, frame: &mut Frame<'a>, operands: &[Val], callee: &Val) -> Result<Flow<'a>, Stop> {
        let (function, payload) = (frame.function, frame.function.payload_data(frame.at));
        let arguments = &operands[..payload.arguments.len()];
        let mut with_facts = arguments.iter().zip(&payload.arguments);
        if with_facts.any(|(value, facts)| facts.attributes.contains(Attributes::NO_UNDEF) && !value.is_defined()) {
            return Err(Stop::Undefined("an argument that must be defined is not"));
        }
        let address = callee.pointer()?;
        let global = address.object.and_then(|object| object.index().checked_sub(1)).map(Global::new);
        let is_callable = |&global: &Global| {
            let data = function.pool.globals().get(global);
            address == Pointer::to(object_of(global))
                && data.is_some_and(|data| data.kind == GlobalKind::Function && Some(data.ty) == payload.ty)
        };
        let global = global.filter(is_callable).ok_or(Stop::Undefined("a call of no function of that type"))?;
        frame.writers.push(Writer { inst: frame.at, step: self.step });
        match self.bodies.get(&global) {
            Some(&body) => self.enter(body, arguments.to_vec()).map(Flow::Enter),
            None => self.world.call(function, frame.at, global, arguments, self.step).map(Flow::Next),
        }
    }

    /// Runs a store or an intrinsic without a result.
    fn perform(&mut self, frame: &mut Frame, operands: &[Val]) -> Result<(), Stop> {
        use Intrinsic::*;
        let (function, inst) = (frame.function, frame.at);
        let operand_type = |index| function.type_of(function.operand(inst, index));
        frame.writers.push(Writer { inst, step: self.step });
        let bytes = match (function.op(inst), operands) {
            (Op::Store, [_, value]) => encode(&function.pool, operand_type(1), value)?,
            (Op::Intrinsic(MemCopy | MemMove | MemSet), [.., size]) if size.decisive_int()?.is_zero() => return Ok(()),
            (Op::Intrinsic(kind @ (MemCopy | MemMove)), [to, from, size]) => {
                let (size, distance) = (low_word(size.decisive_int()?), distance(to.pointer()?, from.pointer()?));
                if kind == MemCopy && (1..size).contains(&distance) {
                    return Err(Stop::Undefined("a copy between overlapping ranges"));
                }
                self.read(frame, from, size)?
            }
            (Op::Intrinsic(MemSet), [to, byte, size]) => {
                let size = self.world.memory.read(to.pointer()?, low_word(size.decisive_int()?))?.0.len();
                encode(&function.pool, operand_type(1), byte)?.repeat(size)
            }
            (Op::Intrinsic(CopyMemory), [_, from]) => {
                let ty = function.pool.pointee(operand_type(1)).unwrap_or(Type::VOID);
                self.read(frame, from, size_of_type(&function.pool, ty)?)?
            }
            (Op::Intrinsic(marker @ (LifetimeStart | LifetimeEnd)), [address]) => {
                if let Ok(Pointer { object: Some(object), .. }) = address.pointer() {
                    self.world.memory.set_alive(object, marker == LifetimeStart, self.step);
                }
                return Ok(());
            }
            (Op::Intrinsic(Assume), [condition]) if condition.decisive_int()?.is_zero() => {
                return Err(Stop::Undefined("an assumption is false"));
            }
            _ => return Ok(()),
        };
        self.world.memory.write(aligned_pointer(function, inst, &operands[0])?, &bytes, self.step)?;
        if function.flags(inst).contains(Flags::VOLATILE) {
            self.world.trace.push(Event::VolatileWrite(bytes));
        }
        Ok(())
    }

    fn read(&mut self, frame: &Frame, address: &Val, size: u64) -> Result<Vec<Byte>, Stop> {
        let (bytes, steps) = self.world.memory.read(aligned_pointer(frame.function, frame.at, address)?, size)?;
        let writer_at =
            |&step: &u64| frame.writers[..frame.writers.partition_point(|w| w.step <= step)].last().copied();
        let writers: SmallVec<[Option<Writer>; 8]> = steps.iter().map(writer_at).collect();
        self.observer.read(frame.function, frame.at, &writers);
        if frame.function.flags(frame.at).contains(Flags::VOLATILE) {
            self.world.trace.push(Event::VolatileRead(bytes.to_vec()));
        }
        Ok(bytes.to_vec())
    }
}

fn first_of_body(function: &Function, block: Block) -> Inst {
    function.body(block).next().expect("a block has a terminator")
}

fn distance(a: Pointer, b: Pointer) -> u64 {
    a.address().abs_diff(b.address())
}

/// Every object starts at an address that has any alignment, so only the offset can be wrong.
fn aligned_pointer(function: &Function, access: Inst, address: &Val) -> Result<Pointer, Stop> {
    let pointer = address.pointer()?;
    let is_checked = matches!(function.op(access), Op::Load | Op::Store) && !function.pool.target().has_typed_memory;
    match function.flags(access).alignment() {
        Some(alignment) if is_checked && pointer.offset % alignment != 0 => Err(Stop::Undefined("a misaligned access")),
        _ => Ok(pointer),
    }
}

/// Applies what notes and attributes say about a result.
fn apply_promises(function: &Function, inst: Inst, mut value: Val) -> Result<Val, Stop> {
    let (pool, attributes) = (&function.pool, function.payload_data(inst).result.attributes);
    let is_promised = |attribute, meaning| attributes.contains(attribute) || function.has_note(inst, meaning);
    let is_outside = |meaning, scalar: &Scalar| match (meaning, scalar) {
        (Meaning::Range { low, high }, Scalar::Int(int)) => {
            let bounds = pool.as_int(low).zip(pool.as_int(high));
            bounds.is_some_and(|(low, high)| low != high && int.sub(low).cmp_unsigned(&high.sub(low)).is_ge())
        }
        _ => false,
    };
    for scalar in &mut value.scalars {
        let is_bad_null =
            *scalar == Scalar::Pointer(Pointer::NULL) && is_promised(Attributes::NON_NULL, Meaning::NonNull);
        if is_bad_null || function.meanings(inst).any(|meaning| is_outside(meaning, scalar)) {
            *scalar = Scalar::Poison;
        }
    }
    if is_promised(Attributes::NO_UNDEF, Meaning::NoUndef) && !value.is_defined() {
        return Err(Stop::Undefined("a value that must be defined is not"));
    }
    Ok(value)
}
