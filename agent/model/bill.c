#include "agent/model/bill.h"

#include <math.h>
#include <string.h>

enum {
    FRAMING_TOKENS = 64,
    /* Reasoning is billed without being seen, so it is reckoned from the time at a brisk pace. */
    TOKENS_PER_S = 300,
    /* A refusal comes sooner than this, and so does the end of a vain try to connect. */
    SURELY_WORKING_S = 30,
};

double kb_bill_prompt_usd(const kb_price *price, const kb_prompt *prompt)
{
    size_t bytes = strlen(prompt->user) + (prompt->system ? strlen(prompt->system) : 0);
    return (double)(bytes + FRAMING_TOKENS) * fmax(price->input, price->cache_write) / 1e6;
}

double kb_bill_broken_usd(const kb_price *price, const kb_prompt *prompt, const kb_answer *answer,
                          int max_tokens, double elapsed_s, bool cancelled)
{
    double counted_usd = kb_price_cost_usd(price, &answer->usage);
    if (!cancelled && !answer->text->len && !(counted_usd > 0) && elapsed_s < SURELY_WORKING_S)
        return 0;
    double tokens = fmax((double)answer->text->len, elapsed_s * TOKENS_PER_S);
    tokens = max_tokens ? fmin(tokens, max_tokens) : tokens;
    return fmax(counted_usd, kb_bill_prompt_usd(price, prompt) + tokens * price->output / 1e6);
}
