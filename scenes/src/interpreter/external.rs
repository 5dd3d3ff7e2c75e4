//! The world outside the module: what globals start with, and what declared functions do.
//!
//! A declared function does as much as its effects allow. It reads and rewrites the word behind each pointer argument,
//! and its result follows from its name, its arguments, those words and the number of events so far. A call that
//! nobody could observe is not traced, since passes may remove it.

use super::constants::const_value;
use super::memory::{BUFFER, Memory, State, encode, object_of, undefined_bytes};
use super::shape::filled;
use super::value::Bits;
use super::{Byte, Call, Event, Object, Pointer, Scalar, Stop, Val};
use kernmill_engine::{
    Attributes, Const, ConstKind, Effects, Function, Global, GlobalData, GlobalKind, Inst, Int, Pool, SpaceKind,
};
use rustc_hash::FxHasher;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};

#[derive(Default)]
pub(super) struct World {
    pub memory: Memory,
    pub trace: Vec<Event>,
    /// The object of each table, by its contents.
    tables: Vec<(Vec<Byte>, Object)>,
}

fn space_kind(pool: &Pool, data: &GlobalData) -> SpaceKind {
    pool.address_space(data.address_type).map_or(SpaceKind::Generic, |space| pool.target().space_kind(space))
}

fn address_of(pool: &Pool, global: Global) -> Result<Pointer, Stop> {
    match pool.global(global) {
        GlobalData { kind: GlobalKind::Alias, .. } => Err(Stop::Unsupported("aliases")),
        GlobalData { is_removed: true, .. } => Err(Stop::Undefined("a removed global is used")),
        GlobalData { binding: Some((0, 0)), .. } => Ok(Pointer::to(BUFFER)),
        _ => Ok(Pointer::to(object_of(global))),
    }
}

fn seeded(by: impl Hash) -> fastrand::Rng {
    let mut hasher = FxHasher::default();
    by.hash(&mut hasher);
    fastrand::Rng::with_seed(hasher.finish())
}

impl World {
    pub fn set_up(&mut self, pool: &Pool, call: &Call) -> Result<(), Stop> {
        let buffer = call.buffer.iter().flat_map(|word| word.to_le_bytes()).map(Byte::new);
        self.memory.allocate(buffer.collect(), State::Writable);
        for data in pool.globals().values() {
            let is_constant = data.facts.attributes.contains(Attributes::NOT_WRITTEN);
            self.memory.allocate(Vec::new(), if is_constant { State::ReadOnly } else { State::Writable });
        }
        for (global, data) in pool.globals().iter() {
            if data.kind == GlobalKind::Variable && !data.is_removed {
                let bytes = self.initial_bytes(pool, data)?;
                self.memory.fill(object_of(global), bytes);
            }
        }
        Ok(())
    }

    fn initial_bytes(&mut self, pool: &Pool, data: &GlobalData) -> Result<Vec<Byte>, Stop> {
        let mut bytes = undefined_bytes(pool.layout(data.ty).map_or(self.memory.size(BUFFER), |layout| layout.stride))?;
        if let Some(initializer) = data.initializer {
            let value = encode(pool, data.ty, &self.constant(pool, initializer)?)?;
            bytes[..value.len()].copy_from_slice(&value);
        } else if matches!(space_kind(pool, data), SpaceKind::Generic | SpaceKind::Input | SpaceKind::Buffer) {
            let mut rng = seeded((pool.symbol(data.name), data.binding));
            bytes.fill_with(|| Byte::new(rng.u8(..)));
        }
        Ok(bytes)
    }

    /// What the variables that others can read hold.
    pub fn visible_globals(&self, pool: &Pool) -> BTreeMap<String, Vec<Byte>> {
        let mut visible = BTreeMap::new();
        for (global, data) in pool.globals().iter() {
            let is_visible = match space_kind(pool, data) {
                SpaceKind::Generic => !data.linkage.is_discardable(),
                kind => matches!(kind, SpaceKind::Output | SpaceKind::Buffer) && data.binding != Some((0, 0)),
            };
            if let Some(allocation) = self.memory.objects.get(object_of(global))
                && is_visible
                && data.kind == GlobalKind::Variable
                && !data.is_removed
            {
                let name = pool.global_name(global);
                let name = if name.is_empty() { format!("{global:?}") } else { name.into_owned() };
                visible.insert(name, allocation.bytes.clone());
            }
        }
        visible
    }

    pub fn constant(&mut self, pool: &Pool, constant: Const) -> Result<Val, Stop> {
        const_value(pool, constant, &mut |kind, contents| match *kind {
            ConstKind::Global(global) => address_of(pool, global),
            _ => Ok(self.table(encode(pool, pool.const_type(kind.children()[0]), &contents[0])?)),
        })
    }

    fn table(&mut self, bytes: Vec<Byte>) -> Pointer {
        if let Some(&(_, object)) = self.tables.iter().find(|(known, _)| *known == bytes) {
            return Pointer::to(object);
        }
        let object = self.memory.allocate(bytes.clone(), State::ReadOnly);
        self.tables.push((bytes, object));
        Pointer::to(object)
    }

    pub fn call(
        &mut self,
        caller: &Function,
        call: Inst,
        callee: Global,
        arguments: &[Val],
        step: u64,
    ) -> Result<Val, Stop> {
        let (pool, effects) = (&caller.pool, caller.effects(call));
        let words = |effect: Effects, unless: Attributes| {
            let with_facts = arguments.iter().zip(&caller.payload_data(call).arguments);
            let allowed =
                with_facts.filter(move |(_, facts)| effects.contains(effect) && !facts.attributes.contains(unless));
            allowed.filter_map(|(argument, _)| argument.pointer().ok())
        };
        let reads = words(Effects::READS_ARGUMENTS, Attributes::NOT_READ).filter_map(|at| self.memory.read(at, 4).ok());
        let read: Vec<Byte> = reads.flat_map(|(bytes, _)| bytes).copied().collect();

        let callee = pool.global_name(callee).into_owned();
        let ints: Vec<_> = arguments.iter().flat_map(Val::scalars).map(Scalar::as_int).collect();
        let known: Vec<_> = read.iter().map(|byte| byte.known()).collect();
        let time = effects.contains(Effects::READS_HIDDEN).then_some(self.trace.len());
        // What depends on an undefined input would change when a pass makes that input defined.
        let is_defined = arguments.iter().all(Val::is_defined) && read.iter().all(|byte| byte.is_defined());
        let mut rng = seeded((&callee, ints, known, time));

        for at in words(Effects::WRITES_ARGUMENTS, Attributes::NOT_WRITTEN) {
            let word = rng.u32(..).to_le_bytes().map(|byte| if is_defined { Byte::new(byte) } else { Byte::UNDEF });
            // A word that cannot be written is one that this callee leaves alone.
            self.memory.write(at, &word, step).unwrap_or(());
        }
        if effects.is_observable() {
            self.trace.push(Event::Call { callee, arguments: arguments.to_vec(), read });
        }
        filled(pool, caller.ty(call), |leaf| match pool.address_space(leaf.ty) {
            _ if !is_defined => Scalar::Undef,
            Some(_) => Scalar::Pointer(Pointer::to(BUFFER)),
            None => Bits::known(Int::new(leaf.bits, rng.u64(..))).into_type(pool, leaf.ty),
        })
    }
}
