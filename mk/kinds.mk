# The TBB threading layer of PyPI's Numba, for tests/e2e/test_kinds.py.
TEST_PACKAGES += libtbb12
