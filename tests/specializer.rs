//! Variants from a specializer do what the module does with the same constants.

use kernmill_engine::{Const, ConstKind, Module, Op, Tuning, Type, Value};
use kernmill_scenes::interpreter::{self, Call};
use kernmill_scenes::{Dialect, random_program};
use kernmill_systems::transform::specialize::{self, Others, SpecValue};
use kernmill_systems::{Pipeline, Settings, Specializer};
use kernmill_testkit::{edit_pool, optimize, read, write};

const SWITCHES: u32 = 4;
const NUMBERS: u32 = 2;

/// Lets specialization constants decide some branches, switches and comparisons.
fn with_constants(mut module: Module, random: &mut fastrand::Rng) -> Module {
    let (switches, numbers) = edit_pool(&mut module, |pool| {
        let zero = pool.int(Type::I32, 0);
        let mut open =
            |ty, default, id| pool.intern_const(ty, ConstKind::Specializable { index: id, id: Some(id), default });
        let switches: Vec<Const> = (0..SWITCHES).map(|id| open(Type::BOOL, Const::TRUE, id)).collect();
        (switches, (SWITCHES..SWITCHES + NUMBERS).map(|id| open(Type::I32, zero, id)).collect::<Vec<_>>())
    });
    for function in &mut module.functions {
        for inst in function.all_insts().collect::<Vec<_>>() {
            let index = usize::from(matches!(function.op(inst), Op::ICmp(_)));
            let choices = match function.op(inst) {
                Op::Branch => &switches,
                Op::Switch | Op::ICmp(_) if function.type_of(function.operand(inst, index)) == Type::I32 => &numbers,
                _ => continue,
            };
            if random.u8(..4) == 0 {
                function.set_operand(inst, index, Value::from(choices[random.usize(..choices.len())]));
            }
        }
        function.settle();
    }
    read(write(&module))
}

fn specializer_of(mut module: Module, passes: &str) -> Specializer {
    optimize(&mut module, passes);
    let settings = Settings { tuning: Tuning::SERIAL, verifies_each: true };
    Specializer::new(module, &kernmill_testkit::pipeline(passes), settings).unwrap()
}

fn random_values(module: &Module, random: &mut fastrand::Rng) -> Vec<(u32, SpecValue)> {
    let value = |id| (id, SpecValue::Bits(random.u64(..if id < SWITCHES { 2 } else { 5 })));
    specialize::constants(module).iter().map(|constant| constant.id).map(value).collect()
}

fn frozen(module: &Module, values: &[(u32, SpecValue)]) -> Module {
    let mut module = module.clone();
    specialize::apply(&mut module, values, Others::TakeDefaults, Tuning::SERIAL).unwrap();
    module.functions.iter_mut().for_each(|function| function.settle());
    module
}

/// Returns how many variants ran to their end, and so could be compared.
fn check_seeds(seeds: std::ops::Range<u64>) -> usize {
    let mut compared = 0;
    for seed in seeds {
        let mut random = fastrand::Rng::with_seed(seed);
        let module = with_constants(random_program(seed, Dialect::Spirv), &mut random);
        let specializer = specializer_of(module.clone(), ["O", "O", "mem2reg", ""][seed as usize % 4]);
        for _ in 0..4 {
            let values = random_values(specializer.module(), &mut random);
            let variant = specializer.variant(&values).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            let variant = read(write(&variant));
            assert!(specialize::constants(&variant).is_empty());
            // A frozen branch may make a loop endless.
            let expected = interpreter::run(&frozen(&module, &values), &Call { fuel: 100_000, ..Call::kernel(0) });
            if expected.is_finished() {
                let difference = interpreter::run(&variant, &Call::kernel(0)).difference(&expected);
                assert!(difference.is_none(), "seed {seed} with {values:?}: {difference:?}");
                compared += 1;
            }
        }
    }
    compared
}

#[test]
fn random_variants_do_what_the_frozen_module_does() {
    assert!(check_seeds(0..40) >= 40);
}

#[test]
#[ignore = "takes minutes"]
fn many_more_random_variants() {
    assert!(check_seeds(40..1500) >= 1000);
}

#[test]
fn a_variant_of_the_ubershader_is_about_as_small_as_after_all_passes() {
    let module = kernmill_scenes::scene("ubershader").unwrap().build(20_000, 1, Dialect::Spirv).unwrap();
    let specializer = specializer_of(read(write(&module)), "O");
    for key in [0x5555_5555, 0x0f3c_96a5, u32::MAX] {
        let values: Vec<_> = (0..32).map(|id| (id, SpecValue::Bits(u64::from(key >> id & 1)))).collect();
        let mut best = frozen(specializer.module(), &values);
        optimize(&mut best, &Pipeline::optimize().to_string());
        assert!(specializer.variant(&values).unwrap().inst_count() * 10 <= best.inst_count() * 11, "{key:#x}");
    }
}

#[test]
fn a_loop_is_unrolled_once_its_count_is_known() {
    let source = std::fs::read_to_string("tests/files/specializer/counted-loop.spvasm").unwrap();
    let specializer = specializer_of(kernmill_testkit::parse(&source), "O");
    assert!(specializer.module().functions[0].block_count() > 1);
    let variant = specializer.variant(&[(0, SpecValue::Bits(3))]).unwrap();
    let function = &variant.functions[0];
    assert_eq!((function.block_count(), function.insts_where(|op| op == Op::Store).count()), (1, 3));
}
