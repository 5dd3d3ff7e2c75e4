//! Lines, scopes and the records of variables.

use super::Speller;
use crate::spirv::grammar::{Code, SetKind};
use crate::spirv::syntax::{DebugCode, Stage, TextAt, extended};
use crate::spirv::word::{Word, close_instruction};
use kernmill_engine::{DebugKind, Inst, Location, Op, TypeTraits, Value, ValueKind};

/// What has been said in the block at hand.
#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// The location that all of the rest agree with.
    location: Option<Location>,
    line: Option<TextAt>,
    debug_line: Option<TextAt>,
    /// With the call at which it is inlined.
    scope: Option<(TextAt, Option<Word>)>,
}

impl Speller<'_> {
    /// Writes the markers that the input had up to that place.
    #[inline]
    pub(super) fn replay_markers(&mut self, inst: Inst, stage: Stage) {
        while let Some((marker, rest)) = self.markers.split_first().filter(|(next, _)| next.before <= (inst, stage)) {
            self.markers = rest;
            self.marker(self.syntax.text_at(marker.text));
        }
    }

    fn marker(&mut self, words: &[Word]) {
        let set = words.get(extended::NUMBER).and_then(|_| self.syntax.set(words[extended::SET].value()));
        if set.map_or(self.context.plan.strips_debug, |set| self.context.strips_set(set.kind)) {
            return;
        }
        let start = self.out.words.len();
        self.out.words.extend_from_slice(words);
        close_instruction(&mut self.out.words[start..]);
        if set.is_some() {
            self.out.words[start + extended::RESULT] = self.fresh();
        }
    }

    /// Another instruction of the set that a marker has.
    fn marker_like(&mut self, model: TextAt, code: DebugCode, operands: impl IntoIterator<Item = Word>) {
        let mut words = smallvec::SmallVec::<[Word; 8]>::from_slice(&self.syntax.text_at(model)[..extended::NUMBER]);
        words.push(Word::literal(code as u32));
        operands.into_iter().for_each(|word| words.push(word));
        self.marker(&words);
    }

    pub(super) fn define_debug_function(&mut self, definition: Option<TextAt>) {
        let Some(definition) = definition else { return };
        let described = self.syntax.text_at(definition)[extended::OPERANDS];
        self.marker_like(definition, DebugCode::DebugScope, [described]);
        self.position = Position { location: None, scope: Some((definition, None)), ..self.position };
        self.marker(self.syntax.text_at(definition));
    }

    /// Writes the markers that give the instruction its location. One that has none goes with those before it.
    #[inline(always)]
    pub(super) fn locate(&mut self, inst: Inst) {
        let location = self.function.location(inst);
        if let Some(location) = location.filter(|_| location != self.position.location) {
            self.move_to(location, matches!(self.function.op(inst), Op::Phi | Op::Alloca));
        }
    }

    /// Only `OpLine` may stand among phis and variables.
    #[inline(never)]
    fn move_to(&mut self, location: Location, is_leading: bool) {
        let Some((place, site)) = self.context.sites.resolve(self.syntax, self.pool, location) else { return };
        let (syntax, before) = (self.syntax, self.position);
        let operands = |at: Option<TextAt>, first: usize| at.map(|at| &syntax.text_at(at)[first..]);
        if !is_leading {
            let scope = |at: TextAt| syntax.text_at(at)[extended::OPERANDS];
            let wanted = place.scope.map(|at| (at, site));
            match (wanted, before.scope) {
                (Some((at, site)), old) if old.map(|(at, site)| (scope(at), site)) != Some((scope(at), site)) => {
                    self.marker_like(at, DebugCode::DebugScope, [scope(at)].into_iter().chain(site))
                }
                (None, Some((old, _))) => self.marker_like(old, DebugCode::DebugNoScope, []),
                _ => {}
            }
            match (place.debug_line, before.debug_line) {
                (new, old) if operands(new, extended::SET) == operands(old, extended::SET) => {}
                (Some(new), _) => self.marker(syntax.text_at(new)),
                (None, old) => old.into_iter().for_each(|old| self.marker_like(old, DebugCode::DebugNoLine, [])),
            }
            self.position = Position { scope: wanted, debug_line: place.debug_line, ..before };
        }
        if operands(place.line, 1) != operands(before.line, 1) {
            self.marker(place.line.map_or(&[const { Word::literal(Code::NoLine as u32) }], |at| syntax.text_at(at)));
        }
        self.position = Position { location: (!is_leading).then_some(location), line: place.line, ..self.position };
    }

    /// Whether the instruction is anything but a debug record that passes left with nothing valid to say.
    #[inline]
    pub(super) fn is_worth_writing(&self, inst: Inst) -> bool {
        let Op::Debug(kind) = self.function.op(inst) else { return true };
        let (function, mut template) = (self.function, self.template(inst));
        let is_gone = |value: Value| match value.kind() {
            ValueKind::Inst(inst) => function.is_removed(inst) || self.is_sampled_image(inst),
            ValueKind::Const(_) => {
                let has_no_undef = || self.pool.type_traits(function.type_of(value)).intersects(TypeTraits::NO_PHI);
                self.pool.is_undefined(value) && (kind != DebugKind::Value || has_no_undef())
            }
        };
        let is_variable = |value: Value| {
            function.definition(value).is_some_and(|(_, op)| matches!(op, Op::Alloca | Op::Param))
                || self.pool.as_global(value).is_some()
        };
        let set = template.nth(1).and_then(|set| self.syntax.set(set.value())).map(|set| set.kind);
        // Only the shader set can declare a part of a variable.
        let can_declare = || {
            is_variable(function.operand(inst, 0))
                && (function.operand_count(inst) <= 3 || set == Some(SetKind::ShaderDebug))
        };
        set.is_some_and(|set| !self.context.strips_set(set))
            && !function.operands(inst).any(is_gone)
            && !self.describes_removed_global(inst)
            && (kind != DebugKind::Declare || can_declare())
    }

    #[inline]
    pub(super) fn describes_removed_global(&self, inst: Inst) -> bool {
        let is_removed =
            |value: Value| self.pool.as_global(value).is_some_and(|global| self.pool.global(global).is_removed);
        self.function.op(inst).is_debug() && self.function.operands(inst).any(is_removed)
    }

    pub(super) fn debug_record(&mut self, inst: Inst, kind: DebugKind) {
        let code = match kind {
            DebugKind::Declare => DebugCode::DebugDeclare,
            DebugKind::Value => DebugCode::DebugValue,
            DebugKind::Other => return self.opaque(inst),
        };
        let mut template = self.template(inst);
        let [Some(ty), Some(set), Some(variable)] = [(); 3].map(|()| template.next()) else { return };
        if self.syntax.set(set.value()).is_some_and(|set| self.context.strips_set(set.kind)) {
            return;
        }
        let result = self.define(inst);
        self.begin(Code::ExtInst);
        let words = [ty, result, set, Word::literal(code as u32), variable, self.operand(inst, 0)];
        self.out.words.extend_from_slice(&words);
        template.for_each(|word| self.push(word));
        self.push_values(self.function.settled_operands(inst).get(3..).unwrap_or_default());
        self.end();
    }
}
