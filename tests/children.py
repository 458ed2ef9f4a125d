"""What tests do in processes of their own. These are forked from a server, so torch is imported only once."""

import multiprocessing
import os
import re
import signal
import socket
import sys
import threading

import radpair
from radpair.core.garbage import spare_the_collector

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["radpair.studies.pretext.study", "radpair.reporting.study.files", "timm", "torch._dynamo"]
)


def start(work, *arguments, **variables):
    process = _CONTEXT.Process(target=_with_variables, args=(os.environ | variables, work, arguments))
    process.start()
    return process


def ended(process):
    process.join(300)
    process.kill()
    return process.exitcode


def start_team(work, *arguments):
    """Two, as torchrun would start them."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    shared = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": socket.if_nameindex()[0][1],
    }
    shared |= {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    return [start(work, *arguments, RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]


def _with_variables(variables, work, arguments):
    spare_the_collector()
    os.environ.update(variables)
    work(*arguments)


def study(data, out, settings, death=None):
    """With a `death`, it is killed some seconds after the nth time that it touches a matching path."""
    from radpair.extraction import store
    from radpair.reporting.study import contents

    contents.figures_of, store.SHARD_IMAGES = lambda _: [], 16
    if death:
        pattern, nth, seconds = death
        seen = []

        def watch(event, arguments):
            if event in {"open", "os.rename", "os.remove"} and re.search(pattern, str(arguments[0])):
                seen.append(event)
                if len(seen) == nth:
                    timer = threading.Timer(seconds, os.kill, (os.getpid(), signal.SIGKILL))
                    timer.start()
                    timer.join(None if not seconds else 0)

        sys.addaudithook(watch)
    radpair.study(data, out, settings=settings)


def study_with_one_small_gpu(data, out, settings):
    from radpair.models.encoder import JointEncoder

    def too_much(*_):
        raise MemoryError

    if os.environ["RANK"] == "1":
        JointEncoder.encode = too_much
    study(data, out, settings)
