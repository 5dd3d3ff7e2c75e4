//! What has no text in the input: globals and calls that were made in memory, and the declarations that they need.

use super::instructions::Body;
use super::printer::Printer;
use super::types::spell_type;
use crate::llvm::intrinsics::UNDERSTOOD;
use crate::llvm::lexer::Lexer;
use crate::llvm::metadata::NodeId;
use kernmill_engine::{
    Attributes, Const, ConstKind, Effects, Flags, FloatKind, Function, FunctionTraits, Global, GlobalData, GlobalKind,
    Id, Inst, Intrinsic, Linkage, LoopHints, Op, Pool, Type, TypeKind, Value, ValueFacts,
};

const VALUE_ATTRIBUTES: [(Attributes, &str); 4] = [
    (Attributes::NO_ALIAS, "noalias "),
    (Attributes::NO_CAPTURE, "nocapture "),
    (Attributes::NO_UNDEF, "noundef "),
    (Attributes::NON_NULL, "nonnull "),
];

const FUNCTION_ATTRIBUTES: [(FunctionTraits, &str); 6] = [
    (FunctionTraits::NO_INLINE.union(FunctionTraits::NO_OPTIMIZE), " noinline"),
    (FunctionTraits::ALWAYS_INLINE, " alwaysinline"),
    (FunctionTraits::NO_OPTIMIZE, " optnone"),
    (FunctionTraits::MUST_PROGRESS, " mustprogress"),
    (FunctionTraits::NULL_IS_VALID, " null_pointer_is_valid"),
    (FunctionTraits::STRICT_FLOATS, " strictfp"),
];

fn loop_properties(hints: LoopHints) -> [(bool, &'static str); 3] {
    [
        (hints.asks_to_unroll, "unroll.full"),
        (hints.forbids_unrolling, "unroll.disable"),
        (hints.must_progress, "mustprogress"),
    ]
}

fn linkage_keyword(linkage: Linkage) -> &'static str {
    match linkage {
        Linkage::Internal => "internal ",
        Linkage::Exported | Linkage::Imported => "",
        Linkage::Equivalent { discardable: true } => "linkonce_odr ",
        Linkage::Equivalent { discardable: false } => "weak_odr ",
        Linkage::Interposable { discardable: true } => "linkonce ",
        Linkage::Interposable { discardable: false } => "weak ",
    }
}

impl Printer<'_> {
    /// A global with no item in the input. Its body, if it has one, is printed next.
    pub fn made_global(&mut self, global: Global, body: Option<&Function>) {
        let data = self.pool.global(global);
        if data.kind == GlobalKind::Function {
            return self.made_header(global, data, body);
        }
        self.global(global);
        self.put(" = ");
        self.put(if data.linkage == Linkage::Imported { "external " } else { linkage_keyword(data.linkage) });
        if let (GlobalKind::Alias, Some(target)) = (data.kind, data.initializer) {
            self.put("alias ");
            self.ty(data.ty);
            self.put(", ");
            self.ty(data.address_type);
            self.byte(b' ');
            self.constant(target);
            return self.byte(b'\n');
        }
        self.variable(data.address_type, data.facts.attributes.contains(Attributes::NOT_WRITTEN), data.ty);
        match data.initializer {
            _ if data.linkage == Linkage::Imported => _ = self.out.pop(),
            Some(initializer) => self.constant(initializer),
            None => self.put("undef"),
        }
        if let Some(alignment) = data.facts.alignment {
            self.put(", align ");
            self.number(alignment.get());
        }
        self.byte(b'\n');
    }

    /// From the address space to the space after the type.
    fn variable(&mut self, address: Type, is_constant: bool, ty: Type) {
        self.out.pop();
        self.address_space(address);
        self.put(if is_constant { " constant " } else { " global " });
        self.ty(ty);
        self.byte(b' ');
    }

    fn made_header(&mut self, global: Global, data: &GlobalData, body: Option<&Function>) {
        let TypeKind::Function { result, parameters, variadic } = self.pool.type_kind(data.ty) else {
            return self.cannot_spell(data.kind);
        };
        self.put(if body.is_some() { "\ndefine " } else { "\ndeclare " });
        self.put(if body.is_some() { linkage_keyword(data.linkage) } else { "" });
        self.ty(*result);
        self.byte(b' ');
        self.global(global);
        self.byte(b'(');
        self.separated(parameters.iter().enumerate(), |printer, (index, &ty)| {
            printer.ty(ty);
            if let Some(function) = body {
                printer.byte(b' ');
                printer.value_attributes(&function.payload_data(Inst::new(index)).result);
                printer.byte(b'%');
                printer.number(index);
            }
        });
        self.put(if !variadic {
            ")"
        } else if parameters.is_empty() {
            "...)"
        } else {
            ", ...)"
        });
        self.address_space(data.address_type);
        FUNCTION_ATTRIBUTES.iter().filter(|it| data.traits.intersects(it.0)).for_each(|it| self.put(it.1));
        self.effect_attributes(if data.effects.is_all() { Effects::UNKNOWN } else { data.effects });
        self.put(if body.is_some() { " {\n" } else { "\n" });
    }

    /// In the spellings that every release reads.
    fn effect_attributes(&mut self, effects: Effects) {
        let attributes = [
            (!effects.intersects(Effects::MEMORY), " readnone"),
            (effects.reads() && !effects.writes(), " readonly"),
            (!effects.contains(Effects::MAY_UNWIND), " nounwind"),
            (!effects.contains(Effects::MAY_NOT_RETURN), " willreturn"),
            (effects.contains(Effects::LANE_DEPENDENT), " convergent"),
        ];
        attributes.iter().filter(|it| it.0).for_each(|it| self.put(it.1));
    }

    /// Each with a space after it.
    fn value_attributes(&mut self, facts: &ValueFacts) {
        VALUE_ATTRIBUTES.iter().filter(|it| facts.attributes.contains(it.0)).for_each(|it| self.put(it.1));
        self.put(
            match (facts.attributes.contains(Attributes::NOT_READ), facts.attributes.contains(Attributes::NOT_WRITTEN))
            {
                (true, true) => "readnone ",
                (true, false) => "writeonly ",
                (false, true) => "readonly ",
                (false, false) => "",
            },
        );
        if let Some(ty) = facts.by_value {
            self.put("byval(");
            self.ty(ty);
            self.put(") ");
        }
        self.size_attributes(facts);
    }

    /// Each with a space after it.
    pub fn size_attributes(&mut self, facts: &ValueFacts) {
        if let Some(alignment) = facts.alignment {
            self.put("align ");
            self.number(alignment.get().min(1 << 32));
            self.byte(b' ');
        }
        if facts.dereferenceable > 0 {
            self.put("dereferenceable(");
            self.number(facts.dereferenceable);
            self.put(") ");
        }
    }

    pub fn table_name(&mut self, table: Const) {
        let prefix = self.context.table_prefix.get_or_init(|| {
            let names = self.pool.globals().values().iter().map(|global| self.pool.symbol(global.name));
            let numbers = names.filter_map(|name| Some(Lexer::new(name.strip_prefix(b"table")?, 0)));
            let taken = numbers.filter_map(|mut rest| rest.number::<u32>().ok()).max();
            format!("@table{}.", taken.map_or(0, |taken| u64::from(taken) + 1))
        });
        self.put(prefix);
        self.number(table.index());
        self.needs.tables.insert(table);
    }

    /// Attaches a node that all loops with these hints share.
    pub fn made_loop_hints(&mut self, hints: LoopHints) {
        let index = loop_properties(hints).iter().fold(0, |index, &(is_set, _)| index * 2 + u32::from(is_set));
        let id = NodeId(self.context.new_nodes.next + index);
        self.needs.loop_nodes.insert(id, hints);
        self.put(", !llvm.loop !");
        self.number(id.0);
    }

    /// The tables, declarations and nodes that the rest of the output needs.
    pub fn additions(&mut self) {
        let (context, pool) = (self.context, self.pool);
        // A table can only name one with a lower id.
        while let Some(&table) = self.needs.tables.last() {
            let ConstKind::Table(contents) = *pool.const_kind(table) else { unreachable!("only tables are noted") };
            self.table_name(table);
            self.needs.tables.remove(&table);
            self.put(" = private unnamed_addr ");
            self.variable(pool.const_type(table), true, pool.const_type(contents));
            self.constant(contents);
            self.byte(b'\n');
        }
        for (name, declaration) in std::mem::take(&mut self.needs.declarations) {
            let written = context.syntax.and_then(|syntax| syntax.global_named(&name));
            let made = pool.globals().values().iter().skip(context.syntax.map_or(0, |syntax| syntax.globals.len()));
            let mut same = written
                .map(|it| pool.global(it))
                .into_iter()
                .chain(made.filter(|it| *pool.symbol(it.name) == name[1..]));
            if same.all(|global| global.is_removed) {
                self.put([b"declare ", &*declaration, b"\n"].concat());
            }
        }
        self.put(&context.new_nodes.text);
        for (NodeId(id), hints) in std::mem::take(&mut self.needs.loop_nodes) {
            self.put(format!("!{id} = distinct !{{!{id}"));
            for (_, name) in loop_properties(hints).iter().filter(|property| property.0) {
                self.put(format!(", !{{!\"llvm.loop.{name}\"}}"));
            }
            self.put("}\n");
        }
    }
}

impl Body<'_, '_> {
    /// A call or an intrinsic that has no template, from its type on.
    pub fn made_call(&mut self, inst: Inst, operands: &[Value]) {
        let (function, pool) = (self.function, self.pool);
        let payload = function.payload_data(inst);
        let (arguments, literal) = match (function.op(inst), operands) {
            (Op::Intrinsic(intrinsic), _) => (operands, self.made_intrinsic(inst, intrinsic, operands)),
            (_, &[ref arguments @ .., callee]) => {
                let variadic =
                    payload.ty.filter(|&ty| matches!(pool.type_kind(ty), TypeKind::Function { variadic: true, .. }));
                self.ty(variadic.unwrap_or(function.ty(inst)));
                self.byte(b' ');
                self.value(callee);
                (arguments, "")
            }
            (op, _) => return self.cannot_spell(op),
        };
        self.byte(b'(');
        for (index, &argument) in arguments.iter().enumerate() {
            self.put(if index > 0 { ", " } else { "" });
            self.ty(function.type_of(argument));
            self.byte(b' ');
            self.value_attributes(&payload.arguments.get(index).copied().unwrap_or_default());
            self.value(argument);
        }
        self.put(literal);
        self.byte(b')');
    }

    /// Prints the type and the name, asks for a declaration, and returns the argument that the IR leaves out.
    fn made_intrinsic(&mut self, inst: Inst, intrinsic: Intrinsic, operands: &[Value]) -> &'static str {
        use Intrinsic::*;
        let (function, pool) = (self.function, self.pool);
        let types: Vec<Type> = operands.iter().map(|&operand| function.type_of(operand)).collect();
        let flag = if function.flags(inst).contains(Flags::VOLATILE) { ", i1 true" } else { ", i1 false" };
        let (overloads, literal) = match (intrinsic, &*types) {
            (MemCopy | MemMove, _) => (types.clone(), flag),
            (MemSet, &[to, _, bytes]) => (vec![to, bytes], flag),
            (Abs, &[ty]) => (vec![ty], flag),
            (Assume, _) => (Vec::new(), ""),
            _ => (vec![types.first().copied().unwrap_or(function.ty(inst))], ""),
        };
        let stem = UNDERSTOOD.iter().find(|(_, known)| *known == intrinsic).map(|(stem, _)| format!("@llvm.{stem}"));
        let Some(name) =
            stem.and_then(|stem| overloads.iter().try_fold(stem, |name, &ty| Some(name + "." + &mangle(pool, ty)?)))
        else {
            self.cannot_spell(intrinsic);
            return "";
        };
        let mut head = Vec::new();
        spell_type(pool, function.ty(inst), &mut head);
        head.extend([b" ", name.as_bytes()].concat());
        self.put(&head);
        for (index, &ty) in types.iter().chain((!literal.is_empty()).then_some(&Type::BOOL)).enumerate() {
            head.extend_from_slice(if index == 0 { b"(" } else { b", " });
            spell_type(pool, ty, &mut head);
        }
        head.extend_from_slice(if types.is_empty() { b"()" } else { b")" });
        self.needs.declarations.insert(name.into(), head);
        literal
    }
}

/// A type as the name of an intrinsic spells it.
fn mangle(pool: &Pool, ty: Type) -> Option<String> {
    let lanes = match *pool.type_kind(ty) {
        TypeKind::Vector { lanes, scalable, .. } => format!("{}v{lanes}", if scalable { "nx" } else { "" }),
        _ => String::new(),
    };
    Some(match *pool.type_kind(pool.scalar_of(ty)) {
        TypeKind::Int { bits, .. } => format!("{lanes}i{bits}"),
        TypeKind::Float(FloatKind::BFloat) => format!("{lanes}bf16"),
        TypeKind::Float(FloatKind::DoubleDouble) => format!("{lanes}ppcf128"),
        TypeKind::Float(kind) => format!("{lanes}f{}", kind.bits()),
        TypeKind::Pointer { space, .. } => format!("{lanes}p{}", space.0),
        _ => return None,
    })
}
