add_subdirectory(fuzz)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(traindiff_unit_tests ${sources})
target_link_libraries(traindiff_unit_tests PRIVATE traindiff_commands traindiff_render traindiff_cuda
                      traindiff_fuzz_targets Catch2::Catch2)
target_include_directories(traindiff_unit_tests PRIVATE unit gpu)
set_source_files_properties(unit/cuda/digest_kernel_test.cpp
                            PROPERTIES COMPILE_OPTIONS -O1 COMPILE_DEFINITIONS XXH_INLINE_ALL)
# Tests compile faster unoptimised, which costs time only in those that run thousands of trials.
target_compile_options(traindiff_unit_tests PRIVATE -O0)
set_source_files_properties(unit/experiment/proof_test.cpp unit/experiment/search_test.cpp
                            unit/experiment/replay_search_test.cpp
                            PROPERTIES COMPILE_OPTIONS -O2)
add_test(NAME unit COMMAND traindiff_unit_tests)

# Programs that the end-to-end tests launch.
add_executable(native_chance scripts/native_chance.cpp)
add_executable(native_client scripts/native_chance.cpp)
target_compile_definitions(native_client PRIVATE WITH_TLS)
add_executable(native_training scripts/native_training.c)
add_executable(wrapped_training scripts/wrapped_training.cpp)
add_executable(marked_trainings scripts/marked_trainings.cpp)
add_executable(parity_training scripts/parity_training.cpp)
add_executable(bit_flip scripts/bit_flip.c)
foreach(program native_training wrapped_training marked_trainings parity_training bit_flip)
  target_link_libraries(${program} PRIVATE traindiff::recorder)
endforeach()

add_executable(file_operations scripts/file_operations.c)
add_executable(static_file_operations scripts/file_operations.c)
target_link_options(static_file_operations PRIVATE -static -fno-sanitize=all)
target_compile_options(static_file_operations PRIVATE -fno-sanitize=all)

add_subdirectory(gpu)
