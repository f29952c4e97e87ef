#pragma once

#include "agent/model/answer.h"

/* Room for reasoning and a long kernel, yet within the limit of every model since Claude 4. */
enum { KB_USUAL_MAX_TOKENS = 32000 };

/* The shape of one family of APIs. */
typedef struct {
    const char *key_header;   /* The key is appended. */
    const char *fixed_header; /* May be NULL. */
    int default_max_tokens;   /* 0 where a request needs no cap. */
    /* Adds to a request that already has its model, its cap and the user's message. */
    void (*complete_request)(cJSON *request, const char *system, const char *effort);
    /* Reads one event of a stream, or a whole reply that was not streamed. */
    void (*read_event)(kb_answer *answer, const cJSON *event);
} kb_dialect;

extern const kb_dialect kb_dialect_chat;     /* OpenAI's Chat Completions. */
extern const kb_dialect kb_dialect_messages; /* Anthropic's Messages. */

/* A message in the form that both dialects take. */
cJSON *kb_dialect_message(const char *role, const char *content);
