#pragma once

#include "agent/daemon/scheduler.h"

/* Opens the ticket's run, takes it as far as it will go, and fills in the outcome. */
void kb_work(const kb_scheduler *scheduler, kb_ticket *ticket);
