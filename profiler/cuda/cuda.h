#pragma once

#include "profiler/backend.h"

extern const kb_backend kb_backend_cuda;
extern const kb_device_ops kb_cuda_device;
extern const kb_compiler_ops kb_cuda_compiler;
extern const kb_runner_ops kb_cuda_runner;
extern const kb_hosting_ops kb_cuda_hosting;
