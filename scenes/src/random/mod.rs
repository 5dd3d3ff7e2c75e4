//! Small random programs, mostly as an unoptimized front end would emit them.
//!
//! They are free of undefined behaviour by construction: variables are initialized before they come into scope, indices
//! are reduced into bounds, divisions are guarded, and only a loop itself writes its counter. Statements, expressions
//! and types nest to a small fixed depth, which bounds the recursion here.

mod conditions;
mod expressions;
mod graphs;
mod loops;
mod places;
mod statements;
mod unusual;

pub use graphs::{random_cfg_program, random_graph};

use crate::Dialect;
use crate::builder::{Address, Builder, Label, WORD};
use kernmill_engine::{Attributes, Effects, FloatKind, FunctionTraits, Global, Module, Type, TypeKind, Value};

const MAX_LOOP_DEPTH: usize = 3;

/// A program that ends, has no undefined behaviour, and leaves what it computed in the buffer.
pub fn random_program(seed: u64, dialect: Dialect) -> Module {
    let mut generator = Generator::new(seed, dialect);
    for _ in 0..generator.b.below(4) {
        generator.helper();
    }
    generator.begin_kernel();
    for helper in (0..generator.helpers.len()).map(Some).chain([None]) {
        let statements = (4 + generator.b.below(20)) / (generator.helpers.len() + 1);
        generator.body(statements);
        if let Some(helper) = helper.filter(|_| generator.b.is_open() && !generator.b.one_in(8)) {
            generator.call_statement(helper);
        }
    }
    generator.end_kernel()
}

struct Generator {
    b: Builder,
    /// The types that variables may have. Common ones are listed several times.
    types: Vec<Type>,
    globals: Vec<Address>,
    tables: Vec<Address>,
    helpers: Vec<Helper>,
    imports: Option<Imports>,
    scope: Scope,
}

#[derive(Clone)]
struct Helper {
    global: Global,
    parameters: Vec<Parameter>,
    /// The most statements that one call runs.
    cost: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Parameter {
    Value(Type),
    PointerTo(Type),
}

#[derive(Clone, Copy)]
struct Imports {
    observe: Global,
    touch: Global,
    pure: Global,
}

/// The function being generated.
#[derive(Default)]
struct Scope {
    result: Option<Type>,
    variables: Vec<Address>,
    /// What statements read but do not write: inputs, tables, and the counters of the loops around them.
    fixed: Vec<Address>,
    /// A counter and a limit for each further level of loops.
    counters: Vec<[Address; 2]>,
    /// A variable that is out of scope, for a block to declare.
    spare: Option<Address>,
    breaks: Vec<Label>,
    /// Those of `breaks` that leave a loop, which a branch may do from inside a switch.
    loop_merges: Vec<Label>,
    continues: Vec<Label>,
    /// The seeds of earlier expressions. Using one again computes the same thing again.
    expressions: Vec<u64>,
    reads_only_fixed: bool,
    statements_left: usize,
    /// The most times that the current statement runs in one call.
    repeats: usize,
    cost: usize,
}

impl Generator {
    fn new(seed: u64, dialect: Dialect) -> Self {
        let mut b = Builder::new(dialect, seed);
        let types = variable_types(&mut b);
        let imports = (b.is_llvm() && b.one_in(2)).then(|| {
            let pointer = b.local_pointer_type(WORD);
            Imports {
                observe: b.import("observe", WORD, &[WORD], Effects::UNKNOWN),
                touch: b.import("touch", Type::VOID, &[pointer], Effects::UNKNOWN),
                pure: b.import("pure", WORD, &[WORD], Effects::MAY_TRAP),
            }
        });
        let (globals, tables, helpers) = Default::default();
        let mut generator = Self { b, types, globals, tables, helpers, imports, scope: Scope::default() };
        for _ in 0..generator.b.below(3) {
            let ty = generator.any_type();
            let initializer = generator.constant(ty);
            generator.globals.push(generator.b.private(initializer, Attributes::empty()));
        }
        if generator.b.one_in(3) {
            let ty = generator.b.array_type(WORD, 4);
            let attributes = if generator.b.is_llvm() { Attributes::NOT_WRITTEN } else { Attributes::empty() };
            let initializer = generator.constant(ty);
            generator.tables.push(generator.b.private(initializer, attributes));
        }
        generator
    }

    fn any_type(&mut self) -> Type {
        self.b.pick(&self.types)
    }

    /// Declares and initializes a function's variables. Parameters are copied to variables, as front ends do.
    fn open_scope(&mut self, result: Option<Type>, parameters: &[(Parameter, Value)], count: usize) {
        let (variables, fixed) = (self.globals.clone(), self.tables.clone());
        self.scope = Scope { result, variables, fixed, repeats: 1, ..Scope::default() };
        let mut copies = Vec::new();
        for &(parameter, value) in parameters {
            match parameter {
                Parameter::Value(ty) => copies.push((self.b.local(ty), value)),
                Parameter::PointerTo(ty) => self.scope.variables.push(Address { pointer: value, ty }),
            }
        }
        let mut types: Vec<Type> = (0..count).map(|index| if index == 0 { WORD } else { self.any_type() }).collect();
        for parameter in self.helpers.iter().flat_map(|helper| &helper.parameters) {
            if let Parameter::PointerTo(ty) = *parameter
                && !types.contains(&ty)
            {
                types.push(ty);
            }
        }
        let locals: Vec<Address> = types.into_iter().map(|ty| self.b.local(ty)).collect();
        for _ in 0..MAX_LOOP_DEPTH {
            let ty = self.any_type();
            let ty = if self.b.pool.int_width(ty).is_some_and(|width| width > 1) { ty } else { WORD };
            self.scope.counters.push([self.b.local(ty), self.b.local(ty)]);
        }
        let (spare, inputs) = (self.any_type(), self.b.locals(2));
        self.scope.spare = Some(self.b.local(spare));

        for input in inputs {
            let value = self.buffer_word(0);
            self.b.store(input, value);
            self.scope.fixed.push(input);
        }
        for (copy, value) in copies {
            self.b.store(copy, value);
            self.scope.variables.push(copy);
        }
        for local in locals {
            self.initialize(local);
            self.scope.variables.push(local);
        }
    }

    fn body(&mut self, statements: usize) {
        self.scope.statements_left = statements;
        while self.scope.statements_left > 0 && self.b.is_open() {
            self.statement(3);
        }
    }

    fn helper(&mut self) {
        let mut parameters = Vec::new();
        for _ in 0..self.b.below(4) {
            let ty = self.any_type();
            // Logical pointers that are not declared as aliased may not overlap, which distinct types ensure.
            let may_point = self.b.is_llvm() || !parameters.contains(&Parameter::PointerTo(ty));
            parameters.push(if may_point && self.b.one_in(2) {
                Parameter::PointerTo(ty)
            } else {
                Parameter::Value(ty)
            });
        }
        let type_of = |parameter: &Parameter| match *parameter {
            Parameter::Value(ty) => ty,
            Parameter::PointerTo(ty) => self.b.local_pointer_type(ty),
        };
        let types: Vec<Type> = parameters.iter().map(type_of).collect();
        let result = (!self.b.one_in(4)).then(|| self.any_type());
        let always = FunctionTraits::ALWAYS_INLINE;
        let traits = self.b.pick(&[always, always, always, FunctionTraits::empty(), FunctionTraits::NO_INLINE]);
        let values = self.b.begin_helper(result.unwrap_or(Type::VOID), &types, traits);
        let (count, statements) = (1 + self.b.below(2), 1 + self.b.below(6));
        self.open_scope(result, &parameters.iter().copied().zip(values).collect::<Vec<_>>(), count);
        self.body(statements);
        if self.b.is_open() {
            self.return_statement();
        }
        let global = self.b.end_function();
        self.helpers.push(Helper { global, parameters, cost: self.scope.cost });
    }

    fn begin_kernel(&mut self) {
        self.b.begin_kernel();
        let count = 2 + self.b.below(6);
        self.open_scope(None, &[], count);
    }

    fn end_kernel(mut self) -> Module {
        if self.b.is_open() {
            for variable in self.scope.variables.clone() {
                self.publish(variable);
            }
            self.b.ret(None);
        }
        self.b.end_function();
        self.b.finish()
    }
}

fn variable_types(b: &mut Builder) -> Vec<Type> {
    let float = b.pool.intern_type(TypeKind::Float(FloatKind::Single));
    let mut scalars = vec![WORD, float];
    match b.dialect {
        Dialect::Llvm => scalars.extend([8, 16, 64].map(|bits| b.pool.int_type(bits))),
        Dialect::Spirv => scalars.extend([Type::BOOL, b.pool.intern_type(TypeKind::Int { bits: 32, signed: true })]),
    }
    // SPIR-V has no vector of one lane.
    let lanes = if b.is_llvm() { 1 + b.below(4) } else { 2 + b.below(3) };
    let (length, element) = (2 + b.below(3), b.pick(&[WORD, WORD, float]));
    let (vector, array) = (b.pool.vector_type(element, lanes as u32), b.array_type(WORD, length));
    let fields = [b.pick(&scalars), WORD, b.pick(&[array, vector])];
    let (pair, record) = (b.struct_type(&fields[..2]), b.struct_type(&fields));
    let pairs = b.array_type(pair, 2);
    [&[WORD; 4][..], &scalars, &[vector, vector, array, array, pair, record, pairs]].concat()
}
