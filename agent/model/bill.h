#pragma once

/* What a request may cost before it is sent, and what it is taken to have cost after. */

#include "agent/model/prices.h"

/* A token is at least a byte, so this is the most that a prompt can cost. */
double kb_bill_prompt_usd(const kb_price *price, const kb_prompt *prompt);

/* An estimate that errs high, for a try that ended with no reply after `elapsed_s`. `max_tokens`
 * may be 0. */
double kb_bill_broken_usd(const kb_price *price, const kb_prompt *prompt, const kb_answer *answer,
                          int max_tokens, double elapsed_s, bool cancelled);
