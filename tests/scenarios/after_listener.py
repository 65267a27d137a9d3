"""after_listener.py "CARD XID,..." COMMAND...: the command of a `cuwhy run`. It waits until the run
listens for Xid errors, has the simulated GPU raise these, and then becomes COMMAND."""

import os
import struct
import sys
import time
from pathlib import Path

# struct xid_board and its posts, in lib/system/xid_board.h
FIRST_POST, POST_BYTES = 8, 72


def wait_for_word(offset):
    deadline = time.monotonic() + 45
    while time.monotonic() < deadline:
        for link in Path(f"/proc/{os.environ['CUWHY_RUN_PID']}/fd").iterdir():
            try:
                is_board = "cuwhy-xids" in os.readlink(link)
                if is_board and struct.unpack_from("q", link.read_bytes(), offset)[0]:
                    return
            except (OSError, struct.error):
                pass
        time.sleep(0.005)
    sys.exit("the Xid was not heard" if offset else "the run never began to listen for Xids")


wait_for_word(0)
for place, event in enumerate(filter(None, sys.argv[1].split(","))):
    with open(os.environ["CUSIM_STATE"] + ".xid", "a") as events:
        print(event, file=events)
    wait_for_word(FIRST_POST + place * POST_BYTES)
os.execvp(sys.argv[2], sys.argv[2:])
