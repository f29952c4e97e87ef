#pragma once

// Calls a host function with arguments that are checked on their way into its parameters.

#include <cuda_runtime.h>
#include <tuple>
#include <type_traits>
#include <utility>

namespace kband_entry
{
template <class Parameter, class Given> Parameter convert(const void *at, bool &fits)
{
    Given given = *static_cast<const Given *>(at);
    if constexpr (std::is_pointer_v<Parameter> && std::is_same_v<Given, long long>) {
        fits &= given == 0;
        return nullptr;
    } else if constexpr (std::is_integral_v<Parameter> && std::is_arithmetic_v<Given>) {
        fits &= static_cast<Given>(static_cast<Parameter>(given)) == given &&
                (std::is_signed_v<Parameter> || given >= 0);
    }
    if constexpr (!std::is_pointer_v<Parameter> || !std::is_same_v<Given, long long>)
        return static_cast<Parameter>(given);
}

template <class... Given, class Result, class... Parameter>
const char *call(Result (*function)(Parameter...), const void *const *at)
{
    static_assert(sizeof...(Given) == sizeof...(Parameter),
                  "the call line and the function differ in their number of arguments");
    bool fits = true;
    // Braces evaluate in order.
    std::tuple<std::decay_t<Parameter>...> arguments{
        convert<std::decay_t<Parameter>, Given>(*at++, fits)...};
    if (!fits)
        return "a number does not fit its parameter's type";
    cudaError_t status = cudaSuccess;
    if constexpr (std::is_same_v<Result, cudaError_t>)
        status = std::apply(function, arguments);
    else
        std::apply(function, arguments);
    status = status == cudaSuccess ? cudaGetLastError() : status;
    return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
} // namespace kband_entry
