add_executable(kband-simulate play.c simulate.c world.c)
target_link_libraries(kband-simulate PRIVATE kb_agent)
set_target_properties(kband-simulate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
