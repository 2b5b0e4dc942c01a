/* How many threads a parallel loop gets, and which pieces of it each one takes.
 *
 * OpenMP's threads spin while they wait for each other. If another program holds a core, two of ours share
 * one, and a loop of microseconds takes several time slices. So each loop is timed, and after one that was
 * much slower than it would have been alone, the calling thread does without the others for a while. */
#pragma once
#include <stdint.h>
#include <time.h>

enum {
    TVMLITE_WORK_PER_THREAD = 100000, /* Waking a thread costs about as much as this many operations. */
    TVMLITE_WORK_PER_PIECE = 400000,  /* Enough to hide the cost of starting one. */
    TVMLITE_MOST_PIECES = 16,         /* For each thread. */
    TVMLITE_MOST_THREADS = 256,
    TVMLITE_STALL = 1000000, /* Waking a thread never takes this long. */
    TVMLITE_LONGEST_REST = 1000000000,
};

/* Times are in nanoseconds. `taken` counts the pieces of each thread's share, in a cache line of its own. */
typedef struct {
    int64_t started, worked;
    int pieces, each, threads;
    int taken[TVMLITE_MOST_THREADS][16];
} tvmlite_team;
static __thread int64_t tvmlite_alone_until, tvmlite_rest;

static inline int64_t tvmlite_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int tvmlite_form_team(tvmlite_team *team, int64_t work, int threads) {
    int64_t useful = work / TVMLITE_WORK_PER_THREAD;
    if (useful < 2 || threads < 2) return 1;
    team->started = tvmlite_now();
    team->worked = 0;
    if (team->started < tvmlite_alone_until) return 1;
    if (threads > useful) threads = (int)useful;
    if (threads > TVMLITE_MOST_THREADS) threads = TVMLITE_MOST_THREADS;
    int64_t each = work / threads / TVMLITE_WORK_PER_PIECE;
    team->each = each < 1 ? 1 : each > TVMLITE_MOST_PIECES ? TVMLITE_MOST_PIECES : (int)each;
    team->pieces = team->each * threads;
    for (int part = 0; part < threads; part++) team->taken[part][15] = 0;
    return team->threads = threads;
}

/* A piece that no thread has had, or -1. Cores differ in pace, so a thread that has done its own share goes
 * on to the others'. Its own comes first, since the last loop left that in its cache. */
static inline int tvmlite_next_piece(tvmlite_team *team, int part) {
    for (int step = 0; step < team->threads; step++) {
        int owner = (part + step) % team->threads, *taken = &team->taken[owner][15];
        if (__atomic_load_n(taken, __ATOMIC_RELAXED) >= team->each) continue;
        int number = __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED);
        if (number < team->each) return owner * team->each + number;
    }
    return -1;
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
