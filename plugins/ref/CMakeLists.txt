file(GLOB sources CONFIGURE_DEPENDS *.c)
ebb_add_backend(ref ${sources})
target_link_libraries(ebb_ref PRIVATE ebb_plugin_common)
# Nothing here reads errno or the floating-point flags, and caring for them keeps loops scalar.
# Without contraction, results are the same with and without fused multiply-add.
# -fopenmp-simd honours one pragma, and brings in no OpenMP library.
target_compile_options(ebb_ref PRIVATE
  -fno-math-errno -fno-trapping-math -ffp-contract=off -fopenmp-simd
  $<$<CONFIG:Release>:-funroll-loops>)
