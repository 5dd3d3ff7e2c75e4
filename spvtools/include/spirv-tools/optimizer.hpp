// spvtools::Optimizer, as libkernmill_spvtools implements it. Put this folder's parent on the include path before
// SPIRV-Tools' own headers. See docs/toolchains.md.

// The guard is the original's, so that a source file gets only one of the two.
#ifndef INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_
#define INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_

#include "../kernmill_spvtools.h"

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#ifndef KERNMILL_SPVTOOLS_ALONE
#include <spirv-tools/libspirv.hpp>
#else
namespace spvtools {

using MessageConsumer = std::function<void(spv_message_level_t level, const char *source,
                                           const spv_position_t &position, const char *message)>;

// Only a host with SPIRV-Tools can make one.
class ValidatorOptions {
  public:
    ValidatorOptions() = delete;
    operator spv_validator_options() const { return options_; }

  private:
    spv_validator_options options_;
};

// Owns a spv_optimizer_options.
class OptimizerOptions {
  public:
    OptimizerOptions() : options_(spvOptimizerOptionsCreate()) {}
    OptimizerOptions(const OptimizerOptions &) = delete;
    OptimizerOptions &operator=(const OptimizerOptions &) = delete;
    ~OptimizerOptions() { spvOptimizerOptionsDestroy(options_); }
    operator spv_optimizer_options() const { return options_; }

    void set_run_validator(bool validates) { spvOptimizerOptionsSetRunValidator(options_, validates); }
    void set_max_id_bound(uint32_t bound) { spvOptimizerOptionsSetMaxIdBound(options_, bound); }
    void set_preserve_bindings(bool preserves) { spvOptimizerOptionsSetPreserveBindings(options_, preserves); }
    void set_preserve_spec_constants(bool preserves) {
        spvOptimizerOptionsSetPreserveSpecConstants(options_, preserves);
    }

  private:
    spv_optimizer_options options_;
};

} // namespace spvtools
#endif

namespace spvtools {

namespace opt {
class Pass;

struct DescriptorSetAndBinding {
    uint32_t descriptor_set;
    uint32_t binding;
};
} // namespace opt

// A list of passes. Its const members may be called from several threads at once.
class Optimizer {
  public:
    // What a factory below returns, and RegisterPass uses up.
    struct PassToken {
        struct Impl;
        PassToken(std::unique_ptr<Impl> impl);
        // Such a pass needs SPIRV-Tools' own IR, so it stays the caller's and makes Run fail.
        PassToken(std::unique_ptr<opt::Pass> &&pass);
        PassToken(PassToken &&other);
        PassToken &operator=(PassToken &&other);
        ~PassToken();

        std::unique_ptr<Impl> impl_;
    };

    explicit Optimizer(spv_target_env env);
    Optimizer(const Optimizer &) = delete;
    Optimizer &operator=(const Optimizer &) = delete;
    ~Optimizer();

    void SetTargetEnv(spv_target_env env);
    // It is called on the thread that called the optimizer. Without one, messages are dropped.
    void SetMessageConsumer(MessageConsumer consumer);
    const MessageConsumer &consumer() const;

    // Wherever it is given, `preserve_interface` holds for all of this optimizer's passes.
    Optimizer &RegisterPerformancePasses(); // -O
    Optimizer &RegisterPerformancePasses(bool preserve_interface);
    Optimizer &RegisterSizePasses(); // -Os
    Optimizer &RegisterSizePasses(bool preserve_interface);
    Optimizer &RegisterLegalizationPasses(); // --legalize-hlsl
    Optimizer &RegisterLegalizationPasses(bool preserve_interface);
    Optimizer &RegisterPass(PassToken &&pass);

    // These take the flags of docs/spirv-opt.md. At the first that is refused they say why, and return false.
    bool RegisterPassFromFlag(const std::string &flag);
    bool RegisterPassFromFlag(const std::string &flag, bool preserve_interface);
    bool RegisterPassesFromFlags(const std::vector<std::string> &flags);
    bool RegisterPassesFromFlags(const std::vector<std::string> &flags, bool preserve_interface);
    // Whether it is -O or -Os, or starts with two dashes.
    bool FlagHasValidForm(const std::string &flag) const;

    // kernmill's names for the passes that will run. They last as long as the optimizer.
    std::vector<const char *> GetPassNames() const;

    // Prints the module before each flag or token and at the end, with the host's disassembler. Null turns it off.
    Optimizer &SetPrintAll(std::ostream *out);
    // Prints each pass's time, and the instructions that it leaves. Null turns it off.
    Optimizer &SetTimeReport(std::ostream *out);
    // Runs kernmill's verifier after each pass, and the host's validator on the result.
    Optimizer &SetValidateAfterAll(bool validates);

    // `words` may lie in `*output`. On failure the consumer is told why, and `*output` is unchanged.
    bool Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output) const;
    bool Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output, spv_optimizer_options options) const;
    bool Run(const uint32_t *words, size_t count, std::vector<uint32_t> *output,
             const ValidatorOptions &validator_options, bool skip_validation) const;

  private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

// Any of kernmill's own passes, as in "indvars,loop-deletion". SPIRV-Tools has no such factory.
Optimizer::PassToken CreateKernmillPasses(const std::string &passes);

// Each of the other factories stands for a flag, and docs/spirv-opt.md says what that runs.

// Calls and control flow
Optimizer::PassToken CreateBlockMergePass();
Optimizer::PassToken CreateCFGCleanupPass();
Optimizer::PassToken CreateDeadBranchElimPass();
Optimizer::PassToken CreateIfConversionPass();
Optimizer::PassToken CreateInlineExhaustivePass();
Optimizer::PassToken CreateInlineOpaquePass();
Optimizer::PassToken CreateLoopInvariantCodeMotionPass();
// Only full unrolling is supported.
Optimizer::PassToken CreateLoopUnrollPass(bool fully_unroll, int factor = 0);
Optimizer::PassToken CreateMergeReturnPass();
Optimizer::PassToken CreateRemoveDontInlinePass();
Optimizer::PassToken CreateWrapOpKillPass();

// Variables. kernmill's budgets take the place of the two limits.
Optimizer::PassToken CreateCombineAccessChainsPass();
Optimizer::PassToken CreateCopyPropagateArraysPass();
Optimizer::PassToken CreateLocalAccessChainConvertPass();
Optimizer::PassToken CreateLocalMultiStoreElimPass();
Optimizer::PassToken CreateLocalSingleBlockLoadStoreElimPass();
Optimizer::PassToken CreateLocalSingleStoreElimPass();
Optimizer::PassToken CreatePrivateToLocalPass();
Optimizer::PassToken CreateReduceLoadSizePass(double threshold = 0.9);
Optimizer::PassToken CreateScalarReplacementPass(uint32_t size_limit = 0);
Optimizer::PassToken CreateSSARewritePass();

// Values
Optimizer::PassToken CreateCCPPass();
Optimizer::PassToken CreateCodeSinkingPass();
Optimizer::PassToken CreateConvertRelaxedToHalfPass();
Optimizer::PassToken CreateInsertExtractElimPass();
Optimizer::PassToken CreateLocalRedundancyEliminationPass();
Optimizer::PassToken CreateRedundancyEliminationPass();
Optimizer::PassToken CreateRelaxFloatOpsPass();
Optimizer::PassToken CreateSimplificationPass();

// Dead code
Optimizer::PassToken CreateAggressiveDCEPass();
Optimizer::PassToken CreateAggressiveDCEPass(bool preserve_interface);
Optimizer::PassToken CreateAggressiveDCEPass(bool preserve_interface, bool remove_outputs);
Optimizer::PassToken CreateDeadInsertElimPass();
Optimizer::PassToken CreateDeadVariableEliminationPass();
Optimizer::PassToken CreateEliminateDeadConstantPass();
Optimizer::PassToken CreateEliminateDeadFunctionsPass();
Optimizer::PassToken CreateVectorDCEPass();

// Specialization constants. New defaults are set before any pass runs, by id, as text or as words with the low one first.
Optimizer::PassToken CreateFoldSpecConstantOpAndCompositePass();
Optimizer::PassToken CreateFreezeSpecConstantValuePass();
Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(const std::unordered_map<uint32_t, std::string> &values);
Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(
    const std::unordered_map<uint32_t, std::vector<uint32_t>> &values);

// Legalization
Optimizer::PassToken CreateFixFuncCallArgumentsPass();
Optimizer::PassToken CreateFixStorageClassPass();
Optimizer::PassToken CreateInterpolateFixupPass();
Optimizer::PassToken CreateInvocationInterlockPlacementPass();
Optimizer::PassToken CreateLegalizeMultidimArrayPass();
Optimizer::PassToken CreateOpExtInstWithForwardReferenceFixupPass();
Optimizer::PassToken CreateReplaceInvalidOpcodePass();
Optimizer::PassToken CreateSpreadVolatileSemanticsPass();
Optimizer::PassToken CreateTrimCapabilitiesPass();
Optimizer::PassToken CreateUpgradeMemoryModelPass();

// Resources
Optimizer::PassToken CreateConvertToSampledImagePass(const std::vector<opt::DescriptorSetAndBinding> &bindings);
Optimizer::PassToken CreateDescriptorArrayScalarReplacementPass();
Optimizer::PassToken CreateDescriptorCompositeScalarReplacementPass();
Optimizer::PassToken CreateDescriptorScalarReplacementPass();
Optimizer::PassToken CreateGraphicsRobustAccessPass();
Optimizer::PassToken CreateReplaceDescArrayAccessUsingVarIndexPass();
Optimizer::PassToken CreateSplitCombinedImageSamplerPass();
Optimizer::PassToken CreateSwitchDescriptorSetPass(uint32_t from, uint32_t to);

// Linking stages. Run adds to the sets of the first factory, and reads those of the second, so they must outlive it.
Optimizer::PassToken CreateAnalyzeLiveInputPass(std::unordered_set<uint32_t> *locations,
                                                std::unordered_set<uint32_t> *built_ins);
Optimizer::PassToken CreateEliminateDeadOutputStoresPass(std::unordered_set<uint32_t> *locations,
                                                         std::unordered_set<uint32_t> *built_ins);
Optimizer::PassToken CreateEliminateDeadInputComponentsPass();
Optimizer::PassToken CreateEliminateDeadInputComponentsSafePass();
Optimizer::PassToken CreateEliminateDeadOutputComponentsPass();
Optimizer::PassToken CreateRemoveUnusedInterfaceVariablesPass();

// The form of the module
Optimizer::PassToken CreateCanonicalizeIdsPass();
Optimizer::PassToken CreateCompactIdsPass();
Optimizer::PassToken CreateFlattenDecorationPass();
Optimizer::PassToken CreateRemoveDuplicatesPass();
Optimizer::PassToken CreateStripDebugInfoPass();
Optimizer::PassToken CreateStripNonSemanticInfoPass();
Optimizer::PassToken CreateStripReflectInfoPass();
Optimizer::PassToken CreateUnifyConstantPass();

// These do nothing, as in SPIRV-Tools.
Optimizer::PassToken CreateNullPass();
Optimizer::PassToken CreatePropagateLineInfoPass();
Optimizer::PassToken CreateRedundantLineInfoElimPass();

// kernmill lacks these. A host that names one still links, and Run fails with the factory's name.
Optimizer::PassToken CreateAmdExtToKhrPass();
Optimizer::PassToken CreateConvertToUntypedPass();
Optimizer::PassToken CreateEliminateDeadMembersPass();
Optimizer::PassToken CreateInterfaceVariableScalarReplacementPass();
Optimizer::PassToken CreateLoopFissionPass(size_t registers);
Optimizer::PassToken CreateLoopFusionPass(size_t registers);
Optimizer::PassToken CreateLoopPeelingPass();
Optimizer::PassToken CreateLoopUnswitchPass();
Optimizer::PassToken CreateModifyMaximalReconvergencePass(bool add);
Optimizer::PassToken CreateResolveBindingConflictsPass();
Optimizer::PassToken CreateStrengthReductionPass();
Optimizer::PassToken CreateStructPackingPass(const char *name, const char *rule);
Optimizer::PassToken CreateWorkaround1209Pass();

} // namespace spvtools

#endif
