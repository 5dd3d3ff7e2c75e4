/* Holds the library to its header. Built with -fsanitize=leak, it also shows that 10,000 runs leak nothing. */
#include "kernmill.h"

#include <assert.h>
#include <malloc.h>
#include <string.h>

static const char GOOD[] = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 0\n  ret i32 %y\n}\n";
static const char BAD[] = "define i32 @f(i32 %x) {\n  ret i32 %missing\n}\n";

static void remember(void *last, const char *message) { strncpy(last, message, 255); }

static void run_both(KernmillOptimizer *optimizer, const char *last_message) {
    KernmillBuffer output;
    assert(kernmill_run(optimizer, GOOD, strlen(GOOD), &output) == KERNMILL_STATUS_OK);
    assert(output.size > 0 && output.size < strlen(GOOD) && (uintptr_t)output.data % 4 == 0);
    kernmill_buffer_free(&output);
    kernmill_buffer_free(&output);

    char input[sizeof BAD];
    memcpy(input, BAD, sizeof BAD);
    assert(kernmill_run(optimizer, input, strlen(BAD), &output) == KERNMILL_STATUS_BAD_INPUT);
    assert(output.data == NULL && memcmp(input, BAD, sizeof BAD) == 0 && strstr(last_message, "missing"));
}

/* A vertex shader that stores twice the specialization constant with id 7, whose default is 1000. */
static const uint32_t DOUBLER[] = {
    0x07230203, 0x00010000, 0, 10, 0,
    0x00020011, 1,                /* OpCapability Shader */
    0x0003000e, 0, 1,             /* OpMemoryModel Logical GLSL450 */
    0x0005000f, 0, 1, 'm', 2,     /* OpEntryPoint Vertex %1 "m" %2 */
    0x00040047, 2, 30, 0,         /* OpDecorate %2 Location 0 */
    0x00040047, 3, 1, 7,          /* OpDecorate %3 SpecId 7 */
    0x00020013, 4,                /* %4 = OpTypeVoid */
    0x00030021, 5, 4,             /* %5 = OpTypeFunction %4 */
    0x00040015, 6, 32, 0,         /* %6 = OpTypeInt 32 0 */
    0x00040020, 7, 3, 6,          /* %7 = OpTypePointer Output %6 */
    0x0004003b, 7, 2, 3,          /* %2 = OpVariable %7 Output */
    0x00040032, 6, 3, 1000,       /* %3 = OpSpecConstant %6 1000 */
    0x00050036, 4, 1, 0, 5,       /* %1 = OpFunction %4 None %5 */
    0x000200f8, 8,                /* %8 = OpLabel */
    0x00050080, 6, 9, 3, 3,       /* %9 = OpIAdd %6 %3 %3 */
    0x0003003e, 2, 9,             /* OpStore %2 %9 */
    0x000100fd, 0x00010038,       /* OpReturn, OpFunctionEnd */
};

static int has_word(KernmillBuffer buffer, uint32_t wanted) {
    const uint32_t *words = buffer.data;
    for (size_t i = 0; i < buffer.size / 4; i++) {
        if (words[i] == wanted) return 1;
    }
    return 0;
}

static void specialize_many_times(KernmillOptimizer *optimizer, const char *last_message) {
    KernmillModule *shader;
    assert(kernmill_module_parse(optimizer, DOUBLER, sizeof DOUBLER, &shader) == KERNMILL_STATUS_OK);
    KernmillSpecValue constant;
    assert(kernmill_module_spec_constants(shader, NULL, 0) == 1);
    assert(kernmill_module_spec_constants(shader, &constant, 1) == 1 && constant.id == 7 && constant.bits == 1000);

    for (constant.bits = 2000; constant.bits < 2050; constant.bits++) {
        KernmillModule *variant = kernmill_module_clone(shader);
        KernmillBuffer output;
        assert(kernmill_module_specialize(optimizer, variant, &constant, 1) == KERNMILL_STATUS_OK);
        assert(kernmill_module_spec_constants(variant, NULL, 0) == 0);
        assert(kernmill_module_optimize(optimizer, variant) == KERNMILL_STATUS_OK);
        assert(kernmill_module_write(optimizer, variant, &output) == KERNMILL_STATUS_OK);
        assert(has_word(output, 2 * constant.bits));
        kernmill_buffer_free(&output);
        kernmill_module_destroy(variant);
    }

    constant.id = 8;
    assert(kernmill_module_specialize(optimizer, shader, &constant, 1) == KERNMILL_STATUS_WRONG_CALL);
    assert(strstr(last_message, "id 8") && kernmill_module_spec_constants(shader, NULL, 0) == 1);
    kernmill_module_destroy(shader);
    assert(kernmill_module_parse(optimizer, BAD, strlen(BAD), &shader) == KERNMILL_STATUS_BAD_INPUT && !shader);
    assert(kernmill_module_optimize(optimizer, NULL) == KERNMILL_STATUS_WRONG_CALL && !kernmill_module_clone(NULL));
}

static void use_a_specializer(KernmillOptimizer *optimizer, const char *last_message) {
    KernmillModule *shader;
    KernmillSpecializer *specializer;
    KernmillBuffer output;
    assert(kernmill_module_parse(optimizer, DOUBLER, sizeof DOUBLER, &shader) == KERNMILL_STATUS_OK);
    assert(kernmill_specializer_create(optimizer, shader, &specializer) == KERNMILL_STATUS_OK);
    kernmill_module_destroy(shader);

    KernmillSpecValue constant = {.id = 7};
    for (constant.bits = 3000; constant.bits < 3050; constant.bits++) {
        assert(kernmill_specializer_run(optimizer, specializer, &constant, 1, &output) == KERNMILL_STATUS_OK);
        assert(has_word(output, 2 * constant.bits));
        kernmill_buffer_free(&output);
    }
    assert(kernmill_specializer_run(optimizer, specializer, NULL, 0, &output) == KERNMILL_STATUS_OK);
    assert(has_word(output, 2000));
    kernmill_buffer_free(&output);

    constant.id = 9;
    assert(kernmill_specializer_run(optimizer, specializer, &constant, 1, &output) == KERNMILL_STATUS_WRONG_CALL);
    assert(strstr(last_message, "id 9") && output.data == NULL);
    kernmill_specializer_destroy(specializer);
    assert(kernmill_specializer_create(optimizer, NULL, &specializer) == KERNMILL_STATUS_WRONG_CALL && !specializer);
}

static void refuse_a_module_that_failed(KernmillOptimizer *optimizer) {
    static const char UNDOMINATED[] = "define i8 @f() {\n  %a = add i8 %b, 1\n  %b = add i8 %a, 1\n  ret i8 %b\n}\n";
    KernmillModule *module;
    KernmillBuffer output;
    assert(kernmill_module_parse(optimizer, UNDOMINATED, strlen(UNDOMINATED), &module) == KERNMILL_STATUS_OK);
    assert(kernmill_module_optimize(optimizer, module) == KERNMILL_STATUS_BAD_INPUT);
    assert(kernmill_module_write(optimizer, module, &output) == KERNMILL_STATUS_WRONG_CALL && output.data == NULL);
    kernmill_module_destroy(module);
}

static void report_on_each_pass(void) {
    KernmillOptimizer *optimizer = kernmill_create();
    KernmillBuffer output;
    assert(kernmill_add_flag(optimizer, "--passes=mem2reg,instsimplify") == KERNMILL_STATUS_OK);
    assert(strncmp(kernmill_pipeline(optimizer), "mem2reg,instsimplify", 20) == 0);
    assert(kernmill_run(optimizer, GOOD, strlen(GOOD), &output) == KERNMILL_STATUS_OK);
    kernmill_buffer_free(&output);

    KernmillPassReports reports = kernmill_reports(optimizer);
    assert(reports.count == 2 && strcmp(reports.passes[1].name, "instsimplify") == 0);
    assert(reports.passes[0].instructions == 2 && reports.passes[1].instructions == 1);
    assert(reports.passes[1].counter_count > 0 && strlen(reports.passes[1].counters[0].name) > 0);
    assert(kernmill_run(optimizer, BAD, strlen(BAD), &output) == KERNMILL_STATUS_BAD_INPUT);
    assert(kernmill_reports(optimizer).count == 0);
    kernmill_destroy(optimizer);
}

int main(void) {
    char message[256] = "";
    KernmillOptimizer *optimizer = kernmill_create();
    kernmill_set_message_callback(optimizer, remember, message);
    assert(kernmill_add_flag(optimizer, "--eliminate-dead-members") == KERNMILL_STATUS_WRONG_CALL);
    assert(strstr(message, "--eliminate-dead-members"));
    assert(kernmill_add_flag(optimizer, NULL) == KERNMILL_STATUS_WRONG_CALL);
    assert(kernmill_add_flag(NULL, "-O") == KERNMILL_STATUS_WRONG_CALL);
    assert(kernmill_run(optimizer, NULL, 0, NULL) == KERNMILL_STATUS_WRONG_CALL);
    assert(kernmill_add_flag(optimizer, "-O") == KERNMILL_STATUS_OK);

    specialize_many_times(optimizer, message);
    use_a_specializer(optimizer, message);
    refuse_a_module_that_failed(optimizer);
    report_on_each_pass();

    /* Memory that piles up inside a live optimizer is a leak too, though the sanitizer cannot see it. */
    size_t warm = 0;
    for (int run = 0; run < 10000; run++) {
        run_both(optimizer, message);
        if (run == 1000) warm = mallinfo2().uordblks;
    }
    assert(mallinfo2().uordblks <= warm + 16384);
    kernmill_destroy(optimizer);
    kernmill_destroy(NULL);
    return 0;
}
