type: auto  # CUDA if there is one and the work is heavy enough to gain from it, else the CPU
index: null  # which card; null is the first, or all of them in a sweep
