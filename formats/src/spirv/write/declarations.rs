//! Decides which declarations are written, and in what order.
//!
//! Those of the input keep their order. One that the writer makes goes before the first that names it, or else after
//! the last type, constant or variable.

use super::{Context, Piece};
use crate::WriteError;
use crate::spirv::grammar::{Code, SetKind};
use crate::spirv::syntax::{Decl, Def, Keep, Section, Syntax, extended};
use crate::spirv::word::{Role, Word, close_instruction};
use kernmill_engine::{Const, GlobalKind, Id, IdSet, Module, Pool};
use rustc_hash::FxHashMap;
use spirv::Decoration;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    #[default]
    Unneeded,
    /// A result in a body that keeps its name, but whose decorations are written from its notes.
    Named,
    Needed,
    /// Written, or waiting for what it names.
    Placed,
}

pub(super) struct Declarations<'a> {
    pub context: &'a Context<'a>,
    pub syntax: &'a Syntax,
    pub pool: Pool,
    /// By role and value.
    states: [Vec<State>; Role::DECLARED],
    unexplored: Vec<Word>,
    /// For `place`: what waits to be written, with whether all that it names is.
    path: Vec<(Word, bool)>,
    /// What is needed and not in the input, as it was found.
    made: Vec<Word>,
    /// By the constant that had no fixed value: its value, and its new default.
    pub specialized: FxHashMap<Const, Const>,
    pub defaults: FxHashMap<Const, Const>,
    /// The constants that are declared as depending on specialization, and how many were looked at for that.
    pub specializable: (IdSet<Const>, usize),
    /// Where a `DebugInfoNone` can take its type and set from.
    pub debug_model: Option<Decl>,
    /// Whether groups of decorations still say what the interface says.
    pub keeps_groups: bool,
}

/// All but the bodies and their decorations.
#[derive(Default)]
pub(super) struct Outline {
    pub head: Vec<Word>,
    pub types: Vec<Word>,
    /// What follows a function, each with its offset in the input.
    pub tail: Vec<(u32, Vec<Word>)>,
    pub numbers: [Vec<u32>; Role::DECLARED],
    pub bound: u32,
}

impl Context<'_> {
    pub(super) fn strips_set(&self, set: SetKind) -> bool {
        (self.plan.strips_debug && set.is_debug()) || (self.plan.strips_nonsemantic && set.is_nonsemantic())
    }
}

impl<'a> Declarations<'a> {
    pub fn new(context: &'a Context<'a>, pool: Pool, keeps_groups: bool) -> Self {
        let (syntax, plan) = (context.syntax, context.plan);
        let mut states: [Vec<State>; Role::DECLARED] = Default::default();
        states[Role::Input as usize] = vec![State::Unneeded; syntax.defs.len()];
        Self {
            context,
            syntax,
            pool,
            states,
            unexplored: Vec::with_capacity(syntax.decls.len()),
            path: Vec::new(),
            made: Vec::new(),
            specialized: plan.specialized.iter().copied().collect(),
            defaults: plan.defaults.iter().copied().collect(),
            specializable: Default::default(),
            debug_model: None,
            keeps_groups,
        }
    }

    #[inline]
    fn state(&self, word: Word) -> State {
        self.states[word.role as usize].get(word.value() as usize).copied().unwrap_or_default()
    }

    pub(super) fn is_needed(&self, word: Word) -> bool {
        self.state(word) >= State::Needed
    }

    #[inline]
    fn set_state(&mut self, word: Word, state: State) {
        let (states, index) = (&mut self.states[word.role as usize], word.value() as usize);
        if index >= states.len() {
            states.resize(index + 1, State::Unneeded);
        }
        states[index] = state;
    }

    #[inline]
    fn need(&mut self, words: &[Word]) {
        for &word in words {
            if word.role.is_declared() && self.state(word) < State::Needed {
                self.set_state(word, State::Needed);
                self.unexplored.push(word);
                self.made.extend((word.role != Role::Input).then_some(word));
            }
        }
    }

    pub fn find_needed(&mut self, module: &Module, pieces: &[Piece]) -> Result<(), WriteError> {
        let (syntax, mut words) = (self.syntax, Vec::new());
        for renamed in pieces.iter().flat_map(|piece| &piece.renamed) {
            match renamed.takes_decorations {
                true => self.need(&[renamed.of.into()]),
                false => self.set_state(renamed.of.into(), State::Named),
            }
        }
        pieces.iter().for_each(|piece| self.need(&piece.needs));
        pieces.iter().for_each(|piece| self.need(&piece.decorations));
        for (global, data) in module.pool().globals().iter().skip(syntax.global_ids.len()) {
            if data.kind == GlobalKind::Variable && !data.is_removed {
                self.need(&[Word::of(Role::Global, global)]);
            }
        }
        for decl in syntax.decls.ids() {
            match syntax.decls[decl].result {
                _ if !self.is_root(decl) => {}
                Some(result) => self.need(&[result.into()]),
                None => self.explore(decl, &mut words)?,
            }
        }
        self.need(&self.mode_operands());
        let named_by_decorations: FxHashMap<Word, Vec<Word>> = self.decoration_operands().collect();
        while let Some(next) = self.unexplored.pop() {
            self.need(named_by_decorations.get(&next).map_or(&[], |named| named));
            let Some(id) = next.as_input() else {
                words.clear();
                self.spell_made(next, &mut words)?;
                self.need(&words);
                continue;
            };
            let attached = syntax.attached(id).iter().map(|attachment| attachment.decl);
            for decl in syntax.defs[id].decl().into_iter().chain(attached) {
                if !self.is_stripped(decl) {
                    self.explore(decl, &mut words)?;
                }
            }
        }
        Ok(())
    }

    fn explore(&mut self, decl: Decl, words: &mut Vec<Word>) -> Result<(), WriteError> {
        if self.is_copied(decl) {
            self.need(self.syntax.naming_words(decl));
            return Ok(());
        }
        words.clear();
        self.spell(decl, words)?;
        self.need(words);
        Ok(())
    }

    /// Whether `spell` is sure to give the input's words.
    #[inline]
    fn is_copied(&self, decl: Decl) -> bool {
        let declaration = &self.syntax.decls[decl];
        match declaration.keep {
            Keep::With(_) => declaration.result.is_none(),
            Keep::UnlessPruned if declaration.code == Code::Constant => {
                self.specialized.is_empty() && self.defaults.is_empty()
            }
            Keep::UnlessPruned => declaration.result.is_some_and(|id| self.syntax.defs[id].constant().is_none()),
            _ => false,
        }
    }

    /// Whether it is written even if nothing names it.
    #[inline]
    fn is_root(&self, decl: Decl) -> bool {
        let (declaration, plan) = (self.syntax.decls[decl], self.context.plan);
        match declaration.keep {
            Keep::Always => !self.is_stripped(decl),
            Keep::UnlessPruned if plan.prunes_declarations => {
                let has_id = |id| match self.syntax.defs[id] {
                    Def::Const(constant, _) => {
                        self.context.interface.decoration(constant, Decoration::SpecId).is_some()
                    }
                    _ => false,
                };
                plan.keeps_specializable && declaration.result.is_some_and(has_id)
            }
            Keep::UnlessPruned => match declaration.result.map(|id| self.syntax.defs[id]) {
                Some(Def::Import(import, _)) => !self.context.strips_set(self.syntax.imports[import].1.kind),
                _ => !(declaration.code == Code::String && plan.strips_debug),
            },
            Keep::Debug => !plan.strips_debug,
            Keep::Extended(set) => !self.context.strips_set(set),
            Keep::UnlessRemoved(global) => !self.pool.global(global).is_removed,
            Keep::With(_) | Keep::WithAnyTarget | Keep::InInterface => false,
        }
    }

    fn is_stripped(&self, decl: Decl) -> bool {
        let declaration = self.syntax.decls[decl];
        let names_removed = |(_, parameters): (u32, &[Word])| parameters.iter().any(|&word| self.is_removed(word));
        match declaration.code {
            _ if declaration.keep == Keep::InInterface => true,
            Code::Name | Code::MemberName => self.context.plan.strips_debug,
            _ => self.syntax.decoration_in(decl).is_some_and(names_removed),
        }
    }

    #[inline]
    fn is_removed(&self, word: Word) -> bool {
        let global = word.as_input().and_then(|id| self.pool.as_global(self.syntax.defs[id].constant()?));
        global.is_some_and(|global| self.pool.global(global).is_removed)
    }

    #[inline]
    pub(super) fn is_written(&self, decl: Decl) -> bool {
        let declaration = self.syntax.decls[decl];
        match (declaration.keep, declaration.result) {
            (Keep::With(target), _) => {
                let least = if declaration.code == Code::Name { State::Named } else { State::Needed };
                self.state(target.into()) >= least && !self.is_stripped(decl)
            }
            (Keep::WithAnyTarget, _) => self.state(self.syntax.words(decl)[1]) >= State::Needed,
            (_, Some(result)) => self.state(result.into()) == State::Needed,
            (_, None) => self.is_root(decl),
        }
    }

    /// Appends a declaration of the input as it now stands.
    fn spell(&mut self, decl: Decl, out: &mut Vec<Word>) -> Result<(), WriteError> {
        let (start, words, declaration) = (out.len(), self.syntax.words(decl), self.syntax.decls[decl]);
        match declaration.keep {
            _ if self.respell(decl, out)? => {}
            Keep::WithAnyTarget => {
                let entries = words[2..].chunks(if declaration.code == Code::GroupDecorate { 1 } else { 2 });
                let applies = |target| self.is_needed(target) && (self.keeps_groups || !self.is_in_interface(target));
                out.extend(words[..2].iter().chain(entries.filter(|entry| applies(entry[0])).flatten()));
                if out.len() - start == 2 && words.len() > 2 {
                    out.truncate(start);
                    return Ok(());
                }
            }
            // Debug information outlives what it describes.
            Keep::Extended(set) if set.is_debug() => {
                self.debug_model.get_or_insert(decl);
                out.extend_from_slice(words);
                for word in &mut out[start + extended::OPERANDS..] {
                    if self.is_removed(*word) {
                        *word = Word::DEBUG_INFO_NONE;
                    }
                }
            }
            _ => out.extend(words),
        }
        close(&mut out[start..])
    }

    pub fn arrange(mut self, module: &Module) -> Result<Outline, WriteError> {
        let mut outline = Outline { bound: 1, ..Outline::default() };
        outline.numbers = std::array::from_fn(|role| vec![0; self.states[role].len()]);
        let (decls, head) = (&self.syntax.decls, self.arrange_head(&mut outline)?);
        let mut types = Vec::with_capacity(self.syntax.text.len());
        let within = |section| decls.ids().filter(move |&decl| decls[decl].section == section);
        within(Section::Types).try_for_each(|decl| self.arrange_one(decl, &mut outline, &mut types))?;
        (0..self.made.len()).try_for_each(|index| self.place(self.made[index], &mut outline, &mut types))?;
        within(Section::Imports).try_for_each(|decl| self.arrange_one(decl, &mut outline, &mut types))?;
        module.functions.iter().for_each(|function| outline.number(self.syntax.global_word(function.global())));
        for decl in within(Section::Tail) {
            let mut words = Vec::new();
            self.arrange_one(decl, &mut outline, &mut words)?;
            outline.tail.push((decls[decl].offset, words));
        }
        Ok(Outline { head, types, ..outline })
    }

    pub(super) fn arrange_one(
        &mut self,
        decl: Decl,
        outline: &mut Outline,
        out: &mut Vec<Word>,
    ) -> Result<(), WriteError> {
        let declaration = self.syntax.decls[decl];
        if !self.is_written(decl) || self.is_idle_line(decl) {
            return Ok(());
        }
        let (start, is_copied) = (out.len(), self.is_copied(decl));
        if is_copied {
            out.extend_from_slice(self.syntax.words(decl))
        } else {
            self.spell(decl, out)?
        }
        let Some(result) = declaration.result else { return Ok(()) };
        if !is_copied && declaration.section == Section::Types && out[start..] != *self.syntax.words(decl) {
            out.truncate(start);
            return self.place(result.into(), outline, out);
        }
        self.set_state(result.into(), State::Placed);
        outline.number(result.into());
        Ok(())
    }

    /// Whether it is a line whose declaration was pruned.
    fn is_idle_line(&self, decl: Decl) -> bool {
        let next = Decl::new(decl.index() + 1);
        self.syntax.decls[decl].code == Code::Line
            && self.context.plan.prunes_declarations
            && self.syntax.decls.get(next).is_some_and(|_| !self.is_written(next))
    }

    /// Writes a declaration that is new or changed, after the types and constants that it names.
    pub(super) fn place(&mut self, first: Word, outline: &mut Outline, out: &mut Vec<Word>) -> Result<(), WriteError> {
        self.path.push((first, false));
        while let Some((word, is_ready)) = self.path.pop() {
            if !is_ready && self.state(word) != State::Needed {
                continue;
            }
            let start = out.len();
            match word.as_input().and_then(|id| self.syntax.defs[id].decl()) {
                Some(decl) => self.spell(decl, out)?,
                None => self.spell_made(word, out)?,
            }
            if !is_ready {
                self.set_state(word, State::Placed);
                let waiting = self.path.len();
                self.path.push((word, true));
                for &named in out[start..].iter().rev() {
                    if self.can_move(named) && self.state(named) == State::Needed {
                        self.path.push((named, false));
                    }
                }
                // What waits for nothing can stay as it was just spelled.
                if self.path.len() > waiting + 1 {
                    out.truncate(start);
                    continue;
                }
                self.path.pop();
            }
            if out.len() > start {
                outline.number(word);
            }
        }
        Ok(())
    }

    fn can_move(&self, word: Word) -> bool {
        let is_movable = |decl: Decl| {
            let declaration = self.syntax.decls[decl];
            declaration.section == Section::Types && !matches!(declaration.keep, Keep::Extended(_))
        };
        word.role.is_declared() && word.as_input().is_none_or(|id| self.syntax.defs[id].decl().is_some_and(is_movable))
    }
}

impl Outline {
    fn number(&mut self, word: Word) {
        self.numbers[word.role as usize][word.value() as usize] = self.bound;
        self.bound += 1;
    }
}

pub(super) fn close(words: &mut [Word]) -> Result<(), WriteError> {
    if close_instruction(words) {
        return Ok(());
    }
    Err(WriteError(super::too_long(words[0])))
}
