"""Records the screen while an item is worked, and attaches the end of it if the item fails."""

import threading
import time
from concurrent.futures import Future

from relevo_client.connection import Connection
from relevo_client.errors import Interrupted
from relevo_client.item import AsyncItem, BaseItem

FRAME_SECONDS = 0.25


class Recording:
    def __init__(self) -> None:
        self._over = threading.Event()
        self._wanted = False
        self._video: Future[bytes] = Future()
        threading.Thread(target=self._run, name="relevo-recording", daemon=True).start()

    def video(self) -> bytes:
        self._wanted = True
        self._over.set()
        return self._video.result(timeout=60)

    def discard(self) -> None:
        self._over.set()

    def _run(self) -> None:
        if self._over.wait(FRAME_SECONDS / 5) and not self._wanted:
            return  # A quick success costs no frame.
        try:
            self._video.set_result(self._record())
        except Exception as error:
            self._video.set_exception(error)

    def _record(self) -> bytes:
        try:
            import mss

            from relevo_client.film import Film
        except ImportError as error:
            raise RuntimeError(f"the robot lacks the library's `recording` extra ({error}).") from None
        try:
            screen = mss.MSS()
        except Exception as error:
            raise RuntimeError(f"the robot has no screen to record ({error}).") from None
        with screen:
            film, started = Film(), time.monotonic()
            while True:
                is_last = self._over.is_set()
                if is_last and not self._wanted:
                    return b""
                shot = screen.grab(screen.monitors[0])
                film.add(time.monotonic() - started, shot.raw, shot.width, shot.height)
                if is_last:
                    return film.webm()
                self._over.wait(FRAME_SECONDS)


async def attach_recording(connection: Connection, item: BaseItem, recording: Recording) -> None:
    """Never keeps the failure itself from being reported."""
    try:
        video = await connection.transport.offload(recording.video)
        await AsyncItem.attach(item, video, "recording.webm", content_type="video/webm", kind="recording")  # type: ignore[arg-type]
    except (Exception, Interrupted) as error:
        item.log(f"No recording: {str(error) or type(error).__name__}", "warning")
