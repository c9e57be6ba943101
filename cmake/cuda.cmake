# Decides whether to build the CUDA back end, and for what. Leaves in `rowpool_cuda_omitted` why not.

set(rowpool_cuda_omitted "")
string(TOUPPER "${ROWPOOL_CUDA}" cuda_choice)
if(NOT cuda_choice)
  set(rowpool_cuda_omitted "ROWPOOL_CUDA was off")
elseif(ROWPOOL_CORE_ONLY AND cuda_choice STREQUAL "AUTO")
  set(rowpool_cuda_omitted "ROWPOOL_CORE_ONLY was on")
else()
  find_package(CUDAToolkit QUIET GLOBAL)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    set(rowpool_cuda_omitted "no CUDA Toolkit was found (put nvcc on the PATH, or set CUDAToolkit_ROOT)")
  elseif(CUDAToolkit_VERSION VERSION_LESS 12)
    set(rowpool_cuda_omitted "the CUDA Toolkit is ${CUDAToolkit_VERSION}, and C++20 needs 12 or later")
  elseif(CMAKE_CROSSCOMPILING AND cuda_choice STREQUAL "AUTO")
    set(rowpool_cuda_omitted "this is a cross build, and ROWPOOL_CUDA was not ON")
  endif()
  if(rowpool_cuda_omitted AND NOT cuda_choice STREQUAL "AUTO")
    message(FATAL_ERROR "ROWPOOL_CUDA is ${ROWPOOL_CUDA}, but ${rowpool_cuda_omitted}")
  endif()
endif()

if(NOT rowpool_cuda_omitted AND cuda_choice STREQUAL "AUTO" AND NOT CMAKE_CUDA_COMPILER)
  # Such as with a host compiler that is too new for it, which must not stop a build for the CPU.
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -std=c++20 -x cu -E /dev/null
                  RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed AND NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
    set(rowpool_cuda_omitted "nvcc does not work here (set ROWPOOL_CUDA=ON to see why)")
  endif()
endif()
if(rowpool_cuda_omitted)
  return()
endif()

if(NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # The PTX of 75 runs on any GPU that has no code of its own here, and that of 90 does so better.
  set(CMAKE_CUDA_ARCHITECTURES 75 80-real 89-real 90)
  if(CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND CMAKE_CUDA_ARCHITECTURES 100-real 120-real)
  endif()
endif()
enable_language(CUDA)

string(TOUPPER "${CMAKE_CUDA_RUNTIME_LIBRARY}" cuda_runtime)
if(cuda_runtime STREQUAL "SHARED")
  set(rowpool_cuda_runtime CUDA::cudart)
  set(rowpool_cuda_rpath ${CUDAToolkit_LIBRARY_DIR})
elseif(cuda_runtime STREQUAL "NONE")
  set(rowpool_cuda_runtime CUDA::toolkit)
else()
  set(rowpool_cuda_runtime CUDA::cudart_static)
endif()
message(STATUS "Rowpool: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}, with ${rowpool_cuda_runtime}")

# A parent project compiles the kernels only if it links them.
function(rowpool_cuda_component name)
  set_property(TARGET rowpool_${name} APPEND PROPERTY INSTALL_RPATH ${rowpool_cuda_rpath})
  if(NOT rowpool_IS_TOP_LEVEL AND NOT ROWPOOL_INSTALL)
    set_target_properties(rowpool_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

function(_rowpool_keep_cuda_files_apart target)
  get_target_property(files ${target} SOURCES)
  list(FILTER files INCLUDE REGEX "\\.cu$")
  if(files)
    set_source_files_properties(${files} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endfunction()

# Settings for the .cu files of anything compiled here.
function(rowpool_cuda_target target)
  # CMake 3.25 does not ask nvcc for C++20. Contraction could change a quantized byte. The kernels fuse where they mean to.
  # Compressed, the machine code takes a fraction of the room in each program that links it.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20 -fmad=false -Xfatbin=-compress-all -Xcompiler=-Wall,-Wextra
                               $<$<BOOL:${ROWPOOL_WERROR}>:-Werror=all-warnings>>)
  # From CMake 3.31 on, a unity build would merge .cu files too, into one long compile.
  cmake_language(EVAL CODE "cmake_language(DEFER CALL _rowpool_keep_cuda_files_apart ${target})")
endfunction()
