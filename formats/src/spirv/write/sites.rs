//! Turns inlined locations into chains of `DebugInlinedAt`.
//!
//! A chain leads from the innermost call outwards, and inlining adds to its far end. So each link is made again for
//! each further call, once, as the pool's inlined locations were.

use crate::spirv::syntax::{DebugCode, Keep, Place, Syntax, TextAt, extended};
use crate::spirv::word::{Role, Word};
use kernmill_engine::{Column, Id, Location, LocationKind, Pool, entity};
use rustc_hash::FxHashMap;

/// How many links may be copied for each inlined location. Long chains in the input would otherwise be copied for
/// every call.
const LINKS_PER_LOCATION: usize = 32;

entity! {
    pub struct Site = "site";
}

/// One `DebugInlinedAt`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Call {
    /// An instruction of its set.
    pub model: TextAt,
    /// A literal or a constant.
    pub line: Word,
    pub scope: Word,
    pub outer: Option<Word>,
    /// Tells apart calls that agree in all else.
    copy: Word,
}

#[derive(Default)]
pub(super) struct Sites {
    pub calls: Column<Site, Call>,
    first_inlined: usize,
    /// For each inlined location: its place in the innermost function, and its chain.
    resolved: Vec<Option<(Place, Option<Word>)>>,
    known: FxHashMap<Call, Word>,
    extended: FxHashMap<(Word, Word), Word>,
    links_left: usize,
}

impl Sites {
    pub fn of(syntax: &Syntax, pool: &Pool) -> Self {
        let first_inlined = pool.inlined_locations().next().map_or(0, Location::index);
        let mut sites = Self { first_inlined, ..Self::default() };
        for inlined in pool.inlined_locations() {
            sites.links_left += LINKS_PER_LOCATION;
            let LocationKind::Inlined { location, call, copy } = pool.location_kind(inlined) else { continue };
            let call =
                sites.resolve(syntax, pool, call).and_then(|(place, outer)| sites.call_at(syntax, place, outer, copy));
            let resolved = sites.resolve(syntax, pool, location).map(|(place, chain)| match call {
                Some(call) if place.scope.is_some() => (place, Some(sites.extend(syntax, chain, call))),
                _ => (place, chain),
            });
            sites.resolved.push(resolved);
        }
        sites
    }

    pub fn resolve(&self, syntax: &Syntax, pool: &Pool, location: Location) -> Option<(Place, Option<Word>)> {
        match pool.location_kind(location) {
            LocationKind::Source(number) => {
                let place = *syntax.places.get(number as usize)?;
                Some((place, place.scope.and_then(|at| syntax.text_at(at).get(extended::OPERANDS + 1).copied())))
            }
            LocationKind::Inlined { .. } => *self.resolved.get(location.index() - self.first_inlined)?,
        }
    }

    fn call_at(&mut self, syntax: &Syntax, place: Place, outer: Option<Word>, copy: u32) -> Option<Word> {
        let model = place.scope?;
        let debug_line = place.debug_line.map(|at| syntax.text_at(at)[extended::OPERANDS + 1]);
        let line = debug_line.or(place.line.map(|at| syntax.text_at(at)[2])).unwrap_or(Word::literal(0));
        Some(self.intern(Call {
            model,
            line,
            scope: syntax.text_at(model)[extended::OPERANDS],
            outer,
            copy: Word::literal(copy),
        }))
    }

    fn intern(&mut self, call: Call) -> Word {
        *self.known.entry(call).or_insert_with(|| Word::of(Role::Site, self.calls.push(call)))
    }

    /// The chain that goes on to `last` where `chain` ends. Past the budget it skips the outer calls of `chain`.
    fn extend(&mut self, syntax: &Syntax, mut chain: Option<Word>, last: Word) -> Word {
        let (mut links, mut rest) = (Vec::new(), last);
        while let Some((link, call)) = chain.and_then(|link| Some((link, self.call(syntax, link)?))) {
            if let Some(&known) = self.extended.get(&(link, last)) {
                rest = known;
                break;
            }
            let Some(left) = self.links_left.checked_sub(1) else { break };
            self.links_left = left;
            links.push((link, call));
            chain = call.outer;
        }
        for (link, call) in links.into_iter().rev() {
            rest = self.intern(Call { outer: Some(rest), ..call });
            self.extended.insert((link, last), rest);
        }
        rest
    }

    fn call(&self, syntax: &Syntax, link: Word) -> Option<Call> {
        let Some(id) = link.as_input() else { return self.calls.get(link.id()).copied() };
        let decl = syntax.defs[id].decl()?;
        let &[number, line, scope, ref outer @ ..] = syntax.words(decl).get(extended::NUMBER..)? else { return None };
        // A link only leads to an earlier one, so that every chain ends.
        let outer =
            outer.first().copied().filter(|outer| syntax.def(outer.value()).decl().is_some_and(|next| next < decl));
        let is_call = matches!(syntax.decls[decl].keep, Keep::Extended(set) if set.is_debug())
            && number.value() == DebugCode::DebugInlinedAt as u32;
        is_call.then_some(Call { model: syntax.decls[decl].text, line, scope, outer, copy: link })
    }
}
