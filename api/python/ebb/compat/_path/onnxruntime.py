from ebb.compat._redirect import become_onnxruntime

become_onnxruntime()
