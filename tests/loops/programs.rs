//! Random functions of three bytes, made of loops. With eight bits, wrapping and extreme bounds are common.

use std::fmt::Write;

const PREDICATES: [&str; 12] = ["eq", "ne", "ne", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"];

pub struct Program {
    pub text: String,
    /// Without flags and `mustprogress`, even a run that never ends is defined.
    pub makes_promises: bool,
}

struct Writer {
    rng: fastrand::Rng,
    text: String,
    block: String,
    /// The bytes that dominate the current place.
    values: Vec<String>,
    names: usize,
    makes_promises: bool,
}

pub fn program(seed: u64) -> Program {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (makes_promises, values) = (rng.bool(), ["%a", "%b", "%c"].map(String::from).into());
    let mut writer = Writer { rng, text: String::new(), block: "entry".into(), values, names: 0, makes_promises };
    writer.statements(2);
    if writer.one_in(2) {
        let condition = writer.condition();
        writer.end(format!("br i1 {condition}, label %guarded, label %skip\nskip:\n  ret i8 0"), "guarded");
    }
    writer.nest(2);
    if writer.one_in(4) {
        writer.nest(1);
    }
    let result = writer.recent();
    let attribute = if makes_promises && writer.one_in(2) { "mustprogress" } else { "" };
    let intrinsics = ["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"];
    let declarations = intrinsics.map(|name| format!("declare i8 @llvm.{name}.i8(i8, i8)\n")).concat();
    let text = format!(
        "@cell = global i8 0\n{declarations}define i8 @f(i8 %a, i8 %b, i8 %c) {attribute} {{\nentry:\n{}  ret i8 {result}\n}}\n\
         !0 = distinct !{{!0, !1}}\n!1 = !{{!\"llvm.loop.unroll.full\"}}\n",
        writer.text
    );
    Program { text, makes_promises }
}

/// Mostly near where bytes wrap.
pub fn byte(rng: &mut fastrand::Rng) -> i8 {
    match rng.u8(..8) {
        0..4 => rng.i8(-3..10),
        4 => rng.i8(-3..3).wrapping_add(i8::MIN),
        _ => rng.i8(..),
    }
}

impl Writer {
    fn one_in(&mut self, chances: u8) -> bool {
        self.rng.u8(..chances) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn define(&mut self, instruction: String) -> String {
        let name = self.name("%v");
        writeln!(self.text, "  {name} = {instruction}").unwrap();
        name
    }

    fn end(&mut self, terminator: String, next: &str) {
        writeln!(self.text, "  {terminator}\n{next}:").unwrap();
        self.block = next.into();
    }

    fn recent(&mut self) -> String {
        self.values[self.rng.usize(self.values.len().saturating_sub(4)..self.values.len())].clone()
    }

    /// A constant, or one of the first `count` values.
    fn among(&mut self, count: usize) -> String {
        if self.rng.bool() { byte(&mut self.rng).to_string() } else { self.values[self.rng.usize(..count)].clone() }
    }

    fn flags(&mut self) -> &'static str {
        if self.makes_promises { self.pick(&["", "nsw", "nsw", "nuw", "nuw nsw"]) } else { "" }
    }

    fn statements(&mut self, most: usize) {
        for _ in 0..self.rng.usize(..=most) {
            let instruction = self.operation();
            let value = self.define(instruction);
            self.values.push(value);
        }
    }

    fn operation(&mut self) -> String {
        let (x, y, flags) = (self.recent(), self.among(self.values.len()), self.flags());
        match self.rng.u8(..12) {
            0..4 => format!("{} {flags} i8 {x}, {y}", self.pick(&["add", "add", "sub", "mul"])),
            4 => format!("{} i8 {x}, {}", self.pick(&["and", "or", "xor"]), self.pick(&[1, 3, 7, 12, -1, -4, -128])),
            5 => format!(
                "{} i8 {x}, {}",
                self.pick(&["lshr", "ashr", "udiv", "sdiv", "urem", "srem"]),
                self.rng.u8(1..8)
            ),
            6 => format!("shl {flags} i8 {x}, {}", self.rng.u8(..8)),
            7 => {
                let name = self.pick(&["smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]);
                format!("call i8 @llvm.{name}.i8(i8 {x}, i8 {y})")
            }
            8 => {
                let predicate = self.pick(&PREDICATES);
                let condition = self.define(format!("icmp {predicate} i8 {x}, {y}"));
                let (yes, no) = self.pick(&[(&*x, &*y), (&y, &x), ("1", &x), ("5", "-2")]);
                format!("select i1 {condition}, i8 {yes}, i8 {no}")
            }
            9 => {
                let bits = self.rng.u8(1..8);
                let narrow = self.define(format!("trunc i8 {x} to i{bits}"));
                format!("{} i{bits} {narrow} to i8", self.pick(&["zext", "sext"]))
            }
            10 => {
                let wide = self.widened(&x);
                let half = self.define(format!("lshr i16 {wide}, 1"));
                format!("trunc i16 {half} to i8")
            }
            _ => {
                let (condition, before) = (self.condition(), self.block.clone());
                let (arm, join) = (self.name("arm"), self.name("join"));
                self.end(format!("br i1 {condition}, label %{arm}, label %{join}"), &arm);
                self.end(format!("br label %{join}"), &join);
                format!("phi i8 [ {x}, %{arm} ], [ {y}, %{before} ]")
            }
        }
    }

    fn widened(&mut self, value: &str) -> String {
        let cast = self.pick(&["zext", "sext"]);
        self.define(format!("{cast} i8 {value} to i16"))
    }

    fn condition(&mut self) -> String {
        self.comparison(self.values.len())
    }

    /// Compares a recent value, mostly with one of the first `invariants`.
    fn comparison(&mut self, invariants: usize) -> String {
        let count = if self.one_in(8) { self.values.len() } else { invariants };
        let (mut x, mut y, mut ty) = (self.recent(), self.among(count), "i8");
        if self.one_in(6) {
            (x, y, ty) = (self.widened(&x), self.widened(&y), "i16");
        }
        let ((x, y), predicate) = (self.pick(&[(&x, &y), (&x, &y), (&y, &x)]), self.pick(&PREDICATES));
        self.define(format!("icmp {predicate} {ty} {x}, {y}"))
    }

    fn exit_test(&mut self, invariants: usize, [stay, exit]: [&str; 2], note: &str, next: &str) {
        let mut condition = self.comparison(invariants);
        if self.one_in(5) {
            let other = self.comparison(invariants);
            let forms = [
                format!("and i1 {condition}, {other}"),
                format!("or i1 {condition}, {other}"),
                format!("select i1 {condition}, i1 {other}, i1 false"),
                format!("select i1 {condition}, i1 true, i1 {other}"),
            ];
            let form = self.pick(&forms.each_ref()).clone();
            condition = self.define(form);
        }
        let (yes, no) = self.pick(&[(stay, exit), (exit, stay)]);
        self.end(format!("br i1 {condition}, label %{yes}, label %{no}{note}"), next);
    }

    fn nest(&mut self, depth: u32) {
        let [header, body, latch, exit] = ["header", "body", "latch", "exit"].map(|prefix| self.name(prefix));
        let (before, invariants) = (self.block.clone(), self.values.len());
        self.end(format!("br label %{header}"), &header);
        let nexts: Vec<String> = (0..self.rng.usize(1..4)).map(|_| self.name("%next")).collect();
        for next in &nexts {
            let start = self.among(invariants);
            let phi = self.define(format!("phi i8 [ {start}, %{before} ], [ {next}, %{latch} ]"));
            self.values.push(phi);
        }
        self.statements(1);
        let (tests_first, tests_last) = self.pick(&[(true, false), (true, false), (false, true), (true, true)]);
        let available = tests_first.then(|| {
            self.exit_test(invariants, [&body, &exit], "", &body);
            self.values.len()
        });
        if depth > 1 && self.one_in(3) {
            self.nest(depth - 1);
        }
        self.statements(2);
        if self.one_in(4) {
            let value = self.recent();
            writeln!(self.text, "  store i8 {value}, ptr @cell").unwrap();
        }
        self.end(format!("br label %{latch}"), &latch);
        for (index, next) in nexts.into_iter().enumerate() {
            self.step(&next, invariants, index);
            self.values.push(next);
        }
        let note = if self.rng.bool() { ", !llvm.loop !0" } else { "" };
        match tests_last {
            true => self.exit_test(invariants, [&header, &exit], note, &exit),
            false => self.end(format!("br label %{header}{note}"), &exit),
        }
        self.values.truncate(available.unwrap_or(usize::MAX));
        self.statements(1);
    }

    fn step(&mut self, next: &str, invariants: usize, index: usize) {
        let (phi, flags) = (self.values[invariants + index].clone(), self.flags());
        let step = match self.rng.u8(..8) {
            0..5 => self.pick(&[1, 1, 1, -1, -1, 2, -2, 3, 4, -4, 6]).to_string(),
            5 | 6 => self.among(invariants),
            _ => self.among(self.values.len()),
        };
        let instruction = match self.rng.u8(..16) {
            0 => format!("mul {flags} i8 {phi}, {step}"),
            1 => format!("lshr i8 {phi}, 1"),
            2 => format!("add {flags} i8 {}, {step}", self.recent()),
            3..7 => format!("sub {flags} i8 {phi}, {step}"),
            _ => format!("add {flags} i8 {phi}, {step}"),
        };
        writeln!(self.text, "  {next} = {instruction}").unwrap();
    }
}
