"""finder.py CUDART CUBLAS CUDNN: starter.c's calls, by dlopen and dlsym."""

import ctypes
import sys

cudart, cublas, cudnn = (ctypes.CDLL(path) for path in sys.argv[1:])
made = ctypes.byref(ctypes.c_void_p())
codes = {
    "cudaGetDeviceCount": cudart.cudaGetDeviceCount(made),
    "cudaMalloc": cudart.cudaMalloc(made, ctypes.c_size_t(4096)),
    "cublasCreate": cublas.cublasCreate_v2(made),
    "cudnnCreate": cudnn.cudnnCreate(made),
}
for call, code in codes.items():
    print("call", call, code)
sys.exit(any(codes.values()))
