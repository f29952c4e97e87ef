#pragma once

#include "profiler/runner/serve.h"

extern const kb_runner_host kb_python_host;
