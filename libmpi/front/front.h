/* The front is the C half of the library. It is compiled once for each ABI. */
#ifndef FRONT_H
#define FRONT_H

#include <stdbool.h>
#include <stdint.h>

#include "calls.h"
#include "mpi.h"

/* A call on its way to the Go half and back. It is abi.Frame there, which explains the fields. */
struct frame {
    uint32_t call;
    int32_t code;
    uintptr_t handler, object, state;
    bool by_value, succeed;
    intptr_t args[13];
};

/* FORWARD has the Go half carry out a call, and gives its error code. Each argument is an intptr_t. */
#define FORWARD(name, ...) forward(CALL_##name, (const intptr_t[]){__VA_ARGS__}, sizeof((intptr_t[]){__VA_ARGS__}))

/* PROFILED gives PMPI_X its other name, MPI_X, which a profiler may take for itself. */
#define PROFILED(name) extern __typeof__(P##name) name __attribute__((weak, alias("P" #name)))

#pragma GCC visibility push(hidden)

extern const char *const call_names[];

/* answers.c */
void forget_answers(void);

/* enter.c */
int enter(struct frame *frame);
bool can_enter(void);
int invoke(uintptr_t function, uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g, uintptr_t h);

/* foreign.c */
void refuse_other_abis(void);

/* load.c */
extern void (*serve)(struct frame *frame);
const char *admit_thread(void);

/* signals.c */
void save_handlers(void);
void restore_handlers(void);
void ensure_signal_stack(void);

#pragma GCC visibility pop

static inline __attribute__((always_inline)) int forward(uint32_t call, const intptr_t *args, unsigned long bytes) {
    struct frame frame; /* Only what the call uses is written. */
    frame.call = call;
    __builtin_memcpy(frame.args, args, bytes);
    return enter(&frame);
}

#endif
