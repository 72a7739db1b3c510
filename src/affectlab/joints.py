"""The skeletons of common trackers, known by their number of joints. Models may import this: it needs no library."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    tracker: str
    names: tuple[str, ...]  # in the tracker's order

    @property
    def hips(self) -> tuple[int, ...]:
        """The joints whose mean is the centre of the hips."""
        wanted = ("spine_base",) if "spine_base" in self.names else ("left_hip", "right_hip")
        return tuple(map(self.names.index, wanted))

    @property
    def mirror(self) -> tuple[int, ...]:
        """The order that swaps left and right: `joints[..., mirror, :]`, with x negated, is the mirror image."""
        other = {"left": "right", "right": "left"}
        return tuple(self.names.index("_".join(other.get(w, w) for w in name.split("_"))) for name in self.names)


def _limb(side: str, joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints.split()]


def _pairs(joints: str) -> list[str]:
    return [f"{side}_{joint}" for joint in joints.split() for side in ("left", "right")]


KINECT = Layout(
    "Kinect v2",
    (
        *("spine_base", "spine_mid", "neck", "head"),
        *_limb("left", "shoulder elbow wrist hand"),
        *_limb("right", "shoulder elbow wrist hand"),
        *_limb("left", "hip knee ankle foot"),
        *_limb("right", "hip knee ankle foot"),
        "spine_shoulder",
        *_limb("left", "hand_tip thumb"),
        *_limb("right", "hand_tip thumb"),
    ),
)
COCO = Layout("COCO", ("nose", *_pairs("eye ear shoulder elbow wrist hip knee ankle")))
MEDIAPIPE = Layout(
    "MediaPipe",
    (
        "nose",
        *_limb("left", "eye_inner eye eye_outer"),
        *_limb("right", "eye_inner eye eye_outer"),
        *_pairs("ear mouth shoulder elbow wrist pinky index thumb hip knee ankle heel foot_index"),
    ),
)
LAYOUTS = {len(layout.names): layout for layout in (KINECT, COCO, MEDIAPIPE)}
