file(GLOB helper_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} hdf5/helper/*.cpp)
traindiff_component(formats EXCLUDE ${helper_sources} PUBLIC traindiff_tensor
                    PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto SQLite::SQLite3 ZLIB::ZLIB ${ZSTD_LIBRARY}
                    ${SNAPPY_LIBRARY} ${BLOSC_LIBRARY} ${ARCHIVE_LIBRARY} ${LZMA_LIBRARY} ${LZ4_LIBRARY}
                    ${BZIP2_LIBRARY})
# A fused multiply-add would change the bits of dequantized values.
target_compile_options(traindiff_formats PRIVATE -ffp-contract=off)

add_executable(traindiff-hdf5 ${helper_sources})
target_link_libraries(traindiff-hdf5 PRIVATE traindiff_formats HDF5::HDF5)
set_target_properties(traindiff-hdf5 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TRAINDIFF_RUNTIME_DIR})
