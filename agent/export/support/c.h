#ifndef KBAND_C
#define KBAND_C

#define kband_pass(pointer) ((void *)(pointer))

// Define both to give scratch an allocator of your own.
#ifndef KBAND_MALLOC
#define KBAND_MALLOC malloc
#define KBAND_FREE free
#endif

static inline void kband_release(void **memory)
{
    KBAND_FREE(*memory);
}

#define KBAND_SCRATCH(type, name, bytes)                                                           \
    __attribute__((cleanup(kband_release))) void *name##memory = KBAND_MALLOC((bytes) + 256);      \
    if (!name##memory)                                                                             \
        return false;                                                                              \
    type *name = (type *)((char *)name##memory + 256 - (uintptr_t)name##memory % 256)

#endif
