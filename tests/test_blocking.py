import asyncio
import time

from ft_graph.blocking import Lazy


async def test_waiters_share_one_attempt_and_a_failure_is_tried_again():
    def make():
        time.sleep(0.05)
        if isinstance(outcome := outcomes.pop(0), Exception):
            raise outcome
        return outcome

    outcomes, lazy = [failure := OSError("offline"), "weights", "weights again"], Lazy(make)
    assert await asyncio.gather(*(lazy.aget() for _ in range(50)), return_exceptions=True) == [failure] * 50

    impatient = asyncio.create_task(lazy.aget())
    asyncio.get_running_loop().call_later(0.01, impatient.cancel)
    assert await lazy.aget() == lazy.get() == lazy.take() == "weights"
    assert lazy.get() == "weights again"
