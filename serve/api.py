"""The routes. Uploads are decoded in memory, before batching, so a broken one cannot spoil its batch."""

import asyncio
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, HTTPException, Request
from ray import serve
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartParser

from affectlab.errors import UnreadableError, some, suggestion
from affectlab.tracking.predictor import Arrays, Predictor

from .guards import MAX_UPLOAD_BYTES, Guard

MAX_BATCH = 32

MultiPartParser.spool_max_size = MAX_UPLOAD_BYTES  # an upload may be a face: it never touches the disk


class Model:
    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor

        # No wait: a lone request goes at once, and those that arrive meanwhile make up the next batch.
        @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0)
        async def outputs(recordings: list[Arrays]) -> list[Any]:
            return await asyncio.to_thread(predictor.outputs, recordings)

        self._outputs = outputs

    async def predict(self, request: Request) -> dict[str, Any]:
        arrays = {name: await self._decoded(name, content) for name, content in (await self._files(request)).items()}
        return self.predictor.answer(await self._outputs(arrays))

    def described(self, name: str) -> dict[str, Any]:
        bundle = self.predictor.bundle
        outputs = {"classes" if bundle.target.classifies else "targets": bundle.target.names}
        about = {"name": name, "inputs": bundle.inputs, "task": bundle.target.task, "protocol": bundle.protocol}
        return bundle.identity | about | outputs

    async def _files(self, request: Request) -> dict[str, bytes]:
        inputs = self.predictor.bundle.inputs
        example = "curl " + " ".join(f"-F {name}=@FILE" for name in inputs)
        if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            raise HTTPException(415, f"Send the files as multipart/form-data, as `{example}` does.")
        async with request.form(max_files=16, max_fields=16) as form:
            uploads = [(name, value) for name, value in form.multi_items() if isinstance(value, UploadFile)]
            if sorted(name for name, _ in uploads) != sorted(inputs):
                sent = some(name for name, _ in uploads) or "none"
                raise HTTPException(422, f"Upload one file each as {some(inputs)}, as `{example}` does. It got {sent}.")
            return {name: await upload.read() for name, upload in uploads}

    async def _decoded(self, name: str, content: bytes) -> Any:
        try:
            return await asyncio.to_thread(self.predictor.decoders[name], content)
        except UnreadableError as error:
            raise HTTPException(422, f"The {name} cannot be read: {error}.") from error


def build_api(models: Mapping[str, Model], token_hash: bytes | None) -> FastAPI:
    api = FastAPI(title="AffectLab", version=version("affectlab"), redoc_url=None)
    api.add_middleware(Guard, wanted=token_hash)
    fields = {name: {"type": "string", "format": "binary"} for m in models.values() for name in m.predictor.decoders}
    body = {"required": True, "content": {"multipart/form-data": {"schema": {"type": "object", "properties": fields}}}}

    @api.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @api.get("/models")
    async def list_models() -> dict[str, Any]:
        """Each model with its version, inputs and classes."""
        return {"models": [model.described(name) for name, model in models.items()]}

    @api.post("/models/{name}/predict", openapi_extra={"requestBody": body})
    async def predict(name: str, request: Request) -> dict[str, Any]:
        """Takes one uploaded file for each of the model's inputs."""
        if name not in models:
            raise HTTPException(404, f"No model called {name[:100]} is served. {suggestion(name[:100], models)}")
        return await models[name].predict(request)

    return api
