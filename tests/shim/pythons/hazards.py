"""The moments at which reading a stack could do harm: hazards.py NAME."""

import atexit
import ctypes
import os
import sys
import threading

from gpu import allocate, arguments, seen, sizes, tell


def on_threads(work, count=1):
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def crowd():
    def work(depth=40):
        allocate()
        return depth and work(depth - 1)

    on_threads(work, 8)


def small_stack():
    threading.stack_size(max(64 << 10, os.sysconf("SC_THREAD_STACK_MIN")))
    on_threads(allocate)


def without_state():
    library = ctypes.CDLL(sys.argv[2])
    size = arguments()[2]
    seen.append([size.value, [], library.allocate_on_new_thread(size)])


def fork():
    if os.fork() == 0:
        allocate()
        on_threads(allocate)
        tell()
        os._exit(0)
    os._exit(os.wait()[1] != 0)


def fork_on_thread():
    on_threads(fork)


def at_exit():
    atexit.register(tell)
    atexit.register(allocate)
    ctypes.CDLL(sys.argv[2]).allocate_after_python()
    sys.exit()


def daemons():
    """Python frees their state while they are in a call that never takes the GIL back."""
    library = ctypes.CDLL(sys.argv[2])

    # A framework's frames are all searched, so these threads spend their time reading them.
    source = "def work(depth=900):\n    work(depth - 1) if depth else library.allocate_for_ever()"
    scope = {"library": library}
    exec(compile(source, "/x/site-packages/torch/deep.py", "exec"), scope)
    # After the shim's own function at exit, which takes a lock that a frozen thread may hold.
    atexit.register(library.freeze_until_exit, 6)
    allocate()
    for _ in range(6):
        threading.Thread(target=scope["work"], daemon=True).start()


def subinterpreter():
    source = f"import sys; sys.path[:] = {sys.path}; import gpu; next(gpu.sizes); gpu.allocate()"
    allocate()
    assert ctypes.PyDLL(sys.argv[2]).run_in_subinterpreter(source.encode()) == 0
    next(sizes)
    allocate()


def greenlets():
    from greenlet import getcurrent, greenlet

    def work(depth):
        allocate()
        main.switch()
        return depth and work(depth - 1)

    main = getcurrent()
    all_of_them = [greenlet(work) for _ in range(3)]
    for _ in range(4):
        for each in all_of_them:
            each.switch(3)
        allocate()


globals()[sys.argv[1]]()
tell()
