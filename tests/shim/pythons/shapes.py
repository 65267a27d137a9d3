"""shapes.py main|thread [NATIVES]: allocates from every shape of Python code, on that thread.

With the path of natives.so, it makes tensors in a pool instead."""

import asyncio
import contextlib
import functools
import itertools
import sys
import threading

from gpu import allocate, arguments, make_tensors_instead, seen, tell, with_gil
from witness import stack


def generator():
    allocate()
    try:
        yield
    except KeyError:
        allocate()
    yield from (allocate() for _ in range(2))


def generators():
    running = generator()
    next(running)
    running.throw(KeyError())
    list(running)


async def coroutine(depth):
    await asyncio.sleep(0)
    allocate()
    if depth:
        await coroutine(depth - 1)


def coroutines():
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        loop.run_until_complete(coroutine(3))


def comprehensions():
    [{j: allocate() for j in range(2)} for _ in range(2)]
    sorted([1, 2], key=lambda _: allocate() or 0)


def classes():
    class Tensor:
        allocate()

        def __init__(self):
            allocate()

        def __getitem__(self, index):
            allocate()

        def __del__(self):
            allocate()

        @property
        def size(self):
            allocate()

    # Often enough for the interpreter to specialize and inline these calls.
    for _ in range(40):
        _ = Tensor()[0], Tensor().size


def many_lines():
    # fmt: off
    max(
        allocate() or 1,

        allocate(
            with_gil
        ) or 2,
        functools.partial(
            allocate
        )() or 3,
    )
    # fmt: on


@contextlib.contextmanager
def managed():
    try:
        yield allocate()
    finally:
        allocate()


def exceptions():
    with contextlib.suppress(KeyError), managed():
        raise KeyError


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def run(source, file, name=None):
    scope = {"allocate": allocate}
    exec(compile(source, file, "exec"), scope)
    return scope.get(name)


def far_lines():
    """Steps too long for one entry of a table, forwards and back."""
    padding = "    x = [" + "x, " * 400 + "]\n"
    body = "    allocate()\n" + "\n" * 70000 + padding + "    allocate()\n"
    run("x = 0\nwhile not allocate() and x == 0:\n" + body, "far.py")


def names():
    class Path(str):
        pass

    for file in ("caf\xe9.py", "\u6a21\u578b.py", "\U0001f680.py", "bad\udcff.py", "", "a\nb.py"):
        run("def \u8bad\u7ec3():\n    allocate()\n\u8bad\u7ec3()", file)
    run("allocate()", Path("subclass\u6a21.py"))
    run("allocate()", "/" + "\u6a21long/" * 300 + "end.py")


def reused_addresses():
    """Each is freed before the next is made, and differs from it in one thing."""
    for i in range(10, 40):
        run("allocate()", f"file{i}.py")
    for i in range(10, 40):
        run(f"def f{i}():\n    allocate()\nf{i}()", "same.py")
    for i in range(30):
        run("def f():\n    x = 1" + "\n" * (i + 1) + "    allocate()\nf()", "same.py")
    for i in range(30):
        run("\n" * i + "def f():\n    allocate()\nf()", "same.py")
    for i in range(10, 40):
        run("allocate()", f"<eval_with_key>.{i} from /x/site-packages/torch/fx.py:1")
    for i in range(10, 40):
        run("allocate()", f"/x/site-packages/m{i}.py" if i < 20 else f"/app/m{i}.py")


def deep_framework():
    source = "def down(n, then):\n    return down(n - 1, then) if n else then()"
    down = run(source, "/x/site-packages/torch/deep.py", "down")
    source = "def f(block, into, size):\n    seen.append([size.value, stack(), malloc(into, size)])"
    innermost = run(source, "/x/site-packages/torch/memory.py", "f")
    innermost.__globals__.update(seen=seen, stack=stack, malloc=with_gil.cudaMalloc)
    for depth, cell in itertools.product((140, 300), range(10, 20)):
        scope = {"down": down, "depth": depth, "then": functools.partial(innermost, *arguments())}
        exec(compile("down(depth, then)", f"cell{cell}.py", "exec"), scope)


def traced():
    def tracer(frame, event, argument):
        if frame.f_code is recurse.__code__:
            allocate()
            return tracer

    sys.settrace(tracer)
    recurse(1)
    sys.settrace(None)


def everything():
    for shape in (generators, coroutines, comprehensions, classes, many_lines, exceptions):
        shape()
    for shape in (far_lines, names, reused_addresses, deep_framework, traced):
        shape()
    for depth in (0, 1, 100, 500):
        recurse(depth)
    tell()


if sys.argv[2:]:
    make_tensors_instead(sys.argv[2])
if "thread" in sys.argv:
    thread = threading.Thread(target=everything)
    thread.start()
    thread.join()
else:
    everything()
