//! Variables and functions, and which memory is volatile or coherent.

use super::target::{sets_float_mode, space};
use super::{Reader, Refusal};
use crate::ReadError;
use crate::spirv::grammar::Code;
use crate::spirv::syntax::{Decl, Keep, Section, Syntax};
use crate::spirv::word::{InputId, Word, string};
use kernmill_engine::{
    AddressSpace, Attributes, FunctionTraits, Global, GlobalData, GlobalKind, IdSet, Linkage, Pool, Type, TypeKind, ids,
};
use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, FunctionControl, LinkageType, StorageClass};

/// The memory whose accesses communicate. One such member counts for its whole variable.
#[derive(Default)]
pub(super) struct OrderedMemory {
    pub exists: bool,
    pub pointers: IdSet<InputId>,
    /// Whether an image can be had without a variable that says how it is accessed.
    pub has_bindless_images: bool,
    /// The types that have such a member, at any depth.
    types: IdSet<Type>,
    /// The spaces that have such a variable, to which a pointer of unknown origin may lead.
    spaces: FxHashSet<AddressSpace>,
    /// The spaces in which such a member can be reached without a variable, as through an address or a heap.
    member_spaces: FxHashSet<AddressSpace>,
}

/// Where a pointer comes from.
#[derive(Clone, Copy)]
pub(super) enum Derivation {
    Variable,
    /// A part of what that pointer points at.
    Part(InputId),
    /// That pointer or integer, seen as this type if one is given.
    View(InputId, Option<Type>),
    Unknown,
}

impl OrderedMemory {
    pub fn has_images(&self) -> bool {
        self.spaces.contains(&space(StorageClass::UniformConstant)) || (self.exists && self.has_bindless_images)
    }

    /// Notes a result in a body.
    pub fn follow(&mut self, syntax: &Syntax, pool: &Pool, id: InputId, ty: Type, source: Derivation) {
        let TypeKind::Pointer { space: own, pointee } = *pool.type_kind(ty) else { return };
        // A pointer to a struct shows by its type whether a member is ordered.
        let may_be_member = pointee.is_none_or(|ty| !matches!(pool.type_kind(ty), TypeKind::Struct { .. }));
        let may_lead_there = self.spaces.contains(&own)
            || (may_be_member && self.member_spaces.contains(&own))
            || (own == space(StorageClass::Generic) && !self.spaces.is_empty());
        let inherits = match source {
            Derivation::Variable => false,
            Derivation::Part(base) => self.pointers.contains(base),
            Derivation::View(base, Some(view)) => self.pointers.contains(base) || self.types.contains(view),
            Derivation::View(base, None) => self.pointers.contains(base) || may_lead_there,
            Derivation::Unknown => may_lead_there,
        };
        let is_decorated = is_decorated_ordered(syntax, id);
        if is_decorated {
            self.spaces.insert(own);
        }
        if inherits || is_decorated || pointee.is_some_and(|ty| self.types.contains(ty)) {
            self.pointers.insert(id);
        }
    }
}

/// What the `NonReadable` and `NonWritable` of an id or of its members forbid.
#[inline]
pub(super) fn restrictions_of(syntax: &Syntax, id: InputId) -> Attributes {
    let mut attributes = Attributes::empty();
    for found in syntax.decorations(id) {
        match found.decoration {
            Some(Decoration::NonReadable) => attributes |= Attributes::NOT_READ,
            Some(Decoration::NonWritable) => attributes |= Attributes::READ_ONLY,
            _ => {}
        }
    }
    attributes
}

fn is_decorated_ordered(syntax: &Syntax, id: InputId) -> bool {
    syntax.decorations(id).any(|found| matches!(found.decoration, Some(Decoration::Volatile | Decoration::Coherent)))
}

impl Reader<'_> {
    pub(super) fn note_ordered_members(&mut self, ty: Type, id: InputId) {
        let ordered = &mut self.facts.ordered;
        let has_ordered_part = match self.pool.type_kind(ty) {
            TypeKind::Struct { fields, .. } => fields.iter().any(|&field| ordered.types.contains(field)),
            TypeKind::Array { element, .. } => ordered.types.contains(*element),
            _ => false,
        };
        if has_ordered_part || is_decorated_ordered(&self.syntax, id) {
            ordered.exists = true;
            ordered.types.insert(ty);
        }
    }

    /// Once all types are known: an untyped pointer may be used with any of them.
    pub(super) fn note_ordered_pointers(&mut self) {
        let ordered = &mut self.facts.ordered;
        if ordered.types.count() == 0 {
            return;
        }
        for ty in ids(self.pool.type_bound()) {
            if let TypeKind::Pointer { space, pointee } = *self.pool.type_kind(ty)
                && pointee.is_none_or(|pointee| ordered.types.contains(pointee))
                && !self.pool.target().space_kind(space).is_private()
            {
                ordered.member_spaces.insert(space);
            }
        }
    }

    pub(super) fn note_restrictions(&mut self, ty: Type, id: InputId) {
        let parts = match self.pool.type_kind(ty) {
            TypeKind::Struct { fields, .. } => &fields[..],
            TypeKind::Array { element, .. } => std::slice::from_ref(element),
            _ => return,
        };
        let inner: Attributes = parts.iter().filter_map(|part| self.facts.restrictions.get(part).copied()).collect();
        let all = inner | restrictions_of(&self.syntax, id);
        if !all.is_empty() {
            self.facts.restrictions.insert(ty, all);
        }
    }

    pub(super) fn declare_variable(&mut self, decl: Decl, id: InputId, words: &[u32]) -> Result<(), Refusal> {
        let pointer = self.syntax.ty(words[1])?;
        let space = self.pool.address_space(pointer).filter(|space| space.0 == words[3]);
        let space = space.ok_or("its type must be a pointer to its storage class")?;
        let (ty, initializer) = if self.syntax.decls[decl].code == Code::Variable {
            let pointee = self.pool.pointee(pointer).or(self.facts.pointees.get(&pointer).copied());
            (pointee.ok_or("its type must be a typed pointer")?, words.get(4))
        } else {
            (words.get(4).map_or(Ok(Type::VOID), |&ty| self.syntax.ty(ty))?, words.get(5))
        };
        let mut data = self.global_data(id, GlobalKind::Variable, ty, pointer);
        data.initializer = initializer.map(|&id| self.syntax.constant(id)).transpose()?;
        if data.initializer.is_some_and(|constant| self.pool.const_type(constant) != ty) {
            return Err("its initializer does not have the type that it holds".into());
        }
        let set = self.syntax.decoration_value(id, Decoration::DescriptorSet).unwrap_or(0);
        data.binding = self.syntax.decoration_value(id, Decoration::Binding).map(|binding| (set, binding));
        let is_ordered = self.facts.ordered.types.contains(ty)
            || is_decorated_ordered(&self.syntax, id)
            || self.is_volatile_built_in(id);
        if is_ordered {
            self.facts.ordered.exists = true;
            self.facts.ordered.pointers.insert(id);
            self.facts.ordered.spaces.insert(space);
        }
        let class = StorageClass::from_u32(space.0);
        let is_aliased = self.syntax.decoration(id, Decoration::Aliased).is_some();
        // An untyped variable may be accessed as any other block, so its members promise nothing.
        let is_typed = self.syntax.decls[decl].code == Code::Variable;
        let promising = if is_typed || class == Some(StorageClass::Uniform) { ty } else { Type::VOID };
        let is_constant = self.is_read_only(id, class, promising, is_aliased) && !is_ordered;
        data.facts.attributes = restrictions_of(&self.syntax, id);
        data.facts.attributes |= self.facts.restrictions.get(&ty).copied().unwrap_or_default();
        if class == Some(StorageClass::Output) && self.facts.environment.writes_meshes {
            data.facts.attributes |= Attributes::NOT_READ;
        }
        // The initializer of an OpenGL uniform is only its value until the application sets another.
        if class == Some(StorageClass::UniformConstant) && data.initializer.is_some() && !self.syntax.is_kernel {
            data.linkage = Linkage::Interposable { discardable: data.linkage.is_discardable() };
        }
        data.facts.attributes.set(Attributes::ALIASED, is_aliased);
        data.facts.attributes.set(Attributes::NOT_WRITTEN, is_constant);
        // The first ray tracing extension names these by their location alone.
        data.is_pinned = self.facts.environment.names_payloads_by_location
            && matches!(class, Some(StorageClass::RayPayloadKHR | StorageClass::CallableDataKHR));
        self.add_global(data, id, decl);
        Ok(())
    }

    fn is_volatile_built_in(&self, id: InputId) -> bool {
        use BuiltIn::*;
        let environment = &self.facts.environment;
        match self.syntax.decoration_value(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32) {
            Some(HelperInvocation) => environment.demotes,
            Some(
                RayTmaxKHR
                | SMIDNV
                | WarpIDNV
                | SubgroupSize
                | SubgroupLocalInvocationId
                | SubgroupEqMask
                | SubgroupGeMask
                | SubgroupGtMask
                | SubgroupLeMask
                | SubgroupLtMask,
            ) => environment.traces_rays,
            _ => false,
        }
    }

    fn is_read_only(&self, id: InputId, class: Option<StorageClass>, ty: Type, is_aliased: bool) -> bool {
        use StorageClass::*;
        match class {
            Some(UniformConstant | Input | PushConstant | ShaderRecordBufferKHR) => true,
            _ if is_aliased => false,
            Some(Uniform) if self.facts.blocks.contains(ty) => true,
            Some(Uniform | StorageBuffer) => {
                self.facts.read_only_blocks.contains(ty)
                    || self.syntax.decoration(id, Decoration::NonWritable).is_some()
            }
            _ => false,
        }
    }

    pub(super) fn note_block(&mut self, ty: Type, id: InputId) {
        let (is_block, is_read_only) = match self.pool.type_kind(ty) {
            &TypeKind::Array { element, .. } => {
                (self.facts.blocks.contains(element), self.facts.read_only_blocks.contains(element))
            }
            TypeKind::Struct { fields, .. } => {
                let marked =
                    self.syntax.decorations(id).filter(|found| found.decoration == Some(Decoration::NonWritable));
                let members: FxHashSet<u32> = marked.filter_map(|found| found.member).collect();
                let is_read_only = (0..fields.len() as u32).all(|member| members.contains(&member));
                (self.syntax.decoration(id, Decoration::Block).is_some(), is_read_only)
            }
            _ => return,
        };
        if is_block {
            self.facts.blocks.insert(ty);
        }
        if is_read_only {
            self.facts.read_only_blocks.insert(ty);
        }
    }

    /// Takes an `OpFunction` that was just kept.
    pub(super) fn declare_function(&mut self, decl: Decl) -> Result<Global, Refusal> {
        let [result, id, control, ty] = [1, 2, 3, 4].map(|position| self.syntax.words(decl)[position].value());
        let (result, id, ty) = (self.syntax.ty(result)?, InputId::at(id), self.syntax.ty(ty)?);
        if !matches!(self.pool.type_kind(ty), TypeKind::Function { result: declared, .. } if *declared == result) {
            return Err("its type must be a function type with its result type".into());
        }
        let mut data = self.global_data(id, GlobalKind::Function, ty, ty);
        let control = FunctionControl::from_bits_retain(control);
        data.traits = self.facts.environment.float_modes;
        data.traits.set(FunctionTraits::ALWAYS_INLINE, control.contains(FunctionControl::INLINE));
        data.traits.set(FunctionTraits::NO_OPTIMIZE, control.contains(FunctionControl::OPT_NONE_EXT));
        let stays_a_call = FunctionControl::DONT_INLINE | FunctionControl::OPT_NONE_EXT;
        // What a decoration says of the function would be lost with it.
        let is_special = self.syntax.decorations(id).any(|found| found.decoration.is_none_or(sets_float_mode));
        data.traits.set(FunctionTraits::NO_INLINE, control.intersects(stays_a_call) || is_special);
        data.traits.set(FunctionTraits::NEEDS_CALL, is_special);
        if self.syntax.decls[decl].section == Section::Imports {
            data.linkage = Linkage::Imported;
        }
        Ok(self.add_global(data, id, decl))
    }

    fn global_data(&mut self, id: InputId, kind: GlobalKind, ty: Type, address_type: Type) -> GlobalData {
        let link = self.syntax.decoration(id, Decoration::LinkageAttributes);
        let linkage = match link.and_then(|words| words.last()).map(|word| LinkageType::from_u32(word.value())) {
            None => Linkage::Internal,
            Some(Some(LinkageType::Export)) => Linkage::Exported,
            Some(Some(LinkageType::Import)) => Linkage::Imported,
            Some(Some(LinkageType::LinkOnceODR)) => Linkage::Equivalent { discardable: false },
            Some(None) => Linkage::Interposable { discardable: false },
        };
        let entry_name = || {
            let mut attached = self.syntax.attached(id).iter().map(|attachment| attachment.decl);
            let entry = attached.find(|&decl| self.syntax.decls[decl].code == Code::EntryPoint)?;
            Some(string(&self.syntax.words(entry)[3..]))
        };
        let name = match self.syntax.name(id).or_else(entry_name).or_else(|| link.map(string)) {
            Some(name) => self.pool.intern_symbol(&name),
            None => self.symbol_for(id),
        };
        GlobalData { linkage, ..GlobalData::new(name, kind, ty, address_type) }
    }

    fn add_global(&mut self, data: GlobalData, id: InputId, decl: Decl) -> Global {
        let global = self.pool.globals_mut().push(data);
        let address = self.pool.address_of(global);
        self.register_constant(address, id, decl);
        self.syntax.global_ids.push(id);
        self.syntax.bodies.push(None);
        self.syntax.decls[decl].keep = Keep::UnlessRemoved(global);
        global
    }

    fn global_named(&self, word: Word) -> Option<Global> {
        self.pool.as_global(self.syntax.defs[word.as_input()?].constant()?)
    }

    /// Adds what is only known once every function is.
    pub(super) fn describe_globals(&mut self) -> Result<(), ReadError> {
        for decl in self.syntax.decls.ids() {
            let declaration = self.syntax.decls[decl];
            match (declaration.code, declaration.keep) {
                (Code::EntryPoint, _) => self.describe_entry_point(decl)?,
                (Code::DecorateId, _) if self.note_counter_buffer(decl) => {}
                (_, Keep::Extended(set)) if set.is_debug() => {}
                (_, Keep::WithAnyTarget | Keep::UnlessRemoved(_)) => {}
                (_, Keep::With(_)) if declaration.ids_end <= 2 => {}
                (Code::Constant, _) => {}
                (_, keep) => {
                    for &word in
                        self.syntax.naming_words(decl).iter().skip(1 + usize::from(matches!(keep, Keep::With(_))))
                    {
                        if let Some(global) = self.global_named(word) {
                            self.pool.globals_mut()[global].is_pinned = true;
                        }
                    }
                }
            }
        }
        self.doubt_shared_bindings();
        Ok(())
    }

    fn describe_entry_point(&mut self, decl: Decl) -> Result<(), ReadError> {
        let words = self.syntax.words(decl);
        let Some(entry) = self.global_named(words[2]).filter(|&global| self.syntax.body(global).is_some()) else {
            let message = self.syntax.is_not(words[2].value(), "a function with a body");
            return Err(self.binary.error(self.syntax.decls[decl].offset as usize, message));
        };
        let data = &mut self.pool.globals_mut()[entry];
        data.traits |= FunctionTraits::ENTRY_POINT;
        data.linkage = Linkage::Exported;
        Ok(())
    }

    /// A buffer keeps its counter. Tells whether the decoration is that.
    fn note_counter_buffer(&mut self, decl: Decl) -> bool {
        let &[_, buffer, decoration, counter] = self.syntax.words(decl) else { return false };
        let pair = self.global_named(buffer).zip(self.global_named(counter));
        let pair = pair.filter(|_| decoration.value() == Decoration::CounterBuffer as u32);
        pair.map(|(buffer, counter)| self.pool.globals_mut()[buffer].keeps_alive.push(counter)).is_some()
    }

    /// A buffer that is only read may still be written through another variable with its binding.
    fn doubt_shared_bindings(&mut self) {
        let globals = self.pool.globals_mut().values_mut();
        let written = globals.iter().filter(|data| !data.facts.attributes.contains(Attributes::NOT_WRITTEN));
        let bindings: FxHashSet<(u32, u32)> = written.filter_map(|data| data.binding).collect();
        for data in globals.iter_mut().filter(|data| data.binding.is_some_and(|binding| bindings.contains(&binding))) {
            data.facts.attributes -= Attributes::NOT_WRITTEN;
        }
    }
}
