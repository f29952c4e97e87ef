#pragma once

/* The Driver API, and what the judge and its runners both do with it. */

#include "profiler/backend.h"
#include "profiler/cuda/library.h"

#include <cuda.h>

// clang-format off
#define KB_DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDriverGetVersion) X(cuDeviceGet) X(cuDeviceGetName) \
    X(cuDeviceGetUuid) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) X(cuDevicePrimaryCtxRetain) \
    X(cuCtxSetCurrent) X(cuCtxSynchronize) X(cuMemAlloc) X(cuMemGetAllocationGranularity) \
    X(cuMemCreate) X(cuMemRelease) X(cuMemExportToShareableHandle) \
    X(cuMemImportFromShareableHandle) X(cuMemAddressReserve) X(cuMemAddressFree) X(cuMemMap) \
    X(cuMemUnmap) X(cuMemSetAccess) X(cuMemsetD8Async) X(cuMemcpyDtoDAsync) X(cuMemcpyDtoH) \
    X(cuMemcpyHtoD) X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) \
    X(cuFuncGetAttribute) X(cuFuncSetAttribute) X(cuOccupancyMaxActiveBlocksPerMultiprocessor) \
    X(cuLaunchKernel) X(cuLaunchCooperativeKernel) X(cuEventCreate) X(cuEventRecord) \
    X(cuEventElapsedTime) X(cuTensorMapEncodeTiled) X(cuCtxResetPersistingL2Cache) \
    X(cuStreamCreate) X(cuStreamBeginCapture) X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) \
    X(cuGraphLaunch) X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuGraphGetNodes) \
    X(cuGraphNodeGetType) X(cuGraphKernelNodeGetParams) X(cuGraphAddEventRecordNode) \
    X(cuEventDestroy) X(cuFuncGetName) X(cuKernelGetFunction) X(cuDeviceGetCount)
// clang-format on

typedef struct {
    KB_DRIVER_FUNCTIONS(KB_FUNCTION_POINTER)
    CUdevice device;
    CUcontext context;
    CUmodule support;
} kb_driver;

extern kb_driver cu;

/* Makes the call and turns a failure into KB_ERROR_MACHINE in the caller's `error`. */
#define CU(call) kb_cuda_check(cu.call, #call, error)
bool kb_cuda_check(CUresult result, const char *call, GError **error);
const char *kb_cuda_describe(CUresult result);

bool kb_cuda_find_device(int index, GError **error);
bool kb_cuda_open_context(GBytes *support, GError **error);
int kb_cuda_attribute(CUdevice_attribute attribute);

/* Launches a kernel of device/support.cu with this many blocks. */
bool kb_cuda_launch_support(const char *name, int blocks, void **arguments, GError **error);

/* Maps an allocation between unmapped gaps, and releases the handle. */
bool kb_cuda_map(kb_memory *memory, CUmemGenericAllocationHandle handle, bool writable,
                 GError **error);
void kb_cuda_unmap(kb_memory *memory);
