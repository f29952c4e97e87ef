#include "profiler/compile/compiler.h"
#include "profiler/compile/elf.h"
#include "profiler/compile/toolchain.h"
#include "profiler/cpu/cpu.h"
#include "profiler/runner/entries.h"

#include <stdlib.h>

#define SOURCE (KB_UNIT_NAME ".c")
#define LIBRARY (KB_UNIT_NAME ".so")
#define FLAGS "-O3", "-march=native"

static char *compiler_path;

static bool open_compiler(GPtrArray *prefixes, char **version, GError **error)
{
    const char *name = g_getenv("KBAND_CC") ? g_getenv("KBAND_CC") : "cc";
    if (!(compiler_path = g_find_program_in_path(name)))
        return kb_fail(error, KB_ERROR_MACHINE,
                       "no C compiler `%s`; install gcc or clang, or name one in KBAND_CC", name);
    g_autofree char *real_path = realpath(compiler_path, NULL);
    g_ptr_array_add(prefixes, g_canonicalize_filename("../..", real_path));

    g_autofree char *about = kb_toolchain_version(compiler_path, "", error);
    *version = about ? g_strjoin(" ", about, FLAGS, NULL) : NULL;
    return about != NULL;
}

/* Calls through a volatile pointer, so that the kernel is compiled as for any outside caller. */
static void add_entry(GString *source, const cJSON *function, cJSON *functions)
{
    const char *name = kb_json_string(function, "name", "");
    const char *symbol = kb_json_string(kb_entries_describe(function, functions), "symbol", "");

    g_string_append_printf(
        source,
        "#line %d\n__attribute__((visibility(\"default\"))) char *%s(void **kband_at) "
        "{ __typeof__(%s) *volatile kband_call "
        "= %s; kband_call(",
        kb_json_int(function, "line", 1), symbol, name, name);
    const cJSON *arguments = kb_json_get(function, "arguments");
    for (int i = 0; i < cJSON_GetArraySize(arguments); i++) {
        const char *type = kb_entries_type(cJSON_GetArrayItem(arguments, i));
        g_string_append_printf(source, "%s*(%s *)kband_at[%d]", i ? ", " : "", type, i);
    }
    g_string_append(source, "); return 0; }\n");
}

/* C cannot name a parameter's type, so the compiler is shown each call with constants, and made to
 * refuse any that would change on the way in. */
static void add_fit_checks(GString *source, const cJSON *unit)
{
    for (const char *const *warning =
             (const char *const[]){"conversion", "sign-conversion", "float-conversion", "overflow",
                                   "int-conversion", NULL};
         *warning; warning++)
        g_string_append_printf(source, "#pragma GCC diagnostic error \"-W%s\"\n", *warning);
    g_string_append(source, "__attribute__((unused)) static void kband_check_calls(void) {\n");
    const cJSON *call = NULL, *calls = kb_json_get(unit, "calls");
    cJSON_ArrayForEach(call, calls) {
        g_string_append_printf(source, "#line %d\n%s(%s);\n", kb_json_int(call, "line", 1),
                               kb_json_string(call, "name", ""),
                               kb_json_string(call, "arguments", ""));
    }
    g_string_append(source, "}\n");
}

/* Code that runs while loading would run in the runner itself, before the clock. */
static bool runs_on_loading(GBytes *library)
{
    g_autoptr(GArray) sections = kb_elf_sections(library);
    for (guint i = 0; i < sections->len; i++) {
        const kb_section *section = &g_array_index(sections, kb_section, i);
        Elf64_Word type = section->header->sh_type;
        const Elf64_Dyn *tags = type == SHT_DYNAMIC ? section->data : NULL;
        for (size_t n = 0; tags && n < section->header->sh_size / sizeof *tags; n++) {
            Elf64_Sxword tag = tags[n].d_tag;
            if (tag == DT_INIT || tag == DT_INIT_ARRAY || tag == DT_PREINIT_ARRAY ||
                tag == DT_FINI || tag == DT_FINI_ARRAY)
                return true;
        }
        const Elf64_Sym *symbols = type == SHT_DYNSYM ? section->data : NULL;
        for (size_t n = 0; symbols && n < section->header->sh_size / sizeof *symbols; n++) {
            if (ELF64_ST_TYPE(symbols[n].st_info) == STT_GNU_IFUNC && symbols[n].st_shndx)
                return true;
        }
        const Elf64_Rela *moves = type == SHT_RELA ? section->data : NULL;
        for (size_t n = 0; moves && n < section->header->sh_size / sizeof *moves; n++) {
            Elf64_Xword kind = ELF64_R_TYPE(moves[n].r_info);
            if (kind == R_X86_64_IRELATIVE || kind == R_AARCH64_IRELATIVE)
                return true;
        }
    }
    return sections->len == 0;
}

static GBytes *compile(const cJSON *unit, cJSON *functions, GError **error)
{
    g_autoptr(GString) source = g_string_new(kb_json_string(unit, "source", ""));
    /* So that an unfinished last line is blamed, and not the first `call`. */
    g_string_append(source, "\n\ntypedef int kband_end;\n");
    const cJSON *function = NULL, *wanted = kb_json_get(unit, "functions");
    cJSON_ArrayForEach(function, wanted)
        add_entry(source, function, functions);
    add_fit_checks(source, unit);

    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    /* Loops are aligned, or where one happens to land could change its speed by half. */
    g_strv_builder_add_many(arguments, compiler_path, FLAGS, "-falign-functions=64",
                            "-falign-loops=32", "-pipe", "-shared", "-fPIC", "-nostartfiles",
                            "-Werror=implicit-function-declaration", "-o", LIBRARY, SOURCE, NULL);
    /* What the kernel does not reach is dropped, since it may need the rest of its program. */
    g_strv_builder_add_many(arguments, "-fvisibility=hidden", "-ffunction-sections",
                            "-fdata-sections", "-Wl,-z,defs,-Bsymbolic,--gc-sections", "-lm", NULL);
    g_autoptr(GBytes) library = kb_toolchain_prepare(unit, arguments, error) &&
                                        kb_toolchain_write(SOURCE, source->str, error) &&
                                        kb_toolchain_run(arguments, error)
                                    ? kb_toolchain_read(LIBRARY, error)
                                    : NULL;
    if (!library)
        return NULL;
    if (runs_on_loading(library)) {
        g_set_error(error, KB_ERROR, KB_ERROR_COMPILE,
                    "constructors, destructors, ifunc and target_clones are not allowed: they run "
                    "outside the timed call");
        return NULL;
    }
    return g_steal_pointer(&library);
}

const kb_compiler_ops kb_cpu_compiler = {.open = open_compiler, .compile = compile};
