//! `target datalayout` and `target triple`.

use crate::llvm::lexer::{Error, Lexer, Parsed, quoted};
use crate::llvm::syntax::{Item, ItemKind};
use kernmill_engine::{AddressSpace, DataLayout, PointerLayout, SpaceKind, Target, Vendor};

/// The address spaces that a layout names besides that of local variables.
#[derive(Clone, Copy, Debug, Default)]
pub struct NamedSpaces {
    pub program: AddressSpace,
    pub globals: AddressSpace,
}

pub fn read_target(text: &[u8], items: &[Item]) -> Parsed<(Target, NamedSpaces)> {
    let (mut triple, mut layout) = ("", ("", 0));
    for item in items.iter().filter(|item| item.kind == ItemKind::Target) {
        let mut lexer = Lexer::within(text, item.span);
        lexer.expect("target")?;
        let is_triple = lexer.eat("triple");
        if !is_triple {
            lexer.expect("datalayout")?;
        }
        lexer.expect_byte(b'=')?;
        let at = lexer.at;
        let value = str::from_utf8(lexer.string()?).map_err(|_| Error::new(at, "this string is not UTF-8"))?;
        lexer.expect_end()?;
        if is_triple { triple = value } else { layout = (value, at) }
    }
    let architecture = architecture_of(triple);
    let has_lanes = matches!(architecture, "amdgcn" | "r600" | "nvptx" | "nvptx64" | "dxil" | "air" | "air64")
        || architecture.starts_with("spir");
    let vendor = match architecture {
        "amdgcn" | "r600" => Vendor::Amd,
        "nvptx" | "nvptx64" => Vendor::Nvidia,
        _ => Vendor::Other,
    };
    let mut target = Target { spaces: space_kinds(architecture), vendor, has_lanes, ..Target::default() };
    let mut spaces = NamedSpaces::default();
    let rules = if layout.0.is_empty() { implied_layout(triple) } else { layout.0 };
    for rule in rules.split('-').filter(|rule| !rule.is_empty()) {
        let invalid = || Error::new(layout.1, format!("{} is not valid in a data layout", quoted(rule.as_bytes())));
        apply(rule, &mut target.layout, &mut spaces).ok_or_else(invalid)?;
    }
    Ok((target, spaces))
}

/// The first part of a triple, without the version that a GPU's may have.
fn architecture_of(triple: &str) -> &str {
    let first = triple.split('-').next().unwrap_or_default();
    if first.starts_with("amdgpu") {
        return "amdgcn";
    }
    let versioned = ["spirv32", "spirv64", "spirv", "dxil", "air64", "air"];
    versioned.into_iter().find(|name| first.starts_with(name)).unwrap_or(first)
}

/// A constant space may be a view of buffers, but writing what a kernel reads through it is undefined behaviour.
fn space_kinds(architecture: &str) -> Vec<(AddressSpace, SpaceKind)> {
    use SpaceKind::*;
    let kinds: &[(u32, SpaceKind)] = match architecture {
        "amdgcn" | "nvptx" | "nvptx64" => &[(1, Buffer), (3, Workgroup), (4, Input), (5, Local)],
        "spir" | "spir64" | "spirv32" | "spirv64" => &[(1, Buffer), (2, Input), (3, Workgroup)],
        _ => &[],
    };
    kinds.iter().map(|&(space, kind)| (AddressSpace(space), kind)).collect()
}

/// What LLVM's tools assume of sizes and alignments when a file has a triple and no layout.
fn implied_layout(triple: &str) -> &'static str {
    let is_for = |system: &str| triple.contains(system);
    match architecture_of(triple) {
        "x86_64" | "x86_64h" | "amd64" if is_for("x32") => "p:32:32-i64:64-i128:128-f80:128",
        "x86_64" | "x86_64h" | "amd64" => "p270:32:32-p271:32:32-i64:64-i128:128-f80:128",
        "i386" | "i486" | "i586" | "i686" if is_for("windows") || is_for("win32") => "p:32:32-i64:64-i128:128-f80:128",
        "i386" | "i486" | "i586" | "i686" if is_for("apple") => "p:32:32-i128:128-f64:32-f80:128",
        "i386" | "i486" | "i586" | "i686" => "p:32:32-i128:128-f64:32-f80:32",
        "aarch64" | "arm64" | "arm64e" | "riscv64" | "loongarch64" | "wasm64" => "i64:64-i128:128",
        "powerpc64le" | "ppc64le" | "mips64el" | "bpf" | "bpfel" => "i64:64-i128:128",
        "aarch64_be" | "powerpc64" | "ppc64" | "mips64" | "sparcv9" | "sparc64" | "bpfeb" => "E-i64:64-i128:128",
        "s390x" | "systemz" => "E-i64:64-f128:64-v128:64",
        "powerpc" | "ppc" | "mips" | "sparc" => "E-p:32:32-i64:64",
        "riscv32" | "mipsel" | "hexagon" => "p:32:32-i64:64",
        "wasm32" | "arm64_32" => "p:32:32-i64:64-i128:128",
        "nvptx" => "p:32:32-p6:32:32-p7:32:32-i64:64-i128:128-i256:256",
        "nvptx64" => "p6:32:32-i64:64-i128:128-i256:256",
        "amdgcn" => "p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-i64:64-A5-G1-ni:7:8:9",
        "spir" | "spirv32" => "p:32:32-i64:64-G1",
        "spir64" | "spirv64" | "spirv" => "i64:64-G1",
        "avr" => "P1-p:16:8-i16:8-i32:8-i64:8-f32:8-f64:8",
        "msp430" => "p:16:16-i32:16-i64:16-f32:16-f64:16",
        arm if arm.starts_with("arm") || arm.starts_with("thumb") => {
            let is_old_apple = is_for("apple") && !is_for("watchos");
            if is_old_apple { "p:32:32-f64:32-v64:32-v128:32" } else { "p:32:32-i64:64-v128:64" }
        }
        _ => "",
    }
}

/// Rules that say nothing of sizes, such as the mangling, are passed over.
fn apply(rule: &str, layout: &mut DataLayout, spaces: &mut NamedSpaces) -> Option<()> {
    let (letters, numbers) = rule.split_at(rule.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(rule.len()));
    let first = numbers.split(['(', ':']).next()?;
    let first: u32 = if first.is_empty() { 0 } else { first.parse().ok()? };
    let field = |index: usize| rule.split(':').nth(index)?.parse::<u32>().ok().filter(|&bits| bits < 1 << 24);
    let alignment = |index| field(index).map(|bits| u64::from(bits / 8)).filter(|bytes| bytes.is_power_of_two());
    let set = |list: &mut Vec<(u32, u64)>| {
        list.retain(|&(width, _)| width != first);
        list.push((first, alignment(1)?));
        list.sort_unstable();
        Some(())
    };
    match letters {
        "e" | "E" => layout.is_big_endian = letters == "E",
        "i" => set(&mut layout.int_alignments)?,
        "f" => set(&mut layout.float_alignments)?,
        "v" => set(&mut layout.vector_alignments)?,
        "a" => layout.aggregate_alignment = alignment(1).unwrap_or(1),
        "A" => layout.local_space = AddressSpace(first),
        "P" => spaces.program = AddressSpace(first),
        "G" => spaces.globals = AddressSpace(first),
        "ni" => layout.non_integral_spaces.extend((1..).map_while(field).map(AddressSpace)),
        "p" | "pu" | "pe" | "pue" | "peu" => {
            let (space, bits) = (AddressSpace(first), field(1).filter(|&bits| bits > 0)?);
            let index_bits = Some(field(4).unwrap_or(bits)).filter(|index_bits| (1..=bits).contains(index_bits))?;
            let pointer = PointerLayout { space, bits, index_bits, alignment: alignment(2)? };
            match layout.pointers.iter_mut().find(|known| known.space == space) {
                Some(known) => *known = pointer,
                None => layout.pointers.push(pointer),
            }
            layout.non_integral_spaces.extend((letters != "p").then_some(space));
        }
        _ => {}
    }
    Some(())
}
