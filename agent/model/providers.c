#include "agent/model/providers.h"

#include <string.h>

/* Anything shorter is a placeholder such as "x" or "none", and blanking it would damage code. */
enum { MIN_SECRET_BYTES = 8 };

static const kb_provider providers[] = {
    {"openai", &kb_dialect_chat, "https://api.openai.com/v1", "/chat/completions", "OPENAI_API_KEY",
     "OPENAI_BASE_URL", "max_completion_tokens", KB_CACHE_KEY},
    {"anthropic", &kb_dialect_messages, "https://api.anthropic.com", "/v1/messages",
     "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "max_tokens", 0},
    {"gemini", &kb_dialect_chat, "https://generativelanguage.googleapis.com/v1beta/openai",
     "/chat/completions", "GEMINI_API_KEY", NULL, "max_tokens", 0},
    {"deepseek", &kb_dialect_chat, "https://api.deepseek.com", "/chat/completions",
     "DEEPSEEK_API_KEY", NULL, "max_tokens", 0},
    {"openrouter", &kb_dialect_chat, "https://openrouter.ai/api/v1", "/chat/completions",
     "OPENROUTER_API_KEY", NULL, "max_tokens", 0},
    {"ollama", &kb_dialect_chat, "http://localhost:11434", "/v1/chat/completions", NULL,
     "OLLAMA_BASE_URL", "max_tokens", KB_FREE_OF_CHARGE},
};
static const kb_provider *const providers_end = providers + G_N_ELEMENTS(providers);

/* Never sent by kband, but a command may use them and print them. */
static const char *const other_key_variables[] = {"ANTHROPIC_AUTH_TOKEN", "CODEX_API_KEY",
                                                  "GOOGLE_API_KEY", "LLAMA_API_KEY"};

/* Without the whitespace that pasting and CRLF files leave; NULL if nothing else is there. */
static char *read_variable(const char *name)
{
    g_autofree char *value = g_strdup(name ? g_getenv(name) : NULL);
    return value && *g_strstrip(value) ? g_steal_pointer(&value) : NULL;
}

static bool is_set(const char *name)
{
    g_autofree char *value = read_variable(name);
    return value != NULL;
}

const kb_provider *kb_provider_find(const char *model, GError **error)
{
    g_autoptr(GString) choices = g_string_new("");
    for (const kb_provider *provider = providers; provider < providers_end; provider++) {
        g_autofree char *pattern = g_strconcat(provider->name, "/?*", NULL);
        if (g_pattern_match_simple(pattern, model))
            return provider;
        g_string_append_printf(choices, "%s/NAME, ", provider->name);
    }
    g_set_error(error, KB_ERROR, KB_ERROR_INPUT, "unknown model `%s`; use %scommand, files or none",
                model, choices->str);
    return NULL;
}

char *kb_provider_url(const kb_provider *provider, GError **error)
{
    g_autofree char *own = read_variable(provider->base_url_variable);
    const char *base = own ? own : provider->base_url;
    if (!g_regex_match_simple("^https?://[^/\\s]\\S*$", base, G_REGEX_CASELESS, 0)) {
        g_set_error(error, KB_ERROR, KB_ERROR_INPUT,
                    "%s must be an address that starts with http:// or https://",
                    provider->base_url_variable);
        return NULL;
    }
    /* Tools disagree on whether a base address includes the version. */
    g_autoptr(GString) url = g_string_new(base);
    while (g_str_has_suffix(url->str, "/"))
        g_string_truncate(url, url->len - 1);
    bool doubled = g_str_has_suffix(url->str, "/v1") && g_str_has_prefix(provider->path, "/v1/");
    return g_strconcat(url->str, provider->path + (doubled ? strlen("/v1") : 0), NULL);
}

bool kb_provider_takes_cache_key(const kb_provider *provider)
{
    return provider->traits & KB_CACHE_KEY && !is_set(provider->base_url_variable);
}

static bool check_key(const kb_provider *provider, const char *key, GError **error)
{
    if (!key)
        return !provider->key_variable || is_set(provider->base_url_variable) ||
               kb_fail(error, KB_ERROR_MACHINE, "%s needs a key: set %s", provider->name,
                       provider->key_variable);
    for (const char *at = key; *at; at++) {
        if (!g_ascii_isprint(*at))
            return kb_fail(error, KB_ERROR_MACHINE,
                           "%s has a line break or another character that no key has; set it again",
                           provider->key_variable);
    }
    return true;
}

GStrv kb_provider_headers(const kb_provider *provider, GError **error)
{
    g_autofree char *key = read_variable(provider->key_variable);
    if (!check_key(provider, key, error))
        return NULL;

    g_autoptr(GStrvBuilder) headers = g_strv_builder_new();
    g_strv_builder_add_many(headers, "Content-Type: application/json",
                            provider->dialect->fixed_header, NULL);
    if (key) {
        g_autofree char *line = g_strconcat(provider->dialect->key_header, key, NULL);
        g_strv_builder_add(headers, line);
    }
    return g_strv_builder_end(headers);
}

GStrv kb_model_keys_present(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (const kb_provider *provider = providers; provider < providers_end; provider++) {
        if (is_set(provider->key_variable))
            g_strv_builder_add(names, provider->key_variable);
    }
    return g_strv_builder_end(names);
}

static void add_key(GPtrArray *keys, const char *variable)
{
    g_autofree char *key = read_variable(variable);
    if (key && strlen(key) >= MIN_SECRET_BYTES)
        g_ptr_array_add(keys, g_utf8_make_valid(key, -1));
}

static int longest_first(const void *a, const void *b)
{
    return (int)strlen(*(char *const *)b) - (int)strlen(*(char *const *)a);
}

GStrv kb_keys_read(void)
{
    GPtrArray *keys = g_ptr_array_new();
    for (const kb_provider *provider = providers; provider < providers_end; provider++)
        add_key(keys, provider->key_variable);
    for (size_t i = 0; i < G_N_ELEMENTS(other_key_variables); i++)
        add_key(keys, other_key_variables[i]);
    /* One key may contain another. */
    g_ptr_array_sort(keys, longest_first);
    g_ptr_array_add(keys, NULL);
    return (GStrv)g_ptr_array_free(keys, false);
}

char *kb_keys_blank(GStrv keys, const char *text, gssize size)
{
    char *blanked = g_utf8_make_valid(text, size);
    for (; *keys; keys++) {
        g_auto(GStrv) pieces = g_strsplit(blanked, *keys, -1);
        g_free(blanked);
        blanked = g_strjoinv("[key]", pieces);
    }
    return blanked;
}
