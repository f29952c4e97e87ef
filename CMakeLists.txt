cmake_minimum_required(VERSION 3.25)
project(kband VERSION 0.1.0 LANGUAGES C)

option(KBAND_CUDA "Build the CUDA back end when a toolkit is found" ON)
option(KBAND_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(KBAND_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${KBAND_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE KB_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})
if(KBAND_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(BASE REQUIRED IMPORTED_TARGET gio-2.0>=2.74 libcjson inih)
pkg_check_modules(GSL REQUIRED IMPORTED_TARGET gsl)
pkg_check_modules(CURL REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)

include(cmake/assets.cmake)
include(cmake/cuda.cmake)

# kband_library(NAME SOURCES glob... USES library...)
function(kband_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${ARG_SOURCES})
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARG_USES})
endfunction()

kband_library(kb_common SOURCES common/*.c USES kb_assets PkgConfig::BASE m)
kband_library(kb_model SOURCES agent/model/*.c USES kb_common PkgConfig::CURL)
kband_library(kb_problem SOURCES profiler/problem/*.c USES kb_common)
kband_library(kb_profiler
  SOURCES profiler/*.c profiler/compile/*.c profiler/cpu/*.c profiler/data/*.c profiler/judge/*.c
          profiler/process/*.c profiler/python/*.c profiler/runner/*.c ${cuda_sources}
  USES kb_problem kb_cuda_headers PkgConfig::GSL PkgConfig::SECCOMP ${CMAKE_DL_LIBS})
kband_library(kb_bandit SOURCES bandit/*.c USES PkgConfig::BASE PkgConfig::GSL)
kband_library(kb_strategies SOURCES strategies/*.c USES kb_common)
kband_library(kb_agent SOURCES agent/ablate/*.c agent/cli/*.c agent/daemon/*.c agent/mcp/*.c
  agent/report/*.c agent/run/*.c
  agent/search/*.c
  USES kb_bandit kb_model kb_profiler kb_strategies PkgConfig::SQLITE)

add_executable(kband agent/main.c)
target_link_libraries(kband PRIVATE kb_agent)
include(cmake/python.cmake)

file(GLOB bench_sources CONFIGURE_DEPENDS benchmarks/judge/*.c)
add_executable(kband-bench ${bench_sources})
target_link_libraries(kband-bench PRIVATE kb_model kb_profiler)

include(CTest)
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
include(cmake/package.cmake)
