"""The routes. Uploads are decoded in memory, before batching, so a broken one cannot spoil its batch."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any, TypeVar

from fastapi import FastAPI, HTTPException, Request
from ray import serve
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser
from starlette.responses import JSONResponse

from affectlab.engine.samples import Sample, decode_sample, wrong_inputs
from affectlab.errors import InputError, suggestion
from affectlab.media import Upload, span_of
from affectlab.tracking.predictor import Arrays, Predictor

from .guards import MAX_UPLOAD_BYTES, Guard

T = TypeVar("T")

MAX_BATCH = 32

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # an upload may be a face: it never touches the disk


class Model:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self._turns = ThreadPoolExecutor(1)

        # No wait: a lone request goes at once, and those that arrive meanwhile make up the next batch.
        @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0)
        async def outputs(recordings: list[Arrays]) -> list[Any]:
            return await self._in_turn(predictor.outputs, recordings)

        self._outputs = outputs

    async def predict(self, request: Request) -> dict[str, Any]:
        sample = await self._sample(request)
        return self.predictor.answer(await self._outputs(sample.arrays), sample.arrays, sample.starts) | sample.remarks

    async def explain(self, request: Request, window: int) -> dict[str, Any]:
        if not self.predictor.bundle.recipe.workload.explain:
            raise HTTPException(404, "This model's workload has no explanation. Use /predict.")
        return await self._in_turn(self.predictor.explain, *(await self._sample(request)).window(window))

    def described(self, name: str) -> dict[str, Any]:
        bundle = self.predictor.bundle
        outputs = {"classes" if bundle.target.classifies else "targets": bundle.target.names}
        about = {"name": name, "inputs": bundle.inputs, "task": bundle.target.task, "protocol": bundle.protocol}
        return bundle.identity | about | outputs

    async def _sample(self, request: Request) -> Sample:
        return await asyncio.to_thread(decode_sample, self.predictor.bundle, await self._uploads(request))

    async def _uploads(self, request: Request) -> dict[str, Upload]:
        inputs = self.predictor.bundle.inputs
        example = "curl " + " ".join(f"-F {name}=@FILE" for name in inputs)
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, f"Send the files as multipart/form-data, as `{example}` does.")
        async with request.form(max_files=16, max_fields=16) as form:
            uploads = [(name, value) for name, value in form.multi_items() if isinstance(value, UploadFile)]
            if sorted(name for name, _ in uploads) != sorted(inputs):
                amiss = wrong_inputs(self.predictor.bundle, [name for name, _ in uploads])
                raise HTTPException(422, f"{amiss} Upload one file for each, as `{example}` does.")
            fields = {name: value for name, value in form.items() if isinstance(value, str)}
            return {name: Upload(await file.read(), span_of(fields, name), f"The {name}") for name, file in uploads}

    async def _in_turn(self, function: Callable[..., T], *arguments: Any) -> T:
        """The network runs one thing at a time: an explanation hooks into it."""
        return await asyncio.get_running_loop().run_in_executor(self._turns, function, *arguments)


def build_api(models: Mapping[str, Model], token_hash: bytes | None) -> FastAPI:
    api = FastAPI(title="AffectLab", version=version("affectlab"), redoc_url=None)
    api.add_middleware(Guard, wanted=token_hash)
    fields = {
        name: {"type": "string", "format": "binary"} for m in models.values() for name in m.predictor.bundle.inputs
    }
    body = {"required": True, "content": {"multipart/form-data": {"schema": {"type": "object", "properties": fields}}}}

    @api.exception_handler(InputError)
    async def unusable(request: Request, error: InputError) -> JSONResponse:
        return JSONResponse({"detail": str(error)}, 422)

    @api.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @api.get("/models")
    async def list_models() -> dict[str, Any]:
        """Each model with its version, inputs and classes."""
        return {"models": [model.described(name) for name, model in models.items()]}

    def model_called(name: str) -> Model:
        if name not in models:
            raise HTTPException(404, f"No model called {name[:100]} is served. {suggestion(name[:100], models)}")
        return models[name]

    @api.post("/models/{name}/predict", openapi_extra={"requestBody": body})
    async def predict(name: str, request: Request) -> dict[str, Any]:
        """Takes one uploaded file for each input and, for streams, optional `start` and `end` seconds."""
        return await model_called(name).predict(request)

    @api.post("/models/{name}/explain", openapi_extra={"requestBody": body})
    async def explain(name: str, request: Request, window: int = 0) -> dict[str, Any]:
        """Takes the same, and gives the numbers of the explanation of one window."""
        return await model_called(name).explain(request, window)

    return api
