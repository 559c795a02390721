# The host's side of device digests. It finds the driver at run time, so it builds without CUDA.
file(GLOB_RECURSE module_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} module/*.cpp)
traindiff_component(cuda EXCLUDE ${module_sources} PUBLIC traindiff_protocol traindiff_tensor PRIVATE ${CMAKE_DL_LIBS})

add_subdirectory(module)
