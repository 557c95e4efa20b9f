"""The last minutes of a screen, as VP8 in WebM. Frames are encoded as they come, so memory stays small."""

import io
from collections import deque
from fractions import Fraction

import av
from av.video.frame import PictureType

LONGEST_SECONDS = 180
SHORTEST_SECONDS = 10
SCENE_SECONDS = 5  # A scene starts with a key frame, so the film can begin at any of them.
LAST_FRAME_MS = 250
MAX_WIDTH = 1_920
BITS_PER_SECOND = 1_500_000
MILLISECOND = Fraction(1, 1_000)


class Film:
    def __init__(self) -> None:
        self._encoder = av.CodecContext.create("libvpx", "w")
        self._scenes: deque[list[tuple[int, bool, bytes]]] = deque()  # Each frame's time, whether it is a key, bytes.
        self._last: av.VideoFrame | None = None
        self._now = -1

    def add(self, seconds: float, bgra: bytes | bytearray, width: int, height: int) -> None:
        encoder = self._encoder
        assert isinstance(encoder, av.VideoCodecContext)
        if self._last is None:
            scale = min(1, MAX_WIDTH / width)
            encoder.width, encoder.height = int(width * scale) // 2 * 2, int(height * scale) // 2 * 2
            encoder.pix_fmt, encoder.time_base, encoder.framerate = "yuv420p", MILLISECOND, Fraction(4)
            encoder.bit_rate = BITS_PER_SECOND
            encoder.options = {"deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"}
        frame = av.VideoFrame(width, height, "bgra")
        rows = (bgra[at : at + width * 4] for at in range(0, len(bgra), width * 4))
        frame.planes[0].update(b"".join(row.ljust(frame.planes[0].line_size) for row in rows))
        self._last = frame.reformat(encoder.width, encoder.height, "yuv420p")
        self._show_last(max(round(seconds * 1_000), self._now + 1))

    def _show_last(self, now: int) -> None:
        assert self._last and isinstance(self._encoder, av.VideoCodecContext)
        scenes, self._now = self._scenes, now
        new_scene = not scenes or now - scenes[-1][0][0] >= SCENE_SECONDS * 1_000
        self._last.pts, self._last.time_base = now, MILLISECOND
        self._last.pict_type = PictureType.I if new_scene else PictureType.NONE
        for packet in self._encoder.encode(self._last):
            if packet.is_keyframe:
                scenes.append([])
            scenes[-1].append((now, packet.is_keyframe, bytes(packet)))
        while now + LAST_FRAME_MS - scenes[0][0][0] > LONGEST_SECONDS * 1_000:
            scenes.popleft()

    def webm(self) -> bytes:
        """A short film holds its last frame: what the screen showed earlier belongs to other items."""
        assert self._last
        start = self._scenes[0][0][0]
        while self._now - start < SHORTEST_SECONDS * 1_000:
            self._show_last(min(self._now + 2_000, start + SHORTEST_SECONDS * 1_000))
        file = io.BytesIO()
        with av.open(file, "w", format="webm") as container:
            stream = container.add_stream("libvpx", rate=4)
            assert isinstance(stream, av.VideoStream)
            stream.width, stream.height, stream.time_base = self._last.width, self._last.height, MILLISECOND
            for scene in self._scenes:
                for at, is_key, data in scene:
                    packet = av.Packet(data)
                    packet.stream, packet.time_base, packet.is_keyframe = stream, MILLISECOND, is_key
                    packet.pts = packet.dts = at - start
                    packet.duration = LAST_FRAME_MS
                    container.mux(packet)
        return file.getvalue()
