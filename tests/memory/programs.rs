//! Random programs that do little but access a few small objects, in every way that alias analysis tells apart.

use fastrand::Rng;
use kernmill_engine::Module;
use kernmill_testkit::parse;
use std::fmt::Write;

/// Each has at least 96 bytes, all defined. The last two point into any of the others that escape.
const OBJECTS: [&str; 7] = ["%buffer", "%buffer", "%kept", "%leaked", "@shared", "%chosen", "%reloaded"];

struct Generator {
    rng: Rng,
    text: String,
    names: usize,
    block: String,
    /// What dominates the end of the text. Each index is below 4, and each pointer has 16 bytes after it.
    words: Vec<String>,
    indices: Vec<String>,
    pointers: Vec<String>,
}

pub fn memory_program(seed: u64) -> Module {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        text: String::new(),
        names: 0,
        block: "entry".into(),
        words: vec!["0".into(), "7".into(), "%first".into()],
        indices: vec!["%low".into()],
        pointers: Vec::new(),
    };
    generator.statements(3, 6);
    let exclusive = if seed.is_multiple_of(2) { "noalias" } else { "" };
    let copies_back = if seed.is_multiple_of(3) { 0 } else { 96 };
    let body = generator.text;
    parse(&format!(
        "@shared = global [24 x i32] zeroinitializer
        @slot = internal global ptr null
        declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)
        declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)
        declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
        define void @bump(ptr captures(none) %p) nounwind willreturn memory(argmem: readwrite) {{
          %old = load i32, ptr %p, align 1
          %new = add i32 %old, 3
          store i32 %new, ptr %p, align 1
          ret void
        }}
        define i32 @peek() nounwind willreturn memory(read) {{
          %p = load ptr, ptr @slot
          %word = load i32, ptr %p
          ret i32 %word
        }}
        define void @poke() nounwind willreturn {{
          %p = load ptr, ptr @slot
          call void @bump(ptr %p)
          ret void
        }}
        define void @kernel(ptr {exclusive} %buffer) {{
        entry:
          %kept = alloca [24 x i32]
          %leaked = alloca [24 x i32]
          %result = getelementptr i8, ptr %buffer, i64 512
          call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %result, i64 96, i1 false)
          call void @llvm.memset.p0.i64(ptr %leaked, i8 0, i64 96, i1 false)
          %first = load i32, ptr %buffer
          %low = and i32 %first, 3
          %odd = trunc i32 %first to i1
          %chosen = select i1 %odd, ptr %leaked, ptr @shared
          store ptr %chosen, ptr @slot
          %reloaded = load ptr, ptr @slot
          {body}
          call void @llvm.memcpy.p0.p0.i64(ptr %result, ptr %kept, i64 {copies_back}, i1 false)
          store ptr null, ptr @slot
          ret void
        }}"
    ))
}

impl Generator {
    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn line(&mut self, line: String) {
        writeln!(self.text, "  {line}").expect("a string takes it");
    }

    fn value(&mut self, operation: String) -> String {
        let name = format!("%{}", self.name());
        self.line(format!("{name} = {operation}"));
        name
    }

    fn begin(&mut self, label: &str) {
        self.line(format!("{label}:"));
        self.block = label.into();
    }

    fn pick(&mut self, list: fn(&Self) -> &Vec<String>) -> String {
        let count = list(self).len();
        let recent = if self.rng.bool() { count.saturating_sub(2) } else { 0 };
        let at = self.rng.usize(recent..count);
        list(self)[at].clone()
    }

    fn pointer(&mut self) -> String {
        if !self.pointers.is_empty() && self.rng.u8(..5) < 3 {
            return self.pick(|this| &this.pointers);
        }
        let (object, index) = (OBJECTS[self.rng.usize(..OBJECTS.len())], self.pick(|this| &this.indices));
        let (small, flags) = (self.rng.u8(..3), if self.rng.bool() { "inbounds" } else { "" });
        let steps = match self.rng.u8(..8) {
            0..3 => format!("i32, ptr {object}, i32 {small}"),
            3 => format!("i8, ptr {object}, i32 {}", self.rng.u8(..12)),
            4 => format!("[3 x i32], ptr {object}, i32 {index}, i32 {small}"),
            5 => format!("i32, ptr {object}, i32 {}", self.value(format!("add nsw i32 {index}, {small}"))),
            6 => {
                let doubled = self.value(format!("shl nuw nsw i32 {index}, 1"));
                let next = self.value(format!("or disjoint i32 {doubled}, {}", small & 1));
                format!("i32, ptr {object}, i64 {}", self.value(format!("zext i32 {next} to i64")))
            }
            _ => format!("{{ [4 x i32], [4 x i32] }}, ptr {object}, i32 0, i32 {}, i32 {index}", small & 1),
        };
        let pointer = self.value(format!("getelementptr {flags} {steps}"));
        self.pointers.push(pointer.clone());
        pointer
    }

    fn condition(&mut self) -> String {
        let (word, bit) = (self.pick(|this| &this.words), 1 << self.rng.u8(..3));
        let masked = self.value(format!("and i32 {word}, {bit}"));
        self.value(format!("icmp eq i32 {masked}, 0"))
    }

    fn statements(&mut self, depth: usize, most: usize) {
        let known = (self.words.len(), self.indices.len(), self.pointers.len());
        for _ in 0..self.rng.usize(1..=most) {
            match self.rng.u8(..8) {
                0 if depth > 0 => self.choice(depth - 1),
                1 | 2 if depth > 0 => self.repetition(depth - 1),
                _ => (0..2).for_each(|_| self.access()),
            }
        }
        self.words.truncate(known.0);
        self.indices.truncate(known.1);
        self.pointers.truncate(known.2);
    }

    fn access(&mut self) {
        let (pointer, word, length) = (self.pointer(), self.pick(|this| &this.words), self.rng.u8(..=16));
        let load = format!("load i32, ptr {pointer}, align 1");
        let result = match self.rng.u8(..24) {
            0..5 => self.value(load),
            5..10 => return self.line(format!("store i32 {word}, ptr {pointer}, align 1")),
            10..14 => {
                let old = self.value(load);
                let new = self.value(format!("add i32 {old}, {word}"));
                return self.line(format!("store i32 {new}, ptr {pointer}, align 1"));
            }
            14 | 15 => {
                let (ty, cast) = [("i8", "trunc"), ("i16", "trunc"), ("i64", "zext")][self.rng.usize(..3)];
                let value = self.value(format!("{cast} i32 {word} to {ty}"));
                return self.line(format!("store {ty} {value}, ptr {pointer}, align 1"));
            }
            16 => {
                let narrow = self.value(format!("load i8, ptr {pointer}"));
                self.value(format!("zext i8 {narrow} to i32"))
            }
            17 => {
                return self
                    .line(format!("call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {length}, i1 false)"));
            }
            18 => {
                let arguments = format!("ptr {pointer}, ptr {}, i64 {length}, i1 false", self.pointer());
                return self.line(format!("call void @llvm.memmove.p0.p0.i64({arguments})"));
            }
            19 => return self.line(format!("call void @bump(ptr {pointer})")),
            20 if length < 6 => return self.line("call void @poke()".into()),
            20 => self.value("call i32 @peek()".into()),
            21 => {
                let index = self.value(format!("and i32 {word}, 3"));
                return self.indices.push(index);
            }
            _ => {
                let other = self.pick(|this| &this.words);
                self.value(format!("xor i32 {word}, {other}"))
            }
        };
        self.words.push(result);
    }

    fn choice(&mut self, depth: usize) {
        let (condition, arms, join) = (self.condition(), [self.name(), self.name()], self.name());
        self.line(format!("br i1 {condition}, label %{}, label %{}", arms[0], arms[1]));
        let entries = arms.map(|arm| {
            self.begin(&arm);
            self.statements(depth, 2);
            let known = self.pointers.len();
            let pointer = self.pointer();
            self.pointers.truncate(known);
            self.line(format!("br label %{join}"));
            format!("[ {pointer}, %{} ]", self.block)
        });
        self.begin(&join);
        let merged = self.value(format!("phi ptr {}", entries.join(", ")));
        self.pointers.push(merged);
    }

    /// A loop of up to three trips, which tests first or last and may break in the middle.
    fn repetition(&mut self, depth: usize) {
        let [header, body, rest, latch, exit, next, onward] = [(); 7].map(|()| self.name());
        let object = OBJECTS[self.rng.usize(..OBJECTS.len())];
        let trips = if self.rng.bool() { self.pick(|this| &this.indices) } else { "3".into() };
        let (before, known) = (self.block.clone(), (self.indices.len(), self.pointers.len()));
        self.line(format!("br label %{header}"));
        self.begin(&header);
        let counter = self.value(format!("phi i32 [ 0, %{before} ], [ %{next}, %{latch} ]"));
        let walking = self.value(format!("phi ptr [ {object}, %{before} ], [ %{onward}, %{latch} ]"));
        self.indices.push(counter.clone());
        self.pointers.extend(self.rng.bool().then(|| walking.clone()));
        let tests_first = self.rng.u8(..3) == 0;
        if tests_first {
            let more = self.value(format!("icmp ult i32 {counter}, {trips}"));
            self.line(format!("br i1 {more}, label %{body}, label %{exit}"));
            self.begin(&body);
        }
        self.statements(depth, 2);
        if self.rng.u8(..3) == 0 {
            let stops = self.condition();
            self.line(format!("br i1 {stops}, label %{exit}, label %{rest}"));
            self.begin(&rest);
            self.statements(depth, 1);
        }
        self.line(format!("br label %{latch}"));
        self.begin(&latch);
        self.line(format!("%{next} = add i32 {counter}, 1"));
        self.line(format!("%{onward} = getelementptr i32, ptr {walking}, i32 1"));
        let more = if tests_first { "true".into() } else { self.value(format!("icmp ult i32 %{next}, {trips}")) };
        self.line(if tests_first {
            format!("br label %{header}")
        } else {
            format!("br i1 {more}, label %{header}, label %{exit}")
        });
        self.begin(&exit);
        // What the header defined last may be used after the loop.
        if self.rng.bool() {
            self.indices.truncate(known.0);
            self.pointers.truncate(known.1);
        }
    }
}
