#ifndef KBAND_TENSOR_MAP
#define KBAND_TENSOR_MAP

#include <initializer_list>

namespace kband_export
{
template <class T>
bool describe(CUtensorMap *map, const T *start, std::initializer_list<int64_t> sizes,
              std::initializer_list<int64_t> box, int64_t swizzle)
{
    static void *encode = [] {
        void *found = nullptr;
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000,
                                         cudaEnableDefault);
        return found;
    }();
    cuuint64_t dims[5], strides[5], stride = sizeof(T);
    cuuint32_t tile[5], steps[5], rank = (cuuint32_t)sizes.size();
    for (cuuint32_t i = 0; i < rank; i++) {
        dims[i] = (cuuint64_t)sizes.begin()[rank - 1 - i];
        strides[i] = stride *= dims[i];
        tile[i] = (cuuint32_t)box.begin()[rank - 1 - i];
        steps[i] = 1;
    }
    CUtensorMapDataType type = std::is_same_v<T, double>          ? CU_TENSOR_MAP_DATA_TYPE_FLOAT64
                               : std::is_same_v<T, float>         ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32
                               : std::is_same_v<T, __half>        ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16
                               : std::is_same_v<T, __nv_bfloat16> ? CU_TENSOR_MAP_DATA_TYPE_BFLOAT16
                               : sizeof(T) == 1                   ? CU_TENSOR_MAP_DATA_TYPE_UINT8
                               : sizeof(T) == 2                   ? CU_TENSOR_MAP_DATA_TYPE_UINT16
                               : sizeof(T) == 4                   ? CU_TENSOR_MAP_DATA_TYPE_INT32
                                                                  : CU_TENSOR_MAP_DATA_TYPE_INT64;
    return encode && ((decltype(cuTensorMapEncodeTiled) *)encode)(
                         map, type, rank, (void *)start, dims, strides, tile, steps,
                         CU_TENSOR_MAP_INTERLEAVE_NONE,
                         swizzle == 128  ? CU_TENSOR_MAP_SWIZZLE_128B
                         : swizzle == 64 ? CU_TENSOR_MAP_SWIZZLE_64B
                         : swizzle == 32 ? CU_TENSOR_MAP_SWIZZLE_32B
                                         : CU_TENSOR_MAP_SWIZZLE_NONE,
                         CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                         CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}
} // namespace kband_export

#endif
