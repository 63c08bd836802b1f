# user/symbols/ opens Capstone when it first needs it, so it wants only Capstone's headers here.
# Before glibc 2.34, dlopen() had a library of its own.
EXTRA_LIBS += -ldl
