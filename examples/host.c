/* A C program that optimizes a file: host IN OUT [FLAG...]. docs/embedding.md says how to build it. */
#include "kernmill.h"

#include <stdio.h>
#include <stdlib.h>

static void print_message(void *path, const char *message) { fprintf(stderr, "%s: %s\n", (const char *)path, message); }

static void *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    if (!file) return NULL;
    long length = fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    void *bytes = length >= 0 ? malloc((size_t)length + 1) : NULL;
    rewind(file);
    *size = bytes ? fread(bytes, 1, (size_t)length, file) : 0;
    fclose(file);
    return bytes;
}

static int write_file(const char *path, KernmillBuffer buffer) {
    FILE *file = fopen(path, "wb");
    if (!file) return 0;
    size_t written = fwrite(buffer.data, 1, buffer.size, file);
    return fclose(file) == 0 && written == buffer.size;
}

int main(int argc, char **argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s IN OUT [FLAG...]\n", argv[0]);
        return 2;
    }
    size_t size;
    void *input = read_file(argv[1], &size);
    if (!input) {
        perror(argv[1]);
        return 1;
    }

    KernmillOptimizer *optimizer = kernmill_create();
    kernmill_set_message_callback(optimizer, print_message, argv[1]);
    KernmillStatus status = KERNMILL_STATUS_OK;
    for (int i = 3; i < argc && status == KERNMILL_STATUS_OK; i++) status = kernmill_add_flag(optimizer, argv[i]);

    KernmillBuffer output = {0};
    if (status == KERNMILL_STATUS_OK) status = kernmill_run(optimizer, input, size, &output);
    if (status == KERNMILL_STATUS_OK && !write_file(argv[2], output)) {
        perror(argv[2]);
        status = KERNMILL_STATUS_BAD_INPUT;
    }
    kernmill_buffer_free(&output);
    kernmill_destroy(optimizer);
    free(input);
    return (int)status;
}
