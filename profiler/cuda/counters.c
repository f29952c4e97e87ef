#include "profiler/cuda/counters.h"

#include "profiler/cuda/driver.h"
#include "profiler/process/worker.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

// clang-format off
#define CUPTI_FUNCTIONS(X) \
    X(cuptiGetResultString) X(cuptiProfilerInitialize) X(cuptiDeviceGetChipName) \
    X(cuptiProfilerGetCounterAvailability) X(cuptiProfilerHostInitialize) \
    X(cuptiProfilerHostConfigAddMetrics) X(cuptiProfilerHostGetConfigImageSize) \
    X(cuptiProfilerHostGetConfigImage) X(cuptiProfilerHostEvaluateToGpuValues) \
    X(cuptiRangeProfilerEnable) X(cuptiRangeProfilerDisable) \
    X(cuptiRangeProfilerGetCounterDataSize) X(cuptiRangeProfilerCounterDataImageInitialize) \
    X(cuptiRangeProfilerSetConfig) X(cuptiRangeProfilerStart) X(cuptiRangeProfilerStop) \
    X(cuptiRangeProfilerGetCounterDataInfo) X(cuptiRangeProfilerDecodeData)
// clang-format on

static struct {
    CUPTI_FUNCTIONS(KB_FUNCTION_POINTER)
    CUpti_Profiler_Host_Object *host;
    CUpti_RangeProfiler_Object *profiler; /* While it has the counters. */
    uint8_t *availability, *config;
    size_t config_size;
} cupti;

/* Launches after so many are left out of a signature. */
enum { MOST_RANGES = 256 };

enum { SETUP_S = 60 };

enum { SM, DRAM, L2, BYTES, TIME, METRICS };
static const char *metrics[METRICS] = {"sm__throughput.avg.pct_of_peak_sustained_elapsed",
                                       "dram__throughput.avg.pct_of_peak_sustained_elapsed",
                                       "lts__throughput.avg.pct_of_peak_sustained_elapsed",
                                       "dram__bytes.sum", "gpu__time_duration.sum"};

#define PARAMS(type, ...)                                                                          \
    ((CUpti_##type##_Params){.structSize = CUpti_##type##_Params_STRUCT_SIZE, __VA_ARGS__})
#define CUPTI(function, params) check(cupti.cupti##function(params), #function, error)

static bool check(CUptiResult result, const char *function, GError **error)
{
    if (result == CUPTI_SUCCESS)
        return true;
    if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        return kb_fail(error, KB_ERROR_MACHINE,
                       "this user may not read GPU counters; an administrator can allow it with "
                       "the driver option NVreg_RestrictProfilingToAdminUsers=0");
    const char *text = "an unknown error";
    cupti.cuptiGetResultString(result, &text);
    return kb_fail(error, KB_ERROR_MACHINE, "cupti%s: %s", function, text);
}

static bool open_host(GError **error)
{
    CUpti_Device_GetChipName_Params chip =
        PARAMS(Device_GetChipName, .deviceIndex = (size_t)cu.device);
    CUpti_Profiler_GetCounterAvailability_Params available =
        PARAMS(Profiler_GetCounterAvailability, .ctx = cu.context);
    if (!CUPTI(ProfilerInitialize, &PARAMS(Profiler_Initialize, .pPriv = NULL)) ||
        !CUPTI(DeviceGetChipName, &chip) || !CUPTI(ProfilerGetCounterAvailability, &available))
        return false;
    /* The host object goes on reading this image. */
    uint8_t *image = cupti.availability = g_malloc0(available.counterAvailabilityImageSize);
    available.pCounterAvailabilityImage = image;
    CUpti_Profiler_Host_Initialize_Params host =
        PARAMS(Profiler_Host_Initialize, .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
               .pChipName = chip.pChipName, .pCounterAvailabilityImage = image);
    if (!CUPTI(ProfilerGetCounterAvailability, &available) || !CUPTI(ProfilerHostInitialize, &host))
        return false;
    cupti.host = host.pHostObject;
    return true;
}

static bool open_counters(GError **error)
{
    static const char *const names[] = {CUPTI_FUNCTIONS(KB_FUNCTION_NAME) NULL};
    g_autofree char *file = g_strdup_printf("libcupti.so.%d", CUDA_VERSION / 1000);
    /* PyTorch brings a CUPTI that finds its own. */
    if (!kb_cuda_library_loaded(file)) {
        kb_cuda_library_open("libnvperf_host.so");
        kb_cuda_library_open("libnvperf_target.so");
    }
    if (!kb_cuda_library_load(file, names, &cupti, error) || !open_host(error))
        return false;
    CUpti_Profiler_Host_GetConfigImageSize_Params size =
        PARAMS(Profiler_Host_GetConfigImageSize, .pHostObject = cupti.host);
    if (!CUPTI(ProfilerHostConfigAddMetrics,
               &PARAMS(Profiler_Host_ConfigAddMetrics, .pHostObject = cupti.host,
                       .ppMetricNames = metrics, .numMetrics = METRICS)) ||
        !CUPTI(ProfilerHostGetConfigImageSize, &size))
        return false;
    cupti.config_size = size.configImageSize;
    cupti.config = g_malloc0(cupti.config_size);
    return CUPTI(ProfilerHostGetConfigImage,
                 &PARAMS(Profiler_Host_GetConfigImage, .pHostObject = cupti.host,
                         .configImageSize = cupti.config_size, .pConfigImage = cupti.config));
}

static bool configure(GByteArray *data, size_t ranges, GError **error)
{
    CUpti_RangeProfiler_Enable_Params enable = PARAMS(RangeProfiler_Enable, .ctx = cu.context);
    if (!cupti.profiler && !CUPTI(RangeProfilerEnable, &enable))
        return false;
    cupti.profiler = cupti.profiler ? cupti.profiler : enable.pRangeProfilerObject;
    CUpti_RangeProfiler_GetCounterDataSize_Params size =
        PARAMS(RangeProfiler_GetCounterDataSize, .pRangeProfilerObject = cupti.profiler,
               .pMetricNames = metrics, .numMetrics = METRICS, .maxNumOfRanges = ranges,
               .maxNumRangeTreeNodes = (uint32_t)ranges);
    if (!CUPTI(RangeProfilerGetCounterDataSize, &size))
        return false;
    g_byte_array_set_size(data, (guint)size.counterDataSize);
    memset(data->data, 0, data->len);
    /* A range for each launch. One around them all would hold some 45 us of idle time, and read a
     * saturated 180 us kernel as 70% busy. */
    return CUPTI(RangeProfilerCounterDataImageInitialize,
                 &PARAMS(RangeProfiler_CounterDataImage_Initialize,
                         .pRangeProfilerObject = cupti.profiler, .counterDataSize = data->len,
                         .pCounterData = data->data)) &&
           CUPTI(RangeProfilerSetConfig,
                 &PARAMS(RangeProfiler_SetConfig, .pRangeProfilerObject = cupti.profiler,
                         .configSize = cupti.config_size, .pConfig = cupti.config,
                         .counterDataImageSize = data->len, .pCounterDataImage = data->data,
                         .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay,
                         .maxRangesPerPass = ranges, .numNestingLevels = 1, .minNestingLevel = 1,
                         .targetNestingLevel = 1));
}

static bool weigh_by_time(const GByteArray *data, kb_counters *counters, GError **error)
{
    CUpti_RangeProfiler_GetCounterDataInfo_Params info =
        PARAMS(RangeProfiler_GetCounterDataInfo, .pCounterDataImage = data->data,
               .counterDataImageSize = data->len);
    if (!CUPTI(RangeProfilerGetCounterDataInfo, &info))
        return false;
    double totals[METRICS] = {0};
    for (size_t range = 0; range < info.numTotalRanges; range++) {
        double values[METRICS];
        if (!CUPTI(ProfilerHostEvaluateToGpuValues,
                   &PARAMS(Profiler_Host_EvaluateToGpuValues, .pHostObject = cupti.host,
                           .pCounterDataImage = data->data, .counterDataImageSize = data->len,
                           .rangeIndex = range, .ppMetricNames = metrics, .numMetrics = METRICS,
                           .pMetricValues = values)))
            return false;
        for (int i = 0; i < METRICS; i++)
            totals[i] += values[i] * (i < BYTES ? values[TIME] : 1);
    }
    *counters = (kb_counters){totals[SM] / totals[TIME], totals[DRAM] / totals[TIME],
                              totals[L2] / totals[TIME], totals[BYTES]};
    return isfinite(counters->sm_percent + counters->dram_percent + counters->l2_percent) ||
           kb_fail(error, KB_ERROR_MACHINE, "this GPU does not give the throughput counters");
}

/* A failure ends this runner, so there is nothing to undo. */
static bool read_counters(kb_call_part prepare, kb_call_part launch, kb_module *module,
                          const kb_job *job, int launches, kb_counters *counters, GError **error)
{
    g_autoptr(GByteArray) data = g_byte_array_new();
    size_t ranges = (size_t)CLAMP(launches, 1, MOST_RANGES);
    if ((!cupti.config && !open_counters(error)) || !configure(data, ranges, error))
        return false;
    CUpti_RangeProfiler_Stop_Params stop =
        PARAMS(RangeProfiler_Stop, .pRangeProfilerObject = cupti.profiler);
    while (!stop.isAllPassSubmitted) {
        if (!prepare(module, job, error) ||
            !CUPTI(RangeProfilerStart,
                   &PARAMS(RangeProfiler_Start, .pRangeProfilerObject = cupti.profiler)) ||
            !launch(module, job, error) || !CUPTI(RangeProfilerStop, &stop))
            return false;
    }
    return CUPTI(RangeProfilerDecodeData,
                 &PARAMS(RangeProfiler_DecodeData, .pRangeProfilerObject = cupti.profiler)) &&
           weigh_by_time(data, counters, error);
}

bool kb_cuda_read_counters(kb_call_part prepare, kb_call_part launch, kb_module *module,
                           const kb_job *job, int launches, kb_counters *counters, GError **error)
{
    kb_die_after(ITIMER_REAL, SETUP_S + KB_MAX_CALLS * job->per_call_s);
    bool counted = read_counters(prepare, launch, module, job, launches, counters, error);
    kb_die_after(ITIMER_REAL, 0);
    return counted;
}

void kb_cuda_release_counters(void)
{
    if (cupti.profiler)
        cupti.cuptiRangeProfilerDisable(
            &PARAMS(RangeProfiler_Disable, .pRangeProfilerObject = cupti.profiler));
    cupti.profiler = NULL;
}
