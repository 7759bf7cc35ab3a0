/* What the doctor's children do. docs/doctor.md gives the methods and the thresholds. */
#ifndef EBB_TOOLS_DOCTOR_EXAMINATIONS_H
#define EBB_TOOLS_DOCTOR_EXAMINATIONS_H

#include "tools/ebb/doctor/patient.h"

/* AddressSanitizer holds on to freed memory, so under it resident memory says nothing. */
#if defined(__SANITIZE_ADDRESS__)
#define RESIDENT_MEMORY_TELLS 0
#elif defined(__has_feature)
#define RESIDENT_MEMORY_TELLS (!__has_feature(address_sanitizer))
#else
#define RESIDENT_MEMORY_TELLS 1
#endif

examination examine_growth;
examination examine_spike;

/* The first writes the study's `reference`, and the second compares with that. */
examination record_reference;
examination examine_difference;

#endif
