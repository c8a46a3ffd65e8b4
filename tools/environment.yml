# What the tests use that Debian lacks, or has in too old a version.
channels: [conda-forge]
dependencies:
  - cuda-nvcc-tools=13.0 # ptxas, as in driver 580
  - hip-runtime-amd=6.3.3
  - mesa-lavapipe=26.2.3
  - spirv-tools=2026.4
  - vulkan-validation-layers=1.4.341
  - wgpu-native=27.0.4.0
