import asyncio

import pytest

from hopsolve_server.errors import StatusError
from hopsolve_server.workers.process import StopSignal
from hopsolve_server.workers.protocol import Frame, FrameKind
from hopsolve_server.workers.request_classification import MAX_SHORT_SECONDS
from service_fakes import advance_clock, run_with_manual_clock, start_fake_pool

RESPONSE = Frame(FrameKind.RESPONSE, b"result")


async def start_call(pool, payload, *, is_short=False, on_progress=id, stop=None):
    frame = Frame(FrameKind.SOLVE, payload)
    call = pool.run_call(frame, on_progress, stop or StopSignal(), is_short=is_short)
    task = asyncio.create_task(call)
    await advance_clock()
    return task


async def send_response(request):
    request.response.set_result(RESPONSE)
    await advance_clock()


def test_long_calls_run_in_order_and_never_on_the_spare():
    async def main():
        pool, requests = await start_fake_pool(workers=2)
        calls = [await start_call(pool, bytes([index])) for index in range(4)]
        assert [request.payload for request in requests] == [b"\0", b"\1"]
        await send_response(requests[1])
        assert calls[1].result() == RESPONSE
        assert [request.payload for request in requests[2:]] == [b"\2"]

    run_with_manual_clock(main())


def test_speculative_call_delivers_its_progress_only_when_it_finishes():
    async def main():
        pool, requests = await start_fake_pool()
        progress = []
        await start_call(pool, b"long")
        call = await start_call(pool, b"short", is_short=True, on_progress=progress.append)
        requests[1].send_progress(b"improvement")
        assert progress == []
        await send_response(requests[1])
        assert progress == [b"improvement"]
        assert call.result() == RESPONSE

    run_with_manual_clock(main())


def test_speculative_call_times_out_and_keeps_its_queue_position():
    async def main():
        pool, requests = await start_fake_pool()
        progress = []
        await start_call(pool, b"long")
        await start_call(pool, b"short", is_short=True, on_progress=progress.append)
        requests[1].send_progress(b"discarded")
        await advance_clock(MAX_SHORT_SECONDS - 0.5)
        await start_call(pool, b"later")
        assert not requests[1].stop.done()
        await advance_clock(1)
        assert requests[1].stop.done()
        await send_response(requests[0])
        assert [request.payload for request in requests] == [b"long", b"short", b"short"]
        assert progress == []

    run_with_manual_clock(main())


@pytest.mark.parametrize(("waited_seconds", "retry_seconds"), [(0, 0.1), (3, 1.5), (60, 5)])
def test_full_queue_suggests_a_delay_and_admits_short_calls(waited_seconds, retry_seconds):
    async def main():
        pool, requests = await start_fake_pool(max_queue=1)
        await start_call(pool, b"running")
        await start_call(pool, b"queued")
        await advance_clock(waited_seconds)
        with pytest.raises(StatusError, match="queue is full") as failure:
            (await start_call(pool, b"rejected")).result()
        assert failure.value.retry_seconds == retry_seconds
        await start_call(pool, b"short", is_short=True)
        assert requests[-1].payload == b"short"

    run_with_manual_clock(main())


def test_queue_is_bounded_by_bytes():
    async def main():
        pool, _ = await start_fake_pool()
        calls = [await start_call(pool, bytes(600_000)) for _ in range(3)]
        assert [call.done() for call in calls] == [False, False, True]
        assert isinstance(calls[2].exception(), StatusError)

    run_with_manual_clock(main())


def test_stopped_call_leaves_the_queue():
    async def main():
        pool, requests = await start_fake_pool()
        stop = StopSignal()
        await start_call(pool, b"running")
        call = await start_call(pool, b"stopped", stop=stop)
        stop.set_result(None)
        await advance_clock()
        await send_response(requests[0])
        assert call.exception().code.name == "UNAVAILABLE"
        assert len(requests) == 1

    run_with_manual_clock(main())


def test_exited_worker_is_replaced():
    async def main():
        pool, _ = await start_fake_pool()
        originals = set(pool.idle)
        for worker in originals:
            worker.exited.set()
        await advance_clock()
        assert len(pool.idle) == 2
        assert originals.isdisjoint(pool.idle)

    run_with_manual_clock(main())
