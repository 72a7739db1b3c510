import os
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import requests

import affectlab
from affectlab import InputError
from support import predictions

TOKEN = {"Authorization": "Bearer sesame"}


@pytest.fixture(scope="module")
def url(trained, regressor):
    os.environ["AFFECTLAB_TOKEN"] = "sesame"
    try:
        service = affectlab.serve("patterns", regressor[1]["run_id"], port=0)
    finally:
        del os.environ["AFFECTLAB_TOKEN"]
    with service:
        yield service.url


def ask(url, name="patterns", headers=TOKEN, **request):
    return requests.post(f"{url}/models/{name}/predict", headers=headers, timeout=60, **request)


def test_each_answer_in_a_mixed_batch_is_the_recorded_one(url, trained, synthetic):
    rows = predictions(trained)
    uploads = [(synthetic / row["id"]).read_bytes()[: 99 if at % 10 == 0 else None] for at, row in enumerate(rows)]
    with ThreadPoolExecutor(16) as pool:
        responses = list(pool.map(lambda content: ask(url, files={"image": content}), uploads))
    for at, (row, response) in enumerate(zip(rows, responses, strict=True)):
        assert response.status_code == (422 if at % 10 == 0 else 200)
        if response.ok:
            answer = response.json()
            assert answer["probabilities"] == pytest.approx(
                {n: row[f"p_{n}"] for n in answer["probabilities"]}, abs=1e-4
            )
            assert answer["model"] == {"name": "patterns", "version": 1, "run_id": trained["run_id"]}


def test_a_second_model_answers_as_predict_does(url, regressor):
    manifest, result = regressor
    image = manifest.parent / "0.png"
    answer = ask(url, result["run_id"], files={"image": image.read_bytes()}).json()
    assert answer["values"] == pytest.approx(affectlab.predict(result["run_id"], image=image)["values"], abs=1e-3)


def test_it_describes_itself(url):
    assert requests.get(f"{url}/healthz").json() == {"status": "ok"}
    model = requests.get(f"{url}/models", headers=TOKEN).json()["models"][0]
    assert (model["name"], model["inputs"], model["classes"]) == ("patterns", ["image"], ["dots", "rings", "stripes"])
    assert "/models/{name}/predict" in requests.get(f"{url}/openapi.json", headers=TOKEN).json()["paths"]


def endless():
    yield b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    yield from [bytes(1 << 20)] * 65


@pytest.mark.parametrize(
    ("request_", "status", "cause"),
    [
        ({"headers": {}, "files": {"image": b"x"}}, 401, "token"),
        ({"headers": {"Authorization": "Bearer sésame"}, "files": {"image": b"x"}}, 401, "token"),
        ({"name": "pattern", "files": {"image": b"x"}}, 404, "Did you mean patterns"),
        ({"json": {"image": "a.png"}}, 415, "multipart"),
        ({"files": {"picture": b"x"}}, 422, "image is missing"),
        ({"files": {"image": (None, "a.png")}}, 422, "image is missing"),
        ({"files": {"image": b""}}, 422, "image cannot be used"),
        ({"headers": TOKEN | {"Content-Type": "multipart/form-data; boundary=x"}, "data": b"junk"}, 400, "multipart"),
        ({"headers": TOKEN | {"Content-Type": "multipart/form-data; boundary=x"}, "data": endless()}, 413, "64 MiB"),
    ],
)
def test_a_bad_request_names_its_cause(url, request_, status, cause):
    response = ask(url, **request_)
    assert response.status_code == status
    assert cause in response.json()["detail"]


def test_every_port_is_on_loopback(url):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [one for process in processes if process.status() != "zombie" for one in process.net_connections()]
    listening = {one.laddr.ip for one in sockets if one.status == "LISTEN"}
    assert "127.0.0.1" in listening
    assert listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}


def test_another_address_needs_a_token_and_a_taken_port_is_refused(trained):
    with pytest.raises(InputError, match="AFFECTLAB_TOKEN"):
        affectlab.serve("patterns", host="0.0.0.0")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Choose another"):
        affectlab.serve("patterns", port=taken.getsockname()[1])


def test_the_dashboards_show_this_home(trained):
    with affectlab.dashboard(0, 0) as service:
        urls = service.description
        run = requests.get(f"{urls['mlflow']}/api/2.0/mlflow/runs/get", {"run_id": trained["mlflow_run_id"]}).json()
        assert run["run"]["info"]["status"] == "FINISHED"
        assert "study_summaries" in requests.get(f"{urls['optuna']}/api/studies").json()
    with pytest.raises(requests.ConnectionError):
        requests.get(urls["mlflow"])
