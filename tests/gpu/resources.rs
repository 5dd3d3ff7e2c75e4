//! Resources of random programs whose usage is known, and of images.

use kernmill::ir::{Opcode, ResourceKind};
use kernmill_testkit::{parse, write};

/// Each buffer is read, written, both or neither, through up to two calls and a select.
#[test]
fn usage_through_calls_is_what_the_program_was_made_to_do() {
    for seed in 0..200 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (mut body, mut expected) = (String::new(), [[false; 2]; 4]);
        for step in 0..rng.usize(..6) {
            let (buffers, writes) = ([rng.usize(..4), rng.usize(..4)], rng.bool());
            let count = rng.usize(1..=2);
            buffers[..count].iter().for_each(|&buffer| expected[buffer][usize::from(writes)] = true);
            body += &match count {
                1 => format!("%p{step} = getelementptr i32, ptr %b{}, i32 %n\n", buffers[0]),
                _ => format!("%p{step} = select i1 %c, ptr %b{}, ptr %b{}\n", buffers[0], buffers[1]),
            };
            body += &match (writes, count == 1 && rng.bool()) {
                (true, false) => format!("store i32 1, ptr %p{step}\n"),
                (false, false) => format!("%x{step} = load i32, ptr %p{step}\n"),
                (true, true) => format!("call void @copy(ptr %p{step}, ptr %local, ptr %b0)\n"),
                (false, true) => format!("call void @copy(ptr %local, ptr %p{step}, ptr %b0)\n"),
            };
        }
        let text = format!(
            "define ptx_kernel void @main(ptr %b0, ptr %b1, ptr %b2, ptr %b3, i32 %n, i1 %c) {{\n%local = alloca i32\n{body}ret void\n}}
            define internal void @copy(ptr %to, ptr %from, ptr %unused) {{
              %word = load i32, ptr %from
              call void @put(i32 %word, ptr %to)
              ret void
            }}
            define internal void @put(i32 %word, ptr %to) {{\nstore i32 %word, ptr %to\nret void\n}}"
        );
        let mut found = [[false; 2]; 4];
        for resource in &kernmill::Module::parse(text.as_str()).unwrap().entry_points().unwrap()[0].resources {
            let ResourceKind::Argument(index) = resource.kind else { panic!("{resource:?}") };
            found[index] = [resource.is_read, resource.is_written];
        }
        assert_eq!(found, expected, "{text}");
    }
}

#[test]
fn each_entry_point_has_its_own_images_inputs_and_outputs() {
    let module = kernmill::Module::parse(write(&parse(include_str!("../files/report/images.spvasm")))).unwrap();
    let entries = module.entry_points().unwrap();
    let rows = |index: usize| -> Vec<_> {
        entries[index].resources.iter().map(|it| (it.kind, &*it.name, it.is_read, it.is_written)).collect()
    };
    let binding = |binding| ResourceKind::Binding { set: 0, binding };
    assert_eq!((&*entries[0].stage, &*entries[1].name), ("Fragment", "clear"));
    let fragment = [
        (binding(0), "textures", true, false),
        (ResourceKind::Input, "place", true, false),
        (ResourceKind::Input, "material", true, false),
        (ResourceKind::Output, "colour", false, true),
    ];
    assert_eq!(rows(0), fragment);
    assert_eq!(rows(1), [(binding(1), "target", false, true), (binding(2), "measured", false, false)]);

    let clear = module.functions().nth(entries[1].function).unwrap().unwrap();
    let load = clear.instructions(clear.entry()).next().unwrap();
    assert_eq!(
        (clear.binding(clear.operand(load, 0)), clear.storage_class(clear.operand(load, 0))),
        (Some((0, 2)), Some(0))
    );
    assert_eq!(Vec::from_iter(clear.users(load).map(|user| clear.opcode(user))), [Opcode::Native("ImageQuerySize")]);
}
