file(GLOB sources CONFIGURE_DEPENDS *.c)
ebb_add_backend(simd ${sources})
target_link_libraries(ebb_simd PRIVATE ebb_plugin_common)

# Only vector/ is compiled for an instruction set, so the rest runs on any CPU.
file(GLOB vector_sources CONFIGURE_DEPENDS vector/*.c)
set(level -O2)
if(EBB_SANITIZE) # with their checks, the unrolled loops take minutes to compile at that level
  set(level -O1 -g1)
endif()
function(add_instruction_set name)
  string(TOUPPER ${name} upper)
  add_library(ebb_simd_${name} OBJECT ${vector_sources})
  target_link_libraries(ebb_simd_${name} PRIVATE ebb_sources)
  target_compile_definitions(ebb_simd_${name} PRIVATE SIMD_SET_${upper})
  target_compile_options(ebb_simd_${name} PRIVATE
    ${level} -ffp-contract=fast -fno-math-errno ${ARGN})
  target_link_libraries(ebb_simd PRIVATE ebb_simd_${name})
endfunction()

# Interleaves the long chains of several vectors' formulas, which a CPU cannot do by itself.
set_source_files_properties(vector/maps.c vector/reductions.c PROPERTIES COMPILE_OPTIONS
  "$<$<C_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")

add_instruction_set(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mavx512vl -mfma)
  # The linter reads each file once, as the widest set.
  set_target_properties(ebb_simd_portable ebb_simd_avx2 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
