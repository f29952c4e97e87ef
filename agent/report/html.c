#include "agent/report/html.h"

#include "common/assets.h"

#include <gio/gio.h>

#define PAGE_FOLDER "agent/report/page"
#define OPENING "<!doctype html>\n<!-- kband report -->\n"

enum { FASTEST_DEFLATE = 1 };

/* Fills {{KIND}} with all the page's files of that kind, and {{KIND-hash}} with the digest by which
 * the content security policy lets them, and nothing else, run. */
static void embed(GString *html, const char *kind)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(GStrv) names = kb_asset_list(PAGE_FOLDER, false);
    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(PAGE_FOLDER, *name, NULL);
        if (g_str_has_suffix(path, kind))
            g_string_append(text, kb_asset(path));
    }
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    guint8 digest[32];
    gsize size = sizeof digest;
    g_checksum_update(checksum, (const guchar *)text->str, (gssize)text->len);
    g_checksum_get_digest(checksum, digest, &size);
    g_autofree char *hash = g_base64_encode(digest, size);
    g_autofree char *slot = g_strdup_printf("{{%s}}", kind);
    g_autofree char *hash_slot = g_strdup_printf("{{%s-hash}}", kind);
    g_string_replace(html, hash_slot, hash, 1);
    g_string_replace(html, slot, text->str, 1);
}

GString *kb_html_new(void)
{
    GString *html = g_string_new(OPENING);
    g_string_append(html, kb_asset(PAGE_FOLDER "/head.html"));
    embed(html, "css");
    embed(html, "js");
    return html;
}

void kb_html_add_block(GString *html, const char *name, const cJSON *json)
{
    g_autofree char *text = kb_json_print(json);
    g_autoptr(GZlibCompressor) deflate =
        g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, FASTEST_DEFLATE);
    /* Deflate never adds as much as an eighth, so one call does it all. */
    gsize size = strlen(text), room = size + size / 8 + 64, taken = 0, packed_size = 0;
    g_autofree guchar *packed = g_malloc(room);
    g_converter_convert(G_CONVERTER(deflate), text, size, packed, room, G_CONVERTER_INPUT_AT_END,
                        &taken, &packed_size, NULL);
    g_autofree char *encoded = g_base64_encode(packed, packed_size);
    g_string_append_printf(html, "<script type=\"text/plain\" id=\"%s\">", name);
    g_string_append(html, encoded);
    g_string_append(html, "</script>\n");
}

void kb_html_add_index(GString *html, cJSON *index)
{
    cJSON_AddStringToObject(index, "version", KB_VERSION);
    cJSON_AddNumberToObject(index, "written_ms", (double)g_get_real_time() / 1e3);
    kb_html_add_block(html, "index", index);
}

bool kb_html_is_report(const char *path)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, NULL);
    return file && g_mapped_file_get_length(file) >= strlen(OPENING) &&
           memcmp(g_mapped_file_get_contents(file), OPENING, strlen(OPENING)) == 0;
}
