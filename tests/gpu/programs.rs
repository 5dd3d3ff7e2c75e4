//! Random graphs of arithmetic, in which only the second argument differs between lanes.

use kernmill_engine::Module;
use kernmill_testkit::{optimize, parse};
use std::fmt::Write;

const VARIABLES: usize = 6;

/// Even seeds mostly jump forwards, so that their cycles tend to be loops. Some runs do not end.
pub fn lane_program(seed: u64) -> Module {
    let mut rng = fastrand::Rng::with_seed(seed);
    let blocks = rng.usize(2..14);
    let mut text = String::from("target triple = \"amdgcn--\"\ndefine i32 @f(i32 inreg %common, i32 %lane) {\n");
    for variable in 0..VARIABLES {
        let first = if variable == 0 { "%lane" } else { ["%common", "1", "2"][variable % 3] };
        _ = writeln!(text, "%v{variable} = alloca i32, addrspace(5)\nstore i32 {first}, ptr addrspace(5) %v{variable}");
    }
    text += "br label %b0\n";
    let mut names = 0..;
    for block in 0..blocks {
        _ = writeln!(text, "b{block}:");
        let mut compute = |rng: &mut fastrand::Rng, text: &mut String| {
            let (n, [x, y]) = (names.next().unwrap(), [(); 2].map(|()| rng.usize(..VARIABLES)));
            let op = ["add", "xor", "mul"][rng.usize(..3)];
            _ = writeln!(text, "%x{n} = load i32, ptr addrspace(5) %v{x}\n%y{n} = load i32, ptr addrspace(5) %v{y}");
            let right = if rng.bool() { format!("%y{n}") } else { rng.u32(1..9).to_string() };
            _ = writeln!(text, "%r{n} = {op} i32 %x{n}, {right}");
            n
        };
        for _ in 0..rng.usize(..4) {
            let n = compute(&mut rng, &mut text);
            _ = writeln!(text, "store i32 %r{n}, ptr addrspace(5) %v{}", rng.usize(1..VARIABLES));
        }
        let n = compute(&mut rng, &mut text);
        let mut target = || if rng.u64(..4) > seed % 2 { rng.usize(block + 1..=blocks) } else { rng.usize(..=block) };
        let [first, second, third] = [target(), target(), block + 1];
        _ = match rng.usize(..6) {
            0 => writeln!(text, "br label %b{third}"),
            1 => writeln!(
                text,
                "%c{n} = urem i32 %r{n}, 3\nswitch i32 %c{n}, label %b{third} [ i32 0, label %b{first} i32 1, label %b{second} ]"
            ),
            _ => writeln!(
                text,
                "%m{n} = urem i32 %r{n}, 3\n%c{n} = icmp eq i32 %m{n}, 0\nbr i1 %c{n}, label %b{first}, label %b{third}"
            ),
        };
    }
    _ = writeln!(text, "b{blocks}:\n%s0 = add i32 0, 0");
    for k in 1..VARIABLES {
        _ = writeln!(text, "%l{k} = load i32, ptr addrspace(5) %v{k}\n%s{k} = add i32 %l{k}, %s{}", k - 1);
    }
    let mut module = parse(&format!("{text}ret i32 %s{}\n}}\n", VARIABLES - 1));
    optimize(&mut module, "mem2reg");
    module
}
