# Builds prompts, settings, examples and device sources into the binary as a GResource.
file(GLOB_RECURSE assets CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  prompts/*.md config/*.ini strategies/*.ini agent/report/page/* agent/export/support/*
  benchmarks/cuda/swiglu.cu benchmarks/c/matmul.c
  profiler/probes/* profiler/cuda/device/* profiler/data/element.h profiler/python/adapter/*.py)

list(TRANSFORM assets REPLACE "(.+)" "<file>\\1</file>" OUTPUT_VARIABLE entries)
list(JOIN entries "\n" entries)
file(CONFIGURE OUTPUT assets.xml
  CONTENT "<gresources><gresource prefix=\"/\">\n${entries}\n</gresource></gresources>\n")

find_program(COMPILE_RESOURCES glib-compile-resources REQUIRED)
add_custom_command(OUTPUT assets.c
  COMMAND ${COMPILE_RESOURCES} --generate-source --c-name kb_assets
          --sourcedir ${PROJECT_SOURCE_DIR} --target assets.c assets.xml
  DEPENDS ${assets} ${PROJECT_BINARY_DIR}/assets.xml)
add_library(kb_assets STATIC assets.c)
target_link_libraries(kb_assets PUBLIC PkgConfig::BASE)
