# Compiles `kernel_sources` once for each instruction set, and adds the results to `objects`.
# src/core/isa.c checks for the same features at run time.

set(flags_portable "")
set(flags_avx2 -mavx2 -mfma -mbmi2)
set(flags_avx512 ${flags_avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
    -mprefer-vector-width=512)
if(NOT APPLE) # where every arm64 processor has it, and -march would hide the rest
    set(flags_neon -march=armv8.2-a+dotprod)
endif()

if(processor MATCHES "x86_64|AMD64")
    set(instruction_sets portable avx2 avx512)
elseif(processor MATCHES "aarch64|arm64")
    set(instruction_sets portable neon)
else()
    set(instruction_sets portable)
endif()

foreach(isa ${instruction_sets})
    string(TOUPPER ${isa} upper)
    add_library(kernels_${isa} OBJECT ${kernel_sources})
    target_link_libraries(kernels_${isa} PRIVATE pixhound_internal)
    target_compile_definitions(kernels_${isa} PRIVATE PXI_KERNEL_ISA=${isa} PXI_KERNEL_${upper})
    target_compile_options(kernels_${isa} PRIVATE ${flags_${isa}} -Wno-psabi)
    if(PIXHOUND_FUZZ) # tracing each comparison of an inner loop would take most of the fuzzer's time
        target_compile_options(kernels_${isa} PRIVATE -fno-sanitize=fuzzer-no-link -O2)
    endif()
    list(APPEND objects $<TARGET_OBJECTS:kernels_${isa}>)
endforeach()
