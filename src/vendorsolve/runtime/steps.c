/* Evaluates arguments and walks steps. */
#include <string.h>

#include "internal.h"

static _Thread_local vs_failure last_failure;

int vs_fail(int code, int64_t culprit, int64_t detail) {
    last_failure = (vs_failure){culprit, detail};
    return code;
}

vs_failure vs_last_failure(void) { return last_failure; }

vs_word vs_evaluate(const vs_strand *strand, const vs_argument *argument) {
    vs_word word = {.integer = (int64_t)(strand->bases[argument->base] + (uintptr_t)argument->offset)};
    for (int v = 0; v < VS_VARIABLES; v++) word.integer += strand->variables[v] * argument->strides[v];
    word.integer >>= argument->shift;
    if (!argument->load) return word;
    vs_word loaded = {0};
    memcpy(&loaded, word.pointer, (size_t)argument->load);
    return loaded;
}

static int call(vs_strand *strand, const vs_step *step) {
    vs_word words[VS_MAX_WORDS];
    void *pack = words + step->pack_start;
    strand->bases[VS_BASE_PACK] = (uintptr_t)pack;
    strand->bases[VS_BASE_PACK_LIST] = (uintptr_t)&pack;
    for (int64_t i = 0; i < step->argument_count; i++) words[i] = vs_evaluate(strand, step->arguments + i);

    static pthread_mutex_t exclusion = PTHREAD_MUTEX_INITIALIZER;
    if (step->exclusive) pthread_mutex_lock(&exclusion);
    int64_t result = vs_call(step->thunk, step->function, words).integer;
    if (step->exclusive) pthread_mutex_unlock(&exclusion);
    if ((step->fails == VS_FAILS_NONZERO && result) || (step->fails == VS_FAILS_NEGATIVE && result < 0))
        return vs_fail(VS_VENDOR_FAILED, step->routine, result);
    if (step->stores_result) *(int32_t *)words[step->argument_count - 1].pointer = (int32_t)result;
    return VS_OK;
}

static int is_any_set(const vs_strand *strand, const vs_step *step) {
    for (int64_t i = 0; i < step->argument_count; i++)
        if (vs_evaluate(strand, step->arguments + i).integer) return 1;
    return 0;
}

int vs_walk(vs_strand *strand, const vs_step *steps, int64_t count) {
    for (const vs_step *step = steps; step < steps + count; step += 1 + step->length) {
        int status = VS_OK;
        if (step->kind == VS_STEP_CALL) status = call(strand, step);
        else if (step->kind == VS_STEP_REPEAT) status = vs_repeat(strand, step);
        else if (is_any_set(strand, step)) status = vs_walk(strand, step + 1, step->length);
        if (status) return status;
    }
    return VS_OK;
}

int vs_hook(const vs_step *hook, uintptr_t first, uintptr_t second, uintptr_t third) {
    if (!hook) return VS_OK;
    vs_strand strand;  /* a hook reads only what is set here */
    memset(strand.variables, 0, sizeof strand.variables);
    strand.bases[VS_BASE_ZERO] = 0;
    strand.bases[VS_BASE_BUFFER] = first;
    strand.bases[VS_BASE_BUFFER + 1] = second;
    strand.bases[VS_BASE_BUFFER + 2] = third;
    return call(&strand, hook);
}

/* Runs a hook even after a failure, and keeps the report of the first. */
int vs_cleanup_hook(int earlier, const vs_step *hook, uintptr_t first, uintptr_t second) {
    if (!earlier) return vs_hook(hook, first, second, 0);
    vs_failure report = last_failure;
    vs_hook(hook, first, second, 0);
    last_failure = report;
    return earlier;
}
