add_executable(device_training device_training.cpp)
target_link_libraries(device_training PRIVATE traindiff_options traindiff::recorder ${CMAKE_DL_LIBS})

# Stand-ins for NVIDIA's libraries, each in a folder that a test puts on LD_LIBRARY_PATH.
function(traindiff_fake name source)
  add_library(fake_${name} SHARED ${source})
  target_link_libraries(fake_${name} PRIVATE traindiff_options)
  set_target_properties(fake_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fakes/${name})
endfunction()
traindiff_fake(cuda fake_driver.cpp)
traindiff_fake(nvidia-ml fake_nvml.c)
