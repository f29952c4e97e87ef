#include "common/each.h"
#include "profiler/source/excerpt.h"
#include "tests/fuzz/target.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    for (kb_language language = 0; language < KB_LANGUAGES; language++) {
        g_autoptr(kb_outline) outline = kb_outline_new("file", text, language, NULL);
        size_t end = 0;
        KB_EACH(kb_item, item, outline->items) {
            g_assert_cmpuint(item->offset, >=, end);
            end = item->offset + strlen(item->text);
            g_assert_cmpuint(end, <=, strlen(text));
            g_assert_cmpuint(item->parameters, <=, item->body);
            g_assert_cmpuint(item->body, <=, strlen(item->code));
        }
        g_free(kb_excerpt(outline, "f k", language == KB_LANGUAGE_CUDA, NULL));
        g_free(kb_excerpt_imports(outline));
    }
    return 0;
}
