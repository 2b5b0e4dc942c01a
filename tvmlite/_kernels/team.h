/* How many threads a parallel loop gets.
 *
 * OpenMP's threads spin while they wait for each other. If another program holds a core, two of ours share
 * one, and a loop of microseconds takes several time slices. So each loop is timed, and after one that was
 * much slower than it would have been alone, the calling thread does without the others for a while. */
#pragma once
#include <stdint.h>
#include <time.h>

/* Times are in nanoseconds. */
typedef struct { int64_t started, worked; } tvmlite_team;
static __thread int64_t tvmlite_alone_until, tvmlite_rest;

enum {
    TVMLITE_WORK_PER_THREAD = 100000, /* Waking a thread costs about as much as this many operations. */
    TVMLITE_STALL = 1000000,          /* Waking one never takes this long. */
    TVMLITE_LONGEST_REST = 1000000000,
};

static inline int64_t tvmlite_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int tvmlite_form_team(tvmlite_team *team, int64_t work, int threads) {
    int64_t useful = work / TVMLITE_WORK_PER_THREAD;
    if (useful < 2 || threads < 2) return 1;
    *team = (tvmlite_team){tvmlite_now(), 0};
    return team->started < tvmlite_alone_until ? 1 : useful < threads ? (int)useful : threads;
}

static inline void tvmlite_clock_in(tvmlite_team *team) {
    __atomic_fetch_sub(&team->worked, tvmlite_now(), __ATOMIC_RELAXED);
}

static inline void tvmlite_clock_out(tvmlite_team *team) {
    __atomic_fetch_add(&team->worked, tvmlite_now(), __ATOMIC_RELAXED);
}

static inline void tvmlite_review_team(const tvmlite_team *team) {
    int64_t now = tvmlite_now(), lost = now - team->started - team->worked;
    if (lost < TVMLITE_STALL) return;
    /* A lone stall earns a rest as long as itself. One that comes soon after the last makes it longer. */
    int is_repeat = team->started - tvmlite_alone_until < 2 * lost;
    tvmlite_rest = lost + (is_repeat ? 4 * tvmlite_rest : 0);
    if (tvmlite_rest > TVMLITE_LONGEST_REST) tvmlite_rest = TVMLITE_LONGEST_REST;
    tvmlite_alone_until = now + tvmlite_rest;
}
