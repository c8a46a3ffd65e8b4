# A PyTorch for the CPU alone, for the Python module's tests: a tenth of the download of PyPI's. It brings an older
# Python of its own, which also tries the module's stable ABI.
channels: [conda-forge]
dependencies:
  - pytorch-cpu=2.14.1
  - pytest
