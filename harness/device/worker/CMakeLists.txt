fuselab_module(worker USES fuselab_protocol PRIVATE Threads::Threads ${CMAKE_DL_LIBS} EXCEPT main.cpp)
target_include_directories(fuselab_worker PRIVATE ${OpenCL_INCLUDE_DIR})
add_executable(fuselab-worker main.cpp)
# A board then needs nothing but glibc.
set(own_runtime -static-libstdc++ -static-libgcc)
# At its fixed low address, the worker's own code stays out of the log that instructions are counted from.
# Instrumented kernels call its functions.
set(worker_linking ${own_runtime} -no-pie -Wl,--export-dynamic-symbol=fuselab_*)
# It is sent to far machines, so it is kept small.
target_link_libraries(fuselab-worker PRIVATE fuselab_worker ${worker_linking} $<$<CONFIG:Release>:-s>)

add_executable(fuselab-count counter/main.cpp)
target_link_libraries(fuselab-count PRIVATE ${own_runtime})
target_include_directories(fuselab-count PRIVATE ${PROJECT_BINARY_DIR}/include/worker)
set_target_properties(fuselab_worker fuselab-worker fuselab-count PROPERTIES FUSELAB_UNSANITIZED ON)
if(FUSELAB_SANITIZE)
  # The worker then needs a copy of the reference without the sanitizers.
  foreach(part reference reference/common)
    get_filename_component(name ${part} NAME)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${part}/*.cpp)
    add_library(fuselab_worker_${name} OBJECT ${sources})
    set_target_properties(fuselab_worker_${name} PROPERTIES FUSELAB_UNSANITIZED ON)
    target_link_libraries(fuselab_worker_${name} PRIVATE fuselab_reference fmt::fmt-header-only)
    target_link_libraries(fuselab-worker PRIVATE fuselab_worker_${name})
  endforeach()
endif()

add_custom_target(fuselab_workers ALL DEPENDS fuselab-worker fuselab-count)

# fuselab_cpu_worker(ARCH PROCESSORS TRIPLE LOADER) makes fuselab-worker-ARCH, which runs that instruction set's
# kernels. On other processors it needs a cross compiler. FUSELAB_ARCH_ROOT is then where that keeps the loader
# and the libraries, which QEMU needs.
function(fuselab_cpu_worker arch processors triple loader)
  set(worker ${PROJECT_BINARY_DIR}/fuselab-worker-${arch})
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${arch})
  string(TOUPPER FUSELAB_${arch} prefix)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES ${processors})
    file(CREATE_LINK fuselab-worker ${worker} SYMBOLIC)
    return()
  endif()
  find_program(${prefix}_CXX ${triple}-g++)
  set(compiler ${${prefix}_CXX})
  if(NOT compiler)
    return()
  endif()
  execute_process(COMMAND ${compiler} -print-file-name=${loader} OUTPUT_VARIABLE root OUTPUT_STRIP_TRAILING_WHITESPACE)
  get_filename_component(root ${root}/../.. ABSOLUTE)
  set(${prefix}_ROOT ${root} CACHE INTERNAL "")
  # Only these headers, not the rest of the host's include folder.
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ${OpenCL_INCLUDE_DIR}/CL ${folder}/CL SYMBOLIC)
  file(CREATE_LINK ${fmt_INCLUDE_DIR}/fmt ${folder}/fmt SYMBOLIC)
  foreach(part harness/device/worker reference/common reference)
    get_filename_component(name ${part} NAME)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${part}/*.cpp)
    list(TRANSFORM sources REPLACE ".+" "#include \"\\0\"\n" OUTPUT_VARIABLE lines)
    string(JOIN "" text ${lines})
    set(source ${folder}/${name}.cpp)
    file(CONFIGURE OUTPUT ${source} CONTENT "${text}" @ONLY)
    set(object ${folder}/${name}.o)
    add_custom_command(
      OUTPUT ${object}
      COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${compiler} -std=c++20 -O2 ${FUSELAB_WARNINGS} ${ARGN}
              -ffp-contract=off -DFMT_HEADER_ONLY -I${PROJECT_SOURCE_DIR} -isystem ${folder}
              -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source}
      DEPFILE ${object}.d
      COMMENT "Building ${part} for ${arch}"
      VERBATIM COMMAND_EXPAND_LISTS)
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(
    OUTPUT ${worker}
    COMMAND ${compiler} ${objects} ${worker_linking} -s -pthread -ldl -o ${worker}
    DEPENDS ${objects}
    COMMENT "Linking fuselab-worker-${arch}"
    VERBATIM)
  add_custom_target(fuselab_worker_${arch} ALL DEPENDS ${worker})
endfunction()

fuselab_cpu_worker(aarch64 "aarch64|arm64" aarch64-linux-gnu ld-linux-aarch64.so.1)
fuselab_cpu_worker(armv7 "armv7|armv8l" arm-linux-gnueabihf ld-linux-armhf.so.3 -Wno-psabi -D_FILE_OFFSET_BITS=64)
if(TARGET fuselab_worker_aarch64)
  add_dependencies(fuselab_workers fuselab_worker_aarch64)
elseif(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  message(WARNING "aarch64-linux-gnu-g++ is missing, so this build will have no AArch64 device")
endif()
