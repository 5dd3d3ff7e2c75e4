// The Create...Pass factories. Each names a flag, so whether kernmill has the pass is decided in one place: by
// `Optimizer::add_flag`, when the optimizer runs.
#include "step.hpp"

using kernmill::NumberSet;
using kernmill::Step;
using std::to_string;

namespace spvtools {

using Token = Optimizer::PassToken;

static Token token(Step step) { return Token(std::make_unique<Token::Impl>(Token::Impl{std::move(step)})); }

static Token token(const char *factory, std::string flag) {
    return token(kernmill::flags_step(factory, {std::move(flag)}));
}

static Token linking_token(const char *factory, Step::Kind kind, NumberSet *locations, NumberSet *built_ins) {
    if (!locations || !built_ins) return token(kernmill::impossible_step(factory, "a set is null"));
    Step step;
    step.name = factory;
    step.kind = kind;
    step.locations = locations;
    step.built_ins = built_ins;
    return token(std::move(step));
}

#define FACTORY(name, flag) \
    Token name() { return token(#name, flag); }

FACTORY(CreateAmdExtToKhrPass, "--amd-ext-to-khr")
FACTORY(CreateBlockMergePass, "--merge-blocks")
FACTORY(CreateCCPPass, "--ccp")
FACTORY(CreateCFGCleanupPass, "--cfg-cleanup")
FACTORY(CreateCanonicalizeIdsPass, "--canonicalize-ids")
FACTORY(CreateCodeSinkingPass, "--code-sink")
FACTORY(CreateCombineAccessChainsPass, "--combine-access-chains")
FACTORY(CreateCompactIdsPass, "--compact-ids")
FACTORY(CreateConvertRelaxedToHalfPass, "--convert-relaxed-to-half")
FACTORY(CreateConvertToUntypedPass, "--convert-to-untyped")
FACTORY(CreateCopyPropagateArraysPass, "--copy-propagate-arrays")
FACTORY(CreateDeadBranchElimPass, "--eliminate-dead-branches")
FACTORY(CreateDeadInsertElimPass, "--eliminate-dead-inserts")
FACTORY(CreateDeadVariableEliminationPass, "--eliminate-dead-variables")
FACTORY(CreateDescriptorArrayScalarReplacementPass, "--descriptor-array-scalar-replacement")
FACTORY(CreateDescriptorCompositeScalarReplacementPass, "--descriptor-composite-scalar-replacement")
FACTORY(CreateDescriptorScalarReplacementPass, "--descriptor-scalar-replacement")
FACTORY(CreateEliminateDeadConstantPass, "--eliminate-dead-const")
FACTORY(CreateEliminateDeadFunctionsPass, "--eliminate-dead-functions")
FACTORY(CreateEliminateDeadInputComponentsPass, "--passes=dead-input-components<all-stages>")
FACTORY(CreateEliminateDeadInputComponentsSafePass, "--eliminate-dead-input-components")
FACTORY(CreateEliminateDeadMembersPass, "--eliminate-dead-members")
FACTORY(CreateEliminateDeadOutputComponentsPass, "--passes=dead-output-components")
FACTORY(CreateFixFuncCallArgumentsPass, "--fix-func-call-param")
FACTORY(CreateFixStorageClassPass, "--fix-storage-class")
FACTORY(CreateFlattenDecorationPass, "--flatten-decorations")
FACTORY(CreateFoldSpecConstantOpAndCompositePass, "--fold-spec-const-op-composite")
FACTORY(CreateFreezeSpecConstantValuePass, "--freeze-spec-const")
FACTORY(CreateGraphicsRobustAccessPass, "--graphics-robust-access")
FACTORY(CreateIfConversionPass, "--if-conversion")
FACTORY(CreateInlineExhaustivePass, "--inline-entry-points-exhaustive")
FACTORY(CreateInlineOpaquePass, "--inline-entry-points-opaque")
FACTORY(CreateInsertExtractElimPass, "--eliminate-insert-extract")
FACTORY(CreateInterfaceVariableScalarReplacementPass, "--interface-variable-scalar-replacement")
FACTORY(CreateInterpolateFixupPass, "--interpolate-fixup")
FACTORY(CreateInvocationInterlockPlacementPass, "--passes=place-interlocks")
FACTORY(CreateLegalizeMultidimArrayPass, "--legalize-multidim-array")
FACTORY(CreateLocalAccessChainConvertPass, "--convert-local-access-chains")
FACTORY(CreateLocalMultiStoreElimPass, "--eliminate-local-multi-store")
FACTORY(CreateLocalRedundancyEliminationPass, "--local-redundancy-elimination")
FACTORY(CreateLocalSingleBlockLoadStoreElimPass, "--eliminate-local-single-block")
FACTORY(CreateLocalSingleStoreElimPass, "--eliminate-local-single-store")
FACTORY(CreateLoopInvariantCodeMotionPass, "--loop-invariant-code-motion")
FACTORY(CreateLoopPeelingPass, "--loop-peeling")
FACTORY(CreateLoopUnswitchPass, "--loop-unswitch")
FACTORY(CreateMergeReturnPass, "--merge-return")
FACTORY(CreateOpExtInstWithForwardReferenceFixupPass, "--fix-opextinst-opcodes")
FACTORY(CreatePrivateToLocalPass, "--private-to-local")
FACTORY(CreateRedundancyEliminationPass, "--redundancy-elimination")
FACTORY(CreateRelaxFloatOpsPass, "--relax-float-ops")
FACTORY(CreateRemoveDontInlinePass, "--remove-dont-inline")
FACTORY(CreateRemoveDuplicatesPass, "--remove-duplicates")
FACTORY(CreateRemoveUnusedInterfaceVariablesPass, "--remove-unused-interface-variables")
FACTORY(CreateReplaceDescArrayAccessUsingVarIndexPass, "--replace-desc-array-access-using-var-index")
FACTORY(CreateReplaceInvalidOpcodePass, "--passes=replace-invalid-opcode")
FACTORY(CreateResolveBindingConflictsPass, "--resolve-binding-conflicts")
FACTORY(CreateSSARewritePass, "--ssa-rewrite")
FACTORY(CreateSimplificationPass, "--simplify-instructions")
FACTORY(CreateSplitCombinedImageSamplerPass, "--split-combined-image-sampler")
FACTORY(CreateSpreadVolatileSemanticsPass, "--spread-volatile-semantics")
FACTORY(CreateStrengthReductionPass, "--strength-reduction")
FACTORY(CreateStripDebugInfoPass, "--strip-debug")
FACTORY(CreateStripNonSemanticInfoPass, "--strip-nonsemantic")
FACTORY(CreateStripReflectInfoPass, "--strip-reflect")
FACTORY(CreateTrimCapabilitiesPass, "--trim-capabilities")
FACTORY(CreateUnifyConstantPass, "--unify-const")
FACTORY(CreateUpgradeMemoryModelPass, "--upgrade-memory-model")
FACTORY(CreateVectorDCEPass, "--vector-dce")
FACTORY(CreateWorkaround1209Pass, "--workaround-1209")
FACTORY(CreateWrapOpKillPass, "--wrap-opkill")

Token CreateNullPass() { return token(kernmill::flags_step(__func__, {})); }
Token CreatePropagateLineInfoPass() { return CreateNullPass(); }
Token CreateRedundantLineInfoElimPass() { return CreateNullPass(); }

Token CreateKernmillPasses(const std::string &passes) { return token(__func__, "--passes=" + passes); }
Token CreateLoopFissionPass(size_t registers) { return token(__func__, "--loop-fission=" + to_string(registers)); }
Token CreateLoopFusionPass(size_t registers) { return token(__func__, "--loop-fusion=" + to_string(registers)); }
Token CreateReduceLoadSizePass(double) { return token(__func__, "--reduce-load-size"); }
Token CreateScalarReplacementPass(uint32_t) { return token(__func__, "--scalar-replacement"); }

Token CreateAggressiveDCEPass() { return CreateAggressiveDCEPass(false, false); }
Token CreateAggressiveDCEPass(bool preserve_interface) { return CreateAggressiveDCEPass(preserve_interface, false); }

Token CreateAggressiveDCEPass(bool preserve_interface, bool remove_outputs) {
    bool may_remove = remove_outputs && !preserve_interface;
    const char *flag =
        may_remove ? "--passes=dse,adce,remove-unused-outputs,globaldce" : "--eliminate-dead-code-aggressive";
    Step step = kernmill::flags_step(__func__, {flag});
    if (preserve_interface) step.flags.push_back("--preserve-interface");
    return token(std::move(step));
}

Token CreateLoopUnrollPass(bool fully_unroll, int factor) {
    return token(__func__, fully_unroll ? "--loop-unroll" : "--loop-unroll-partial=" + to_string(factor));
}

Token CreateModifyMaximalReconvergencePass(bool add) {
    return token(__func__, std::string("--modify-maximal-reconvergence=") + (add ? "add" : "remove"));
}

Token CreateStructPackingPass(const char *name, const char *rule) {
    return token(__func__, std::string("--struct-packing=") + (name ? name : "") + ":" + (rule ? rule : ""));
}

Token CreateSwitchDescriptorSetPass(uint32_t from, uint32_t to) {
    return token(__func__, "--switch-descriptorset=" + to_string(from) + ":" + to_string(to));
}

Token CreateConvertToSampledImagePass(const std::vector<opt::DescriptorSetAndBinding> &bindings) {
    if (bindings.empty()) return CreateNullPass();
    std::string flag = "--convert-to-sampled-image=";
    for (const auto &[set, binding] : bindings) flag += to_string(set) + ":" + to_string(binding) + " ";
    flag.pop_back();
    return token(__func__, flag);
}

Token CreateSetSpecConstantDefaultValuePass(const std::unordered_map<uint32_t, std::string> &values) {
    Step step = kernmill::flags_step(__func__, {});
    for (const auto &[id, text] : values) {
        step.flags.push_back("--set-spec-const-default-value=" + to_string(id) + ":" + text);
    }
    return token(std::move(step));
}

Token CreateSetSpecConstantDefaultValuePass(const std::unordered_map<uint32_t, std::vector<uint32_t>> &values) {
    Step step = kernmill::flags_step(__func__, {});
    for (const auto &[id, words] : values) {
        if (words.empty() || words.size() > 2) {
            return token(kernmill::impossible_step(__func__, "constant " + to_string(id) + " needs one or two words"));
        }
        uint64_t high = words.size() == 2 ? words[1] : 0;
        step.spec_defaults.emplace_back(id, high << 32 | words[0]);
    }
    return token(std::move(step));
}

Token CreateAnalyzeLiveInputPass(NumberSet *locations, NumberSet *built_ins) {
    return linking_token(__func__, Step::Kind::FindLiveInputs, locations, built_ins);
}

Token CreateEliminateDeadOutputStoresPass(NumberSet *locations, NumberSet *built_ins) {
    return linking_token(__func__, Step::Kind::RemoveDeadOutputStores, locations, built_ins);
}

} // namespace spvtools
