#ifndef KBAND_C
#define KBAND_C

#define kband_pass(pointer) ((void *)(pointer))

static inline void kband_release(void **memory)
{
    free(*memory);
}

#define KBAND_SCRATCH(type, name, bytes)                                                           \
    __attribute__((cleanup(kband_release))) void *name##memory = malloc((bytes) + 256);            \
    if (!name##memory)                                                                             \
        return false;                                                                              \
    type *name = (type *)((char *)name##memory + 256 - (uintptr_t)name##memory % 256)

#endif
