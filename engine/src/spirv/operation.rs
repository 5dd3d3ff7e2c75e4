//! Opaque instructions and types as an opcode with operands.
//!
//! A payload holds them as a template of words, with a hole for each value. That keeps equal operations equal for the
//! passes that do not look inside.

use super::effects::{self, Behaviour};
use super::grammar::{Code, Grammar, Opcode, Set, classify};
use super::word::{Role, Word, template};
use super::{Entity, GlslStd450Op, MemoryAccess, OperandKind};
use crate::{
    Attributes, Const, Effects, Flags, Function, Inst, InstData, Op, Payload, PayloadData, Place, Pool, Symbol, Type,
    TypeTraits, Value, ValueFacts,
};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A number, an enumerant or a mask.
    Literal(u32),
    /// An operand of the IR's instruction. Only an instruction has these, and its constants are among them.
    Value(Value),
    Entity(Entity),
    /// The set `GLSL.std.450`, which the writer imports if need be.
    Glsl,
    /// Only in a decoration.
    Text(Box<[u8]>),
}

impl Operand {
    pub fn literal(&self) -> Option<u32> {
        match *self {
            Self::Literal(literal) => Some(literal),
            _ => None,
        }
    }

    pub fn value(&self) -> Option<Value> {
        match *self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn entity(&self) -> Option<Entity> {
        match *self {
            Self::Entity(entity) => Some(entity),
            _ => None,
        }
    }

    pub fn constant(&self) -> Option<Const> {
        self.value().and_then(Value::as_const).or_else(|| self.entity()?.constant())
    }

    fn word(&self, pool: &Pool) -> Word {
        match *self {
            Self::Literal(literal) => Word::literal(literal),
            Self::Value(_) => Word::HOLE,
            Self::Glsl => Word::GLSL,
            Self::Entity(entity) => {
                // Nothing renumbers the ids inside a template.
                assert!(pool.is_frozen(entity), "{entity:?} is not in the module's pool");
                entity.into()
            }
            Self::Text(_) => panic!("a string in an instruction is given as its words"),
        }
    }

    /// `None` for a hole.
    fn from_word(word: Word) -> Option<Self> {
        Some(match word.role {
            Role::Hole => return None,
            Role::Input => Self::Entity(Entity::Declared(word.value())),
            Role::Type => Self::Entity(Entity::Type(word.id())),
            Role::Const => Self::Entity(Entity::Const(word.id())),
            Role::Global => Self::Entity(Entity::Global(word.id())),
            Role::Extra => Self::Glsl,
            _ => Self::Literal(word.value()),
        })
    }
}

impl From<Entity> for Word {
    fn from(entity: Entity) -> Self {
        match entity {
            Entity::Global(global) => Word::of(Role::Global, global),
            Entity::Type(ty) => Word::of(Role::Type, ty),
            Entity::Const(constant) => Word::of(Role::Const, constant),
            Entity::Repeat(_, id) | Entity::Declared(id) => Word::new(Role::Input, id),
        }
    }
}

/// An instruction or a type declaration, without its result and the type of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operation {
    /// A `Code`, or a number that is newer than the grammar.
    pub opcode: u32,
    /// One for each word, in the order of the specification.
    pub operands: Vec<Operand>,
}

impl Operation {
    pub fn new(code: Code, operands: impl IntoIterator<Item = Operand>) -> Self {
        Self { opcode: code as u32, operands: operands.into_iter().collect() }
    }

    pub fn glsl(function: GlslStd450Op, arguments: &[Value]) -> Self {
        let arguments = arguments.iter().map(|&argument| Operand::Value(argument));
        Self::new(Code::ExtInst, [Operand::Glsl, Operand::Literal(function as u32)].into_iter().chain(arguments))
    }

    pub fn is(&self, code: Code) -> bool {
        self.opcode == code as u32
    }

    pub fn as_glsl(&self) -> Option<GlslStd450Op> {
        match self.operands[..] {
            [Operand::Glsl, Operand::Literal(number), ..] => GlslStd450Op::from_u32(number),
            _ => None,
        }
    }

    /// What the grammar calls each operand, such as `IdScope` or `ImageOperands`. The error says how they are wrong.
    pub fn kinds(&self, pool: &Pool) -> Result<Vec<OperandKind>, &'static str> {
        let opcode = self.grammar()?;
        let mut words = vec![0; opcode.first_operand()];
        words.extend(self.operands.iter().map(|operand| operand.literal().unwrap_or(0)));
        let mut kinds = Vec::new();
        classify(opcode, &words, self.set(pool), &mut kinds)?;
        Ok(kinds.split_off(opcode.first_operand() - 1))
    }

    /// Without `Op`. An extended instruction has the name that it has in its set.
    pub fn name(&self, pool: &Pool) -> Option<&'static str> {
        match self.set(pool) {
            Some(set) => set.instruction_name(self.operands.get(1)?.literal()?),
            None => Some(self.grammar().ok()?.name),
        }
    }

    fn grammar(&self) -> Result<&'static Opcode, &'static str> {
        Grammar::get().opcode(self.opcode).ok_or("its opcode is not known")
    }

    /// The set of an extended instruction.
    pub fn set(&self, pool: &Pool) -> Option<Set> {
        match self.operands.first().filter(|_| self.is(Code::ExtInst) || self.is(Code::ExtInstWithForwardRefsKHR))? {
            Operand::Glsl => Some(Set::named(Set::GLSL_NAME)),
            Operand::Entity(Entity::Declared(id)) => pool.interface().sets.get(id).map(|name| Set::named(name)),
            _ => None,
        }
    }

    fn behaviour(&self, pool: &Pool, opcode: &Opcode) -> Behaviour {
        match self.set(pool).zip(self.operands.get(1).and_then(Operand::literal)) {
            Some((set, number)) => effects::of_extended(set.kind, number),
            None => effects::of_opcode(opcode),
        }
    }
}

/// The limits on values of the type that an opcode declares, if the IR has no kind for it.
pub fn opaque_traits(code: Code) -> TypeTraits {
    use Code::*;
    match code {
        TypeImage | TypeSampler | TypeSampledImage | TypeAccelerationStructureKHR => TypeTraits::HANDLE,
        TypeBufferEXT | TypeTensorARM => TypeTraits::HANDLE,
        TypeRayQueryKHR | TypeHitObjectNV | TypeHitObjectEXT | TypeOpaque => TypeTraits::TOKEN,
        _ => TypeTraits::LANE_SPREAD,
    }
}

impl Pool {
    pub(super) fn intern_template(&mut self, words: impl IntoIterator<Item = Word>) -> Symbol {
        let mut bytes = Vec::new();
        words.into_iter().for_each(|word| word.push_to(&mut bytes));
        self.intern_symbol(&bytes)
    }
}

impl Function {
    fn template(&self, inst: Inst) -> impl Iterator<Item = Word> + '_ {
        template(self.pool.symbol(self.payload_data(inst).syntax))
    }

    /// The opcode of an opaque instruction of SPIR-V, if the grammar has it. Much cheaper than `operation`.
    pub fn opcode(&self, inst: Inst) -> Option<Code> {
        self.is_spirv_opaque(inst).then(|| Code::from_u32(self.template(inst).next()?.value()))?
    }

    fn is_spirv_opaque(&self, inst: Inst) -> bool {
        matches!(self.op(inst), Op::Opaque | Op::OpaqueTerminator) && self.pool.target().format == crate::Format::Spirv
    }

    /// An opaque instruction of SPIR-V with its present operands.
    pub fn operation(&self, inst: Inst) -> Option<Operation> {
        let mut words = self.is_spirv_opaque(inst).then(|| self.template(inst))?;
        let (opcode, mut values) = (words.next()?.value(), self.operands(inst));
        let operands = words.map(|word| Operand::from_word(word).or_else(|| values.next().map(Operand::Value)));
        Some(Operation { opcode, operands: operands.collect::<Option<_>>()? })
    }

    /// Adds an opaque instruction that is no terminator, with the effects that its opcode and operands imply. `ty` is
    /// void if it has no result. Panics if the operands do not fit the opcode.
    ///
    /// It does not know whether a pointer leads to `Volatile` or `Coherent` memory. To keep that, use `set_operation`.
    pub fn insert_operation(&mut self, place: Place, ty: Type, operation: &Operation) -> Inst {
        let (payload, values) = self.operation_payload(ty, operation, false);
        self.insert(place, InstData::new(Op::Opaque, ty).with_payload(payload), &values)
    }

    /// Makes an instruction that operation. It keeps its users, decorations and location, and stays ordered if it was.
    pub fn set_operation(&mut self, inst: Inst, ty: Type, operation: &Operation) {
        let is_ordered = self.effects(inst).contains(Effects::ORDERED);
        let (payload, values) = self.operation_payload(ty, operation, is_ordered);
        let op = if self.op(inst).is_terminator() { Op::OpaqueTerminator } else { Op::Opaque };
        self.rewrite(inst, InstData { op, ty, payload, flags: Flags::empty(), ..self.data(inst) }, &values);
    }

    fn operation_payload(&mut self, ty: Type, operation: &Operation, is_ordered: bool) -> (Payload, Vec<Value>) {
        let described = operation.grammar().and_then(|opcode| Ok((opcode, operation.kinds(&self.pool)?)));
        let (opcode, kinds) = described.unwrap_or_else(|problem| panic!("cannot build {operation:?}: {problem}"));
        let values: Vec<Value> = operation.operands.iter().filter_map(Operand::value).collect();
        let typed = values.iter().map(|&value| (self.type_of(value), value.is_const()));
        let literals = operation.operands.iter().map(|operand| operand.literal().unwrap_or(0)).zip(kinds);
        let behaviour = operation.behaviour(&self.pool, opcode);
        let (effects, arguments) = behaviour.apply(&self.pool, ty, typed, literals, is_ordered);

        let mut words: SmallVec<[Word; 16]> = SmallVec::from_slice(&[Word::literal(operation.opcode)]);
        words.extend(operation.operands.iter().map(|operand| operand.word(&self.pool)));
        let facts = |attributes: Attributes| ValueFacts { attributes, ..ValueFacts::default() };
        let (syntax, arguments) = (self.pool.intern_template(words), arguments.into_iter().map(facts).collect());
        (self.pool.intern_payload(PayloadData { syntax, effects, arguments, ..PayloadData::default() }), values)
    }

    /// What follows the pointers and the value of a load, store or copy: a mask and its parameters, or nothing.
    pub fn memory_operands(&self, access: Inst) -> Vec<Operand> {
        match self.flags(access).alignment() {
            Some(bytes) if self.payload(access) == Payload::NONE => {
                vec![Operand::Literal(MemoryAccess::ALIGNED.bits()), Operand::Literal(bytes as u32)]
            }
            _ => self.template(access).filter_map(Operand::from_word).collect(),
        }
    }

    /// A scope is given as an `Entity::Const`. The access becomes ordered if its first mask says so.
    pub fn set_memory_operands(&mut self, access: Inst, operands: &[Operand]) {
        let mut data = self.data(access);
        data.flags -= Flags::ALIGNMENT;
        if operands.first().and_then(Operand::literal).is_some_and(effects::communicates) {
            data.flags |= Flags::ORDERED;
        }
        let words: Vec<Word> = operands.iter().map(|operand| operand.word(&self.pool)).collect();
        let syntax = self.pool.intern_template(words);
        data.payload = self.pool.intern_payload(PayloadData { syntax, ..PayloadData::default() });
        self.rewrite(access, data, &self.operand_list(access));
    }
}
