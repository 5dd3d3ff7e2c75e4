//! What a module that was built in memory needs to be a Vulkan compute shader.

use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Declaration, Keep, Section, Syntax, TextAt, VERSION_1_4};
use crate::spirv::word::{Role, Word, push_instruction, string_words};
use kernmill_engine::{
    Const, ConstKind, FloatKind, FunctionTraits, GlobalData, GlobalKind, Id, IdSet, Module, Pool, Type, TypeKind, ids,
};
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel};

const VERSION_1_3: u32 = 0x1_0300;

pub(super) fn syntax_for(module: &Module) -> Syntax {
    let pool = module.pool();
    let version = if pool.target().selects_aggregates { VERSION_1_4 } else { VERSION_1_3 };
    let mut syntax = Syntax { version, ..Syntax::default() };
    let mut capabilities: Vec<Capability> = ids(pool.type_bound()).filter_map(|ty| capability_for(pool, ty)).collect();
    capabilities.push(Capability::Shader);
    capabilities.sort_unstable();
    capabilities.dedup();
    for capability in capabilities {
        syntax.add(Code::Capability, [Word::literal(capability as u32)]);
    }
    syntax.add(Code::MemoryModel, [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32].map(Word::literal));

    let kept = pool.globals().iter().filter(|(_, data)| !data.is_removed);
    let globals: Vec<(Word, &GlobalData)> = kept.map(|(global, data)| (Word::of(Role::Global, global), data)).collect();
    let entries = || globals.iter().filter(|(_, data)| data.traits.contains(FunctionTraits::ENTRY_POINT));
    for &(entry, data) in entries() {
        let words = [Word::literal(ExecutionModel::GLCompute as u32), entry];
        syntax.add(Code::EntryPoint, words.into_iter().chain(string_words(pool.symbol(data.name))));
    }
    for &(entry, _) in entries() {
        let mode = [ExecutionMode::LocalSize as u32, 1, 1, 1].map(Word::literal);
        syntax.add(Code::ExecutionMode, [entry].into_iter().chain(mode));
    }
    for &(global, data) in globals.iter().filter(|_| !module.shared.output.strips_debug) {
        syntax.add(Code::Name, [global].into_iter().chain(string_words(pool.symbol(data.name))));
    }
    let specialized: IdSet<Const> = module.shared.output.specialized.iter().map(|&(old, _)| old).collect();
    for constant in ids(pool.const_bound()).filter(|&constant| !specialized.contains(constant)) {
        if let ConstKind::Specializable { id: Some(id), .. } = *pool.const_kind(constant) {
            syntax.decorate(Word::of(Role::Const, constant), Decoration::SpecId, Some(id.into()));
        }
    }
    let (mut blocks, mut laid_out) = (IdSet::default(), IdSet::default());
    for &(variable, data) in globals.iter().filter(|(_, data)| data.kind == GlobalKind::Variable) {
        let Some((set, binding)) = data.binding else { continue };
        syntax.decorate(variable, Decoration::DescriptorSet, Some(set.into()));
        syntax.decorate(variable, Decoration::Binding, Some(binding.into()));
        if blocks.insert(data.ty) {
            syntax.decorate(Word::of(Role::Type, data.ty), Decoration::Block, None);
        }
        syntax.lay_out(pool, data.ty, &mut laid_out);
    }
    syntax
}

fn capability_for(pool: &Pool, ty: Type) -> Option<Capability> {
    match pool.type_kind(ty) {
        TypeKind::Int { bits: 8, .. } => Some(Capability::Int8),
        TypeKind::Int { bits: 16, .. } => Some(Capability::Int16),
        TypeKind::Int { bits: 64, .. } => Some(Capability::Int64),
        TypeKind::Float(FloatKind::Half) => Some(Capability::Float16),
        TypeKind::Float(FloatKind::Double) => Some(Capability::Float64),
        _ => None,
    }
}

impl Syntax {
    fn add(&mut self, code: Code, operands: impl IntoIterator<Item = Word>) {
        let text = TextAt::new(self.text.len());
        push_instruction(&mut self.text, code, operands);
        self.decls.push(Declaration {
            text,
            offset: 0,
            code,
            result: None,
            section: Section::Head,
            keep: Keep::Always,
        });
    }

    fn decorate(&mut self, target: Word, decoration: Decoration, value: Option<u64>) {
        let literals = [decoration as u32].into_iter().chain(value.map(|value| value as u32));
        self.add(Code::Decorate, [target].into_iter().chain(literals.map(Word::literal)));
    }

    /// States the notional layout of a type and of its parts.
    fn lay_out(&mut self, pool: &Pool, block: Type, done: &mut IdSet<Type>) {
        let mut left = vec![block];
        while let Some(ty) = left.pop() {
            let word = Word::of(Role::Type, ty);
            match pool.type_kind(ty) {
                _ if !done.insert(ty) => {}
                TypeKind::Array { element, .. } => {
                    self.decorate(word, Decoration::ArrayStride, pool.part_stride(ty));
                    left.push(*element);
                }
                TypeKind::Struct { fields, .. } => {
                    for (member, &offset) in (0..).zip(pool.field_offsets(ty)) {
                        let literals = [member, Decoration::Offset as u32, offset as u32].map(Word::literal);
                        self.add(Code::MemberDecorate, [word].into_iter().chain(literals));
                    }
                    left.extend(fields);
                }
                _ => {}
            }
        }
    }
}
