"""One MIDI file of a recording as statistics of its notes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from affectlab.errors import UnreadableError
from affectlab.hashing import digest
from affectlab.media import Clips, Media
from affectlab.media.midi.notes import read_notes
from affectlab.media.midi.statistics import described
from affectlab.media.sampling import bounds, opening, sample


@dataclass(frozen=True, kw_only=True)
class NoteDecoder:
    segments: int
    window: float | None = None  # seconds; without one, the span is one sample
    first_seconds: float | None = None  # of the span, where the rest is not to be heard
    personal: ClassVar[bool] = False

    def __call__(self, media: Media) -> Clips:
        """(windows, 1 + segments, features) float32: `statistics.described`."""
        notes = read_notes(media)
        seconds = opening(media.span, notes.seconds, self.first_seconds)
        if not len(notes.between(*(span := bounds(media.span, seconds)))):
            raise UnreadableError(f"it has no notes from {span[0]:g} to {span[1]:g} s. Use another part of it")
        sampling = sample(media.span, seconds, self.window, 1)
        samples = np.stack([described(notes, start, end, self.segments) for start, end in sampling.edges])
        content = digest(notes.content, *map(float, bounds(media.span, notes.seconds)))
        return Clips(samples, content, sampling.windows, sampling.extent)
