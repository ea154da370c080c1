// Preloaded into llama-server, this makes each step last a fixed time for its size, as on a GPU.
// On a shared core the same step takes a tenth more or less from one minute to the next.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <llama.h>
#include <time.h>

static const long step_ns = 7000000, token_ns = 600000, second_ns = 1000000000;

int32_t llama_decode(struct llama_context *context, struct llama_batch batch) {
    struct timespec end;
    clock_gettime(CLOCK_MONOTONIC, &end);
    long ns = end.tv_nsec + step_ns + token_ns * batch.n_tokens;
    end.tv_sec += ns / second_ns;
    end.tv_nsec = ns % second_ns;

    int32_t (*decode)(struct llama_context *, struct llama_batch) = dlsym(RTLD_NEXT, "llama_decode");
    int32_t status = decode(context, batch);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
    return status;
}
