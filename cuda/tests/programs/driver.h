// Checks for calls of the driver API.
#pragma once
#include <cuda.h>

#include "check.h"

#define CU_GIVES(code, ...) driver_gives(code, (__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define CU(...) CU_GIVES(CUDA_SUCCESS, __VA_ARGS__)

inline void driver_gives(CUresult expected, CUresult found, const char *what, const char *file, int line) {
    const char *name = "unknown";
    cuGetErrorName(found, &name);
    check(found == expected, what, name, file, line);
}

inline int device_attribute(CUdevice_attribute which) {
    int value;
    CU(cuDeviceGetAttribute(&value, which, 0));
    return value;
}
