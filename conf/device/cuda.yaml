type: cuda  # a torch device type
index: null  # which card; null is the first, or all of them in a sweep
