fuselab_module(worker USES fuselab_protocol PRIVATE Threads::Threads ${CMAKE_DL_LIBS} EXCEPT main.cpp)
target_include_directories(fuselab_worker PRIVATE ${OpenCL_INCLUDE_DIR})
add_executable(fuselab-worker main.cpp)
# A board then needs nothing but glibc.
set(own_runtime -static-libstdc++ -static-libgcc)
# At its fixed low address, the worker's own code stays out of the log that instructions are counted from.
set(worker_linking ${own_runtime} -no-pie)
target_link_libraries(fuselab-worker PRIVATE fuselab_worker ${worker_linking})

add_executable(fuselab-count counter/main.cpp)
target_link_libraries(fuselab-count PRIVATE ${own_runtime})
target_include_directories(fuselab-count PRIVATE ${PROJECT_BINARY_DIR}/include/worker)
set_target_properties(fuselab_worker fuselab-worker fuselab-count PROPERTIES FUSELAB_UNSANITIZED ON)

add_custom_target(fuselab_workers ALL DEPENDS fuselab-worker fuselab-count)

# On other hosts, NEON runs in a second worker that is built for AArch64.
find_program(FUSELAB_CROSS_CXX aarch64-linux-gnu-g++)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  file(CREATE_LINK fuselab-worker ${PROJECT_BINARY_DIR}/fuselab-worker-aarch64 SYMBOLIC)
elseif(FUSELAB_CROSS_CXX)
  # Only the OpenCL headers, not the rest of the host's include folder.
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/aarch64)
  file(CREATE_LINK ${OpenCL_INCLUDE_DIR}/CL ${CMAKE_CURRENT_BINARY_DIR}/aarch64/CL SYMBOLIC)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/aarch64/${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${FUSELAB_CROSS_CXX} -std=c++20 -O2 ${FUSELAB_WARNINGS}
              -I${PROJECT_SOURCE_DIR} -isystem ${CMAKE_CURRENT_BINARY_DIR}/aarch64
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building ${name}.cpp for AArch64"
      VERBATIM COMMAND_EXPAND_LISTS)
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/fuselab-worker-aarch64
    COMMAND ${FUSELAB_CROSS_CXX} ${objects} ${worker_linking} -s -pthread -ldl -o ${PROJECT_BINARY_DIR}/fuselab-worker-aarch64
    DEPENDS ${objects}
    COMMENT "Linking fuselab-worker-aarch64"
    VERBATIM)
  add_custom_target(fuselab_worker_aarch64 DEPENDS ${PROJECT_BINARY_DIR}/fuselab-worker-aarch64)
  add_dependencies(fuselab_workers fuselab_worker_aarch64)
else()
  message(WARNING "aarch64-linux-gnu-g++ is missing, so this build will have no NEON device")
endif()
