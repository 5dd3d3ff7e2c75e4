use kernmill_engine::{ArrayLength, Module, Tuning, TypeKind, ids};
use kernmill_scenes::interpreter::{self, Call, Val};
use kernmill_systems::transform::specialize::{self, Others, SpecError, SpecProblem, SpecValue};
use kernmill_testkit::{optimize, parse, read, write};

/// `f` returns `flag ? count * 2 : step`, and has an array of `count * 2` elements.
const SHADER: &str = r#"
OpCapability Shader
OpCapability Linkage
OpCapability Float16
OpCapability Int64
OpMemoryModel Logical GLSL450
OpName %f "f"
OpDecorate %f LinkageAttributes "f" Export
OpDecorate %count SpecId 1
OpDecorate %step SpecId 2
OpDecorate %flag SpecId 3
OpDecorate %scale SpecId 4
OpDecorate %big SpecId 5
%bool = OpTypeBool
%int = OpTypeInt 32 1
%ulong = OpTypeInt 64 0
%half = OpTypeFloat 16
%ivec2 = OpTypeVector %int 2
%two = OpConstant %int 2
%count = OpSpecConstant %int 4
%step = OpSpecConstant %int -1
%flag = OpSpecConstantTrue %bool
%scale = OpSpecConstant %half 1.5
%big = OpSpecConstant %ulong 7
%length = OpSpecConstantOp %int IMul %count %two
%both = OpSpecConstantComposite %ivec2 %length %step
%swapped = OpSpecConstantOp %ivec2 VectorShuffle %both %both 1 0
%first = OpSpecConstantOp %int CompositeExtract %swapped 0
%chosen = OpSpecConstantOp %int Select %flag %length %first
%array = OpTypeArray %int %length
%pointer = OpTypePointer Private %array
%cells = OpVariable %pointer Private
%type = OpTypeFunction %int
%f = OpFunction %int None %type
%entry = OpLabel
OpReturnValue %chosen
OpFunctionEnd
"#;

fn texts(values: &[(u32, &str)]) -> Vec<(u32, SpecValue)> {
    values.iter().map(|&(id, text)| (id, SpecValue::Text(text.into()))).collect()
}

/// The module as it is read back afterwards.
fn specialized(values: &[(u32, &str)], others: Others) -> Result<Module, SpecError> {
    let mut module = parse(SHADER);
    specialize::apply(&mut module, &texts(values), others, Tuning::default())?;
    optimize(&mut module, "instsimplify");
    Ok(read(write(&module)))
}

fn listing(module: &Module) -> Vec<String> {
    specialize::constants(module).iter().map(ToString::to_string).collect()
}

fn result(module: &Module) -> Val {
    interpreter::run(module, &Call::new("f", Vec::new())).result.expect("a result")
}

fn has_array_of(module: &Module, count: u64) -> bool {
    let pool = module.pool();
    ids(pool.type_bound())
        .any(|ty| matches!(*pool.type_kind(ty), TypeKind::Array { length, .. } if length == ArrayLength::Fixed(count)))
}

#[test]
fn constants_are_listed_with_their_defaults() {
    let expected = ["1: int32 = 4", "2: int32 = -1", "3: bool = true", "4: float16 = 1.5", "5: uint64 = 7"];
    assert_eq!(listing(&parse(SHADER)), expected);
}

#[test]
fn values_reach_expressions_and_array_lengths() {
    let module = specialized(&[(1, "0x10")], Others::TakeDefaults).unwrap();
    assert_eq!(result(&module), Val::int(32, 32));
    assert!(has_array_of(&module, 32) && listing(&module).is_empty());
    assert_eq!(result(&specialized(&[(2, "-9"), (3, "false")], Others::TakeDefaults).unwrap()), Val::int(32, -9));
}

#[test]
fn the_others_can_be_set_later() {
    let mut module = specialized(&[(1, "3"), (4, "-0.25")], Others::StaySpecializable).unwrap();
    assert_eq!(listing(&module), ["2: int32 = -1", "3: bool = true", "5: uint64 = 7"]);
    assert!(has_array_of(&module, 6));
    for values in [[(2, SpecValue::Bits(0xffff_fffb))], [(3, SpecValue::Bits(0))]] {
        specialize::apply(&mut module, &values, Others::StaySpecializable, Tuning::default()).unwrap();
    }
    assert_eq!(result(&read(write(&module))), Val::int(32, -5));
}

#[test]
fn new_defaults_stay_specializable_and_count_when_frozen() {
    let mut module = parse(SHADER);
    let values = texts(&[(1, "5"), (4, "0.1"), (5, "18446744073709551615")]);
    specialize::set_defaults(&mut module, &values, Tuning::default()).unwrap();
    let expected = [
        "1: int32 = 5",
        "2: int32 = -1",
        "3: bool = true",
        "4: float16 = 0.099975586",
        "5: uint64 = 18446744073709551615",
    ];
    assert_eq!(listing(&read(write(&module))), expected);
    optimize(&mut module, "freeze-spec-const");
    assert_eq!(result(&read(write(&module))), Val::int(32, 10));
}

#[test]
fn errors_list_the_constants() {
    let error = specialized(&[(9, "1")], Others::TakeDefaults).unwrap_err();
    assert_eq!(error.problem, SpecProblem::UnknownId(9));
    assert!(error.to_string().contains("\n  4: float16 = 1.5"), "{error}");
    for bad in
        [(1, "1.5"), (1, "2147483648"), (1, "0x100000000"), (3, "2"), (4, "70000"), (4, "nan"), (5, "-1"), (5, "")]
    {
        let problem = specialized(&[bad], Others::TakeDefaults).unwrap_err().problem;
        assert!(matches!(problem, SpecProblem::BadValue { id, .. } if id == bad.0), "{bad:?}: {problem}");
    }
}

#[test]
fn an_array_needs_an_element() {
    for (count, length) in [("0", "0"), ("-2", "-4")] {
        let mut module = parse(SHADER);
        let error = specialize::apply(&mut module, &texts(&[(1, count)]), Others::TakeDefaults, Tuning::default());
        assert_eq!(error.unwrap_err().problem, SpecProblem::BadLength(length.into()));
        assert_eq!(write(&module), write(&parse(SHADER)));
    }
}
