"""A manual clock and scripted workers, to test the pool and the scheduler without processes."""

import asyncio
from types import SimpleNamespace

from hopsolve_server.workers.pool import WorkerPool
from hopsolve_server.workers.protocol import Frame, FrameKind


class ManualClockLoop(asyncio.SelectorEventLoop):
    """An event loop whose time moves only through `advance_clock`."""

    now = 0.0

    def time(self):
        return self.now


def run_with_manual_clock(coroutine):
    return asyncio.run(coroutine, loop_factory=ManualClockLoop)


async def advance_clock(seconds=0.0):
    """Move the clock, and run the callbacks that become ready."""
    asyncio.get_running_loop().now += seconds
    for _ in range(20):
        await asyncio.sleep(0)


class FakeWorker:
    """Keeps each request until the test responds to it, or until it is stopped."""

    pid = 0

    def __init__(self, requests):
        self.requests = requests
        self.exited = asyncio.Event()

    @property
    def is_alive(self):
        return not self.exited.is_set()

    async def wait_for_exit(self):
        await self.exited.wait()
        return -9

    async def close(self):
        self.exited.set()

    async def run_request(self, frames, on_progress, stop):
        response = asyncio.Future()
        self.requests.append(
            SimpleNamespace(
                worker=self,
                frames=frames,
                payload=frames[-1].payload,
                send_progress=on_progress,
                response=response,
                stop=stop,
            )
        )
        await asyncio.wait([response, stop], return_when=asyncio.FIRST_COMPLETED)
        return response.result() if response.done() else Frame(FrameKind.STOPPED)


async def start_fake_pool(workers=1, max_queue=8):
    """Return a pool of FakeWorkers, and the list of the requests that they receive."""
    requests = []

    async def start_worker(_):
        return FakeWorker(requests)

    settings = SimpleNamespace(workers=workers, max_queue=max_queue, max_message_mib=1, limits=None)
    pool = WorkerPool(settings, start_worker)
    await pool.start()
    await advance_clock()
    return pool, requests
