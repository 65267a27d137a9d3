"""endings.py HOW [WORD]: starts CUDA, and ends in one way."""

import ctypes
import os
import signal
import sys

from gpu import allocate

# Kept from the report by the patterns alone.
PASSWORD = "hunter2"


def lookup(*_):
    return {}["label"]  # raises


def uncaught():
    lookup()


def chained():
    try:
        try:
            lookup()
        except KeyError:
            int("x")  # is raised during
    except ValueError as error:
        raise RuntimeError("first\n\nsecond \udc80") from error  # is raised from


def long_chain(depth=9):
    if not depth:
        lookup()
    try:
        long_chain(depth - 1)
    except Exception as error:
        raise OSError(2, "wrapped", "name") from error


def recursion():
    recursion()  # recurses


def secret():
    lines = [
        "GET https://me:%s@host/x",
        "password: %s",
        os.environ["MY_TOKEN"],
        "a1" * 20 + " kept",
        "Command '['db', '--password', '%s']' failed",
        "Invalid header value b'Bearer %s'",
        "Qk9/sesameK+X" * 5 + " of /home/user1/projects/Vision/data/train/images",
    ]
    raise OSError(
        "\n".join(
            [*lines, *["filler " * 9] * 50, "max_tokens=5 key.dtype: half, keys: /0 end"]
        ).replace("%s", PASSWORD)
    )


class Noisy(Exception):
    def __str__(self):
        print("asked")
        return "noise"


def noisy():
    raise Noisy(3, "its argument")


def stored():
    """As TensorFlow does."""
    error = Noisy()
    error._message = "its attribute"
    raise error


def handled(leave):
    try:
        lookup()
    except KeyError:
        leave()


def exits():
    handled(lambda: sys.exit(1))


def exits_with_text():
    handled(lambda: sys.exit("gave up"))


def exits_at_once():
    handled(lambda: os._exit(3))


def exits_well():
    handled(sys.exit)


def exit_is_caught():
    try:
        exits()
    except SystemExit as error:
        print(error.code, error.args)
    sys.exit(1)


def tested():
    """As pytest does."""
    try:
        lookup()
    except KeyError:
        sys.last_type, sys.last_value, sys.last_traceback = sys.exc_info()
        sys.excepthook(*sys.exc_info())
    sys.exit(1)


def own_hook():
    sys.excepthook = lambda *_: print("hooked")
    lookup()


def own_hook_exits():
    sys.excepthook = lambda *_: os._exit(4)
    lookup()


def interrupted():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    while True:
        os.kill(os.getpid(), signal.SIGINT)  # is interrupted


def on_thread():
    import threading

    thread = threading.Thread(target=lookup)
    thread.start()
    thread.join()
    sys.exit(1)


def allocate_then(work):
    allocate()
    work()


def in_worker(method, work, *arguments):
    import multiprocessing

    worker = multiprocessing.get_context(method).Process(target=work, args=arguments)
    worker.start()
    worker.join()
    print(worker.exitcode)


def forked():
    in_worker("fork", lookup)


def forked_exits():
    """As torch.multiprocessing.spawn's do."""
    in_worker("fork", exits)


def forked_in_except():
    handled(lambda: in_worker("fork", sys.exit, 1))


def spawned():
    in_worker("spawn", allocate_then, lookup)


def relayed():
    """As a DataLoader does."""
    import traceback

    try:
        lookup()
    except KeyError:
        text = traceback.format_exc()
    raise RuntimeError("Caught KeyError in DataLoader worker process 0.\nOriginal " + text)


def segfault():
    if sys.argv[2] == "after":
        import faulthandler

        faulthandler.enable()
    ctypes.memset(16, 0, 1)  # faults


def looks():
    import inspect
    import multiprocessing

    print([signal.getsignal(number) for number in range(1, 32)])
    print(signal.signal(signal.SIGTERM, signal.SIG_DFL))
    print(
        sys.excepthook is sys.__excepthook__, sys.excepthook, os._exit, inspect.signature(os._exit)
    )
    process = multiprocessing.Process(name="a")
    process.name += "b"
    print(process.name, sys.gettrace(), sys.getprofile())
    for status in ("1", 1 << 40):
        try:
            os._exit(status)
        except (TypeError, OverflowError) as error:
            print(error)
    allocate()


if __name__ == "__main__":
    allocate()
    globals()[sys.argv[1]]()
