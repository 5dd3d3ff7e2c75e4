//! Legalization through the public flags, and its properties on random shaders. `inline.rs` runs its file tests.

mod programs;

use kernmill::Optimizer;
use kernmill_engine::spirv::Code;
use kernmill_engine::{Block, Column, Counters, Function, Op, Tuning};
use kernmill_testkit::{TINY_BUDGETS, assemble, check_program, instructions_named, optimize, read, write};
use programs::{Kind, program};

fn file(name: &str) -> String {
    std::fs::read_to_string(format!("tests/files/legalize/{name}.spvasm")).expect("a test file")
}

fn run(binary: Vec<u8>, flags: &[&str]) -> Result<Vec<u8>, String> {
    let (mut module, mut optimizer) = (kernmill::Module::parse(binary).unwrap(), Optimizer::empty());
    for flag in flags {
        optimizer.add_flag(flag).unwrap();
    }
    optimizer.verify_each(true).run(&mut module).map_err(|error| error.to_string())?;
    Ok(module.to_bytes().unwrap())
}

fn assert_refused(source: &str, parts: &[&str]) {
    let message = run(assemble(source), &["--legalize-hlsl"]).expect_err("it is not legal");
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[test]
fn an_error_names_the_function_the_variable_and_the_line() {
    assert_refused(
        &file("two-images-stay-in-a-variable"),
        &["`main`", "`chosen`", "`first` or `second`", "lit.hlsl:8"],
    );
    // A call without a line of its own, as DXC's call of the entry point is.
    let wrapper = "%main = OpFunction %void None %action\n%outer = OpLabel\n%call = OpFunctionCall %void %inner\nOpReturn\nOpFunctionEnd";
    let wrapped = file("two-images-stay-in-a-variable").replace("%main = ", &format!("{wrapper}\n%inner = "));
    assert_refused(&wrapped, &["`main`", "`chosen`", "lit.hlsl:8"]);
    assert_refused(&file("offset-that-varies-stays"), &["`main`", "an offset"]);
    assert_refused(&file("interpolated-local").replace("OpLoad %v4float %tint", "OpUndef %v4float"), &["no input"]);
}

#[test]
fn a_type_error_shows_both_types() {
    let source =
        file("method-on-a-twin-struct").replace("OpTypeStruct %float %bool", "OpTypeStruct %float %bool %bool");
    assert_refused(&source, &["struct Laid {f32, u32}", "struct Lamp {f32, bool, bool}"]);
    let source = file("chain-in-the-wrong-class").replace("OpStore %out %red", "OpStore %out %c1");
    assert_refused(&source, &["`f32` is used as `u32`"]);
}

#[test]
fn the_check_comes_after_all_other_flags() {
    let mut optimizer = Optimizer::empty();
    optimizer.add_flag("--legalize-hlsl").unwrap().add_flag("--descriptor-scalar-replacement").unwrap();
    assert!(optimizer.pipeline().ends_with("legalize-check"));
    assert_eq!(optimizer.pipeline().matches("legalize-check").count(), 1);
}

#[test]
fn what_one_run_leaves_unrepaired_the_next_one_repairs() {
    for name in ["method-on-a-twin-struct", "image-format-through-a-local"] {
        let halfway = run(assemble(&file(name)), &["--passes=fix-storage-class"]).unwrap();
        assert!(instructions_named(&halfway, "CopyLogical").is_empty(), "{name}");
        assert!(run(halfway, &["--legalize-hlsl"]).is_ok(), "{name}");
    }
}

#[test]
fn unused_variables_leave_the_entry_point() {
    let listed = |flags: &[&str]| -> Vec<String> {
        let module = read(run(assemble(&file("unassigned-output")), flags).unwrap());
        let variables = &module.pool().interface().entry_points[0].variables;
        variables.iter().map(|&variable| module.pool().global_name(variable).into()).collect()
    };
    assert_eq!(listed(&["-O"]), ["out", "spare"]);
    assert_eq!(listed(&["--remove-unused-interface-variables"]), ["out", "spare"]);
    assert_eq!(listed(&["--legalize-hlsl"]), ["out"]);
    assert_eq!(listed(&["--legalize-hlsl", "-O", "--preserve-interface"]), ["in", "out", "spare"]);
}

#[test]
fn a_coherent_buffer_stays_ordered_behind_a_twin() {
    let loads = |decoration: &str| {
        let source = file("method-on-a-twin-struct")
            .replace("OpDecorate %Block Block", &format!("OpDecorate %Block BufferBlock\n{decoration}"))
            .replace("%whole =", "%again = OpLoad %float %member\n%twice = OpFAdd %float %watts %again\n%whole =")
            .replace("%is_on %watts", "%is_on %twice");
        instructions_named(&run(assemble(&source), &["--legalize-hlsl"]).unwrap(), "Load").len()
    };
    assert_eq!((loads(""), loads("OpDecorate %lamps Coherent")), (2, 3));
}

#[test]
fn struct_states_behave_alike_and_keep_no_struct_phi() {
    for seed in 0..24 {
        let (name, module) = (format!("struct program {seed}"), program(Kind::Structs, seed, 12));
        check_program(
            &name,
            module.clone(),
            "inline,sroa,instcombine",
            if seed % 3 == 0 { TINY_BUDGETS } else { Tuning::default() },
        );
        let module = check_program(&name, module, "inline,globalopt,sroa,legalize-check", Tuning::default());
        let kernel = module.function_named("kernel").unwrap();
        let is_state = |ty| kernel.pool.part_count(ty) > Some(2);
        assert!(kernel.insts_where(|op| op == Op::Phi).all(|phi| !is_state(kernel.ty(phi))), "{name}");
        assert!(
            kernel.insts_where(|op| op == Op::Alloca).all(|local| !is_state(kernel.allocated_type(local))),
            "{name}"
        );
    }
}

#[test]
fn pointers_are_traced_and_behave_alike() {
    let mut traced = 0;
    for seed in 0..24 {
        let mut module = program(Kind::Pointers, seed, 8);
        check_program(&format!("pointer program {seed}"), module.clone(), "legalize,legalize-check", Tuning::default());
        traced += optimize(&mut module, "legalize").get("traced");
    }
    assert!(traced > 24, "{traced}");
}

#[test]
fn work_is_linear() {
    for (kind, passes) in
        [(Kind::Structs, "inline,globalopt,sroa"), (Kind::Pointers, "legalize"), (Kind::Interlocks, "place-interlocks")]
    {
        let [small, large] = [100, 400].map(|statements| optimize(&mut program(kind, 1, statements), passes));
        assert_eq!(large.get(Counters::OUT_OF_BUDGET), 0, "{passes}");
        assert!(large.get(Counters::WORK) < 6 * small.get(Counters::WORK), "{passes}: {small:?} became {large:?}");
    }
}

/// Every path must reach a block with one count of the begins and ends that it has passed.
fn assert_one_pair_on_every_path(function: &Function, seed: u64) {
    let mut counts: Column<Block, Option<u32>> = Column::filled(function.block_bound(), None);
    let mut pending = vec![(Block::ENTRY, 0)];
    while let Some((block, mut passed)) = pending.pop() {
        if let Some(known) = counts[block].replace(passed) {
            assert_eq!(known, passed, "seed {seed}");
            continue;
        }
        for inst in function.insts(block) {
            let (allowed, step): (&[u32], _) = match (function.op(inst), function.opcode(inst)) {
                (_, Some(Code::BeginInvocationInterlockEXT)) => (&[0], 1),
                (_, Some(Code::EndInvocationInterlockEXT)) => (&[1], 1),
                (Op::Store, _)
                    if matches!(function.definition(function.operand(inst, 0)), Some((_, Op::AccessChain))) =>
                {
                    (&[1], 0)
                }
                (Op::Return, _) => (&[2], 0),
                (_, Some(Code::Kill)) => (&[0, 2], 0),
                _ => continue,
            };
            assert!(allowed.contains(&passed), "seed {seed}: {inst:?} comes after {passed} in\n{function}");
            passed += step;
        }
        pending.extend(function.successors(block).iter().map(|edge| (edge.block, passed)));
    }
}

#[test]
fn every_path_has_one_interlock_pair_around_all_accesses() {
    for seed in 0..100 {
        let mut module = program(Kind::Interlocks, seed, 4);
        if !instructions_named(&write(&module), "BeginInvocationInterlockEXT").is_empty() {
            optimize(&mut module, "place-interlocks");
            assert_one_pair_on_every_path(module.function_named("kernel").unwrap(), seed);
        }
    }
}
