# An installation has the layout of the build tree, in which the program finds its parts.
include(CMakePackageConfigHelpers)

install(TARGETS traindiff RUNTIME DESTINATION bin)
install(DIRECTORY ${TRAINDIFF_RUNTIME_DIR} DESTINATION lib USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE PATTERN libtraindiff.so EXCLUDE)
set_target_properties(traindiff_recorder PROPERTIES EXPORT_NAME recorder)
install(TARGETS traindiff_recorder EXPORT traindiff LIBRARY DESTINATION lib/traindiff
        INCLUDES DESTINATION include)
install(DIRECTORY include/traindiff DESTINATION include)
install(FILES julia/Traindiff.jl DESTINATION share/traindiff)

install(EXPORT traindiff NAMESPACE traindiff:: FILE traindiffConfig.cmake
        DESTINATION lib/cmake/traindiff)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/traindiffConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/traindiffConfigVersion.cmake DESTINATION lib/cmake/traindiff)

# A wheel has all that within the package, beside what starts it.
if(SKBUILD)
  install(DIRECTORY packaging/traindiff DESTINATION ${SKBUILD_PLATLIB_DIR}
          PATTERN __pycache__ EXCLUDE)
endif()
