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
