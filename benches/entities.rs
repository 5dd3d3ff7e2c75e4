//! Why an instruction is a dense id into columns, and not a Bevy `Entity` of its own.

mod support;

use bevy_ecs::prelude::*;
use std::time::Duration;
use support::best_of;

const INSTRUCTIONS: usize = 2_000_000;

#[derive(Component, Clone, Copy)]
struct Opcode(u16);

#[derive(Component, Clone, Copy)]
struct Operands<Id: Send + Sync + 'static>([Id; 2]);

/// The two earlier instructions that one uses, both nearby, as in real code.
fn operands_of(index: usize) -> [usize; 2] {
    [index.saturating_sub(1), index.saturating_sub(2 + index % 7)]
}

fn spawn_each() -> (World, Vec<Entity>) {
    let (mut world, mut entities) = (World::new(), Vec::with_capacity(INSTRUCTIONS));
    for index in 0..INSTRUCTIONS {
        let mut entity = world.spawn((Opcode(index as u16), Operands([Entity::PLACEHOLDER; 2])));
        entities.push(entity.id());
        entity.get_mut::<Operands<Entity>>().expect("it was spawned with operands").0 =
            operands_of(index).map(|at| entities[at]);
    }
    (world, entities)
}

#[derive(Component, Default)]
struct Columns {
    opcodes: Vec<Opcode>,
    operands: Vec<Operands<u32>>,
}

fn push_each() -> (World, Entity) {
    let mut columns = Columns::default();
    for index in 0..INSTRUCTIONS {
        columns.opcodes.push(Opcode(index as u16));
        columns.operands.push(Operands(operands_of(index).map(|at| at as u32)));
    }
    let mut world = World::new();
    let function = world.spawn(columns).id();
    (world, function)
}

fn print_row(name: &str, times: [Duration; 2]) {
    let [create, read] = times.map(|time| time.as_secs_f64() * 1e9 / INSTRUCTIONS as f64);
    println!("| {name} | {create:.1} ns | {read:.1} ns |");
}

fn main() {
    println!("| Per instruction | Create | Read both operands' opcodes |\n|---|---|---|");
    let (mut world, entities) = spawn_each();
    let (mut operands, mut opcodes) = (world.query::<&Operands<Entity>>(), world.query::<&Opcode>());
    let (operands, opcodes) = (operands.query(&world), opcodes.query(&world));
    let used = || entities.iter().filter_map(|&entity| operands.get(entity).ok()).flat_map(|operands| operands.0);
    let by_entity =
        || used().filter_map(|entity| opcodes.get(entity).ok()).map(|opcode| u64::from(opcode.0)).sum::<u64>();
    print_row("A Bevy `Entity` each", [best_of(3, spawn_each), best_of(5, by_entity)]);

    let (world, function) = push_each();
    let columns = world.get::<Columns>(function).expect("the function has columns");
    let used = || columns.operands.iter().flat_map(|operands| operands.0);
    let by_id = || used().map(|id| u64::from(columns.opcodes[id as usize].0)).sum::<u64>();
    print_row("Dense ids, columns held by the function's entity", [best_of(3, push_each), best_of(5, by_id)]);
    assert_eq!(by_entity(), by_id());
}
