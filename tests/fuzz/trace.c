#include "agent/init/describe.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = clean_text(data, size);
    for (kb_language language = 0; language < KB_LANGUAGES; language++) {
        g_autoptr(kb_outline) outline = kb_outline_new("file", text, language, NULL);
        g_autoptr(kb_draft) draft = kb_draft_new(language, "file");
        g_strfreev(kb_list_kernels(outline));
        draft->code = g_strdup("");
        if (!(draft->function = g_strdup(kb_find_entry(outline, "k"))))
            continue;
        kb_describe(outline, draft);
        g_strfreev(kb_draft_holes(draft));
        /* Nothing of the user's text may break out of a comment. */
        g_autofree char *lines = kb_draft_lines(draft);
        for (const char *line = lines; *line; line = strchr(line, '\n') + 1)
            g_assert_true(g_str_has_prefix(line, kb_language_comment(language)));
    }
    return 0;
}
