"""Video files as exactly the frames that are wanted."""

SUFFIXES = (
    ".mp4",
    ".m4v",
    ".mov",
    ".3gp",
    ".avi",
    ".mkv",
    ".webm",
    ".mpg",
    ".mpeg",
    ".ts",
    ".mts",
    ".m2ts",
    ".wmv",
    ".flv",
)
LIBRARIES = ("pyav", "decord")
DEFAULT = "pyav"
