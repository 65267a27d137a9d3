"""Traces made record by record, from docs/trace-format.md alone."""

import struct

MASK = 2**64 - 1
PYTORCH, CUBLAS = 3, 1
DEVICE, POOL, POOLED = 1, 4, 5
OTHER, WEIGHTS, GRADIENTS, OPTIMIZER, ACTIVATIONS = range(5)
TORCH = "/env/lib/python3.12/site-packages/torch"


def varint(number):
    data = bytearray()
    while number >= 0x80:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number])


def fields(values):
    """Tags to numbers, texts, groups, or lists of those."""
    data = b""
    for tag, value in values.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, int):
                data += varint(tag << 1) + varint(each)
            elif each is not None:
                body = fields(each) if isinstance(each, dict) else each
                body = body.encode() if isinstance(body, str) else body
                data += varint(tag << 1 | 1) + varint(len(body)) + body
    return data


def record(kind, payload):
    payload = fields(payload) if isinstance(payload, dict) else payload
    payload += bytes(-len(payload) % 8)
    words = len(payload) // 8
    total = words << 8 | kind
    for (word,) in struct.iter_unpack("<Q", payload):
        total = (total ^ word) * 0x9E3779B97F4A7C15 & MASK
        total ^= total >> 32
    guard = (0xA5 ^ kind ^ words ^ words >> 8) & 0xFF
    return struct.pack("<BBHI", kind, guard, words, total % 2**32) + payload


class Records:
    """The layout of each record. What goes into them, and when, is up to a subclass."""

    def __init__(self, pid, started_ns, host, run, command, variables, tells_end=None):
        self.parts = [b"\x89CUWHY\r\n" + struct.pack("<4I", 1, 24, 0, 0)]
        self.now_ns = 0
        self.ids = {}
        lines = [{1: line} for line in variables]
        self.add(1, {1: pid, 3: started_ns, 4: host, 5: run, 7: command, 8: lines, 11: tells_end})

    def add(self, kind, payload):
        self.parts.append(record(kind, payload))

    def identify(self, kind, *values):
        """The ID of a module or a Python line, whose record comes at its first use."""
        known = self.ids.setdefault(kind, {})
        if values not in known:
            known[values] = len(known) + 1
            self.add(kind, dict(enumerate([known[values], *values], 1)))
        return known[values]

    def add_stack(self, frames, lines):
        """Both are innermost first."""
        line_ids = [self.identify(18, *line) for line in lines]
        stack = self.ids[3] = self.ids.get(3, 0) + 1
        self.add(3, struct.pack(f"<{1 + len(frames)}Q", stack, *frames))
        if lines:
            self.add(19, struct.pack(f"<Q{len(lines)}I", stack, *line_ids))
        return stack

    def add_block(self, event, size, stack, device, kind, owner, flags=0):
        rest = (stack, device, kind, owner, flags)
        self.add(event, struct.pack("<4QI4B", self.now_ns, size, 0, self.now_ns, *rest))

    def add_incident(self, incident, evidence):
        self.add(6, struct.pack("<2I", incident, 1) + fields(evidence))
        self.add(7, struct.pack("<7Q", incident, 1, 0, 0, *[self.now_ns] * 3))

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"".join(self.parts))
        return path


def holdings(tensors):
    """From (stack, role, bytes, count)."""
    return [dict(enumerate(each, 1)) for each in tensors]


def pool_figures(tensors, reserved, peak=None, owner=PYTORCH, limit=None):
    """`tensors` is a list as for holdings(), or only their bytes where they were not seen."""
    if isinstance(tensors, int):
        return {1: owner, 2: 1, 3: tensors, 4: peak, 5: reserved, 6: limit}
    roles = {}
    for _, role, size, _ in tensors:
        roles[role] = roles.get(role, 0) + size
    total = sum(roles.values())
    by_role = [{2: role, 3: size} for role, size in roles.items()]
    return {1: owner, 2: 2, 3: total, 4: peak or total, 5: reserved, 6: limit, 9: by_role}


def segment_map(segments):
    """From (bytes, live bytes, tensors, largest free bytes, stack)."""
    trapped = sum(size - live for size, live, *_ in segments)
    return {1: len(segments), 2: 0, 3: trapped, 4: holdings(segments)} if segments else None


class Trace(Records):
    """Each event comes a millisecond after the one before."""

    def __init__(self, pid=100, rank=None, command="python train.py", total_bytes=80 << 30):
        variables = [] if rank is None else [f"RANK={rank}"]
        super().__init__(pid, 1_700_000_000 * 10**9 + pid, "node", "run", command, variables)
        self.add(12, {1: 0, 2: "Crafted GPU", 4: total_bytes})
        self.parts = [b"".join(self.parts)]  # so that another opening can take its place

    def stack(self, *lines, native=None):
        """Python lines as (file, function, line), and frames as (path, offset); innermost first."""
        native = native or [
            ("/usr/lib/libcudart.so.13", 0x100),
            (f"{TORCH}/lib/libc10_cuda.so", 0x200),
            (f"{TORCH}/lib/libtorch_python.so", 0x300),
            ("/env/bin/python3.12", 0x400),
            ("/usr/lib/libc.so.6", 0x500),
        ]
        frames = [self.identify(2, path, "ab" * 20) << 48 | offset for path, offset in native]
        return self.add_stack(frames, lines)

    def event(self, kind, block):
        self.now_ns += 10**6
        self.add_block(kind, *block)

    def allocate(self, size, stack=0, owner=PYTORCH, kind=DEVICE, bits=0):
        block = (size, stack, 0, kind, owner, bits << 3)
        self.event(4, block)
        return block

    def free(self, block):
        self.event(5, block)

    def sample(self, held, used=None, high=None, available=100 << 30, resident=2 << 30):
        self.now_ns += 10**6
        shares = [{1: PYTORCH, 2: held}]
        self.add(20, {1: self.now_ns, 2: 0, 3: used, 4: high, 5: shares, 6: available, 7: resident})

    def refusal(self, stack, held, sites=(), incident=1, total=80 << 30):
        """A failed cudaMalloc of 1 GiB on a full card. `sites` are (stack, bytes)."""
        self.now_ns += 10**6
        own = {1: held, 2: max(len(sites), 1), 7: [{1: PYTORCH, 2: held}]}
        own[8] = [{1: each, 3: PYTORCH, 4: size, 5: 1} for each, size in sites]
        call = {1: "cudaMalloc", 2: "cudaErrorMemoryAllocation", 3: 1, 5: 2, 6: 3, 7: 1 << 30}
        card = {1: 0, 2: "Crafted GPU", 4: 1 << 20, 5: total, 8: 1}
        evidence = {1: self.now_ns, 2: 100, 4: call, 8: {1: stack, 3: PYTORCH}, 10: card, 11: own}
        self.add_incident(incident, evidence)

    def tensor_stack(self, *lines):
        return self.stack(*lines, native=[(f"{TORCH}/lib/libc10_cuda.so", 0x2F4CB)])

    def pool(self, tensors, reserved=None, at_peak=False, segments=(), **figures):
        self.now_ns += 10**6
        listed = [] if isinstance(tensors, int) else holdings(tensors)
        head = {1: self.now_ns, 2: 0, 3: int(at_peak)}
        figures = pool_figures(tensors, reserved, **figures)
        self.add(22, {**head, 4: figures, 5: segment_map(segments), 6: listed})

    def pool_sample(self, tensors, reserved, high=None, **figures):
        self.now_ns += 10**6
        pool = {1: pool_figures(tensors, reserved, **figures), 2: high, 3: holdings(tensors[:6])}
        self.add(20, {1: self.now_ns, 2: 0, 5: [{1: PYTORCH, 2: reserved}], 8: [pool]})

    def pool_refusal(self, stack, tensors, reserved, segments=(), more=None, held=None):
        """PyTorch refuses 1 GiB in a forward pass, on a full card. `more` has tags of the pool,
        and `held` is all that the process has there."""
        self.now_ns += 10**6
        pool = {1: pool_figures(tensors, reserved), 2: 1, 3: 1, 4: 2, 5: {1: {1: stack}}}
        pool |= {9: segment_map(segments), 11: holdings(tensors), **(more or {})}
        call = {1: "PyTorch's allocator", 2: "out of memory", 3: 0, 5: 2, 6: 3, 7: 1 << 30}
        card = {1: 0, 2: "Crafted GPU", 4: 1 << 20, 5: 80 << 30, 8: 1}
        own = {1: held or reserved, 2: 1, 7: [{1: PYTORCH, 2: reserved}]}
        evidence = {1: self.now_ns, 2: 100, 4: call, 8: {1: stack, 3: PYTORCH}, 10: card, 11: own}
        self.add_incident(1, {**evidence, 26: 1, 28: pool})

    def exit(self, status):
        self.now_ns += 10**6
        self.add(13, {1: self.now_ns, 2: status})


def opening(pid=100, rank=None, **process):
    return Trace(pid, rank, **process).parts[0]
