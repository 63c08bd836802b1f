# The Python files that the hook embeds.

$(BUILD)/user/numba/hook.o: user/python/hook/sitecustomize.py $(wildcard user/python/jitline/*.py)
