#include "profiler/cpu/cpu.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

/* Fewer elements take less time than starting a thread. */
enum { ELEMENTS_A_THREAD = 1 << 16, MOST_THREADS = 16 };

static bool identify(G_GNUC_UNUSED int index, kb_device_info *info, G_GNUC_UNUSED GError **error)
{
    struct utsname system;
    uname(&system);
    g_autofree char *processors = NULL;
    g_file_get_contents("/proc/cpuinfo", &processors, NULL, NULL);
    g_auto(GStrv) around = g_regex_split_simple("^model name\\s*: (.*)",
                                                processors ? processors : "", G_REGEX_MULTILINE, 0);
    *info = (kb_device_info){.id = "cpu",
                             .target = "native",
                             .sm_count = 1,
                             .l2_bytes = MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 0),
                             .memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE),
                             .granule_bytes = (size_t)sysconf(_SC_PAGESIZE)};
    g_strlcpy(info->name, around[0] && around[1] ? around[1] : system.machine, sizeof info->name);
    g_strlcpy(info->driver, system.machine, sizeof info->driver);
    return true;
}

static bool open_device(G_GNUC_UNUSED GBytes *support, G_GNUC_UNUSED GError **error)
{
    return true;
}

static bool allocate(kb_memory *memory, GError **error)
{
    memory->fd = memfd_create("kband-buffer", MFD_CLOEXEC);
    if (memory->fd < 0)
        return kb_fail(error, KB_ERROR_MACHINE, "cannot make a buffer: %s", g_strerror(errno));
    if ((ftruncate(memory->fd, (off_t)memory->size_bytes) == 0 ||
         kb_fail(error, KB_ERROR_MACHINE, "cannot size a buffer: %s", g_strerror(errno))) &&
        kb_cpu_map(memory, true, error))
        return true;
    close(memory->fd);
    return false;
}

static void release(kb_memory *memory)
{
    kb_cpu_unmap(memory);
    close(memory->fd);
}

static bool set(uint64_t address, uint8_t byte, size_t size_bytes, G_GNUC_UNUSED GError **error)
{
    memset((void *)address, byte, size_bytes);
    return true;
}

static bool read_out(uint64_t address, void *to, size_t size_bytes, G_GNUC_UNUSED GError **error)
{
    memcpy(to, (const void *)address, size_bytes);
    return true;
}

static bool write_in(uint64_t address, const void *from, size_t size_bytes,
                     G_GNUC_UNUSED GError **error)
{
    memcpy((void *)address, from, size_bytes);
    return true;
}

/* A run of elements for one thread to draw or to compare. */
typedef struct {
    const kb_fill *fill;
    const kb_comparison *comparison;
    uint64_t start, end;
    kb_tally tally;
    GThread *thread;
} slice;

/* It works on copies of the jobs, which the stores cannot alias. */
static void *work_on(void *data)
{
    slice *part = data;
    if (part->fill) {
        kb_fill own = *part->fill;
        own.count = part->end;
        kb_fill_part(&own, part->start, 1);
    } else if (part->comparison) {
        kb_comparison own = *part->comparison;
        own.count = part->end;
        part->tally = kb_tally_part(&own, part->start, 1);
    }
    return NULL;
}

static kb_tally share_out(slice whole)
{
    slice parts[MOST_THREADS] = {0};
    uint64_t most = MIN(g_get_num_processors(), MOST_THREADS);
    uint64_t count = CLAMP(whole.end / ELEMENTS_A_THREAD, 1, most);
    for (uint64_t i = 0; i < count; i++) {
        parts[i] = whole;
        parts[i].start = whole.end * i / count;
        parts[i].end = whole.end * (i + 1) / count;
        parts[i].thread = i ? g_thread_new("kband-data", work_on, &parts[i]) : NULL;
    }
    work_on(parts);
    for (uint64_t i = 0; i < count; i++) {
        g_clear_pointer(&parts[i].thread, g_thread_join);
        kb_tally_add(&whole.tally, &parts[i].tally);
    }
    return whole.tally;
}

static bool fill(const kb_fill *job, G_GNUC_UNUSED GError **error)
{
    share_out((slice){.fill = job, .end = job->count});
    return true;
}

static bool tally(const kb_comparison *comparison, kb_tally *result, G_GNUC_UNUSED GError **error)
{
    *result = share_out((slice){.comparison = comparison, .end = comparison->count});
    return true;
}

const kb_device_ops kb_cpu_device = {
    .identify = identify,
    .open = open_device,
    .allocate = allocate,
    .release = release,
    .set = set,
    .read = read_out,
    .write = write_in,
    .fill = fill,
    .tally = tally,
};
