"""Sound and MIDI files for tests. MIDI is written byte by byte, so that no library both writes and reads it."""

import struct

import av
import numpy as np

from affectlab.datasets.recordings import Source
from affectlab.media import Span
from affectlab.storage import Location

TICKS = 96  # to a beat, which lasts half a second until a tempo says otherwise


def write_sound(file, channels, rate, codec="pcm_s16le"):
    channels = np.atleast_2d(channels).astype(np.float32)
    layout = {1: "mono", 2: "stereo"}[len(channels)]
    with av.open(str(file), "w") as output:
        stream, frame = (
            output.add_stream(codec, rate, layout=layout),
            av.AudioFrame.from_ndarray(channels, "fltp", layout),
        )
        frame.rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode()])
    return file


def source(file, **span):
    return Source(Location.of(file), span=Span(**span))


def voice(hertz, seconds=1.0, rate=16_000):
    """Five partials at a pitch, or at a function of time that gives one."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(hertz(time) if callable(hertz) else np.full(len(time), hertz)) / rate
    return sum(0.2 * np.sin(partial * phase) / partial for partial in range(1, 6)).astype(np.float32)


def note(beat, pitch, beats=1, velocity=80, channel=0):
    return [(beat, bytes([0x90 + channel, pitch, velocity])), (beat + beats, bytes([0x90 + channel, pitch, 0]))]


def tempo(beat, per_minute):
    return [(beat, b"\xff\x51\x03" + round(60e6 / per_minute).to_bytes(3))]


def tune(pitches, beats=1, **more):
    return [event for at, pitch in enumerate(pitches) for event in note(at * beats, pitch, beats, **more)]


def midi_bytes(*tracks, kind=1, ticks=TICKS):
    """A track is a list of (beat, message)."""
    content = b"MThd" + struct.pack(">IHHh", 6, kind, len(tracks), ticks)
    for events in tracks:
        body, now = b"", 0
        for beat, message in sorted(events, key=lambda event: event[0]):
            wait, now = round(beat * abs(ticks)) - now, round(beat * abs(ticks))
            septets = [wait >> shift & 0x7F for shift in (21, 14, 7) if wait >> shift]
            body += bytes([*(0x80 | septet for septet in septets), wait & 0x7F]) + message
        content += b"MTrk" + struct.pack(">I", len(body) + 4) + body + b"\x00\xff\x2f\x00"
    return content
