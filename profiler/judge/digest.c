#include "profiler/judge/digest.h"

static char *digest_of(const char *path)
{
    g_autoptr(GMappedFile) file = *path == '/' ? g_mapped_file_new(path, false, NULL) : NULL;
    g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
    return bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes) : NULL;
}

cJSON *kb_digests_of(const cJSON *files)
{
    cJSON *digests = cJSON_CreateObject();
    const cJSON *file = NULL;
    cJSON_ArrayForEach(file, files) {
        g_autofree char *digest = cJSON_IsString(file) ? digest_of(file->valuestring) : NULL;
        if (digest)
            cJSON_AddStringToObject(digests, file->valuestring, digest);
    }
    return digests;
}

bool kb_digests_check(const cJSON *digests, GError **error)
{
    const cJSON *expected = NULL;
    cJSON_ArrayForEach(expected, digests) {
        g_autofree char *digest = digest_of(expected->string);
        if (g_strcmp0(digest, cJSON_GetStringValue(expected)) != 0)
            return kb_fail(error, KB_ERROR_INPUT,
                           "the data file %s %s on %s, where the judge runs; keep the problem and "
                           "--out on a file system that both machines share",
                           expected->string, digest ? "differs" : "cannot be read",
                           g_get_host_name());
    }
    return true;
}
