"""Each benchmark's layout, rebuilt in miniature."""

import json
import os
import pickle
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from scipy.io import savemat

from affectlab import InputError
from affectlab.datasets.labels import label
from affectlab.datasets.reading import read_dataset
from affectlab.media.image import ImageDecoder
from support import data_config, encoded

IMAGES = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), np.uint8)
PLANAR = IMAGES.transpose(0, 3, 1, 2).reshape(4, -1)
NAMES, COARSE, LABELS = ["cat", "dog", "frog"], ["big", "small"], [2, 0, 1, 2]


def rows(path, **values):
    config = data_config(path, **values)
    result = label(read_dataset(config), config)
    return result, [result.target.names[at] for at in result.labels] if result.target.classifies else result.labels


def python10(folder):
    (folder / "batches.meta").write_bytes(pickle.dumps({"label_names": NAMES}, 2))
    for name in ("data_batch_1", "test_batch"):
        (folder / name).write_bytes(pickle.dumps({b"data": PLANAR, b"labels": LABELS}, 2))


def python100(folder):
    (folder / "meta").write_bytes(pickle.dumps({"fine_label_names": NAMES, "coarse_label_names": COARSE}))
    for name in ("train", "test"):
        (folder / name).write_bytes(
            pickle.dumps({"data": PLANAR, "fine_labels": LABELS, "coarse_labels": [0, 1, 1, 0]})
        )


def binary10(folder):
    (folder / "batches.meta.txt").write_text("\n".join(NAMES) + "\n\n")
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (folder / name).write_bytes(np.c_[LABELS, PLANAR].astype(np.uint8).tobytes())


def binary100(folder):
    (folder / "fine_label_names.txt").write_text("\n".join(NAMES))
    (folder / "coarse_label_names.txt").write_text("\n".join(COARSE))
    for name in ("train.bin", "test.bin"):
        (folder / name).write_bytes(np.c_[[0, 1, 1, 0], LABELS, PLANAR].astype(np.uint8).tobytes())


def hub_parquet(folder):
    table = pa.table({"img": [{"bytes": encoded(Image.fromarray(one))} for one in IMAGES], "fine_label": LABELS})
    described = {"huggingface": json.dumps({"info": {"features": {"fine_label": {"names": NAMES}}}})}
    for split in ("train", "test"):
        parquet.write_table(table.replace_schema_metadata(described), folder / f"{split}-00000-of-00001.parquet")


@pytest.mark.parametrize("packed", [False, True], ids=["unpacked", "packed"])
@pytest.mark.parametrize("write", [python10, python100, binary10, binary100, hub_parquet])
def test_cifar_gives_its_pixels_labels_and_split(tmp_path, write, packed):
    (tmp_path / "inner").mkdir()
    write(tmp_path / "inner")
    path = tmp_path
    if packed:
        path = tmp_path / "cifar-10-python.tar.gz"
        with tarfile.open(path, "w:gz") as tar:
            tar.add(tmp_path / "inner", "cifar-batches")
    result, labels = rows(path)
    assert labels == ["frog", "cat", "dog", "frog"] * 2
    assert [one.split for one in result.dataset.recordings] == ["train"] * 4 + ["test"] * 4
    decoded = [ImageDecoder(32)(one.sources["image"]).samples[0] for one in result.dataset.recordings]
    np.testing.assert_array_equal(decoded, [*IMAGES, *IMAGES])


@pytest.mark.parametrize("write", [python100, binary100])
def test_cifar_100_has_coarse_labels_too(tmp_path, write):
    write(tmp_path)
    assert rows(tmp_path, target="coarse_label")[1][:4] == ["big", "small", "small", "big"]


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    python10(tmp_path)
    (tmp_path / "test_batch").write_bytes(pickle.dumps({"data": Trap()}))
    with pytest.raises(InputError, match="only NumPy arrays"):
        rows(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_cut_batch_and_two_datasets_in_one_folder_are_errors(tmp_path):
    for name, write in (("ten", binary10), ("hundred", python100)):
        (tmp_path / name).mkdir()
        write(tmp_path / name)
    with pytest.raises(InputError, match="several datasets"):
        rows(tmp_path)
    os.truncate(tmp_path / "ten" / "test_batch.bin", 4000)
    with pytest.raises(InputError, match="not a whole CIFAR batch"):
        rows(tmp_path / "ten")


def test_emoset_has_rows_of_three_or_four_fields(tmp_path):
    (tmp_path / "image").mkdir()
    (tmp_path / "train.json").write_text(json.dumps([["awe", "image/awe/awe_1.jpg", "annotation/awe/awe_1.json"]]))
    (tmp_path / "test.json").write_text(json.dumps([[4, "anger_2", "image/anger/anger_2.jpg", "annotation/a.json"]]))
    result, labels = rows(tmp_path)
    assert labels == ["awe", "anger"]
    assert [(one.path, one.split) for one in result.dataset.recordings] == [
        (str(tmp_path / "image/awe/awe_1.jpg"), "train"),
        (str(tmp_path / "image/anger/anger_2.jpg"), "test"),
    ]


def test_emod_is_keyed_by_id_reaches_disgust_and_turns_valence_round(tmp_path):
    table = np.zeros((3, 36))
    table[:, 0], table[:, 3] = [12, 3, 2692], [0.9, 0.25, 0.5]
    table[0, 15] = table[1, 6] = table[2, 7] = 1
    savemat(tmp_path / "allfindata1019_renamed.mat", {"allfindata1019": table})
    result, labels = rows(tmp_path)
    assert dict(zip((one.id for one in result.dataset.recordings), labels, strict=True)) == {
        "0012.jpg": "disgust",
        "0003.jpg": "happiness",
    }
    assert "IAPS" in result.dataset.excluded[0].reason
    np.testing.assert_allclose(rows(tmp_path, target="valence")[1][:, 0], [0.1, 0.75])


@pytest.mark.parametrize(("first", "quote", "newline"), [("", "'", "\n"), ("filename", "", "\r")])
def test_abstract_takes_the_most_votes_and_leaves_ties_out(tmp_path, first, quote, newline):
    header = ["Amusement", "Anger", "Awe", "Content", "Disgust", "Excitement", "Fear", "Sad"]
    lines = [",".join([first, *(f"{quote}{name}{quote}" for name in header)])]
    for name, votes in (("a", "0,0,0,7,1,0,0,2"), ("b", "3,0,0,0,0,0,0,3"), ("c", "0,0,0,0,0,0,1,4")):
        lines.append(f"{quote}{name}.jpg{quote},{votes}")
    (tmp_path / "ABSTRACT_groundTruth.csv").write_bytes(newline.join(lines).encode())
    result, labels = rows(tmp_path)
    assert labels == ["contentment", "sadness"]
    assert [one.path for one in result.dataset.excluded] == [str(tmp_path / "b.jpg")]
