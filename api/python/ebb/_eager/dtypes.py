"""The types of tensors, which are NumPy's. bfloat16 is that of the package ml-dtypes."""

import numpy as np

bool = np.dtype("bool")
float16 = np.dtype("float16")
float32 = np.dtype("float32")
float64 = np.dtype("float64")
int8 = np.dtype("int8")
int16 = np.dtype("int16")
int32 = np.dtype("int32")
int64 = np.dtype("int64")
uint8 = np.dtype("uint8")
uint16 = np.dtype("uint16")
uint32 = np.dtype("uint32")
uint64 = np.dtype("uint64")
half, float, double, long = float16, float32, float64, int64
