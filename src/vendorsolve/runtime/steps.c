/* Evaluates arguments and walks steps. */
#include <string.h>

#include "internal.h"

static _Thread_local vs_failure last_failure;

int vs_fail(int code, int64_t culprit, int64_t detail) {
    last_failure = (vs_failure){culprit, detail};
    return code;
}

vs_failure vs_last_failure(void) { return last_failure; }

static vs_word evaluate(const vs_lane *lane, const vs_argument *argument) {
    vs_word word = {.integer = (int64_t)(lane->bases[argument->base] + (uintptr_t)argument->offset)};
    for (int v = 0; v < VS_VARIABLES; v++) word.integer += lane->variables[v] * argument->strides[v];
    if (!argument->load) return word;
    vs_word loaded = {0};
    memcpy(&loaded, word.pointer, (size_t)argument->load);
    return loaded;
}

static int call(vs_lane *lane, const vs_step *step) {
    vs_word words[VS_MAX_WORDS];
    void *pack = words + step->pack_start;
    lane->bases[VS_BASE_PACK] = (uintptr_t)pack;
    lane->bases[VS_BASE_PACK_LIST] = (uintptr_t)&pack;
    for (int64_t i = 0; i < step->argument_count; i++) words[i] = evaluate(lane, step->arguments + i);

    static pthread_mutex_t exclusion = PTHREAD_MUTEX_INITIALIZER;
    if (step->exclusive) pthread_mutex_lock(&exclusion);
    int64_t result = vs_call(step->thunk, step->function, words).integer;
    if (step->exclusive) pthread_mutex_unlock(&exclusion);
    if ((step->fails == VS_FAILS_NONZERO && result) || (step->fails == VS_FAILS_NEGATIVE && result < 0))
        return vs_fail(VS_VENDOR_FAILED, step->routine, result);
    if (step->stores_result) *(int32_t *)words[step->argument_count - 1].pointer = (int32_t)result;
    return VS_OK;
}

static int is_any_set(const vs_lane *lane, const vs_step *step) {
    for (int64_t i = 0; i < step->argument_count; i++)
        if (evaluate(lane, step->arguments + i).integer) return 1;
    return 0;
}

int vs_walk(vs_lane *lane, const vs_step *steps, int64_t count) {
    for (const vs_step *step = steps; step < steps + count; step += 1 + step->length) {
        int status = VS_OK;
        if (step->kind == VS_STEP_CALL) status = call(lane, step);
        else if (step->kind == VS_STEP_REPEAT) status = vs_repeat(lane, step);
        else if (is_any_set(lane, step)) status = vs_walk(lane, step + 1, step->length);
        if (status) return status;
    }
    return VS_OK;
}

int vs_hook(const vs_step *hook, uintptr_t first, uintptr_t second, uintptr_t third) {
    if (!hook) return VS_OK;
    vs_lane lane;  /* a hook reads only what is set here */
    memset(lane.variables, 0, sizeof lane.variables);
    lane.bases[VS_BASE_ZERO] = 0;
    lane.bases[VS_BASE_BUFFER] = first;
    lane.bases[VS_BASE_BUFFER + 1] = second;
    lane.bases[VS_BASE_BUFFER + 2] = third;
    return call(&lane, hook);
}

/* Runs a hook even after a failure, and keeps the report of the first. */
int vs_cleanup_hook(int earlier, const vs_step *hook, uintptr_t first, uintptr_t second) {
    if (!earlier) return vs_hook(hook, first, second, 0);
    vs_failure report = last_failure;
    vs_hook(hook, first, second, 0);
    last_failure = report;
    return earlier;
}
