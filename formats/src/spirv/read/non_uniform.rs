//! Finds the values that `NonUniform` reaches in the input.
//!
//! Front ends may mark only the index, or a value that then passes through variables and calls, and rely on the
//! optimizer to bring the mark to the access. So marks follow all data flow, in whatever order it happens.

use super::Reader;
use super::scan::Layout;
use crate::spirv::descriptors::is_descriptor;
use crate::spirv::grammar::Code;
use crate::spirv::opcodes::plain_op;
use crate::spirv::syntax::Def;
use kernmill_engine::{Buckets, Global, Id, IdSet, Type, entity};
use spirv::Decoration;

entity! {
    /// An instruction, counted through the whole module, and after those a global. A pointer also stands for the
    /// private memory that it points at, and a function for its result.
    pub(super) struct Node = "node";
}

struct Flows<'a> {
    reader: &'a Reader<'a>,
    edges: Vec<(Node, Node)>,
}

impl Reader<'_> {
    pub(super) fn find_non_uniform(&self, layout: &Layout) -> IdSet<Node> {
        let mut flows = Flows { reader: self, edges: Vec::new() };
        for &function in &layout.functions {
            let insts = self.syntax.body(function).map_or(0..0, |body| body.insts.clone());
            for words in self.syntax.source_insts(insts) {
                flows.add_instruction(function, words);
            }
        }
        let is_mark =
            |decl| self.syntax.decoration_in(decl).is_some_and(|(kind, _)| kind == Decoration::NonUniform as u32);
        let marks = self.syntax.attachments.iter().filter(|attachment| is_mark(attachment.decl));
        let mut pending: Vec<Node> = marks.filter_map(|mark| Some(flows.node(mark.target.index() as u32)?.0)).collect();

        let successors =
            Buckets::group(self.syntax.inst_offsets.len() + self.pool.globals().len(), flows.edges.iter().copied());
        let mut reached: IdSet<Node> = pending.iter().copied().collect();
        while let Some(node) = pending.pop() {
            pending.extend(successors.of(node).iter().filter(|&&next| reached.insert(next)));
        }
        reached
    }
}

impl Flows<'_> {
    fn of_global(&self, global: Global) -> Node {
        Node::new(self.reader.syntax.inst_offsets.len() + global.index())
    }

    /// With the value's type.
    fn node(&self, id: u32) -> Option<(Node, Type)> {
        let pool = &self.reader.pool;
        match self.reader.syntax.def(id) {
            Def::Inst(index, ty) => Some((Node::at(index), ty)),
            Def::Const(constant, _) => Some((self.of_global(pool.as_global(constant)?), pool.const_type(constant))),
            _ => None,
        }
    }

    fn is_private_pointer(&self, ty: Type) -> bool {
        let pool = &self.reader.pool;
        pool.address_space(ty).is_some_and(|space| pool.target().space_kind(space).is_private())
    }

    fn add(&mut self, from: u32, to: u32) {
        let Some(((from, from_type), (to, to_type))) = self.node(from).zip(self.node(to)) else { return };
        self.edges.push((from, to));
        // What is stored through one pointer is loaded through the other.
        if self.is_private_pointer(from_type) && self.is_private_pointer(to_type) {
            self.edges.push((to, from));
        }
    }

    fn add_instruction(&mut self, function: Global, words: &[u32]) {
        let Reader { syntax, pool, binary, .. } = self.reader;
        let Some(opcode) = binary.grammar.opcode(words[0]) else { return };
        let is_private = |id| self.node(id).is_some_and(|(_, ty)| self.is_private_pointer(ty));
        let gives_descriptor = opcode.has_type && syntax.ty(words[1]).is_ok_and(|ty| is_descriptor(pool, ty));
        match (opcode.code, &words[1..]) {
            (Code::Load, &[_, result, address, ..]) if gives_descriptor || is_private(address) => {
                self.add(address, result)
            }
            (Code::Store | Code::CopyMemory, &[address, value, ..]) if is_private(address) => self.add(value, address),
            (Code::ReturnValue, &[value]) => self.add(value, syntax.global_ids[function].index() as u32),
            (Code::FunctionCall, &[_, result, callee, ref arguments @ ..]) => {
                self.add(callee, result);
                let body = syntax.def(callee).constant().and_then(|callee| syntax.body(pool.as_global(callee)?));
                let offsets = body.map_or(&[][..], |body| &syntax.inst_offsets[body.insts.clone()]);
                for (&argument, &offset) in arguments.iter().zip(offsets) {
                    if binary.word(offset as usize) & 0xffff == Code::FunctionParameter as u32 {
                        self.add(argument, binary.word(offset as usize + 2));
                    }
                }
            }
            (Code::CompositeExtract, &[_, result, composite, ..]) => self.add(composite, result),
            (Code::CompositeInsert | Code::VectorShuffle, &[_, result, first, second, ..]) => {
                self.add(first, result);
                self.add(second, result);
            }
            (code, &[_, result, ref operands @ ..])
                if gives_descriptor
                    || matches!(code, Code::Phi | Code::InBoundsAccessChain)
                    || plain_op(code).is_some() =>
            {
                operands.iter().for_each(|&operand| self.add(operand, result));
            }
            _ => {}
        }
    }
}
