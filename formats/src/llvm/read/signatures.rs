//! What every call of a function may assume: what its header says, or for an intrinsic what its name says.

use super::attributes::FunctionFacts;
use super::globals::Header;
use super::parser::Parser;
use crate::llvm::intrinsics::{self, Family};
use crate::llvm::lexer::{Lexer, Parsed, Span};
use crate::llvm::names::Ident;
use kernmill_engine::{Attributes, Effects, PayloadData, Type, TypeKind, ValueFacts};

impl Parser<'_> {
    /// Completes the header's signature.
    pub fn sign(
        &mut self,
        header: &mut Header,
        name: Ident,
        mut signature: PayloadData,
        mut facts: FunctionFacts,
    ) -> Parsed<()> {
        if let Some(name) = name.bytes(self.text).strip_prefix(b"llvm.") {
            let family = intrinsics::family_of(name);
            header.role = intrinsics::role_of(name);
            header.family = Some(family);
            header.result_range = Span::default();
            facts = self.intrinsic_facts(family, header.data.ty, facts)?;
            signature.result = ValueFacts::default();
            signature.arguments = self.intrinsic_arguments(name, family, header.data.ty)?;
        }
        signature.effects = facts.effects();
        signature.result.attributes.set(Attributes::NO_RETURN, facts.never_returns);
        header.signature = self.pool.intern_payload(signature);
        Ok(())
    }

    /// The declaration's restrictions stay, since they are always safe. Its promises do not count.
    fn intrinsic_facts(&self, family: &Family, ty: Type, declared: FunctionFacts) -> Parsed<FunctionFacts> {
        let mut facts = FunctionFacts { added: declared.added | family.effects, ..FunctionFacts::default() };
        let mut lexer = Lexer::new(family.attributes.as_bytes(), 0);
        while !lexer.is_done() {
            facts.read(&mut lexer)?;
        }
        if family.is_instruction_set {
            facts.ruled_out |= declared.ruled_out - self.effects_shown_by_type(ty);
        }
        Ok(facts)
    }

    /// What a machine instruction of that type must be taken to do, whatever its declaration says.
    fn effects_shown_by_type(&self, ty: Type) -> Effects {
        let TypeKind::Function { result, parameters, .. } = self.pool.type_kind(ty) else { return Effects::UNKNOWN };
        // Without a result it is a store, a fence or the like, and without operands it reads a register.
        if *result == Type::VOID || parameters.is_empty() {
            return Effects::UNKNOWN;
        }
        let takes_pointer = parameters.iter().any(|&ty| self.pool.address_space(self.pool.scalar_of(ty)).is_some());
        if takes_pointer { Effects::READS | Effects::MAY_TRAP } else { Effects::empty() }
    }

    fn intrinsic_arguments(&mut self, name: &[u8], family: &Family, ty: Type) -> Parsed<Box<[ValueFacts]>> {
        let TypeKind::Function { parameters, .. } = self.pool.type_kind(ty).clone() else { return Ok(Box::default()) };
        let mut arguments = Vec::with_capacity(parameters.len());
        for (index, ty) in parameters.into_iter().enumerate() {
            let mut facts = ValueFacts::default();
            if self.pool.address_space(ty).is_some() {
                self.lexer = Lexer::new(family.pointers.get(index).map_or(b"", |attributes| attributes.as_bytes()), 0);
                facts = self.argument_attributes()?;
                facts.attributes.set(Attributes::WHOLE_VARIABLE, takes_whole_variables(name));
            } else if self.pool.int_width(ty).is_some() || name.starts_with(b"expect.with.probability") {
                // It may be an `immarg`, whether or not the declaration says so.
                facts.attributes |= Attributes::IMMEDIATE;
            }
            arguments.push(facts);
        }
        Ok(arguments.into())
    }
}

fn takes_whole_variables(intrinsic: &[u8]) -> bool {
    [&b"threadlocal.address"[..], b"gcroot", b"lifetime", b"stackprotector"].iter().any(|it| intrinsic.starts_with(it))
}
